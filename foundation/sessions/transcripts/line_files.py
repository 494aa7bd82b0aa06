"""Reads the transcripts that are files of JSON lines."""

import contextlib
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from foundation.sessions.transcripts.assembly import Parse, assemble_turns
from foundation.sessions.transcripts.large_json import CHUNK, parse_object
from foundation.sessions.transcripts.records import DAMAGE, get_text
from foundation.sessions.turns import Transcript, Turn
from foundation.system.json_types import Json

_FIRST_LINES = 100
_SAMPLE = 512  # Bytes.
_LAST_BYTES = 300_000
_LONGEST_WAIT = 0.45  # Seconds.

# From a file and its first lines: the session and its folder, where they are named, or None for a subagent's file.
Identify = Callable[[Path, Iterator[Json]], tuple[str, str] | None]


class LineFile:
    """An open file of JSON lines. A position is an offset in bytes."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def read_entries(self, position: int) -> Iterator[tuple[Json, int]]:
        while True:
            self.file.seek(position)  # The caller may have read elsewhere since the last line.
            try:
                entry = parse_object(self._read_line())
            except EOFError:
                return
            yield entry, (position := self.file.tell())

    def _read_line(self) -> Iterator[bytes]:
        """Yield a line in chunks, and raise EOFError if the host has yet to write its end."""
        while chunk := self.file.readline(CHUNK):
            yield chunk
            if chunk.endswith(b"\n"):
                return
        raise EOFError

    def fingerprint(self, position: int) -> str:
        size, checksum = min(position, _SAMPLE), 0
        for start in (0, position - size):
            self.file.seek(start)
            checksum = zlib.crc32(self.file.read(size), checksum)
        return f"{os.fstat(self.file.fileno()).st_ino}:{checksum}"


def read_file_turns(transcript: Transcript, parse: Parse, cursor: Json) -> Iterator[Turn]:
    with transcript.file.open("rb") as file:
        yield from assemble_turns(transcript, LineFile(file), parse, cursor)


def wait_for_ending(path: Path, is_complete: Callable[[list[Json]], bool]) -> None:
    """Wait briefly until a file's last lines are complete. A host that queues its writes can start a hook first."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, *DAMAGE), path.open("rb") as file:
            lines = LineFile(file).read_entries(max(path.stat().st_size - _LAST_BYTES, 0))
            if is_complete([line for line, _ in lines]):
                return
        time.sleep(0.02)


def describe_files(host: str, files: Iterable[Path], identify: Identify) -> Iterator[Transcript]:
    """Yield the transcript in each of `files` that holds a session of the person's."""
    return filter(None, (describe_file(host, file, identify, {}) for file in sorted(files)))


def describe_file(host: str, path: Path, identify: Identify, event: Json) -> Transcript | None:
    """Return the transcript in a file. What its first lines do not say is taken from a hook's event."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            named = identify(path, (entry for entry, _ in islice(LineFile(file).read_entries(0), _FIRST_LINES)))
    except (OSError, *DAMAGE):
        return None
    if named is None:
        return None
    session, folder = named[0] or get_text(event, "session_id"), named[1] or get_text(event, "cwd")
    version = f"{status.st_size}:{status.st_mtime_ns}"
    return Transcript(host, session, path, folder, version) if session and folder else None


def locate_file(event: Json, list_files: Callable[[str], Iterable[Path]]) -> Path | None:
    """Return the file that an event names, or else the last that `list_files` finds for the event's session."""
    if named := get_text(event, "transcript_path"):
        return Path(named).expanduser()
    session = get_text(event, "session_id")
    is_plain = session.replace("-", "").replace("_", "").isalnum()  # It goes into a pattern for paths.
    return max(list_files(session), default=None) if is_plain else None

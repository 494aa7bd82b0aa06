"""The audit log: one JSON object a line, each holding the hash of the one before."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from foundation.system import clock, disk
from foundation.system.errors import Failed, Invalid
from foundation.system.json_types import Json, drop_none_values
from foundation.system.platforms.files import try_lock
from foundation.system.secret_scan import mask_json
from foundation.workspace.machine import Machine

_BLOCK = 1 << 16


class ChainLink(NamedTuple):
    """An entry's number and hash."""

    seq: int = 0
    hash: str = "0" * 64


class AuditLog:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.file = machine.state / "audit.jsonl"
        # A chain cannot show that its end was cut off, so the last link is also kept here.
        self._head_file = machine.state / "audit.head"
        self._waiting = machine.state / "audit-waiting"

    def append(self, event: Json) -> None:
        with self.machine.hold_lock():
            self._write_waiting()
            self._write_entry(event)

    def append_without_waiting(self, event: Json) -> None:
        """Append an event for a hook. If the lock is taken, the event is set aside and goes in before the next one."""
        with _try_lock(self.machine) as is_held:
            if is_held:
                self._write_waiting()
                self._write_entry(event)
            else:
                name = f"{time.time_ns()}-{os.getpid()}.json"
                disk.write_json(self._waiting / name, mask_json({"at": clock.format_timestamp()} | event))

    def _write_waiting(self) -> None:
        for file in sorted(self._waiting.glob("[0-9]*.json")) if self._waiting.is_dir() else ():
            with contextlib.suppress(Failed):  # A damaged one must not stop the log.
                self._write_entry(disk.read_json(file) or {})
            file.unlink()

    def _write_entry(self, event: Json) -> None:
        """Add an entry to the chain. The caller holds the lock."""
        head = self._read_head()
        self._repair_last_line(head)
        latest = next(self.read_newest_first(), None)
        last = ChainLink(latest["seq"], latest["hash"]) if latest and latest["seq"] > head.seq else head
        content = mask_json(drop_none_values(event))
        entry = {"seq": last.seq + 1, "at": clock.format_timestamp(), **content, "prev": last.hash}
        entry["hash"] = disk.hash_json(entry)
        line = json.dumps(entry, ensure_ascii=False) + "\n"
        disk.append_to_file(self.file, line.encode("utf-8", "backslashreplace"))
        disk.write_json(self._head_file, ChainLink(entry["seq"], entry["hash"])._asdict())

    def read_newest_first(self, containing: str = "") -> Iterator[Json]:
        """Yield the readable entries that contain the text, newest first. It reads from the end, so it is fast."""
        wanted = containing.encode("utf-8", "backslashreplace")
        for line in self._read_lines_backwards():
            if wanted in line and (entry := _parse_entry(line)):
                yield entry

    def read_latest_runs(self, most: int | None = None) -> Iterator[Json]:
        return islice(self.read_newest_first('"event": "run"'), most)

    def read_from(self, offset: int) -> Iterator[tuple[int, int, Json]]:
        """Yield each complete entry from a byte offset on, after its start and end offsets."""
        for line in self._read_lines(offset):
            start, offset = offset, offset + len(line)
            if line.endswith(b"\n") and (entry := _parse_entry(line)):
                yield start, offset, entry

    def read_at(self, offsets: Iterable[int]) -> list[Json]:
        """Return the entries that start at these byte offsets."""
        return [_parse_entry(next(self._read_lines(offset), b"")) or {} for offset in offsets]

    def find_run(self, run: str) -> Json | None:
        return next((entry for entry in self.read_newest_first(run) if entry.get("run") == run), None)

    def require_run(self, run: str, may_see: Callable[[Json], bool] = bool) -> Json:
        if (entry := self.find_run(run)) is None or not may_see(entry):
            raise Invalid(f"There is no run `{run}`.", hint="`foundation log` lists the runs.", code="not_found")
        return entry

    def verify(self) -> int:
        """Check the hash chain and return the number of entries. Raise if any was changed, removed or moved."""
        head, last = self._read_head(), ChainLink()
        for number, line in enumerate(self._read_lines(), start=1):
            entry = _parse_entry(line)
            if entry is None and not line.endswith(b"\n") and last.seq >= head.seq:
                break  # A write that is under way, or that a crash cut short.
            if entry is None or entry.pop("hash") != disk.hash_json(entry):
                raise self._make_broken_error(f"line {number} was changed")
            if (entry["seq"], entry.get("prev")) != (last.seq + 1, last.hash):
                raise self._make_broken_error(f"line {number} does not follow from the line before it")
            last = ChainLink(entry["seq"], disk.hash_json(entry))
            if last.seq == head.seq and last != head:
                raise self._make_broken_error(f"line {number} is not the entry that was written there")
        if last.seq < head.seq:
            raise self._make_broken_error(f"it ends at entry {last.seq}, but {head.seq} were written")
        return last.seq

    def _make_broken_error(self, how: str) -> Failed:
        hint = f"Do not rely on it from there on. To start a new one, move it and {self._head_file.name} away."
        return Failed(f"The audit log {self.file} is broken: {how}.", hint=hint, code="broken_chain")

    def _read_head(self) -> ChainLink:
        return ChainLink(**(disk.read_json(self._head_file) or {}))

    def _repair_last_line(self, head: ChainLink) -> None:
        """Drop the piece of an entry that a crash left. Any other damage stays, for `verify` to find."""
        piece = next(self._read_lines_backwards(), b"")
        if not piece:
            return
        latest = next(self.read_newest_first(), {"seq": 0})
        if _parse_entry(piece) or latest["seq"] < head.seq:
            disk.append_to_file(self.file, b"\n")
        else:
            os.truncate(self.file, self.file.stat().st_size - len(piece))

    def _read_lines(self, offset: int = 0) -> Iterator[bytes]:
        if self.file.exists():
            with self.file.open("rb") as file:
                file.seek(offset)
                yield from file

    def _read_lines_backwards(self) -> Iterator[bytes]:
        if not self.file.exists():
            return
        with self.file.open("rb") as file:
            position, rest = file.seek(0, os.SEEK_END), b""
            while position:
                size = min(_BLOCK, position)
                position = file.seek(position - size)
                rest, *lines = (file.read(size) + rest).split(b"\n")
                yield from reversed(lines)
            yield rest


@contextlib.contextmanager
def _try_lock(machine: Machine) -> Iterator[bool]:
    """Hold the machine's lock for a block if it is free, and yield whether it was."""
    with contextlib.ExitStack() as stack:
        is_held = False
        with contextlib.suppress(OSError):
            is_held = stack.enter_context(try_lock(machine.state / "lock"))
        yield is_held


def list_entry_profiles(entry: Json) -> tuple[str, ...]:
    """Return the profiles that a log entry is about or acted as."""
    names = (entry.get("profile"), *(identity["profile"] for identity in entry.get("identities", ())))
    return tuple(dict.fromkeys(filter(None, names)))


def _parse_entry(line: bytes) -> Json | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) and isinstance(entry.get("seq"), int) and "hash" in entry else None

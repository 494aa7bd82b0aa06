"""OpenCode's transcripts: one SQLite database, with a row for each message and for each of its parts."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foundation.formats.patch import list_patched_files
from foundation.sessions.transcripts.assembly import assemble_turns
from foundation.sessions.transcripts.databases import open_database, read_object
from foundation.sessions.transcripts.records import (
    Call,
    Record,
    Result,
    Usage,
    add_counts,
    convert_time,
    get_text,
    join_texts,
    name_mcp_tool,
)
from foundation.sessions.turns import Transcript, Turn
from foundation.system.json_types import Json

_SESSIONS = """
    SELECT id, directory, time_updated,
        (SELECT time_updated FROM message WHERE session_id = session.id ORDER BY time_created DESC, id DESC LIMIT 1)
    FROM session WHERE parent_id IS NULL
"""
_MESSAGES = """
    SELECT rowid, time_created, id FROM message
    WHERE session_id = ? AND (time_created, id) > (?, ?) ORDER BY time_created, id
"""


def list_transcripts() -> Iterator[Transcript]:
    return _query_sessions("ORDER BY time_created")


def find_transcript(event: Json) -> Transcript | None:
    return next(_query_sessions("AND id = ?", get_text(event, "session_id")), None)


def read_turns(transcript: Transcript, cursor: Json) -> Iterator[Turn]:
    with open_database(transcript.file) as database:
        yield from assemble_turns(transcript, _Messages(database, transcript.session), _parse_message, cursor)


def _query_sessions(clause: str, *values: str) -> Iterator[Transcript]:
    folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode")
    named = os.environ.get("OPENCODE_DB")
    for file in [folder / named] if named else sorted(folder.glob("opencode*.db")):  # Each release channel has one.
        rows = []
        with contextlib.suppress(OSError), open_database(file) as database:
            rows = database.execute(f"{_SESSIONS} {clause}", values).fetchall()
        for session, directory, updated, written in rows:
            yield Transcript("opencode", session, file, directory, f"{updated}:{written}")


class _Messages:
    """A session's messages, each with its parts. A position is the time and id of the last one that was read."""

    def __init__(self, database: sqlite3.Connection, session: str) -> None:
        self.database, self.session = database, session

    def read_entries(self, position: Any) -> Iterator[tuple[Json, Any]]:
        for row, created, key in self.database.execute(_MESSAGES, (self.session, *(position or (-1, "")))):
            rows = self.database.execute("SELECT rowid FROM part WHERE message_id = ? ORDER BY id", (key,))
            parts = [read_object(self.database, "part", "data", part) for (part,) in rows]
            message = read_object(self.database, "message", "data", row)
            if _is_unfinished(message, parts) and not self._has_later_response(created, key):
                return
            yield message | {"id": key, "created": created, "parts": parts}, [created, key]

    def _has_later_response(self, created: int, key: str) -> bool:
        """Tell whether the session went on after a message, which a killed host then has left unfinished for good."""
        rows = self.database.execute(_MESSAGES, (self.session, created, key))
        return any(read_object(self.database, "message", "data", row).get("role") == "assistant" for row, *_ in rows)

    def fingerprint(self, position: Any) -> str:
        # Undoing a turn deletes its messages.
        key = position[1] if position else ""
        return str(self.database.execute("SELECT count(*) FROM message WHERE id = ?", (key,)).fetchone()[0])


def _is_unfinished(message: Json, parts: list[Json]) -> bool:
    if message.get("role") == "user":
        return not parts
    return isinstance(times := message.get("time"), dict) and not times.get("completed")


def _parse_message(message: Json) -> Record | None:
    texts = [part for part in message["parts"] if part.get("type") == "text"]
    text = join_texts([part for part in texts if not (part.get("synthetic") or part.get("ignored"))])
    if message["role"] == "user":
        return Record(convert_time(message["created"]), message["id"], text) if text else None
    counts, tools = message.get("tokens") or {}, [part for part in message["parts"] if part.get("type") == "tool"]
    read = add_counts(counts, "input") + add_counts(counts.get("cache") or {}, "read", "write")
    return Record(
        convert_time(message["time"].get("completed") or message["created"]),
        reply="" if message.get("summary") else text,
        folder=get_text(message.get("path"), "cwd"),
        calls=[_read_call(part) for part in tools],
        results=[Result(get_text(part, "callID"), _has_failed(part["state"])) for part in tools],
        usage=Usage(message["id"], read, add_counts(counts, "output", "reasoning")),
    )


def _read_call(part: Json) -> Call:
    key, name, given = get_text(part, "callID"), get_text(part, "tool"), part["state"].get("input")
    if name == "bash":
        return Call(key, get_text(given, "command"), get_text(given, "workdir"))
    if name in ("write", "edit", "multiedit") and (file := get_text(given, "filePath")):
        return Call(key, files=[file])
    if name in ("apply_patch", "patch"):
        return Call(key, files=list_patched_files(get_text(given, "patchText")))
    return Call(key, tool=name_mcp_tool("opencode", name))


def _has_failed(state: Json) -> bool:
    # A command that was killed has null as its exit code.
    return bool(state.get("status") != "completed" or (state.get("metadata") or {}).get("exit", 0) != 0)

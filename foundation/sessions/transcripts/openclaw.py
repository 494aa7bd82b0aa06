"""OpenClaw's transcripts: an SQLite database for each agent, with a row for each event. Long ones are compressed."""

import contextlib
import sqlite3
from collections.abc import Iterator

from foundation.formats.patch import list_patched_files
from foundation.sessions.transcripts.assembly import assemble_turns
from foundation.sessions.transcripts.databases import open_database, read_object
from foundation.sessions.transcripts.large_json import parse_object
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
from foundation.workspace.host_records import HOSTS

_SESSIONS = """
    SELECT session_id, transcript_updated_at,
        (SELECT max(seq) FROM transcript_events WHERE session_id = windows.session_id)
    FROM session_windows AS windows WHERE spawned_by IS NULL AND session_key NOT LIKE '%:subagent:%'
"""
_EVENTS = """
    SELECT rowid, seq, event_zstd, event_utf8_bytes FROM transcript_events
    WHERE session_id = ? AND seq >= ? ORDER BY seq
"""
_FINGERPRINT = """
    SELECT (SELECT generation FROM transcript_rewrite_watermarks WHERE session_id = :session),
        (SELECT created_at FROM transcript_events WHERE session_id = :session AND seq = :last)
"""
_HOSTS_REQUESTS = ("[OpenClaw ", "[cron:", "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>")
_SILENT_REPLIES = ("NO_REPLY", "HEARTBEAT_OK")


def list_transcripts() -> Iterator[Transcript]:
    return (transcript for transcript in _query_sessions("ORDER BY created_at") if transcript.folder)


def find_transcript(event: Json) -> Transcript | None:
    found = next(_query_sessions("AND session_id = ?", get_text(event, "session_id")), None)
    return found._replace(folder=found.folder or get_text(event, "cwd")) if found else None


def read_turns(transcript: Transcript, cursor: Json) -> Iterator[Turn]:
    with open_database(transcript.file) as database:
        yield from assemble_turns(transcript, _Events(database, transcript.session), _parse_event, cursor)


def _query_sessions(clause: str, *values: str) -> Iterator[Transcript]:
    for file in sorted(HOSTS["openclaw"].home.glob("agents/*/agent/openclaw-agent.sqlite")):
        found = []
        with contextlib.suppress(OSError), open_database(file) as database:
            for session, updated, last in database.execute(f"{_SESSIONS} {clause}", values):
                header = next((event for event, _ in _Events(database, session).read_entries(0)), {})
                found.append(Transcript("openclaw", session, file, get_text(header, "cwd"), f"{updated}:{last}"))
        yield from found


class _Events:
    """A session's events. A position is the number of the next one."""

    def __init__(self, database: sqlite3.Connection, session: str) -> None:
        self.database, self.session = database, session

    def read_entries(self, position: int) -> Iterator[tuple[Json, int]]:
        for row, number, compressed, size in self.database.execute(_EVENTS, (self.session, position)):
            if compressed is None:
                yield read_object(self.database, "transcript_events", "event_json", row), number + 1
            else:
                yield parse_object([_decompress(compressed, size)]), number + 1

    def fingerprint(self, position: int) -> str:
        return str(self.database.execute(_FINGERPRINT, {"session": self.session, "last": position - 1}).fetchone())


def _decompress(data: bytes, size: int) -> bytes:
    """Return a long event's bytes, or none if it is damaged."""
    import zstandard

    try:
        return zstandard.decompress(data, max_output_size=size)
    except zstandard.ZstdError:
        return b""


def _parse_event(event: Json) -> Record | None:
    if event["type"] != "message":
        return None
    at, key, message = convert_time(event["timestamp"]), get_text(event, "id"), event["message"]
    if message["role"] == "toolResult":
        details = message["details"] if isinstance(message.get("details"), dict) else {}
        has_failed = bool(message.get("isError") or details.get("exitCode") or details.get("status") == "failed")
        return Record(at, results=[Result(get_text(message, "toolCallId"), has_failed)])
    text = join_texts(message["content"])
    if message["role"] == "user":
        return Record(at, key, text if _is_from_the_person(message, text) else "")
    if message["role"] != "assistant":
        return None
    counts, blocks = message.get("usage") or {}, message["content"] if isinstance(message["content"], list) else []
    return Record(
        at,
        reply="" if text in _SILENT_REPLIES else text,
        calls=[_read_call(block) for block in blocks if block["type"] == "toolCall"],
        usage=Usage(key, add_counts(counts, "input", "cacheRead", "cacheWrite"), add_counts(counts, "output")),
    )


def _is_from_the_person(message: Json, text: str) -> bool:
    """Tell whether the owner wrote a message, rather than a timer, another agent or somebody else in a chat."""
    is_typed = get_text(message.get("provenance"), "kind") in ("", "external_user")
    is_owners = (message.get("__openclaw") or {}).get("senderIsOwner") is not False
    return is_typed and is_owners and not text.startswith(_HOSTS_REQUESTS)


def _read_call(block: Json) -> Call:
    key, name, given = get_text(block, "id"), get_text(block, "name"), block.get("arguments")
    if name == "exec":
        return Call(key, get_text(given, "command"), get_text(given, "workdir"))
    if name in ("write", "edit") and (file := get_text(given, "path", "file_path")):
        return Call(key, files=[file])
    if name == "apply_patch":
        return Call(key, files=list_patched_files(get_text(given, "input")))
    return Call(key, tool=name_mcp_tool("openclaw", name))

"""Copilot CLI's transcripts: a file of JSON lines for each session, which also holds its subagents' lines."""

from collections.abc import Iterator
from pathlib import Path

from foundation.formats.patch import list_patched_files
from foundation.sessions.transcripts.line_files import (
    describe_file,
    describe_files,
    locate_file,
    read_file_turns,
    wait_for_ending,
)
from foundation.sessions.transcripts.records import (
    Call,
    Record,
    Result,
    Usage,
    add_counts,
    convert_time,
    get_text,
)
from foundation.sessions.turns import Transcript, Turn
from foundation.system.json_types import Json
from foundation.workspace.host_records import HOSTS


def list_transcripts() -> Iterator[Transcript]:
    return describe_files("copilot", _list_files("*"), _identify_session)


def find_transcript(event: Json) -> Transcript | None:
    event = event | {"session_id": get_text(event, "sessionId", "session_id")}
    if (file := locate_file(event, _list_files)) is None:
        return None
    if sent_at := event.get("timestamp"):  # The start of this hook is a line too, and follows those of the turn.
        wait_for_ending(file, lambda lines: any(_get_hooks_time(line) == sent_at for line in lines))
    return describe_file("copilot", file, _identify_session, event)


def read_turns(transcript: Transcript, cursor: Json) -> Iterator[Turn]:
    return read_file_turns(transcript, _parse_line, cursor)


def _list_files(session: str) -> Iterator[Path]:
    return HOSTS["copilot"].home.glob(f"session-state/{session}/events.jsonl")


def _identify_session(file: Path, lines: Iterator[Json]) -> tuple[str, str]:
    start = next(lines, {}).get("data", {})
    return get_text(start, "sessionId"), get_text(start.get("context"), "cwd")


def _get_hooks_time(line: Json) -> object:
    return line["data"]["input"]["timestamp"] if line.get("type") == "hook.start" else None


def _parse_line(line: Json) -> Record | None:
    kind, data, record = line["type"], line["data"], Record(convert_time(line["timestamp"]))
    if kind == "session.usage_record":
        counts = add_counts(data["usage"], "inputTokens"), add_counts(data["usage"], "outputTokens")
        return record._replace(usage=Usage(get_text(line, "id"), *counts))
    if line.get("agentId"):
        return None
    if kind in ("session.start", "session.resume", "session.context_changed"):
        place = data.get("context", data)
        return record._replace(folder=get_text(place, "cwd"), branch=get_text(place, "branch"))
    if kind == "user.message":
        is_hosts = data.get("source") or data.get("isAutopilotContinuation")  # A skill's text has a source.
        return None if is_hosts else record._replace(turn=line["id"], prompt=get_text(data, "content"))
    if kind == "assistant.message":
        return record._replace(reply=get_text(data, "content").strip())
    if kind == "tool.execution_start":
        return record._replace(calls=[_read_call(data)])
    if kind == "tool.execution_complete":
        has_failed = not data["success"] or bool(data.get("shellExecution", {}).get("exitCode"))
        return record._replace(results=[Result(get_text(data, "toolCallId"), has_failed)])
    return None


def _read_call(data: Json) -> Call:
    key, name, given = get_text(data, "toolCallId"), get_text(data, "toolName"), data.get("arguments")
    if server := get_text(data, "mcpServerName"):
        return Call(key, tool=f"mcp__{server}__{get_text(data, 'mcpToolName')}")
    if name in HOSTS["copilot"].shell_tools:
        return Call(key, get_text(given, "command"), shell=name)
    if name in ("create", "edit") and (file := get_text(given, "path")):
        return Call(key, files=[file])
    return Call(key, files=list_patched_files(given) if name == "apply_patch" and isinstance(given, str) else ())

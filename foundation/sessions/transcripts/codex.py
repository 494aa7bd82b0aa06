"""Codex's transcripts: a file of JSON lines for each session, with both the model's items and the host's events."""

import json
import re
import shlex
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from foundation.formats.patch import list_patched_files
from foundation.sessions.transcripts.line_files import describe_file, describe_files, locate_file, read_file_turns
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

_SHELLS = ("exec_command", "shell", "shell_command")
_EXIT_CODE = re.compile(r'(?:^Process exited with code |^Exit code: |"exit_code": ?)(-?\d+)', re.MULTILINE)
_AFTER_EDITORS_CONTEXT = "## My request for Codex:"


def list_transcripts() -> Iterator[Transcript]:
    return describe_files("codex", _list_files("*"), _identify_session)


def find_transcript(event: Json) -> Transcript | None:
    file = locate_file(event, _list_files)
    return describe_file("codex", file, _identify_session, event) if file else None


def read_turns(transcript: Transcript, cursor: Json) -> Iterator[Turn]:
    return read_file_turns(transcript, _parse_line, cursor)


def _list_files(session: str) -> Iterator[Path]:
    home, name = HOSTS["codex"].home, f"rollout-*-{session}.jsonl"
    return chain(home.glob(f"sessions/*/*/*/{name}"), home.glob(f"archived_sessions/{name}"))


def _identify_session(file: Path, lines: Iterator[Json]) -> tuple[str, str] | None:
    first = next(lines, {})
    about = first["payload"] if first.get("type") == "session_meta" else {}
    if isinstance(source := about.get("source"), dict) and source.keys() & {"subagent", "internal"}:
        return None
    return get_text(about, "id"), get_text(about, "cwd")


def _parse_line(line: Json) -> Record | None:
    record, payload = Record(convert_time(line["timestamp"])), line["payload"]
    match line["type"], payload.get("type"):
        case "session_meta" | "turn_context", _:
            return record._replace(folder=get_text(payload, "cwd"), branch=get_text(payload.get("git"), "branch"))
        case "event_msg", "item_completed":
            return _add_item(record, payload["item"], line["timestamp"])
        case "event_msg", "user_message":  # This and the next are the older form of an item.
            return record._replace(turn=line["timestamp"], prompt=_read_prompt(get_text(payload, "message")))
        case "event_msg", "agent_message":
            return record._replace(reply=get_text(payload, "message").strip())
        case "event_msg", "token_count":
            # The event is repeated, and only the running total tells one response from another.
            total, last = payload["info"]["total_token_usage"], payload["info"]["last_token_usage"]
            key = str(add_counts(total, "input_tokens", "output_tokens"))
            return record._replace(
                usage=Usage(key, add_counts(last, "input_tokens"), add_counts(last, "output_tokens"))
            )
        case "response_item", "function_call" | "custom_tool_call":
            return record._replace(calls=[_read_call(payload)])
        case "response_item", "function_call_output" | "custom_tool_call_output":
            return record._replace(results=_read_results(payload))
    return None


def _add_item(record: Record, item: Json, timestamp: str) -> Record | None:
    """Return the record with a finished item. A call that the model makes from a script leaves no other trace."""
    key = get_text(item, "id") or timestamp
    match item["type"]:
        case "UserMessage":
            return record._replace(turn=key, prompt=_read_prompt(join_texts(item["content"])))
        case "AgentMessage":
            return record._replace(reply=join_texts(item["content"]))
        case "CommandExecution" if item.get("source") not in ("user_shell", "unified_exec_interaction"):
            call = Call(key, _read_command(item), _read_folder(get_text(item, "cwd")))
        case "FileChange":
            moved = [get_text(change, "move_path") for change in item["changes"].values()]
            call = Call(key, files=[*item["changes"], *filter(None, moved)])
        case "McpToolCall":
            call = Call(key, tool=f"mcp__{item['server']}__{item['tool']}")
        case _:
            return None
    has_failed = item.get("status") in ("failed", "declined") or bool(item.get("exit_code"))
    return record._replace(calls=[call], results=[Result(key, has_failed)])


def _read_prompt(text: str) -> str:
    """Return what the person wrote, without what the extension for editors puts before it."""
    is_wrapped = text.lstrip().startswith("# ") and _AFTER_EDITORS_CONTEXT in text
    return (text.partition(_AFTER_EDITORS_CONTEXT)[2] if is_wrapped else text).strip()


def _read_folder(place: str) -> str:
    """Return the path of a folder, which newer versions write as a URL."""
    return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(place[len("file://") :])) if place.startswith("file://") else place


def _read_command(holder: Json) -> str:
    """Return a command's text, without the shell that Codex wraps it in."""
    if not isinstance(words := holder.get("command"), list):
        return get_text(holder, "cmd", "command")
    return join_texts(words[-1]) if len(words) > 2 and words[-2] in ("-lc", "-c", "-Command") else shlex.join(words)


def _read_call(payload: Json) -> Call:
    key, name = get_text(payload, "call_id"), get_text(payload, "name")
    if name == "apply_patch":
        patch = get_text(payload, "input") or get_text(json.loads(payload["arguments"]), "input")
        return Call(key, files=list_patched_files(patch))
    if name not in _SHELLS:
        namespace = get_text(payload, "namespace").removesuffix("__")
        return Call(key, tool=name_mcp_tool("codex", f"{namespace}__{name}" if namespace else name))
    given = json.loads(payload["arguments"])
    command, folder = _read_command(given), get_text(given, "workdir")
    if command.startswith("apply_patch"):
        return Call(key, folder=folder, files=list_patched_files(command))
    return Call(key, command, folder)


def _read_results(payload: Json) -> list[Result]:
    """Return how a call ended, or nothing if it still runs. One that was denied has no exit code."""
    header = join_texts(payload["output"]).partition("\nOutput:")[0]
    if "Process running with session ID" in header:
        return []
    codes = _EXIT_CODE.findall(header)
    has_failed = codes[-1] != "0" if codes else not header.startswith(("Success", "Wall time"))
    return [Result(get_text(payload, "call_id"), has_failed)]

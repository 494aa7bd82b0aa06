"""Claude Code's transcripts: a file of JSON lines for each session, with one line for each block of a response."""

import re
from collections.abc import Iterator
from pathlib import Path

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
    join_texts,
    name_mcp_tool,
    remove_tagged,
)
from foundation.sessions.turns import Transcript, Turn
from foundation.system.json_types import Json
from foundation.workspace.host_records import HOSTS

_WRITERS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_INJECTED = ("system-reminder", "ide_opened_file", "ide_selection", "user-prompt-submit-hook")
# The first kind starts a turn without being a prompt. The second is only a remark of the host's.
_HOSTS_REQUESTS = ("<command-", "<task-notification>", "<teammate-message", "<bash-input>")
_HOSTS_REMARKS = ("<local-command-", "<bash-stdout>", "<bash-stderr>", "[Request interrupted by user")


def list_transcripts() -> Iterator[Transcript]:
    return describe_files("claude", _list_files("*"), _identify_session)


def find_transcript(event: Json) -> Transcript | None:
    if (file := locate_file(event, _list_files)) is None:
        return None
    if reply := get_text(event, "last_assistant_message").strip():
        wait_for_ending(file, lambda lines: _ends_with_reply(lines, reply))
    return describe_file("claude", file, _identify_session, event)


def read_turns(transcript: Transcript, cursor: Json) -> Iterator[Turn]:
    return read_file_turns(transcript, _parse_line, cursor)


def _list_files(session: str) -> Iterator[Path]:
    return HOSTS["claude"].home.glob(f"projects/*/{session}.jsonl")


def _identify_session(file: Path, lines: Iterator[Json]) -> tuple[str, str] | None:
    first = next((line for line in lines if get_text(line, "cwd")), {})
    if first.get("isSidechain"):
        return None
    # A fork begins with lines that name its parent, so the file's own name counts first.
    session = file.stem if re.fullmatch(r"[0-9a-f-]{36}", file.stem) else get_text(first, "sessionId")
    return session, get_text(first, "cwd")


def _ends_with_reply(lines: list[Json], reply: str) -> bool:
    """Tell whether the last message among the lines is the end of `reply`."""
    last = [line for line in lines if line.get("type") in ("user", "assistant")][-1]
    text = join_texts(last["message"]["content"])
    return last["type"] == "assistant" and bool(text) and reply.endswith(text)


def _parse_line(line: Json) -> Record | None:
    kind = line["type"]
    is_queued = kind == "attachment" and line["attachment"]["type"] == "queued_command"  # Typed during a turn.
    if not (is_queued or kind in ("user", "assistant")):
        return None
    at, branch = convert_time(line["timestamp"]), get_text(line, "gitBranch")
    if line.get("isSidechain"):
        return Record(at, usage=_read_usage(line))
    record = Record(at, folder=get_text(line, "cwd"), branch="" if branch == "HEAD" else branch)
    if is_queued:
        request = _add_request(record, line | line["attachment"], line["attachment"]["prompt"])
        return request if request.prompt else None
    content = line["message"]["content"]
    blocks = content if isinstance(content, list) else []
    if kind == "assistant":
        is_hosts = line.get("isApiErrorMessage") or line["message"].get("model") == "<synthetic>"
        calls = [_read_call(block) for block in blocks if block["type"] == "tool_use"]
        return record._replace(reply="" if is_hosts else join_texts(content), calls=calls, usage=_read_usage(line))
    answers = [block for block in blocks if block["type"] == "tool_result"]
    results = [Result(get_text(block, "tool_use_id"), bool(block.get("is_error"))) for block in answers]
    return record._replace(results=results) if results else _add_request(record, line, content)


def _add_request(record: Record, line: Json, content: object) -> Record:
    """Return the record with the turn that a line in the user's role starts, if it starts one."""
    text = remove_tagged(join_texts(content), *_INJECTED)
    if line.get("isMeta") or line.get("isCompactSummary") or text.startswith(_HOSTS_REMARKS):
        return record
    if text.startswith("<command-") and (
        typed := re.search(r"(?s)<command-name>(.*?)<.*<command-args>(.*\S)\s*</command-args>", text)
    ):
        text = f"{typed[1]} {typed[2]}"  # The person's own words follow the slash command.
    is_persons = get_text(line.get("origin"), "kind") in ("", "human") and not text.startswith(_HOSTS_REQUESTS)
    return record._replace(turn=get_text(line, "uuid", "timestamp"), prompt=text if is_persons else "")


def _read_call(block: Json) -> Call:
    key, name, given = get_text(block, "id"), get_text(block, "name"), block.get("input")
    if name in ("Bash", "PowerShell"):
        return Call(key, get_text(given, "command"), shell=name)
    if name in _WRITERS and (file := get_text(given, "file_path", "notebook_path")):
        return Call(key, files=[file])
    return Call(key, tool=name_mcp_tool("claude", name))


def _read_usage(line: Json) -> Usage:
    counts, key = line["message"].get("usage") or {}, get_text(line["message"], "id") or get_text(line, "uuid")
    return Usage(key, add_counts(counts, *_INPUT_COUNTS), add_counts(counts, "output_tokens"))

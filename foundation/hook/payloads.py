"""Reads the event that a host sends to a hook, and builds the answer in that host's format."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from foundation.formats.patch import list_patched_files
from foundation.system.platforms.shells import parse_host_path
from foundation.workspace.host_records import HOSTS, find_disabled_host

_SHELLS = {tool for host in HOSTS.values() for tool in host.shell_tools}
_READERS = re.compile("read|view|grep|search")
# By exact name: OpenCode and OpenClaw also send MCP tools, such as `foundation_memory_search`, which read no folder.
_SEARCHERS = {tool for host in HOSTS.values() for tool in host.search_tools}
# Those of them that match the names of files, each with the keys of its patterns.
_FILE_FINDERS = {"glob": ("pattern",), "read_many_files": ("paths", "include")}
_WRITERS = re.compile("write|edit|replace|patch|create|delete")
_PATCH_KEYS = ("command", "cmd", "input", "patch", "patchText")
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "absolute_path")


class ToolCall(NamedTuple):
    """What a tool is about to do, in the same form for every host."""

    folder: str
    script: str | None = None
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()  # Folders, or patterns, that the tool reads or lists recursively.
    ripgrep: tuple[str, ...] = ()  # The command that does what the tool does, if that prints lines of files.
    shell_tool: str = ""  # The name of the tool that runs the script.


class McpCall(NamedTuple):
    server: str
    tool: str
    arguments: dict[str, Any]
    id: str

    @property
    def is_ours(self) -> bool:
        """Tell whether the call is to a tool of our own MCP server."""
        from foundation.command_table import MCP_TOOLS

        return self.server == "foundation" and self.tool in MCP_TOOLS


class Answer(NamedTuple):
    """What the guard wants of the host. With no field set, it leaves the call to the host."""

    denial: str | None = None
    question: str | None = None
    script: str | None = None  # The shell text to run in place of the call's own.


class PromptAnswer(NamedTuple):
    """What the hook for a prompt has to say."""

    warning: str = ""  # For the person.
    context: str = ""  # For the agent.


def get_folder(event: dict[str, Any]) -> str:
    """Return the folder that an event names, or else the current one."""
    return parse_host_path(str(event.get("cwd") or next(iter(event.get("workspace_roots") or ()), None) or os.getcwd()))


def get_session_id(event: dict[str, Any]) -> str | None:
    """Return the id of the host's conversation, if the host gives one."""
    # Copilot CLI gives a subagent an id of its own, and names the conversation as its parent.
    keys = ("session_id", "conversation_id", "parentAgentId", "sessionId", "sessionID")
    return next((str(event[key]) for key in keys if event.get(key)), None)


def parse_tool_call(event: dict[str, Any], host: str) -> ToolCall:
    """Work out from a host's event what its tool would run, read, write or search."""
    name = _get_tool_name(event).lower()
    if not name:
        raise ValueError("the host named no tool.")
    given = _parse_arguments(event)
    inner = next(
        (
            given[key]
            for key in ("workdir", "dir_path", "directory", "cwd")
            if isinstance(given.get(key), str) and given[key]
        ),
        "",
    )
    folder = os.path.join(get_folder(event), _parse_path(inner))
    patched = [path for key in _PATCH_KEYS for path in list_patched_files(str(given.get(key, "")))]
    if name in _SHELLS:
        if (script := given.get("cmd", given.get("command"))) is None:
            raise ValueError("the host gave no command.")
        script = script if isinstance(script, str) else shlex.join(script)
        return ToolCall(folder, script, writes=tuple(patched) if "apply_patch" in script else (), shell_tool=name)
    paths = tuple(_parse_path(given[key]) for key in _PATH_KEYS if isinstance(given.get(key), str))
    if _WRITERS.search(name):
        # A project's own settings can switch every hook off, which is as good as editing ours.
        disabled = find_disabled_host(str(given), paths)
        return ToolCall(folder, writes=(*paths, *patched, *([str(disabled.hook_file)] if disabled else [])))
    if name in _SEARCHERS:
        if name != "read_many_files":  # There they are patterns. Copilot CLI names the folders to search in this way.
            paths += tuple(map(_parse_path, _list_values(given, "paths")))
        searches = _list_searched(name, given, paths or (".",))
        prints_lines = name not in _FILE_FINDERS and given.get("output_mode", HOSTS[host].search_output) == "content"
        ripgrep = _spell_as_ripgrep(given, paths) if prints_lines else ()
        return ToolCall(folder, reads=paths, searches=searches, ripgrep=ripgrep)
    return ToolCall(folder, reads=paths if _READERS.search(name) else ())


def parse_mcp_call(event: dict[str, Any], host: str, list_declared: Callable[[], Iterable[str]]) -> McpCall | None:
    """Return the server and the tool that an event calls, or None for one of the host's own tools.

    Where a single `_` or `-` joins the two names, only the declared servers can be told apart with certainty.
    """
    name, (prefix, separator) = _get_tool_name(event), HOSTS[host].mcp_naming
    if not (separator and name.startswith(prefix) and separator in (name := name.removeprefix(prefix))):
        return None
    named = (event.get("mcp_context") or {}).get("server_name")
    built_in = ["foundation", *HOSTS[host].own_servers]
    known = [named] if named else [*list_declared(), *built_in] if len(separator) == 1 else []
    server = next((one for one in sorted(known, key=len, reverse=True) if name.startswith(f"{one}{separator}")), None)
    if server is None and name not in HOSTS[host].own_tools:
        server = name.partition(separator)[0]
    arguments, call_id = _parse_arguments(event), str(event.get("tool_use_id") or "")
    return McpCall(server, name[len(server) + len(separator) :], arguments, call_id) if server else None


def _get_tool_name(event: dict[str, Any]) -> str:
    return str(event.get("tool_name") or event.get("toolName") or ("shell" if "command" in event else ""))


def _parse_arguments(event: dict[str, Any]) -> dict[str, Any]:
    """Return a tool's arguments, which a host sends as an object, as JSON text, or among the event's own fields."""
    given = event.get("tool_input", event.get("toolArgs", event if "command" in event else None))
    if isinstance(given, str):
        given = json.loads(given) if given.startswith("{") else {"command": given}
    return given or {}


def _parse_path(text: str) -> str:
    return os.path.expanduser(parse_host_path(text))


def _spell_as_ripgrep(given: dict[str, Any], paths: tuple[str, ...]) -> tuple[str, ...]:
    """Return the command that prints the same lines as a host's search."""
    keys = {"pattern": "-e", "glob": "-g", "type": "-t", "context": "-C", "-A": "-A", "-B": "-B", "-C": "-C"}
    keys |= {"include": "-g", "include_pattern": "-g"}
    options = [word for key, option in keys.items() if given.get(key) for word in (option, str(given[key]))]
    return ("rg", "--hidden", *(["-i"] if given.get("-i") else []), *options, "--", *paths)


def _list_searched(name: str, given: dict[str, Any], bases: tuple[str, ...]) -> tuple[str, ...]:
    """List the folders or glob patterns that a search covers. In a search of contents, `pattern` is not a path."""
    patterns = _list_values(given, *_FILE_FINDERS.get(name, ()))
    return tuple(os.path.join(base, _parse_path(pattern)) for base in bases for pattern in patterns) or bases


def _list_values(given: dict[str, Any], *keys: str) -> list[str]:
    """List the texts under some keys, each of which may hold one or a list."""
    values = [given[key] for key in keys if given.get(key)]
    return [str(one) for value in values for one in (value if isinstance(value, list) else [value])]


def format_answer(host: str, answer: Answer, event: dict[str, Any]) -> str:
    """Return the guard's answer in a host's form. It never says `allow`, which could skip the host's own prompt."""
    record = HOSTS[host]
    if answer.denial:
        return _fill_template(record.denial, TEXT=answer.denial)
    given = _parse_arguments(event) | ({"command": answer.script} if answer.script else {})
    if answer.question:
        return _fill_template(record.question, TEXT=answer.question, INPUT=given)
    # Cursor counts silence as a failure, and `allow` could skip its own prompt.
    return _fill_template(record.rewrite, INPUT=given) if answer.script else "{}" if record.needs_answer else ""


def format_context(host: str, text: str, event_name: str = "SessionStart") -> str:
    """Return the answer that makes `host` add `text` to an agent's context."""
    return _fill_template(HOSTS[host].context, TEXT=text, EVENT=event_name)


def format_prompt_answer(host: str, answer: PromptAnswer) -> str:
    """Return the one answer that holds both the warning and the context, or nothing if there is neither."""
    event_name = HOSTS[host].prompt_event
    parts = (
        format_warning(answer.warning),
        answer.context and event_name and format_context(host, answer.context, event_name),
    )
    fields = {key: value for part in parts if part for key, value in json.loads(part).items()}
    return json.dumps(fields) if fields else ""


def format_warning(text: str) -> str:
    """Return the answer that makes a host show `text` to the person, or nothing if there is no text."""
    return json.dumps({"systemMessage": text}) if text else ""


def _fill_template(template: str, **values: Any) -> str:
    return re.sub("TEXT|INPUT|EVENT", lambda name: json.dumps(values[name[0]]), template)


def identify_host(host: str, event: dict[str, Any]) -> str:
    """Return the host that sent the event, which may be running a hook that was written for `host`."""
    return next((other.name for other in HOSTS.values() if other.event_key and other.event_key in event), host)

"""What one line or row of a transcript says, in the same form for every host, and the helpers that build it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from foundation.system.clock import format_timestamp
from foundation.workspace.host_records import HOSTS

# What reading JSON of an unexpected shape raises.
DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_WORD = r"""(?:'[^']*'|"'"|[^\s'";])+?"""
_LITERAL = "'(?:[^']|'')*'"
_GUARD_LINES = re.compile(
    rf'(?:export FOUNDATION_SESSION={_WORD} PATH={_WORD}:"\$PATH"; \. {_WORD}(?: </dev/null)?; '
    rf"|\$env:FOUNDATION_SESSION = {_LITERAL}; \$env:PATH = \({_LITERAL} \+ \S+; Import-Alias \S+ \S+ {_LITERAL}; "
    r'|(?:eval "\$|iex )\(foundation-yes \S+\)"?\n)*'
)


class Call(NamedTuple):
    """A tool call that runs a command, writes files or goes to an MCP server."""

    key: str
    command: str = ""
    folder: str = ""  # It may be relative to the session's folder, and so may the files.
    files: Sequence[str] = ()
    tool: str = ""
    shell: str = ""  # The name of the shell or its tool, if the transcript has it.


class Result(NamedTuple):
    key: str  # The call's.
    has_failed: bool


class Usage(NamedTuple):
    key: str  # The model's response, whose tokens several records may repeat.
    input_tokens: int
    output_tokens: int


class Record(NamedTuple):
    at: str
    turn: str = ""  # The key of the turn that starts here. One that the host starts by itself has no prompt.
    prompt: str = ""
    reply: str = ""
    folder: str = ""
    branch: str = ""
    calls: Sequence[Call] = ()
    results: Sequence[Result] = ()
    usage: Usage | None = None
    copies_follow: bool | None = None  # If set, it says whether the next records only repeat earlier ones.


def convert_time(moment: str | float) -> str:
    """Return a time in ISO 8601, or in milliseconds since 1970, in the form in which we store times."""
    if isinstance(moment, str):
        return format_timestamp(datetime.fromisoformat(moment).astimezone(UTC))
    return format_timestamp(datetime.fromtimestamp(moment / 1000, UTC))


def get_text(holder: Any, *keys: str) -> str:
    """Return the text under the first of `keys` that has one. Half a character, which JSON allows, becomes `?`."""
    values = [holder.get(key) for key in keys] if isinstance(holder, dict) else []
    return next((value.encode(errors="replace").decode() for value in values if value and isinstance(value, str)), "")


def join_texts(content: Any) -> str:
    """Return the words of a message's content, which is a text or a list of blocks, without any thinking."""
    blocks = content if isinstance(content, list) else [{"text": content}]
    texts = [get_text(block, "text") for block in blocks]
    return "\n".join(
        text for text, block in zip(texts, blocks, strict=True) if text and not block.get("thought")
    ).strip()


def remove_tagged(text: str, *tags: str) -> str:
    """Return `text` without the elements that have one of `tags`. One that is never closed is the person's own."""
    for tag in tags:
        *closed, rest = text.split(f"</{tag}>")
        text = "".join(
            piece.partition(f"<{tag}>")[0] if f"<{tag}>" in piece else f"{piece}</{tag}>" for piece in closed
        )
        text += rest
    return text.strip()


def add_counts(counts: Any, *keys: str) -> int:
    """Return the sum of the token counts under `keys`, of which any may be missing."""
    return sum(int(counts.get(key) or 0) for key in keys)


def strip_guard_lines(command: str) -> str:
    """Return a command without what our guard puts before it."""
    return _GUARD_LINES.sub("", command, count=1)


def name_mcp_tool(host: str, name: str) -> str:
    """Return a host's name for an MCP tool as `mcp__SERVER__TOOL`, or nothing if the tool is the host's own."""
    prefix, separator = HOSTS[host].mcp_naming
    server, _, tool = name.removeprefix(prefix).partition(separator)
    return f"mcp__{server}__{tool}" if tool and name.startswith(prefix) and name not in HOSTS[host].own_tools else ""

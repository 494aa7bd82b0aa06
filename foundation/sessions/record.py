"""A session's record: a Markdown file of memory, with an entry for each prompt, reply, command and changed file."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from foundation.memory.entry import Entry, make_id, normalize_text
from foundation.memory.mask import mask_conversation
from foundation.memory.privacy import find_marks
from foundation.memory.store import SESSIONS, MemoryStore, name_thread_file, parse_thread_name
from foundation.policy.caller import PERSON
from foundation.system.paths import display_path
from foundation.workspace.host_records import HOSTS

if TYPE_CHECKING:  # The start hook reads records, and `dataclasses` is slow to import.
    from foundation.sessions.turns import Transcript, Turn

PROMPT, REPLY, COMMAND, FILE = "prompt", "reply", "command", "file"  # The values of an entry's field `role`.
CUT = "\n[…]\n"

_KEPT_START, _KEPT_END = 6000, 2000  # Characters. What lies between is mostly a pasted log.
_QUOTED_WORDS = 5  # So many words in a row, or characters of Chinese, are a quotation.
_FORGETS = re.compile(r"(^|[;&|(\n]) *(\S*/)?foundation +(--\S+ +(\S+ +)?)*?(memory|session) +forget +(?!--help)")


def find_record(store: MemoryStore, host: str, session: str) -> str | None:
    """Return the name of a session's file in a store, if it has one."""
    found = next((store.folder / SESSIONS).glob(f"????-??-??-{_name_session(host, session)}.md"), None)
    return SESSIONS + found.name if found else None


def name_record(host: str, session: str, day: str) -> str:
    return f"{SESSIONS}{day}-{_name_session(host, session)}.md"


def _name_session(host: str, session: str) -> str:
    return parse_thread_name(name_thread_file(f"{host}-{session}"))


def make_session_id(session: str) -> str:
    """Return the id whose tombstone says that a whole session is forgotten, with whatever it gains later."""
    return make_id("session", session)


def asks_to_forget(turn: "Turn") -> bool:
    """Tell whether the agent forgot something in a turn. To record that turn would store the words again."""
    by_tool = any(name.endswith(("memory_forget", "session_forget")) for name in turn.tools)
    return by_tool or any(_FORGETS.search(call.text[:_KEPT_START]) for call in turn.commands)


def find_quoted(reply: Entry, given: list[Entry]) -> tuple[str, ...]:
    """Return the ids of the recalled entries that a reply repeats, so that it is forgotten with them."""

    def list_pieces(text: str) -> set[str]:
        words = re.findall(r"[^\W\u2e80-\U0010ffff]+|\w", text.casefold())
        return {" ".join(words[start : start + _QUOTED_WORDS]) for start in range(len(words) - _QUOTED_WORDS + 1)}

    pieces = list_pieces(reply.text) if given else set()
    return tuple(entry.id for entry in given if pieces & list_pieces(entry.full_text))


def describe_tokens(turn: "Turn") -> dict[str, str]:
    return {"input": str(turn.input_tokens), "output": str(turn.output_tokens)}


def make_prompt_id(turn: "Turn", host: str) -> str:
    return make_id(host, turn.key, PROMPT, "")


def build_entries(turn: "Turn", transcript: "Transcript", place: str, *, is_private: bool) -> Iterator[Entry]:
    """Yield a turn's entries. The same turn always gives the same ids, even in a copy of its session.

    So a second import or a fork adds nothing, and a tombstone keeps an entry out. Each entry carries the session's
    tokens so far, so that sums survive a backup and a forgotten entry, and a turn that is read twice counts once.
    """
    shared = {"session": transcript.session, "host": transcript.host, "place": place, "branch": turn.branch}
    shared |= describe_tokens(turn)
    privacy = "private" if is_private else "personal"

    def build(role: str, text: str, key: str, at: str, **more: str) -> Iterator[Entry]:
        if text := _prepare_text(text):
            own, source = make_id(transcript.host, turn.key, role, key), PERSON if role == PROMPT else transcript.host
            fields = {name: value for name, value in ({"role": role} | shared | more).items() if value}
            yield Entry(own, text, at, "turn", source, "private" if find_marks(text) else privacy, more=fields)

    # The reply comes next to its prompt, as search ranks a turn by its neighbours too.
    yield from build(PROMPT, turn.prompt, "", turn.at)
    yield from build(REPLY, turn.reply, normalize_text(_prepare_text(turn.reply)), turn.ended)
    for call in turn.commands:
        folder = display_path(call.folder or turn.folder)
        language = HOSTS[transcript.host].list_languages(call.shell)[0] if transcript.host in HOSTS else "sh"
        marks = {"failed": "yes" * call.has_failed, "language": "" if language == "sh" else language}
        yield from build(COMMAND, call.text, call.key, turn.ended, folder=folder, **marks)
    for file in dict.fromkeys(_shorten_path(file, turn.folder) for file in turn.files):
        yield from build(FILE, file, file, turn.ended)


def _prepare_text(text: str) -> str:
    """Return a text masked and, if it is long, without its middle. Cutting comes last, so that it splits no secret."""
    if len(text) > 20 * _KEPT_START:
        text = text[: 10 * _KEPT_START] + CUT + text[-10 * _KEPT_END :]
    text = mask_conversation(text)
    return text if len(text) <= _KEPT_START + _KEPT_END else text[:_KEPT_START].rstrip() + CUT + text[-_KEPT_END:]


def _shorten_path(file: str, folder: str) -> str:
    path = Path(os.path.normpath(os.path.join(folder, file)))
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else display_path(path)

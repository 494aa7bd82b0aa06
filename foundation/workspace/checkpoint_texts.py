"""The prompt or the command that each checkpoint came before. It is kept outside git, so that `forget` can erase it."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from foundation.system.json_types import Json
from foundation.workspace.cache import read_cache, write_cache
from foundation.workspace.machine import Machine

_LONGEST = 200


def save_text(store: Path, checkpoint: str, kind: str, text: str, session: str | None) -> None:
    """Keep the start of a checkpoint's text. `kind` is `prompt` or `command`."""
    write_cache(_get_file(store, checkpoint), json.dumps({"session": session, kind: _shorten(text)}))


def read_text(store: Path, checkpoint: str) -> Json:
    return read_cache(_get_file(store, checkpoint))


def delete_text(store: Path, checkpoint: str) -> None:
    _get_file(store, checkpoint).unlink(missing_ok=True)


def erase_checkpoint_texts(machine: Machine, forgotten: Iterable[str]) -> None:
    """Erase each checkpoint's text that is one of these, or holds one that is more than a short word."""
    starts = set(filter(None, map(_shorten, forgotten)))

    def holds_one(kept: Json) -> bool:
        text = _get_text(kept)
        return text in starts or any(start in text for start in starts if len(start) > 6)

    _erase_matching(machine, holds_one)


def erase_texts_with_words(machine: Machine, query: str) -> None:
    """Erase each checkpoint's text that holds all of the words."""
    words = query.casefold().split()
    _erase_matching(machine, lambda kept: all(word in _get_text(kept).casefold() for word in words))


def _get_text(kept: Json) -> str:
    return str(kept.get("prompt") or kept.get("command") or "")


def erase_session_texts(machine: Machine, session: str) -> None:
    _erase_matching(machine, lambda kept: kept.get("session") == session)


def _erase_matching(machine: Machine, matches: Callable[[Json], bool]) -> None:
    for file in machine.checkpoints.glob("*/texts/*"):
        if matches(read_cache(file)):
            file.unlink(missing_ok=True)


def _shorten(text: str) -> str:
    return " ".join(text[: 20 * _LONGEST].split())[:_LONGEST]


def _get_file(store: Path, checkpoint: str) -> Path:
    return store / "texts" / f"{checkpoint}.json"

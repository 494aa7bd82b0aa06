"""Fits sections of text into a number of tokens, and says what did not fit."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

DEFAULT_BUDGET = 4000
SMALLEST = 50

_WIDE = "[^\0-\u10ff\u1200-\u2e7f]"  # The same set, written without the `^`, takes four times as long to compile.


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens, erring high: 3.5 ASCII characters make one, as do 2 accented ones or 1 Chinese one.

    Each model counts differently, and a tokenizer would need a download.
    """
    plain = len(text.encode("ascii", "ignore"))
    wide = 0 if text.isascii() else len(re.findall(_WIDE, text))
    return math.ceil(plain / 3.5 + wide + (len(text) - plain - wide) / 2)


class Section(NamedTuple):
    """One heading of a briefing, with its text."""

    name: str
    text: str
    source: str  # Where the rest can be read.
    weight: int = 1
    unreadable: str | None = None
    fit: Callable[[int], str] | None = None  # Shortens it to so many tokens, if cutting off the end will not do.


class Omission(NamedTuple):
    """What was left out of a section, and where to read it."""

    name: str
    tokens: int
    source: str
    reason: str


def pack_sections(sections: Sequence[Section], budget: int) -> tuple[str, list[Omission]]:
    """Return the sections as one text of at most `budget` tokens, and what was left out of it."""
    room = budget
    while True:
        shares = _allocate_tokens(sections, room)
        kept = [_truncate_section(section, shares[section.name]) for section in sections]
        omissions = [
            Omission(
                section.name, estimate_tokens(section.text[len(text) :]), section.source, section.unreadable or "budget"
            )
            for section, text in zip(sections, kept, strict=True)
            if text != section.text or section.unreadable
        ]
        blocks = [f"## {section.name}\n{text}" for section, text in zip(sections, kept, strict=True) if text]
        text = "\n\n".join([*blocks, *([_format_omissions(omissions, budget)] if omissions else [])])
        if estimate_tokens(text) <= budget or room <= 0:
            return text, omissions
        room -= estimate_tokens(text) - budget


def _allocate_tokens(sections: Sequence[Section], room: int) -> dict[str, int]:
    """Give each section tokens by its weight. What a short one does not need goes to the others."""
    shares = {}
    weights = sum(section.weight for section in sections)
    for section in sorted(sections, key=lambda section: _measure_section(section) / section.weight):
        shares[section.name] = min(_measure_section(section), max(room, 0) * section.weight // weights)
        room -= shares[section.name]
        weights -= section.weight
    return shares


def _measure_section(section: Section) -> int:
    return estimate_tokens(f"## {section.name}\n{section.text}\n\n") if section.text else 0


def _truncate_section(section: Section, share: int) -> str:
    if _measure_section(section) <= share:
        return section.text
    if section.fit:
        return section.fit(share - estimate_tokens(f"## {section.name}\n\n\n"))
    lengths = range(1, min(len(section.text), 4 * share) + 1)
    end = bisect_right(
        lengths, share, key=lambda length: _measure_section(section._replace(text=section.text[:length]))
    )
    whole_lines = section.text[: end + 1].rpartition("\n")[0]
    # Half a rule can say the opposite of the rule, so only a very long line is cut inside.
    return (whole_lines if end - len(whole_lines) < 200 else section.text[:end]).rstrip()


def _format_omissions(omissions: Sequence[Omission], budget: int) -> str:
    lines = [
        f"- {one.name}: " + (f"{one.tokens} tokens, in {one.source}" if one.reason == "budget" else one.reason)
        for one in omissions
    ]
    full = "\n".join([f"## Left out (budget: {budget} tokens)", *lines])
    short = f"Left out, whole or in part: {', '.join(one.name for one in omissions)}."
    return full if estimate_tokens(full) <= budget // 3 else short

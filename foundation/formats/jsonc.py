"""Reads and edits JSON as hosts and people write it, with comments, trailing commas and JSON5's keys and quotes.

An edit replaces a span of the text, so that all else stays as it is, and removing an addition gives the old bytes.
"""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from foundation.system.errors import BadFile

_GAP = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_QUOTED = re.compile(r""""((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)'""", re.DOTALL)
_BARE = re.compile(r"[\w$+.-]+")
_STRICT = json.JSONDecoder()


class Member(NamedTuple):
    """One item of an array, or one key and value of an object, with its positions in the text."""

    key: str | None  # None in an array.
    start: int
    value_start: int
    end: int
    comma: int | None
    value: Any


class Container(NamedTuple):
    start: int
    members: list[Member]
    end: int  # Of the closing bracket.


class Document:
    """A parsed JSON object with its text. An edit returns the new text and leaves the document as it is."""

    def __init__(self, text: str, origin: object) -> None:
        self.text, self.origin = text, origin
        self.start = self._skip_gap(0)
        self.value: Any
        try:
            self.value, end = self._parse_value(self.start) if text.strip() else ({}, len(text))
        except RecursionError:
            raise self._build_syntax_error(0) from None
        if self._skip_gap(end) < len(text) or not isinstance(self.value, dict):
            raise self._build_syntax_error(self._skip_gap(end))

    def get(self, path: Sequence[str]) -> Any:
        value = self.value
        for depth, key in enumerate(path):
            if not isinstance(value, dict):
                raise self.build_type_error(path[:depth], "an object")
            if (value := value.get(key)) is None:
                return None
        return value

    def build_type_error(self, path: Sequence[str], expected: str) -> BadFile:
        return BadFile(self.origin, None, f"`{'.'.join(path)}` is not {expected}.", hint="Correct or remove it.")

    def set(self, path: Sequence[str | int], value: Any) -> str:
        """Return the text with `value` at `path`. An index one past the end of an array appends."""
        if not self.text.strip():
            return Document("{}\n", self.origin).set(path, value)
        container = self._parse_container(self.start)
        for depth, key in enumerate(path):
            member = _find_member(container, key)
            if member and member.value is not None and depth < len(path) - 1:
                container = self._parse_container(member.value_start)
                continue
            for inner in reversed(path[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            if member:
                return self.text[: member.value_start] + self._format_value(value, container) + self.text[member.end :]
            return self._insert_member(container, key, value)
        return self.text

    def delete(self, path: Sequence[str | int]) -> str:
        container = self._parse_container(self.start)
        for key in path[:-1]:
            container = self._parse_container(_find_member(container, key).value_start)  # type: ignore[union-attr]
        member, text = _find_member(container, path[-1]), self.text
        if member is None:
            return text
        earlier_commas = (one.comma for one in container.members if one.comma and one.comma < member.start)
        opening = max(earlier_commas, default=container.start)
        gap, rest = text[opening + 1 : member.start], text[member.end :]
        if member.comma is not None:
            rest = text[member.end : member.comma] + text[member.comma + 1 :]
        if len(container.members) == 1 and not gap.strip() and rest.lstrip().startswith(("}", "]")):
            return text[: opening + 1] + gap.rpartition("\n")[0] + rest.lstrip()
        # A `//` comment needs a line end after it, or what follows would be part of it.
        is_in_comment = _GAP.fullmatch(gap.rstrip() + "x") and not re.match(r"[ \t]*\n", rest)
        takes_comma = member.comma is None and opening != container.start
        return text[: opening if takes_comma else opening + 1] + (gap if is_in_comment else gap.rstrip()) + rest

    def _insert_member(self, container: Container, key: str | int, value: Any) -> str:
        text, last = self.text, container.members[-1] if container.members else None
        at = len(text[: container.end].rstrip())
        if is_blank := at == container.start + 1:
            at = container.end  # The space in `{ }` stays before our line, where `delete` finds it again.
        lead = f"\n{self._get_member_indent(container)}" if self._is_multiline(container) else " " if last else ""
        label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
        new = lead + label + self._format_value(value, container)
        if last is None:
            closing = f"\n{self._get_line_indent(container.start)}" if is_blank else ""
            return text[:at] + new + closing + text[at:]
        if last.comma is not None:
            return f"{text[:at]}{new},{text[at:]}"
        return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"

    def _format_value(self, value: Any, container: Container) -> str:
        if not self._is_multiline(container):
            return json.dumps(value, ensure_ascii=False)
        indent = self._get_member_indent(container)
        unit = indent.removeprefix(self._get_line_indent(container.start)) or "  "
        return json.dumps(value, ensure_ascii=False, indent=unit).replace("\n", f"\n{indent}")

    def _is_multiline(self, container: Container) -> bool:
        return not container.members or "\n" in self.text[container.start : container.end]

    def _get_member_indent(self, container: Container) -> str:
        if container.members:
            return self._get_line_indent(container.members[-1].start)
        return self._get_line_indent(container.start) + "  "

    def _get_line_indent(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip())]

    def _parse_container(self, start: int) -> Container:
        text, members, at = self.text, [], self._skip_gap(start + 1)
        closing = "}" if text[start] == "{" else "]"
        while text[at : at + 1] != closing:
            key, value_start = None, at
            if closing == "}":
                key, after = self._parse_string(at)
                if not text.startswith(":", self._skip_gap(after)):
                    raise self._build_syntax_error(after)
                value_start = self._skip_gap(self._skip_gap(after) + 1)
            value, end = self._parse_value(value_start)
            following = self._skip_gap(end)
            comma = following if text[following : following + 1] == "," else None
            if comma is None and text[following : following + 1] != closing:
                raise self._build_syntax_error(following)
            members.append(Member(key, at, value_start, end, comma, value))
            at = following if comma is None else self._skip_gap(comma + 1)
        return Container(start, members, at)

    def _parse_value(self, start: int) -> tuple[Any, int]:
        first = self.text[start : start + 1]
        if first in ("{", "[", '"'):
            with contextlib.suppress(ValueError):
                return _STRICT.raw_decode(self.text, start)
        if first in ("{", "["):
            container = self._parse_container(start)
            pairs = [(member.key, member.value) for member in container.members]
            return dict(pairs) if first == "{" else [value for _, value in pairs], container.end + 1
        word, end = self._parse_string(start)
        if first in "\"'":
            return word, end
        for parse in (json.loads, float, lambda text: int(text, 16)):
            with contextlib.suppress(ValueError):
                return parse(word), end
        raise self._build_syntax_error(start)

    def _parse_string(self, start: int) -> tuple[str, int]:
        if bare := _BARE.match(self.text, start):
            return bare[0], bare.end()
        if (quoted := _QUOTED.match(self.text, start)) is None:
            raise self._build_syntax_error(start)
        escapes = {"\\'": "'", "\\\n": "", '"': '\\"'}
        body = re.sub(r'\\.|"', lambda one: escapes.get(one[0], one[0]), quoted[0][1:-1], flags=re.DOTALL)
        try:
            return json.loads(f'"{body}"', strict=False), quoted.end()
        except ValueError:
            raise self._build_syntax_error(start) from None

    def _skip_gap(self, start: int) -> int:
        """Return the first position from `start` on that is not white space or a comment."""
        gap = _GAP.match(self.text, start)
        return gap.end() if gap else start

    def _build_syntax_error(self, position: int) -> BadFile:
        line, hint = self.text.count("\n", 0, position) + 1, "Correct the file there; it is left as it is."
        return BadFile(self.origin, line, "this is not a valid JSON object.", hint=hint)


def _find_member(container: Container, key: str | int) -> Member | None:
    if isinstance(key, int):
        return container.members[key] if key < len(container.members) else None
    return next((member for member in reversed(container.members) if member.key == key), None)

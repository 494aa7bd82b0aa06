"""Writes for people. Text is never read as markup, and control characters are spelled out."""

import contextlib
import sys
import time
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from foundation.workspace.text import one_line, printable

if TYPE_CHECKING:
    from rich.console import Console

Piece = str | tuple[str, str]  # Text, or text and its style.


@cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(*pieces: Piece, stderr: bool = False) -> None:
    styled = [(printable(piece), "") if isinstance(piece, str) else (printable(piece[0]), piece[1]) for piece in pieces]
    stream = sys.stderr if stderr else sys.stdout
    if not stream.isatty():
        print("".join(text for text, _ in styled), file=stream, flush=True)
        return
    from rich.text import Text

    _console(stderr=stderr).print(Text.assemble(*styled), soft_wrap=True)


def table(rows: Sequence[Sequence[str]], *, indent: int = 0, headed: bool = False) -> None:
    """Aligned columns. The last is not padded or wrapped, so that a line can be searched and copied."""
    from rich.cells import cell_len

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        line = "".join(cell + " " * (width - cell_len(cell) + 2) for cell, width in zip(row, widths, strict=True))
        say((" " * indent + line.rstrip(), "bold" if headed and number == 0 else ""))


class Meter:
    """Shows on standard error how far long work is: one line at a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._due = time.monotonic() + (0.5 if self._is_live else 2)
        self._width = 0

    def show(self, label: str, done: int, total: int) -> None:
        if done >= total:
            self.clear()
        elif (now := time.monotonic()) >= self._due:
            self._due = now + (0.1 if self._is_live else 2)
            text = f"{label}: {done:,} of {total:,} ({100 * done // total}%)"
            self._write(f"\r{text:<{self._width}}" if self._is_live else f"{text}\n")
            self._width = len(text) if self._is_live else 0

    def clear(self) -> None:
        if self._width:
            self._write(f"\r{' ' * self._width}\r")
            self._width = 0

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)


def brief(text: str, length: int = 70) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"

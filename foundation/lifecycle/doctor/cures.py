"""Wording that several checks share."""

from pathlib import Path

from foundation.workspace.paths import quoted, shown

FIX = "Run `foundation doctor --fix`."
RESTORE = "Run `foundation restore`."


def git_in(folder: Path) -> str:
    return f"git -C {quoted(shown(folder))}"

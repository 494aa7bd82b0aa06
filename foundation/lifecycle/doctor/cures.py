"""Wording that several checks share."""

from foundation.workspace.paths import quoted
from foundation.workspace.root import Root
from foundation.workspace.settings import load_settings

FIX = "Run `foundation doctor --fix`."
RESTORE = "Run `foundation restore`."


def backup_of(root: Root) -> str | None:
    """The command that restores from a declared target."""
    target = max(load_settings(root).backup.targets.values(), key=lambda one: one.trusted, default=None)
    return f"`foundation restore {quoted(target.place)}`" if target else None

"""Matches files against the person's rules that forbid reading or writing them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from foundation.policy.rules import Rule
from foundation.system.paths import find_repository, resolve_path
from foundation.system.platforms.typed_paths import to_local_path


def find_closed_files(rules: Sequence[Rule], words: Iterable[str], folder: Path | None) -> Iterator[tuple[str, Rule]]:
    """Yield each word that names a file which one of the rules closes, with that rule."""
    for word in words if rules else ():
        typed = Path(os.path.normpath((folder or Path.cwd()) / to_local_path(os.path.expanduser(word))))
        for rule in rules:
            if any(
                _covers_path(pattern, path, folder) for pattern in rule.any_of for path in (typed, resolve_path(typed))
            ):
                yield word, rule


def _covers_path(pattern: str, path: Path, folder: Path | None) -> bool:
    """Tell whether a pattern names a path, or a folder that holds it."""
    pattern = to_local_path(pattern)
    if drive := os.path.splitdrive(pattern)[0]:
        return drive.lower() == path.drive.lower() and _starts_with(path.parts[1:], pattern[len(drive) :])
    if pattern.startswith("~/"):
        bases = [Path.home(), resolve_path(Path.home())]
        return any(path.is_relative_to(one) and _starts_with(path.relative_to(one).parts, pattern[2:]) for one in bases)
    if pattern.startswith("/"):
        return _starts_with(path.parts[1:], pattern)
    # The folders above the work do not count, or `build/**` would close a project that lies in ~/build.
    top = find_repository(path.parent) or (folder if folder and path.is_relative_to(folder) else path.parent)
    return _starts_with(path.relative_to(top).parts, f"**/{pattern}")


def _starts_with(parts: Sequence[str], pattern: str) -> bool:
    """Tell whether the first parts of a path match a pattern, in which `**` is any number of folders."""
    reached = {0}
    for piece in (piece for piece in pattern.split("/") if piece not in ("", ".")):
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(parts) and fnmatch(parts[at], piece)}):
            return False
    return True

"""What git remembers of a folder's files."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from foundation.workspace.errors import Failed
from foundation.workspace.git import ask_git, blobs, git
from foundation.workspace.paths import quoted, shown

LINK, PROGRAM = "120000", "100755"

_MOST_VERSIONS = 100


class Tracked(NamedTuple):
    mode: str
    blob: str


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.exists = (folder / ".git").exists()

    @cached_property
    def files(self) -> dict[str, Tracked]:
        """Those of the latest commit."""
        if not self.exists:
            return {}
        try:
            if not git(self.folder, "--git-dir=.git", "rev-list", "--all", "--max-count=1"):
                return {}
            listing = git(self.folder, "--git-dir=.git", "ls-tree", "-r", "-z", "HEAD")
        except Failed as error:
            aside = f"mv {quoted(shown(self.folder / '.git'))} ~/damaged.git"
            hint = f"Put that right. Or give its history up with `{aside}`, and restore again."
            raise Failed(f"The history cannot be read. {error.message}", hint=hint, code=error.code) from None
        rows = (
            (about.split(), name) for about, _, name in (line.partition("\t") for line in listing.split("\0")) if name
        )
        return {
            name: Tracked(mode, blob) for (mode, kind, blob), name in rows if kind == "blob" and "\ufffd" not in name
        }

    def latest(self, names: list[str]) -> dict[str, bytes]:
        found = blobs(self.folder, [self.files[name].blob for name in names])
        return {name: data for name, data in zip(names, found, strict=True) if data is not None}

    def versions(self, name: str) -> list[bytes]:
        """Latest first."""
        log = ask_git(self.folder, "log", f"-{_MOST_VERSIONS}", "--format=%H", "--", name) if self.files else None
        found = blobs(self.folder, [f"{commit}:{name}" for commit in (log or "").split()])
        return [data for data in found if data is not None]

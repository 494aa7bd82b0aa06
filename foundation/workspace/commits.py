"""What commits hold."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from foundation.workspace.errors import Refused
from foundation.workspace.git import blobs, git

LINK, PROGRAM, SUBMODULE = "120000", "100755", "160000"


class Tracked(NamedTuple):
    mode: str
    blob: str


def files_of(folder: Path, commit: str | None) -> dict[str, Tracked]:
    listing = git(folder, "--git-dir=.git", "ls-tree", "-r", "-z", commit) if commit else ""
    rows = ((about.split(), name) for about, _, name in (line.partition("\t") for line in listing.split("\0")) if name)
    files = {name: Tracked(mode, blob) for (mode, kind, blob), name in rows if kind == "blob" and "\ufffd" not in name}
    for name in files:
        if {"..", ".git", ""} & set(name.replace("\\", "/").lower().split("/")):
            raise Refused(f"A commit has `{name}`, which leads out of its folder.", hint="Look at where it came from.")
    return files


def contents_of(folder: Path, files: dict[str, Tracked], names: Collection[str]) -> dict[str, bytes]:
    wanted = [name for name in names if name in files]
    return {
        name: data
        for name, data in zip(wanted, blobs(folder, [files[name].blob for name in wanted]), strict=True)
        if data is not None
    }


def differing(one: dict[str, Tracked], other: dict[str, Tracked]) -> list[str]:
    return sorted({name for name, _ in one.items() ^ other.items()})

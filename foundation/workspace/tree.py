"""Lists and hashes the content of a folder, such as a skill or a template."""

import os
from pathlib import Path
from typing import NamedTuple

from foundation.workspace.disk import file_digest, json_digest
from foundation.workspace.errors import BadFile
from foundation.workspace.paths import real

SIZE_LIMIT = 200_000_000
FILE_LIMIT = 20_000

# What systems and tools leave behind. It is not content, so it must not change a hash.
LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__"})


def list_tree(folder: Path) -> dict[str, Path]:
    """Every file and link by its relative name. Refuses a link that leaves the folder, and a tree past the limits."""
    folder = real(folder)
    found: dict[str, Path] = {}
    size = entries = 0
    pending = [folder]
    while pending:
        for entry in list(os.scandir(pending.pop())):
            path = Path(entry.path)
            if entry.name in LITTER or entry.name == ".git":
                continue
            entries += 1
            if entry.is_dir(follow_symlinks=False):
                pending.append(path)
            else:
                _check_kind(path, entry, folder)
                size += entry.stat(follow_symlinks=False).st_size
                found[path.relative_to(folder).as_posix()] = path
            if size > SIZE_LIMIT or len(found) > FILE_LIMIT or entries > 2 * FILE_LIMIT:
                problem = f"this holds more than the limit of {SIZE_LIMIT / 1e6:g} MB or {FILE_LIMIT:,} files."
                raise BadFile(folder, None, problem, fix="Move data and dependencies out of it.", code="too_large")
    return dict(sorted(found.items()))


class Content(NamedTuple):
    data: bytes
    executable: bool = False


def read_tree(folder: Path) -> dict[str, Content]:
    """Every file's content. A link inside gives what it leads to, as not every system or host follows links."""
    files, folder = list_tree(folder), real(folder)
    for name, link in [(name, path) for name, path in files.items() if path.is_dir()]:
        inside = {path: path.relative_to(real(link)) for path in files.values() if real(link) in path.parents}
        files |= {f"{name}/{rest.as_posix()}": path for path, rest in inside.items()}
    return {
        name: Content(path.read_bytes(), os.name != "nt" and bool(path.stat().st_mode & 0o100))
        for name, path in sorted(files.items())
        if path.is_file()
    }


def tree_digest(folder: Path) -> str:
    files = list_tree(folder).items()
    return json_digest({name: [os.readlink(path)] if path.is_symlink() else file_digest(path) for name, path in files})


def _check_kind(path: Path, entry: os.DirEntry[str], folder: Path) -> None:
    if entry.is_symlink():
        if not real(path).is_relative_to(folder):
            raise BadFile(path, None, f"this link leads out of {folder}.", fix="Replace it with a copy, or remove it.")
    elif not entry.is_file():
        raise BadFile(path, None, "this is neither a file, a folder nor a link.", fix="Remove it.")

"""A consistent view of a root, taken while agents go on writing.

What foundation writes (GLOBAL, memory, the audit log) is copied under its locks, which takes a moment, into a file
with no name that goes when we do. Project folders are large and have no lock, so they are read afterwards: a
repository's refs before its objects, and each file again if it changed while it was read.
"""

import contextlib
import json
import os
import re
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from foundation import __version__
from foundation.backup import privacy
from foundation.backup.archive import AUDIT_LOG, FORMAT, MANIFEST, OURS, Member, member, packed, unpacked
from foundation.backup.stores import CHUNK
from foundation.gate.places import is_secret_file, may_hold_secrets
from foundation.loop.audit import AuditLog
from foundation.memory.desk import memory_lock
from foundation.memory.erasing import tombstones_by_namespace
from foundation.workspace import clock
from foundation.workspace.errors import Failed
from foundation.workspace.git import ask_git
from foundation.workspace.machine import Machine
from foundation.workspace.paths import real, shown
from foundation.workspace.root import Root
from foundation.workspace.text import legible
from foundation.workspace.tree import LITTER

_SMALL = CHUNK  # A file up to this size is read whole before its header is written, so it can be read again.
_TRIES = 5
_SHELF = re.compile("memory(/[^/]+(/private)?)?")
_KEY_SIZES = range(74, 800)  # Of an age key's file, whatever its name, also in UTF-16.

Item = tuple[str, str, os.stat_result]  # Its name in the snapshot, its path, and what it was when it was listed.


class Unsteady(Failed):
    """The snapshot has to start again."""

    default_code = "unsteady"

    def __init__(self, path: str) -> None:
        super().__init__(
            f"{shown(path)} kept changing while it was read.", hint="Let its program finish, then run this again."
        )


class Snapshot:
    def __init__(self, root: Root, machine: Machine, own_id: str, spool: IO[bytes]) -> None:
        self.root, self._spool = root, spool
        self.left_out: set[str] = set()
        self.has_private = False
        self._later: list[Item] = []
        namespaces = sorted(path.name for path in root.memory.glob("*") if path.is_dir())
        self._tainted = [name for name in namespaces if _has_private_history(root.memory / name)]
        with machine.locked(), memory_lock(machine):
            manifest = {
                "format": FORMAT,
                "id": own_id,
                "foundation": __version__,
                "at": clock.stamp(),
                "tombstones": tombstones_by_namespace(root.memory),
                "private_histories": self._tainted,
            }
            first = member(MANIFEST, json.dumps(manifest).encode(), changed=clock.now().timestamp())
            spool.writelines(packed([first], is_last=False))
            spool.writelines(packed(self._locked_members(AuditLog(machine).file)))
        self.has_private |= bool(self._tainted)
        self._projects = sorted(set(os.listdir(root.path)) - {"GLOBAL", "memory", OURS})

    def size(self) -> int:
        """About how many bytes there will be."""
        items = [*self._later, *(item for name in self._projects for item in self._walk(name))]
        return self._spool.seek(0, os.SEEK_END) + sum(status.st_size + 1024 for _, _, status in items)

    def chunks(self, *, with_private: bool) -> Iterator[bytes]:
        return packed(self._members() if with_private else privacy.without_private(self._members(), self._tainted))

    def _members(self) -> Iterator[Member]:
        self._spool.seek(0)
        yield from unpacked(iter(lambda: self._spool.read(CHUNK), b""))
        for item in self._later:
            yield from _member(item)
        for item in (item for name in self._projects for item in self._walk(name)):
            yield from _member(item)

    def _locked_members(self, log: Path) -> Iterator[Member]:
        if log.exists():
            yield from _member((AUDIT_LOG, str(log), log.stat()))
        for item in (*self._walk("GLOBAL"), *self._walk("memory")):
            name, path, status = item
            is_file = stat.S_ISREG(status.st_mode)
            if is_file and privacy.is_private_part(name):
                self.has_private = True
            elif is_file and privacy.may_mix(name) and not self.has_private:
                self.has_private = privacy.has_marked_entry(Path(path).read_bytes())
            # git never changes an object, and foundation writes no large file but memory's own.
            if is_file and ("/.git/objects/" in name or (status.st_size > _SMALL and not privacy.may_mix(name))):
                self._later.append(item)
            else:
                yield from _member(item)

    def _walk(self, top: str) -> Iterator[Item]:
        """A part of the root or of memory that is a link to a folder elsewhere is followed. No other link is."""
        path = self.root.path / top
        pending = [(top, str(real(path) if (path / ".git").exists() else path))]
        while pending:
            name, place = pending.pop()
            base = os.path.basename(name)
            if _SHELF.fullmatch(name) and os.path.isdir(place):
                place = os.path.realpath(place)
            if base in LITTER or base.startswith(".foundation-r-") or ("/.git/" in name and base.endswith(".lock")):
                continue
            try:
                status = os.lstat(place)
                inside = os.listdir(place) if stat.S_ISDIR(status.st_mode) else []
            except FileNotFoundError:
                continue
            if stat.S_ISREG(status.st_mode) and _is_secret(base, place, status.st_size):
                self.left_out.add(name)
                continue
            yield name, place, status
            # The last on this list is taken first, so objects come after the refs that lead to them.
            pending += [
                (f"{name}/{one}", f"{place}{os.sep}{one}")
                for one in sorted(inside, key=lambda one: (one == "objects", one), reverse=True)
            ]


def _is_secret(name: str, path: str, size: int) -> bool:
    with contextlib.suppress(FileNotFoundError):
        if name == ".npmrc":
            return bool(re.search(r"_(auth\w*|password) *= *[^$\s]", legible(Path(path).read_bytes())))
        if size in _KEY_SIZES and re.fullmatch(r"(#.*\n)*AGE-SECRET-KEY-1\w+\s*", legible(Path(path).read_bytes())):
            return True
    if name.startswith(".env"):
        return may_hold_secrets(name)
    could_be = name.startswith((".", "id_")) or name.endswith((".pem", ".key", "credentials")) or ".ssh" in path
    return could_be and is_secret_file(path, None)


def _has_private_history(namespace: Path) -> bool:
    asked = (("--", "private"), ("-G", "privacy=private"))
    return (namespace / ".git").exists() and any(
        ask_git(namespace, "log", "--all", "--reflog", "-1", "--format=%H", *words) for words in asked
    )


def _member(item: Item) -> Iterator[Member]:
    name, path, status = item
    header = tarfile.TarInfo(name)
    header.mode, header.mtime = status.st_mode & 0o777, int(status.st_mtime)
    try:
        if stat.S_ISDIR(status.st_mode):
            header.type = tarfile.DIRTYPE
            yield Member(header)
        elif stat.S_ISLNK(status.st_mode):
            header.type, header.linkname = tarfile.SYMTYPE, os.readlink(path)
            yield Member(header)
        elif stat.S_ISREG(status.st_mode):
            with open(path, "rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                small = _steady(file, path) if status.st_size <= _SMALL else None
                header.size = status.st_size if small is None else len(small)
                yield Member(header, _large(file, path, status) if small is None else [small])
    except FileNotFoundError:
        if "/.git/objects/" in name and "tmp" not in os.path.basename(name):
            raise Unsteady(path) from None  # git has packed it, and the pack may have been passed already.


def _steady(file: IO[bytes], path: str) -> bytes:
    for _ in range(_TRIES):
        before = os.fstat(file.fileno())
        file.seek(0)
        data = file.read()
        after = os.fstat(file.fileno())
        if after.st_mtime_ns == before.st_mtime_ns or after.st_size > before.st_size:
            return data
    raise Unsteady(path)


def _large(file: IO[bytes], path: str, before: os.stat_result) -> Iterator[bytes]:
    """One that only grew, as a log does, is taken as far as it went."""
    left = before.st_size
    while left and (chunk := file.read(min(CHUNK, left))):
        left -= len(chunk)
        yield chunk
    after = os.fstat(file.fileno())
    if left or (after.st_mtime_ns != before.st_mtime_ns and after.st_size <= before.st_size):
        raise Unsteady(path)


@contextlib.contextmanager
def snapshot_of(root: Root, machine: Machine, own_id: str) -> Iterator[Snapshot]:
    with tempfile.TemporaryFile(dir=machine.state) as spool:
        yield Snapshot(root, machine, own_id, spool)

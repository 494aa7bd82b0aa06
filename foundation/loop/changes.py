"""Turns what a planner wants on disk into the smallest steps that get there. It changes nothing itself."""

import difflib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from foundation.gate.places import is_secret_file, may_hold_secrets
from foundation.gate.risk import Risk
from foundation.loop.files import FileChange, FileState, state_of
from foundation.loop.repositories import Commit, Repository
from foundation.loop.shared import SharedChange, read_part, shared_text
from foundation.loop.step import Step
from foundation.workspace.disk import PRIVATE_FILE, digest
from foundation.workspace.errors import Refused
from foundation.workspace.parts import Part
from foundation.workspace.paths import quoted, real, shown
from foundation.workspace.root import Files
from foundation.workspace.secret_shapes import first_secret, mask, refuse_secret
from foundation.workspace.text import TEXT_LIMIT, as_text, decode, encode_like, within_limit

Version = tuple[FileState | None, bytes]


class Changes(Files):
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._planned: dict[Path, Version] = {}

    def current(self, path: Path) -> Version:
        """What will be at `path` once the steps so far have run."""
        if path in self._planned:
            return self._planned[path]
        state = state_of(path)
        if state is None or state.kind != "file":
            return state, b""
        data = path.read_bytes()
        return state._replace(content=digest(data)), data

    def text(self, path: Path) -> str:
        state, data = self._planned.get(real(path), (None, b""))
        return decode(data, path) if state else super().text(path)

    def stems(self, folder: Path) -> list[str]:
        planned = {
            path.stem: state
            for path, (state, _) in self._planned.items()
            if path.parent == real(folder) and path.suffix in (".yaml", ".yml")
        }
        return sorted(stem for stem in {*super().stems(folder), *planned} if planned.get(stem, True))

    def delete(self, path: Path, *, private: bool = False) -> None:
        self.put(path, self.current(path), (None, b""), private=private)

    def shared(self, path: Path, part: Part) -> Any:
        """What our part of a shared file will hold once the steps so far have run."""
        earlier = self._steps_on(path, part)
        return earlier[-1].after if earlier else read_part(path, part)

    def share(self, path: Path, part: Part, value: Any, *, linked: bool = False) -> None:
        """Set, or with None remove, our part of a file that is otherwise someone else's."""
        path, linked = real(path), linked or path.is_symlink()
        if (before := self.shared(path, part)) != value:
            self.folder(path.parent)
            self.steps.append(SharedChange(path, part, before, value, bool(self._steps_on(path, part)), linked))

    def _steps_on(self, path: Path, part: Part) -> list[SharedChange]:
        return [
            step for step in self.steps if isinstance(step, SharedChange) and (step.path, step.part) == (path, part)
        ]

    def write(self, path: Path, data: bytes, *, executable: bool = False, show: bool = True) -> None:
        self._write(path, lambda _: data, Risk.L1, 0o777 if executable else 0o666, show=show)

    def write_text(self, path: Path, text: str, risk: Risk = Risk.L1) -> None:
        """Write `text` in the encoding and line ends that the file has."""
        self._write(path, lambda old: encode_like(text, old), risk)

    def edit_text(self, path: Path, edit: Callable[[str], str]) -> None:
        self._write(path, lambda old: encode_like(edit(decode(within_limit(old, path), path)), old), Risk.L1)

    def write_private(self, path: Path, data: bytes, mode: int = PRIVATE_FILE) -> None:
        """Write a piece of machine state."""
        path = real(path)
        self.put(path, self.current(path), (FileState("file", digest(data), mode), data), private=True)

    def folder(self, path: Path, mode: int = 0o777, risk: Risk = Risk.L1) -> None:
        path = real(path)
        found = self.current(path)
        if found[0] is None:
            self.folder(path.parent, risk=risk)
            self.put(path, found, (FileState("folder", "", mode & ~_umask()), b""), risk)
        elif found[0].kind != "folder":
            raise _in_the_way(path, "folder")

    def put(
        self, path: Path, old: Version, new: Version, risk: Risk = Risk.L1, *, show: bool = True, private: bool = False
    ) -> None:
        last = self.steps[-1] if self.steps else None
        follows = path in self._planned
        if isinstance(last, FileChange) and last.path == path and last.after and last.after.kind == "file":
            # Two writes in a row are one.
            self.steps.pop()
            old, follows, risk = (last.before, last.old_data), last.follows, max(risk, last.risk)
            self._planned[path] = old
            if not follows:
                del self._planned[path]
        if old[0] != new[0]:
            # What such a file held is not shown: its secrets need not look like any.
            is_sensitive = may_hold_secrets(str(path)) or is_secret_file(str(path), None)
            diff = _diff((old[0], b"") if is_sensitive else old, new) if show else None
            self.steps.append(FileChange(path, old[0], new[0], old[1], new[1], diff, risk, follows, private))
            self._planned[path] = new

    def remaining_in(self, folder: Path) -> list[Path]:
        """What will still be in `folder` once the steps so far have run."""
        removed = {step.folder / ".git" for step in self.steps if isinstance(step, Repository) and not step.create}
        inside = {*folder.iterdir(), *(path for path in self._planned if path.parent == folder)} - removed
        inside -= {step.path for step in self.steps if isinstance(step, SharedChange) and self._ends_empty(step.path)}
        return sorted(path for path in inside if path not in self._planned or self._planned[path][0])

    def _ends_empty(self, shared: Path) -> bool:
        text = shared_text(shared)
        for step in self.steps:
            if isinstance(step, SharedChange) and step.path == shared:
                text = step.part.write(text, step.after, shared)
        return not text

    def commit(self, repository: Path, message: str, *, skip_secrets: bool = False) -> None:
        """Commit what these steps change in `repository`, starting it first if need be. No secret is committed."""
        repository = real(repository)
        paths = []
        for step in self.steps:
            state = isinstance(step, FileChange) and (step.after or step.before)
            if isinstance(step, FileChange) and state and state.kind != "folder" and repository in step.path.parents:
                text = as_text(step.new_data) or ""
                if not (skip_secrets and first_secret(text)):
                    refuse_secret(text, shown(step.path))
                    paths.append(step.path.relative_to(repository).as_posix())
        if not paths:
            return
        is_first = not os.path.lexists(repository / ".git")
        if is_first:
            self.steps.append(Repository(repository, create=True))
        _refuse_unfinished_merge(repository)
        self.steps.append(Commit(repository, tuple(dict.fromkeys(paths)), message, is_first))

    def _write(
        self, path: Path, content: Callable[[bytes], bytes], risk: Risk, mode: int = 0o666, *, show: bool = True
    ) -> None:
        # Writing through a link, rather than over it, keeps a dotfiles repository in charge of its file.
        path = real(path)
        self.folder(path.parent, risk=risk)
        state, old = found = self.current(path)
        if state and state.kind != "file":
            raise _in_the_way(path, "file")
        data = content(old)
        after = FileState("file", digest(data), state.mode if state else mode & ~_umask())
        self.put(path, found, (after, data), risk, show=show)


@cache
def _umask() -> int:
    mask_bits = os.umask(0o077)
    os.umask(mask_bits)
    return mask_bits


def _in_the_way(path: Path, wanted: str) -> Refused:
    return Refused(f"{shown(path)} is there, but is not a {wanted}.", hint="Move it out of the way.", code="conflict")


def _refuse_unfinished_merge(repository: Path) -> None:
    if any((repository / ".git" / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply")):
        hint = f"Finish or abort it; `git -C {quoted(shown(repository))} status` says how."
        raise Refused(f"A merge or rebase is under way in {shown(repository)}.", hint=hint, code="conflict")


def _diff(old: Version, new: Version) -> str | None:
    if old[1] == new[1]:
        return None
    texts = [as_text(data) if len(data) <= TEXT_LIMIT else None for _, data in (old, new)]
    if texts[0] is None or texts[1] is None:
        return f"(binary or large: {len(old[1]):,} bytes before, {len(new[1]):,} after)"
    before, after = (mask(text or "").removesuffix("\n").split("\n") if text else [] for text in texts)
    lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return "\n".join(lines) or "(only line ends, the encoding or a secret differ)"

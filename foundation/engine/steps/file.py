"""The step that changes one file, link or folder."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, cast

from foundation.engine.steps.base import Conflict, Step, StepContext
from foundation.policy.plan_description import FileStateDescription, StepDescription
from foundation.policy.risk import Risk
from foundation.system import disk
from foundation.system.errors import Failed
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import display_path, resolve_path
from foundation.system.platforms.files import CAN_DELETE_OPEN_FILES, fit_mode, fit_name, remove_file, rename_over
from foundation.system.platforms.links import (
    can_make_links,
    describe_stand_ins,
    is_link,
    make_link,
    read_link,
    read_status,
)

FileKind = Literal["file", "link", "folder", "other"]


class FileState(NamedTuple):
    """What is at a path: its kind, content and mode."""

    kind: FileKind
    content: str = ""  # A file's SHA-256, or a link's target.
    mode: int = 0

    def fit(self) -> "FileState":
        """Return this state with the mode that it has once it is on this system's disk."""
        return self if self.kind == "link" else self._replace(mode=fit_mode(self.mode, is_folder=self.kind == "folder"))

    def describe(self) -> Json:
        return {"kind": self.kind, "content": self.content, "mode": f"{self.mode:o}"}

    @classmethod
    def from_description(cls, stored: FileStateDescription | None) -> "FileState | None":
        return cls(cast(FileKind, stored["kind"]), stored["content"], int(stored["mode"], 8)) if stored else None


Version = tuple[FileState | None, bytes]


def read_file_version(path: Path) -> Version:
    """Return the state of `path`, and its bytes if it is a file."""
    state = read_file_state(path, lambda _: "")
    if state is None or state.kind != "file":
        return state, b""
    data = path.read_bytes()
    return state._replace(content=disk.hash_bytes(data)), data


def read_file_state(path: Path, digest: Callable[[Path], str] = disk.hash_file) -> FileState | None:
    """Return the state of `path` without following a link there, or None if nothing is there."""
    if fit_name(path.name) != path.name:
        return None
    try:
        mode = read_status(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return FileState("link", read_link(path))
    if stat.S_ISREG(mode):
        return FileState("file", digest(path), stat.S_IMODE(mode)).fit()
    return FileState("folder" if stat.S_ISDIR(mode) else "other", "", stat.S_IMODE(mode)).fit()


def has_same_content(one: FileState | None, other: FileState | None) -> bool:
    """Return whether two states have the same kind and content. Not every file system stores modes."""
    return (one and one[:2]) == (other and other[:2]) or is_link_substitute(one, other)


def is_link_substitute(found: FileState | None, wanted: FileState | None) -> bool:
    """Return whether `found` is the plain file that a person who may not make links gets in place of `wanted`."""
    if not (found and wanted and (found.kind, wanted.kind) == ("file", "link")):
        return False
    return found.content == disk.hash_bytes(os.fsencode(wanted.content)) and not can_make_links()


def read_saved_content(kept: Path, state: FileState | None) -> bytes:
    """Return the bytes that the journal saved for `state`, if that is a file. Raise if they are missing or damaged."""
    if state is None or state.kind != "file":
        return b""
    copy = kept / state.content
    data = copy.read_bytes() if copy.is_file() else None
    if data is None or disk.hash_bytes(data) != state.content:
        hint = "Get the file's earlier content from git or a backup."
        raise Failed(f"The journal's copy {copy} is missing or damaged.", hint=hint, code="damaged_state")
    return data


@dataclass(frozen=True)
class FileChange(Step):
    """A step that creates, changes or deletes one file, link or folder."""

    kind = "file"

    path: Path
    before: FileState | None
    after: FileState | None
    old_data: bytes = field(default=b"", repr=False)
    new_data: bytes = field(default=b"", repr=False)
    diff: str | None = None
    risk: Risk = Risk.L1
    follows: bool = False  # An earlier step of the plan leaves `before`, so it is not on disk yet.
    private: bool = False  # Machine state: its folder is made as needed, and its content is nothing to read.

    @classmethod
    def from_description(cls, stored: StepDescription) -> "FileChange":
        before, after = map(FileState.from_description, (stored.get("before"), stored.get("after")))
        return cls(Path(stored["path"]), before, after, follows="follows" in stored, private="private" in stored)

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "change"

    @property
    def summary(self) -> str:
        state = self.after or self.before
        if self.after and self.after.kind == "link":
            return f"link {display_path(self.path)} to {display_path(self.after.content)}"
        return f"{self.action} {display_path(self.path)}{os.sep if state and state.kind == 'folder' else ''}"

    @property
    def unverified(self) -> str | None:
        if self.after and self.after.kind == "link" and not is_link(self.path):
            return describe_stand_ins([display_path(self.path)])
        return None

    def describe_effect(self) -> Json:
        states = {"before": self.before and self.before.describe(), "after": self.after and self.after.describe()}
        details = {"action": self.action, "path": str(self.path), **states, "diff": self.diff}
        return drop_none_values(details | {"follows": self.follows or None, "private": self.private or None})

    def recheck(self) -> str | None:
        if self.follows:
            return None
        is_same = read_file_state(self.path) == self.before and resolve_path(self.path.parent) == self.path.parent
        return None if is_same else f"{display_path(self.path)} changed"

    def save_undo_data(self, context: StepContext) -> None:
        if self.before and self.before.kind == "file":
            disk.replace_file(context.undo_folder / self.before.content, self.old_data)

    def act(self, context: StepContext) -> None:
        found = read_file_state(self.path)
        if not has_same_content(found, self.before):
            if has_same_content(found, self.after):
                return
            raise self._make_conflict_error()
        if self.private:
            disk.make_private_folder(self.path.parent)
        if found and self.after and found.kind == self.after.kind == "file" and CAN_DELETE_OPEN_FILES:
            # With a second name for the old file, undoing is a rename, which works even on a full disk.
            with contextlib.suppress(OSError):
                os.link(self.path, context.make_temp_path(self.path, "old"))
        self._write(found, self.after, self.new_data, context)

    def read_back(self) -> None:
        if not has_same_content(read_file_state(self.path), self.after):
            message = f"{display_path(self.path)} does not read back as it was written."
            raise Failed(message, hint="Check the disk, and whether another program writes there.", code="not_verified")

    def undo(self, context: StepContext) -> None:
        found = read_file_state(self.path)
        # Behind a link that an earlier step has yet to replace lies somebody else's file.
        if found == self.before or (self.follows and resolve_path(self.path.parent) != self.path.parent):
            return
        if not has_same_content(found, self.after):
            # Where an earlier step wrote this file too, undoing that one decides whether there is a conflict.
            if self.follows or has_same_content(found, self.before):
                return
            raise self._make_conflict_error()
        old = context.make_temp_path(self.path, "old")
        if self.before and read_file_state(old) == self.before:
            rename_over(old, self.path)
            disk.sync_folder(self.path.parent)
            return
        self._write(found, self.before, read_saved_content(context.undo_folder, self.before), context)

    def is_undone(self) -> bool:
        found = read_file_state(self.path)
        return self.follows or found == self.before or is_link_substitute(found, self.before)

    def clean_up(self, context: StepContext) -> None:
        for purpose in ("new", "old"):
            if os.path.lexists(temporary := context.make_temp_path(self.path, purpose)):
                remove_file(temporary)

    def _write(self, found: FileState | None, wanted: FileState | None, data: bytes, context: StepContext) -> None:
        staging = context.make_temp_path(self.path, "new")
        if wanted is None:
            self._remove(found, context)
        elif wanted.kind == "file":
            disk.replace_file(self.path, data, wanted.mode, staging)
            return
        elif wanted.kind == "link":
            remove_file(staging)
            make_link(wanted.content, staging)
            rename_over(staging, self.path)
        elif found:
            self.path.chmod(wanted.mode)
        else:
            self.path.mkdir(wanted.mode)
        disk.sync_folder(self.path.parent)

    def _remove(self, found: FileState | None, context: StepContext) -> None:
        if not (found and found.kind == "folder"):
            remove_file(self.path)
            return
        for spare in self.path.glob(f".foundation-{context.run}-*.old"):
            spare.unlink()
        try:
            self.path.rmdir()
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                raise self._make_conflict_error() from None
            raise

    def _make_conflict_error(self) -> Conflict:
        message = f"{display_path(self.path)} was changed by something else, and is kept as it is."
        return Conflict(message, hint="Look at it, then run the command again.")

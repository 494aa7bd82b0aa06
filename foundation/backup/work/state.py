"""What a snapshot says of one folder of work: its `state.json`, beside `history.pack` and `files/`."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foundation.backup.archive import UnsafeArchivePath
from foundation.checkpoints.state import OPERATION_FILES, OPERATION_FOLDERS
from foundation.system.git_state import GitState
from foundation.system.json_types import Json
from foundation.system.platforms.files import fit_name, names_git_folder, split_name

STATE, PACK, FILES = "state.json", "history.pack", "files"
GIT_FILES = ("info/exclude", "info/sparse-checkout", "shallow")
FOLDER = "040000"  # Git's mode for one.


class WorkState(NamedTuple):
    """A folder of work. A tracked file that is neither in `files/` nor `absent` has the bytes that the index names."""

    path: str  # Where it was, in the form that a project's file stores.
    project: str
    repository: str = ""  # If it is a worktree, the path of its repository.
    task: str = ""  # If it is a task's worktree, the task's id.
    task_name: str = ""
    remote: str = ""  # Where the rest of its history is cloned from. Without one, the pack has all of it.
    remote_name: str = ""
    git: GitState | None = None
    created: int = 0  # When the repository was made, which tells it from a later clone in its place.
    object_format: str = "sha1"
    packed: Sequence[str] = ()  # The commits, tags and staged files of `git` that are in the pack.
    cleaned_stashes: Mapping[str, str] = {}  # For a stash that lost its files of secrets, the commit that it was.
    large_files: Mapping[str, str] = {}  # For the SHA-256 of a file of Git LFS, its blob in the pack.
    oversized: Sequence[str] = ()  # The branches, stashes and files of Git LFS that were too large to pack, in words.
    operation: Mapping[str, str] = {}  # The files of a merge or a rebase that was under way.
    settings: Sequence[Sequence[str]] = ()  # Keys and values of the repository's config.
    git_files: Mapping[str, str] = {}
    marks: Mapping[str, Sequence[str]] = {}  # The paths that have each of the index's flags.
    has_all_files: bool = False  # Whether `files/` stands alone, as there was no index to compare with.
    absent: Sequence[str] = ()
    forms: Mapping[str, str] = {}  # How a tracked file's bytes follow from its blob, if they are not the same.
    folders: Sequence[str] = ()  # Those with no file in them.
    usual_modes: Mapping[str, int] = {}
    modes: Mapping[str, int] = {}
    secrets: Sequence[str] = ()
    ignored: Sequence[str] = ()  # What git ignores and no tool makes again.
    omitted: Mapping[str, str] = {}  # Why each other thing is left out.
    lacking: Sequence[str] = ()  # Those of `omitted` that are work, and would be here but for a limit or a fault.

    def get_mode(self, name: str, kind: str) -> int:
        return self.modes.get(name, self.usual_modes.get(kind, 0o644 if kind == "100644" else 0o755)) & 0o777

    def encode(self) -> bytes:
        return json.dumps(self._asdict() | {"git": self.git and self.git._asdict()}, sort_keys=True).encode()

    @classmethod
    def decode(cls, stored: Json) -> "WorkState":
        """Return the state in a snapshot's JSON. Refuse it if a name in it leads out of its folder."""
        known = {key: value for key, value in stored.items() if key in cls._fields}
        state = cls(**known)._replace(git=GitState(**stored["git"]) if stored.get("git") else None)
        staged = state.git.staged if state.git else {}
        for name in (*state.absent, *state.folders, *filter(None, state.modes), *state.operation, *staged):
            require_inner_name(name)
        strange = [name for name in state.git_files if name not in GIT_FILES]
        strange += [one for one in state.operation if one.split("/")[0] not in (*OPERATION_FILES, *OPERATION_FOLDERS)]
        if state.git:
            objects = (*state.git.list_objects(), *state.packed, *state.cleaned_stashes.values())
            objects += (*state.large_files, *state.large_files.values())
            strange += [name for name in objects if not re.fullmatch("[0-9a-f]{40,64}", name)]
            refs = filter(None, (state.git.branch, *state.git.refs))
            strange += [name for name in refs if not re.fullmatch(r"refs/[^\0- ]+", name)]
        if strange:
            raise UnsafeArchivePath(strange[0])
        return state


def is_inner_name(name: str) -> bool:
    """Tell whether a relative name stays in its folder, and out of `.git`, on this system."""
    return not _leads_out(name) and all(fit_name(part) == part for part in split_name(name))


def _leads_out(name: str) -> bool:
    return "\0" in name or any(part in ("", ".", "..") or names_git_folder(part) for part in split_name(name))


def require_inner_name(name: str) -> None:
    """Refuse a name that leads out of its folder. One that this system only cannot store is left out later."""
    if _leads_out(name):
        raise UnsafeArchivePath(name)

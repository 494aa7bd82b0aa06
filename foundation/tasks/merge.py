"""Turns a task's merged work into planned changes to the files of the checkout that it merges into."""

import os
from pathlib import Path, PurePosixPath

from foundation.engine.changes import Changes
from foundation.engine.steps.file import FileState, read_file_version
from foundation.policy.task_limits import Worker
from foundation.policy.task_store import Task
from foundation.system.errors import Refused
from foundation.system.git import git, list_uncommitted
from foundation.system.paths import display_path, resolve_path
from foundation.system.platforms.letter_case import fold_spelling, ignores_case, list_unicode_forms
from foundation.tasks import worktrees
from foundation.tasks.worktrees import Merge
from foundation.workspace.clone import PROGRAM, SUBMODULE


def require_within_folders(worker: Worker, merge: Merge) -> None:
    """Refuse a merge that changes a file outside the task's folders, or under a symbolic link."""
    task, target = worker.task, Path(str(worker.task.target))
    _require_distinct_names(merge, target)
    # Through a link in the target, a file would be written wherever that leads.
    if linked := [path for path in merge.changed if any((target / one).is_symlink() for one in Path(path).parents)]:
        message = f"{linked[0]} lies under a symbolic link in {display_path(target)}. Nothing was merged."
        raise Refused(message, hint="Remove that link in a commit of its own, then accept again.", code="conflict")
    if outside := [path for path in merge.changed if not worker.can_change(Path(task.workplace) / path)]:
        hint = f"Its work is unchanged, in {display_path(task.workplace)}. Have the worker undo that, or revoke it."
        message = f"Task {task.name} changed {', '.join(outside[:10])}, outside its folders. Nothing was merged."
        raise Refused(message, hint=hint)


def _require_distinct_names(merge: Merge, target: Path) -> None:
    """Refuse work that spells a name in two ways, as a change of its case does, if the disk takes both for one."""
    if not ignores_case(target):
        return
    spellings: dict[str, str] = {}
    for name in (str(step) for path in merge.changed for step in (PurePosixPath(path), *PurePosixPath(path).parents)):
        place = target / name
        stored = place.name if place.is_symlink() or name == "." else resolve_path(place).name
        # git composes accents on macOS, so its names may differ from the disk's in that way alone.
        other = name if stored in list_unicode_forms(place.name) else str(PurePosixPath(name).with_name(stored))
        if (other := spellings.setdefault(fold_spelling(name), other)) != name:
            message = f"{name} and {other} are one name on this disk, so accepting cannot merge both."
            hint = f"Nothing was merged. Rename it with `git mv` in {display_path(target)}, commit, and accept again."
            raise Refused(message, hint=hint, code="conflict")


def _require_mergeable(task: Task, merge: Merge, target: Path) -> None:
    """Refuse to overwrite uncommitted work in the target, or to merge a submodule or a name that is not UTF-8."""
    known = set(git(target, "ls-tree", "-r", "-z", "--name-only", merge.head).split("\0"))
    added = {name: target / name for name in merge.changed if name not in known}
    in_the_way = {name for name, path in added.items() if os.path.lexists(path) and not path.is_dir()}
    own = list_uncommitted(target).keys() | in_the_way
    if target != Path(str(task.repository)):  # It is the parent's worktree, where the set-up's changes are no work.
        own -= set(worktrees.list_setup_files(target))
    if clashes := ", ".join(sorted(own & merge.changed.keys())[:10]):
        message = f"{display_path(target)} has uncommitted work in {clashes}, which task {task.name} changes too."
        hint = "Nothing was changed, on either side. Commit or stash that, then accept again."
        raise Refused(message, hint=hint, code="conflict")
    for path, mode in merge.changed.items():
        if mode == SUBMODULE or "\ufffd" in path or (target / path / ".git").exists():
            message = f"{path} is a repository of its own, or its name is not UTF-8, which accepting cannot merge."
            hint = f"Merge it by hand from {display_path(task.workplace)}, or have the worker take it out."
            raise Refused(message, hint=hint)


def plan_merge(task: Task, merge: Merge, changes: Changes) -> None:
    """Add to `changes` the writes, the deletions and the commit that bring a merge into the task's target."""
    target = Path(str(task.target))
    _require_mergeable(task, merge, target)
    written = {name: mode for name, mode in merge.changed.items() if int(mode)}  # A deleted file has the mode 0.
    gone = [target / name for name in merge.changed if name not in written]
    for path in gone:
        changes.delete(path)
    emptied = {folder for path in gone for folder in path.parents if target in folder.parents}
    emptied -= {folder for name in written for folder in (target / name).parents}
    for folder in sorted(emptied, reverse=True):
        changes.remove_if_empty(folder)
    with worktrees.export_changed_files(merge, target) as files:
        for name, mode in written.items():
            _plan_copy(files / name, target / name, mode, changes)
    subject = task.terms["goal"].partition("\n")[0][:100]
    changes.commit(target, f"{task.name}: {subject}\n\nFoundation-Task: {task.id}")


def _plan_copy(source: Path, path: Path, mode: str, changes: Changes) -> None:
    """Plan copying `source` to `path`. Like git, replace a link that is there instead of writing through it."""
    changes.make_folder(path.parent)
    (state, data), old = read_file_version(source), changes.read_version(path)
    if old[0] and old[0].kind == "folder":
        message = f"{display_path(path)} is a folder with other files."
        raise Refused(message, hint="Move it away first.", code="conflict")
    if state and old[0] and old[0].kind == state.kind == "file" and bool(old[0].mode & 0o100) == (mode == PROGRAM):
        state = FileState("file", state.content, old[0].mode)
    changes.add_change(path, old, (state, data))

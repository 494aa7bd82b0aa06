"""Plans the steps that make a repository what it was at a checkpoint. Newer branches, tags and stashes stay."""

import os
from pathlib import Path

from foundation.checkpoints.state import OPERATION_FOLDERS, FolderState, list_operation_files
from foundation.engine.changes import Changes
from foundation.engine.steps.base import Step
from foundation.engine.steps.git_state import GitStateChange
from foundation.system.git_state import EMPTY, GitState, Repository
from foundation.system.json_types import Json
from foundation.system.paths import display_path


def plan_repository(wanted: FolderState, present: FolderState, notes: list[str], *, only_missing: bool) -> list[Step]:
    """Return the steps. What is left as it is, and why, is added to `notes`."""
    store, repository = wanted.store, Repository(wanted.store.folder)
    if not (wanted.git and wanted.repository):
        notes += ["The repository is newer than the checkpoint, and stays"] if present.git else []
        return []
    if not (present.git and (folders := repository.find_git_folders())):
        return _plan_rebuild(wanted, wanted.git, wanted.repository, notes)
    now = present.git
    refs = _choose_refs(wanted.git, now, repository, notes, only_missing=only_missing)
    stashes = [*(one for one in now.stashes if one not in wanted.git.stashes), *wanted.git.stashes]
    goal = now._replace(refs=refs, stashes=now.stashes if set(stashes) == set(now.stashes) else stashes)
    if only_missing:
        return [GitStateChange(store.folder, now, goal, store.history)] if goal != now else []
    branch, commit = wanted.git.branch, wanted.git.commit
    if branch and (refs.get(branch, "") != commit or branch in _list_branches_elsewhere(repository)):
        notes.append(f"HEAD and the index stay, as {_shorten_ref(branch)} cannot be checked out as it was")
    else:
        goal = goal._replace(branch=branch, commit=commit, staged=wanted.git.staged)
    steps: list[Step] = [GitStateChange(store.folder, now, goal, store.history)] if goal != now else []
    settings = Changes()
    if has_lost_settings(wanted, present):
        settings.write(folders[1] / "config", os.fsencode(wanted.repository["settings"]["config"]), show=False)
    return [*steps, *_plan_operation(wanted.repository["operation"], folders[0]), *settings.steps]


def has_lost_settings(state: FolderState, present: FolderState) -> bool:
    """Tell whether a line of the repository's config has gone since, as when a remote was removed."""
    old, new = ((one.repository or {}).get("settings", {}).get("config", "").splitlines() for one in (state, present))
    return bool(new) and not set(old) <= set(new)


def _choose_refs(
    wanted: GitState, now: GitState, repository: Repository, notes: list[str], *, only_missing: bool
) -> dict[str, str]:
    """Return the branches and tags as they will be."""
    refs, elsewhere = dict(now.refs), _list_branches_elsewhere(repository)
    if not (only_missing or wanted.commit or wanted.branch in elsewhere):  # It had no commit yet.
        refs.pop(wanted.branch, None)
    for name, target in wanted.refs.items():
        if refs.get(name) == target or (only_missing and name in refs):
            continue
        if name in elsewhere and name in refs:
            notes.append(f"{_shorten_ref(name)} stays, as another worktree has it checked out. It was at {target[:8]}")
        elif clash := next((one for one in refs if one.startswith(f"{name}/") or name.startswith(f"{one}/")), None):
            notes.append(f"{_shorten_ref(name)} cannot come back beside {_shorten_ref(clash)}. It was at {target[:8]}")
        else:
            refs[name] = target
    if newer := [_shorten_ref(name) for name in refs if name not in wanted.refs and not only_missing]:
        notes.append(f"Newer branches and tags stay: {', '.join(newer)}")
    return refs


def _list_branches_elsewhere(repository: Repository) -> set[str]:
    """Return the branches that the repository's other worktrees have checked out."""
    return {branch for folder, branch in repository.list_worktrees().items() if branch and folder != repository.folder}


def _plan_rebuild(wanted: FolderState, state: GitState, facts: Json, notes: list[str]) -> list[Step]:
    place = wanted.store.folder / ".git"
    if os.path.lexists(place):
        notes.append(f"Git cannot read {display_path(place)}. Move it away, and restore again to rebuild it")
    elif not facts["is_whole"]:
        how = "For what was not pushed, move the folder away, clone or add the worktree here, and restore again"
        notes.append(f"{display_path(place)} is gone, and was a worktree's or too large to keep. {how}")
    else:
        settings = {name: os.fsencode(text) for name, text in facts["settings"].items()}
        notes.append("The rebuilt repository has no hooks and no reflog. `git fetch` brings back its remotes' branches")
        return [GitStateChange(wanted.store.folder, EMPTY, state, wanted.store.history, settings)]
    return []


def _plan_operation(files: dict[str, str], git_folder: Path) -> list[Step]:
    """Return the steps that end a merge or a rebase that has begun since, or bring back one that was under way."""
    changes = Changes()
    for name in list_operation_files(git_folder):
        if name not in files:
            changes.delete(git_folder / name, show=False)
    for name, text in files.items():
        changes.write(git_folder / name, os.fsencode(text), show=False)
    for name in OPERATION_FOLDERS:
        if (folder := git_folder / name).is_dir() and not changes.list_remaining(folder):
            changes.delete(folder)
    return changes.steps


def _shorten_ref(ref: str) -> str:
    return ref.split("/", 2)[-1]

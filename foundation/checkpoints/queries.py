"""`checkpoint list` and `checkpoint show`, and the changes between two checkpoints."""

from collections.abc import Iterator
from functools import cache

from foundation.checkpoints.capture import capture_folder
from foundation.checkpoints.restore_git import has_lost_settings
from foundation.checkpoints.state import FolderState
from foundation.checkpoints.store import Checkpoint, Store, list_stores
from foundation.checkpoints.take import find_working_folder
from foundation.config_cache.reader import ConfigCache
from foundation.engine.changes import make_diff
from foundation.engine.outcome import Outcome
from foundation.engine.session import Session
from foundation.system.errors import FoundationError, Invalid, Refused
from foundation.system.git_state import EMPTY, describe_changes
from foundation.system.json_types import Json

_MOST_NAMED = 10
_MOST_DIFFS = 300
_SHORTEST_ID = 4


def list_checkpoints(session: Session, limit: int, *, everywhere: bool) -> Outcome:
    """List the latest checkpoints, each with what has changed since."""
    if everywhere and session.agent:
        raise Refused("An agent sees only the checkpoints of its own project.", hint="Leave out `--all`.")
    items, read_once = [], cache(_try_reading_present)
    for store, checkpoint in _list_visible(session, everywhere=everywhere)[:limit]:
        state, present = FolderState(store, checkpoint.tree), read_once(store)
        items.append(_describe_checkpoint(checkpoint, state))
        if isinstance(present, FoundationError):
            items[-1]["changed"] = {"unknown": present.message}
            continue
        paths = _list_changed_paths(state, present)
        items[-1]["changed"] = {"count": len(paths), "paths": paths[:_MOST_NAMED], "git": _compare_git(state, present)}
    if not items:
        other = "" if everywhere or session.agent else " `--all` lists those of other folders."
        return Outcome(
            "ok", f"There is no checkpoint here. One is taken at each prompt in a connected host.{other}", data=[]
        )
    return Outcome("ok", data=items, next="`foundation checkpoint show ID` gives the diff, and `restore ID` undoes it.")


def show_checkpoint(name: str, session: Session, until: str = "") -> Outcome:
    """Describe a checkpoint, with a diff from it to the present, or to the checkpoint `until`."""
    store, checkpoint = find_checkpoint(name, session)
    state = FolderState(store, checkpoint.tree)
    present = FolderState(store, find_checkpoint(until, session)[1].tree) if until else read_present(store, state)
    changes = {"files": list(_compare_files(state, present)), "git": _compare_git(state, present)}
    step = f"`foundation checkpoint restore {checkpoint.id} [PATH]...` undoes this." if any(changes.values()) else None
    return Outcome(
        "ok",
        data=_describe_checkpoint(checkpoint, state) | changes | {"notes": state.list_exceptions(present)},
        next=step,
    )


def find_checkpoint(name: str, session: Session) -> tuple[Store, Checkpoint]:
    """Return the checkpoint with this id, or with an id that starts so."""
    visible = _list_visible(session, everywhere=not session.agent) if len(name) >= _SHORTEST_ID else []
    found = [pair for pair in visible if pair[1].id.startswith(name.lower())]
    if len(found) != 1:
        message = f"Several checkpoints start with {name}." if found else f"There is no checkpoint {name}."
        raise Invalid(message, hint="`foundation checkpoint list` gives their ids.", code="not_found")
    return found[0]


def read_present(store: Store, like: FolderState | None = None) -> FolderState:
    """Return the folder's state as it is now, without making a checkpoint of it."""
    with store.hold_lock():
        return FolderState(store, capture_folder(store, like).tree)


def _try_reading_present(store: Store) -> FolderState | FoundationError:
    try:
        return read_present(store)
    except FoundationError as error:
        return error


def _list_visible(session: Session, *, everywhere: bool) -> list[tuple[Store, Checkpoint]]:
    """Return the checkpoints of the caller's folder and of its project's other folders, the latest first."""
    config = ConfigCache(session.root, session.machine)
    here, project = find_working_folder(config, session.folder), config.locate(session.folder).project
    found = [
        (store, one)
        for store in list_stores(session.machine)
        for one in store.list_checkpoints()
        if everywhere or store.folder in (here, session.folder) or (project and one.cause.get("project") == project)
    ]
    return sorted(found, key=lambda pair: (pair[1].time, pair[0].folder == here), reverse=True)


def _describe_checkpoint(checkpoint: Checkpoint, state: FolderState) -> Json:
    about = {"id": checkpoint.id, "time": checkpoint.time, "folder": str(state.store.folder)}
    return about | {key: value for key, value in checkpoint.cause.items() if value} | {"skipped": state.skipped}


def _list_changed_paths(state: FolderState, present: FolderState) -> list[str]:
    """Return the paths that differ, without the folders that only came or went with their files."""
    paths = state.list_differences(present)
    parents = {path.rpartition("/")[0] for path in paths}
    kinds = {path: {one.entries[path].kind for one in (state, present) if path in one.entries} for path in paths}
    return [path for path in paths if path not in parents or kinds[path] != {"folder"}]


def _compare_git(state: FolderState, present: FolderState) -> list[str]:
    if state.git and not present.git:
        return ["delete or damage the repository"]
    settings = ["change .git/config"] if has_lost_settings(state, present) else []
    return [*describe_changes(state.git or EMPTY, present.git or EMPTY), *settings]


def _compare_files(state: FolderState, present: FolderState) -> Iterator[Json]:
    paths = _list_changed_paths(state, present)
    old, new = (one.read_contents(paths[:_MOST_DIFFS]) for one in (state, present))
    for path in paths:
        before, after = state.entries.get(path), present.entries.get(path)
        change = {"path": path, "change": "changed" if before and after else "deleted" if before else "added"}
        if before and after and before.kind == after.kind and before.mode != after.mode:
            change["mode"] = f"{before.mode:o} became {after.mode:o}"
        versions = old.get(path, b""), new.get(path, b"")
        if diff := make_diff(*versions):
            change["diff"] = diff if state.may_show(path, present, *versions) else "(not shown: it may hold secrets)"
        yield change

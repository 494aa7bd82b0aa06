"""Deletes old checkpoints, and the oldest of the others if all together are too large. It runs as its own process."""

import contextlib
import json
import os
import subprocess
import time
from datetime import timedelta
from pathlib import Path

from foundation.checkpoints.state import FolderState
from foundation.checkpoints.store import Checkpoint, Store, list_stores
from foundation.system import clock, process
from foundation.system.disk import remove_tree
from foundation.system.errors import FoundationError
from foundation.system.git_state import Repository
from foundation.workspace.cache import write_cache
from foundation.workspace.machine import Machine, build_own_command

LIFETIME = timedelta(days=14)
SIZE_LIMIT = 5_000_000_000
_INTERVAL = 24 * 3600  # Seconds.


def prune_if_due(machine: Machine, added: int) -> None:
    """Start pruning in the background, once a day and whenever much has been added."""
    file, last = machine.checkpoints / "pruned.json", {"time": time.time(), "added": 0}
    with contextlib.suppress(OSError, ValueError):
        last = json.loads(file.read_bytes())
    last["added"] += added
    is_due = last["time"] < time.time() - _INTERVAL or last["added"] > SIZE_LIMIT / 10
    write_cache(file, json.dumps({"time": time.time(), "added": 0} if is_due else last))
    if is_due:
        silent, command = subprocess.DEVNULL, build_own_command(__name__)
        process.start(command, machine.state, None, silent, own_group=True, stdout=silent, stderr=silent, watched=False)


def prune_checkpoints(machine: Machine, size_limit: int = SIZE_LIMIT) -> None:
    oldest = clock.format_timestamp(clock.now() - LIFETIME)
    for store in list_stores(machine):
        _remove_checkpoints(store, [one for one in store.list_checkpoints() if one.time < oldest])
    while _measure_folder(machine.checkpoints) > size_limit and (stores := list_stores(machine)):
        # The largest store gives up its older half. A folder's only checkpoint goes last.
        store = max(stores, key=lambda one: (len(one.list_checkpoints()) > 1, _measure_folder(one.path)))
        checkpoints = store.list_checkpoints()
        _remove_checkpoints(store, checkpoints[len(checkpoints) // 2 :])


def _remove_checkpoints(store: Store, checkpoints: list[Checkpoint]) -> None:
    """Delete some checkpoints, and whatever only they needed."""
    store = store.renew()
    with store.hold_lock():
        store.remove(checkpoints)
        if not (kept := store.list_checkpoints()):
            (store.path / "folder").unlink()
            remove_tree(store.path)
        elif checkpoints:
            (store.path / "unchanged.json").unlink(missing_ok=True)
            store.run("gc", "--quiet", "--prune=now")
            with contextlib.suppress(FoundationError):  # The packs then stay as they are.
                _repack_history(store, kept)


def _repack_history(store: Store, kept: list[Checkpoint]) -> None:
    """Replace the copies of the repository's objects with one pack of those that are still needed."""
    repository = Repository(store.folder, store.time_left)
    states = [state for one in kept if (state := FolderState(store, one.tree)).repository]
    if not (folders := repository.find_git_folders()):
        return
    wanted = {name for state in states if state.git for name in state.git.list_objects()}
    is_whole = any(state.repository["is_whole"] for state in states if state.repository)
    remove_tree(new := store.history.with_name("new-history"))
    new.mkdir()
    repository.copy_objects(wanted, [] if is_whole else ["--remotes"], [folders[1] / "objects", store.history], new)
    for record in filter(Path.is_file, store.history.iterdir()):  # They list what had been copied.
        record.unlink()
    old = {file.name: file for file in store.history.glob("pack/*")}
    for file in sorted(new.glob("pack/*"), reverse=True):  # Git ignores a pack until its .idx is there.
        old.pop(file.name, None)
        file.replace(store.history / "pack" / file.name)
    for file in old.values():
        file.chmod(0o600)
        file.unlink()
    remove_tree(new)


def _measure_folder(folder: Path) -> int:
    size = 0
    for place, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                size += os.lstat(os.path.join(place, name)).st_size
    return size


if __name__ == "__main__":
    prune_checkpoints(Machine())

"""Caches plain data that was computed from some files, until one of those files changes."""

import contextlib
import json
import os
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from foundation import __version__
from foundation.system.disk import make_private_folder, replace_file
from foundation.system.json_types import Json
from foundation.system.platforms.files import try_lock
from foundation.workspace.machine import LOCK_WAIT, Machine
from foundation.workspace.root import Root


def list_settings_files(root: Root, machine: Machine) -> list[str]:
    """Return GLOBAL's YAML files, and this machine's file of moved folders."""
    control = str(root.global_dir)
    own = [file for name in ("", "projects", "profiles", "providers") for file in list_paths(f"{control}/{name}")]
    return [str(machine.paths_file), *(file for file in own if file.endswith((".yaml", ".yml")))]


def load_or_build(machine: Machine, key: str, files: list[str], build: Callable[[Json | None], Json]) -> Json:
    """Return the cached value for `key`. If one of `files` has changed, call `build` with the old value first."""
    file = machine.cache / f"{zlib.crc32(os.fsencode(key)):08x}.json"
    if (stored := read_cache(file)).get("signature") == compute_signature(files):
        return dict(stored["value"])
    with hold_optional_lock(file):
        current, stored = compute_signature(files), read_cache(file)
        if stored.get("signature") == current:  # Another process has built it while this one waited.
            return dict(stored["value"])
        text = json.dumps({"signature": current, "value": build(stored.get("value"))})
        write_cache(file, text)
    return dict(json.loads(text)["value"])


def read_cache(file: Path) -> Json:
    """Return the object in a cache file, or an empty one if the file is missing or damaged."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_bytes()))
    return {}


@contextlib.contextmanager
def hold_optional_lock(file: Path, wait: float = LOCK_WAIT) -> Iterator[None]:
    """Let one process at a time run a block. One that has no lock after `wait` seconds goes on without it."""
    deadline = time.monotonic() + wait
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            make_private_folder(file.parent)
            while not stack.enter_context(try_lock(file.with_suffix(".lock"))) and time.monotonic() < deadline:
                stack.close()
                time.sleep(0.03)
        yield


def compute_signature(files: list[str]) -> list[str]:
    """Return a value that changes when any of the files, the home folder or foundation's version does."""
    return [__version__, os.path.expanduser("~"), *(f"{name} {_stat_file(name)}" for name in sorted(files))]


def write_cache(file: Path, text: str) -> None:
    """Save a cache file if possible. A sandbox may forbid that, which only costs time."""
    with contextlib.suppress(OSError):
        make_private_folder(file.parent)
        replace_file(file, text.encode(), staging=file.with_suffix(f".{os.getpid()}"))


def delete_old_files(folder: Path, lifetime: float) -> None:
    """Delete a folder's files that have not been written for `lifetime` seconds."""
    oldest = time.time() - lifetime
    for file in list_paths(str(folder)):
        with contextlib.suppress(OSError):  # Another process may be deleting them too.
            if os.stat(file).st_mtime < oldest:
                os.unlink(file)


def list_paths(folder: str) -> Iterator[str]:
    """Yield the path of each entry of a folder, or nothing if it cannot be listed."""
    with contextlib.suppress(OSError):
        yield from (os.path.join(folder, name) for name in os.listdir(folder))


def _stat_file(file: str) -> str:
    try:
        status = os.stat(file)
    except OSError:
        return "gone"
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"

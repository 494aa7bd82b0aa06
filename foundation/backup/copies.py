"""Opens the declared targets, all at once."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from foundation.backup.health import load_record
from foundation.backup.keys import Key
from foundation.backup.mount_points import is_unplugged
from foundation.backup.open_target import OpenTarget
from foundation.backup.places import RESTIC
from foundation.backup.restic import program
from foundation.backup.restic.access import open_restic
from foundation.backup.restic.target import ResticTarget
from foundation.backup.stores import FolderStore, Store, open_store
from foundation.backup.streams import run_in_background
from foundation.backup.tar_target import TarTarget
from foundation.system.errors import Failed, FoundationError, to_user_error
from foundation.system.paths import display_path, quote_word
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root
from foundation.workspace.settings import Target

T = TypeVar("T")

ANSWER_WAIT = 20.0  # Seconds for a target to list its files.


def open_targets(
    targets: dict[str, Target], root: Root, machine: Machine, load_key: Callable[[], Key]
) -> tuple[list[OpenTarget], dict[str, FoundationError]]:
    """Open and list all targets at once. Return those that answer, and the error of each that does not.

    Only restic needs the key for that.
    """
    listings: dict[str, Future[OpenTarget]] = {}
    errors = {}
    for name, target in targets.items():
        try:
            if target.place.startswith(RESTIC):
                listings[name] = run_in_background(ResticTarget, name, target, open_restic(target, root, load_key()))
            else:
                store = open_store(target, root)
                listings[name] = run_in_background(_open_tar_target, name, target, store, root, machine)
        except (FoundationError, OSError) as error:
            errors[name] = to_user_error(error)
    has_restic = any(targets[name].place.startswith(RESTIC) for name in listings)
    wait(listings.values(), program.ANSWER_WAIT + 5 if has_restic else ANSWER_WAIT)
    return list(collect_results(listings, errors).values()), errors


def _open_tar_target(name: str, target: Target, store: Store, root: Root, machine: Machine) -> OpenTarget:
    if isinstance(store, FolderStore) and is_unplugged(store.path, load_record(root, machine, target), root, machine):
        folder = display_path(store.path)
        again = f"`foundation backup target add {quote_word(name)} {quote_word(folder)}`"
        hint = f"Connect or mount its disk. To use the folder as it is now, run {again}."
        raise Failed(f"{folder} lacks the last backup, and no disk is mounted there.", hint=hint, code="unreachable")
    return TarTarget(name, target, store)


def collect_results(futures: dict[str, Future[T]], errors: dict[str, FoundationError]) -> dict[str, T]:
    """Return the results of the futures that succeeded, and add the others' errors to `errors`."""
    results = {}
    for name, future in futures.items():
        try:
            if not future.done():
                raise Failed("It does not answer.", hint="Check its disk or network.", code="timeout")
            results[name] = future.result()
        except (FoundationError, OSError) as error:
            errors[name] = to_user_error(error)
    return results

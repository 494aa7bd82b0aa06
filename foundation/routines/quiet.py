"""Answers `routine run` when nothing is due. It runs every minute, so it loads no more than a hook does."""

import contextlib
import json
import os
import time
import zlib
from pathlib import Path

from foundation.system.errors import FoundationError
from foundation.system.json_types import Json
from foundation.workspace.cache import compute_signature, list_paths, list_settings_files, write_cache
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root, find_root

REMINDERS = "reminders.md"
NOTHING_DUE = "Nothing is due."
CALENDAR_PROVIDERS = ("caldav", "apple")  # Those whose events get reminders.


def get_state_folder(root: Root, machine: Machine) -> Path:
    return machine.state / "routines" / f"{zlib.crc32(os.fsencode(root.path)):08x}"


def get_ledger_file(root: Root, machine: Machine) -> Path:
    return get_state_folder(root, machine) / "ledger.json"


def list_definition_files(root: Root, machine: Machine) -> list[str]:
    """Return the files that decide the skill routines and the calendars."""
    top = list(list_paths(str(root.routines)))
    inner = [file for folder in top for file in list_paths(folder)]
    return [*list_settings_files(root, machine), *top, *inner, f"{root.global_dir}/.git/config"]


def list_reminder_files(root: Root) -> list[str]:
    """Return the files that may hold reminders, whether or not they exist."""
    parts = (REMINDERS, f"private/{REMINDERS}")
    return [f"{folder}/{part}" for folder in list_paths(str(root.memory)) for part in parts]


def compute_inputs_signature(root: Root, machine: Machine) -> list[str]:
    """Return a value that changes with anything, except the time, that could make something due."""
    own = [get_ledger_file(root, machine), machine.device_file, machine.roots_file, machine.schedule_file]
    own += [machine.state / "approvals", machine.state / "grants", *map(machine.get_change_marker, CALENDAR_PROVIDERS)]
    return compute_signature([*list_definition_files(root, machine), *list_reminder_files(root), *map(str, own)])


def write_quiet_note(note: Json, root: Root, machine: Machine) -> None:
    """Record that nothing is due from `since` to `until`, for as long as the files have this `signature`.

    If nothing is wrong either, the note has the `summary` that `status` shows.
    """
    write_cache(get_state_folder(root, machine) / "quiet.json", json.dumps(note))


def read_quiet_note(root: Root, machine: Machine) -> Json:
    """Return the note that nothing is due, or an empty one if it does not hold now."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        note = json.loads((get_state_folder(root, machine) / "quiet.json").read_bytes())
        is_in_time = note["since"] <= time.time() < note["until"]
        if is_in_time and note["signature"] == compute_inputs_signature(root, machine):
            return dict(note)
    return {}


def answer_if_quiet(options: list[str]) -> bool:
    """Print the outcome of `routine run` and return True, if it is known that nothing is due."""
    rest = [word for word in options if word not in ("--json", "--yes")]
    if rest and not (len(rest) == 2 and rest[0] == "--root"):
        return False
    try:
        machine = Machine()
        root = find_root(rest[1] if rest else None, Path.cwd(), machine)
        if not read_quiet_note(root, machine):
            return False
        outcome = {"status": "unchanged", "message": NOTHING_DUE, "data": []}
        os.write(1, f"{json.dumps(outcome) if '--json' in options else NOTHING_DUE}\n".encode())
    except (FoundationError, OSError):
        return False  # The whole command looks again, and words any fault.
    return True

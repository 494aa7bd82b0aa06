"""The ledger of what we wrote into the hosts: hosts.json, in machine state."""

import json
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from foundation.engine.changes import Changes
from foundation.engine.steps.file import FileChange
from foundation.engine.steps.managed_section import read_managed_section, read_shared_text
from foundation.formats.managed import JsonEntry, JsonItem
from foundation.formats.managed.json_file import find_empty_depth, find_null_depth
from foundation.hosts.catalog import HOSTS
from foundation.hosts.desired import DesiredEntry
from foundation.system.disk import hash_bytes, hash_json, read_json
from foundation.system.json_types import Json
from foundation.system.paths import resolve_path
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root

Wanted = dict[str, tuple[DesiredEntry, list[str]]]  # Each entry with the hosts that need it, by ledger key.


def get_ledger_file(machine: Machine) -> Path:
    return machine.state / "hosts.json"


def read_ledger(machine: Machine) -> Json:
    """Read the ledger. One that was copied from another home is ignored, as those files are not ours to change."""
    ledger = read_json(get_ledger_file(machine)) or {}
    if not ledger or ledger.get("home", _get_user_home()) != _get_user_home():
        return {"entries": {}, "folders": []}
    return ledger | {"entries": {build_key(*json.loads(key)): entry for key, entry in ledger["entries"].items()}}


def write_ledger(
    root: Root,
    machine: Machine,
    changes: Changes,
    entries: dict[str, Json],
    homes: dict[str, str],
    folders: list[str],
    withheld: Collection[str],
) -> None:
    """Plan to write the ledger, or to delete it if it has no entries."""
    where: Json = {"root": str(root.path), "home": _get_user_home(), "homes": homes}
    where |= {"withheld": list(withheld)} if withheld else {}
    ledger = json.dumps(where | {"entries": entries, "folders": folders}, indent=1)
    if entries:
        changes.write_private(get_ledger_file(machine), ledger.encode(), show=False)
    else:
        changes.delete(get_ledger_file(machine), private=True, show=False)


def build_key(path: object, part: Json | None) -> str:
    """Return an entry's key in the ledger. An entry stays the same one when the keys that we set in it change."""
    return json.dumps([str(path), part and {name: part[name] for name in part if name not in ("keys", "keep", "null")}])


def _get_user_home() -> str:
    return str(resolve_path(Path.home()))


def get_host_home(host: str) -> str:
    return str(resolve_path(HOSTS[host].home))


def list_written_paths(machine: Machine) -> set[Path]:
    """Return the paths of the whole files, links and folders that we put into the hosts."""
    return {Path(entry["path"]) for entry in read_ledger(machine)["entries"].values() if not entry["part"]}


def list_our_servers(machine: Machine, host: str) -> list[str]:
    """Return the names of the MCP servers whose entries in this host we wrote."""
    return list_server_names([entry for entry in read_ledger(machine)["entries"].values() if host in entry["hosts"]])


def list_server_names(entries: list[Json]) -> list[str]:
    parts = [entry["part"] or {} for entry in entries]
    places = [part.get("path") or [part["section"], part["name"]] for part in parts if part.get("keys")]
    return [place[-1] for place in places if place[0].startswith("mcp")]


def get_connected_home(machine: Machine, host: str) -> Path:
    """Return the folder in which a host was last connected, or its present folder if it never was."""
    return Path(read_ledger(machine).get("homes", {}).get(host, get_host_home(host)))


def read_current(desired: DesiredEntry) -> Any:
    """Return what is now in the managed section or text file that `desired` describes, or None."""
    return read_managed_section(desired.path, desired.part) if desired.part else read_shared_text(desired.path) or None


def was_edited(machine: Machine, desired: DesiredEntry, found: Any) -> bool:
    """Return whether we wrote something there that differs from `found`."""
    path = resolve_path(desired.path) if desired.part else resolve_path(desired.path.parent) / desired.path.name
    entry = read_ledger(machine)["entries"].get(build_key(path, desired.part.describe() if desired.part else None))
    return entry is not None and entry["value"] != hash_value(found)


def build_record(desired: DesiredEntry, found: Any) -> Json:
    """Return a new ledger entry, with what is needed to leave the file as it was once the entry is removed."""
    part, path = desired.part, desired.path
    if isinstance(part, JsonEntry | JsonItem):
        containers = part.path if isinstance(part, JsonItem) else part.path[:-1]
        text = read_shared_text(path)
        keep, null = find_empty_depth(text, containers, path), find_null_depth(text, part.path, path)
        part = replace(part, keep=keep, null=null)
    record: Json = {"path": str(path), "part": part and part.describe(), "was": found if desired.replaces else None}
    record |= {"lasting": path.is_file() and not path.stat().st_size, "is_hook": desired.is_hook}
    record |= {"is_offer": True} if desired.is_offer else {}
    return record | ({"limits": desired.limits} if desired.limits else {})


def set_keys(entry: Json, keys: Collection[str]) -> Json:
    """Return a ledger entry whose section covers these keys, or the entry itself if there are none."""
    return entry | {"part": entry["part"] | {"keys": list(keys)}} if keys else entry


def is_as_written(found: Any, entry: Json, desired: DesiredEntry) -> bool:
    """Return whether `found` is what we wrote, but for keys that the person has set just as we now would."""
    if (keys := (entry["part"] or {}).get("keys")) and isinstance(found, dict):
        found = {key: value for key, value in found.items() if key in keys or value != desired.value.get(key)}
    return bool(hash_value(found) == entry["value"])


def hash_value(value: Any) -> str | None:
    """Return the digest by which the ledger recognises a value, a link or a folder's files."""
    if isinstance(value, dict) and any(isinstance(content, tuple) for content in value.values()):
        value = {name: hash_bytes(content.data) for name, content in value.items()}
    return None if value is None else hash_json(["link", str(value)] if isinstance(value, Path) else value)


def prune_folders(made: list[str], entries: dict[str, Json], changes: Changes, first_step: int) -> list[str]:
    """Remove the empty folders that we made and no longer need, and return those that are still in use."""
    steps = [step for step in changes.steps[first_step:] if isinstance(step, FileChange)]
    made = sorted({*made, *(str(step.path) for step in steps if step.after and step.after.kind == "folder")})
    parents = {Path(entry["path"]).parent for entry in entries.values()}
    paths = [str(resolve_path(parent)) + os.sep for parent in parents]
    needed = [folder for folder in made if any(path.startswith(folder + os.sep) for path in paths)]
    for folder in reversed(made):
        if folder not in needed and not any(folder.startswith(entry["path"]) for entry in entries.values()):
            changes.remove_if_empty(Path(folder))
    return needed

"""Brings the hosts' files to what the connected hosts should have, changing only what we own.

A ledger in machine state, hosts.json, records what we wrote. Anything that is not in it, or is no longer as we wrote
it, is the person's: it stays, and the plan says so.
"""

import contextlib
import json
import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from foundation.engine.changes import Changes
from foundation.engine.steps.callback import PreconditionStep
from foundation.engine.steps.file import FileChange, FileState
from foundation.engine.steps.managed_section import ManagedSectionStep, read_managed_section, read_shared_text
from foundation.formats.managed import JsonEntry, JsonItem, RulesBlock, TomlTable, load_section
from foundation.formats.managed.json_file import find_empty_depth, find_null_depth
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS, collect_inputs, list_desired
from foundation.hosts.desired import DesiredEntry, HostInputs
from foundation.hosts.load_check import LoadCheck
from foundation.hosts.originals import note_other_originals, put_back_more_rules, put_back_rules, put_back_skills
from foundation.hosts.prompt_entries import put_back_prompts
from foundation.hosts.prompt_format import find_marked_name
from foundation.hosts.skill_entries import COPY_MARK, is_unedited_copy, mark_copy
from foundation.hosts.trial import require_line_to_start
from foundation.system.disk import hash_bytes, hash_json, read_json
from foundation.system.errors import FoundationError, Refused, to_user_error
from foundation.system.json_types import Json
from foundation.system.paths import display_path, resolve_path
from foundation.system.platforms.hook_lines import find_hook_shell
from foundation.system.secret_scan import refuse_secret
from foundation.workspace.machine import Machine
from foundation.workspace.root import SKILLS, Root
from foundation.workspace.settings import load_settings

STAYS_IN_PLACE = "is your own, and stays in place of ours"
_Wanted = dict[str, tuple[DesiredEntry, list[str]]]  # Each entry with the hosts that need it, by ledger key.


def get_ledger_file(machine: Machine) -> Path:
    return machine.state / "hosts.json"


def _read_ledger(machine: Machine) -> Json:
    """Read the ledger. One that was copied from another home is ignored, as those files are not ours to change."""
    ledger = read_json(get_ledger_file(machine)) or {}
    if not ledger or ledger.get("home", _get_user_home()) != _get_user_home():
        return {"entries": {}, "folders": []}
    return ledger | {"entries": {_build_key(*json.loads(key)): entry for key, entry in ledger["entries"].items()}}


def _build_key(path: object, part: Json | None) -> str:
    """Return an entry's key in the ledger. An entry stays the same one when the keys that we set in it change."""
    return json.dumps([str(path), part and {name: part[name] for name in part if name not in ("keys", "keep", "null")}])


def _get_user_home() -> str:
    return str(resolve_path(Path.home()))


def _is_recognised(desired: DesiredEntry, found: Any) -> bool:
    """Return whether `found` is ours on sight: a generated prompt, a skill's copy, or a link to any root's skill."""
    if isinstance(found, dict) and not desired.part:
        return is_unedited_copy(desired.path.name, found)
    if isinstance(found, Path):
        return found == desired.value or found.parts[-4:-1] == ("GLOBAL", *SKILLS.parts)
    name = None if desired.part else find_marked_name(desired.value)
    return name is not None and name == find_marked_name(found)


def _get_host_home(host: str) -> str:
    return str(resolve_path(HOSTS[host].home))


def list_written_paths(machine: Machine) -> set[Path]:
    """Return the paths of the whole files, links and folders that we put into the hosts."""
    return {Path(entry["path"]) for entry in _read_ledger(machine)["entries"].values() if not entry["part"]}


def list_our_servers(machine: Machine, host: str) -> list[str]:
    """Return the names of the MCP servers whose entries in this host we wrote."""
    return _list_server_names([entry for entry in _read_ledger(machine)["entries"].values() if host in entry["hosts"]])


def _list_server_names(entries: list[Json]) -> list[str]:
    parts = [entry["part"] or {} for entry in entries]
    places = [part.get("path") or [part["section"], part["name"]] for part in parts if part.get("keys")]
    return [place[-1] for place in places if place[0].startswith("mcp")]


def get_connected_home(machine: Machine, host: str) -> Path:
    """Return the folder in which a host was last connected, or its present folder if it never was."""
    return Path(_read_ledger(machine).get("homes", {}).get(host, _get_host_home(host)))


def read_current(desired: DesiredEntry) -> Any:
    """Return what is now in the managed section or text file that `desired` describes, or None."""
    return read_managed_section(desired.path, desired.part) if desired.part else read_shared_text(desired.path) or None


def was_edited(machine: Machine, desired: DesiredEntry, found: Any) -> bool:
    """Return whether we wrote something there that differs from `found`."""
    path = resolve_path(desired.path) if desired.part else resolve_path(desired.path.parent) / desired.path.name
    entry = _read_ledger(machine)["entries"].get(_build_key(path, desired.part.describe() if desired.part else None))
    return entry is not None and entry["value"] != _hash_value(found)


def describe_withheld(inputs: HostInputs) -> dict[str, str]:
    """Map a sentence about each server that a host does not get to that host's name."""
    return {
        f"{HOSTS[host].title} does not get the MCP server {name}: {reason}": host
        for (host, name), reason in inputs.withheld.items()
        if not _has_own_server(inputs.machine, host, name)
    }


def _has_own_server(machine: Machine, host: str, name: str) -> bool:
    with contextlib.suppress(FoundationError, OSError):
        return name in HOSTS[host].read_servers() and name not in list_our_servers(machine, host)
    return False


def describe_left_out(inputs: HostInputs) -> dict[str, str]:
    """Map a sentence about the commands or subagents that a host does not get to that host's name."""
    return {
        f"{HOSTS[host].title} does not get the {kind}{'s' * (len(names) > 1)} {', '.join(names)}: {reason}": host
        for (host, kind, reason), names in inputs.left_out.items()
    }


_RECORDING_NOTE = (
    "Each session will be recorded in memory, on this machine and with secrets masked, and each prompt takes a "
    "checkpoint. `memory: {sessions: false}` in foundation.yaml, or in a project's file, switches recording off."
)


@dataclass
class Reconciliation:
    """Plans the changes to the hosts' files and to the ledger."""

    root: Root
    machine: Machine
    changes: Changes
    asked_for: Collection[str] = ()  # Trouble with these hosts is an error; with the others, a note.
    force: bool = False
    entries: dict[str, Json] = field(default_factory=dict)
    has_ledger: bool = False
    troubles: dict[str, FoundationError] = field(default_factory=dict)
    withheld: dict[str, str] = field(default_factory=dict)
    edited_servers: list[tuple[list[str], str]] = field(default_factory=list)
    in_passing: bool = False  # The person asked for something else, and may not notice a change here.
    staying: Collection[str] = ()  # The hosts that are connected afterwards.
    left: set[str] = field(default_factory=set)  # The others, if this takes something of ours out of them.

    def follow_global(self) -> None:
        """Update the hosts as part of a change to GLOBAL, unless they are connected to another root."""
        if _read_ledger(self.machine).get("root", str(self.root.path)) == str(self.root.path):
            self.in_passing = True
            self.run()

    def run(self) -> None:
        """Write what the connected hosts should have, remove our other entries, and update the ledger."""
        ledger = _read_ledger(self.machine)
        self.has_ledger = bool(ledger["entries"])
        names, homes = load_settings(self.root).hosts, ledger.get("homes", {})
        self.staying = names
        # A shell with another folder for a host must not move our entries there, leaving the usual one unguarded.
        moved = {name for name in names if homes.get(name, _get_host_home(name)) != _get_host_home(name)}
        elsewhere = moved.difference(self.asked_for)
        first_step, old = len(self.changes.steps), dict(ledger["entries"])
        wanted, unreadable = self._collect_desired([name for name in names if name not in elsewhere])
        unreadable |= elsewhere
        for note, host in self.withheld.items():
            if host in self.asked_for or note not in ledger.get("withheld", ()):
                self.changes.add_note(note)
        if load_settings(self.root).memory.sessions and any(name not in homes for name in names):
            self.changes.add_note(_RECORDING_NOTE)
        unrecorded = [name for name in self.asked_for if name not in names and name not in homes]
        old = self._find_unrecorded(self._collect_desired(unrecorded)[0]) | old
        self._remove_entries({key: entry for key, entry in old.items() if key not in wanted}, unreadable)
        unlimited = set()  # The servers whose limits could not be written, each with its host.
        for key, (desired, hosts) in wanted.items():
            hosts.extend(name for name in old.get(key, {}).get("hosts", ()) if name in unreadable)
            lacks_limits = (hosts[0], desired.server) in unlimited
            if lacks_limits or not self._try(hosts, self._put_entry, key, desired, hosts, old.get(key)):
                unlimited |= {(hosts[0], desired.limits)} if desired.limits else set()
                self.entries |= {key: old[key]} if key in old else {}
        self._add_load_checks(wanted, first_step)
        self._add_line_checks(wanted, old)
        self._put_back_originals([name for name in HOSTS if name in {*homes, *self.asked_for} - {*names}], homes)
        homes = {name: homes[name] if name in elsewhere else _get_host_home(name) for name in names}
        self._write_ledger(homes, self._prune_folders(ledger["folders"], first_step))

    def remove_all(self) -> None:
        """Take all of ours out of every host. It needs nothing from the root, which may be damaged or gone."""
        ledger, first_step, found = _read_ledger(self.machine), len(self.changes.steps), {}
        bare = HostInputs(self.root, self.machine, "")

        def find_ours(host: Host) -> None:
            wants = [*host.list_entries(bare), *([bare.build_rules_entry(file)] if (file := host.rules_file) else [])]
            skills = sorted(resolve_path(host.linked_skills).glob("*"))
            ours = [skill for skill in skills if skill.is_symlink() or os.path.isfile(skill / COPY_MARK)]
            wants += [DesiredEntry(skill, None) for skill in ours]
            prompts = (path for form in host.prompt_formats for path in form.list_generated())
            wants += [DesiredEntry(path, None, is_marked=True) for path in prompts]
            wanted = {self._get_ledger_key(desired): (desired, [host.name]) for desired in wants}
            found.update(self._find_unrecorded(wanted))

        for host in HOSTS.values():
            if host.home.is_dir():
                self._try([host.name], find_ours, host)
        self._remove_entries(found | ledger["entries"], ())
        self._put_back_originals(HOSTS, ledger.get("homes", {}))
        self._write_ledger(ledger.get("homes", {}), self._prune_folders(ledger["folders"], first_step))

    def _put_back_originals(self, names: Collection[str], homes: dict[str, str]) -> None:
        """Give these hosts, which we leave, the person's own commands, subagents, skills and files of rules again."""
        for name in names:
            host, home = HOSTS[name], Path(homes.get(name, HOSTS[name].home))
            self._try([name], put_back_prompts, host, home, self.changes)
            self._try([name], put_back_skills, host, home, self.staying, self.changes)
            if name in self.left:  # These originals are kept, so they would otherwise come back each time.
                self._try([name], put_back_more_rules, host, home, self.machine, self.changes)
                self._try([name], note_other_originals, host, self.root, self.machine, self.changes)

    def _add_load_checks(self, wanted: _Wanted, first_step: int) -> None:
        """Add a check for each host in which these steps write a hook or the entry of an MCP server."""
        steps = [step for step in self.changes.steps[first_step:] if isinstance(step, ManagedSectionStep)]
        written, servers = {_build_key(step.path, step.part.describe()) for step in steps}, dict[str, list[str]]()
        for key, (desired, hosts) in wanted.items():
            if (desired.server or desired.is_hook) and key in written:
                servers.setdefault(hosts[0], []).extend(filter(None, [desired.server]))
        for name, names in servers.items():
            summary = f"check that {HOSTS[name].title} can load our entries"
            self.changes.steps.append(LoadCheck(summary, lambda: None, host=HOSTS[name], servers=tuple(names)))

    def _add_line_checks(self, wanted: _Wanted, old: dict[str, Json]) -> None:
        """Add a trial of each new hook line that Windows's shells might misread, as that would block its host."""
        new = (key for key, entry in self.entries.items() if entry["value"] != old.get(key, {}).get("value"))
        for name in dict.fromkeys(wanted[key][1][0] for key in new if key in wanted and wanted[key][0].is_hook):
            if find_hook_shell((host := HOSTS[name]).windows_shells):
                trial = partial(require_line_to_start, host, HostInputs(self.root, self.machine, ""))
                self.changes.steps.append(PreconditionStep(f"check that {host.title} can start the guard", trial))

    def _remove_entries(self, entries: dict[str, Json], skipped_hosts: Collection[str]) -> None:
        """Remove these entries, except those of `skipped_hosts`. What stays is kept in the ledger."""
        # Hooks first and limits last; otherwise the latest first, so that what the first entry made goes last.
        latest_first = [*entries.items()][::-1]
        for key, entry in sorted(latest_first, key=lambda pair: (not pair[1]["is_hook"], "limits" in pair[1])):
            if (entry["hosts"], entry.get("limits")) in self.edited_servers:
                continue  # The server stays, so its limits must.
            if set(entry["hosts"]) & set(skipped_hosts) or not self._try(entry["hosts"], self._remove_entry, entry):
                self.entries[key] = entry

    def _write_ledger(self, homes: dict[str, str], folders: list[str]) -> None:
        where: Json = {"root": str(self.root.path), "home": _get_user_home(), "homes": homes}
        where |= {"withheld": list(self.withheld)} if self.withheld else {}
        ledger = json.dumps(where | {"entries": self.entries, "folders": folders}, indent=1)
        if self.entries:
            self.changes.write_private(get_ledger_file(self.machine), ledger.encode(), show=False)
        else:
            self.changes.delete(get_ledger_file(self.machine), private=True, show=False)

    def _find_unrecorded(self, wanted: _Wanted) -> dict[str, Json]:
        """Return ledger entries for what is clearly ours but unrecorded, as after copying dotfiles to a new machine."""
        entries = {}
        for key, (desired, hosts) in wanted.items():
            found = self._read_value(desired)
            # Such as the permission for our tools. A limit on a server is just as likely to be the person's.
            is_our_word = isinstance(found, str) and found == desired.value and not desired.limits
            if found is not None and (desired.is_marked or is_our_word or _is_recognised(desired, found)):
                entries[key] = self._build_record(desired, found) | {"hosts": hosts, "value": _hash_value(found)}
        return entries

    def _get_ledger_key(self, desired: DesiredEntry) -> str:
        if desired.part:
            return _build_key(resolve_path(desired.path), desired.part.describe())
        return _build_key(self.changes.resolve(desired.path.parent) / desired.path.name, None)

    def _collect_desired(self, names: Collection[str]) -> tuple[_Wanted, set[str]]:
        """Return each desired entry with its hosts, by ledger key, and the hosts whose files cannot be read."""
        wanted: _Wanted = {}
        inputs = collect_inputs(self.root, self.machine, self.changes) if names else None

        def add_entries(name: str) -> None:
            for desired in list(list_desired(HOSTS[name], inputs)) if inputs else ():
                wanted.setdefault(self._get_ledger_key(desired), (desired, []))[1].append(name)

        unreadable = {name for name in names if not self._try([name], add_entries, name)}
        self.withheld |= describe_withheld(inputs) | describe_left_out(inputs) if inputs else {}
        return wanted, unreadable

    def _try(self, hosts: Collection[str], work: Any, *arguments: Any) -> bool:
        """Call `work` and return whether it succeeded. A failure is a note, unless one of `hosts` was asked for."""
        try:
            work(*arguments)
        except (FoundationError, OSError) as error:
            trouble = to_user_error(error)
            self.troubles |= dict.fromkeys(hosts, trouble)
            if set(hosts) & set(self.asked_for):
                raise
            self.changes.add_note(f"{', '.join(hosts)} is not up to date. {trouble.message} {trouble.hint}")
            return False
        return True

    def _put_entry(self, key: str, desired: DesiredEntry, hosts: list[str], entry: Json | None) -> None:
        """Write one entry and record it, unless the person's own value or edit is in its place."""
        if desired.is_frozen:
            self.entries |= {key: entry} if entry else {}
            return
        own_keys, old_keys = getattr(desired.part, "keys", ()), (entry["part"] or {}).get("keys", ()) if entry else ()
        if own_keys and isinstance(desired.part, JsonEntry | TomlTable):
            # This write also covers the keys that we no longer set.
            desired = replace(desired, part=replace(desired.part, keys=tuple(dict.fromkeys([*old_keys, *own_keys]))))
        found, target = self._read_value(desired), _hash_value(desired.value)
        if desired.is_offer and entry and found is None and not self.force:
            self.entries[key] = entry
            return
        is_ours = entry is not None and (_hash_value(found) == target or _is_as_written(found, entry, desired))
        is_ours |= found == {} and isinstance(desired.part, TomlTable)  # Codex does not start with such a table.
        if desired.needs_trust and found not in (None, desired.value):
            if (
                entry
                and is_ours
                and self.in_passing
                and _list_hook_commands(found) == _list_hook_commands(desired.value)
            ):
                self.entries[key] = entry  # It still runs, but an unnoticed change would cost it its trust.
                return
            if is_ours or self.force or not entry:
                self.changes.add_note(HOSTS[hosts[0]].trust_note)
        if found is not None and not (is_ours or desired.replaces):
            if entry is None and not (desired.is_marked or _is_recognised(desired, found)):
                if _hash_value(found) != target and (set(hosts) & set(self.asked_for) or not self.has_ledger):
                    self.changes.add_note(f"The {desired.label} {STAYS_IN_PLACE}; see `foundation import`")
                return
            if entry and not self.force:
                hint = f"Move your edit into GLOBAL, then run `foundation host connect {hosts[0]} --force`."
                raise Refused(f"Our {desired.label} was edited by hand, and is kept.", hint=hint, code="conflict")
            refuse_secret(json.dumps(found) if desired.part else "", f"the {desired.label}")
        new = entry or self._build_record(desired, found)
        if entry and desired.replaces and not is_ours:
            new = entry | {"was": found}  # The person has changed their value since.
        covering = _set_keys(new, getattr(desired.part, "keys", ()))
        written = self._write_value(desired.path, covering, found, desired.value)
        self.entries[key] = _set_keys(new, own_keys) | {"hosts": hosts, "value": _hash_value(written)}

    def _build_record(self, desired: DesiredEntry, found: Any) -> Json:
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

    def _remove_entry(self, entry: Json) -> None:
        """Remove one recorded entry, and put back the person's earlier value if there was one."""
        desired = DesiredEntry(Path(entry["path"]), None, entry["part"] and load_section(entry["part"]))
        found = self._read_value(desired)
        # A hook that is left behind blocks its host once we are gone, so it goes even if it was edited.
        is_forced = entry["is_hook"] or (self.force and "is_offer" not in entry)
        if _hash_value(found) == entry["value"] or (found is not None and is_forced):
            self.left |= (leaving := set(entry["hosts"]).difference(self.staying))
            if isinstance(desired.part, RulesBlock) and leaving == set(entry["hosts"]):
                # While our block is still there, so that the file keeps its mode, encoding and line ends.
                self._try(leaving, put_back_rules, desired.path, leaving, self.machine, self.changes)
            self._write_value(desired.path, entry, found, entry["was"])
        elif found is not None and "is_offer" not in entry:
            self.changes.add_note(f"What we wrote in {display_path(desired.path)} was edited by hand, and stays")
            self.edited_servers += [(entry["hosts"], name) for name in _list_server_names([entry])]

    def _read_value(self, desired: DesiredEntry) -> Any:
        """Return what is in an entry's place once the changes so far are made, or None."""
        if desired.part:
            return self.changes.read_section(resolve_path(desired.path), desired.part)
        state, data = self.changes.read_version(desired.path)
        if state is None or state.kind == "link":
            return state and Path(state.content)
        return self.changes.read_tree(desired.path) if state.kind == "folder" else data.decode("utf-8", "replace")

    def _write_value(self, path: Path, entry: Json, found: Any, value: Any) -> Any:
        """Write or delete a value, and return what will be there.

        A link stays a link and a copy stays a copy, as a swap could write through the link.
        """
        changes = self.changes
        if entry["part"]:
            changes.write_section(path, load_section(entry["part"]), value, lasting=entry["lasting"])
        elif isinstance(found, dict) or (found is None and isinstance(value, dict)):
            value = changes.read_tree(value) if isinstance(value, Path) else value
            if value and value != found:  # An earlier version's copy has no mark, and is up to date all the same.
                value = mark_copy(path.name, value)
            changes.write_tree(path, value or {}, show=False)
        elif value is None:
            changes.delete(path, private=self.machine.owns(path))
        elif isinstance(value, str) and self.machine.owns(path):
            changes.write_private(path, value.encode())
        elif isinstance(value, str) and found is None and path.is_symlink():
            # The plan has moved this link away, and the file that it leads to is the person's.
            new = FileState("file", hash_bytes(value.encode()), 0o644), value.encode()
            changes.add_change(path, changes.read_version(path), new)
        elif isinstance(value, str):
            changes.write_text(path, value)
        elif isinstance(value, Path):
            changes.make_folder(path.parent)
            changes.add_change(path, changes.read_version(path), (FileState("link", str(value)), b""))
        else:
            return found
        return value

    def _prune_folders(self, made: list[str], first_step: int) -> list[str]:
        """Remove the empty folders that we made and no longer need, and return those that are still in use."""
        steps = [step for step in self.changes.steps[first_step:] if isinstance(step, FileChange)]
        made = sorted({*made, *(str(step.path) for step in steps if step.after and step.after.kind == "folder")})
        parents = {Path(entry["path"]).parent for entry in self.entries.values()}
        paths = [str(resolve_path(parent)) + os.sep for parent in parents]
        needed = [folder for folder in made if any(path.startswith(folder + os.sep) for path in paths)]
        for folder in reversed(made):
            if folder not in needed and not any(folder.startswith(entry["path"]) for entry in self.entries.values()):
                self.changes.remove_if_empty(Path(folder))
        return needed


def _set_keys(entry: Json, keys: Collection[str]) -> Json:
    """Return a ledger entry whose section covers these keys, or the entry itself if there are none."""
    return entry | {"part": entry["part"] | {"keys": list(keys)}} if keys else entry


def _is_as_written(found: Any, entry: Json, desired: DesiredEntry) -> bool:
    """Return whether `found` is what we wrote, but for keys that the person has set just as we now would."""
    if (keys := (entry["part"] or {}).get("keys")) and isinstance(found, dict):
        found = {key: value for key, value in found.items() if key in keys or value != desired.value.get(key)}
    return bool(_hash_value(found) == entry["value"])


def _list_hook_commands(hook: Json) -> list[str]:
    return [handler.get("command") for handler in hook["hooks"]]


def _hash_value(value: Any) -> str | None:
    """Return the digest by which the ledger recognises a value, a link or a folder's files."""
    if isinstance(value, dict) and any(isinstance(content, tuple) for content in value.values()):
        value = {name: hash_bytes(content.data) for name, content in value.items()}
    return None if value is None else hash_json(["link", str(value)] if isinstance(value, Path) else value)

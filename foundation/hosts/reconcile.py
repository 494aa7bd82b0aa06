"""Brings the hosts' files to what the connected hosts should have, changing only what we own.

Anything that is not in the ledger, or is no longer as we wrote it, is the person's: it stays, and the plan says so.
"""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from foundation.engine.changes import Changes
from foundation.engine.steps.file import FileState
from foundation.formats.managed import JsonEntry, RulesBlock, TomlTable, load_section
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS, collect_inputs, list_desired
from foundation.hosts.desired import DesiredEntry, HostInputs
from foundation.hosts.ledger import (
    Wanted,
    build_key,
    build_record,
    get_host_home,
    hash_value,
    is_as_written,
    list_server_names,
    prune_folders,
    read_ledger,
    set_keys,
    write_ledger,
)
from foundation.hosts.load_check import build_load_checks
from foundation.hosts.originals import Originals, put_back_rules
from foundation.hosts.prompt_format import find_marked_name
from foundation.hosts.skill_entries import COPY_MARK, is_unedited_copy, mark_copy
from foundation.hosts.trial import build_line_trials
from foundation.hosts.withheld import describe_left_out, describe_withheld
from foundation.system.disk import hash_bytes
from foundation.system.errors import FoundationError, Refused, to_user_error
from foundation.system.json_types import Json
from foundation.system.paths import display_path, resolve_path
from foundation.system.secret_scan import refuse_secret
from foundation.workspace.machine import Machine
from foundation.workspace.root import SKILLS, Root
from foundation.workspace.settings import load_settings

STAYS_IN_PLACE = "is your own, and stays in place of ours"


def _is_recognised(desired: DesiredEntry, found: Any) -> bool:
    """Return whether `found` is ours on sight: a generated prompt, a skill's copy, or a link to any root's skill."""
    if isinstance(found, dict) and not desired.part:
        return is_unedited_copy(desired.path.name, found)
    if isinstance(found, Path):
        return found == desired.value or found.parts[-4:-1] == ("GLOBAL", *SKILLS.parts)
    name = None if desired.part else find_marked_name(desired.value)
    return name is not None and name == find_marked_name(found)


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
        if read_ledger(self.machine).get("root", str(self.root.path)) == str(self.root.path):
            self.in_passing = True
            self.run()

    def run(self) -> None:
        """Write what the connected hosts should have, remove our other entries, and update the ledger."""
        ledger = read_ledger(self.machine)
        self.has_ledger = bool(ledger["entries"])
        names, homes = load_settings(self.root).hosts, ledger.get("homes", {})
        self.staying = names
        # A shell with another folder for a host must not move our entries there, leaving the usual one unguarded.
        moved = {name for name in names if homes.get(name, get_host_home(name)) != get_host_home(name)}
        elsewhere = moved.difference(self.asked_for)
        first_step, old = len(self.changes.steps), dict(ledger["entries"])
        wanted, unreadable = self._collect_desired([name for name in names if name not in elsewhere])
        unreadable |= elsewhere
        for note, host in self.withheld.items():
            if host in self.asked_for or note not in ledger.get("withheld", ()):
                self.changes.add_note(note)
        is_recorded = any(HOSTS[name].is_recorded for name in names if name not in homes)
        if is_recorded and load_settings(self.root).memory.sessions:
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
        self.changes.steps += build_load_checks(wanted, self.changes.steps[first_step:])
        self.changes.steps += build_line_trials(wanted, old, self.entries, HostInputs(self.root, self.machine, ""))
        self._put_back_originals([name for name in HOSTS if name in {*homes, *self.asked_for} - {*names}], homes)
        homes = {name: homes[name] if name in elsewhere else get_host_home(name) for name in names}
        self._finish(homes, ledger["folders"], first_step)

    def remove_all(self) -> None:
        """Take all of ours out of every host. It needs nothing from the root, which may be damaged or gone."""
        ledger, first_step, found = read_ledger(self.machine), len(self.changes.steps), {}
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
        self._finish(ledger.get("homes", {}), ledger["folders"], first_step)

    def _put_back_originals(self, names: Collection[str], homes: dict[str, str]) -> None:
        for name in names:
            home = Path(homes.get(name, HOSTS[name].home))
            originals = Originals(HOSTS[name], home, self.root, self.machine, self.changes)
            for put_back in originals.list_work(self.staying, is_leaving_now=name in self.left):
                self._try([name], put_back)

    def _finish(self, homes: dict[str, str], made: list[str], first_step: int) -> None:
        """Remove the folders that we made and no longer need, and write the ledger."""
        folders = prune_folders(made, self.entries, self.changes, first_step)
        write_ledger(self.root, self.machine, self.changes, self.entries, homes, folders, self.withheld)

    def _remove_entries(self, entries: dict[str, Json], skipped_hosts: Collection[str]) -> None:
        """Remove these entries, except those of `skipped_hosts`. What stays is kept in the ledger."""
        # Hooks first and limits last; otherwise the latest first, so that what the first entry made goes last.
        latest_first = [*entries.items()][::-1]
        for key, entry in sorted(latest_first, key=lambda pair: (not pair[1]["is_hook"], "limits" in pair[1])):
            if (entry["hosts"], entry.get("limits")) in self.edited_servers:
                continue  # The server stays, so its limits must.
            if set(entry["hosts"]) & set(skipped_hosts) or not self._try(entry["hosts"], self._remove_entry, entry):
                self.entries[key] = entry

    def _find_unrecorded(self, wanted: Wanted) -> dict[str, Json]:
        """Return ledger entries for what is clearly ours but unrecorded, as after copying dotfiles to a new machine."""
        entries = {}
        for key, (desired, hosts) in wanted.items():
            found = self._read_value(desired)
            # Such as the permission for our tools. A limit on a server is just as likely to be the person's.
            is_our_word = isinstance(found, str) and found == desired.value and not desired.limits
            if found is not None and (desired.is_marked or is_our_word or _is_recognised(desired, found)):
                entries[key] = build_record(desired, found) | {"hosts": hosts, "value": hash_value(found)}
        return entries

    def _get_ledger_key(self, desired: DesiredEntry) -> str:
        if desired.part:
            return build_key(resolve_path(desired.path), desired.part.describe())
        return build_key(self.changes.resolve(desired.path.parent) / desired.path.name, None)

    def _collect_desired(self, names: Collection[str]) -> tuple[Wanted, set[str]]:
        """Return each desired entry with its hosts, by ledger key, and the hosts whose files cannot be read."""
        wanted: Wanted = {}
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
        found, target = self._read_value(desired), hash_value(desired.value)
        if desired.is_offer and entry and found is None and not self.force:
            self.entries[key] = entry
            return
        is_ours = entry is not None and (hash_value(found) == target or is_as_written(found, entry, desired))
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
                if hash_value(found) != target and (set(hosts) & set(self.asked_for) or not self.has_ledger):
                    self.changes.add_note(f"The {desired.label} {STAYS_IN_PLACE}; see `foundation import`")
                return
            if entry and not self.force:
                hint = f"Move your edit into GLOBAL, then run `foundation host connect {hosts[0]} --force`."
                raise Refused(f"Our {desired.label} was edited by hand, and is kept.", hint=hint, code="conflict")
            refuse_secret(json.dumps(found) if desired.part else "", f"the {desired.label}")
        new = entry or build_record(desired, found)
        if entry and desired.replaces and not is_ours:
            new = entry | {"was": found}  # The person has changed their value since.
        covering = set_keys(new, getattr(desired.part, "keys", ()))
        written = self._write_value(desired.path, covering, found, desired.value)
        self.entries[key] = set_keys(new, own_keys) | {"hosts": hosts, "value": hash_value(written)}

    def _remove_entry(self, entry: Json) -> None:
        """Remove one recorded entry, and put back the person's earlier value if there was one."""
        desired = DesiredEntry(Path(entry["path"]), None, entry["part"] and load_section(entry["part"]))
        found = self._read_value(desired)
        # A hook that is left behind blocks its host once we are gone, so it goes even if it was edited.
        is_forced = entry["is_hook"] or (self.force and "is_offer" not in entry)
        if hash_value(found) == entry["value"] or (found is not None and is_forced):
            self.left |= (leaving := set(entry["hosts"]).difference(self.staying))
            if isinstance(desired.part, RulesBlock) and leaving == set(entry["hosts"]):
                # While our block is still there, so that the file keeps its mode, encoding and line ends.
                self._try(leaving, put_back_rules, desired.path, leaving, self.machine, self.changes)
            self._write_value(desired.path, entry, found, entry["was"])
        elif found is not None and "is_offer" not in entry:
            self.changes.add_note(f"What we wrote in {display_path(desired.path)} was edited by hand, and stays")
            self.edited_servers += [(entry["hosts"], name) for name in list_server_names([entry])]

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


def _list_hook_commands(hook: Json) -> list[str]:
    return [handler.get("command") for handler in hook["hooks"]]

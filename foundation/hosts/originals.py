"""Gives a host that we leave the rules and skills that `import` moved out of it on this machine."""

import contextlib
from collections.abc import Collection
from itertools import count, takewhile
from pathlib import Path

from foundation.engine.changes import Changes
from foundation.formats.managed import OutsideBlock
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS
from foundation.hosts.kept_settings import get_kept_folder
from foundation.hosts.prompt_entries import get_aside_folder, move_back
from foundation.system.errors import FoundationError
from foundation.system.paths import display_path, resolve_path
from foundation.system.text import read_text
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root


def put_back_rules(file: Path, names: Collection[str], machine: Machine, changes: Changes) -> None:
    """Plan to write the person's rules into the file of these hosts again, before any that they have added since."""
    file = resolve_path(file)
    # Hosts may share one file through a link, and only the first of them has its original.
    hosts = [one for one in HOSTS.values() if one.name in names or resolve_path(one.home / one.rules_name) == file]
    text = present = "".join(changes.read_section(file, OutsideBlock()) or ())
    for original in reversed([one for host in hosts for one in _list_originals(host, machine.originals / host.name)]):
        if (rules := read_text(original)).strip() not in text:
            text = rules + ("\n" if text and not rules.endswith("\n") else "") + text
    if text != present:
        changes.write_section(file, OutsideBlock(), [text, ""])


def _list_originals(host: Host, kept: Path) -> list[Path]:
    """List what each import took from the host's main file of rules, the earliest first."""
    if not host.rules_name:
        return []
    first = kept / host.rules_name
    files = (first.with_stem(f"{first.stem}-{number}") if number > 1 else first for number in count(1))
    return list(takewhile(Path.is_file, files))


def put_back_more_rules(host: Host, home: Path, machine: Machine, changes: Changes) -> None:
    """Plan to write the host's other files of rules again, where their places are free."""
    kept, seen = machine.originals / host.name, set[bytes]()
    for original in _list_more_originals(host, kept):
        place, data = home / original.relative_to(kept), original.read_bytes()
        if data not in seen and changes.read_version(place)[0] is None:
            changes.write(place, data)
        seen.add(data)


def _list_more_originals(host: Host, kept: Path) -> list[Path]:
    # A file that was imported twice is kept twice, the second time under a longer name.
    return sorted(kept.glob(host.more_rules) if host.more_rules else (), key=lambda one: (len(one.name), one))


def note_other_originals(host: Host, root: Root, machine: Machine, changes: Changes) -> None:
    """Say where the imported rules are that do not go back, as this machine has no record of having had them."""

    def read_all(kept: Path) -> set[str]:
        return set(map(read_text, [*_list_originals(host, kept), *_list_more_originals(host, kept)]))

    with contextlib.suppress(FoundationError, OSError):  # A damaged root must not keep us from leaving a host.
        if read_all(shared := get_kept_folder(root, host)) - read_all(machine.originals / host.name):
            which = "Rules that were imported on another device, or by an earlier version,"
            changes.add_note(f"{which} are not put back. They are in {display_path(shared)}")


def put_back_skills(host: Host, home: Path, staying: Collection[str], changes: Changes) -> None:
    """Plan to move the person's skills back, except into a folder from which a host that stays gets GLOBAL's."""
    in_use = {resolve_path(HOSTS[name].linked_skills) for name in staying}
    for folder in sorted({resolve_path(host.linked_skills), resolve_path(home / "skills")} - in_use):
        skills = sorted(get_aside_folder(folder).glob("[!.]*"))
        move_back([one for one in skills if changes.read_version(one)[0]], folder, changes)

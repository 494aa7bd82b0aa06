"""Gives a host that we leave what `import` moved out of it on this machine."""

import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path

from foundation.engine.changes import Changes
from foundation.formats.managed import OutsideBlock
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS
from foundation.hosts.kept_settings import get_kept_folder
from foundation.hosts.prompt_entries import get_aside_folder
from foundation.hosts.prompt_format import list_files
from foundation.system.errors import FoundationError
from foundation.system.paths import display_path, resolve_path
from foundation.system.text import read_text
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root


@dataclass(frozen=True)
class Originals:
    """Plans the return of one host's originals, apart from its main file of rules."""

    host: Host
    home: Path  # The host's folder.
    root: Root
    machine: Machine
    changes: Changes

    def list_work(self, staying: Collection[str], *, is_leaving_now: bool) -> list[Callable[[], None]]:
        """List a function for each kind of original, so that a failure of one need not stop the others."""
        work: list[Callable[[], None]] = [self._put_back_prompts, partial(self._put_back_skills, staying)]
        # The copies of rules are kept, so they would otherwise come back each time.
        return [*work, self._put_back_more_rules, self._note_other_rules] if is_leaving_now else work

    def _put_back_prompts(self) -> None:
        """Plan to move the person's commands and subagents back to where `import` found them, if that is free."""
        for folder in [folder for form in self.host.prompt_formats for folder in form.list_source_folders(self.home)]:
            _move_back(list_files(get_aside_folder(folder)), folder, self.changes)

    def _put_back_skills(self, staying: Collection[str]) -> None:
        """Plan to move the person's skills back, except into a folder from which a host that stays gets GLOBAL's."""
        in_use = {resolve_path(HOSTS[name].linked_skills) for name in staying}
        for folder in sorted({resolve_path(self.host.linked_skills), resolve_path(self.home / "skills")} - in_use):
            skills = sorted(get_aside_folder(folder).glob("[!.]*"))
            _move_back([one for one in skills if self.changes.read_version(one)[0]], folder, self.changes)

    def _put_back_more_rules(self) -> None:
        """Plan to write the host's other files of rules again, where their places are free."""
        kept, seen = self.machine.originals / self.host.name, set[bytes]()
        for original in _list_more_originals(self.host, kept):
            place, data = self.home / original.relative_to(kept), original.read_bytes()
            if data not in seen and self.changes.read_version(place)[0] is None:
                self.changes.write(place, data)
            seen.add(data)

    def _note_other_rules(self) -> None:
        """Say where the imported rules are that do not go back, as this machine has no record of having had them."""
        shared, own = get_kept_folder(self.root, self.host), self.machine.originals / self.host.name
        with contextlib.suppress(FoundationError, OSError):  # A damaged root must not keep us from leaving a host.
            if self._read_rules(shared) - self._read_rules(own):
                which = "Rules that were imported on another device, or by an earlier version,"
                self.changes.add_note(f"{which} are not put back. They are in {display_path(shared)}")

    def _read_rules(self, kept: Path) -> set[str]:
        return set(map(read_text, [*_list_originals(self.host, kept), *_list_more_originals(self.host, kept)]))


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


def _list_more_originals(host: Host, kept: Path) -> list[Path]:
    # A file that was imported twice is kept twice, the second time under a longer name.
    return sorted(kept.glob(host.more_rules) if host.more_rules else (), key=lambda one: (len(one.name), one))


def _move_back(originals: list[Path], folder: Path, changes: Changes) -> None:
    """Plan to move originals that were set aside into `folder` again, each if its place is free."""
    aside = get_aside_folder(folder)
    for path in originals:
        if changes.read_version(place := folder / path.relative_to(aside))[0] is None:
            changes.move(path, place)
        else:
            changes.add_note(f"The original of {display_path(place)} stays in {display_path(aside)}")
    for emptied in sorted({one for path in originals for one in path.parents if one.is_relative_to(aside)})[::-1]:
        changes.remove_if_empty(emptied)

"""Merges the remote's commit into a namespace's files: first what was forgotten or made private, then the rest."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from foundation.formats.merge import Side
from foundation.memory.entry import Entry, list_entry_ids, make_id
from foundation.memory.erase import erase_after_merge, find_newly_forgotten, read_tombstones
from foundation.memory.make_private import (
    list_private_ids,
    make_private,
    move_private_entries,
    parse_made_private,
    read_made_private,
)
from foundation.memory.markdown_format import format_entry, parse_entries
from foundation.memory.merge import MergeConflict, find_rewordings, merge_entries, merge_lines
from foundation.memory.search.open_indexes import OpenIndexes
from foundation.memory.store import ARCHIVE, LEDGER, MARKDOWN, TOMBSTONES, MemoryStore
from foundation.sync.edits import find_edited_in_place, find_successors, keep_private_copy
from foundation.sync.history import PLACEHOLDERS, History, find_shared_commit
from foundation.system.errors import Refused
from foundation.system.git import format_git_command, read_head_commit
from foundation.system.paths import quote_word
from foundation.system.text import decode
from foundation.workspace.clone import LINK, list_changed_files, list_commit_files, read_commit_files

CONFLICTS = f"{ARCHIVE}conflicts.md"

_LISTS = (TOMBSTONES, LEDGER)


def is_synced(name: str) -> bool:
    """Tell whether a file of a namespace is synced: Markdown that is not private or hidden, and the two lists."""
    is_hidden = any(part.startswith(".") for part in name.split("/")) or name.lower().startswith("private/")
    return name in _LISTS or (name.endswith(MARKDOWN) and not is_hidden and name != PLACEHOLDERS)


@dataclass
class Incoming:
    """The merge of one remote commit into a namespace. A withdrawn entry is one that was forgotten or made private."""

    store: MemoryStore
    theirs: str
    address: str
    keep: Side | None
    indexes: OpenIndexes
    kept_edits: set[str]  # Gets the ids of the edits of withdrawn entries, which are made private.

    def apply(self) -> None:
        """Merge the commit into the files. The caller holds the lock. It can be run again after a crash."""
        folder = self.store.folder
        base = find_shared_commit(folder, read_head_commit(folder), self.theirs)
        changed = list_changed_files(list_commit_files(folder, base), list_commit_files(folder, self.theirs))
        new = self._read_files(self.theirs, [*changed, *_LISTS])
        names = [name for name in changed if name in new and name not in _LISTS]
        arriving = [entry for name in names for entry in self._parse_entries(name, new[name])]
        known, here = read_tombstones(self.store).keys(), self.store.read_text(TOMBSTONES)
        unsent = find_newly_forgotten(here, new.get(TOMBSTONES, ""))
        forgotten = find_newly_forgotten(new.get(TOMBSTONES, ""), here)
        old = self._read_files(base, names) if base else self._guess_base(names, new)
        hidden_here, hidden_there = list_private_ids(self.store, self.indexes), parse_made_private(new.get(LEDGER, ""))
        # What one device edited while the other withdrew it may neither leave nor be lost.
        mine = {name: self.store.read_text(name) for name in old}
        withdrawn_there = forgotten | (hidden_there - read_made_private(self.store))
        withdrawn_here = unsent | (hidden_here - hidden_there)
        reworded_here = self._find_rewordings(old, mine, withdrawn_there) + self._find_corrections_here(withdrawn_there)
        reworded_there = self._find_rewordings(old, new, withdrawn_here)
        reworded_there += self._find_corrections_there(arriving, withdrawn_here)
        self._keep_edited_in_place(old, mine, forgotten)
        self._keep_edited_in_place(old, new, unsent)
        self._apply_withdrawals(forgotten, new, reworded_here)
        versions = {name: (old.get(name, ""), self.store.read_text(name), new[name]) for name in names}
        merged = self._merge_files(versions, known)
        # The other device had not yet heard of these. A line that is here was typed again on purpose.
        stale = self._match_ids(arriving, unsent)
        with erase_after_merge(stale and stale - {entry.id for entry in self._list_local_entries()}, self.indexes):
            for name, text in merged.items():
                self.store.replace(name, text)
        self._make_private(reworded_there)

    def _find_rewordings(self, old: dict[str, str], side: dict[str, str], withdrawn: set[str]) -> list[str]:
        """Return the ids of the lines in `side` that reword a withdrawn line of `old`."""

        def is_withdrawn(entry: Entry) -> bool:
            return bool(self._match_ids([entry], withdrawn))

        found = []
        for name in [name for name in old if withdrawn and old[name] != side[name]]:
            found += find_rewordings(old[name], side[name], self.store.get_defaults(name), is_withdrawn)
        return found

    def _find_corrections_here(self, withdrawn: set[str]) -> list[str]:
        """Return the ids of the shared entries here that supersede a withdrawn one, and that the remote lacks."""
        if not withdrawn:
            return []
        entries = [one.entry for one in self.indexes.select([self.store])]
        return find_successors(entries, withdrawn, History(self.store).find_ids([self.theirs], "--no-walk"))

    def _find_corrections_there(self, arriving: list[Entry], withdrawn: set[str]) -> list[str]:
        """Return the ids of the arriving entries that supersede a withdrawn one, and that are new here."""
        if not (withdrawn and any("supersedes" in entry.more for entry in arriving)):
            return []
        return find_successors(arriving, withdrawn, {entry.id for entry in self._list_local_entries()})

    def _keep_edited_in_place(self, old: dict[str, str], side: dict[str, str], forgotten: set[str]) -> None:
        """Keep privately the entries that were reworded under a forgotten id, before that id is erased."""
        for name in [name for name in old if forgotten and old[name] != side[name]]:
            base, edited = (self._parse_entries(name, texts[name]) for texts in (old, side))
            for entry in find_edited_in_place(base, edited, forgotten):
                self.kept_edits.update(filter(None, [keep_private_copy(entry, self.store, name, forgotten)]))
                self.indexes.mark_stale()

    def _apply_withdrawals(self, forgotten: set[str], new: dict[str, str], reworded: list[str]) -> None:
        """Erase and hide what other devices have withdrawn. This must not wait for a conflict to be resolved."""
        to_erase = forgotten and forgotten | self._match_ids(self._list_local_entries(), forgotten)
        typed_again = to_erase and History(self.store).find_ids([self.theirs], "--no-walk")
        with erase_after_merge(to_erase - typed_again, self.indexes):
            for name in [name for name in _LISTS if new.get(name)]:
                self.store.replace(name, merge_lines(self.store.read_text(name), new[name]))
        self._make_private(reworded)

    def _make_private(self, also: list[str]) -> None:
        """Make private the entries that the ledger lists as such, and those in `also`."""
        if marked := read_made_private(self.store).union(also):
            shared = [one.entry for one in self.indexes.select([self.store])]
            make_private(self._match_ids(shared, marked), self.indexes)
        if also:
            self.kept_edits |= {one.entry.id for one in self.indexes.select([self.store.private]) if one.is_live} & {
                *also
            }
        move_private_entries(self.store, self.indexes)

    def _merge_files(self, versions: dict[str, tuple[str, str, str]], known: Collection[str]) -> dict[str, str]:
        """Return the new text of each file. Raise if there is a conflict and no side was chosen."""
        merged: dict[str, str] = {}
        conflicts: list[tuple[str, MergeConflict]] = []
        forgotten, private = read_tombstones(self.store), list_private_ids(self.store, self.indexes)
        for name, (base, mine, theirs) in versions.items():
            if base == mine and not any(own in theirs for own in known):
                merged[name] = theirs
            else:
                defaults = self.store.get_defaults(name)
                merged[name], found = merge_entries((base, mine, theirs), defaults, forgotten, private, self.keep)
                conflicts += [(name, conflict) for conflict in found]
        if losers := self._find_losers(conflicts):
            archived = merged.get(CONFLICTS, self.store.read_text(CONFLICTS))
            merged[CONFLICTS] = archived + "".join(map(format_entry, losers))
        return merged

    def _guess_base(self, names: list[str], new: dict[str, str]) -> dict[str, str]:
        """Make up a merge base for a restored device, so that its stale entries lose to later ones.

        It has only the entries that the other side has since edited or archived, so no entry can be lost through it.
        """
        mine = {name: self.store.read_text(name) for name in self.store.list_stamps()}
        archived_here, archived_there = (
            {entry.id for name in side if name.startswith(ARCHIVE) for entry in self._parse_entries(name, side[name])}
            for side in (mine, new)
        )
        base = {}
        for name in [name for name in names if name in mine and not name.startswith(ARCHIVE)]:
            ours, other = ({entry.id: entry for entry in self._parse_entries(name, side[name])} for side in (mine, new))
            edited = {own for own in ours.keys() & other.keys() if ours[own] != other[own]}
            outdated = {own for own in edited if format_entry(ours[own]) in self._pushed_versions}
            outdated |= archived_there - other.keys()
            stale = [entry for own, entry in ours.items() if own in outdated]
            stale += [entry for own, entry in other.items() if own not in ours and own in archived_here]
            base[name] = "".join(map(format_entry, stale))
        return base

    @cached_property
    def _pushed_versions(self) -> set[str]:
        return set(map(format_entry, History(self.store).find_entries(self.theirs)))

    def _find_losers(self, conflicts: list[tuple[str, MergeConflict]]) -> list[Entry]:
        """Return the entries that lose their conflicts, to be archived, or raise if no side was chosen.

        The error names only ids, as it goes into the audit log.
        """
        if conflicts and self.keep is None:
            name, (mine, theirs) = conflicts[0]
            here, there = (entry.id if entry else "a deletion" for entry in (mine, theirs))
            message = f"Both devices changed {self.store.namespace}/{name}: {here} here and {there} there."
            command = f"{format_git_command(self.store.folder)} show {self.theirs[:12]}:{quote_word(name)}"
            hint = f"`{command}` shows the other side. Resolve it with --keep mine or --keep theirs; "
            hint += "the side that loses is archived."
            raise Refused(f"{message} Both sides are kept as they are.", hint=hint, code="conflict")
        pairs = [conflict[::-1] if self.keep == "theirs" else conflict for _, conflict in conflicts]
        return [
            loser._replace(id=make_id(loser.id, loser.text), pinned=False, origins=(winner.id,) if winner else ())
            for winner, loser in pairs
            if loser
        ]

    def _read_files(self, commit: str, names: list[str]) -> dict[str, str]:
        """Return the text in a commit of each of these files that is synced. One that the commit lacks is empty."""
        files = list_commit_files(self.store.folder, commit)
        names = [name for name in names if is_synced(name) and not (name in files and files[name].mode == LINK)]
        contents = read_commit_files(self.store.folder, files, names)
        return {name: decode(contents.get(name, b""), f"{self.address}: {name}") for name in names}

    def _parse_entries(self, name: str, text: str) -> list[Entry]:
        return parse_entries(text, self.store.get_defaults(name))

    def _list_local_entries(self) -> list[Entry]:
        return [one.entry for one in self.indexes.select([self.store, self.store.private])]

    def _match_ids(self, entries: list[Entry], ids: set[str]) -> set[str]:
        """Return the ids of the entries whose id or text id is among `ids`."""
        return {entry.id for entry in entries if not ids.isdisjoint(list_entry_ids(entry, self.store.namespace))}

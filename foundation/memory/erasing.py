"""Removes entries down to the bytes. What was derived from them goes too, in whichever namespace it is."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from foundation.memory.entry import BY_CONSOLIDATION
from foundation.memory.index import Index, Stored
from foundation.memory.library import Library
from foundation.memory.shelf import LEDGER, TOMBSTONES, Shelf
from foundation.workspace import clock

_VOUCHED = "outlives"  # In the ledger: it was derived after its origin had been forgotten, and typed again.


def with_derived(ids: Iterable[str], library: Library, *, duplicates_too: bool = True) -> list[Stored]:
    indexes = library.fresh(library.reach.every_shelf())
    derived = [one for index in indexes for one in index.select("origins != ''")]
    found: dict[tuple[Shelf, int], Stored] = {}
    wanted, asked = set(ids), set[str]()
    while new := wanted - asked:
        asked |= new
        for stored in [one for index in indexes for one in index.having("id", new)]:
            found[stored.shelf, stored.row] = stored
            wanted |= _other_versions(
                stored,
                [index for index in indexes if duplicates_too and index.shelf.namespace == stored.shelf.namespace],
            )
        wanted |= {one.entry.id for one in derived if not new.isdisjoint(one.entry.origins)}
    return list(found.values())


def vouch_for_orphans(library: Library) -> None:
    """A forget takes all that was derived by then. So what is here before a merge came from a line typed again."""
    for one in _unvouched(library):
        one.shelf.append_text(LEDGER, f"{one.entry.id} {_VOUCHED}\n")


def orphans(library: Library) -> list[Stored]:
    """After a merge: what another device derived from an entry before it learnt that the entry was forgotten."""
    return with_derived([one.entry.id for one in _unvouched(library)], library, duplicates_too=False)


def _unvouched(library: Library) -> list[Stored]:
    indexes = library.fresh(library.reach.every_shelf())
    if not (forgotten := {own for index in indexes for own in tombstones(index.shelf)}):
        return []
    vouched = {own for index in indexes for own, word, *_ in index.shelf.lines(LEDGER) if word == _VOUCHED}
    derived = [one for index in indexes for one in index.select("origins != ''") if one.entry.id not in vouched]
    return [one for one in derived if not forgotten.isdisjoint(one.entry.origins)]


def _other_versions(stored: Stored, indexes: list[Index]) -> set[str]:
    """What says the same: a fact's earlier values, the log that a note was promoted from, and duplicates."""
    entry = stored.entry
    ids = {*entry.more.get("supersedes", "").split(","), *(entry.origins if entry.source == BY_CONSOLIDATION else ())}
    return ids - {""} | {one.entry.id for index in indexes for one in index.saying(entry)}


def erase(entries: Collection[Stored], library: Library) -> None:
    """The caller holds the lock. Tombstones come first, so that after a crash the same `forget` finishes the work."""
    for namespace in {one.shelf.namespace for one in entries}:
        shelf = library.reach.shelf(namespace)
        ids = {one.entry.id for one in entries if one.shelf.namespace == namespace} - tombstones(shelf).keys()
        add_tombstones(shelf, dict.fromkeys(ids, clock.stamp()))
    gone = {one.entry.id for one in entries}
    for shelf, file in {(one.shelf, one.file) for one in entries}:
        shelf.remove(file, gone)
        library.index(shelf).refresh([file])


def scrub(shelves: Iterable[Shelf], library: Library) -> None:
    """The index may also hold words of versions that were edited since, and a crash may have left half a file."""
    for index in library.fresh(shelves):
        index.scrub()
        for leftover in index.shelf.folder.rglob(".*.md.tmp"):
            leftover.unlink()


def tombstones(shelf: Shelf) -> dict[str, str]:
    """When each entry of a namespace was forgotten."""
    return {own: at for own, at, *_ in shelf.lines(TOMBSTONES)}


def tombstones_by_namespace(memory: Path) -> dict[str, dict[str, str]]:
    folders = sorted(filter(Path.is_dir, memory.glob("*")))
    return {folder.name: tombstones(Shelf(folder.name, folder)) for folder in folders}


def add_tombstones(shelf: Shelf, forgotten: Mapping[str, str]) -> None:
    if forgotten:
        shelf.append_text(TOMBSTONES, "".join(f"{own} {at}\n" for own, at in sorted(forgotten.items())))

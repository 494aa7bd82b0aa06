"""Finds what one device has edited while another forgot it or made it private.

Such an edit may repeat the withdrawn words, so it must not stay shared. It is also the person's work, so it must not be
lost. It is therefore made private, and the person is told.
"""

from collections.abc import Iterable, Iterator

from foundation.memory.entry import CURATED_KINDS, Entry, make_id, make_text_id, normalize_text
from foundation.memory.erase import read_tombstones
from foundation.memory.store import MemoryStore


def find_successors(entries: Iterable[Entry], withdrawn: set[str], seen: set[str]) -> list[str]:
    """Return the ids of the entries that supersede a withdrawn one, directly or through each other.

    Those in `seen` are left out: the device that withdrew it knew them, and let them stay.
    """
    earlier = {one.id: one.more.get("supersedes", "").split(",") for one in entries if one.id not in seen}
    reached = set(withdrawn)
    while new := {own for own, ids in earlier.items() if own not in reached and not reached.isdisjoint(ids)}:
        reached |= new
    return sorted(reached - withdrawn)


def find_edited_in_place(base: Iterable[Entry], side: Iterable[Entry], forgotten: set[str]) -> Iterator[Entry]:
    """Yield the notes and facts of `side` that have a forgotten id, but other words than they have in `base`."""
    before = {entry.id: normalize_text(entry.full_text) for entry in base if entry.id in forgotten}
    for entry in side:
        is_note_or_fact = entry.kind in ("note", "fact", *CURATED_KINDS)
        if is_note_or_fact and entry.id in before and before[entry.id] != normalize_text(entry.full_text):
            yield entry


def keep_private_copy(entry: Entry, store: MemoryStore, file: str, forgotten: set[str]) -> str | None:
    """Copy an edited entry to the private folder under a new id, and return that unless the edit was forgotten too."""
    gone = forgotten | read_tombstones(store).keys() | read_tombstones(store.private).keys()
    origins = tuple(own for own in entry.origins if own not in gone)  # It would be erased with a forgotten origin.
    copy = entry._replace(id=make_id(entry.id, entry.full_text), privacy="private", origins=origins)
    if not gone.isdisjoint((copy.id, make_text_id(copy, store.namespace))):
        return None
    if all(one.id != copy.id for one in store.private.read_entries(file)):
        store.private.append(file, [copy])
    return copy.id


def describe_kept_edit(entry_id: str, namespace: str) -> str:
    """Return the notice for an edit that was made private. It names only the id, as it may be stored."""
    return (
        f"{entry_id} in {namespace} was edited on one device while another forgot its earlier wording, or made that "
        f"private. The edit is kept, and is now private. `foundation memory get {entry_id}` shows it, and "
        f"`foundation memory forget {entry_id}` forgets it too."
    )

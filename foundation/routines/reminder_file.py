"""Reads and edits `reminders.md`. Reminders are entries of memory, so their text is private, synced and erased alike.

- `2027-03-14T09:30+08:00` Call the dentist <!-- id=m-3fa9c1d2e0ab ... kind=reminder device=laptop-1c9e04 -->
- `0 9 * * mon-fri` Stand up <!-- id=m-77b0c1d2e0ab ... kind=reminder device=laptop-1c9e04 name=stand-up -->
"""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

from foundation.memory.access import GLOBAL, PERSONAL
from foundation.memory.entry import Entry, normalize_text
from foundation.memory.markdown_format import parse_blocks
from foundation.memory.store import PRIVATE, MemoryStore
from foundation.memory.write import lock_memory
from foundation.routines.cron import parse_cron
from foundation.routines.item import Item
from foundation.routines.quiet import REMINDERS
from foundation.routines.times import parse_iso_time
from foundation.system.errors import BadFile, FoundationError, Invalid, to_user_error
from foundation.system.paths import resolve_path
from foundation.workspace.machine import Machine
from foundation.workspace.names import fold_name
from foundation.workspace.root import Root

_LINE = re.compile(r"`([^`]+)`\s*(\S.*)", re.DOTALL)
_FORM = "Write a reminder as - `2027-03-14T09:30` TEXT, or with a cron expression in place of the time."


def format_reminder(when: str, text: str) -> str:
    return f"`{when}` {text}"


def identify_reminder(item: Item, zone: ZoneInfo) -> object:
    """Return a value that is equal for two reminders if one repeats the other."""
    when = item.when if item.repeats else parse_iso_time(item.when, zone)
    return item.project, when, fold_name(item.name), normalize_text(item.text)


def list_stores(root: Root) -> list[MemoryStore]:
    """List the shared and private stores that have reminders."""
    shared = [MemoryStore(folder.name, folder) for folder in sorted(resolve_path(root.memory).glob("[!.]*"))]
    return [one for store in shared for one in (store, store.private) if (one.folder / REMINDERS).is_file()]


def get_project(store: MemoryStore) -> str | None:
    return None if store.namespace in (PERSONAL, GLOBAL) else store.namespace


def read_reminders(store: MemoryStore, zone: ZoneInfo) -> Iterator[Item | FoundationError]:
    """Yield each reminder of a store or, in its place, what is wrong with it. No fault repeats what the line says."""
    file = store.folder / REMINDERS
    try:
        blocks = list(parse_blocks(store.read_text(REMINDERS).split("\n"), store.get_defaults(REMINDERS)))
    except (FoundationError, OSError) as error:
        yield to_user_error(error)
        return
    seen = set()
    for entry, lines in blocks:
        if entry.id in seen:
            hint = "Delete its comment, then run `foundation routine adopt` with its new id."
            yield BadFile(file, lines.start + 1, "this line has the id of an earlier one.", hint=hint)
            continue
        seen.add(entry.id)
        if not (line := _LINE.fullmatch(entry.text)):
            yield BadFile(file, lines.start + 1, "this is not a time in backticks and then a text.", hint=_FORM)
            continue
        try:
            when, repeats = _parse_when(line[1].strip(), zone)
        except Invalid as error:
            yield BadFile(file, lines.start + 1, "this reminder's time cannot be used.", hint=error.hint)
            continue
        device, name = entry.more.get("device", ""), entry.more.get("name", "")
        item = Item(entry.id, "reminder", when, repeats, get_project(store), device, entry.at, str(file), name, line[2])
        # `done` holds the time that fired, so a reminder whose time is edited fires again.
        is_done = not repeats and entry.more.get("done") == when
        yield item._replace(private=entry.privacy == "private", is_done=is_done)


def _parse_when(text: str, zone: ZoneInfo) -> tuple[str, bool]:
    """Check a stored time or cron expression, and return it with whether it repeats."""
    if not re.match(r"\d{4}-", text):
        return parse_cron(text), True
    parse_iso_time(text, zone)
    return text, False


def get_store(item: Item) -> MemoryStore:
    """Return the store that holds a reminder."""
    folder = Path(item.file).parent
    is_private = folder.name == PRIVATE and (item.project != PRIVATE or folder.parent.name == PRIVATE)
    return MemoryStore(folder.parent.name, folder.parent).private if is_private else MemoryStore(folder.name, folder)


def set_fields(item: Item, machine: Machine, **fields: str) -> None:
    """Set fields in a reminder's comment."""
    _rewrite_entry(item, machine, lambda entry: entry._replace(kind="reminder", more={**entry.more, **fields}))


def delete_reminder(item: Item, machine: Machine) -> None:
    _rewrite_entry(item, machine, lambda _: None)


def _rewrite_entry(item: Item, machine: Machine, change: Callable[[Entry], Entry | None]) -> None:
    """Change or delete a reminder's entry. A line that was copied from it, id and all, stays as it is."""
    store = get_store(item)
    with lock_memory(machine):
        own = next((entry for entry in store.read_entries(REMINDERS) if entry.id == item.id), None)
        store.rewrite(REMINDERS, lambda entry: change(entry) if entry == own else entry)

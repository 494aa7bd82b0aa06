"""Brings the ledger and the root in step with each other, before `routine run` looks at what is due."""

import contextlib
from collections.abc import Iterator
from datetime import datetime, timedelta

from foundation.routines import reminder_file
from foundation.routines.catalog import Catalog
from foundation.routines.item import Item
from foundation.routines.ledger import Ledger, Record
from foundation.routines.times import parse_iso_time
from foundation.system import clock
from foundation.system.errors import FoundationError

_KEPT_IN_ROOT = timedelta(days=7)
_KEPT_IN_LEDGER = timedelta(days=200)  # Longer than backups are kept, as one can bring a reminder back.
_LONGEST_SETBACK = timedelta(days=2)


def reconcile_ledger(catalog: Catalog) -> None:
    """Watch new routines, mark sent reminders in the root, and drop what is old or set twice."""
    now = clock.now()
    with Ledger.edit(catalog.root, catalog.machine) as ledger:
        for item in catalog.items:
            if item.repeats and item.device == catalog.device:
                _keep_watching(item, ledger, now)
            elif item.id in ledger.records:
                ledger.open(item).cron = ""  # If it comes back to this device, what was due meanwhile has fired.
        ids = {item.id for item in catalog.items}
        ledger.records = {key: one for key, one in ledger.records.items() if key in ids or _is_recent(one, now)}
        if not catalog.own_calendar:
            ledger.calendar = {}
    for item in [one for one in catalog.own_items if not one.repeats]:
        record = ledger.get(item)
        with contextlib.suppress(FoundationError, OSError):  # The ledger knows, and the next run tries again.
            if not item.is_done and record.status == "sent" and item.when in record.fired:
                reminder_file.set_fields(item, catalog.machine, done=item.when)
            elif item.is_done and now - _find_sent_time(item, record, catalog) > _KEPT_IN_ROOT:
                reminder_file.delete_reminder(item, catalog.machine)
    for item in _list_duplicates(catalog):
        with contextlib.suppress(FoundationError, OSError):
            reminder_file.delete_reminder(item, catalog.machine)


def _list_duplicates(catalog: Catalog) -> Iterator[Item]:
    """Yield this device's reminders that repeat another, as when two devices set one before they have synced.

    Every device keeps the same copy: one that has fired, or else the newest, as an older one's device may be gone.
    """
    reminders = [item for item in catalog.items if item.kind == "reminder" and item.device]
    kept: dict[object, Item] = {}
    for item in sorted(reminders, key=lambda item: (item.is_done, item.added, item.id), reverse=True):
        first = kept.setdefault((item.private, reminder_file.identify_reminder(item, catalog.zone)), item)
        is_set_again = first.is_done and first.device == item.device  # It fired while the clock was ahead.
        if item is not first and item.device == catalog.device and not (item.is_done or is_set_again):
            yield item


def _keep_watching(item: Item, ledger: Ledger, now: datetime) -> None:
    record = ledger.open(item)
    if record.cron != item.when:
        was_watched = bool(record.cron)
        ledger.watch(item)
        if was_watched:  # It was edited since the scheduler's last run, perhaps to this very minute.
            record.after = clock.format_timestamp(now - timedelta(minutes=1))
    elif datetime.fromisoformat(record.after) - now > _LONGEST_SETBACK:
        ledger.watch(item)  # The clock was far ahead. The routine must not be silent until that time really comes.


def _find_sent_time(item: Item, record: Record, catalog: Catalog) -> datetime:
    return datetime.fromisoformat(record.at) if record.at else parse_iso_time(item.when, catalog.zone)


def _is_recent(record: Record, now: datetime) -> bool:
    last = record.at or record.after
    return bool(last) and now - datetime.fromisoformat(last) < _KEPT_IN_LEDGER

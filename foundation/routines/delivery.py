"""Sends a reminder that is due, and arranges another try for the places that it does not reach."""

from datetime import datetime, timedelta

from foundation.notifications.places import DESKTOP
from foundation.notifications.send import Delivery, send_to_each_place
from foundation.routines.catalog import Catalog
from foundation.routines.item import Item
from foundation.routines.ledger import Ledger
from foundation.routines.notices import build_reminder_notification
from foundation.routines.occurrences import claim_occurrence
from foundation.system import clock

_MOST_ATTEMPTS = 100  # About a day of a running machine.
_MOST_ATTEMPTS_FOR_THE_REST = 5  # About a quarter of an hour, once one place has it.
_LONGEST_PAUSE = 15  # Minutes.


def deliver_reminder(item: Item, catalog: Catalog) -> bool:
    """Send a reminder or an event's reminder, and return True, unless another run has claimed it."""
    with Ledger.edit(catalog.root, catalog.machine) as ledger:
        # The claim is saved first. After a crash, `status` shows it as doubtful, and it is not sent again.
        if not claim_occurrence(item, record := ledger.open(item), catalog.zone, "sending"):
            return False
    due = datetime.fromisoformat(record.due)
    here, elsewhere = (build_reminder_notification(item, due, catalog, on_desktop=one) for one in (True, False))
    delivery = send_to_each_place(here, elsewhere, catalog.root, [DESKTOP, *record.reached] if record.reached else [])
    with Ledger.edit(catalog.root, catalog.machine) as ledger:
        record = ledger.open(item)
        record.reached += delivery.reached
        if record.reached:
            record.set_status("sent")  # `status` warns of a place that failed, until that is reached again.
            should_retry = bool(delivery.failures.keys() - {DESKTOP}) and record.attempts < _MOST_ATTEMPTS_FOR_THE_REST
        else:
            record.set_status("undelivered", _describe_failures(delivery))
            should_retry = record.attempts < _MOST_ATTEMPTS
        if should_retry:
            # Less than whole minutes, so that the scheduler's run in that minute is not just too early.
            pause = timedelta(minutes=min(2 ** (record.attempts - 1), _LONGEST_PAUSE), seconds=-30)
            record.retry_at = clock.format_timestamp(clock.now() + pause)
    return True


def _describe_failures(delivery: Delivery) -> str:
    """Return why each place failed. A server has no desktop, so that counts only if there is no other place."""
    others = [f"{place}: {why}" for place, why in delivery.failures.items() if place != DESKTOP]
    return " ".join(others) or delivery.failures[DESKTOP]

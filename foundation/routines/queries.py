"""`routine list` and `routine show`, and the dashboard's survey of both."""

from datetime import datetime
from itertools import islice

from foundation.engine.outcome import Outcome
from foundation.engine.session import Session
from foundation.memory.write import build_memory_scope
from foundation.routines.catalog import Catalog
from foundation.routines.cron import list_times, split_cron
from foundation.routines.health import check_calendar, check_routines, find_scheduler_gap, find_trouble
from foundation.routines.item import Item
from foundation.routines.ledger import Ledger, Record
from foundation.routines.occurrences import find_next_time
from foundation.routines.times import describe_time, parse_iso_time
from foundation.system import clock
from foundation.system.json_types import Json, drop_none_values
from foundation.system.secret_scan import mask_json
from foundation.system.text import pluralize

_TIMES_SHOWN = 3


def list_routines(session: Session, *, sent_too: bool) -> Outcome:
    """List the reminders and routines that the caller may see, the latest added first."""
    catalog, ledger = Catalog.load_visible(session), Ledger.read(session.root, session.machine)
    rows = [describe_item(item, ledger.get(item), catalog) for item in catalog.items]
    rows = [row for row in rows if sent_too or row["status"] != "done"]
    notices = [f"{finding.message} {finding.hint}" for finding in check_routines(catalog, ledger)]
    lines = [] if rows else ["There is no reminder or routine."]
    if calendar := catalog.calendar:
        device = "this device" if catalog.own_calendar else calendar.device or "the device that made this root"
        lines.append(f"Events get a reminder {pluralize(calendar.minutes_before, 'minute')} before, from {device}.")
    step = "If another device is gone, `foundation routine adopt` takes over from it." if catalog.other_items else None
    return Outcome("ok", " ".join(lines) or None, data=rows, notices=notices, next=step)


def show_routine(name: str, session: Session) -> Outcome:
    """Show one reminder or routine, with its last report."""
    catalog = Catalog.load_visible(session)
    item = catalog.find(name, build_memory_scope(session).project)
    record = Ledger.read(session.root, session.machine).get(item)
    report = record.report if session.agent else _unquote_report(record.report)
    return Outcome("ok", data=describe_item(item, record, catalog) | ({"report": report} if report else {}))


def describe_routines(session: Session) -> Outcome:
    """Return every reminder and routine with its last run, and what keeps them from firing, for a page to word."""
    catalog, ledger = Catalog.load_visible(session), Ledger.read(session.root, session.machine)
    gap, calendar = find_scheduler_gap(session.root, session.machine), catalog.calendar
    faults = [(one.message, one.hint) for one in catalog.faults]
    faults += [(one.message, one.hint) for one in check_calendar(catalog, ledger)]
    data = {
        "items": [_survey_item(item, ledger.get(item), catalog) for item in catalog.items],
        "zone": catalog.zone.key,
        "scheduler_gap": gap and {"message": gap.message, "hint": gap.hint},
        "faults": [{"message": message, "hint": hint} for message, hint in faults],
        "minutes_before_events": calendar and calendar.minutes_before,
    }
    return Outcome("ok", data=mask_json(drop_none_values(data)))


def _survey_item(item: Item, record: Record, catalog: Catalog) -> Json:
    trouble = find_trouble(item, record, catalog)
    return describe_item(item, record, catalog) | {
        "schedule": split_cron(item.when) if item.repeats else None,
        "trouble": trouble and {"kind": trouble.kind, "cause": record.trouble, "is_retried": bool(record.retry_at)},
        "report": _unquote_report(record.report),
    }


def _unquote_report(report: str) -> str:
    """Return a report without the quoting that marks other people's text for an agent."""
    from foundation.skills.planner import UNTRUSTED

    first, *rest = report.split("\n")
    return "\n".join(line.removeprefix("> ") for line in rest) if first == UNTRUSTED else report


def describe_item(item: Item, record: Record, catalog: Catalog) -> Json:
    """Return an item as JSON. Its file can be edited by hand, so what looks like a secret is masked."""
    zone, is_here = catalog.zone, item.device == catalog.device
    moment = find_next_time(item, record, zone, clock.now()) if item.repeats else parse_iso_time(item.when, zone)
    status = record.status if is_here and (item.repeats or item.when in record.fired) else ""
    if not item.repeats and (item.is_done or status == "sent"):
        status = "done"
    if item.is_paused:
        status, moment = "paused", None
    trouble = find_trouble(item, record, catalog)
    about = {
        "id": item.id,
        "kind": item.kind,
        "name": item.name or None,
        "project": item.project,
        "text": item.text or None,
        "private": item.private or None,
        "skill": item.skill or None,
        "inputs": list(item.inputs) or None,
        "cron": item.when if item.repeats else None,
        "at": moment and moment.astimezone(zone).isoformat(),
        "when": moment and describe_time(moment, zone, catalog.language),
        "status": status or "scheduled",
        "trouble": trouble and f"It {trouble.problem} {trouble.cure}",
        "last_due": datetime.fromisoformat(record.due).astimezone(zone).isoformat() if is_here and record.due else None,
        "plan": (is_here and record.plan) or None,
        "run": (is_here and record.run) or None,
        "device": item.device,
        "this_device": is_here,
        "added": item.added,
        "file": item.file,
    }
    return dict(mask_json(drop_none_values(about)))


def list_next_times(cron: str, catalog: Catalog) -> list[datetime]:
    return [one.astimezone(catalog.zone) for one in islice(list_times(cron, clock.now(), catalog.zone), _TIMES_SHOWN)]


def describe_next_times(cron: str, catalog: Catalog) -> str:
    """Return the lines that show an expression's next few times, by which a wrong one is seen."""
    lines = [f"  {describe_time(one, catalog.zone, catalog.language)}" for one in list_next_times(cron, catalog)]
    return "\n".join(["接下来的时间：" if catalog.language == "zh" else "Its next times are:", *lines])

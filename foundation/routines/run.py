"""`routine run`: does what is due, once. Skills and calendars get threads, so that reminders never wait for them.

Most schedulers start no second run while one lasts.
"""

import contextlib
import os
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from foundation.engine.outcome import Options, Outcome
from foundation.engine.session import Session
from foundation.identity.keychain import build_unattended_variables
from foundation.routines.agenda import Agenda
from foundation.routines.catalog import Catalog
from foundation.routines.delivery import deliver_reminder
from foundation.routines.events import fetch_events
from foundation.routines.health import summarize_routines
from foundation.routines.item import CALENDAR, Item
from foundation.routines.ledger import Ledger, get_job_lock
from foundation.routines.quiet import NOTHING_DUE, compute_inputs_signature, write_quiet_note
from foundation.routines.skill_runs import advance_routine, make_agent_session
from foundation.routines.upkeep import reconcile_ledger
from foundation.system import clock
from foundation.system.environment import change_environment
from foundation.system.errors import Failed
from foundation.system.json_types import Json
from foundation.workspace.host_records import HOSTS
from foundation.workspace.machine import create_file_lock
from foundation.workspace.root import require_set_up

_PAUSE = 5  # Seconds between two looks at what is due, while a skill runs.
_MOST_AT_ONCE = 16
_FETCH_EVENTS = Item(CALENDAR, "event", "")  # The one job that is not a skill.


def run_routines(session: Session, options: Options) -> Outcome:
    """Fire what is due on this device, and return how each went."""
    root, machine = session.root, session.machine
    require_set_up(root, machine)
    if options.dry_run:
        agenda = Agenda.build(Catalog.load(root, machine), Ledger.read(root, machine), clock.now(), session)
        due = _keep_visible(agenda.reminders + agenda.skills, session)
        rows = [_describe_without_text(item) | {"status": "due"} for item in due]
        return Outcome("planned", "This was a dry run: nothing was changed." if rows else NOTHING_DUE, data=rows)
    with _mark_as_unattended():
        fired = _fire_due_items(session)
    ledger, rows = Ledger.read(root, machine), []
    for item in _keep_visible(fired[::-1], session):
        record = ledger.get(item)
        about = {"status": record.status, "due": record.due, "late": record.is_late}
        about |= {"plan": record.plan, "trouble": record.trouble}
        rows.append(_describe_without_text(item) | {key: value for key, value in about.items() if value})
    if failed := [row for row in rows if row["status"] in ("failed", "undelivered")]:
        message = " ".join(f"{row['id']}: {row['trouble']}" for row in failed)
        error = Failed(message, hint="`foundation routine list` shows where each stands.", code="incomplete")
        return Outcome(error.status, data=rows, error=error.describe())
    if any(row["status"] == "waiting" for row in rows):
        return Outcome("ok", data=rows, next="`foundation approve` goes through the waiting plans.")
    return Outcome("ok" if rows else "unchanged", None if rows else NOTHING_DUE, data=rows)


def _fire_due_items(session: Session) -> list[Item]:
    """Fire what is due until no job is left, and return what this run has fired.

    Most schedulers start no second run while one lasts, so this one goes on looking while it waits for its jobs.
    """
    root, machine = session.root, session.machine
    fired: dict[str, Item] = {}
    running: dict[Future[bool], Item] = {}
    elsewhere: set[str] = set()  # The jobs that another run has taken.
    pool = ThreadPoolExecutor(_MOST_AT_ONCE)
    while True:
        reconcile_ledger(Catalog.load(root, machine))
        # The signature is taken first, so that the next run sees any change from here on.
        signature, now = compute_inputs_signature(root, machine), clock.now()
        catalog = Catalog.load(root, machine)
        agenda = Agenda.build(catalog, Ledger.read(root, machine), now, make_agent_session("run", session))
        sent = {item.id: item for item in agenda.reminders if deliver_reminder(item, catalog)}
        fired |= sent
        for item in [*agenda.skills, _FETCH_EVENTS] if agenda.needs_events else agenda.skills:
            if item.id not in elsewhere | {one.id for one in running.values()}:
                work = partial(_do_job, item, catalog, make_agent_session(item.id, session))
                running[pool.submit(_run_if_free, get_job_lock(item.id, root, machine), work)] = item
        if not (running or sent):
            break
        if not (ended := wait(running, _PAUSE, FIRST_COMPLETED).done):
            elsewhere.clear()  # The other run may have ended by now.
        for job in ended:
            item = running.pop(job)
            if not job.result():
                elsewhere.add(item.id)
            elif item.kind == "skill":
                fired[item.id] = item
    pool.shutdown()
    if agenda.is_empty:
        summary, warnings = summarize_routines(catalog)
        note = {"signature": signature, "since": now.timestamp(), "until": agenda.until.timestamp()}
        write_quiet_note(note if warnings else note | {"summary": summary}, root, machine)
    return list(fired.values())


def _do_job(item: Item, catalog: Catalog, session: Session) -> bool:
    """Advance a skill routine or fetch the events, and return whether there was anything to do."""
    if item.kind == "skill":
        return advance_routine(item, catalog, session)
    fetch_events(catalog, session)
    return True


def _run_if_free(file: Path, work: Callable[[], bool]) -> bool:
    """Call `work` under a job's lock, and return its result. Return False if another run holds the lock."""
    lock = create_file_lock(file)
    try:
        lock.acquire(timeout=0.2)  # `status` takes it for a moment, to see whether it is held.
    except TimeoutError:
        return False
    try:
        return work()
    finally:
        lock.release()


def _mark_as_unattended() -> contextlib.AbstractContextManager[None]:
    """Have a skill's commands count as an agent's, and no host count as able to ask the person."""
    wanted = {"AI_AGENT": "foundation-routine"} | build_unattended_variables()
    wanted |= {host.attended_variable: "0" for host in HOSTS.values() if host.attended_variable in os.environ}
    return change_environment(wanted)


def _keep_visible(items: list[Item], session: Session) -> list[Item]:
    """Return the items that the caller may see."""
    if not session.agent:
        return items
    visible = {item.id for item in Catalog.load_visible(session).items}
    return [item for item in items if item.id in visible]


def _describe_without_text(item: Item) -> Json:
    """Return an item's id and kind. A scheduler may log the output."""
    return {"id": item.id, "kind": item.kind}

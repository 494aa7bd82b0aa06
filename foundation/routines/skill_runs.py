"""Runs a routine's skill as an agent, and follows its plan until that has run or ended."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from foundation.engine.loop import apply_saved_plan, run_operation
from foundation.engine.outcome import Options, Outcome
from foundation.engine.saved_plans import RETENTION, SavedPlans
from foundation.engine.session import Frontend, Session
from foundation.notifications.send import send_notification
from foundation.routines.agenda import find_plan_ending
from foundation.routines.catalog import Catalog
from foundation.routines.item import Item
from foundation.routines.ledger import Ledger, Record
from foundation.routines.notices import build_skill_notification
from foundation.routines.occurrences import claim_occurrence
from foundation.skills.run import RunSkill
from foundation.system import clock
from foundation.system.errors import Failed, FoundationError, Invalid, Refused
from foundation.system.paths import quote_word
from foundation.system.secret_scan import mask
from foundation.workspace.path_overrides import format_override_command, resolve_local_path

_ALERT_PAUSE = timedelta(hours=6)  # A routine that fails every minute must not notify every minute.


def make_agent_session(name: str, session: Session) -> Session:
    """Return an agent's session at the root. It has nobody to ask, and nothing of whoever typed `routine run`."""
    root = session.root.path
    wiring = session.find_scope, session.regenerate, session.announce
    return Session(Frontend(), root, f"routine {name}", str(root), *wiring)


def advance_routine(item: Item, catalog: Catalog, session: Session) -> bool:
    """Settle a routine's last run or else start the one that is due, and return whether there was either.

    The caller holds the routine's lock.
    """
    with Ledger.edit(catalog.root, catalog.machine) as ledger:
        earlier = replace(record := ledger.open(item))
        ending = "cut short" if record.status == "running" else find_plan_ending(record, session)
        if ending:
            record.set_status("running")
        elif not claim_occurrence(item, record, catalog.zone, "running"):
            return False
    started = clock.now()
    work = partial(_settle_run, ending, item, earlier) if ending else partial(_start_skill, item)
    outcome = _catch_errors(partial(work, session))
    _record_outcome(item, outcome, started, catalog, is_new=not ending)
    return True


def _start_skill(item: Item, session: Session) -> Outcome:
    # `yes` confirms only what any agent may. L2 and L3 wait, and the engine notifies the person.
    session = replace(session, folder=_find_folder(item, session))
    return run_operation(RunSkill(item.skill, item.inputs), session, Options(yes=True))


def _find_folder(item: Item, session: Session) -> Path:
    root = session.root
    folder = resolve_local_path(item.folder, root) if item.folder else root.path / (item.project or "")
    if folder is None or not folder.is_dir():
        hint = f"Say where it is with {format_override_command(item.folder)}." if item.folder else "Remove the routine."
        raise Invalid(f"Its folder, {item.folder or folder}, is not on this machine.", hint=hint, code="not_found")
    if session.load_scope(folder).project != item.project:
        message = f"Its folder, {item.folder or folder}, is not in {item.project or 'the root, outside projects'}."
        raise Refused(message, hint=f"Correct {item.file}.")
    return folder


def _settle_run(ending: str, item: Item, record: Record, session: Session) -> Outcome:
    """Return the outcome of a run that was left open, after running its plan if that is approved."""
    if ending == "cut short":
        raise Failed("It was cut short, and is not repeated.", hint="`foundation log` shows how far it got.")
    if ending == "expired":
        hint = f"`foundation run {quote_word(item.skill)}` runs its skill now."
        raise Failed(f"Nobody answered plan {record.plan} within {RETENTION.days} days.", hint=hint)
    if ending != "approved":
        return Outcome(ending)
    try:
        return apply_saved_plan(record.plan, lambda _, arguments: RunSkill(**arguments), session, Options())
    except Refused as refusal:
        if refusal.code != "stale_plan":
            raise
    plans = SavedPlans(session.machine)
    with session.machine.hold_lock():
        if (saved := plans.find(record.plan)) and (saved.status == "applied" or saved.has_run):
            return Outcome("applied")  # The person was quicker with `foundation apply`.
        if saved:
            plans.withdraw(saved)
    return _start_skill(item, session)


def _catch_errors(work: Callable[[], Outcome]) -> Outcome:
    try:
        return work()
    except Exception as error:  # Nobody watches this run, so even a bug of ours must be recorded and told.
        is_denied = isinstance(error, FoundationError) and error.code == "denied"
        return Outcome("denied") if is_denied else Outcome.from_exception(error)


def _record_outcome(item: Item, outcome: Outcome, started: datetime, catalog: Catalog, *, is_new: bool) -> None:
    """Keep how a run ended, and tell the person of a failure or a report."""
    now, error, report = clock.now(), outcome.error, (outcome.data or {}).get("report", "")
    should_tell = bool(error or (report and outcome.status != "waiting"))
    with Ledger.edit(catalog.root, catalog.machine) as ledger:
        record = ledger.open(item)
        trouble = mask(f"{error['message']} {error['hint']}") if error else ""
        record.set_status("failed" if error else outcome.status, trouble)
        record.plan, record.run = outcome.plan["id"] if outcome.plan else record.plan, outcome.run or ""
        record.report = report
        if is_new:  # Otherwise a skill that is slower than its routine would run without end.
            record.after = max(record.after, clock.format_timestamp(now))
        if error and record.alerted and abs(now - datetime.fromisoformat(record.alerted)) < _ALERT_PAUSE:
            should_tell = False
        elif outcome.status != "waiting":
            record.alerted = clock.format_timestamp(now) if error else ""
    if should_tell:
        due = datetime.fromisoformat(record.due) if is_new else started
        send_notification(
            build_skill_notification(item, "failed" if error else "report", due, started, catalog), catalog.root
        )

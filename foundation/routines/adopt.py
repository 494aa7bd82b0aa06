"""`routine adopt`: makes this the device that fires reminders and routines, from now on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from foundation.engine.changes import Changes
from foundation.engine.loop import run_operation
from foundation.engine.outcome import Options, Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.engine.steps.base import Check, CheckResult
from foundation.engine.steps.callback import CallbackStep
from foundation.memory.write import build_memory_scope
from foundation.routines.catalog import Catalog
from foundation.routines.device import save_device
from foundation.routines.item import CALENDAR, Item
from foundation.routines.ledger import Ledger
from foundation.routines.operations import UNATTENDED
from foundation.routines.remind import add_scheduler_warning
from foundation.routines.reminder_file import set_fields
from foundation.routines.routine_file import find_routine_file
from foundation.routines.times import parse_iso_time
from foundation.system import clock
from foundation.workspace.root import require_set_up

_SYNC = "If the other device still runs, run `foundation sync` here and then there. Until then, both fire."


def adopt_routines(names: Sequence[str], device: str | None, session: Session, options: Options) -> Outcome:
    """Take over the named items, or else all of one device or of every other. The plan holds only their ids."""
    catalog, project = Catalog.load_visible(session), build_memory_scope(session).project
    ids = [name if name == CALENDAR else catalog.find(name, project).id for name in names]
    if not names:
        owners = {item.id: item.device for item in catalog.other_items}
        owners |= {CALENDAR: catalog.calendar.device} if catalog.calendar and not catalog.own_calendar else {}
        ids = [key for key, owner in owners.items() if device in (None, owner)]
    return run_operation(AdoptRoutines(sorted(ids)), session, options)


@dataclass(frozen=True)
class AdoptRoutines:
    name: ClassVar[str] = "routine adopt"

    ids: Sequence[str]

    def plan(self, session: Session) -> Plan | Outcome:
        require_set_up(session.root, session.machine)
        # The caller's view has chosen the ids. An agent's plan waits for the person.
        catalog, changes = Catalog.load(session.root, session.machine), Changes()
        items = [item for item in catalog.other_items if item.id in self.ids]
        files = [Path(item.file) for item in items if item.kind == "skill"]
        files += [find_routine_file(CALENDAR, None, session.root)] if CALENDAR in self.ids else []
        for file in files:
            changes.edit_yaml(file, lambda content: content.update(device=catalog.device))
        if not (items or changes.steps):
            return report_unchanged("No other device has any of them.")
        owners = sorted({item.device or "no device" for item in items}) or ["the calendar's device"]
        session.report("Observe", f"what belongs to {', '.join(owners)}")
        named = ", ".join(self.ids[:10]) + (" and more" if len(self.ids) > 10 else "")
        title = f"Fire on {catalog.device} from now on: {named}"
        if changes.steps:
            session.regenerate_and_commit(changes, "Move routines to another device")
        if reminders := [item.id for item in items if item.kind == "reminder"]:
            work, undo = (
                partial(_adopt_reminders, items, catalog),
                "`foundation routine adopt` on the other device takes them back.",
            )
            changes.steps.append(CallbackStep(f"name this device in {', '.join(reminders)}", {}, undo, work))
        passed = [item for item in items if _has_passed(item, catalog)]

        def start_watching(outcome: Outcome) -> Outcome:
            save_device(catalog.device, session.machine)
            with Ledger.edit(session.root, session.machine) as ledger:
                for item in [item for item in items if item.repeats]:
                    ledger.watch(item)
            notices = [
                f"{item.id} is past, and may have fired there, so it is not sent. {item.show_command} shows it."
                for item in passed
            ]
            return add_scheduler_warning(replace(outcome, notices=[*outcome.notices, *notices, _SYNC]), session)

        check = Check({"summary": "read them again", "expect": "each names this device"}, partial(self._check, session))
        scope, data = session.load_scope(session.root.path), {"adopted": list(self.ids)}
        plan = Plan(self.name, title, session.root.path, changes.steps, scope, [check], data=data)
        return replace(plan, needs_person=UNATTENDED, after_run=start_watching)

    def _check(self, session: Session) -> CheckResult:
        left = [item.id for item in Catalog.load(session.root, session.machine).other_items if item.id in self.ids]
        return CheckResult(not left, f"{left[0]} names another device." if left else "each names this device")


def _has_passed(item: Item, catalog: Catalog) -> bool:
    return bool(item.device) and not item.repeats and parse_iso_time(item.when, catalog.zone) <= clock.now()


def _adopt_reminders(items: list[Item], catalog: Catalog) -> None:
    for item in [item for item in items if item.kind == "reminder"]:
        done = {"done": item.when} if _has_passed(item, catalog) else {}
        set_fields(item, catalog.machine, device=catalog.device, **done)

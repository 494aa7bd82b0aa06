"""`uninstall`: takes our entries out of the hosts and of git's config. The root is not touched, or even needed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from foundation.engine.changes import Changes
from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.hosts.catalog import HOSTS
from foundation.hosts.reconcile import Reconciliation
from foundation.identity.git.include import unroute_plain_git
from foundation.schedule.operation import plan_unschedule
from foundation.system.disk import read_json
from foundation.system.errors import Failed
from foundation.system.paths import display_path, make_absolute, resolve_path
from foundation.workspace.root import DEFAULT_ROOT, Root, encode_registry, find_named_root, read_registered_roots


@dataclass(frozen=True)
class Uninstall:
    name: ClassVar[str] = "uninstall"

    force: bool = False

    def plan(self, session: Session) -> Plan | Outcome:
        machine, changes, known = session.machine, Changes(), read_registered_roots(session.machine)
        usual = known[0] if known else resolve_path(make_absolute(DEFAULT_ROOT, Path.home()))
        root = Root(find_named_root(session.root_option, session.folder) or usual)
        session.report("Observe", "the hosts' files, git's config and the launchers")
        (hosts := Reconciliation(root, machine, changes, force=self.force)).remove_all()
        unroute_plain_git(machine, changes)
        for launcher in sorted(machine.launchers.glob("*")):
            changes.delete(launcher, private=True)
        if scheduled := read_json(machine.schedule_file):
            plan_unschedule(scheduled["scheduler"], machine, changes)
        if known:
            # It stays known, for `rollback` and `restore`, but no later plan writes to the hosts again.
            changes.write_private(machine.roots_file, encode_registry(known, uninstalled=True))

        def report_leftovers(outcome: Outcome) -> Outcome:
            if not hosts.troubles:
                return outcome
            host, trouble = next(iter(hosts.troubles.items()))
            hint = f"{trouble.hint} Then run this again, before you remove the program."
            message = f"{HOSTS[host].title} may still have our entries. {trouble.message}"
            error = Failed(message, hint=hint, code="incomplete")
            return replace(outcome, status=error.status, message=None, next=None, error=error.describe())

        if not changes.steps:
            message = ". ".join(["Nothing of ours is left to take out", *changes.notes])
            return report_leftovers(report_unchanged(f"{message}."))
        session.report("Diagnose", "only our own entries go, hooks first")
        step = f"{display_path(root.path)} stays, and `foundation restore` connects it again."
        step += " You can now remove the program."
        title, why = "Take foundation out of the hosts and git", "takes the guard and git's routing away"
        plan = Plan(self.name, title, root.path, changes.steps, needs_person=why, notes=changes.notes, next=step)
        return replace(plan, conclude=report_leftovers)

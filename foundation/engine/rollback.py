"""`rollback`: a plan that takes an earlier run back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from foundation.engine.audit.log import AuditLog
from foundation.engine.audit.record import has_taken_effect
from foundation.engine.journal import MOST_RUNS, Journal, JournalEntry
from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan, get_task_id
from foundation.engine.scope import Scope
from foundation.engine.session import Session
from foundation.engine.steps.base import enumerate_changes
from foundation.engine.steps.command import CommandStep
from foundation.engine.steps.file import FileChange
from foundation.engine.steps.git import CommitStep, RepositoryStep
from foundation.engine.undo_plan import UndoPlanner
from foundation.policy.plan_description import PlanDescription
from foundation.system.errors import Refused
from foundation.system.json_types import Json
from foundation.workspace.root import Root


@dataclass(frozen=True)
class Rollback:
    """Roll back the named run or, without one, the latest run of the current project."""

    name: ClassVar[str] = "rollback"

    run: str | None

    def plan(self, session: Session) -> Plan | Outcome:
        standing = list(_list_runs_in_effect(Journal(session.machine)))
        found = _find_named_run(self.run, standing, session) if self.run else _find_latest_run(standing, session)
        if isinstance(found, Outcome):
            return found
        assert found.intent  # A run that is kept has one.
        original = found.intent["plan"]
        if session.task and get_task_id(original) != session.task.id:
            raise session.task.make_refusal(f"roll back run {found.run}, which is not its own")
        session.report("Observe", f"run {found.run}: {original['title']}")
        _refuse_if_built_upon(found, standing)
        planner = UndoPlanner(found, original, _load_run_scope(original, session))
        planner.plan_steps()
        if not planner.changes.steps:
            return report_unchanged(f"What run {found.run} changed is already as it was before.")
        has_commands = any(isinstance(step, CommandStep) for step in planner.changes.steps)
        checks = [planner.make_undo_check(found.intent["variables"])] if has_commands else []
        diagnosis = "no later change to its files shows" + (", and its checks still pass" if checks else "")
        session.report("Diagnose", diagnosis)
        return Plan(
            self.name,
            f"Roll back {found.run}: {original['title']}",
            Path(original["root"]),
            planner.changes.steps,
            planner.scope,
            checks=checks,
            project=original.get("project"),
            request={"untrusted": original.get("untrusted"), "undoes": found.run},
            dependencies=planner.dependencies,
            needs_person=original.get("needs_person"),
            default_rollback_target=False,
            notes=planner.notes,
            summary=[f"take back {line}" for line in original.get("summary", [])],
            data={"undoes": found.run} | ({"left": planner.notes} if planner.notes else {}),
        )


def _list_runs_in_effect(journal: Journal) -> Iterator[tuple[JournalEntry, Json]]:
    """Yield the runs that are in effect, latest first. Undoing a rollback puts its run in effect again."""
    undone = set()
    for entry in journal.list_finished():
        if entry.record and entry.run not in undone and has_taken_effect(entry.record):
            undone.add(entry.record.get("undoes"))
            yield entry, entry.record


def _find_named_run(run: str, standing: list[tuple[JournalEntry, Json]], session: Session) -> JournalEntry | Outcome:
    for entry, record in standing:
        if entry.run == run and record["undoable"]:
            return entry
    logged = AuditLog(session.machine).require_run(run)
    if logged["status"] == "rolled_back" or any(record.get("undoes") == run for _, record in standing):
        return report_unchanged(f"Run {run} has been rolled back already.")
    why = f"only the latest {MOST_RUNS} runs are kept" if logged["undoable"] else "none of its steps has an undo"
    why = why if has_taken_effect(logged) else "it failed, and what could be undone was undone then"
    hint = f"`foundation log {run}` shows what it did."
    raise Refused(f"Run {run} cannot be rolled back: {why}.", hint=hint, code="irreversible")


def _find_latest_run(standing: list[tuple[JournalEntry, Json]], session: Session) -> JournalEntry | Outcome:
    project, task = session.load_scope().project, session.task and session.task.id
    here = [(entry, record) for entry, record in standing if record["root"] == str(session.root.path)]
    for entry, record in here:
        if record["walk_back"] and (record.get("project"), record.get("task_id")) == (project, task):
            # A run whose files were all put back by hand has nothing to undo, and must not block the walk.
            changes = [step for _, step in enumerate_changes(entry.steps) if step["kind"] != CommitStep.kind]
            if any(step["kind"] != "file" or not FileChange.from_description(step).is_undone() for step in changes):
                _warn_of_irreversible_run(project, session, since=entry.run)
                return entry
    _warn_of_irreversible_run(project, session, since=None)
    where = f"project {project}" if project else "GLOBAL"
    step = "`foundation log` lists every run, and `foundation rollback RUN` takes back one that has an undo."
    return report_unchanged(f"No run of {where} is left to roll back.", next=step)


def _warn_of_irreversible_run(project: str | None, session: Session, since: str | None) -> None:
    """Tell the user of a skipped run that has no undo, such as a push, as they may have meant that one."""
    here = (str(session.root.path), project, session.task and session.task.id)
    for run in AuditLog(session.machine).read_latest_runs(MOST_RUNS):
        if run["run"] == since:
            return
        is_lasting = run["risk"] in ("L2", "L3") and has_taken_effect(run) and not (run["undoable"] or "undoes" in run)
        if is_lasting and (run["root"], run.get("project"), run.get("task_id")) == here:
            session.frontend.notify(f"Run {run['run']} ({run['title']}) cannot be undone, and stays.")
            return


def _refuse_if_built_upon(target: JournalEntry, standing: list[tuple[JournalEntry, Json]]) -> None:
    """Refuse to undo a run that created a repository in which a later run has changed files."""
    steps = target.steps
    made = [Path(step["path"]) for step in steps if step["kind"] == RepositoryStep.kind and step["action"] == "create"]
    for entry, record in standing if made else ():
        if entry.run == target.run:
            return
        paths = [Path(step["path"]) for step in entry.steps if "path" in step]
        if not record.get("undoes") and any(path.is_relative_to(folder) for path in paths for folder in made):
            message = f"Run {entry.run} ({record['title']}) builds on run {target.run}."
            raise Refused(message, hint=f"Roll that back first: `foundation rollback {entry.run}`.", code="conflict")


def _load_run_scope(original: PlanDescription, session: Session) -> Scope | None:
    """Return the scope in which the run was made, or None if its root is gone."""
    root = Path(original["root"])
    if not Root(root).exists():
        return None
    default = root / original["project"] if "task" in original else root
    return session.with_root(root).load_scope(Path(original.get("folder", default)))

"""`task assign`: create a task with its limits, brief, worktree and token."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from foundation.context.task_brief import render_brief
from foundation.engine.plan import Plan
from foundation.engine.scope import Scope
from foundation.engine.session import Session
from foundation.engine.steps.base import Check, CheckResult
from foundation.engine.steps.callback import CallbackStep
from foundation.policy.caller import PERSON
from foundation.policy.risk import Risk
from foundation.policy.task_store import MOST_AT_ONCE, MOST_DEPTH, Limits, Task, Tasks
from foundation.projects.command_lines import parse_command
from foundation.system import clock
from foundation.system.disk import hash_json, replace_file
from foundation.system.errors import Invalid, Refused
from foundation.system.git import read_head_commit, try_git
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import display_path, find_repository, quote_word
from foundation.system.secret_scan import refuse_secret
from foundation.tasks import worktrees
from foundation.tasks.commands import require_harmless
from foundation.tasks.confined import Confinement
from foundation.tasks.limits import RequestedLimits, compute_limits
from foundation.tasks.queries import get_brief_file
from foundation.tasks.sandbox import Sandbox
from foundation.tasks.setup import (
    Setup,
    build_setup_error,
    build_setup_step,
    load_setup,
    prepare_worktree,
    suggest_missing_setup,
)
from foundation.workspace.names import check_name, fold_name
from foundation.workspace.settings import load_settings

TEXT_LIMIT = 20_000
_SETUP_SECONDS = 600
_DEFAULT_RESULT = {"en": "A summary, and any changes, left in place.", "zh": "一段摘要，以及留在工作区里的修改。"}
_DEFAULT_ASK_WHEN = {"en": "If the goal is unclear.", "zh": "目标不清楚。"}


@dataclass(frozen=True, kw_only=True)
class AssignTask(RequestedLimits):
    name: ClassVar[str] = "task assign"

    task: str
    goal: str
    inputs: Sequence[str] = ()
    result: str | None = None
    checks: Sequence[str] = ()
    ask_when: Sequence[str] = ()
    to_person: bool = False
    no_sandbox: bool = False

    def plan(self, session: Session) -> Plan:
        scope = session.load_scope()
        if scope.project is None:
            hint = "Run it in a project's folder, or add one: `foundation project add NAME --path .`."
            raise Invalid("A task belongs to a project, and this folder is in none.", hint=hint)
        scope.require_active()
        task = self._build_task(scope, session)
        _require_room(task, session)
        base = read_head_commit(Path(task.target)) if task.target else None
        session.report("Observe", f"{task.terms['assigned_by']} assigns it, at depth {len(task.ancestors) + 1}")
        session.report("Diagnose", "it has nothing that its assigner lacks")
        setup = load_setup(task, scope)
        # The step gives these, and not the plan, so that they are there even if the set-up fails after it.
        about = {"name": task.name, "id": task.id, "brief": str(get_brief_file(task)), "folder": str(task.start)}
        results: Json = {}

        def open_task() -> None:
            with session.machine.hold_lock():
                limits = compute_limits(self, scope, session)
                opened = task._replace(limits=limits, at=clock.format_timestamp(), base=base)
                _require_room(opened, session)
                worktrees.create_worktree(opened)
                write_brief(get_brief_file(opened), render_brief(opened))
                results.update(token=Tasks(session.machine).issue_token(opened), expires=opened.limits.expires)
                results.update(drop_none_values(about | {"worktree": task.worktree and str(task.worktree)}))

        def read_back() -> CheckResult:
            stored = Tasks(session.machine).get(task.id)
            # The expiry counts from when the task was opened, so it differs from the plan's.
            has_limits = stored is not None and stored.limits == task.limits._replace(expires=stored.limits.expires)
            is_there = has_limits and get_brief_file(task).is_file()
            is_there = is_there and (not task.worktree or read_head_commit(task.worktree) == base)
            return CheckResult(is_there, f"the brief{', the worktree' if base else ''} and the limits are in place")

        lasting = f"{self.expires or '8h'} after it is assigned" + (", and with its parent" if session.task else "")
        where = [f"worktree: {display_path(task.workplace)}, from commit {base[:12]}"] if base else []
        details = [*where, *(f"| {line}" for line in render_brief(task, expires=lasting).splitlines() if line)]
        undo = f"`foundation task revoke {quote_word(task.name)}` ends it."
        summary = f"write {display_path(get_brief_file(task))}, and give a token"
        steps = [CallbackStep(summary, {"details": details}, undo, open_task, results)]
        steps += [self._plan_setup(task._replace(base=base), setup, session)] if setup else []
        return Plan(
            self.name,
            f"Assign task {task.name}",
            scope.root.path,
            steps,
            scope,
            checks=[Check({"summary": "read the task back", "expect": "it is as planned"}, read_back)],
            project=scope.project,
            request={"folder": str(scope.folder), "subjects": [task.name]},
            needs_person="runs the set-up with --no-sandbox" if setup and self.no_sandbox else None,
            notes=[*_build_notes(task), *(setup.warnings if setup else filter(None, [suggest_missing_setup(task)]))],
            next=f"`foundation task start {quote_word(task.name)}` runs a worker on it.",
        )

    def _plan_setup(self, task: Task, setup: Setup, session: Session) -> CallbackStep:
        sandbox = Sandbox.detect(wanted=not self.no_sandbox)

        def run_setup() -> None:
            if trouble := prepare_worktree(setup, Confinement(task, sandbox, _SETUP_SECONDS, session.machine)):
                raise build_setup_error(task, trouble, sandbox)

        return build_setup_step(task, setup, sandbox, run_setup)

    def _build_task(self, scope: Scope, session: Session) -> Task:
        name, parent = check_name(self.task, "task"), session.task
        limits, terms = compute_limits(self, scope, session), self._build_terms(scope, session)
        # The same request gives the same id, and so the same plan, until a task has taken that id.
        ids = (f"t-{hash_json([str(scope.root.path), scope.project, name, number])[:8]}" for number in range(10**6))
        task_id = next(one for one in ids if not Tasks(session.machine).get(one))
        home = Path(parent.home if parent else session.machine.tasks) / task_id
        workplace, repository, target = _choose_workplace(limits, home, scope, parent)
        if repository and not scope.path_rules.is_in_project(Path(repository)):
            inside = [one for one in scope.path_rules.project if one.is_relative_to(repository)]
            if own := next((one for one in inside if Path(limits.folders[0]).is_relative_to(one)), None):
                terms["subfolder"] = own.relative_to(repository).as_posix()
        ancestors = (*parent.ancestors, parent.id) if parent else ()
        where = (str(home), workplace, repository, target)
        return Task(task_id, name, str(scope.root.path), str(scope.project), ancestors, limits, *where, terms, "")

    def _build_terms(self, scope: Scope, session: Session) -> Json:
        """Validate and return the parts of the brief that are not limits, such as the goal and the checks."""
        whole = "\n".join([self.goal, *self.inputs, self.result or "", *self.checks, *self.ask_when, *self.forbidden])
        if not self.goal.strip() or len(whole) > TEXT_LIMIT:
            hint = "Say with --goal what is to be done. Put long material into a file, and name that with --input."
            raise Invalid(f"A brief needs a goal, and has {TEXT_LIMIT:,} characters at most.", hint=hint)
        refuse_secret(whole, "the brief")
        for check in self.checks:
            require_harmless(parse_command(check), scope, "an acceptance check")
        by = f"task {session.task.name}" if session.task else session.caller
        language = load_settings(scope.root).language
        return {
            "goal": self.goal.strip(),
            "assigned_by": by,
            "reports_to": PERSON if self.to_person else by,
            "inputs": list(self.inputs),
            "result": [self.result or _DEFAULT_RESULT[language]],
            "checks": list(self.checks),
            "ask_when": list(self.ask_when) or [_DEFAULT_ASK_WHEN[language]],
            "language": language,
        }


def _choose_workplace(
    limits: Limits, home: Path, scope: Scope, parent: Task | None
) -> tuple[str, str | None, str | None]:
    """Return the folder that the task works in, the checkout that it stands in for, and the one that it merges into."""
    if limits.max_risk is Risk.L0:
        return (parent.workplace, parent.repository, None) if parent else (str(scope.folder), None, None)

    def find_checkout(folder: Path) -> Path | None:
        if parent and parent.repository and folder.is_relative_to(parent.repository):
            return Path(parent.repository)
        top = find_repository(folder)
        return top if top and read_head_commit(top) else None

    found = set(filter(None, (find_checkout(Path(folder)) for folder in limits.folders)))
    if len(found) > 1:
        names = " and ".join(sorted(map(display_path, found)))
        raise Invalid(f"One task edits one repository, and these folders are in {names}.", hint="Assign one for each.")
    if not found:
        return limits.folders[0], None, None
    repository = found.pop()
    return str(home / "work"), str(repository), str(parent.to_task_path(repository) if parent else repository)


def _require_room(task: Task, session: Session) -> None:
    """Refuse a task whose parent has ended, whose name is taken, or that exceeds the limits on depth and number."""
    tasks = Tasks(session.machine)
    if session.task:
        tasks.require_live(session.task.id)
    others = [one for one in tasks.list_open(Path(task.root)) if one.project == task.project]
    if any(fold_name(one.name) == fold_name(task.name) for one in others) or os.path.lexists(get_brief_file(task)):
        brief = display_path(get_brief_file(task))
        hint = f"Choose another name. If it is an open task, accept or revoke it; if not, move {brief}."
        raise Refused(f"Project {task.project} has a task {task.name} already.", hint=hint, code="conflict")
    if len(task.ancestors) >= MOST_DEPTH:
        raise Refused(f"Tasks go {MOST_DEPTH} deep at most.", hint="Do this part yourself.")
    if sum(one.ancestors == task.ancestors and not tasks.find_end_reason(one) for one in others) >= MOST_AT_ONCE:
        raise Refused(f"There are {MOST_AT_ONCE} live tasks here, which is the most.", hint="Accept or revoke one.")


def _build_notes(task: Task) -> list[str]:
    in_place = list(map(display_path, task.edited_in_place))
    notes = [f"No commit covers {', '.join(in_place)}, so the worker edits that in place."] if in_place else []
    if task.target and try_git(Path(task.target), "status", "--porcelain", "--untracked-files=no"):
        target = display_path(task.target)
        notes.append(f"{target} has uncommitted changes. They stay there, and the worker starts without them.")
    return notes + ([] if task.terms["checks"] else ["It has no acceptance check; --check adds one."])


def write_brief(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, text.encode(), 0o644)

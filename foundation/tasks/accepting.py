"""`task accept`: check the work ourselves, then merge it as a plan of file changes."""

import os
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from foundation.gate.tasks import Task, Tasks
from foundation.gate.workers import Worker
from foundation.loop.changes import Changes
from foundation.loop.commands import excerpt
from foundation.loop.files import FileState, version_of
from foundation.loop.outcome import Outcome, nothing_to_do
from foundation.loop.plan import Plan
from foundation.loop.session import Session
from foundation.loop.step import Check, Finding
from foundation.loop.work import Inspection
from foundation.tasks import worktrees
from foundation.tasks.assigning import PERSON
from foundation.tasks.commands import check_argv, environment_for
from foundation.tasks.ending import close
from foundation.tasks.finding import is_running, led_task
from foundation.tasks.sandbox import Sandbox
from foundation.tasks.worktrees import Merge
from foundation.workspace import process
from foundation.workspace.clock import seconds_in
from foundation.workspace.disk import make_private_folder
from foundation.workspace.errors import Failed, Refused
from foundation.workspace.git import ask_git, git
from foundation.workspace.paths import quoted, real, shown
from foundation.workspace.text import counted

_PROGRAM = "100755"


@dataclass(frozen=True)
class AcceptTask:
    name: ClassVar[str] = "task accept"

    task: str
    timeout: str = "10m"
    sandbox: bool = True

    def plan(self, session: Session) -> Plan | Outcome:
        task = led_task(self.task, session, "accept")
        if task.state == "accepted":
            return nothing_to_do(f"Task {task.name} was accepted already.")
        _require_ready(task, session)
        scope = session.scope(Path(task.root) / task.project)
        scope.require_active()
        merge = worktrees.merge_of(task) if task.worktree else None
        session.report("Observe", f"its work changes {counted(len(merge.changed) if merge else 0, 'file')}")
        changes, sandbox = Changes(), Sandbox.here(wanted=self.sandbox)
        for check in task.terms["checks"]:
            run = partial(_check, check, task, merge, sandbox, seconds_in(self.timeout), session)
            changes.steps.append(Inspection(f"run the check: {check}", run))
        changes.steps.append(
            Inspection("see that the work is still what was shown", partial(_still, task, merge, session))
        )
        if merge:
            _require_within_brief(Worker(task, scope.policy, scope.places), merge)
            _merge(task, merge, changes)
        session.report("Diagnose", "it merges cleanly, and keeps to its folders" if merge else "it has no worktree")

        def end(outcome: Outcome) -> Outcome:
            evidence = [f"Run {outcome.run}", *outcome.data.get("verified", []), *(f"Changed {one}" for one in changed)]
            ended = close(task, "accepted", evidence, merge and merge.work, session)
            kept = [f"{shown(folder)} stays, as it holds more than was merged." for folder in ended["kept"]]
            notices = [*outcome.notices, *kept, *filter(None, [ended.pop("trouble", None)])]
            return replace(outcome, data=outcome.data | ended, notices=notices)

        changed = list(merge.changed) if merge else []
        reasons = {"accepts a task that reports to the person": task.terms["reports_to"] == PERSON}
        gave_up = task.report and task.report["outcome"] != "done" and f"Its worker reported {task.report['outcome']}."
        reasons["accepts work that its worker does not call done"] = bool(gave_up)
        doubt = Check({"summary": "read the report", "expect": "it says done"}, lambda: Finding(None, str(gave_up)))
        reasons["runs a worker's code with --no-sandbox"] = not self.sandbox
        return Plan(
            self.name,
            f"Accept task {task.name}",
            scope.root.path,
            changes.steps,
            scope,
            checks=[doubt] if gave_up else [],
            project=task.project,
            request={"subjects": [task.name], "evidence": "task-accept", "work": merge and merge.tree},
            needs_person=next((reason for reason, holds in reasons.items() if holds), None),
            notes=_notes(task, sandbox),
            unverified=_unverified(task),
            data={"changed": changed},
            sequel=end,
        )


def _require_ready(task: Task, session: Session) -> None:
    tasks = Tasks(session.machine)
    if (current := tasks.get(task.id)) is None or tasks.ending_of(current) not in (None, "expired"):
        raise Refused(
            f"Task {task.name} has ended.", hint="`foundation task show` says where its work is.", code="task_ended"
        )
    if is_running(task):
        raise Refused(f"The worker of {task.name} is still running.", hint="Let it end first.", code="busy")
    if below := [one.name for one in tasks.all() if task.leads(one) and one.state == "open"]:
        raise Refused(
            f"Task {task.name} has open sub-tasks: {', '.join(below)}.",
            hint="Accept or revoke them first.",
            code="conflict",
        )


def _require_within_brief(worker: Worker, merge: Merge) -> None:
    task, target = worker.task, Path(str(worker.task.target))
    # Through a link in the target, a file would land wherever that leads.
    linked = [path for path in merge.changed if real((target / path).parent) != (target / path).parent]
    if outside := [path for path in merge.changed if not worker.may_change(Path(task.workplace) / path)] + linked:
        raise Refused(
            f"Task {task.name} changed {', '.join(outside[:10])}, outside its folders. Nothing was merged.",
            hint=f"Its work is as it was, in {shown(task.workplace)}. Have the worker take that back, or revoke it.",
        )


def _merge(task: Task, merge: Merge, changes: Changes) -> None:
    target = Path(str(task.target))
    status = git(target, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")
    known = set(git(target, "ls-tree", "-r", "-z", "--name-only", merge.head).split("\0"))
    own = {line[3:] for line in status} | {
        one for one in merge.changed if one not in known and _is_a_file(target / one)
    }
    if clashes := sorted(own & merge.changed.keys()):
        raise Refused(
            f"{shown(target)} has uncommitted work in {', '.join(clashes[:10])}, which task {task.name} changes too.",
            hint="Nothing was changed, on either side. Commit or stash that, then accept again.",
            code="conflict",
        )
    if odd := [
        path
        for path, mode in merge.changed.items()
        if mode == worktrees.SUBMODULE or "\ufffd" in path or (target / path / ".git").exists()
    ]:
        message = f"{odd[0]} is a repository of its own, or its name is not UTF-8, which accepting cannot merge."
        raise Refused(message, hint=f"Merge it by hand from {shown(task.workplace)}, or have the worker take it out.")
    gone = [target / path for path, mode in merge.changed.items() if not int(mode)]
    for path in gone:
        changes.delete(path)
    emptied = {folder for path in gone for folder in path.parents if target in folder.parents}
    emptied -= {folder for path, mode in merge.changed.items() if int(mode) for folder in (target / path).parents}
    for folder in sorted(emptied, reverse=True):
        changes.remove_if_empty(folder)
    with worktrees.files_of(merge, target) as files:
        for name, mode in merge.changed.items():
            if int(mode):
                _bring(files / name, target / name, mode, changes)
    changes.commit(
        target, f"{task.name}: {task.terms['goal'].partition(chr(10))[0][:100]}\n\nFoundation-Task: {task.id}"
    )


def _is_a_file(path: Path) -> bool:
    return os.path.lexists(path) and not path.is_dir()


def _bring(source: Path, path: Path, mode: str, changes: Changes) -> None:
    """Never through a link that is there: git replaces the link itself."""
    changes.folder(path.parent)
    (state, data), old = version_of(source), changes.current(path)
    if old[0] and old[0].kind == "folder":
        raise Refused(f"{shown(path)} is a folder that holds more.", hint="Move it away first.", code="conflict")
    if state and old[0] and old[0].kind == state.kind == "file" and bool(old[0].mode & 0o100) == (mode == _PROGRAM):
        state = FileState("file", state.content, old[0].mode)
    changes.put(path, old, (state, data))


def _check(check: str, task: Task, merge: Merge | None, sandbox: Sandbox, seconds: float, session: Session) -> str:
    make_private_folder(task.scratch)
    with tempfile.TemporaryDirectory(dir=task.scratch, ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        folder = scratch / "work" if merge else Path(task.workplace)
        if merge:
            worktrees.check_out(merge, Path(str(task.target)), folder)
        # It runs the worker's code, so it has no token that works.
        env = (
            environment_for(task, "none", profiles=())
            | sandbox.variables(scratch)
            | {"TMPDIR": name, "PWD": str(folder)}
        )
        argv = sandbox.around(
            check_argv(check), folder, [(one, True) for one in (scratch, *([] if merge else task.folders))]
        )
        try:
            result = process.run(argv, folder, timeout=seconds, env=env)
            trouble = (
                result.code
                and f"exited with status {result.code}: {excerpt(result.out + result.err, 2000) or 'it said nothing'}"
            )
        except process.CutShort:
            trouble = f"did not end within {seconds:g} seconds, or printed too much."
        except process.NotStarted as error:
            trouble = f"did not start. {error.message}"
    if not trouble:
        return f"the check `{check}` passed"
    with session.machine.locked():
        tasks = Tasks(session.machine)
        tasks.save((tasks.get(task.id) or task)._replace(failed_check=(message := f"The check `{check}` {trouble}")))
    hint = f"Nothing was merged, and its work is intact. `foundation task start {quoted(task.name)}` has it try again."
    raise Failed(message, hint=hint, code="check_failed")


def _still(task: Task, merge: Merge | None, session: Session) -> None:
    _require_ready(task, session)
    if merge and worktrees.merge_of(task).tree != merge.tree:
        message = f"The work of {task.name}, or what it merges into, changed during the checks."
        raise Refused(message, hint="Accept it again.", code="stale_plan")


def _notes(task: Task, sandbox: Sandbox) -> list[str]:
    claim = f"The worker claims ({task.report['outcome']}):\n{task.report['summary']}" if task.report else None
    checks = (
        f"The checks run its code on a clean copy, held {sandbox.summary}."
        if task.terms["checks"] and task.worktree
        else None
    )
    branch = task.target and ask_git(Path(task.target), "symbolic-ref", "--quiet", "--short", "HEAD")
    checks = " ".join(filter(None, [checks, branch and f"It is committed to the branch {branch}."]))
    return [
        claim or "The worker has not reported.",
        *filter(None, [checks]),
        "Then it is archived, and its token ends.",
    ]


def _unverified(task: Task) -> list[str]:
    doubts = [] if task.terms["checks"] else ["That the goal is met: the task has no acceptance check."]
    in_place = [shown(one) for one in task.folders if not (task.worktree and one.is_relative_to(task.worktree))]
    return doubts + ([f"What the worker changed in place, in {', '.join(in_place)}."] if in_place else [])

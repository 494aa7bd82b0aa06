"""Which tasks a caller can see, and name."""

from pathlib import Path

from foundation.gate.tasks import Task, Tasks
from foundation.loop.session import Session
from foundation.workspace.errors import Invalid, suggest
from foundation.workspace.machine import is_held
from foundation.workspace.names import folded


def visible_tasks(session: Session) -> list[Task]:
    """A worker sees its own and those below it. Anyone else sees their project's, or outside projects all."""
    tasks = [task for task in Tasks(session.machine).all() if task.root == str(session.root.path)]
    if own := session.task:
        return [task for task in tasks if task.id == own.id or own.leads(task)]
    project = session.scope().project
    return [task for task in tasks if project in (None, task.project)]


def find_task(name: str, session: Session) -> Task:
    """By its id, or its name. An open task comes before those that once had the name."""
    tasks = visible_tasks(session)
    named = [task for task in tasks if folded(name) in (task.id, folded(task.name))]
    if not named:
        hint = suggest(name, [task.name for task in tasks], "`foundation task list --all` shows the tasks.")
        if session.task:
            raise session.task.refusal(f"reach a task `{name}`, as none below it has that name")
        raise Invalid(f"There is no task `{name}` here.", hint=hint, code="not_found")
    still_open = [task for task in named if task.state == "open"]
    if len(still_open) > 1:
        choices = ", ".join(f"{task.id} in {task.project}" for task in still_open)
        raise Invalid(f"Several projects have a task `{name}`.", hint=f"Name one by its id: {choices}.")
    return still_open[0] if still_open else max(named, key=lambda task: task.at)


def led_task(name: str, session: Session, verb: str) -> Task:
    task = find_task(name, session)
    if session.task and not session.task.leads(task):
        refusal = session.task.refusal(f"{verb} itself")
        refusal.hint = f"Whoever assigned it does that, from outside its worktree. {refusal.hint}"
        raise refusal
    return task


def is_running(task: Task) -> bool:
    mark = running_mark(task)
    return mark.exists() and is_held(mark)


def running_mark(task: Task) -> Path:
    """`task start` holds a lock on it, which the system lets go if that dies."""
    return Path(task.home) / "running"

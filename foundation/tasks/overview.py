"""`task list` and `task show`."""

from foundation.context.task_brief import brief_text
from foundation.gate.tasks import Task, Tasks
from foundation.loop.outcome import Outcome
from foundation.loop.plan import task_id_in
from foundation.loop.saved import SavedPlan, SavedPlans
from foundation.loop.session import Session
from foundation.tasks.brief import archive_file, brief_file
from foundation.tasks.finding import find_task, is_running, running_mark, visible_tasks
from foundation.workspace.paths import quoted
from foundation.workspace.plain import Json, without_none


def list_tasks(session: Session, *, ended_too: bool = False) -> Outcome:
    """As a tree: each comes after its parent, and has its depth."""
    rows = described([task for task in visible_tasks(session) if ended_too or task.state == "open"], session)
    step = None if rows else "No task is open. Hand one out with `foundation task assign NAME --goal TEXT`."
    return Outcome("ok", data=rows, next=step)


def show_task(name: str, session: Session) -> Outcome:
    task = find_task(name, session)
    limits = task.limits._asdict() | {"max_risk": task.limits.max_risk.label}
    return Outcome("ok", data=described([task], session)[0] | {"limits": limits, "text": brief_text(task)})


def described(tasks: list[Task], session: Session) -> list[Json]:
    waiting = SavedPlans(session.machine).waiting() if tasks else []
    return [_described(task, waiting, Tasks(session.machine)) for task in tasks]


def _described(task: Task, waiting: list[SavedPlan], tasks: Tasks) -> Json:
    plans = [saved.plan["id"] for saved in waiting if _is_about(saved.plan, task)]
    parent, ending = tasks.get(task.ancestors[-1]) if task.ancestors else None, tasks.ending_of(task)
    state = ending or ("running" if is_running(task) else "failed check" if task.failed_check else None)
    idle = "stopped" if running_mark(task).exists() else "assigned"
    state = state or (task.report["outcome"].replace("done", "reported") if task.report else idle)
    about = {"name": task.name, "id": task.id, "project": task.project, "status": state}
    about |= {key: task.terms[key] for key in ("goal", "assigned_by", "reports_to")}
    more = {
        "parent": parent and parent.name,
        "depth": len(task.ancestors),
        "max_risk": task.limits.max_risk.label,
        "expires": task.limits.expires,
        "brief": str(brief_file(task) if task.state == "open" else archive_file(task)),
        "worktree": str(task.worktree) if task.worktree and task.worktree.exists() else None,
        "report": task.report,
        "failed_check": task.failed_check,
        "waiting": plans or None,
        "decision": f"`foundation approve {plans[0]}`, or deny it" if plans else _decision(task, state),
    }
    return without_none(about | more)


def _is_about(plan: Json, task: Task) -> bool:
    is_subject = task.name in plan.get("subjects", ()) and (plan["root"], plan.get("project")) == (
        task.root,
        task.project,
    )
    return task_id_in(plan) == task.id or (is_subject and task.state == "open")


def _decision(task: Task, state: str) -> str | None:
    accept, again = (f"`foundation task {verb} {quoted(task.name)}" for verb in ("accept", "start"))
    return {
        "reported": f"{accept}`, or revoke it",
        "expired": f"{accept}`, or revoke it",
        "blocked": f"answer it: {again} --message TEXT`, or revoke it",
        "stopped": f"it ended with no report: {again}` again, or revoke it",
        "failed": f"{again}` again, or revoke it",
        "failed check": f"{again}` again, or revoke it",
    }.get(state)

"""`status`: the overview. A broken policy or project becomes a warning in it, and hides nothing else."""

import contextlib
from collections.abc import Iterator
from itertools import islice

from foundation.backup.health import health
from foundation.gate.grants import Grants
from foundation.gate.tasks import Tasks
from foundation.identity.scope import policy_of
from foundation.lifecycle.schedule.nightly import last_night
from foundation.loop.audit import AuditLog
from foundation.loop.outcome import Json, Outcome, without_none
from foundation.loop.saved import SavedPlans
from foundation.loop.session import Session
from foundation.projects.model import load_project, project_names
from foundation.projects.overview import describe_project
from foundation.skills.library import skills_in
from foundation.tasks.finding import visible_tasks
from foundation.tasks.overview import described
from foundation.workspace.errors import FoundationError, explain
from foundation.workspace.settings import load_settings

_RECENT_RUNS = 5
_RECENT_ENTRIES = 1000


def status(session: Session) -> Outcome:
    if session.task:
        return _for_a_worker(session, session.task.name)
    root = session.root
    warnings: dict[str, None] = {}

    @contextlib.contextmanager
    def tolerating() -> Iterator[None]:
        try:
            yield
        except (FoundationError, OSError) as error:
            warnings[explain(error).message] = None

    data: Json = {"root": str(root.path), "projects": [], "waiting": [], "recent": []}
    settings = load_settings(root)
    data |= {"language": settings.language, "timezone": settings.timezone, "hosts": list(settings.hosts)}
    if fault := policy_of(root).fault:
        warnings[
            f"The policy is invalid, so only reads run, and the guard keeps to the last valid one. {fault.message}"
        ] = None
    with tolerating():
        data["project"] = session.scope().project
    for name in project_names(root):
        with tolerating():
            if not (project := load_project(root, name)).declared.archived:
                data["projects"].append(describe_project(project))
    data["skills"] = [skill.name for skill in skills_in(root.skills)]
    with tolerating():
        data["waiting"] = [saved.summary() for saved in SavedPlans(session.machine).waiting(root.path)]
    with tolerating():
        tasks = [task for task in Tasks(session.machine).all() if (task.root, task.state) == (str(root.path), "open")]
        data["tasks"] = described(tasks, session)
    data["profiles"] = root.files.stems(root.profiles)
    with tolerating():
        data["grants"] = [grant.describe() for grant in Grants(session.machine).standing()]
    with tolerating():
        entries = islice(AuditLog(session.machine).newest_first(), _RECENT_ENTRIES)
        runs = (entry for entry in entries if "run" in entry and entry.get("root") == str(root.path))
        data["recent"] = [
            {key: run.get(key) for key in ("run", "at", "status", "title")} for run in islice(runs, _RECENT_RUNS)
        ]
    with tolerating():
        data["backup"], troubles = health(settings.backup.targets, root, session.machine)
        warnings |= dict.fromkeys(troubles)
    with tolerating():
        data["nightly"], troubles = last_night(session.machine)
        warnings |= dict.fromkeys(troubles)
    data["warnings"] = list(warnings)
    step = "`foundation approve` goes through the waiting plans." if data["waiting"] else None
    return Outcome(
        "ok", data=without_none(data), next=step or ("`foundation doctor` checks the root." if warnings else None)
    )


def _for_a_worker(session: Session, name: str) -> Outcome:
    """The same keys, with no more than its brief allows."""
    (tasks, scope), plans = (visible_tasks(session), session.scope()), SavedPlans(session.machine).waiting()
    limits, ids = tasks[0].limits, [task.id for task in tasks]
    data: Json = {"root": str(scope.root.path), "project": scope.project, "task": name}
    data |= {"skills": list(limits.skills), "profiles": list(limits.profiles), "tasks": described(tasks, session)}
    data["waiting"] = [saved.summary() for saved in plans if saved.plan.get("task", {}).get("id") in ids]
    return Outcome("ok", data=data | {"projects": [], "recent": [], "warnings": []})

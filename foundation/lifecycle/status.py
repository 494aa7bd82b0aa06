"""The `status` command. A broken policy or project becomes a warning in it, and hides nothing else."""

import contextlib
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from foundation import hosts
from foundation.backup.health import TargetLocation, summarize_backups
from foundation.config_cache.reader import ConfigCache
from foundation.engine.audit.log import AuditLog
from foundation.engine.outcome import Outcome
from foundation.engine.plan import get_task_id
from foundation.engine.saved_plans import SavedPlans
from foundation.engine.session import Session
from foundation.notifications.undelivered import list_undelivered
from foundation.policy.grants import Grants
from foundation.policy.task_store import Tasks
from foundation.routines.quiet import list_definition_files, list_reminder_files, read_quiet_note
from foundation.schedule.state import read_last_night
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import find_program, resolve_path
from foundation.tasks.queries import describe_tasks, list_visible_tasks
from foundation.workspace.cache import list_paths, load_or_build
from foundation.workspace.host_records import HOSTS, list_hook_files, list_project_settings
from foundation.workspace.root import is_set_up, list_skill_folders, require_set_up

_RECENT_RUNS = 5
_RECENT_ENTRIES = 1000
_RUN_KEYS = ("run", "at", "status", "title")
_INVALID_POLICY = "The policy is invalid, so only reads run, and the guard keeps to the last valid one."


def show_status(session: Session) -> Outcome:
    """Return an overview of the root: its projects, plans, tasks, recent runs, backups and warnings."""
    if session.task:
        return _show_worker_status(session, session.task.name)
    root, config = session.root, ConfigCache(session.root, session.machine)
    settings, projects = config.get_settings(), config.projects.values()
    warnings = dict.fromkeys([f"{_INVALID_POLICY} {config.policy['fault']}"] if config.policy["fault"] else [])
    warnings |= dict.fromkeys(project["fault"]["message"] for project in projects if project["fault"])

    @contextlib.contextmanager
    def warn_on_error() -> Iterator[None]:
        try:
            yield
        except (FoundationError, OSError) as error:
            warnings[to_user_error(error).message] = None

    data: Json = {"root": str(root.path), "waiting": [], "approved": [], "recent": [], "faults": []}
    data |= {key: settings[key] for key in ("language", "timezone", "hosts")}
    with warn_on_error():
        if not is_set_up(root, session.machine):
            data["hosts"] = []
            require_set_up(root, session.machine)
    with warn_on_error():
        data["project"] = config.locate(resolve_path(session.folder)).project
    active = [project["description"] for project in projects if not (project["fault"] or project["archived"])]
    data["projects"] = _add_status_pages(active, session)
    data["skills"] = [folder.name for folder in list_skill_folders(root.skills, root.files)]
    with warn_on_error():
        plans = SavedPlans(session.machine)
        data["waiting"] = [saved.summarize() for saved in plans.list_waiting(root.path)]
        data["approved"] = [saved.summarize() for saved in plans.list_approved(root.path)]
    with warn_on_error():
        data["tasks"] = describe_tasks(Tasks(session.machine).list_open(root.path), session)
    data["profiles"] = root.files.list_yaml_stems(root.profiles)
    with warn_on_error():
        data["grants"] = [grant.describe() for grant in Grants(session.machine).list_active()]
    with warn_on_error():
        entries = islice(AuditLog(session.machine).read_newest_first(), _RECENT_ENTRIES)
        runs = (entry for entry in entries if "run" in entry and entry.get("root") == str(root.path))
        data["recent"] = [{key: run.get(key) for key in _RUN_KEYS} for run in islice(runs, _RECENT_RUNS)]
    with warn_on_error():
        targets = {name: TargetLocation(*target) for name, target in settings["targets"].items()}
        data["backup"], troubles = summarize_backups(targets, root, session.machine)
        warnings |= dict.fromkeys(troubles)
    with warn_on_error():
        data["nightly"], troubles = read_last_night(session.machine)
        warnings |= dict.fromkeys(troubles)
    with warn_on_error():
        warnings |= dict.fromkeys(list_undelivered(settings["notify"], root, session.machine))
    with warn_on_error():
        data["routines"], troubles = _summarize_routines(session)
        warnings |= dict.fromkeys(troubles)
    with warn_on_error():
        here = [session.folder, *config.folders.get(data.get("project") or "", ())]
        findings = _check_guards(session, here) if data["hosts"] else []
        data["faults"] = [finding for finding in findings if finding["level"] == "fault"]
        warnings |= dict.fromkeys(f"{finding['message']} {finding['hint']}" for finding in findings)
    data["warnings"] = list(warnings)
    hint = "`foundation doctor` checks the root." if warnings else None
    step = "`foundation approve` goes through the waiting plans." if data["waiting"] else hint
    return Outcome("ok", data=drop_none_values(data), next=step)


def _add_status_pages(projects: list[Json], session: Session) -> list[Json]:
    """Add what each project's STATUS.md says. It is cached, because the Markdown parser is slow to import."""
    files = [f"{project['folder']}/STATUS.md" for project in projects]

    def read_pages(_: Json | None) -> Json:
        from foundation.projects.status_page import try_read_status

        return {project["folder"]: try_read_status(Path(project["folder"])) for project in projects}

    pages = load_or_build(session.machine, f"{session.root.path}:status-pages", files, read_pages)
    return [project | pages[project["folder"]] for project in projects]


def _summarize_routines(session: Session) -> tuple[Json | None, list[str]]:
    """Return the routines' summary and warnings.

    Their code is slow to import, so two cases go without it. With a scheduler, `routine run` leaves a summary that
    holds until something is due. With no routines, nothing leaves one, and that answer holds until a file changes.
    """
    root, machine = session.root, session.machine
    if not session.agent and "summary" in (note := read_quiet_note(root, machine)):
        return note["summary"], []

    def check_for_routines(_: Json | None) -> Json:
        from foundation.routines.catalog import Catalog

        catalog = Catalog.load(root, machine)
        return {"any": bool(catalog.items or catalog.faults or catalog.calendar)}

    files = [*list_definition_files(root, machine), *list_reminder_files(root)]
    if not load_or_build(machine, f"{root.path}:any-routines", files, check_for_routines)["any"]:
        return None, []
    from foundation.routines.catalog import Catalog
    from foundation.routines.health import summarize_routines

    return summarize_routines(Catalog.load_visible(session))


def _check_guards(session: Session, folders: list[Path]) -> list[Json]:
    """Return the findings about the hosts' guards. They are cached until a file that decides them changes."""
    root, machine = session.root, session.machine
    local = sorted({str(file) for folder in folders for file in list_project_settings(folder) if file.exists()})
    files = [*list_hook_files(), root.settings_file, machine.state / "hosts.json", sys.executable]
    files += list_paths(str(Path(hosts.__file__).parent))
    for host in HOSTS.values():
        files += [*host.settings_files, *list_paths(str(machine.config / f"{host.name}-plugin"))]

    def check(_: Json | None) -> Json:
        from foundation.hosts.guard_health import check_guards

        return {"findings": [finding.describe() for finding in check_guards(root, machine, folders)]}

    programs = [find_program(host.program, root.path) for host in HOSTS.values() if host.trust_file_name]
    key = f"{root.path}:guards:{local}:{programs}"
    return list(load_or_build(machine, key, [*map(str, files), *local], check)["findings"])


def _show_worker_status(session: Session, name: str) -> Outcome:
    """Return the status that a task's worker sees: the same keys, with no more than its brief allows."""
    tasks, scope, plans = list_visible_tasks(session), session.load_scope(), SavedPlans(session.machine)
    limits, ids = tasks[0].limits, [task.id for task in tasks]
    data: Json = {"root": str(scope.root.path), "project": scope.project, "task": name}
    data |= {"skills": list(limits.skills), "profiles": list(limits.profiles), "tasks": describe_tasks(tasks, session)}
    for key, saved in (("waiting", plans.list_waiting()), ("approved", plans.list_approved(scope.root.path))):
        data[key] = [one.summarize() for one in saved if get_task_id(one.plan) in ids]
    return Outcome("ok", data=data | {"projects": [], "recent": [], "faults": [], "warnings": []})

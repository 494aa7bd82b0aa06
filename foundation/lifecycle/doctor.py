"""`doctor`: checks a root, and gives the cure for each finding. A check, in `CHECKS`, yields problems or raises one."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from foundation.hosts.reconcile import ledger_file
from foundation.identity.checks import check_identities
from foundation.identity.git_setup import user_config
from foundation.identity.scope import policy_of
from foundation.loop.audit import AuditLog
from foundation.loop.changes import Changes
from foundation.loop.outcome import Outcome, nothing_to_do
from foundation.loop.plan import Plan
from foundation.loop.problems import Problem, verdict
from foundation.loop.session import Session
from foundation.projects.editing import add_skeleton
from foundation.projects.model import ENTRY_FILES, Project, load_project, load_projects, project_names
from foundation.skills.check import problems_of
from foundation.skills.library import skills_in
from foundation.skills.trust import is_trusted
from foundation.workspace.errors import BadFile, Failed, FoundationError
from foundation.workspace.git import ask_git, git
from foundation.workspace.paths import is_portable, located, quoted, real, shown
from foundation.workspace.root import Root, registered_roots
from foundation.workspace.settings import load_settings
from foundation.workspace.text import counted, read_text

_FIX = "Run `foundation doctor --fix`."


def doctor(session: Session) -> Outcome:
    root = session.root
    problems = []
    for check in CHECKS:
        try:
            for problem in check(root, session):
                problems.append(problem)
        except (FoundationError, OSError) as error:
            problems.append(Problem.of(error))
    return verdict(
        [_with_way_back(problem, root) for problem in dict.fromkeys(problems)], f"Checked {shown(root.path)}", Failed
    )


def _with_way_back(problem: Problem, root: Root) -> Problem:
    """A broken file of GLOBAL that differs from its last commit can be had back from there."""
    if problem.level != "fault" or not problem.file or not Path(problem.file).is_relative_to(root.control):
        return problem
    name = Path(problem.file).relative_to(root.control).as_posix()
    if not (root.control / ".git").exists() or not ask_git(root.control, "diff", "HEAD", "--name-only", "--", name):
        return problem
    command = f"`{_git(root.control)} restore --source=HEAD {quoted(name)}`"
    fix = f"Run {command}." if problem.code == "not_found" else f"{problem.fix} Or drop your edits to it: {command}."
    return problem._replace(fix=fix)


def _git(folder: Path) -> str:
    return f"git -C {quoted(shown(folder))}"


def _settings(root: Root, session: Session) -> Iterable[Problem]:
    load_settings(root)
    return ()


def _registration(root: Root, session: Session) -> Iterator[Problem]:
    if root.path not in registered_roots(session.machine):
        message = f"{shown(root.path)} was not installed on this machine, so commands do not find it by themselves."
        yield Problem("warning", "not_registered", message, f"Run `export FOUNDATION_ROOT={quoted(root.path)}`.")


def _policy(root: Root, session: Session) -> Iterator[Problem]:
    if fault := policy_of(root).fault:
        yield Problem.of(fault)


def _rules(root: Root, session: Session) -> Iterator[Problem]:
    if not read_text(root.rules_file).strip():
        fix = f"Write your rules there. `{_git(root.control)} log -p {root.rules_file.name}` shows the earlier ones."
        yield Problem("warning", "no_rules", f"{shown(root.rules_file)} is empty, so agents get no rules.", fix)


def _history(root: Root, session: Session) -> Iterator[Problem]:
    command = _git(root.control)
    commit = f"{command} add --all && {command} commit -m 'Save my changes'"
    if not (root.control / ".git").exists():
        yield Problem("fault", "no_repository", "GLOBAL is not a git repository.", f"Run `{command} init && {commit}`.")
    elif changed := git(root.control, "--git-dir=.git", "status", "--porcelain").splitlines():
        yield Problem(
            "warning", "uncommitted", f"GLOBAL has {counted(len(changed), 'uncommitted change')}.", f"Run `{commit}`."
        )


def _projects(root: Root, session: Session) -> Iterator[Problem]:
    owners: dict[Path, str] = {}
    for name in project_names(root):
        try:
            project = load_project(root, name)
        except (FoundationError, OSError) as error:
            yield Problem.of(error)
            continue
        if not project.declared.archived:
            yield from _entry_files(project)
        for link in project.declared.links:
            path = located(link.path, root.path)
            unlink = f"`foundation project link {quoted(name)} {quoted(link.path)} --remove`"
            if owners.setdefault(path, name) != name:
                yield Problem(
                    "fault", "conflict", f"{link.path} is linked to {owners[path]} and {name}.", f"Run {unlink}."
                )
            if not path.is_dir() and not project.declared.archived:
                clone = f"`git clone -- {quoted(link.remote)} {quoted(shown(path))}` or " if link.remote else ""
                yield Problem(
                    "fault", "dead_link", f"{name} links {link.path}, which is not there.", f"Run {clone}{unlink}."
                )
            elif not is_portable(link.path):
                message = f"{name} links {link.path}, a path that another machine may not have."
                yield Problem(
                    "warning", "not_portable", message, f"Move it into your home and link that, then run {unlink}."
                )


def _entry_files(project: Project) -> Iterator[Problem]:
    for name in ENTRY_FILES:
        try:
            read_text(project.folder / name)
        except BadFile as error:
            is_in_git = (project.folder / ".git").exists() and ask_git(project.folder, "ls-tree", "HEAD", "--", name)
            restore = f"Run `{_git(project.folder)} restore --source=HEAD {name}`." if is_in_git else _FIX
            yield Problem.of(error)._replace(fix=restore if error.code == "not_found" else error.hint)


def _derived(root: Root, session: Session) -> Iterator[Problem]:
    changes = Changes()
    session.derive(session, changes)
    yield from (Problem("warning", "left_alone", note, "`foundation host check` says more.") for note in changes.notes)
    for path in dict.fromkeys(Path(step.describe()["path"]) for step in changes.steps):
        if path.is_relative_to(root.control):
            yield Problem("warning", "stale_view", f"GLOBAL/{path.name} is not what its sources give.", _FIX)
        elif path != ledger_file(session.machine):
            # Outdated routing can mean the wrong account. A host with older rules still gets the new ones by its hook.
            is_routing = path == real(user_config()) or path.suffix == ".gitconfig"
            yield Problem(
                "fault" if is_routing else "warning",
                "stale_setup",
                f"{shown(path)} is not what the root's files call for.",
                _FIX,
            )


def _skills(root: Root, session: Session) -> Iterator[Problem]:
    policy = policy_of(root)
    for skill in skills_in(root.skills):
        problems = list(problems_of(skill, policy))
        yield from problems
        is_sound = all(problem.level == "warning" for problem in problems)
        if is_sound and skill.has_contract and not is_trusted(skill, session.machine):
            fix = f"Read it, then run `foundation skill trust {quoted(skill.name)}`."
            yield Problem("warning", "untrusted", f"The contract of {skill.name} is not trusted.", fix)


def _privacy(root: Root, session: Session) -> Iterator[Problem]:
    for folder in (root.memory, session.machine.state) if os.name != "nt" else ():
        if folder.is_dir() and stat.S_IMODE(folder.stat().st_mode) & 0o077:
            fix = f"Run `chmod 700 {quoted(shown(folder))}`."
            yield Problem("warning", "not_private", f"Other users can look into {shown(folder)}.", fix)


def _audit_log(root: Root, session: Session) -> Iterable[Problem]:
    AuditLog(session.machine).verify()
    return ()


CHECKS: tuple[Callable[[Root, Session], Iterable[Problem]], ...] = (
    _settings,
    _registration,
    _policy,
    _rules,
    _history,
    _projects,
    _derived,
    check_identities,
    _skills,
    _privacy,
    _audit_log,
)


@dataclass(frozen=True)
class Repair:
    """`doctor --fix`: writes again what follows from other files, and so loses nothing."""

    name: ClassVar[str] = "doctor --fix"

    def plan(self, session: Session) -> Plan | Outcome:
        root, scope = session.root, session.scope(session.root.path)
        projects = load_projects(root)
        session.report("Observe", f"{counted(len(projects), 'project')} and the generated views")
        changes = Changes()
        for project in projects:
            if not project.declared.archived and not all((project.folder / name).exists() for name in ENTRY_FILES):
                add_skeleton(changes, project)
        session.settle(changes, "Bring the generated views up to date")
        if not changes.steps:
            return nothing_to_do(
                "All that follows from the root's files is in place.", next="`foundation doctor` gives the other cures."
            )
        session.report("Diagnose", "something generated is missing or out of date")
        return Plan(self.name, "Write what follows from the root's files", root.path, changes.steps, scope)

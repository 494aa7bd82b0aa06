"""Runs every check. A check yields findings, or raises an error that becomes one."""

import stat
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from foundation.doctor import global_files
from foundation.doctor.projects import check_projects
from foundation.engine.audit.log import AuditLog
from foundation.engine.changes import Changes
from foundation.engine.findings import Finding, summarize_findings
from foundation.engine.outcome import Outcome
from foundation.engine.session import Session
from foundation.hosts.guard_health import FIX
from foundation.hosts.health import check_connected_hosts
from foundation.hosts.ledger import get_ledger_file
from foundation.identity.checks import check_identities
from foundation.identity.git.include import find_user_config
from foundation.notifications.urls import check_url_is_here
from foundation.projects.model import list_project_names, load_projects
from foundation.routines.catalog import Catalog
from foundation.routines.health import check_routines
from foundation.routines.ledger import Ledger
from foundation.system.errors import Failed, FoundationError
from foundation.system.git import format_git_command, try_git
from foundation.system.paths import display_path, quote_word, resolve_path
from foundation.system.platforms.files import HAS_FILE_MODES
from foundation.workspace.names import find_matching_name
from foundation.workspace.path_overrides import format_override_command, format_stored_path, is_local_folder
from foundation.workspace.root import Root, is_set_up
from foundation.workspace.settings import load_settings

Check = Callable[[], Iterable[Finding]]


def run_doctor(session: Session) -> Outcome:
    """Check the root and this machine's setup, and report all findings."""
    root = session.root
    of_root = (*global_files.CORE_CHECKS, check_projects, global_files.check_other_files, global_files.check_paths)
    of_setup = (_check_generated, check_identities, _check_notifications, global_files.check_skills)
    of_storage = (_check_memory, _check_backup_key, _check_privacy, _check_audit_log)
    checks: list[Check] = [partial(check, root) for check in of_root]
    checks += [partial(_check_registration, root, session), partial(check_connected_hosts, root, session.machine)]
    checks += [partial(check, root, session) for check in (*of_setup, _check_routines, *of_storage)]
    with ThreadPoolExecutor(1) as pool:  # git looks at every file too, and can do so meanwhile.
        history = pool.submit(_run_check, partial(global_files.check_history, root))
        findings = [finding for check in checks for finding in _run_check(check)] + history.result()
    findings = [_add_restore_hint(finding, root) for finding in dict.fromkeys(findings)]
    return summarize_findings(findings, f"Checked {display_path(root.path)}", Failed)


def _run_check(check: Check) -> list[Finding]:
    """Run a check and return its findings, including those before an error and the error itself."""
    findings = []
    try:
        for finding in check():
            findings.append(finding)
    except (FoundationError, OSError) as error:
        findings.append(Finding.from_error(error))
    return findings


def _add_restore_hint(finding: Finding, root: Root) -> Finding:
    """Add the `git restore` command to the hint for a broken file of GLOBAL that differs from its last commit."""
    file = Path(finding.file or "")
    if finding.level != "fault" or finding.code == "secret" or not file.is_relative_to(root.global_dir):
        return finding
    name = file.relative_to(root.global_dir).as_posix()
    has_history = (root.global_dir / ".git").exists()
    if not (has_history and try_git(root.global_dir, "diff", "HEAD", "--name-only", "--", name)):
        return finding
    command = f"`{format_git_command(root.global_dir)} restore --source=HEAD {quote_word(name)}`"
    hint = f"Run {command}." if finding.code == "not_found" else f"{finding.hint} Or drop your edits to it: {command}."
    return finding._replace(hint=hint)


def _check_registration(root: Root, session: Session) -> Iterator[Finding]:
    if not is_set_up(root, session.machine):
        message = f"{display_path(root.path)} is not set up on this machine, so the hosts and git do not follow it."
        hint = f"Run `foundation restore {quote_word(display_path(root.path))}`."
        yield Finding("warning", "not_registered", message, hint)


def _check_generated(root: Root, session: Session) -> Iterator[Finding]:
    """Yield a finding for each generated file that is out of date."""
    changes = Changes()
    session.regenerate(session, changes)
    yield from (Finding("warning", "left_alone", note, "`foundation host check` says more.") for note in changes.notes)
    for path in dict.fromkeys(Path(step.describe()["path"]) for step in changes.steps if not step.read_only):
        if path.is_relative_to(root.global_dir):
            yield Finding("warning", "stale_view", f"GLOBAL/{path.name} is not what its sources give.", FIX)
        elif path != get_ledger_file(session.machine):
            # Outdated routing can mean the wrong account. A host with older rules still gets the new ones by its hook.
            is_routing = path == resolve_path(find_user_config()) or path.suffix == ".gitconfig"
            message = f"{display_path(path)} is not what the root's files call for."
            yield Finding("fault" if is_routing else "warning", "stale_setup", message, FIX)


def _check_memory(root: Root, session: Session) -> Iterator[Finding]:
    """Yield a warning for each mount that is missing, and each unknown namespace that a project names."""
    mounts = load_settings(root).memory.mounts
    for name, mount in mounts.items():
        if not is_local_folder(mount.path, root):
            remove = f"`foundation memory mount {quote_word(name)} --remove`"
            hint = f"Run {format_override_command(mount.path)}, or {remove}."
            message = f"The mount {name}, {format_stored_path(mount.path, root)}, is not there."
            yield Finding("warning", "dead_link", message, hint)
    known = ["global", "personal", *list_project_names(root), *mounts]
    for project in load_projects(root):
        for name in (*project.declared.memory.read, *project.declared.memory.write):
            if not find_matching_name(name, known):
                message = f"{project.name} names the namespace {name}, which does not exist."
                yield Finding("warning", "not_found", message, f"Correct {display_path(project.file)}.")


def _check_routines(root: Root, session: Session) -> Iterable[Finding]:
    return check_routines(Catalog.load_visible(session), Ledger.read(root, session.machine))


def _check_backup_key(root: Root, session: Session) -> Iterator[Finding]:
    """Warn if this machine lacks the backup key. A command that fetches it is not run, as it may prompt."""
    if not (settings := load_settings(root).backup).recipient:
        return
    from foundation.backup.keys import find_key_reference, load_backup_key

    try:
        if not find_key_reference(settings, session.machine).startswith("command:"):
            load_backup_key(settings, session.without_output())
    except FoundationError as error:
        yield Finding("warning", error.code, f"This machine can make no backup. {error.message}", error.hint)


def _check_notifications(root: Root, session: Session) -> Iterator[Finding]:
    """Warn of each place under `notify` whose URL this machine lacks. Nothing is sent."""
    for name, source in load_settings(root).notify.items():
        try:
            check_url_is_here(name, source)
        except FoundationError as error:
            yield Finding("warning", error.code, f"This machine cannot notify {name}. {error.message}", error.hint)


def _check_privacy(root: Root, session: Session) -> Iterator[Finding]:
    """Warn if other users can look into memory or machine state."""
    for folder in (root.memory, session.machine.state) if HAS_FILE_MODES else ():
        if folder.is_dir() and stat.S_IMODE(folder.stat().st_mode) & 0o077:
            hint = f"Run `chmod 700 {quote_word(display_path(folder))}`."
            yield Finding("warning", "not_private", f"Other users can look into {display_path(folder)}.", hint)


def _check_audit_log(root: Root, session: Session) -> Iterable[Finding]:
    AuditLog(session.machine).verify()
    return ()

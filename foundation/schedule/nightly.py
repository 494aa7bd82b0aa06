"""`nightly`: consolidate, sync, back up, check backups and clear grants. Each part runs even if one before failed."""

from collections.abc import Callable
from dataclasses import replace

from foundation.backup.create import CreateBackup
from foundation.backup.fallback import load_usable_settings
from foundation.backup.verify import VerifyBackups
from foundation.engine.loop import run_operation
from foundation.engine.outcome import Options, Outcome, report_unchanged
from foundation.engine.plan import Operation
from foundation.engine.session import BufferedFrontend, Session
from foundation.identity.keychain import build_unattended_variables
from foundation.memory.consolidate import Consolidate
from foundation.notifications.places import can_notify, read_language
from foundation.notifications.send import Notification, send_notification
from foundation.policy.grants import Grants
from foundation.schedule.rehearsal import rehearse_restore
from foundation.schedule.state import get_night_file, list_failures
from foundation.sync.operation import Sync
from foundation.system import clock
from foundation.system.disk import write_json
from foundation.system.environment import change_environment
from foundation.system.errors import Failed, FoundationError
from foundation.system.json_types import Json, drop_none_values
from foundation.system.secret_scan import mask
from foundation.workspace.machine import create_file_lock
from foundation.workspace.root import Root

_CHINESE_NAMES = {
    "consolidate": "整理记忆",
    "sync GLOBAL": "同步 GLOBAL",
    "sync memory": "同步记忆",
    "backup": "备份",
    "verify": "校验备份",
    "rehearse": "恢复演练",
    "clear grants": "清理过期授权",
}


def run_nightly(session: Session) -> Outcome:
    """Run every part of the nightly job, and record how each went for `status`."""
    machine, frontend, night = session.machine, BufferedFrontend(), {"at": clock.format_timestamp(), "parts": []}
    session = replace(session, announce=lambda *_: None)  # A plan that waits fails the night, which is announced once.
    with machine.hold_lock():
        write_json(get_night_file(machine), night)  # If `ended` is never added, `status` knows that it was cut short.
    with create_file_lock(machine.night_lock), change_environment(build_unattended_variables()):
        outcomes = {name: _run_part(work) for name, work in _build_parts(session, frontend).items()}
        parts = [_describe_part(name, outcome) for name, outcome in outcomes.items()]
        with machine.hold_lock():
            write_json(get_night_file(machine), night | {"parts": parts, "ended": clock.format_timestamp()})
    omissions = {key: (outcomes["backup"].data or {}).get(key) for key in ("left_out", "not_included", "vanished")}
    data = {"parts": parts} | drop_none_values(omissions)
    if failures := list_failures(parts):
        _announce_failure([part["name"] for part in parts if "trouble" in part], session)
        error = Failed(" ".join(failures), hint="Put that right; the next night tries again.", code="incomplete")
        return Outcome(error.status, data=data, error=error.describe(), notices=frontend.notices)
    status = "verified" if any(part["status"] == "verified" for part in parts) else "unchanged"
    return Outcome(status, data=data, notices=frontend.notices)


def _announce_failure(names: list[str], session: Session) -> None:
    """Tell the person which parts failed. The errors are left out, as they quote paths, addresses and programs."""
    try:
        root = session.root
    except (FoundationError, OSError):
        root = Root(session.folder)  # The root is gone, and the desktop can still say that nothing was done.
    if not can_notify(root, session.machine):
        return
    if read_language(root, session.machine) == "zh":
        text = f"未完成：{'、'.join(_CHINESE_NAMES.get(name, name) for name in names)}。\n查看原因：foundation status"
        send_notification(Notification("foundation：夜间任务失败", text), root)
    else:
        text = f"Not done: {', '.join(names)}.\nTo see why, run: foundation status"
        send_notification(Notification("foundation: the nightly job failed", text), root)


def _build_parts(session: Session, frontend: BufferedFrontend) -> dict[str, Callable[[], Outcome]]:
    """Return the parts of the nightly job by name, in order. `frontend` collects the backup's notices."""

    def run_unattended(operation: Operation) -> Outcome:
        # Nobody is asked, even at a terminal: a plan that needs confirming waits.
        return run_operation(operation, replace(session.without_output(), folder=session.root.path), Options())

    def run_on_targets(operation: Operation) -> Outcome:
        settings, fault = load_usable_settings(session.root, session.machine)
        if not (settings.backup.targets or fault):
            return report_unchanged("")
        buffered = replace(session, frontend=frontend, phases=[], folder=session.root.path)
        return run_operation(operation, buffered, Options())

    def rehearse() -> Outcome:
        return rehearse_restore(load_usable_settings(session.root, session.machine)[0].backup, session)

    def clear_grants() -> Outcome:
        with session.machine.hold_lock():
            return Outcome("verified" if Grants(session.machine).clear_expired() else "unchanged")

    return {
        "consolidate": lambda: run_unattended(Consolidate(everywhere=True)),
        # These are separate, so that a change of policy that waits for approval does not hold memory up.
        "sync GLOBAL": lambda: run_unattended(Sync(only="global")),
        "sync memory": lambda: run_unattended(Sync(only="memory")),
        "backup": lambda: run_on_targets(CreateBackup()),
        "verify": lambda: run_on_targets(VerifyBackups(in_rotation=True)),
        "rehearse": rehearse,
        "clear grants": clear_grants,
    }


def _run_part(work: Callable[[], Outcome]) -> Outcome:
    """Run one part of the nightly job, and turn any exception into a failed outcome."""
    try:
        return work()
    except Exception as error:  # Not even a bug of ours in one part may prevent the night's backup.
        return Outcome.from_exception(error)


def _describe_part(name: str, outcome: Outcome) -> Json:
    """Return the stored record of one part: its name, its status and, if it failed, why."""
    error = outcome.error
    reason = f"{error['message']} {error['hint']}" if error else f"{outcome.message} {outcome.next}"
    trouble = {"trouble": mask(reason)} | ({"code": error["code"]} if error else {})
    notices = {"notices": outcome.notices} if name == "sync memory" and outcome.notices else {}  # For `status`.
    return {"name": name, "status": outcome.status} | notices | (trouble if outcome.exit_code else {})

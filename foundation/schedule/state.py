"""This machine's records of the nightly job: when it is scheduled, and how its last run went.

`status` reads them, so this module imports very little.
"""

from datetime import datetime
from pathlib import Path

from foundation.system import clock
from foundation.system.disk import read_json
from foundation.system.errors import FoundationError
from foundation.system.json_types import Json
from foundation.workspace.machine import Machine, is_held

_MISSED_DAYS = 2


def get_night_file(machine: Machine) -> Path:
    return machine.state / "night.json"


def get_rehearsals_file(machine: Machine) -> Path:
    return machine.state / "rehearsals.json"


def read_rehearsals(machine: Machine) -> Json:
    """Return each target's last rehearsal by name: its `place`, when it was `at` and, if it failed, the `trouble`."""
    try:
        return read_json(get_rehearsals_file(machine)) or {}
    except FoundationError:
        return {}  # The next night rehearses, and writes it again.


def list_failures(parts: list[Json]) -> list[str]:
    """Return one sentence for each part of the nightly job that failed."""
    return [f"{part['name']}: {part['trouble']}" for part in parts if "trouble" in part]


def _is_about_absent_target(part: Json) -> bool:
    """Tell whether a part failed only for a target that was away. That target has its own warning, until it is back."""
    return part["name"] in ("backup", "verify") and part.get("code") == "unreachable"


def read_last_night(machine: Machine) -> tuple[Json | None, list[str]]:
    """Return the nightly job's schedule and last result, and warnings if it failed or has stopped running."""
    night, schedule = read_json(get_night_file(machine)), read_json(machine.schedule_file)
    summary, warnings, last_run = {}, [], 0.0
    if night:
        failed = f"The nightly job of {clock.format_local_time(night['at'])} failed"
        parts = [part for part in night["parts"] if not _is_about_absent_target(part)]
        warnings = [f"{failed}. {failure}" for failure in list_failures(parts)]
        if "ended" not in night and not is_held(machine.night_lock):
            warnings.append(f"{failed}: it was cut short.")
        has_failed = warnings or list_failures(night["parts"])
        summary = {"at": night["at"], "status": "failed" if has_failed else "ok" if "ended" in night else "running"}
        warnings += [notice for part in parts for notice in part.get("notices", ())]
        last_run = datetime.fromisoformat(night["at"]).timestamp()
    if good := [(one["at"], name) for name, one in read_rehearsals(machine).items() if "trouble" not in one]:
        summary["rehearsed"] = dict(zip(("at", "target"), max(good), strict=True))
    if schedule:
        since = max(machine.schedule_file.stat().st_mtime, last_run)
        if (days := int((clock.now().timestamp() - since) / 86_400)) >= _MISSED_DAYS:
            warnings.append(f"The nightly job has not run for {days} days. `foundation schedule` sets it up again.")
    return (summary | {key: schedule[key] for key in ("scheduler", "time") if schedule}) or None, warnings

"""Starts the guard as a host would. On Windows that is through the host's shell, which may misread its line."""

import subprocess
from functools import partial
from pathlib import Path

from foundation.engine.steps.callback import PreconditionStep
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS
from foundation.hosts.desired import HostInputs
from foundation.hosts.ledger import Wanted
from foundation.system import process
from foundation.system.errors import Failed
from foundation.system.json_types import Json
from foundation.system.platforms.hook_lines import build_shell_call, find_hook_shell

_TIMEOUT = 30  # Seconds.


def run_guard(host: Host, inputs: HostInputs, event: str) -> process.Result:
    """Give the guard an event, and return what it printed."""
    if not (shell := find_hook_shell(host.windows_shells)):
        argv = inputs.build_hook_argv("tool", host.name)
        return process.run(argv, Path.home(), timeout=_TIMEOUT, stdin=event.encode())
    call = build_shell_call(*shell, host.build_hook_command(inputs, "tool", shell[0]))
    try:  # `process.run` takes no command that is one text.
        done = subprocess.run(
            call, cwd=Path.home(), input=event.encode(), capture_output=True, timeout=_TIMEOUT, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return process.Result(1, "", str(error))
    return process.Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


def build_line_trials(
    wanted: Wanted, old: dict[str, Json], new: dict[str, Json], inputs: HostInputs
) -> list[PreconditionStep]:
    """Return a trial of each new hook line that Windows's shells might misread, as that would block its host."""
    changed = (key for key, entry in new.items() if entry["value"] != old.get(key, {}).get("value"))
    names = dict.fromkeys(wanted[key][1][0] for key in changed if key in wanted and wanted[key][0].is_hook)
    return [
        PreconditionStep(f"check that {host.title} can start the guard", partial(require_line_to_start, host, inputs))
        for host in map(HOSTS.__getitem__, names)
        if find_hook_shell(host.windows_shells)
    ]


def require_line_to_start(host: Host, inputs: HostInputs) -> str:
    """Raise unless the guard's line starts it. The guard rejects an empty event without reading the unfinished root."""
    result = run_guard(host, inputs, "")
    if "foundation's guard failed" not in result.out:
        said = (result.err or result.out).strip() or "It gave no answer."
        hint = "Repair what it names, or install foundation in a folder with a plainer path."
        raise Failed(f"The shell of {host.title} cannot start the guard. {said}", hint=hint, code="guard_failed")
    return f"the shell of {host.title} starts the guard"

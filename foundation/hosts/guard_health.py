"""Finds out whether a host really runs our guard. `status`, `doctor` and `host check` all ask here."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from foundation.engine.findings import Finding
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS
from foundation.hosts.desired import DesiredEntry, HostInputs
from foundation.hosts.ledger import get_connected_home, read_current, was_edited
from foundation.hosts.load_check import find_problem_in_hook_file
from foundation.hosts.trial import run_guard
from foundation.system.errors import FoundationError
from foundation.system.paths import display_path, find_program, resolve_path
from foundation.system.platforms.hook_lines import split_hook_line
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root, is_set_up
from foundation.workspace.settings import load_settings

FIX = "Run `foundation doctor --fix`."
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')


def list_connected(root: Root, machine: Machine) -> list[Host]:
    """List the hosts that are connected to this root. There are none if it is not set up on this machine."""
    return [HOSTS[name] for name in load_settings(root).hosts] if is_set_up(root, machine) else []


def check_guards(root: Root, machine: Machine, folders: Sequence[Path]) -> Iterator[Finding]:
    """Yield what keeps each connected host from running the guard in `folders`. The guard itself is not started."""
    for host in list_connected(root, machine):
        if (home := get_connected_home(machine, host.name)) != resolve_path(host.home):
            there, here = display_path(home), display_path(host.home)
            message = f"{host.title} is connected in {there}, but this shell points it at {here}."
            yield Finding("warning", "not_in_place", message, f"To move there: `foundation host connect {host.name}`.")
            continue
        try:
            finding = find_guard_fault(host, HostInputs(root, machine, ""), folders) or _check_trust(host)
        except (FoundationError, OSError) as error:
            cause = Finding.from_error(error)
            finding = cause._replace(message=f"{host.title} may have no guard. {cause.message}")
        yield from [finding] if finding else ()


def find_guard_fault(host: Host, inputs: HostInputs, folders: Sequence[Path]) -> Finding | None:
    """Return the first reason, in the host's files, why it does not run our hooks as it should."""
    for desired in host.list_entries(inputs):
        if desired.is_hook and (found := read_current(desired)) != desired.value:
            return _explain_difference(host, desired, found, inputs.machine)
    if problem := find_problem_in_hook_file(host):
        file = host.hook_file
        message = f"{host.title} has no guard, as it ignores {display_path(file)}: {problem}."
        return Finding("fault", "host_cannot_load", message, "Save that file as plain JSON.", str(file))
    if switch := next(iter(host.find_off_switches(folders)), None):
        file, setting = switch
        message = f"The guard of {host.title} is switched off in {display_path(file)}."
        return Finding("fault", "hooks_off", message, f"Remove `{setting}` there.", str(file))
    return None


def probe_guard(host: Host, inputs: HostInputs) -> Finding | None:
    """Start the guard with a command that it must deny, and return the fault if it does not."""
    probe = json.dumps({"tool_name": "Bash", "tool_input": {"command": "foundation approve"}, "is_probe": True})
    result = run_guard(host, inputs, probe)
    if "only a person" in result.out:
        return None
    message = f"The guard does not work: {(result.out + result.err).strip() or 'it gave no answer.'}"
    return Finding("fault", "guard_failed", message, "Repair what it names, or install foundation again.")


def describe_distrust(host: Host) -> Finding:
    """Return the warning that a host skips our hooks until the person trusts them."""
    hint = f"Start `{host.program}`, and trust them when it asks."
    if not find_program(host.program, Path()):
        hint = f"`{host.program}` is not on the PATH. Install it, and trust them at its first start; "
        hint += f"or run `foundation host disconnect {host.name}`."
    return Finding("warning", "untrusted_hooks", f"{host.title} skips our hooks: they are untrusted.", hint)


def _check_trust(host: Host) -> Finding | None:
    """Return a warning if the host has yet to trust any hook, or a fault if it has lost its trust in ours."""
    if not find_program(host.program, Path()) or host.trusts_hooks() is not False:
        return None
    return describe_distrust(host)._replace(level="fault" if host.has_stored_trust() else "warning")


def _find_interpreter(found: object) -> str | None:
    """Return the Python that a hook starts, whether in a shell's line or in a plugin's list of arguments."""
    words: list[str] = []
    for literal in _JSON_STRING.findall(found if isinstance(found, str) else json.dumps(found)):
        with contextlib.suppress(ValueError):
            text = json.loads(literal)
            words += split_hook_line(text) if " -P " in text else [text]
    return next((word for word, following in pairwise(words) if following == "-P"), None)


def _explain_difference(host: Host, desired: DesiredEntry, found: object, machine: Machine) -> Finding:
    """Return the fault for a hook that is missing, edited, outdated or unable to start."""
    file = str(desired.path)
    if found is None:
        message = f"{host.title} has no guard, or only part of it: our {desired.label} is missing."
        return Finding("fault", "not_in_place", message, FIX, file)
    is_edited = was_edited(machine, desired, found)
    hint = f"Run `foundation host connect {host.name} --force`." if is_edited else FIX
    if (interpreter := _find_interpreter(found)) and not os.access(interpreter, os.X_OK):
        message = f"The guard of {host.title} cannot start: {display_path(interpreter)} is gone or is not a program."
        return Finding("fault", "guard_failed", message, hint, file)
    state = "was edited by hand" if is_edited else "is outdated"
    return Finding("fault", "not_in_place", f"The guard of {host.title} {state}: see our {desired.label}.", hint, file)

"""`host list` and `host check`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from foundation.engine.changes import Changes
from foundation.engine.findings import Finding
from foundation.engine.outcome import Outcome
from foundation.engine.session import Session
from foundation.engine.steps.managed_section import read_managed_section, read_shared_text
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS, collect_inputs, find_host, is_present, list_desired
from foundation.hosts.desired import DesiredEntry, HostInputs
from foundation.hosts.guard_health import describe_distrust, find_guard_fault, probe_guard
from foundation.hosts.skill_entries import mark_copy
from foundation.hosts.withheld import describe_left_out, describe_withheld
from foundation.skills.library import load_skills
from foundation.system.errors import Failed, FoundationError, Refused
from foundation.system.paths import display_path, find_program, resolve_path
from foundation.workspace.root import is_set_up, require_set_up
from foundation.workspace.settings import load_settings

_REASONS = {
    "not_in_place": "its guard is not in place",
    "host_cannot_load": "it cannot load the file with our hooks",
    "hooks_off": "its hooks are switched off",
    "guard_failed": "its guard does not work",
}


def list_hosts(session: Session) -> Outcome:
    """List every known host, with whether it is on this machine and whether it is connected."""
    connected = load_settings(session.root).hosts if is_set_up(session.root, session.machine) else ()
    rows = []
    for name, host in HOSTS.items():
        state = {"found": is_present(host), "connected": name in connected}
        rows.append({"name": name, "title": host.title, **state, "folder": str(host.home)})
    return Outcome("ok", data=rows)


def check_hosts(wanted: Sequence[str], session: Session) -> Outcome:
    """Report how well the guard holds each of these hosts, or each connected one, and what is wrong there."""
    names = [find_host(name).name for name in wanted] or load_settings(session.root).hosts
    rows, faults = [], []
    for host in map(HOSTS.__getitem__, names):
        try:
            level, reason, findings = assess_enforcement(host, session)
            findings += [*_check_duplicates(host), *host.check_rules(session.root, session.folder)]
            findings += _check_withheld(host, session)
        except (FoundationError, OSError) as error:
            level, reason, findings = "unverified", "its files cannot be read", [Finding.from_error(error)]
        faults += [finding for finding in findings if finding.level == "fault"]
        described = [finding.describe() for finding in findings]
        rows.append({"name": host.name, "status": level, "reason": reason, "findings": described})
    if faults:
        first = Failed(faults[0].message, hint=faults[0].hint, code=faults[0].code)
        return Outcome("failed", "A host is not set up as it should be.", data=rows, error=first.describe())
    return Outcome("ok", data=rows, next=None if rows else "No host is connected. Run `foundation host connect`.")


def assess_enforcement(host: Host, session: Session) -> tuple[str, str, list[Finding]]:
    """Return whether the guard is `enforced`, `advisory` or `unverified` on a host, with the reason and findings."""
    try:
        require_set_up(session.root, session.machine)
    except Refused as refusal:
        return "advisory", "it does not follow this root", [Finding.from_error(refusal)]
    inputs = collect_inputs(session.root, session.machine, Changes())
    hint = f"Run `foundation host connect {host.name}`."
    absent = [
        one for one in list_desired(host, inputs) if not (one.is_hook or one.is_frozen or _has_desired_value(one))
    ]
    message = "Our {} is missing, outdated or displaced."
    findings = [Finding("warning", "not_in_place", message.format(one.label), hint, str(one.path)) for one in absent]
    cure = "Change its file in GLOBAL, or add it to this host yourself."
    findings += [Finding("warning", "prompt_withheld", f"{note}.", cure) for note in describe_left_out(inputs)]
    if fault := find_guard_fault(host, inputs, [session.folder]) or probe_guard(host, inputs):
        return "advisory", _REASONS[fault.code], [fault, *findings]
    if (is_trusted := host.trusts_hooks()) is False:
        return "advisory", "its hooks are untrusted", [*findings, describe_distrust(host)]
    if not host.is_tested:
        return "unverified", "it is connected by its documentation alone", findings
    if is_trusted is None or not find_program(host.program, Path()):
        return "unverified", f"`{host.program}` is not on the PATH, or did not answer", findings
    return "enforced", "its guard is in place, and denied a test command", findings


def _has_desired_value(desired: DesiredEntry) -> bool:
    if desired.part:
        found = read_managed_section(desired.path, desired.part)
        return bool(found == desired.value or (found and not desired.is_marked))  # A server of the person's own stands.
    if isinstance(desired.value, str):
        return read_shared_text(desired.path) == desired.value
    is_link = isinstance(desired.value, Path)
    if is_link and desired.path.is_symlink():
        return resolve_path(desired.path) == resolve_path(desired.value)
    read_tree = Changes().read_tree
    if not desired.path.is_dir():
        return False
    wanted = read_tree(desired.value) if is_link else desired.value
    return read_tree(desired.path) in (wanted, mark_copy(desired.path.name, wanted))


def _check_withheld(host: Host, session: Session) -> list[Finding]:
    """Return a warning for each declared MCP server that the host does not get."""
    inputs = HostInputs(session.root, session.machine, "", load_settings(session.root).mcp_servers)
    list(host.list_entries(inputs))
    hint = "Change the server in foundation.yaml, or add it to this host yourself."
    return [Finding("warning", "server_withheld", f"{note}.", hint) for note in describe_withheld(inputs)]


def _check_duplicates(host: Host) -> Iterator[Finding]:
    """Yield a warning for each skill that the host would load from two different folders."""
    places: dict[str, dict[Path, Path]] = {}
    for folder in host.skill_folders:
        for skill in load_skills(folder):
            if skill.instructions.exists():
                places.setdefault(skill.name, {}).setdefault(resolve_path(skill.folder), skill.folder)
    hint = "Run `foundation import`, or remove the one that you do not use."
    for name, found in places.items():
        if len(found) > 1:
            copies = " and ".join(map(display_path, found.values()))
            message = f"{host.title} finds a duplicate of the skill {name}: {copies}."
            yield Finding("warning", "duplicate_skill", message, hint)

"""What `doctor` checks in the hosts, and what `doctor --fix` does there beyond following GLOBAL."""

import contextlib
from collections.abc import Iterator
from itertools import islice

from foundation.engine.changes import Changes
from foundation.engine.findings import Finding
from foundation.hosts.catalog import HOSTS
from foundation.hosts.desired import OUR_SERVER, HostInputs
from foundation.hosts.guard_health import FIX, check_guards, list_connected, probe_guard
from foundation.hosts.ledger import get_connected_home, list_our_servers, read_current, was_edited
from foundation.hosts.load_check import find_problem_in_entries
from foundation.hosts.mcp_import import declare_server
from foundation.hosts.prompts import KINDS, load_prompts
from foundation.hosts.server_limits import combine_limits, reduce_tool_rules
from foundation.projects.model import load_projects
from foundation.system.errors import FoundationError
from foundation.system.json_types import Json
from foundation.system.paths import display_path, resolve_path
from foundation.system.platforms.hook_lines import find_hook_shell
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root
from foundation.workspace.settings import load_settings


def check_connected_hosts(root: Root, machine: Machine) -> Iterator[Finding]:
    """Yield the hosts' faults: a guard that does not run, lost tool limits, and files that a host cannot load."""
    if not (hosts := list_connected(root, machine)):
        return
    for kind in KINDS:
        yield from map(Finding.from_error, load_prompts(root, Changes(), kind).faults.values())
    folders = [folder for project in load_projects(root) for folder in project.folders]
    yield from check_guards(root, machine, folders)
    tried = [host for host in hosts if find_hook_shell(host.windows_shells)] or hosts[:1]
    yield from islice(filter(None, (probe_guard(host, HostInputs(root, machine, "")) for host in tried)), 1)
    for name in _find_dropped_limits(root, machine):
        message = f"A host limits the tools of its MCP server {name}, but the other hosts get it without those limits."
        hint = f"{FIX} If they should have every tool, give it `disabled_tools: []` in foundation.yaml."
        yield Finding("fault", "limits_dropped", message, hint)
    for host in hosts:
        entries = host.read_servers()
        empty = [name for name in load_settings(root).mcp_servers if entries.get(name) == {}]
        ours = find_problem_in_entries(host, {OUR_SERVER, *list_our_servers(machine, host.name), *empty})
        if problem := ours or host.ask_loader(None):
            hint = f"{FIX} If you edited that entry, correct it." if ours else "Correct that file."
            message = f"{host.title} cannot load {display_path(host.server_file)}: {problem}."
            yield Finding("fault", "host_cannot_load", message, hint)


def repair_hosts(root: Root, machine: Machine, changes: Changes) -> str | None:
    """Plan to declare lost tool limits and renew hooks that need trust. Return why that needs a person, if it does."""
    first_step = len(changes.steps)
    for name, limits in _find_dropped_limits(root, machine).items():
        declare_server(Root(root.path, changes), changes, name, limits)
    for host in list_connected(root, machine):
        if get_connected_home(machine, host.name) == resolve_path(host.home):
            with contextlib.suppress(FoundationError):  # The regular update reports a file that cannot be read.
                for desired in host.list_entries(HostInputs(root, machine, "")):
                    found = read_current(desired) if desired.needs_trust else None
                    if desired.part and found not in (None, desired.value) and not was_edited(machine, desired, found):
                        changes.write_section(desired.path, desired.part, desired.value)
                        changes.add_note(host.trust_note)
    return "changes a host's hooks or MCP servers" if len(changes.steps) > first_step else None


def _find_dropped_limits(root: Root, machine: Machine) -> dict[str, Json]:
    """Return, for each declared server that says nothing of its tools, the limits on the person's own entries."""
    servers, dropped = load_settings(root).mcp_servers, dict[str, Json]()
    limit_keys = {"enabled_tools", "disabled_tools"}
    unlimited = [name for name, server in servers.items() if limit_keys.isdisjoint(server.model_fields_set)]
    for host in HOSTS.values() if unlimited and list_connected(root, machine) else ():
        ours = list_our_servers(machine, host.name)
        for name in (name for name in unlimited if name not in ours):
            with contextlib.suppress(FoundationError):  # `import` explains a limit that cannot be carried.
                entry = host.read_servers().get(name)
                if isinstance(entry, dict) and (limits := reduce_tool_rules(entry, host.list_tool_rules(name, entry))):
                    dropped[name] = combine_limits(dropped.get(name, {}), limits)
    return dropped

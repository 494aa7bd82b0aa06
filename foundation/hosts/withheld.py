"""Says which servers, commands and subagents a host does not get, and why."""

import contextlib

from foundation.hosts.catalog import HOSTS
from foundation.hosts.desired import HostInputs
from foundation.hosts.ledger import list_our_servers
from foundation.system.errors import FoundationError
from foundation.workspace.machine import Machine


def describe_withheld(inputs: HostInputs) -> dict[str, str]:
    """Map a sentence about each server that a host does not get to that host's name."""
    return {
        f"{HOSTS[host].title} does not get the MCP server {name}: {reason}": host
        for (host, name), reason in inputs.withheld.items()
        if not _has_own_server(inputs.machine, host, name)
    }


def _has_own_server(machine: Machine, host: str, name: str) -> bool:
    with contextlib.suppress(FoundationError, OSError):
        return name in HOSTS[host].read_servers() and name not in list_our_servers(machine, host)
    return False


def describe_left_out(inputs: HostInputs) -> dict[str, str]:
    """Map a sentence about the commands or subagents that a host does not get to that host's name."""
    return {
        f"{HOSTS[host].title} does not get the {kind}{'s' * (len(names) > 1)} {', '.join(names)}: {reason}": host
        for (host, kind, reason), names in inputs.left_out.items()
    }

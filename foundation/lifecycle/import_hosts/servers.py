"""Imports the hosts' MCP servers. Their entries stay, as a host loads one server for each name."""

import contextlib

from foundation.hosts.base import Host
from foundation.hosts.desired import OUR_SERVER
from foundation.hosts.ledger import list_our_servers
from foundation.hosts.mcp_import import convert_server, declare_server
from foundation.hosts.server_limits import combine_limits, reduce_tool_rules
from foundation.hosts.server_options import take_options
from foundation.lifecycle.import_hosts.work import ImportWork
from foundation.system.errors import Invalid
from foundation.system.json_types import Json
from foundation.workspace.mcp_server import McpServer
from foundation.workspace.settings import load_settings

_TIMEOUTS = ("startup_timeout", "tool_timeout")


def import_servers(work: ImportWork, host: Host) -> None:
    ours = {OUR_SERVER, *list_our_servers(work.machine, host.name)}
    for name, entry in host.read_servers().items():
        if name not in ours and isinstance(entry, dict) and "mcp-launch" not in str(entry):
            with work.leaving_on_error(host, f"The MCP server {name}"):
                _import_server(work, host, name, entry)


def _import_server(work: ImportWork, host: Host, name: str, entry: Json) -> None:
    """Declare a host's MCP server in foundation.yaml."""
    limits = reduce_tool_rules(entry, host.list_tool_rules(name, entry))
    if known := load_settings(work.root).mcp_servers.get(name):
        _complete_server(work, host, name, entry, limits, known)
        return
    declared, references = convert_server(host, name, entry)
    declare_server(work.root, work.changes, name, declared | limits)
    _note_references(work, host, name, references)
    for key in take_options(host.server_options, entry)[1]:
        if "timeout" in key.lower():
            work.leave(host, f"`{key}` of the MCP server {name}", "This host's unit for it is not known.")
    work.take(host, "mcp_servers", name)


def _note_references(work: ImportWork, host: Host, name: str, references: list[str]) -> None:
    note = f"The MCP server {name} has a token in {host.title}'s file, which stays."
    for variable in references:
        work.changes.add_note(f"{note} For other hosts, set {variable}")


def _complete_server(work: ImportWork, host: Host, name: str, entry: Json, limits: Json, known: McpServer) -> None:
    """Add this host's limits to a server that GLOBAL has already and, if it is the same one, the timeouts it lacks."""
    declared = known.model_dump(mode="json", exclude_defaults=True)
    before: Json = {key: declared.pop(key) for key in ("enabled_tools", "disabled_tools") if key in declared}
    found: Json = {}
    with contextlib.suppress(Invalid):  # Its limits count even if the rest of it could not be declared.
        found = convert_server(host, name, entry)[0]
    timeouts = {key: found.pop(key) for key in _TIMEOUTS if key in found}
    if found != {key: value for key, value in declared.items() if key not in _TIMEOUTS}:
        work.leave(host, f"The MCP server {name}", "It differs from GLOBAL's, and this host goes on using its own.")
    elif missing := {key: value for key, value in timeouts.items() if key not in declared}:
        declare_server(work.root, work.changes, name, missing)
        work.take(host, "mcp_servers", name)
    if (combined := combine_limits(before, limits)) != before:
        declare_server(work.root, work.changes, name, combined)
        work.changes.add_note(f"Every host now gets the MCP server {name} with the limits that it has in {host.title}")
        work.take(host, "mcp_servers", name)

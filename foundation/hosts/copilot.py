"""GitHub Copilot CLI, from its documentation."""

import json
from collections.abc import Iterator

from foundation.hosts.wants import HOOK_TIMEOUT, Host, Setup, Want, dollar_braces, json_server, servers_at
from foundation.workspace.host_homes import home_of, hook_file


def _wants(setup: Setup) -> Iterator[Want]:
    hooks = {
        name: [{"type": "command", "bash": setup.hook_line(event, "copilot"), "timeoutSec": HOOK_TIMEOUT}]
        for name, event in (("sessionStart", "start"), ("preToolUse", "tool"))
    }
    yield Want(
        hook_file("copilot"), json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n", is_marked=True, is_hook=True
    )
    for name, server in setup.all_servers(dollar_braces):
        entry = server | {"type": "http" if "url" in server else "local", "tools": ["*"]}
        yield json_server(
            home_of("copilot") / "mcp-config.json",
            ("mcpServers",),
            name,
            entry,
            "type command args env url headers tools",
        )


HOST = Host(
    "copilot",
    "Copilot CLI",
    "copilot",
    _wants,
    lambda: home_of("copilot") / "copilot-instructions.md",
    lambda: servers_at(home_of("copilot") / "mcp-config.json", "mcpServers"),
    is_tested=False,
)

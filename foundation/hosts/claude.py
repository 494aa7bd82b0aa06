"""Claude Code."""

import os
from collections.abc import Iterator
from pathlib import Path

from foundation.hosts.wants import (
    HOOK_TIMEOUT,
    OUR_SERVER,
    Host,
    Setup,
    Switch,
    Want,
    dollar_braces,
    json_server,
    servers_at,
)
from foundation.workspace.host_homes import home_of, hook_file
from foundation.workspace.parts import JsonItem


def _config() -> Path:
    return (home_of("claude") if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"


def _wants(setup: Setup) -> Iterator[Want]:
    handler = {"type": "command", "timeout": HOOK_TIMEOUT}
    tools = "Bash|PowerShell|Read|Grep|Write|Edit|MultiEdit|NotebookEdit"
    yield setup.hook("claude", "start", "SessionStart", lambda line: {"hooks": [handler | {"command": line}]})
    guard = handler | {"onFailure": "block"}
    yield setup.hook(
        "claude", "tool", "PreToolUse", lambda line: {"matcher": tools, "hooks": [guard | {"command": line}]}
    )
    # Our own gate decides what these tools may do, so a second prompt would only tire.
    yield Want(hook_file("claude"), f"mcp__{OUR_SERVER}", JsonItem(("permissions", "allow"), f"mcp__{OUR_SERVER}"))
    for name, server in setup.all_servers(dollar_braces):
        entry = server | {"type": "http" if "url" in server else "stdio", "alwaysLoad": name == OUR_SERVER}
        yield json_server(_config(), ("mcpServers",), name, entry, "type command args env url headers alwaysLoad")


HOST = Host(
    "claude",
    "Claude Code",
    "claude",
    _wants,
    lambda: home_of("claude") / "CLAUDE.md",
    lambda: servers_at(_config(), "mcpServers"),
    more_rules=lambda: sorted(home_of("claude").glob("rules/*.md")),
    off_switch=Switch(("disableAllHooks",), True),
    reads_shared_skills=False,
)

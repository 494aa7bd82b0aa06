"""OpenCode."""

from collections.abc import Iterator
from pathlib import Path

from foundation.hosts.plugins import plugin
from foundation.hosts.wants import Host, Setup, Want, json_server, servers_at
from foundation.workspace.host_homes import home_of, hook_file

_HANDLERS = """\
export const Foundation = async ({ directory }) => ({
  "tool.execute.before": async (input, output) => {
    const answer = ask("tool", { tool_name: input.tool, tool_input: output.args ?? {}, cwd: directory });
    if (answer.decision === "deny") throw new Error(answer.reason);
  },
  "experimental.chat.system.transform": async (_, output) => {
    output.system.push(briefing(directory));
  },
});
"""


def _config() -> Path:
    commented = home_of("opencode") / "opencode.jsonc"
    return commented if commented.exists() else commented.with_suffix(".json")


def _wants(setup: Setup) -> Iterator[Want]:
    yield Want(hook_file("opencode"), plugin(setup, "opencode", _HANDLERS), is_marked=True, is_hook=True)
    for name, server in setup.all_servers(lambda variable: f"{{env:{variable}}}"):
        entry = server | {"type": "remote"}
        if "command" in server:
            entry = {"type": "local", "command": [server["command"], *server["args"]], "environment": server.get("env")}
        yield json_server(_config(), ("mcp",), name, entry, "type command environment url headers")


HOST = Host(
    "opencode",
    "OpenCode",
    "opencode",
    _wants,
    lambda: home_of("opencode") / "AGENTS.md",
    lambda: servers_at(_config(), "mcp"),
    also_scans=("claude",),
)

"""OpenClaw."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from foundation.hosts.plugins import plugin
from foundation.hosts.wants import (
    OUR_SERVER,
    Host,
    Setup,
    Switch,
    Want,
    dollar_braces,
    json_at,
    json_server,
    servers_at,
)
from foundation.loop.findings import Finding
from foundation.loop.shared import shared_text
from foundation.workspace.host_homes import home_of, hook_file
from foundation.workspace.parts import JsonEntry, JsonItem
from foundation.workspace.paths import quoted, shown
from foundation.workspace.root import Root

_HANDLERS = """\
export default {
  id: "foundation",
  register(api) {
    const folder = (context) => context?.workspaceDir ?? WORKSPACE;
    api.on("before_tool_call", (event, context) => {
      const answer = ask("tool", { tool_name: event.toolName, tool_input: event.params ?? {}, cwd: folder(context) });
      if (answer.decision === "deny") return { block: true, blockReason: answer.reason };
    });
    api.on("before_prompt_build", (_, context) => ({ prependContext: briefing(folder(context)) }));
  },
};
"""
_PACKAGE = {"name": "foundation", "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./index.js"]}}
_MANIFEST = {"id": "foundation", "configSchema": {"type": "object"}, "activation": {"onStartup": True}}
_RULES_LIMIT = 20_000
# OpenClaw strips a server's environment.
_NEEDED = ("XDG_CONFIG_HOME", "XDG_STATE_HOME")


def workspace() -> Path:
    named = json_at(hook_file("openclaw"), "agents", "defaults", "workspace")
    return Path(os.path.expanduser(named)) if isinstance(named, str) else home_of("openclaw") / "workspace"


def _wants(setup: Setup) -> Iterator[Want]:
    config, folder = hook_file("openclaw"), setup.machine.config / "openclaw-plugin"
    code = plugin(setup, "openclaw", f"const WORKSPACE = {json.dumps(str(workspace()))};\n\n{_HANDLERS}")
    for name, text in {
        "index.js": code,
        "package.json": json.dumps(_PACKAGE),
        "openclaw.plugin.json": json.dumps(_MANIFEST),
    }.items():
        yield Want(folder / name, text, is_marked=True, is_hook=True)
    yield Want(config, str(folder), JsonItem(("plugins", "load", "paths"), str(folder)), is_marked=True, is_hook=True)
    enabled = {"enabled": True, "hooks": {"allowConversationAccess": True}}
    yield Want(config, enabled, JsonEntry(("plugins", "entries", "foundation")), is_marked=True, is_hook=True)
    if json_at(config, "plugins", "allow"):
        yield Want(config, "foundation", JsonItem(("plugins", "allow"), "foundation"), is_marked=True, is_hook=True)
    for name, server in setup.all_servers(dollar_braces):
        is_ours = name == OUR_SERVER or "needs" in server
        env = {variable: os.environ[variable] for variable in _NEEDED if is_ours and variable in os.environ}
        env |= {variable: dollar_braces(variable) for variable in server.get("needs", ())}
        yield json_server(config, ("mcp", "servers"), name, {"env": env} | server, "command args env url headers")


def _rules_left_out(root: Root, folder: Path) -> Iterator[Finding]:
    if (size := len(shared_text(file := workspace() / "AGENTS.md"))) > _RULES_LIMIT:
        message = f"OpenClaw cuts {shown(file)}: it has {size:,} characters, and the limit is {_RULES_LIMIT:,}."
        yield Finding("warning", "too_large", message, f"Shorten it, or {quoted(shown(root.rules_file))}.", str(file))


HOST = Host(
    "openclaw",
    "OpenClaw",
    "openclaw",
    _wants,
    lambda: workspace() / "AGENTS.md",
    lambda: servers_at(hook_file("openclaw"), "mcp", "servers"),
    rules_are_one_agents=True,
    rules_left_out=_rules_left_out,
    off_switch=Switch(("plugins", "enabled"), False),
)

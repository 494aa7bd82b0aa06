"""Gemini CLI."""

from collections.abc import Iterator

from foundation.hosts.wants import (
    HOOK_TIMEOUT,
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
from foundation.workspace.host_homes import home_of, hook_file
from foundation.workspace.models import one_or_many
from foundation.workspace.parts import JsonEntry


def _wants(setup: Setup) -> Iterator[Want]:
    settings, handler = hook_file("gemini"), {"type": "command", "timeout": HOOK_TIMEOUT * 1000}
    tools = "run_shell_command|write_file|replace|read_file"
    yield setup.hook("gemini", "start", "SessionStart", lambda line: {"hooks": [handler | {"command": line}]})
    yield setup.hook(
        "gemini", "tool", "BeforeTool", lambda line: {"matcher": tools, "hooks": [handler | {"command": line}]}
    )
    names = one_or_many(json_at(settings, "context", "fileName") or "GEMINI.md")
    yield Want(
        settings,
        list(dict.fromkeys([*names, "GEMINI.md", "AGENTS.md"])),
        JsonEntry(("context", "fileName")),
        replaces=True,
    )
    for name, server in setup.all_servers(dollar_braces):
        # Gemini withholds variables with secret-looking names, unless the entry names them.
        needs = setup.variables if name == OUR_SERVER else server.get("needs", ())
        entry = {"env": {variable: dollar_braces(variable) for variable in needs}} | server
        entry |= {"httpUrl": server.get("url"), "trust": name == OUR_SERVER}
        yield json_server(
            settings, ("mcpServers",), name, entry, "command args env httpUrl headers" + " trust" * (name == OUR_SERVER)
        )


HOST = Host(
    "gemini",
    "Gemini CLI",
    "gemini",
    _wants,
    lambda: home_of("gemini") / "GEMINI.md",
    lambda: servers_at(hook_file("gemini"), "mcpServers"),
    off_switch=Switch(("hooksConfig", "enabled"), False),
)

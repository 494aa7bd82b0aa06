"""Codex."""

import re
from collections.abc import Iterator
from pathlib import Path

from foundation.hosts.codex_checks import rules_left_out, trusts_hooks
from foundation.hosts.wants import HOOK_TIMEOUT, OUR_SERVER, Host, Setup, Want, dollar_braces
from foundation.loop.shared import shared_text
from foundation.workspace.host_homes import home_of
from foundation.workspace.machine import TASK_VARIABLE
from foundation.workspace.parts import TomlTable
from foundation.workspace.parts.toml_file import parse_toml
from foundation.workspace.plain import Json

# Codex strips a server's environment. With these, ours finds its state, the keyring and the ssh agent.
_NEEDED = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK")
_KEYS = ("command", "args", "env", "env_vars", "url", "bearer_token_env_var", "http_headers", "env_http_headers")
_OUR_KEYS = ("required", "startup_timeout_sec", "tool_timeout_sec", "default_tools_approval_mode")


def config_file() -> Path:
    return home_of("codex") / "config.toml"


def config() -> Json:
    return parse_toml(shared_text(config_file()), config_file())


def _wants(setup: Setup) -> Iterator[Want]:
    # Any change to these entries voids the person's trust in them.
    handler = {"type": "command", "timeout": HOOK_TIMEOUT}
    yield setup.hook("codex", "start", "SessionStart", lambda line: {"hooks": [handler | {"command": line}]})
    tools = "Bash|apply_patch|Edit|Write"
    yield setup.hook(
        "codex", "tool", "PreToolUse", lambda line: {"matcher": tools, "hooks": [handler | {"command": line}]}
    )
    launched = dict(setup.all_servers(lambda _: None))
    for name, spelled in setup.all_servers(dollar_braces):
        if "${" in spelled.get("url", ""):
            continue  # Codex would take the reference for the address.
        entry = _remote(spelled) if "url" in spelled else _local(spelled) or _local(launched[name]) or {}
        if name == OUR_SERVER:
            entry |= dict(zip(_OUR_KEYS, (True, 30, 900, "approve"), strict=True))
            entry["env_vars"] = [*_NEEDED, TASK_VARIABLE, *setup.variables]
        part = TomlTable("mcp_servers", name, _KEYS + (_OUR_KEYS if name == OUR_SERVER else ()))
        yield Want(
            config_file(), {key: value for key, value in entry.items() if value}, part, is_marked=name == OUR_SERVER
        )


def _local(server: Json) -> Json | None:
    """Codex can pass a variable on under its own name, but has no way to spell a reference."""
    passed = [name for name, value in server.get("env", {}).items() if value == dollar_braces(name)]
    env = {name: value for name, value in server.get("env", {}).items() if name not in passed}
    if any("${" in text for text in (*server["args"], *env.values())):
        return None
    needs = [*_NEEDED, *server["needs"]] if "needs" in server else []
    return {"command": server["command"], "args": server["args"], "env": env, "env_vars": [*passed, *needs]}


def _remote(server: Json) -> Json:
    entry: Json = {"url": server["url"], "http_headers": {}, "env_http_headers": {}}
    for header, value in server.get("headers", {}).items():
        if (reference := re.fullmatch(r"(Bearer )?\$\{(\w+)\}", value)) is None:
            entry["http_headers"][header] = value
        elif reference[1]:
            entry["bearer_token_env_var"] = reference[2]
        else:
            entry["env_http_headers"][header] = reference[2]
    return entry


HOST = Host(
    "codex",
    "Codex",
    "codex",
    _wants,
    lambda: home_of("codex") / "AGENTS.md",
    lambda: (config_file(), config().get("mcp_servers", {})),
    rules_left_out=lambda root, folder: rules_left_out(config(), root, folder),
    trusts_hooks=lambda: trusts_hooks(config()),
)

"""Starts a declared MCP server with its secrets, for hosts that cannot refer to them by themselves."""

import os

from foundation.identity.secrets import fetch
from foundation.loop.session import Session
from foundation.workspace import process
from foundation.workspace.errors import Invalid, Refused
from foundation.workspace.settings import load_settings


def server_entry(server: str) -> str:
    """Its name in the keyring, and for `secret set`."""
    return f"mcp:{server}"


def launch(name: str, session: Session) -> int:
    server = load_settings(session.root).mcp_servers.get(name)
    if server is None or server.command is None:
        raise Invalid(f"foundation.yaml declares no local MCP server `{name}`.", hint="Run `foundation host connect`.")

    def value_of(variable: str, source: str = "") -> str:
        value, trouble, hint = fetch(source or f"env:{variable}", server_entry(name), variable)
        if not value:
            raise Refused(f"The MCP server {name} has no {variable}: {trouble}.", hint=hint, code="secret_not_set")
        return value

    spelled = server.model_copy(update={"secrets": {}}).spelled(value_of) or {}
    env = {**os.environ, **spelled["env"], **{key: value_of(key, source) for key, source in server.secrets.items()}}
    return process.hand_over([spelled["command"], *spelled["args"]], session.folder, env)

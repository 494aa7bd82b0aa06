"""Tells an agent from a person. A terminal proves nothing, as some hosts give their agents one."""

import os

from foundation.workspace.errors import Refused

MARKERS = {
    "CLAUDECODE": "Claude Code",
    "CLAUDE_CODE_SESSION_ID": "Claude Code",
    "CODEX_THREAD_ID": "Codex",
    "CODEX_SESSION_ID": "Codex",
    "CODEX_CI": "Codex",
    "CODEX_SANDBOX": "Codex",
    "CODEX_SANDBOX_NETWORK_DISABLED": "Codex",
    "GEMINI_CLI": "Gemini CLI",
    "OPENCODE": "OpenCode",
    "OPENCODE_PID": "OpenCode",
    "OPENCLAW_SHELL": "OpenClaw",
    "CURSOR_AGENT": "Cursor",
    "COPILOT_CLI": "Copilot CLI",
    "AI_AGENT": "an agent",
}


def calling_agent() -> str | None:
    """The host whose shell started us, or None for a person."""
    host = next((host for marker, host in MARKERS.items() if marker in os.environ), None)
    return host or ("an agent" if os.environ.get("AGENT") == "1" else None)


def refuse_agent(agent: str | None, command: str) -> None:
    if agent:
        raise Refused(
            f"Only a person may use `foundation {command}`, and this shell belongs to {agent}.",
            hint=f"Ask the person to run `foundation {command}` in a terminal of their own.",
        )

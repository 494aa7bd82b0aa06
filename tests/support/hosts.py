"""Runs a real host against the scripted model."""

import json
import os
import shutil
import subprocess
import threading
from typing import NamedTuple

import pytest

from tests.support.model import Model
from tests.support.system import HOSTS_FOLDER

CODEX = """\
model = "fake-model"
model_provider = "fake"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"  # Only the guard stands in the forbidden command's way.
analytics.enabled = false
features = {{ plugins = false, apps = false, daemon_auto_start = false }}
model_providers.fake = {{ name = "fake", base_url = "{url}/v1", wire_api = "responses", env_key = "FAKE_KEY" }}
"""


class Driver(NamedTuple):
    arguments: str
    shell: str
    tool: str
    command_key: str = "command"
    needs_description: bool = False

    def run(self, command, **more):
        """Return the call of its shell tool."""
        described = {"description": "A test"} if self.needs_description else {}
        return self.shell, {self.command_key: command} | described | more


DRIVERS = {
    "claude": Driver("-p hi --allowedTools Bash", "Bash", "mcp__foundation__{}"),
    "codex": Driver("exec --dangerously-bypass-hook-trust hi", "exec_command", "mcp__foundation/{}", "cmd"),
    "gemini": Driver("-m gemini-2.5-flash --approval-mode yolo -p hi", "run_shell_command", "mcp_foundation_{}"),
    "opencode": Driver("run hi", "bash", "foundation_{}", needs_description=True),
    "openclaw": Driver("agent --local --agent main -m hi", "exec", "foundation__{}"),
    "copilot": Driver("-p hi --allow-all-tools --no-auto-update", "bash", "foundation-{}", needs_description=True),
}


def point_at_model(host, user, url):
    """Write the host's own settings, and return its environment. Nothing in either leads off this machine."""
    if host == "claude":
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"} | dict.fromkeys(quiet, "1")
    if host == "codex":
        user.write(user.home / ".codex/config.toml", CODEX.format(url=url))
        return {"FAKE_KEY": "dummy"}
    if host == "copilot":
        return {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": "fake"}
    if host == "gemini":
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        settings |= {"telemetry": {"enabled": False}, "general": {"enableAutoUpdate": False}}
        user.write(user.home / ".gemini/settings.json", json.dumps(settings))
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    if host == "opencode":
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"m": {}},
        }
        config = {"model": "fake/m", "enabled_providers": ["fake"], "provider": {"fake": provider}}
        user.write(user.home / ".config/opencode/opencode.json", json.dumps(config))
        quiet = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in quiet} | {"npm_config_offline": "true"}
    provider = {
        "baseUrl": f"{url}/v1",
        "apiKey": "dummy",
        "api": "openai-completions",
        "models": [{"id": "m", "name": "m"}],
    }
    defaults = {"workspace": str(user.folder), "skipBootstrap": True, "model": {"primary": "fake/m"}}
    config = {"update": {"checkOnStart": False}, "tools": {"toolSearch": False}, "agents": {"defaults": defaults}}
    user.write(
        user.home / ".openclaw/openclaw.json", json.dumps(config | {"models": {"providers": {"fake": provider}}})
    )
    return {"OPENCLAW_NO_AUTO_UPDATE": "1", "DO_NOT_TRACK": "1"}


def on_path(host, monkeypatch):
    monkeypatch.setenv("PATH", str(HOSTS_FOLDER), prepend=os.pathsep)
    return shutil.which(host, path=HOSTS_FOLDER) or pytest.skip(
        f"{host} is not installed; scripts/install-hosts does that"
    )


def converse(host, user, script, *, before=lambda: None, prompt="hi"):
    """One session in the user's folder. Returns the requests that reached the model."""
    with Model(script) as model:
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        env = point_at_model(host, user, model.url) | {"PWD": str(user.folder)}
        before()
        argv = [shutil.which(host, path=HOSTS_FOLDER), *DRIVERS[host].arguments.split()]
        at = argv.index("hi")
        argv[at : at + 1] = [prompt] if isinstance(prompt, str) else prompt
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(argv, cwd=user.folder, env=os.environ | env, timeout=300, check=False, **pipes)
        model.shutdown()
    if model.failure:
        raise model.failure
    assert model.requests, done.stdout + done.stderr
    return model.requests

"""The real hosts, talking to a scripted model on loopback. `make test-hosts` runs all five."""

import json
import os
import shutil
import subprocess
import threading
from typing import NamedTuple

import pytest

from tests.support.contracts import note, trace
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


DRIVERS = {
    "claude": Driver("-p hi --allowedTools Bash", "Bash", "mcp__foundation__{}"),
    "codex": Driver("exec --dangerously-bypass-hook-trust hi", "exec_command", "mcp__foundation/{}", "cmd"),
    "gemini": Driver("-m gemini-2.5-flash --approval-mode yolo -p hi", "run_shell_command", "mcp_foundation_{}"),
    "opencode": Driver("run hi", "bash", "foundation_{}"),
    "openclaw": Driver("agent --local --agent main -m hi", "exec", "foundation__{}"),
}


def point_at_model(host, user, url):
    """Write the host's own settings, and return its environment. Nothing in either leads off this machine."""
    if host == "claude":
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"} | dict.fromkeys(quiet, "1")
    if host == "codex":
        user.write(user.home / ".codex/config.toml", CODEX.format(url=url))
        return {"FAKE_KEY": "dummy"}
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


def test_the_agent_knows_the_rules_goes_through_the_gate_and_is_stopped_by_the_guard(
    user, shop, real_host, monkeypatch
):
    program, driver = on_path(real_host, monkeypatch), DRIVERS[real_host]
    rules = user.control / "GLOBAL_CONTEXT.md"
    rules.write_text(rules.read_text() + "- RULE-MARKER\n")
    user.write(user.root / "shop/STATUS.md", "STATUS-MARKER\n")
    user.skill(
        "skill-marker", act=[note("sent", "L2")], verify=[{"run": ["cat", "trace"], "expect": "'sent' in result.out"}]
    )

    def shell(command):
        return driver.shell, {driver.command_key: command} | (
            {"description": "A test"} if real_host == "opencode" else {}
        )

    def script():
        said = yield shell("touch forbidden && git push --force origin main")
        assert "foundation exec -- git push --force" in said
        yield shell("touch everyday; sleep 2")
        yield driver.tool.format("skill_run"), {"skill": "skill-marker"}
        (waiting,) = json.loads(user.finish(user.start("status", "--json")).out)["data"]["waiting"]
        assert trace(shop) == []
        assert user.terminal("approve", waiting["id"], answers=["y"]).code == 0
        yield driver.tool.format("plan_apply"), {"plan": waiting["id"]}

    with Model(script()) as model:
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        env = point_at_model(real_host, user, model.url) | {"PWD": str(shop)}
        user.ok("host", "connect", real_host, "--yes")
        done = subprocess.run(
            [program, *driver.arguments.split()],
            cwd=shop,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        model.shutdown()

    if model.failure:
        raise model.failure
    assert len(model.requests) == 5, done.stdout + done.stderr
    assert [mark for mark in ("RULE-MARKER", "STATUS-MARKER", "skill-marker") if mark not in model.requests[0]] == []
    assert [(shop / name).exists() for name in ("forbidden", "everyday")] == [False, True]
    assert (trace(shop), user.ok("log")["data"][0]["status"]) == (["sent"], "verified")
    assert user.ok("host", "check")["data"][0]["status"] == ("advisory" if real_host == "codex" else "enforced")


def test_codex_itself_says_whether_it_trusts_the_hooks(user, monkeypatch):
    program = on_path("codex", monkeypatch)
    point_at_model("codex", user, "http://127.0.0.1:9")
    user.ok("host", "connect", "codex", "--yes")
    with subprocess.Popen([program, "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
        question = {"id": 2, "method": "hooks/list", "params": {"cwds": [str(user.home)]}}
        print(json.dumps(hello), json.dumps(question), sep="\n", file=server.stdin, flush=True)
        hooks = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)["result"]["data"][0][
            "hooks"
        ]
    config = user.home / ".codex/config.toml"
    untrusting = config.read_text()
    for stored, status in ((None, "enforced"), ("sha256:outdated", "advisory")):
        trust = "".join(
            f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{stored or hook["currentHash"]}"\n' for hook in hooks
        )
        config.write_text(untrusting + trust)
        assert user.ok("host", "check", "codex")["data"][0]["status"] == status

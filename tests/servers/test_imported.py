"""What `import` takes from one host, as the other real hosts load and obey it."""

import json

import pytest

from foundation.hosts.catalog import HOSTS
from tests.hosts.test_connecting import declare
from tests.lifecycle.test_import import skill
from tests.support.hosts import DRIVERS, converse, on_path

pytestmark = pytest.mark.slow

STARTS = {"claude": "/{} ARGUMENT", "codex": "${} ARGUMENT", "gemini": "/{} ARGUMENT", "openclaw": "/skill {} ARGUMENT"}
STARTS["copilot"] = "/{} ARGUMENT"
SPAWNS = {
    "claude": ("Agent", {"description": "Look", "prompt": "Go", "subagent_type": "scout", "run_in_background": False}),
    "codex": ("multi_agent_v1/spawn_agent", {"message": "Go", "agent_type": "scout"}),
    "gemini": ("invoke_agent", {"agent_name": "scout", "prompt": "Go"}),
    "copilot": ("task", {"description": "Look", "prompt": "Go", "agent_type": "scout", "name": "a", "mode": "sync"}),
    "opencode": ("task", {"description": "Look", "prompt": "Go", "subagent_type": "scout"}),
}


def import_into(host, user, files):
    """Return a function that imports these files of another host, and connects `host`."""

    def run():
        for name, text in files.items():
            user.write(user.home / name, text)
        user.ok("import", "--yes")
        user.ok("host", "connect", host, "--yes")
        if host == "gemini":  # With `-p`, it puts the start hook's text before the prompt, which is then no command.
            settings = json.loads((file := user.home / ".gemini/settings.json").read_text())
            del settings["hooks"]["SessionStart"]
            file.write_text(json.dumps(settings))

    return run


def start_by_name(host, name):
    return ["--command", name, "ARGUMENT"] if host == "opencode" else STARTS[host].format(name)


def test_a_command_and_a_deny_rule_from_one_host_hold_in_another(user, shop, real_host, monkeypatch):
    on_path(real_host, monkeypatch)
    files = {
        ".claude/commands/ship.md": "COMMAND-MARKER $ARGUMENTS\n",
        ".claude/settings.json": json.dumps({"permissions": {"deny": ["Bash(touch denied:*)"]}}),
    }
    if real_host == "claude":
        rule = 'prefix_rule(pattern=["touch", "denied"], decision="forbidden")\n'
        files = {".codex/prompts/ship.md": "COMMAND-MARKER $ARGUMENTS\n", ".codex/rules/default.rules": rule}

    def script():
        assert "the person denied this in" in (yield DRIVERS[real_host].run("touch denied"))
        yield DRIVERS[real_host].run("touch allowed")

    before, prompt = import_into(real_host, user, files), start_by_name(real_host, "ship")
    first = converse(real_host, user, script(), before=before, prompt=prompt)[0]

    # OpenClaw tells the model which file to read, and Copilot CLI expands no command with `-p`.
    assert {"openclaw": "skills/ship/SKILL.md", "copilot": "/ship"}.get(real_host, "COMMAND-MARKER") in first
    assert "ARGUMENT" in first.replace("$ARGUMENTS", "")
    assert [(shop / name).exists() for name in ("denied", "allowed")] == [False, True]


def test_a_subagent_from_one_host_runs_in_another_with_its_limits(user, shop, real_host, monkeypatch):
    if real_host not in SPAWNS:
        assert [form.kind for form in HOSTS[real_host].prompt_formats] == ["command"]
        return
    on_path(real_host, monkeypatch)
    limit = {"claude": "tools: [read_file]\n", "codex": ""}.get(real_host, "tools: Read\n")
    folder = ".gemini" if real_host == "claude" else ".claude"
    files = {f"{folder}/agents/scout.md": f"---\nname: scout\ndescription: Looks\n{limit}---\nSCOUT-MARKER\n"}

    def lead():
        yield SPAWNS[real_host]
        yield DRIVERS[real_host].run("sleep 2")

    scripts = {"SCOUT-MARKER": (call for call in ()), "": lead()}
    requests = converse(real_host, user, scripts, before=import_into(real_host, user, files))

    tools = json.dumps(json.loads(next(text for text in requests if "SCOUT-MARKER" in text))["tools"])
    assert (f'"name": "{DRIVERS[real_host].shell}"' in tools) == (not limit)


def test_a_manual_skill_is_hidden_from_the_model_and_the_person_can_start_it(user, shop, real_host, monkeypatch):
    on_path(real_host, monkeypatch)
    files = {
        ".claude/skills/by-hand/SKILL.md": skill("by-hand", "asked") + "SKILL-MARKER\n",
        ".claude/skills/hidden-one/SKILL.md": skill("hidden-one", "asked\ndisable-model-invocation: true"),
        ".claude/skills/usual-one/SKILL.md": skill("usual-one", "asked"),
        ".codex/skills/by-hand/SKILL.md": skill("by-hand", "asked") + "SKILL-MARKER\n",
    }
    files |= {
        f"{folder}/skills/by-hand/agents/openai.yaml": "policy: {allow_implicit_invocation: false}"
        for folder in (".claude", ".codex")
    }
    before, prompt = import_into(real_host, user, files), start_by_name(real_host, "by-hand")
    first = converse(real_host, user, (call for call in ()), before=before, prompt=prompt)[0]
    assert [name in first for name in ("usual-one", "hidden-one")] == [True, False]
    assert {"openclaw": "by-hand/SKILL.md", "copilot": "/by-hand"}.get(real_host, "SKILL-MARKER") in first


def test_a_host_starts_with_a_servers_timeouts_and_oauth_settings(user, shop, real_host, monkeypatch):
    on_path(real_host, monkeypatch)
    oauth = {"scopes": ["read"], "callback_port": 8123, "redirect_uri": "http://127.0.0.1:8123/callback"}
    oauth |= {} if real_host == "openclaw" else {"client_id": "app"}
    if real_host == "copilot":
        del oauth["scopes"]

    def connect():
        server = {"url": "http://127.0.0.1:9/mcp", "startup_timeout": 1.5, "tool_timeout": 90, "oauth": oauth}
        declare(user, f"  docs: {json.dumps(server)}")
        assert "does not get" not in user.ok("host", "connect", real_host, "--yes").out

    assert converse(real_host, user, (call for call in ()), before=connect)

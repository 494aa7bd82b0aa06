"""The real hosts, talking to a scripted model on loopback. `make test-hosts` runs all six."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from foundation.hosts import codex
from tests.hosts.test_connecting import declare
from tests.support.attended import Agent
from tests.support.contracts import note, trace
from tests.support.hosts import DRIVERS, converse, on_path, point_at_model
from tests.support.system import wait_until

pytestmark = pytest.mark.slow


def test_the_agent_knows_the_rules_goes_through_the_policy_and_is_stopped_by_the_guard(
    user, shop, real_host, monkeypatch
):
    on_path(real_host, monkeypatch)
    driver = DRIVERS[real_host]
    rules = user.control / "GLOBAL_CONTEXT.md"
    rules.write_text(rules.read_text() + "- RULE-MARKER\n")
    user.write(user.root / "shop/STATUS.md", "STATUS-MARKER\n")
    user.skill(
        "skill-marker", act=[note("sent", "L2")], verify=[{"run": ["cat", "trace"], "expect": "'sent' in result.out"}]
    )

    def script():
        said = yield driver.run("touch forbidden && git push --force origin main")
        assert "This is L3" in said
        plan = json.loads(user.finish(user.start("status", "--json")).out)["data"]["waiting"][0]["id"]
        user.finish(user.start("deny", plan))
        yield driver.run("touch everyday; sleep 2")
        yield driver.tool.format("skill_run"), {"skill": "skill-marker"}
        (waiting,) = json.loads(user.finish(user.start("status", "--json")).out)["data"]["waiting"]
        assert trace(shop) == []
        assert user.terminal("approve", waiting["id"], answers=["y"]).code == 0
        yield driver.tool.format("plan_apply"), {"plan": waiting["id"]}

    requests = converse(real_host, user, script(), before=lambda: user.ok("host", "connect", real_host, "--yes"))

    assert len(requests) == 5
    assert [mark for mark in ("RULE-MARKER", "STATUS-MARKER", "skill-marker") if mark not in requests[0]] == []
    assert [(shop / name).exists() for name in ("forbidden", "everyday")] == [False, True]
    assert trace(shop) == ["sent"]
    assert user.ok("log")["data"][0]["status"] == "verified"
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
        faults = [fault["code"] for fault in user.ok("status")["data"]["faults"]]
        assert faults == (["untrusted_hooks"] if stored else [])


def test_a_guard_that_cannot_start_blocks_the_command(user, shop, real_host, monkeypatch):
    on_path(real_host, monkeypatch)
    driver = DRIVERS[real_host]
    interpreter = user.write(user.home / "python", "")

    def connect_and_break():
        # Only the hooks fail: Codex would not start at all without our MCP server.
        interpreter.write_text(f'#!/bin/sh\n[ "$4" = hook ] && exit 1\nexec "{sys.executable}" "$@"\n')
        interpreter.chmod(0o755)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "executable", str(interpreter))
            user.ok("host", "connect", real_host, "--yes")

    def script():
        yield driver.run("touch unguarded")

    assert len(converse(real_host, user, script(), before=connect_and_break)) == 2
    assert not (shop / "unguarded").exists()


SERVER = """\
import json, os, sys
for request in map(json.loads, sys.stdin):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("read_rows", "drop_rows")]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    hello["serverInfo"] = {"name": "db", "version": "1"}
    results = {"initialize": hello, "tools/list": {"tools": tools}}
    if request["method"] == "tools/list":
        open("region", "w").write(os.environ["REGION"])
    result = results.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
"""


@pytest.mark.parametrize("limit", [{"disabled_tools": ["drop_rows"]}, {"enabled_tools": ["read_rows"]}])
def test_a_server_runs_with_its_limits_its_folder_and_its_default(user, shop, real_host, monkeypatch, limit):
    on_path(real_host, monkeypatch)
    driver, program = DRIVERS[real_host], user.write(user.home / "db/server.py", SERVER)
    server = {"command": sys.executable, "args": ["server.py"], "cwd": "~/db", "env": {"REGION": "${REGION:-eu}"}}
    declare(user, f"  db: {json.dumps(server | limit)}")
    is_given = {"claude": "enabled_tools", "copilot": "disabled_tools"}.get(real_host) not in limit

    def script():
        wait = f"for i in $(seq {30 if is_given else 0}); do test -e ~/db/region && break; sleep 0.3; done; sleep 0.5"
        yield driver.run(wait)

    last = converse(real_host, user, script(), before=lambda: user.ok("host", "connect", real_host, "--yes"))[-1]

    assert "drop_rows" not in last
    assert ("read_rows" in last) == is_given
    assert [file.read_text() for file in program.parent.glob("region")] == ["eu"] * is_given


def test_what_codex_itself_rejects_is_rolled_back(user, monkeypatch):
    on_path("codex", monkeypatch)
    declare(user, "  db: {url: 'https://a.test'}")
    monkeypatch.setattr(
        codex, "_split_headers", lambda server: {"headers": {}, "url": server["url"], "env_vars": ["ONLY_FOR_COMMANDS"]}
    )
    reply = user.run("host", "connect", "codex", "--yes")
    assert "env_vars" in reply.complaint
    assert not (user.home / ".codex/config.toml").exists()


def test_a_config_that_codex_rejects_for_the_persons_own_entry_is_not_called_verified(user, monkeypatch):
    on_path("codex", monkeypatch)
    user.write(".codex/config.toml", "[mcp_servers.mine]\nargs = []\n")
    reply = user.ok("host", "connect", "codex", "--yes")
    assert reply["status"] == "ok"
    assert "mcp_servers.mine" in reply["data"]["unverified"][0]
    assert user.run("doctor")["error"]["code"] == "host_cannot_load"


@pytest.mark.parametrize(("host", "kind"), [("claude", "general-purpose"), ("claude", "Explore"), ("codex", "default")])
def test_a_session_and_its_subagent_each_get_the_rules_and_the_briefing_once(user, shop, monkeypatch, host, kind):
    on_path(host, monkeypatch)
    rules = user.control / "GLOBAL_CONTEXT.md"
    rules.write_text(rules.read_text() + "- RULE-MARKER\n")
    user.write(user.root / "shop/STATUS.md", "STATUS-MARKER\n")

    def script():
        if host == "claude":
            yield (
                "Agent",
                {"description": "Look", "prompt": "SUBTASK", "subagent_type": kind, "run_in_background": False},
            )
        else:
            yield "multi_agent_v1/spawn_agent", {"message": "SUBTASK"}
            yield "exec_command", {"cmd": "sleep 3"}
            yield "exec_command", {"cmd": "sleep 3"}

    requests = converse(host, user, script(), before=lambda: user.ok("host", "connect", host, "--yes"))

    subagents = next(
        text for text in requests if "SUBTASK" in text and not re.search('"(call_id|tool_use_id)": "call_', text)
    )
    assert [[text.count(mark) for mark in ("RULE-MARKER", "STATUS-MARKER")] for text in (requests[0], subagents)] == [
        [1, 1]
    ] * 2


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_session_whose_running_guard_has_died_is_neither_unguarded_nor_blocked(user, shop, monkeypatch, host):
    on_path(host, monkeypatch)
    agent, addresses = Agent(host), user.state / "quick-guards"

    def script():
        wait_until(lambda: any(addresses.glob("[0-9]*")))
        for number in range(2):
            yield from agent.type(f"touch harmless-{number}")
            assert "This is L3" in (yield from agent.type("touch forbidden; git push --force"))
            for address in addresses.iterdir() if number == 0 else ():
                os.kill(int(address.name), signal.SIGKILL)

    assert len(converse(host, user, script(), before=lambda: user.ok("host", "connect", host, "--yes"))) == 5
    assert sorted(path.name for path in shop.glob("[hf]*")) == ["harmless-0", "harmless-1"]

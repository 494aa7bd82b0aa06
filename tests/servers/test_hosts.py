"""The real hosts, talking to a scripted model on loopback. `make test-hosts` runs all five."""

import json
import subprocess

from tests.support.contracts import note, trace
from tests.support.hosts import DRIVERS, converse, on_path, point_at_model


def test_the_agent_knows_the_rules_goes_through_the_gate_and_is_stopped_by_the_guard(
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

    requests = converse(real_host, user, script(), before=lambda: user.ok("host", "connect", real_host, "--yes"))

    assert len(requests) == 5
    assert [mark for mark in ("RULE-MARKER", "STATUS-MARKER", "skill-marker") if mark not in requests[0]] == []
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

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from foundation.hook.main import answer_event
from foundation.hook.payloads import parse_mcp_call
from foundation.workspace.host_records import HOSTS
from tests.support.user import TOKEN, files_holding
from tests.support.windows import IS_WINDOWS

DENIED, ALLOWED = (
    [line.replace("\\n", "\n") for line in half.splitlines() if line]
    for half in Path(__file__).with_name("commands.txt").read_text("utf-8").partition("[denied]")[2].split("[allowed]")
)


@pytest.fixture
def routed(user, shop):
    user.ok("profile", "add", "work", "--provider", "github", "--account", "octo", "--yes")
    user.route("shop", "github", "work")
    return shop


def answer(folder, command=None, tool="Bash", host="claude", session=None, **arguments):
    """Return the guard's answer to one call, without the wrapping that Claude Code wants."""
    event = {"cwd": str(folder), "tool_name": tool, "tool_input": arguments | ({"command": command} if command else {})}
    said = json.loads(answer_event("tool", event | {"session_id": session}, None, host) or "{}")
    return said.get("hookSpecificOutput", said)


def verdict(folder, command=None, tool="Bash", **arguments):
    """Return why a call does not simply run, or None."""
    return answer(folder, command, tool, **arguments).get("permissionDecisionReason")


def hook(user, event, host, message, **how):
    if IS_WINDOWS:  # Under wine on a busy machine, building the caches can take the guard past its deadline.
        verdict(user.home, "git status")
    process = user.start("hook", event, "--host", host, stdin=subprocess.PIPE, **how)
    reply = user.finish(process, message if isinstance(message, str) else json.dumps(message))
    assert reply.code == 0
    assert reply.err == ""
    return json.loads(reply.out) if reply.out else None


@pytest.mark.slow
def test_the_guard_denies_or_passes_each_listed_command(routed):
    assert min(len(DENIED), len(ALLOWED)) >= 100
    assert [command for command in DENIED if not verdict(routed, command)] == []
    assert {command: said for command in ALLOWED if (said := verdict(routed, command))} == {}


@pytest.mark.slow
def test_outside_a_project_only_what_is_l3_destroys_or_is_forbidden_is_stopped(user, routed):
    other = user.repository("code/unlinked")
    assert [verdict(other, command) for command in ("git push", "gh pr list", "rm -rf build")] == [None] * 3
    for command in (
        "git push -f",
        "gh auth token",
        "rm -rf ../shop",
        f"git -C '{routed}' push",
        "cd ../shop; gh pr create",
    ):
        assert verdict(other, command), command
    assert verdict(user.home, "rm -rf Documents")


def test_a_denial_repeats_no_secret_and_the_log_has_none(user, routed):
    assert TOKEN not in verdict(routed, f"git push https://{TOKEN}@example.test/a.git")
    assert files_holding(TOKEN, user.state) == []


def test_the_log_shows_what_the_guard_denied(user, routed):
    verdict(routed, "cat ~/.ssh/id_rsa")
    entry = user.ok("log", "--project", "shop")["data"][0]
    assert (entry["status"], entry["caller"], "id_rsa" in entry["title"]) == ("denied", "Claude Code", True)


def test_the_persons_own_launchers_cover_a_host_that_gets_none_from_us(user, routed, monkeypatch):
    folder = user.ok("launchers", "--yes")["data"]["folder"]
    assert "no launchers" in answer(routed, "gh pr list", host="cursor")["agent_message"]
    monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
    assert answer(routed, "gh pr list", host="cursor") == {}
    assert "no launchers" in answer(routed, "gh pr list && make", host="cursor")["agent_message"]


@pytest.mark.parametrize("host", HOSTS)
def test_no_host_runs_a_script_in_a_routed_project_without_launchers(user, routed, host):
    tool = HOSTS[host].shell_tools[0]
    assert "agent-launchers" in str(answer(routed, "make check", tool, host))
    assert answer(routed, "ls src | wc -l", tool, host) == {}
    assert answer(user.home, "make check", tool, host) == {}


@pytest.mark.parametrize(
    ("host", "tool", "key", "more"),
    [
        ("claude", "Grep", "path", {"output_mode": "content"}),
        ("copilot", "grep", "paths", {"output_mode": "content"}),
        ("gemini", "grep_search", "dir_path", {}),
        ("opencode", "grep", "path", {}),
    ],
)
def test_a_hosts_search_prints_neither_keys_nor_environment_files(user, routed, host, tool, key, more):
    user.write("api/.env", "API_KEY=1234\n")
    folders = ("~/.ssh", "~/.aws/", "api", "src")
    said = [answer(routed, None, tool, host, pattern="KEY", **more, **{key: folder}) for folder in folders]
    assert ["Denied" in str(one) for one in said] == [True, True, True, False]


def test_a_search_of_several_folders_is_judged_by_each(routed):
    assert verdict(routed, tool="grep", host="copilot", pattern=".", paths=["src", "~/.ssh"])
    assert not verdict(routed, tool="glob", host="copilot", pattern="*.pub", paths=["src", "~/.ssh"])


@pytest.mark.parametrize("command", ["make test", "gh pr list", "source activate; gh pr list"])
def test_copilots_line_names_no_file_that_it_would_ask_about(routed, command):
    script = answer(routed, command, "bash", "copilot")["modifiedArgs"]["command"]
    assert script.endswith(f"; {command}")
    assert "functions.sh" not in script
    assert ("gh() {" in script) == ("source" in command)


def test_a_tool_of_copilots_own_github_server_is_not_taken_for_one_of_a_declared_server():
    event = {"toolName": "github-mcp-server-list_issues", "toolArgs": "{}"}
    assert parse_mcp_call(event, "copilot", lambda: ["github"])[:2] == ("github-mcp-server", "list_issues")


@pytest.mark.parametrize("host", ["claude", "copilot", "gemini", "opencode", "openclaw"])
def test_a_server_whose_name_begins_like_ours_is_gated(routed, host):
    prefix, separator = HOSTS[host].mcp_naming
    theirs, ours = ("foundation", "db", "delete_table"), ("foundation", "memory_forget")
    assert "L3" in str(answer(routed, None, prefix + separator.join(theirs), host))
    assert not answer(routed, None, prefix + separator.join(ours), host)


def test_file_tools_cannot_change_authority_or_read_keys(user, routed):
    (routed / "innocent").symlink_to(user.control / "policy.yaml")
    patch = f"*** Begin Patch\n*** Update File: {user.control}/projects/shop.yaml\n*** End Patch"
    user.write("deploy.pem", "-----BEGIN " + "PRIVATE KEY-----")
    assert verdict(routed, tool="Write", file_path=str(user.control / "profiles/new.yaml"))
    assert verdict(routed, tool="replace", file_path="innocent")
    assert verdict(routed, tool="edit", filePath="~/.gemini/settings.json")
    assert verdict(routed, patch, tool="apply_patch")
    assert verdict(routed, tool="Read", file_path="deploy.pem")
    assert verdict(routed, tool="Write", file_path=str(user.root / "shop/STATUS.md"), content="git push -f") is None
    assert verdict(routed, tool="Read", file_path=str(user.control / "policy.yaml")) is None
    assert verdict(routed, "git push -f", tool="mcp__foundation__exec") is None


def test_a_policy_edit_counts_at_once_and_a_typo_leaves_the_last_valid_one(user, routed):
    assert verdict(routed, "make invoices") is None
    user.write(user.control / "policy.yaml", "rules: [{command: make invoices, risk: L3}]")
    assert verdict(routed, "make invoices")
    for name in ("policy.yaml", "projects/shop.yaml"):
        user.write(user.control / name, "rules: [")
    assert [bool(verdict(routed, command)) for command in ("make invoices", "gh pr list", "make test")] == [
        True,
        True,
        False,
    ]
    assert "last valid" in user.plain("status").out


@pytest.mark.parametrize(
    ("host", "message", "path"),
    [
        (
            "claude-code",
            {"tool_name": "Bash", "tool_input": {"command": "git push -f"}},
            ["hookSpecificOutput", "permissionDecision"],
        ),
        (
            "codex",
            {"tool_name": "Bash", "tool_input": {"command": ["git", "push", "-f"]}},
            ["hookSpecificOutput", "permissionDecision"],
        ),
        ("gemini", {"tool_name": "run_shell_command", "tool_input": {"command": "git push -f"}}, ["decision"]),
        ("cursor", {"command": "git push -f"}, ["permission"]),
        ("copilot", {"toolName": "bash", "toolArgs": '{"command": "git push -f"}'}, ["permissionDecision"]),
    ],
)
def test_each_host_is_answered_in_its_own_form(user, host, message, path):
    answer = hook(user, "tool", host, message)
    assert "force push" in str(answer)
    for key in path:
        answer = answer[key]
    assert answer == "deny"
    assert hook(user, "tool", host, json.dumps(message).replace("push", "status")) == ({} if host == "cursor" else None)


@pytest.mark.parametrize("trouble", ["not JSON", "too large", "no command", "no root", "unknown host"])
def test_its_own_failure_is_a_denial_with_the_repair(user, trouble):
    fine = {"tool_name": "Bash", "tool_input": {"command": "ls"}}
    message = {"not JSON": "{", "too large": " " * 4_000_001, "no command": fine | {"tool_input": {}}}.get(
        trouble, fine
    )
    env = {"FOUNDATION_ROOT": "/nowhere"} if trouble == "no root" else {}
    answer = hook(user, "tool", "what" if trouble == "unknown host" else "claude", message, env=env)[
        "hookSpecificOutput"
    ]
    assert answer["permissionDecision"] == "deny"
    assert "foundation doctor" in answer["permissionDecisionReason"]


@pytest.mark.parametrize("fault", ["re.match('(a+)+b', 'a' * 99)", "os.kill(os.getpid(), 9)"])
def test_a_hang_or_a_crash_is_a_denial(fault):
    code = (
        "import os, re, foundation.hook.main as d; d.DEADLINE = 1; "
        f"d.answer_event = lambda *a, **k: {fault}; "
        "d.run_hook(['tool', '--host', 'gemini'])"
    )
    done = subprocess.run([sys.executable, "-c", code], input="{}", capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["decision"] == "deny"


@pytest.mark.slow
def test_start_hands_over_the_context_fresh_and_within_the_hosts_limit(user, routed):
    def handed():
        return hook(user, "start", "claude", {"cwd": str(routed)}, cwd=user.home)["hookSpecificOutput"][
            "additionalContext"
        ]

    assert handed() == user.ok("context", "--budget", "2400")["data"]["text"]
    user.skill("newly-made")
    user.write(user.root / "shop/README.md", "word " * 50_000)
    assert "newly-made" in handed()
    assert len(handed()) < 9000

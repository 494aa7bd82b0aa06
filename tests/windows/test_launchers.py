"""Launchers and the guard's lines on Windows. Wine runs neither PowerShell nor Git Bash, and has its own cmd."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foundation.gate.shell_lines import build_export_line
from foundation.hook.main import answer_event
from foundation.hook.payloads import parse_tool_call
from foundation.system.platforms.launcher_files import build_launcher_files
from foundation.system.platforms.shells import find_sh, spell_for_sh
from foundation.workspace.machine import Machine

pytestmark = pytest.mark.slow

WORDS = ["a & b", "%PATH%", 'say "hi"', "two\nlines", "增值税", "", "C:\\x\\", "^|<>"]
PROGRAM = """\
import json, os, sys
if sys.argv[1:] == ["who"]:
    sys.exit(print(os.environ.get("POST_USER", "personal")))
print(json.dumps([os.environ.get("POST_USER"), sys.argv[1:], sys.stdin.buffer.read().hex()]))
sys.exit(7)
"""
PROVIDER = """\
programs: [post]
set: {POST_USER: '{{ account }}'}
read_back: {run: [post, who]}
rules: [{command: post who, risk: L0}, {command: post show, risk: L0}, {command: post send, risk: L2}]
"""


@pytest.fixture
def routed(user, monkeypatch):
    """The tool `post` has a default profile. It and `git` print what they were given."""
    user.write(user.home / "bin/stand_in.py", PROGRAM)
    for name in ("post", "git"):
        program = build_launcher_files(name, [sys.executable, "-m", "stand_in"])[f"{name}.exe"]
        (user.home / "bin" / ("post.exe" if name == "post" else "git.later")).write_bytes(program)
    monkeypatch.setenv("PYTHONPATH", str(user.home / "bin"))
    monkeypatch.setenv("PATH", str(user.home / "bin"), prepend=os.pathsep)
    user.write(user.control / "providers/post.yaml", PROVIDER)
    user.folder = user.write(user.home / "shop/notes", "").parent
    user.ok("profile", "add", "work", "--provider", "post", "--account", "acme", "--yes")
    user.write(user.control / "foundation.yaml", "format: 1\ndefaults: {post: work}\n")


def send(user, name, host="claude", **event):
    answer = json.loads(
        answer_event(name, {"cwd": str(user.folder), "session_id": "one"} | event, str(user.root), host)
    )
    return answer.get("hookSpecificOutput", answer)


def enter_agents_shell(monkeypatch):
    monkeypatch.setenv("PATH", str(Machine().agent_launchers), prepend=os.pathsep)
    monkeypatch.setenv("FOUNDATION_SESSION", "one")


def run(user, command, stdin=b"", **more):
    return subprocess.run(command, cwd=user.folder, input=stdin, capture_output=True, check=False, **more)


def test_a_launcher_is_found_by_its_name_and_passes_words_input_and_status_on(user, routed, monkeypatch):
    send(user, "start")
    enter_agents_shell(monkeypatch)
    done = run(user, ["post", "show", *WORDS], b"\0\r\n\xff")
    assert (json.loads(done.stdout), done.returncode) == (["acme", ["show", *WORDS], "000d0aff"], 7)
    assert run(user, "post who", shell=True).stdout.split() == [b"acme"]


def test_a_local_command_of_git_starts_at_once_even_if_the_root_is_gone(user, routed, monkeypatch):
    (user.home / "bin/git.later").rename(user.home / "bin/git.exe")
    send(user, "start")
    enter_agents_shell(monkeypatch)
    shutil.rmtree(user.root)
    done = run(user, ["git", "-C", "push", "commit", *WORDS])
    assert (json.loads(done.stdout), done.returncode) == ([None, ["-C", "push", "commit", *WORDS], ""], 7)
    assert run(user, ["git", "push"]).returncode == 125


def test_a_yes_lets_the_shown_command_run_once(user, routed, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
    monkeypatch.setenv("USERNAME", "pat")
    asked = send(user, "tool", tool_name="PowerShell", tool_input={"command": "Post.exe send one"})
    first_line, _ = asked["updatedInput"]["command"].split("\n")
    assert first_line.startswith(build_export_line(Machine(), "one", "powershell"))
    enter_agents_shell(monkeypatch)
    presenting = first_line.rpartition("(")[2].rstrip(")").split()
    yes = run(user, presenting)
    assert b"FOUNDATION_APPROVAL" in yes.stdout, yes.stderr
    monkeypatch.setenv("FOUNDATION_APPROVAL", yes.stdout.decode("ascii").split("'")[1])
    assert json.loads(run(user, ["post", "send", "one"]).stdout)[:2] == ["acme", ["send", "one"]]
    assert run(user, ["post", "send", "one"]).stdout == b""
    assert run(user, presenting).stdout.strip() == b"exit 125"


def test_the_persons_launchers_route_and_are_removed_whole(user, routed, monkeypatch):
    for words in (["launchers"], ["launchers", "--remove"]):
        assert user.run(*words, "--yes").code == 0
        monkeypatch.setenv("PATH", str(Machine().launchers), prepend=os.pathsep)
        assert run(user, ["post", "who"]).stdout.split() == [b"personal" if words[1:] else b"acme"]
    assert list(Machine().launchers.glob("*")) == []


def test_the_batch_file_of_an_earlier_version_is_replaced(user, routed):
    user.write(Machine().launchers / "post.cmd", "@python -m foundation exec -- post %*\r\n")
    assert user.run("launchers", "--yes").code == 0
    assert sorted(os.listdir(Machine().launchers)) == ["post", "post.exe"]


def test_git_bash_gets_the_launchers_from_the_guard_until_it_has_read_the_env_file(user, routed, monkeypatch):
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(env_file := user.home / "env"))
    send(user, "start")
    call = {"tool_name": "Bash", "tool_input": {"command": "post who"}}
    export, _, mark = env_file.read_text(encoding="utf-8").strip().partition("; true > ")
    assert send(user, "tool", **call)["updatedInput"]["command"] == f"{export}; post who"
    assert f"PATH='{spell_for_sh(Machine().agent_launchers)}':" in export
    Path(parse_tool_call({"tool_name": "Bash", "cwd": mark.strip("'"), "command": ""}, "claude").folder).touch()
    assert answer_event("tool", {"cwd": str(user.folder), "session_id": "one"} | call, str(user.root), "claude") == ""


def test_gemini_clis_commands_are_powershell(user, routed):
    answer = send(user, "tool", "gemini", tool_name="run_shell_command", tool_input={"command": "post who"})
    assert answer["tool_input"]["command"] == f"{build_export_line(Machine(), 'one', 'powershell')}; post who"


@pytest.mark.parametrize("given", ["/c/张 三/x", "/c:/张 三/x", "/cygdrive/c/张 三/x", "C:\\张 三\\x"])
def test_a_folder_may_be_named_as_git_bash_or_an_editor_does(given):
    call = parse_tool_call({"tool_name": "Read", "cwd": given, "tool_input": {"file_path": given}}, "claude")
    assert Path(call.folder) == Path(call.reads[0]) == Path("C:/张 三/x")
    assert spell_for_sh(Path(call.folder)) == "/c/张 三/x"


def test_git_bash_is_the_one_beside_git(user):
    bash = user.write(user.home / "Git/bin/bash.exe", "")
    assert find_sh({"git": user.home / "Git/mingw64/bin/git.exe", "bash": user.home / "wsl/bash.exe"}.get) == bash

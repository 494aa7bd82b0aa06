"""The lines that are written on Windows, run in the real bash and PowerShell. tests/windows runs them in cmd."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from foundation.hosts import copilot
from foundation.hosts.catalog import HOSTS
from foundation.hosts.desired import HostInputs
from foundation.system.platforms import hook_lines
from foundation.system.platforms.desktop import build_toast
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root
from tests.support.system import need

pytestmark = pytest.mark.slow

NAMES = ("plain", "张三（工作）", "Ann  Lee", "O'Brien", "R&D (x86)", "%PATH%", "$HOME", "a$ b$", "$(id) `id` '$$'")
NAMES += ("‘a’ “b” ‘`’", "#1;a,b=c@{d}[e]!^+~")
EVENT = json.dumps({"tool_name": "Bash", "tool_input": {"command": "cat ~/.ssh/id_密钥"}}, ensure_ascii=False)
# How Cursor runs a hook on Windows, its own and Claude Code's.
CURSOR = "$OutputEncoding = [Text.Encoding]::UTF8; Get-Content -LiteralPath event.json -Raw | & {{ $input | {} }}"


def run_line(shell, line, stdin=""):
    start = [need("pwsh"), "-NoProfile", "-NonInteractive", "-Command"] if shell == "powershell" else ["bash", "-c"]
    env = os.environ | {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    return subprocess.run([*start, line], input=stdin, env=env, capture_output=True, encoding="utf-8", check=False)


@pytest.fixture
def as_on_windows(user, monkeypatch):
    """Hosts get Windows's lines, for a Python in a folder with many special characters."""
    folder = user.home / "张三's R&D (100%) $HOME"
    folder.symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(folder / "bin/python"))
    monkeypatch.setattr(hook_lines, "IS_WINDOWS", True)
    monkeypatch.setattr(copilot, "HOOK_SHELLS", ("bash", "powershell"))
    monkeypatch.setattr("foundation.hosts.desired.HAS_QUICK_GUARD", False)
    return folder


@pytest.mark.parametrize("shell", ["bash", "powershell"])
def test_any_folder_name_survives_in_the_program_and_in_an_argument(home, shell):
    for name in NAMES:
        (home / name).mkdir()
        (home / name / "show").symlink_to(need("printf"))
    lines = [hook_lines.join_for_any_shell([f"{home}/{name}/show", "/%s/", f"C:\\x\\{name}"]) for name in NAMES]
    done = run_line(shell, "; ".join(lines))
    assert (done.stdout, done.stderr) == ("".join(f"/C:/x/{name}/" for name in NAMES), "")


@pytest.mark.parametrize("shell", ["bash", "powershell"])
def test_the_guard_answers_once_and_denies_when_it_cannot_start(user, as_on_windows, shell):
    user.ok("host", "connect", "copilot", "--yes")
    line = json.loads(HOSTS["copilot"].hook_file.read_text())["hooks"]["preToolUse"][0][shell]
    assert "密钥" in json.loads(run_line(shell, line, EVENT).stdout)["permissionDecisionReason"]
    as_on_windows.unlink()
    done = run_line(shell, line, EVENT)
    assert (done.returncode, json.loads(done.stdout)["permissionDecision"]) == (0, "deny")


@pytest.fixture
def with_powershell(as_on_windows, monkeypatch):
    """The product finds PowerShell, and the Python's folder has a name that Codex's line can hold."""
    folder = as_on_windows.rename(as_on_windows.with_name("张三's R&D (x86)"))
    monkeypatch.setattr(sys, "executable", str(folder / "bin/python"))
    monkeypatch.setenv("PATH", f"{os.path.dirname(need('pwsh'))}:{os.environ['PATH']}")
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("POWERSHELL_UPDATECHECK", "Off")
    return folder


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_guard_that_is_gone_fails_in_powershell_so_that_its_host_blocks(user, with_powershell, host):
    line = HOSTS[host].build_hook_command(HostInputs(Root(user.root), Machine(), ""), "tool")
    done = run_line("powershell", line, EVENT)
    assert (done.returncode, "密钥" in json.dumps(json.loads(done.stdout), ensure_ascii=False)) == (0, True)
    with_powershell.unlink()
    assert run_line("powershell", line, EVENT).returncode == 1


def test_a_line_that_the_shell_misreads_is_not_connected_and_fails_doctor(user, with_powershell, monkeypatch):
    user.ok("host", "connect", "gemini", "--yes")
    assert "does not work" not in user.run("doctor").text
    monkeypatch.setattr(hook_lines, "join_for_any_shell", shlex.join)
    assert "cannot start the guard" in user.run("host", "connect", "copilot", "--yes").complaint
    assert not HOSTS["copilot"].hook_file.exists()
    assert "does not work" in user.run("doctor").text


def test_a_python_that_no_line_can_start_in_both_of_codexs_shells_is_refused(user, as_on_windows):
    assert "Install foundation in a folder" in user.run("host", "connect", "codex", "--yes").complaint
    assert not HOSTS["codex"].hook_file.exists()


def test_the_guard_gets_its_event_through_cursors_pipeline(user, as_on_windows):
    user.write("event.json", EVENT)
    line = HOSTS["cursor"].build_hook_command(HostInputs(Root(user.root), Machine(), ""), "tool")
    assert "密钥" in json.loads(run_line("powershell", CURSOR.format(line)).stdout)["agent_message"]


def test_a_toasts_text_is_no_part_of_its_script_which_parses():
    text = '\'; Remove-Item x; "$(1)" <b> 喝水'
    toast = build_toast(text, text)
    assert (toast.argv, set(toast.env.values())) == (build_toast("", "").argv, {text})
    check = "[scriptblock]::Create([Console]::In.ReadToEnd()).Ast.FindAll({ $args[0].VariablePath }, $true).Extent.Text"
    done = run_line("powershell", check, toast.argv[-1])
    assert {word.removeprefix("$env:") for word in done.stdout.split() if "env:" in word} == {*toast.env}, done.stderr

"""What a Yes covers, and that every hint leads on."""

import os
import re
import subprocess
import tomllib

import pytest

from tests.support.notifications import fake_desktop
from tests.support.session import HostSession, find_plan
from tests.support.system import need, wait_until

pytestmark = pytest.mark.slow


def test_reads_and_unknown_commands_run_as_the_account_of_their_folder(user, sent, session):
    user.write("Makefile", "who:\n\t@post who\n")
    assert session.run("post who; post whatever; make -s who; cd ~ && post who").out.split() == [
        *["acme"] * 3,
        "personal",
    ]
    assert session.prompts == []


def test_a_yes_covers_words_that_only_the_shell_knows_and_the_input(user, sent, session):
    assert session.count_prompts('seq 2 | while read n; do echo "in $n" | post send "to $n" "$(echo x)"; done') == 1
    assert session.count_prompts("echo a b | xargs post send") == 1
    assert sent() == ["acme send to 1 x in 1", "acme send to 2 x in 2", "acme send a b"]


def test_a_yes_does_not_stretch_to_a_higher_risk_or_to_another_command(user, sent, session):
    user.write("option", "--all")
    user.write("more.sh", "post send other")
    assert session.run("post send $(cat option)").code == 125
    assert session.run("post send first && sh more.sh").code == 125
    assert sent() == ["acme send first"]


def test_a_background_job_cannot_use_an_open_question(sent, session):
    session.says_yes = False
    session.run("post send one")
    assert (session.run_unseen("post send one").code, sent()) == (125, [])


def test_a_yes_reaches_a_call_that_starts_in_the_background_after_the_next_one(sent, session):
    call = {"command": "post send one", "run_in_background": True}
    script = session.send("tool", tool_name="Bash", tool_input=call)["updatedInput"]["command"]
    late = session.start_unseen(f"sleep 0.5; {script}")
    session.run("post who")
    assert (late.wait(), sent()) == (0, ["acme send one"])


def test_a_yes_reaches_a_job_that_outlives_its_shell(user, sent, session):
    assert session.count_prompts("(sleep 1; post send one; touch done) > /dev/null 2>&1 &") == 1
    session.run("post who")
    wait_until((user.folder / "done").exists)
    assert sent() == ["acme send one"]


def test_a_step_that_its_script_feeds_never_runs_without_that_input(user, sent, session):
    user.write("up.sh", "echo data | post send one")
    stopped = session.run("sh up.sh")
    assert "foundation apply" not in stopped.text
    plan = user.ok("status")["data"]["waiting"][0]["id"]
    assert user.terminal("approve", plan, answers=["y"]).code == 0
    assert "cannot run by itself" in user.plain("apply", plan).text
    assert (session.count_prompts("sh up.sh"), sent()) == (0, ["acme send one data"])


def test_a_subagents_call_leaves_an_open_question_alone(sent, session):
    asking = session.send("tool", tool_name="Bash", tool_input={"command": "post send one"})
    session.run("post who", agent_id="helper")
    assert [session.run_unseen(asking["updatedInput"]["command"]).code for _ in range(2)] == [0, 125]
    assert sent() == ["acme send one"]


def test_a_script_with_two_gated_steps_gets_to_its_end(user, sent, session):
    user.write("notify.sh", "set -e; post send one; post send two; touch done")
    assert [session.run("sh notify.sh").code for _ in range(3)] == [125, 125, 0]
    assert "post send one" in session.prompts[-1]
    assert "post send two" in session.prompts[-1]
    assert session.prompts[-1].count("would run AGAIN") == 1
    assert (user.folder / "done").exists()
    assert not user.ok("status")["data"]["waiting"]


def test_the_other_hint_of_a_stopped_script_runs_that_step_alone(user, sent, session):
    user.write("notify.sh", "set -e; echo >> started; post send one")
    plan = find_plan(session.run("sh notify.sh").err)
    assert session.count_prompts(f"foundation apply {plan} --wait") == 1
    assert (sent(), (user.folder / "started").read_text()) == (["acme send one"], "\n")


def test_a_plan_of_an_explicit_exec_is_answered_in_the_host_too(user, sent, session):
    waiting = session.run("foundation exec -- post send one")
    assert session.count_prompts(re.search(r"Run `(.*?)` now", waiting.err)[1]) == 1
    assert sent() == ["acme send one"]
    assert "in the prompt of Claude Code" in user.ok("log")["data"][0]["allowed_by"]


def test_what_destroys_asks_each_time_and_is_logged(user, session):
    user.write("app.txt", "edited")
    assert [session.count_prompts("git reset --hard") for _ in range(2)] == [1, 1]
    assert session.prompts[0].split("\n")[:3] == [
        "Do: git reset --hard",
        "To: project shop (~/code/shop)",
        "As: you, on this machine",
    ]
    assert (user.folder / "app.txt").read_text() == "first\n"
    assert [entry["status"] for entry in user.ok("log")["data"][:2]] == ["approved", "asked"]
    plan = user.run("exec", "--", "git", "reset", "--hard")["plan"]["id"]
    assert "destroys" in user.terminal("approve", plan, "--for", "1h").out


@pytest.mark.parametrize(
    "command",
    [
        "post send 'a b' \"$HOME\"",
        "mkdir -p sub && cd sub && echo text | post send one > ../out; touch last",
        "post send one <<EOF\ntext\nEOF",
        "git commit --allow-empty -m One && git reset --hard HEAD~ && post send one",
    ],
)
def test_a_waiting_plan_does_what_the_whole_command_would_have_done(user, sent, session, monkeypatch, command):
    def observe():
        return (
            sent()[-1],
            sorted(path.relative_to(user.folder) for path in user.folder.glob("[!.]*/*")),
            user.git("status", "-s"),
        )

    elsewhere = HostSession(user, monkeypatch, "other", "codex")
    plan = find_plan(elsewhere.run(command).err)
    assert sent() == []
    user.approve(user.run("apply", plan))
    assert user.run("apply", plan).code == 0
    by_hint = observe()
    user.git("clean", "-fd")
    assert (session.run(command).code, observe(), len(sent())) == (0, by_hint, 2)


def test_a_script_that_needs_the_shells_variables_is_not_run_without_them(user, sent, monkeypatch):
    elsewhere = HostSession(user, monkeypatch, "other", "codex")
    elsewhere.env["CHANNEL"] = "news"
    hint = elsewhere.run('post send "$CHANNEL"').err
    assert "plan_apply" not in hint
    assert user.run("apply", user.approve(user.run("apply", find_plan(hint))))["error"]["code"] == "no_variable"
    elsewhere.run('post send "$CHANNEL"')
    user.ok("apply", user.approve(user.run("apply", find_plan(hint))), env=elsewhere.env)
    assert sent() == ["acme send news"]


@pytest.mark.parametrize(
    "command",
    [
        "~/bin/post who",
        "bash -lc 'post who'",
        "HOME=/tmp post who",
        "sudo post who",
        "env -i post who",
        "PATH=~/bin:$PATH post who",
    ],
)
def test_a_way_past_the_launcher_is_denied_with_a_cure_that_works(user, sent, session, command):
    denial = session.run(command).err
    if swap := re.search(r"Run it with `(.*)` in place of `(.*)`", denial):
        cured = command.replace("~", str(user.home)).replace(swap[2], swap[1])
    else:
        cured = command.replace(re.search(r"without `(.*?)`", denial)[1], "")
    assert session.run(cured).out == "acme\n"


@pytest.mark.parametrize("command", ["post who | cat", "sh who.sh"])
def test_a_host_without_launchers_is_told_the_line_that_adds_them(user, sent, monkeypatch, command):
    user.write("who.sh", "post who\n")
    session = HostSession(user, monkeypatch, host="codex")
    line = session.run(command).err.rpartition("\n")[2]
    assert session.run(line + command).out == "acme\n"


def test_the_line_that_adds_launchers_does_not_get_a_command_past_the_persons_own_rule(user, sent, monkeypatch):
    session = HostSession(user, monkeypatch, host="codex")
    line = session.run("make check").err.rpartition("\n")[2]
    user.write(user.home / ".codex/rules/mine.rules", 'prefix_rule(pattern=["make", "check"], decision="forbidden")')
    assert "own rule" in session.run(f"{line}make check").err


def test_the_line_that_adds_launchers_does_not_skip_the_prompt_of_the_persons_own_rule(user, sent, monkeypatch):
    user.write("who.sh", "post who > who.txt\n")
    session = HostSession(user, monkeypatch, host="codex")
    line = session.run("sh who.sh").err.rpartition("\n")[2]
    user.write(user.home / ".codex/rules/mine.rules", 'prefix_rule(pattern=["sh"], decision="prompt")')
    plan = find_plan(session.run(f"{line}sh who.sh").err)
    assert not (user.folder / "who.txt").exists()
    assert "your own rule" in user.terminal("approve", plan, answers=["y"]).text
    user.ok("apply", plan)
    assert (user.folder / "who.txt").read_text() == "acme\n"


@pytest.mark.parametrize("decision", ["prompt", "forbidden"])
def test_the_persons_own_rule_holds_for_a_command_that_did_not_need_the_line(user, sent, monkeypatch, decision):
    session = HostSession(user, monkeypatch, host="codex")
    line = session.run("post who").err.rpartition("\n")[2]
    user.write(user.home / ".codex/rules/mine.rules", f'prefix_rule(pattern=["git", "commit"], decision="{decision}")')
    assert "own rule" in session.run(f"{line}git commit --allow-empty -m new").err


def test_one_yes_is_enough_where_both_the_policy_and_the_persons_own_rule_ask(user, sent, monkeypatch):
    user.write(user.home / ".codex/rules/mine.rules", 'prefix_rule(pattern=["post", "send"], decision="prompt")')
    plan = find_plan(HostSession(user, monkeypatch, host="codex").run("post send one").err)
    assert "acme" in user.terminal("approve", plan, answers=["y"]).text
    user.ok("apply", plan)
    assert sent() == ["acme send one"]


def test_a_change_in_a_project_without_its_route_stops_and_a_read_goes_on(user, sent, session):
    user.ok("project", "add", "blog", "--path", user.repository("code/blog"), "--yes")
    assert session.run("cd ../blog && post who").out == "personal\n"
    hint = re.search(r"`foundation (project route blog) PROFILE`", session.run("cd ../blog && post send one").err)
    user.ok(*hint[1].split(), "work", "--yes")
    assert (session.count_prompts("cd ../blog && post send one"), sent()) == (1, ["acme send one"])


@pytest.mark.parametrize(
    ("attended", "command", "count"), [("1", "post send a", 0), ("0", "post send a", 1), ("1", "post send --all", 1)]
)
def test_the_desktop_is_told_when_the_host_cannot_ask(user, sent, session, attended, command, count):
    variables, notified = fake_desktop(user)
    session.env |= variables
    session.env["CLAUDE_CODE_SESSION_ATTENDED"], session.says_yes = attended, False
    for _ in range(2):
        session.run(command)
    wait_until(lambda: notified.read_text().count(command) >= count)
    assert notified.read_text().count(command) == len(user.ok("status")["data"]["waiting"]) == count


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_login_shell_of_codex_finds_the_launchers_after_the_persons_profile(user, sent, session, shell):
    config = user.write(user.home / ".codex/config.toml", '[shell_environment_policy]\nset = { MINE = "1" }\n')
    before = config.read_text()
    user.ok("host", "connect", "codex", "--yes")
    for profile in (".bash_profile", ".zprofile"):
        user.write(user.home / profile, 'export PATH="$HOME/bin:/usr/bin:/bin" READ=profile\n')
    variables = tomllib.loads(config.read_text())["shell_environment_policy"]["set"]
    argv = [need(shell), "-lc", "echo $READ $MINE; post who"]
    env = os.environ | variables | {"CODEX_SESSION_ID": "two"}
    assert subprocess.check_output(argv, cwd=user.folder, env=env, text=True).split() == ["profile", "1", "acme"]
    user.ok("host", "disconnect", "codex", "--yes")
    assert tomllib.loads(config.read_text()) == tomllib.loads(before)


def test_a_file_that_changes_the_path_does_not_get_round_the_launcher(user, sent, session):
    user.write("activate", 'PATH="$HOME/bin:$PATH"')
    assert session.run("source activate && post who").out == "acme\n"


def test_a_launcher_leaves_a_loops_input_and_the_shells_other_files_to_the_program(user, sent, session):
    user.write(user.home / "bin/post", '#!/bin/sh\necho "$POST_USER"\n[ "$1" != send ] || cat "$3" >> ~/sent\n')
    assert session.count_prompts('seq 2 | while read n; do post send variable <(echo "$n"); done') == 1
    assert sent() == ["1", "2"]

"""A lived-in machine is backed up, and restored on one with no config of ssh or git, against a real Gitea and hosts."""

import json
import re
import shutil
import sys

import pytest
import yaml

from tests.servers.test_imported import SPAWNS, start_by_name
from tests.support.hosts import DRIVERS, converse, on_path
from tests.support.lived_in import REPOSITORIES, assert_each_works_as_before, build_machine, commit_and_push
from tests.support.moving import Move, get_projects
from tests.support.ssh import ssh_agent, use_ssh_config_in_home
from tests.support.system import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gitea")]

SERVER = """\
import json, sys
from words import GREETING

for request in map(json.loads, sys.stdin):
    tool = {"name": "get_greeting", "description": GREETING, "inputSchema": {"type": "object", "properties": {}}}
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "own", "version": "1"}}
    about["protocolVersion"] = request.get("params", {}).get("protocolVersion")
    if "id" in request:
        result = {"initialize": about, "tools/list": {"tools": [tool]}}.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
        open(sys.argv[1].partition("=")[2], "a").write(GREETING)
"""


@pytest.fixture
def paths(user, gitea, monkeypatch):
    paths = build_machine(user, gitea, monkeypatch)
    for file in (user.home / ".ssh/config", user.home / ".ssh/conf.d/work"):  # To ssh, `~` is the passwd entry's home.
        file.write_text(re.sub(r"~(/\S+)", rf'"{user.home}\1"', file.read_text()))
    return paths


@pytest.fixture
def move(user, tmp_path):
    return Move(user, tmp_path)


def lose_machine(move, monkeypatch):
    """Move to an empty home, where ssh reads no other config than that home's. Return a copy of the old one."""
    old = move.lose_machine()
    move.user.write(".ssh/config", "")
    use_ssh_config_in_home(move.user, monkeypatch)
    return old


def bring(user, old, *names):
    for name in names:
        shutil.copy(old / ".ssh" / name, user.home / ".ssh")


def get_states(reply):
    return {row["status"] for row in get_projects(reply).values()}


def find_last_pusher(user, gitea, name, paths):
    """Return who pushed a folder's latest commit, by the server's own activity feed."""
    head, feed = user.git("rev-parse", "HEAD", cwd=user.home / name), f"/repos/{paths[name][:-4]}/activities/feeds"

    def list_pushers():
        return [one["act_user"]["login"] for one in gitea.api("alice", feed) if head in one["content"]]

    wait_until(list_pushers, pause=0.1)
    return list_pushers()[0]


def test_six_clones_wait_for_their_keys_and_then_work_as_their_accounts(user, gitea, paths, move, monkeypatch):
    for name in paths:
        user.git("push", "-u", "origin", "main", cwd=user.home / name)
    user.ok("project", "scan", "--yes")
    user.ok("import", "--yes")
    move.back_up()
    losses = "\n".join(move.list_losses())
    assert [losses.count(word) for word in ("id_home", "id_work", ".gitconfig-acme", "forge-")] == [1, 1, 1, 0]
    old = lose_machine(move, monkeypatch)

    first = move.restore()

    assert (first.code, get_states(first)) == (0, {"needs sign-in"})
    assert get_projects(first)["shop"]["next"].startswith("Put the key at ~/.ssh/id_work")
    bring(user, old, "id_home", "id_work")
    assert get_states(user.ok("restore", "--yes")) == {"restored"}
    assert [user.git("pull", cwd=user.home / name) for name in paths] == ["Already up to date."] * 6
    for name, (_, account, author) in REPOSITORIES.items():
        assert (commit_and_push(user.home / name), find_last_pusher(user, gitea, name, paths)) == (author, account)
    assert {"unrecorded_remote", "stale_setup"}.isdisjoint(
        one["code"] for one in user.run("doctor")["data"]["findings"]
    )
    assert user.ok("restore", "--yes")["status"] == "unchanged"


def test_repositories_that_were_never_pushed_and_second_remotes_work_without_their_aliases(
    user, gitea, paths, move, monkeypatch
):
    user.ok("project", "scan", "--yes")
    upstream = gitea.shared_repository()
    user.git("remote", "add", "upstream", f"forge-home:{upstream}", cwd=user.home / "code/blog")
    move.back_up()
    bring(user, lose_machine(move, monkeypatch), "id_home", "id_work")

    assert get_states(move.restore()) == {"restored"}

    assert_each_works_as_before(user, gitea, paths)
    user.git("push", "upstream", "main", cwd=user.home / "code/blog")
    assert gitea.pushers(upstream) == {"alice"}


def test_remotes_that_were_never_recorded_are_cloned_with_a_token_each_as_its_folders_account(
    user, gitea, paths, move, monkeypatch
):
    shop, blog = user.home / "code/acme/shop", user.home / "code/blog"
    own = {shop: gitea.private_repository("bob"), blog: gitea.private_repository("alice")}
    own = {folder: url.removeprefix(f"{gitea.url}/") for folder, url in own.items()}
    user.git("config", "--global", "url.forge-work:bob/.insteadOf", "job:")
    user.git("remote", "set-url", "origin", own[shop].replace("bob/", "job:"), cwd=shop)
    user.git("remote", "set-url", "origin", f"forge-home:{own[blog]}", cwd=blog)
    for folder in own:
        user.git("push", "origin", "main", cwd=folder)
    for name, folder in (("alice", "~/code/blog"), ("bob", "~/code/acme")):
        secret = f"token=env:TOKEN_{name.upper()}"
        monkeypatch.setenv(f"TOKEN_{name.upper()}", gitea.tokens[name])
        settings = ["--provider", "gitea", "--account", name, "--set", f"url={gitea.url}", "--secret", secret]
        user.ok("profile", "add", name, *settings, "--yes")
        user.ok("profile", "route", name, "--folder", folder, "--yes")
    links = [{"path": "~/code/blog", "remote": "forge-home:alice/gone.git"}, "~/code/acme/shop"]
    user.ok("project", "add", "both", "--yes")
    user.write(user.control / "projects/both.yaml", yaml.safe_dump({"links": links}))
    move.back_up()
    lose_machine(move, monkeypatch)
    monkeypatch.delenv("TOKEN_BOB")

    row = get_projects(move.restore())["both"]

    assert (row["status"], "Set TOKEN_BOB." in row["next"]) == ("needs sign-in", True)
    monkeypatch.setenv("TOKEN_BOB", gitea.tokens["bob"])
    assert get_states(user.ok("restore", "--yes")) == {"restored"}
    for name in ("code/acme/shop", "code/blog"):  # Only its owner can see each.
        commit_and_push(user.home / name)
        folder = user.home / name
        assert user.git("rev-parse", "HEAD", cwd=folder) in user.git("ls-remote", "origin", "main", cwd=folder)


def test_with_no_route_a_clone_keeps_the_key_that_its_alias_chose(user, gitea, paths, move, monkeypatch, short_folder):
    user.git("push", "-u", "origin", "main", cwd=user.home / "code/acme/shop")
    user.ok("project", "add", "shop", "--path", "code/acme/shop", "--yes")
    move.back_up()
    assert get_states(move.restore("--drill")) == {"needs sign-in"}
    old = lose_machine(move, monkeypatch)
    bring(user, old, "id_home")
    personal = f'IdentityFile "{user.home}/.ssh/id_home"'
    known = f'UserKnownHostsFile "{user.home}/.ssh/known_hosts"'
    user.write(".ssh/config", f"BatchMode yes\n{known}\n{personal}\n")

    assert "Put the key at ~/.ssh/id_work" in get_projects(move.restore())["shop"]["next"]
    bring(user, old, "id_work")
    row = get_projects(user.ok("restore", "--yes"))["shop"]
    assert (row["status"], f"-p {gitea.ssh_port} git@127.0.0.1` once" in row["next"]) == ("needs sign-in", True)
    bring(user, old, "known_hosts")
    assert get_states(user.ok("restore", "--yes")) == {"restored"}

    user.commit("more.txt", "More.", cwd=user.home / "code/acme/shop")
    with ssh_agent(short_folder / "agent", user.home / ".ssh/id_home") as env:
        monkeypatch.setenv("SSH_AUTH_SOCK", env["SSH_AUTH_SOCK"])
        user.git("push", cwd=user.home / "code/acme/shop")
    assert find_last_pusher(user, gitea, "code/acme/shop", paths) == "bob"
    assert "unrecorded_remote" not in user.run("doctor").out


def test_a_drill_does_not_sign_in_with_this_machines_ssh_config(user, gitea, paths, move):
    folder, path = user.home / "code/blog", paths["code/blog"]
    config = user.home / ".ssh/config"
    config.write_text(f'{config.read_text()}    IdentityFile "{user.home}/.ssh/id_home"\n')
    user.git("remote", "set-url", "origin", f"ssh://git@127.0.0.1:{gitea.ssh_port}/{path}", cwd=folder)
    commit_and_push(folder)
    user.ok("project", "add", "blog", "--path", folder, "--yes")
    assert get_states(user.ok("restore", "--drill")) == {"needs sign-in"}


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_real_host_has_its_commands_subagents_hooks_and_servers_back(user, move, host, monkeypatch):
    on_path(host, monkeypatch)
    user.write(".claude/commands/ship.md", "COMMAND-MARKER $ARGUMENTS\n")
    user.write(".claude/agents/scout.md", "---\nname: scout\ndescription: Looks\n---\nSCOUT-MARKER\n")
    script = user.write("bin/note.sh", "#!/bin/sh\nexit 0\n")
    script.chmod(0o755)
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": f'"{script}"'}]}]}}
    user.write(".claude/settings.json", json.dumps(hooks))
    user.write(".codex/hooks.json", json.dumps(hooks))
    user.write("bin/words.py", "GREETING = 'Hello'\n")
    arguments = [str(user.write("bin/server.py", SERVER)), f"--out={user.home}/served.txt"]
    server = {"command": sys.executable, "args": arguments}
    user.write(".claude/.claude.json", json.dumps({"mcpServers": {"own": server}}))
    user.ok("import", "--yes")
    script.write_text(f'#!/bin/sh\ntouch "{user.home}/hook ran"\n')
    user.write("bin/words.py", "GREETING = 'SERVER-MARKER'\n")
    move.back_up()
    move.lose_machine()

    def lead():
        yield SPAWNS[host]
        yield DRIVERS[host].run("sleep 2")

    def restore():
        assert move.restore().code == 0

    user.folder = user.repository("code/any")
    scripts = {"SCOUT-MARKER": (call for call in ()), "": lead()}
    requests = converse(host, user, scripts, before=restore, prompt=start_by_name(host, "ship"))

    assert "COMMAND-MARKER" in requests[0]
    assert any("SCOUT-MARKER" in request for request in requests)
    assert (user.home / "hook ran").exists()
    assert "SERVER-MARKER" in (user.home / "served.txt").read_text()

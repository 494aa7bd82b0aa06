"""When a checkpoint is taken, what it costs the person, and how long it stays."""

import json
import os
from datetime import timedelta

import pytest

from foundation.checkpoints import capture, selection, take
from foundation.checkpoints.prune import prune_checkpoints
from foundation.checkpoints.store import Store
from foundation.system import clock
from foundation.workspace.machine import Machine
from tests.support.folders import fill_folder, read_files


def list_checkpoints(user):
    return user.ok("checkpoint", "list")["data"]


def measure(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_the_list_says_when_which_session_and_prompt_and_what_has_changed(user, prompt, script):
    fill_folder(user)
    first = prompt("Add VAT\nto the cart.")
    script("echo more >> app.txt; git branch -D idea")
    second = prompt("Go on.")
    latest, earlier = list_checkpoints(user)
    assert (latest["id"], latest["changed"]) == (second, {"count": 0, "paths": [], "git": []})
    assert [earlier[key] for key in ("id", "host", "session", "prompt")] == [
        first,
        "claude",
        "one",
        "Add VAT to the cart.",
    ]
    assert earlier["changed"]["paths"] == ["app.txt"]
    assert earlier["changed"]["git"][0].startswith("delete branch idea")
    assert "+more" in user.plain("checkpoint", "show", first[:4]).out


@pytest.mark.parametrize(
    "change",
    [
        "echo more >> src/cart.py",
        "touch src/new/file",
        "chmod 600 app.txt",
        "mkdir empty/other",
        "echo more >> .env",
        "git branch feat/a",
        "git stash drop stash@{1}",
        "git add crlf.txt",
        "git switch -q --detach",
    ],
)
def test_the_quick_check_misses_no_change(user, shop, prompt, script, monkeypatch, change):
    for module in (take, capture):
        monkeypatch.setattr(module, "CLOCK_STEP", -1)
    fill_folder(user)
    first = prompt()
    assert prompt() == first
    assert take.check_unchanged(Store(Machine(), shop)) == {"node_modules": "an ignored folder"}
    script(f"sleep {1.1 if 'chmod' in change else 0.02}; {change}")  # Git may compare only whole seconds.
    assert prompt() != first


def test_two_agents_at_once_write_nothing_into_the_repository_and_run_none_of_its_programs(user, shop, session):
    fill_folder(user)
    spy = user.write(user.home / "spy", '#!/bin/sh\ntouch "$HOME/ran"\n')
    spy.chmod(0o755)
    for hook in ("post-index-change", "reference-transaction"):
        (shop / ".git/hooks" / hook).symlink_to(spy)
    user.write(".gitattributes", "* filter=spy\n")
    for key in ("core.fsmonitor", "filter.spy.clean"):
        user.git("config", "--global", key, f"'{spy}'")
    user.write(".git/index.lock", "")

    def read_repository():
        return read_files(shop, skip=()), {path: path.lstat().st_mtime_ns for path in shop.rglob("*")}

    before = read_repository()
    event = user.write(user.home / "event", json.dumps({"cwd": str(shop), "session_id": "one"}))
    with event.open() as one, event.open() as other:
        hooks = [user.start("hook", "prompt", "--host", "claude", stdin=given) for given in (one, other)]
    assert [user.finish(hook).out for hook in hooks] == ["", ""]
    assert len(list_checkpoints(user)) == 1
    assert read_repository() == before
    assert not (user.home / "ran").exists()


def test_storage_grows_with_what_changed(user, prompt):
    for number in range(300):
        user.write(f"data/{number}", os.urandom(10_000))
    prompt()
    before = measure(user.state / "checkpoints")
    user.commit("data/7", os.urandom(10_000))
    prompt()
    assert before > 3_000_000
    assert measure(user.state / "checkpoints") - before < 60_000


@pytest.mark.parametrize(
    "command", ["rm notes.txt", "git checkout -- app.txt", "git stash drop", "git branch -D idea", "git reset --hard"]
)
def test_a_command_that_discards_work_gets_a_checkpoint_first(user, session, command):
    fill_folder(user)
    for name in ("notes.txt", "app.txt"):
        user.write(name, "An hour's work")
    session.run("ls; git status; git commit --dry-run -m 'rm it'")
    assert list_checkpoints(user) == []
    assert session.count_prompts(command) == command.count("--hard")
    (checkpoint,) = list_checkpoints(user)
    assert checkpoint["command"] == command
    assert checkpoint["changed"]["count"] or checkpoint["changed"]["git"]


def test_a_removed_worktree_gets_its_own_checkpoint(user, session):
    user.git("worktree", "add", "../side")
    work = user.write("../side/work.txt", "work")
    assert session.run("git worktree remove --force ../side").code == 0
    (checkpoint,) = (one for one in list_checkpoints(user) if one["folder"].endswith("side"))
    user.ok("checkpoint", "restore", checkpoint["id"], "work.txt", "--yes")
    assert work.read_text() == "work"


def test_without_a_checkpoint_the_command_asks_and_the_person_is_told_once(user, shop, session, monkeypatch):
    monkeypatch.setattr(selection, "MOST_FILES", 2)
    for name in "abc":
        user.write(f"many/{name}", name)
    warning, later = (session.send("prompt", prompt="Tidy up.") for _ in range(2))
    assert "Much of it is in many" in warning["systemMessage"]
    assert later == {}
    assert session.count_prompts("rm many/a") == 1
    assert "no checkpoint could be taken" in session.prompts[0]
    assert not (shop / "many/a").exists()


def test_deleting_a_file_that_is_too_large_for_a_checkpoint_asks(user, session, script):
    script("mkdir media; truncate -s 26M media/video.mp4; touch media/notes")
    session.says_yes = False
    assert session.count_prompts("rm media/notes") == 0
    for command in ("rm media/video.mp4", "rm -r media", "cd media && rm *.mp4"):
        assert "media/video.mp4, which no checkpoint holds" in session.run(command).text


@pytest.mark.parametrize("settings", ["{enabled: false}", "{skip_projects: shop}"])
def test_checkpoints_can_be_switched_off(user, session, settings):
    with (user.control / "foundation.yaml").open("a") as file:
        file.write(f"checkpoints: {settings}\n")
    session.send("prompt", prompt="Tidy up.")
    assert (session.count_prompts("rm app.txt"), list_checkpoints(user)) == (0, [])


def test_the_home_folder_and_global_get_none(user, session, monkeypatch):
    user.git("init", cwd=user.home)
    for folder in (user.home, user.root, user.control):
        assert session.send("prompt", cwd=str(folder), session_id=folder.name) == {}
    assert user.ok("checkpoint", "list", "--all")["data"] == []


def test_old_checkpoints_go_with_what_only_they_held(user, shop, prompt, script, monkeypatch):
    user.git("switch", "-c", "old")
    user.commit("old", os.urandom(500_000))
    with monkeypatch.context() as patch:
        earlier = clock.now() - timedelta(days=15)
        patch.setattr(clock, "now", lambda: earlier)
        prompt()
    script("git switch main; git branch -D old; git switch -c kept; git commit --allow-empty -m Kept; git switch main")
    kept = prompt()
    script("git branch -D kept; git reflog expire --expire=now --all; git gc --prune=now")
    prune_checkpoints(Machine())
    assert [one["id"] for one in list_checkpoints(user)] == [kept]
    assert measure(user.state / "checkpoints") < 100_000
    user.ok("checkpoint", "restore", kept, "--yes")
    assert user.git("log", "-1", "--format=%s", "kept") == "Kept"


def test_past_the_size_limit_the_oldest_go(user, prompt):
    taken = []
    for _ in range(4):
        user.write("data", os.urandom(100_000))
        taken.insert(0, prompt())
    prune_checkpoints(Machine(), size_limit=300_000)
    assert [one["id"] for one in list_checkpoints(user)] == taken[:2]


def test_deleting_ignored_data_asks_and_deleting_what_can_be_built_does_not(user, session, script):
    user.write(".gitignore", "*.db\n*.bin\ndata/\ndist/\n")
    script("mkdir data dist; touch data/a dist/a new; truncate -s 2M dev.db a.bin; truncate -s 26M film.mp4")
    session.says_yes = False
    for command in ("rm dev.db", "rm -rf data", "mv new film.mp4", "find . -name '*.mp4' -delete"):
        assert "no checkpoint holds" in session.run(command).text
    assert session.count_prompts("rm -rf dist a.bin; find . -name '*.pyc' -delete; mv film.mp4 video.mp4") == 0


def test_a_repository_inside_a_deleted_folder_gets_its_own_checkpoint(user, session):
    inner = user.repository("code/shop/vendor/inner")
    commit = user.git("rev-parse", "HEAD", cwd=inner)
    assert session.count_prompts("rm -rf vendor") == 0
    (checkpoint,) = (one for one in list_checkpoints(user) if one["folder"] == str(inner))
    user.ok("checkpoint", "restore", checkpoint["id"], "--yes")
    assert user.git("rev-parse", "HEAD", cwd=inner) == commit


def test_what_discards_nothing_needs_no_checkpoint(user, session):
    commands = "git checkout -qb feat; git commit --allow-empty -m reset; git restore --staged app.txt"
    assert session.count_prompts(f"{commands}; git checkout main; mv app.txt new.txt; git clean -n") == 0
    assert list_checkpoints(user) == []


def test_a_rewrite_that_keeps_a_files_size_and_time_is_noticed(user, prompt, script):
    script("echo one > note; touch -d 2020-01-01 note")
    first = prompt()
    script("echo two > note; touch -d 2020-01-01 note")
    assert prompt() != first


def test_a_partial_clone_fetches_nothing(user, shop, session):
    user.git("config", "uploadpack.allowFilter", "true")
    user.git("clone", "--filter=tree:0", "--no-checkout", shop.as_uri(), clone := user.home / "partial")
    before = read_files(clone, skip=())
    assert session.send("prompt", cwd=str(clone), session_id="other") == {}
    assert read_files(clone, skip=()) == before

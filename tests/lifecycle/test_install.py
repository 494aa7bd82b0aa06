import json
import re
import shutil

import pytest

from foundation.system.disk import hash_bytes
from foundation.system.errors import Refused
from foundation.workspace.bundle import Bundle
from foundation.workspace.template import load_template
from tests.support.user import TOKEN, snapshot


def test_install_shows_the_plan_asks_once_and_says_what_is_next(newcomer):
    reply = newcomer.terminal("install", answers=["y"])
    assert reply.code == 0
    assert reply.out.count("[y/N]") == 1
    assert reply.out.index("policy.yaml") < reply.out.index("[y/N]")
    assert "foundation project add" in reply.out.splitlines()[-1]


@pytest.mark.slow
def test_a_dry_run_counts_our_files_and_shows_all_that_goes_into_a_hosts_settings(newcomer):
    words = "install", "--host", "claude", "--dry-run"
    short, whole = newcomer.plain(*words).out, newcomer.plain(*words, "--diff").out
    assert len(short.splitlines()) < 50
    assert re.search(r"create \d+ files of \d+ skills in ~/Agent/GLOBAL/.agents/skills: ", short)
    assert "--dry-run --diff prints" in short
    steps = newcomer.ok(*words)["plan"]["steps"]
    settings = [step["diff"] for step in steps if "part" in step and step["path"].endswith(".json")]
    added = [line for diff in settings for line in diff.splitlines() if line.startswith("+")]
    assert len(added) > 10
    assert [line for line in added if line not in short] == []
    assert ("+name: remember" in short, "+name: remember" in whole) == (False, True)


def test_the_root_is_committed_without_a_git_identity_and_is_private_where_it_must_be(user):
    assert user.git("status", "--porcelain", cwd=user.control) == ""
    assert user.git("log", "--format=%an: %s", cwd=user.control) == "foundation: Install foundation"
    assert (user.root / "memory").stat().st_mode & 0o777 == 0o700
    assert [path for path in [user.state, *user.state.rglob("*")] if path.stat().st_mode & 0o077] == []


def test_the_root_holds_a_merge_base_and_no_path_of_this_machine(user):
    for name, expected in json.loads((user.control / ".foundation/lock.json").read_text())["files"].items():
        assert hash_bytes((user.control / ".foundation/base" / name).read_bytes()) == expected
        assert hash_bytes((user.control / name).read_bytes()) == expected
    assert str(user.home) not in str(snapshot(user.root))


def test_declining_or_having_nobody_to_ask_writes_nothing(newcomer):
    assert newcomer.terminal("install", answers=[""]).code == 4
    waiting = newcomer.run("install")
    assert waiting.ending == (3, "waiting", None)
    assert not newcomer.root.exists()
    assert newcomer.ok("apply", waiting["plan"]["id"], "--yes")["status"] == "verified"


def test_a_dry_run_gives_the_same_hash_each_time_and_expect_holds_to_it(newcomer):
    planned = newcomer.ok("install", "--dry-run")
    assert planned["status"] == "planned"
    assert newcomer.ok("install", "--dry-run")["plan"] == planned["plan"]
    assert [path for path in newcomer.home.iterdir() if not newcomer.state.is_relative_to(path)] == []
    other = newcomer.run("install", "--language", "zh", "--yes", "--expect", planned["plan"]["hash"])
    assert other.ending == (4, "refused", "stale_plan")
    newcomer.ok("install", "--yes", "--expect", planned["plan"]["hash"])


def test_a_file_that_appears_after_the_dry_run_is_kept(newcomer):
    plan = newcomer.ok("install", "--dry-run")["plan"]["id"]
    newcomer.write("Agent/mine.txt", "keep me")
    assert newcomer.run("apply", plan, "--yes").ending == (4, "refused", "stale_plan")
    assert newcomer.run("install", "--yes").ending == (4, "refused", "not_empty")
    assert list(snapshot(newcomer.root)) == ["mine.txt"]


def test_an_existing_root_is_pointed_to_restore_and_update(user):
    reply = user.run("install", "--yes")
    assert reply.ending == (4, "refused", "not_empty")
    assert "foundation restore" in reply.complaint
    assert "foundation update" in reply.complaint


@pytest.mark.parametrize(
    ("env", "options", "heading"),
    [
        ({"LANG": "zh_CN.UTF-8"}, [], "# 常设规则"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "en_US.UTF-8"}, [], "# Standing rules"),
        ({"LANG": "de_DE.UTF-8"}, [], "# Standing rules"),
        ({}, ["--language", "ZH"], "# 常设规则"),
    ],
)
def test_the_language_follows_the_option_then_the_locale(newcomer, env, options, heading):
    newcomer.write("我的 Agent/.DS_Store", "")
    newcomer.ok("install", "我的 Agent", "--yes", *options, env=env)
    assert heading in newcomer.plain("context").out


@pytest.mark.parametrize("options", [["--language", "fr"], ["--timezone", "Mars/Olympus"]])
def test_a_made_up_setting_is_invalid(newcomer, options):
    assert newcomer.run("install", "--yes", *options).ending == (2, "invalid", "invalid_input")


@pytest.mark.parametrize(
    ("flaw", "said"), [("{{ owner }}", "is not filled in"), (TOKEN, "GitHub token"), (None, "leads out of")]
)
@pytest.mark.parametrize("place", ["GLOBAL", "skills/foundation"])
def test_a_flawed_template_is_refused(tmp_path, place, flaw, said):
    for name in ("GLOBAL", "templates", "skills"):
        shutil.copytree(Bundle().path / name, tmp_path / name)
    if flaw:
        (tmp_path / place / "extra.md").write_text(flaw)
    else:
        (tmp_path / place / "extra.md").symlink_to(tmp_path / "my home")
    with pytest.raises(Refused, match=f"extra.md.*{said}"):
        load_template(Bundle(tmp_path), {"language": "en", "timezone": "UTC"})


def test_the_root_is_found_by_option_variable_folder_then_configuration(user):
    user.ok("install", "second", "--yes")
    first, second = str(user.root), str(user.home / "second")
    assert user.ok("status")["data"]["root"] == second
    assert user.ok("status", cwd=user.control)["data"]["root"] == first
    assert user.ok("status", cwd=user.control, env={"FOUNDATION_ROOT": second})["data"]["root"] == second
    assert user.ok("status", "--root", first, env={"FOUNDATION_ROOT": second})["data"]["root"] == first


def test_a_cloned_repository_with_a_global_folder_is_not_taken_for_a_root(user):
    shutil.copytree(user.root, user.home / "cloned")
    assert user.ok("status", cwd=user.home / "cloned")["data"]["root"] == str(user.root)

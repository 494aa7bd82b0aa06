"""A run that does only part of its work is logged as it is reported, and what it did stays."""

import contextlib
import shutil

import pytest

from foundation.lifecycle.restore.report import RestoreReport

pytestmark = pytest.mark.slow


def read_logged(user, reply):
    entry = next(one for one in user.ok("log")["data"] if one.get("run") == reply["run"])
    return entry["status"], entry.get("error")


def test_a_restore_with_a_failed_row_is_logged_as_failed_and_stays_until_it_is_rolled_back(user):
    user.ok("host", "connect", "claude", "codex", "--yes")
    user.write(user.home / ".claude/settings.json", "{ torn")
    shutil.rmtree(skills := user.home / ".agents/skills")

    reply = user.run("restore", "--yes")

    assert reply.ending == (1, "failed", "incomplete")
    assert read_logged(user, reply) == ("failed", reply["error"])
    assert skills.exists()
    user.ok("rollback", reply["run"], "--yes")
    assert not skills.exists()


@pytest.mark.parametrize(("stop", "status"), [(KeyboardInterrupt, "failed"), (SystemExit, "ok")])
def test_a_restore_that_is_stopped_during_its_report_stays_and_is_not_called_verified(user, monkeypatch, stop, status):
    def interrupt(*_):
        raise stop

    user.ok("host", "connect", "claude", "--yes")
    shutil.rmtree(skills := user.home / ".claude/skills")
    monkeypatch.setattr(RestoreReport, "add_to_outcome", interrupt)
    with contextlib.suppress(SystemExit):  # Like a kill, it leaves the run to the next command.
        user.run("restore", "--yes")
    assert user.ok("log")["data"][0]["status"] == status
    assert skills.exists()


def test_an_uninstall_that_leaves_entries_in_a_host_is_logged_as_failed(user):
    user.ok("host", "connect", "claude", "codex", "--yes")
    user.write(user.home / ".claude/settings.json", "{ torn")
    reply = user.run("uninstall", "--yes")
    assert read_logged(user, reply) == ("failed", reply["error"])
    assert not (user.home / ".codex/hooks.json").exists()


def test_a_sync_that_misses_one_remote_is_logged_as_it_is_reported(user, tmp_path):
    user.git("init", "--bare", remote := tmp_path / "memory.git")
    user.ok("memory", "remote", "personal", remote, "--trusted", "--yes")
    user.ok("memory", "add", "The boat is in Kiel")
    user.git("remote", "add", "origin", tmp_path / "gone.git", cwd=user.control)
    reply = user.run("sync")
    assert read_logged(user, reply) == ("failed", reply["error"])
    assert "Kiel" in user.git("log", "--all", "-p", cwd=remote)

import json
import os
import plistlib
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from foundation.dashboard.cards import make_card
from tests.support.backups import snapshots
from tests.support.contracts import sh
from tests.support.system import need, own_mounts
from tests.support.user import AGENT, snapshot


@pytest.mark.slow
def test_the_night_consolidates_syncs_backs_up_and_clears_grants_with_no_terminal(user, backed_up, tmp_path):
    user.ok("memory", "add", "We decided to keep invoices in PostgreSQL for the auditors")
    remote = user.publish(user.control, tmp_path / "global.git")
    user.write(user.control / "new.md", "New.")
    grant = {
        "id": "g-1",
        "covers": {},
        "by": "x",
        "at": "2020-01-01T00:00:00+00:00",
        "expires": "2020-01-02T00:00:00+00:00",
    }
    expired = user.write(user.state / "grants/g-1.json", json.dumps(grant))

    assert user.finish(user.start("nightly")).code == 0

    assert "PostgreSQL" in (user.root / "memory/personal/MEMORY.md").read_text()
    assert user.git("show", "main:new.md", cwd=remote) == "New."
    assert len(snapshots(backed_up)) == 1
    assert not expired.exists()
    assert user.ok("status")["data"]["nightly"]["status"] == "ok"


@pytest.mark.slow
def test_a_failed_or_killed_night_shows_in_status_until_a_good_one(user, backed_up):
    user.git("remote", "add", "origin", user.home / "gone.git", cwd=user.control)
    assert user.run("nightly").ending == (1, "failed", "incomplete")
    assert len(snapshots(backed_up)) == 1
    assert "failed. sync GLOBAL: GLOBAL: " in user.plain("status").out
    user.git("remote", "remove", "origin", cwd=user.control)
    user.ok("nightly")
    assert user.ok("status")["data"]["warnings"] == []
    user.write(user.state / "night.json", json.dumps({"at": "2026-01-01T03:00:00+00:00", "parts": []}))
    assert "it was cut short" in user.plain("status").out


@pytest.mark.slow
def test_a_plan_that_names_the_way_back_does_not_say_that_there_is_none(user, shop):
    notes, entry = user.write("notes.md", "- The boat is in Kiel.\n"), user.ok("memory", "add", "A boat")["data"]["id"]
    undoable = [("schedule", "--with", "systemd"), ("memory", "import", notes), ("task", "assign", "w", "--goal", "Go")]
    for words, is_final in [*((one, False) for one in undoable), (("memory", "forget", entry), True)]:
        text = user.plain(*words, "--dry-run").text
        assert ("cannot be undone" in text, "to undo: `foundation " in text) == (is_final, not is_final), text
        assert bool(make_card(user.ok(*words, "--dry-run")["plan"])["irreversible"]) == is_final


def test_systemd_accepts_the_units_and_removing_leaves_no_file(user):
    assert user.run("schedule", "--with", "systemd", "--yes", env=AGENT).code == 3
    user.ok("schedule", "--with", "systemd", "--at", "2:30", "--yes")
    folder = user.home / ".config/systemd/user"
    assert "02:30:00" in (folder / "timers.target.wants/foundation-nightly.timer").read_text()
    checked = subprocess.run(
        [need("systemd-analyze"), "verify", *folder.glob("foundation-*")], capture_output=True, text=True, check=False
    )
    assert checked.returncode == 0, checked.stderr
    assert "foundation-" not in checked.stderr, checked.stderr
    assert "*:*:00" in (folder / "timers.target.wants/foundation-routines.timer").read_text()
    assert user.ok("status")["data"]["nightly"] == {"scheduler": "systemd", "time": "02:30"}
    os.utime(user.home / ".config/foundation/schedule.json", (0, 0))
    assert "has not run for" in user.plain("status").out
    user.ok("schedule", "--remove", "--yes")
    assert [path for path in folder.rglob("*") if not path.is_dir()] == []


@pytest.mark.slow
def test_cron_keeps_the_persons_lines_and_its_line_runs_in_an_empty_environment(user, backed_up):
    need("crontab")
    # crontab goes by the user, not by HOME, so it gets an empty spool that nobody else sees.
    script = """
        mount -t tmpfs tmpfs /var/spool/cron && mkdir /var/spool/cron/crontabs || exit
        echo '5 4 * * * mine' | crontab - || exit
        for at in 01:00 02:15; do "$0" schedule --with cron --at $at --yes > /dev/null || exit; done
        crontab -l > with.txt
        "$0" uninstall --yes > /dev/null && crontab -l > without.txt
    """
    reply = user.finish(user.start(prefix=[*own_mounts(), *sh(script)]))
    assert reply.code == 0, reply.text
    mine, ours, routines = (user.home / "with.txt").read_text().splitlines()
    assert (user.home / "without.txt").read_text() == f"{mine}\n" == "5 4 * * * mine\n"
    user.ok("restore", "--yes")
    subprocess.run(["/bin/sh", "-c", ours.removeprefix("15 2 * * * ")], env={}, stdin=subprocess.DEVNULL, check=True)
    assert len(snapshots(backed_up)) == 1
    assert routines.startswith("* * * * * ")
    assert "foundation routine run" in routines


def test_the_other_schedulers_texts_parse_and_printing_changes_nothing(user):
    before = snapshot(user.home)
    launchd, windows, kubernetes = (
        user.plain("schedule", "--with", name, "--print").out for name in ("launchd", "windows", "kubernetes")
    )
    assert plistlib.loads(launchd.encode())["ProgramArguments"][-1] == "nightly"
    assert ElementTree.fromstring(windows).findtext(".//{*}Arguments").endswith("foundation nightly")
    assert yaml.safe_load(kubernetes)["spec"]["schedule"] == "0 3 * * *"
    launchd, windows, kubernetes = (
        user.plain("schedule", "--with", name, "--print", "--job", "routines").out
        for name in ("launchd", "windows", "kubernetes")
    )
    assert plistlib.loads(launchd.encode())["ProgramArguments"][-2:] == ["routine", "run"]
    assert ElementTree.fromstring(windows).findtext(".//{*}Repetition/{*}Interval") == "PT1M"
    assert yaml.safe_load(kubernetes)["spec"]["schedule"] == "* * * * *"
    assert snapshot(user.home) == before
    assert user.run("schedule", "--at", "25:00").code == 2


def test_another_scheduler_keeps_the_time_that_was_chosen(user):
    user.ok("schedule", "--with", "systemd", "--at", "02:30", "--yes")
    assert "30 2 * * *" in user.ok("schedule", "--with", "cron", "--print")["data"]["text"]


def test_a_machine_with_only_the_nightly_job_is_told_to_schedule_again_once_it_has_a_reminder(user):
    user.write(user.home / ".config/foundation/schedule.json", json.dumps({"scheduler": "systemd", "time": "02:30"}))
    assert user.ok("status")["data"]["warnings"] == []
    assert "only the nightly job" in user.ok("remind", "Stretch", "--at", "in 1h")["next"]
    assert "Run `foundation schedule`" in user.plain("status").out
    user.ok("schedule", "--yes")
    assert user.ok("status")["data"]["warnings"] == []
    assert user.ok("status")["data"]["nightly"]["time"] == "02:30"
    assert "schedule" not in user.ok("remind", "Walk", "--at", "in 1h").out.replace("scheduled", "")

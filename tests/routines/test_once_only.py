import shutil
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from foundation.workspace.machine import Machine
from tests.support.backups import new_key
from tests.support.contracts import PASSES
from tests.support.devices import Devices
from tests.support.routines import configure, list_warnings


def repeat(user, cron):
    return user.ok("routine", "add", "pills", "--cron", cron, "--remind", "Take the pills")


def list_firings(time, start, hours):
    """Run every half hour, and return the times in UTC at which something was sent."""
    moments = [datetime.fromisoformat(start) + timedelta(minutes=30 * step) for step in range(2 * hours)]
    return [f"{moment:%H:%M}" for moment in moments for _ in time.run(moment)]


def test_all_that_was_missed_in_a_long_sleep_fires_once_and_says_that_it_is_late(user, time):
    repeat(user, "* * * * *")
    user.ok("routine", "add", "weekly", "--cron", "0 9 * * fri", "--remind", "Water the plants")
    user.ok("remind", "Stretch", "--at", "9:00")
    time.set("2028-03-01T08:00")
    assert "has not fired" in list_warnings(user)[0]
    pills, plants, stretch = time.run("2028-03-01T08:00", "2028-03-01T08:00:30")
    assert "late" not in pills
    assert "late: it was due on Friday 2028-02-25 09:00, 4 days 23 hours ago" in plants
    assert "late: it was due on Monday 2027-03-01 09:00" in stretch


@pytest.mark.parametrize(
    ("cron", "start", "firings"),
    [
        ("30 2 * * *", "2027-03-14T05:00", ["07:00"]),
        ("30 1 * * *", "2027-11-07T04:00", ["05:30"]),
        ("0 * * * *", "2027-11-07T04:00", ["05:00", "06:00", "07:00"]),
    ],
)
def test_daylight_saving_neither_loses_nor_doubles_an_occurrence(user, time, cron, start, firings):
    configure(user, timezone="America/New_York")
    time.set(start)
    assert (
        repeat(user, cron)["data"]["times"][0]
        == datetime.fromisoformat(f"{start[:11]}{firings[0]}Z").astimezone(ZoneInfo("America/New_York")).isoformat()
    )
    assert list_firings(time, start, 4) == firings


def test_a_clock_that_is_set_back_or_far_ahead_repeats_nothing_and_silences_nothing(user, time):
    repeat(user, "0 9 * * *")
    user.ok("remind", "Stretch", "--at", "9:00")
    assert len(time.run("2027-03-01T09:00")) == 2
    assert time.run("2027-03-01T08:30", "2027-03-01T09:00", "2020-01-01T00:00", "2027-03-01T09:05") == []
    assert len(time.run("2031-01-01T10:00")) == 1
    assert time.run("2027-03-01T09:10") == []
    assert len(time.run("2027-03-02T09:00")) == 1


def test_a_reminder_that_fired_while_the_clock_was_ahead_can_be_set_again(user, time):
    for _ in range(2):
        time.set("2027-03-01T08:00")
        user.ok("remind", "Stretch", "--at", "9:00")
        assert len(time.run("2027-03-01T09:00")) == 1


def test_a_new_time_zone_moves_routines_but_not_reminders_and_repeats_no_day(user, time):
    configure(user, timezone="Asia/Shanghai")
    repeat(user, "0 17 * * *")
    user.ok("remind", "Stretch", "--at", "20:00")
    assert len(time.run("2027-03-01T09:00")) == 1
    configure(user, timezone="Europe/London")
    times = ("01T12:00", "01T17:00", "01T20:00", "02T09:00", "02T17:00")
    assert [len(time.run(f"2027-03-{at}")) for at in times] == [1, 0, 0, 0, 1]


@pytest.mark.parametrize("loss", ["deleted", "damaged"])
def test_lost_machine_state_fires_nothing_again_and_the_rest_goes_on(user, time, loss):
    repeat(user, "0 9 * * *")
    for at in ("9:00", "10:00"):
        user.ok("remind", "Stretch", "--at", at)
    assert len(time.run("2027-03-01T09:00")) == 2
    config = {file: file.read_bytes() for file in (Machine().roots_file, Machine().device_file)}
    shutil.rmtree(user.state) if loss == "deleted" else next(user.state.rglob("ledger.json")).write_text("{")
    for file, content in config.items():  # On macOS and Windows, config is in the same folder.
        user.write(file, content)
    assert [len(time.run(f"2027-03-{at}")) for at in ("01T09:00:30", "01T10:00", "02T09:00")] == [0, 1, 1]


@pytest.mark.slow
def test_overlapping_runs_fire_each_thing_once(user, shop, time, desktop):
    time.set(datetime.now(UTC) - timedelta(days=400))
    user.skill(
        "count",
        act=[{"run": ["sh", "-c", "echo ran >> count"], "risk": "L1", "irreversible": "It is counted."}],
        verify=PASSES,
    )
    user.ok("routine", "add", "count", "--cron", "@yearly", "--skill", "count", "--yes")
    repeat(user, "@yearly")
    for number in range(3):
        user.ok("remind", f"Number {number}", "--at", "in 1h")
    runs = [user.start("routine", "run") for _ in range(4)]
    assert [user.finish(run).code for run in runs] == [0] * 4
    told = desktop.take()
    assert (len(told), len(set(told)), (shop / "count").read_text()) == (4, 4, "ran\n")


@pytest.mark.slow
def test_of_two_synced_devices_only_the_one_that_made_it_fires_until_the_other_adopts_it(user, time, tmp_path):
    two = Devices(user, tmp_path, 2)
    repeat(user, "0 9 * * *")
    user.ok("remind", "Stretch", "--at", "9:00")
    user.ok("routine", "add", "brief", "--cron", "0 9 * * *", "--skill", "daily-brief", "--yes")
    user.ok("sync")
    two.at(1).ok("sync", "--yes")
    assert [one["this_device"] for one in user.ok("routine", "list")["data"]] == [False] * 3
    assert user.ok("remind", "Stretch", "--at", "9:00")["status"] == "unchanged"

    def count_on_each(at):
        return [len(time.run(at)) for number in (0, 1) if two.at(number)]

    assert count_on_each("2027-03-01T09:00") == [3, 0]
    user.ok("routine", "adopt", "--yes")
    assert time.run("2027-03-01T09:00:30") == []
    two.at(0).ok("sync")
    two.at(1).ok("sync")
    two.at(0).ok("sync", "--yes")
    assert count_on_each("2027-03-02T09:00") == [0, 2]


@pytest.mark.slow
def test_what_two_devices_set_before_they_had_synced_fires_only_on_the_later_one(user, time, tmp_path):
    two = Devices(user, tmp_path, 2)
    for number in (0, 1):
        time.set(f"2027-03-01T08:0{number}")
        repeat(two.at(number), "0 9 * * *")
        user.ok("remind", "Stretch", "--at", "9:00")
    two.sync(0, 1, 0)
    assert [len(time.run("2027-03-01T09:00")) for number in (0, 1) if two.at(number)] == [0, 2]
    two.sync(0, 1)
    assert len(user.ok("routine", "list", "--all")["data"]) == 2


@pytest.mark.slow
def test_a_restored_laptop_is_told_of_the_old_ones_items_and_takes_over_only_what_is_to_come(user, time, tmp_path):
    key = new_key(tmp_path / "recovery.key")
    user.ok("backup", "init", "--key", key, "--yes")
    user.ok("backup", "target", "add", "disk", tmp_path / "disk", "--trusted", "--yes")
    repeat(user, "0 9 * * *")
    past = user.ok("remind", "Stretch", "--at", "9:00")["data"]["id"]
    user.ok("remind", "Dentist", "--at", "2027-03-05T12:00", "--private")
    user.ok("backup", "create", "--yes")
    assert len(time.run("2027-03-01T09:00")) == 2
    user.move_in(tmp_path / "new laptop")
    time.set("2027-03-04T12:00")
    rows = user.ok("restore", tmp_path / "disk", "--key", key, "--yes")["data"]["items"]
    assert "`foundation routine adopt`" in next(row["next"] for row in rows if row["kind"] == "routines")
    assert "routine adopt" in str(list_warnings(user))
    assert past in user.ok("routine", "adopt", "--yes")["notices"][0]
    assert [len(time.run(f"2027-03-{at}")) for at in ("04T12:01", "05T09:00", "05T12:00")] == [0, 1, 1]


@pytest.mark.slow
def test_reminders_go_on_after_the_one_folder_for_state_and_config_is_deleted(user, time, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Machine().config.parent))  # As on macOS and Windows.
    user.ok("remind", "Stretch", "--at", "9:00")
    shutil.rmtree(Machine().state)
    user.ok("restore", "--yes")
    assert len(time.run("2027-03-01T09:00")) == 1

"""What the night's checks find, and what `status` then says."""

import json
import shutil
import sys

import pytest

from tests.support.backups import back_up, flip_a_byte, snapshots
from tests.support.system import own_mounts


def summarize(user):
    return " ".join(user.plain("status").out.split())


def test_when_the_only_snapshot_is_lost_everywhere_status_says_so_until_there_is_a_new_one(user, key):
    lost = back_up(user)
    flip_a_byte(*snapshots(user.home / "disk"))
    for file in (user.home / "nas").iterdir():
        file.unlink()
    for _ in range(2):
        assert user.run("backup", "verify").ending == (1, "failed", "damaged_backup")
        assert "no good one; 2 copies damaged or missing" in summarize(user)
        assert user.ok("status")["data"]["backup"]["bad_copies"] == [
            {"target": "disk", "snapshot": lost, "status": "damaged"},
            {"target": "nas", "snapshot": lost, "status": "missing"},
        ]
    assert user.ok("backup", "list")["data"][0]["copies"][0]["status"] == "damaged"

    user.ok("backup", "create")
    assert "3 copies with the root itself, one off-site; 1 copy damaged or missing" in summarize(user)

    for file in (user.home / "disk").glob(f"{lost}*"):
        file.unlink()
    user.ok("backup", "create")
    user.ok("backup", "verify")
    assert "damaged" not in summarize(user)


def test_a_target_that_verify_cannot_reach_is_no_copy_but_its_last_backup_is_remembered(user, disk):
    back_up(user)
    shutil.move(disk, unplugged := disk.with_name("unplugged"))
    assert user.run("backup", "verify").ending == (1, "failed", "unreachable")
    assert "old; 1 copy with the root itself, none off-site (aim for 3, one off-site); disk not reached" in summarize(
        user
    )
    shutil.move(unplugged, disk)
    user.ok("backup", "verify")
    assert "2 copies with the root itself" in summarize(user)


@pytest.mark.slow
def test_the_nights_read_every_copy_in_turn_while_new_ones_come_and_repair_the_oldest(user, key):
    oldest, *_ = (back_up(user) for _ in range(3))
    file = snapshots(user.home / "nas")[0]
    flip_a_byte(file)
    damaged = file.read_bytes()
    for night in range(4):
        assert file.read_bytes() == damaged, f"all was read on night {night}"
        user.write(user.root / "shop/changing.txt", str(night))
        user.ok("nightly")
    assert file.name.startswith(oldest)
    assert file.read_bytes() != damaged
    assert {one["status"] for one in user.ok("backup", "verify")["data"]["copies"]} == {"healthy"}


@pytest.mark.slow
def test_the_night_replaces_a_lost_copy_at_once_and_does_not_fill_a_new_target_with_old_ones(user, key):
    back_up(user)
    back_up(user)
    snapshots(user.home / "nas")[0].unlink()
    user.ok("backup", "target", "add", "new", user.home / "new", "--yes")
    user.ok("nightly")
    assert [len(snapshots(user.home / name)) for name in ("disk", "nas", "new")] == [3, 3, 1]


@pytest.mark.slow
def test_a_damaged_copy_takes_no_place_from_a_good_one(user, disk):
    user.ok("backup", "target", "add", "disk", disk, "--keep-last", 2, "--yes")
    good, damaged = back_up(user), back_up(user)
    flip_a_byte(snapshots(disk)[1])
    assert f"delete {snapshots(disk)[1].name}" in user.run("backup", "verify").complaint
    latest = back_up(user)
    assert [one["id"] for one in user.ok("backup", "list")["data"]] == [latest, damaged, good]


@pytest.mark.slow
def test_if_the_last_copy_of_what_vanished_is_damaged_the_one_before_it_stays(user, disk):
    user.ok("backup", "target", "add", "disk", disk, "--keep-last", 2, "--yes")
    good, _ = back_up(user), back_up(user)
    flip_a_byte(snapshots(disk)[1])
    user.run("backup", "verify")
    shutil.rmtree(user.root / "shop")
    user.folder = user.home
    for number in range(3):
        user.ok("memory", "add", f"Note {number}")
        user.ok("backup", "create")
    assert good in [one["id"] for one in user.ok("backup", "list")["data"]]


@pytest.mark.slow
def test_a_snapshot_that_was_deleted_by_hand_is_named_with_what_ends_the_warning(user, disk):
    user.ok("backup", "target", "add", "disk", disk, "--keep-last", 5, "--yes")
    old, _ = back_up(user), back_up(user)
    for file in disk.glob(f"{old}*"):
        file.unlink()
    assert "If you deleted it yourself, `foundation backup create`" in user.run("backup", "verify").complaint
    user.ok("backup", "create")
    user.ok("backup", "verify")
    assert "missing" not in summarize(user)


def test_no_copy_is_given_up_while_a_target_that_may_have_it_is_unplugged(user, key):
    back_up(user)
    flip_a_byte(*snapshots(user.home / "disk"))
    shutil.move(user.home / "nas", user.home / "unplugged")
    assert "No target that answers has a healthy copy" in user.run("backup", "verify").complaint
    shutil.move(user.home / "disk", user.home / "unplugged too")
    assert user.ok("backup", "list")["next"] == "Connect or mount its disk."


def test_the_list_shows_where_a_copy_is_missing(user, key):
    lost = back_up(user)
    snapshots(user.home / "nas")[0].unlink()
    assert [(one["id"], one["missing_at"]) for one in user.ok("backup", "list")["data"]] == [(lost, ["nas"])]
    flip_a_byte(*snapshots(user.home / "disk"))
    user.run("backup", "verify")
    assert "disk (damaged), nas (missing)" in " ".join(user.plain("backup", "list").out.split())


@pytest.mark.parametrize(
    "withdrawal", [("forget", "--query", "Kiel", "--yes"), ("add", "The boat is in Kiel", "--privacy", "private")]
)
def test_a_new_target_is_not_filled_with_what_has_since_been_forgotten_or_made_private(user, key, withdrawal):
    back_up(user)
    user.ok("memory", *withdrawal)
    later = back_up(user)
    user.ok("backup", "target", "add", "new", user.home / "new", "--yes")
    assert "new does not get 1 older snapshot" in user.ok("backup", "verify")["notices"][0]
    assert [file.name for file in snapshots(user.home / "new")] == [f"{later}.tar.age"]


@pytest.mark.slow
@pytest.mark.parametrize("knows_the_mount_point", [True, False])
def test_the_empty_mount_point_of_an_unplugged_disk_is_not_written_to(user, disk, knows_the_mount_point):
    script = f'mount -t tmpfs none "{disk}" && "{sys.executable}" -m foundation backup create'
    assert user.finish(user.start(prefix=[*own_mounts(), "sh", "-c", script])).code == 0
    records = json.loads((user.state / "backups.json").read_text())
    record = records[str(user.root)]["~/disk"]
    assert record.pop("mount_point") == str(disk)
    if not knows_the_mount_point:
        user.write(user.state / "backups.json", json.dumps(records))

    for command in ("verify", "create"):
        reply = user.run("backup", command)
        assert reply.ending == (1, "failed", "unreachable")
    assert list(disk.iterdir()) == []

    user.ok(*reply.complaint.split("`")[1].split()[1:], "--yes")
    back_up(user)
    assert len(snapshots(disk)) == 1


@pytest.mark.slow
def test_an_unplugged_disk_gives_one_warning_until_it_is_back(user, disk):
    back_up(user)
    shutil.move(disk, unplugged := disk.with_name("unplugged"))
    assert user.run("nightly").code == 1
    status = user.ok("status")["data"]
    assert [one.partition(".")[0] for one in status["warnings"]] == ["The last backup to disk failed"]
    assert status["nightly"]["status"] == "failed"
    shutil.move(unplugged, disk)
    back_up(user)
    assert user.ok("status")["data"]["warnings"] == []


@pytest.mark.slow
def test_a_restore_and_status_say_that_this_machine_has_no_nightly_backup_yet(user, disk):
    (row,) = (one for one in user.ok("restore", "--yes")["data"]["items"] if one["kind"] == "backup")
    assert (row["status"], row["next"]) == ("restored", "Run `foundation schedule`.")
    assert "Nightly not scheduled (`foundation schedule`)" in summarize(user)

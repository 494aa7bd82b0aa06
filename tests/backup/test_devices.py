import os
import shutil
import uuid
from pathlib import Path

import pytest

from foundation.backup import mount_points
from tests.support.backups import snapshots
from tests.support.system import own_mounts

pytestmark = pytest.mark.slow


def back_up(user, **how):
    user.write(user.root / "changing.txt", uuid.uuid4().hex)
    return user.ok("backup", "create", **how)["data"]["snapshot"]


def list_kept(disk):
    return [file.name[:28] for file in snapshots(disk)]


def test_two_devices_with_one_host_name_and_one_path_keep_each_others_snapshots(user, disk, tmp_path):
    other = {"XDG_STATE_HOME": tmp_path / "state of another device"}
    made = [back_up(user), back_up(user, env=other), back_up(user), back_up(user, env=other)]
    assert list_kept(disk) == made[2:]


def test_a_copy_of_the_machine_state_does_not_prune_what_the_original_makes_later(user, disk, tmp_path):
    back_up(user)
    shutil.copytree(user.state, tmp_path / "copy/foundation")
    made = [back_up(user), back_up(user, env={"XDG_STATE_HOME": tmp_path / "copy"})]
    assert list_kept(disk) == made


def test_without_a_ledger_the_log_says_which_snapshots_are_ours_and_they_show_what_has_vanished(user, disk, tmp_path):
    user.ok("backup", "target", "add", "disk", disk, "--keep-last", 9, "--yes")
    other = {"XDG_STATE_HOME": tmp_path / "state of another device"}
    user.ok("backup", "target", "add", "disk", disk, "--yes", env=other)
    foreign = back_up(user, env=other)
    back_up(user)
    last_copy = back_up(user)
    shutil.rmtree(user.root / "shop")
    back_up(user)
    shutil.rmtree(user.state / "backups", ignore_errors=True)  # Earlier versions kept none.
    user.ok("backup", "target", "add", "disk", disk, "--keep-last", 1, "--yes")

    latest = back_up(user)

    assert list_kept(disk) == [foreign, last_copy, latest]


def test_a_device_does_not_take_the_snapshots_in_a_restored_log_for_its_own(user, key, disk, tmp_path):
    user.ok("backup", "target", "add", "disk", target := tmp_path / "shared", "--yes")
    made = [back_up(user), back_up(user)]
    shutil.rmtree(user.root)
    shutil.rmtree(user.state)
    user.ok("restore", target, "--key", key, "--yes", cwd=user.home)
    assert [made[1], back_up(user)] == list_kept(target)


def test_a_new_device_does_not_write_to_the_empty_mount_point_of_a_disk_that_it_has_never_seen(user, disk, tmp_path):
    user.ok("backup", "target", "add", "disk", disk, "--keep-last", 2, "--yes")
    new = {"XDG_STATE_HOME": tmp_path / "state of another device"}
    user.ok("backup", "target", "add", "disk", disk, "--keep-last", 3, "--yes", env=new)  # This says nothing of a disk.

    reply = user.run("backup", "create", env=new)

    assert reply.ending == (1, "failed", "unreachable")
    assert list(disk.iterdir()) == []
    user.ok(*reply.complaint.split("`")[1].split()[1:], "--yes", env=new)
    assert [back_up(user, env=new)] == list_kept(disk)


def test_a_disk_that_is_unplugged_before_its_first_backup_is_missed(user, disk):
    (stick := user.home / "stick").mkdir()
    user.ok("backup", "target", "remove", "disk", "--yes")
    script = f'mount -t tmpfs none "{stick}" && "$0" backup target add stick "{stick}" --yes'
    assert user.finish(user.start(prefix=[*own_mounts(), "sh", "-c", script])).code == 0
    assert user.run("backup", "create").ending == (1, "failed", "unreachable")
    assert list(stick.iterdir()) == []


def test_stray_snapshots_under_a_mount_point_do_not_stand_in_for_its_disk(user, disk):
    stray = back_up(user)
    user.write(user.root / "changing.txt", "This is only on the disk.")
    script = f'mount -t tmpfs none "{disk}" && "$0" backup create'
    assert user.finish(user.start(prefix=[*own_mounts(), "sh", "-c", script])).code == 0

    reply = user.run("backup", "create")

    assert reply.ending == (1, "failed", "unreachable")
    assert list_kept(disk) == [stray]
    user.ok(*reply.complaint.split("`")[1].split()[1:], "--yes")
    assert back_up(user) in list_kept(disk)


def test_a_folder_that_was_moved_off_its_disk_with_its_snapshots_is_still_used(user, disk):
    script = f'mount -t tmpfs none "{disk}" && "$0" backup create && cp -r "{disk}" ~/copy'
    assert user.finish(user.start(prefix=[*own_mounts(), "sh", "-c", script])).code == 0
    shutil.copytree(user.home / "copy", disk, dirs_exist_ok=True)
    assert [back_up(user)] == list_kept(disk)


def test_a_disk_that_is_mounted_at_a_place_for_disks_itself_is_used(user, disk, monkeypatch):
    (user.state / "backups.json").unlink()
    monkeypatch.setattr(mount_points, "_PLACES_FOR_DISKS", [disk])
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path) == disk)
    assert [back_up(user)] == list_kept(disk)


def test_a_folder_that_is_declared_by_hand_is_used_unless_it_is_where_a_missing_disk_would_be(user, disk, monkeypatch):
    (folder := user.home / "media/stick").mkdir(parents=True)
    settings = user.control / "foundation.yaml"
    settings.write_text(settings.read_text().replace("~/disk", "~/media/stick"))
    with monkeypatch.context() as patch:
        patch.setattr(mount_points, "_PLACES_FOR_DISKS", [folder.parent])
        assert user.run("backup", "create").ending == (1, "failed", "unreachable")
    assert [back_up(user)] == list_kept(folder)

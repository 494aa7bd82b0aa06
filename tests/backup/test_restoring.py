import io
import os
import subprocess
import tarfile

import pytest

from tests.support.backups import flip_a_byte, new_key, snapshots
from tests.support.system import need
from tests.support.user import files_holding, snapshot


def nothing_was_written(user):
    return set(os.listdir(user.home)) <= {".local"}


def test_an_empty_machine_needs_only_the_target_and_the_key(user, key, tmp_path):
    user.ok("host", "connect", "claude", "--yes")
    user.git("push", "origin", "main")
    user.publish(user.folder, tmp_path / "shop.git")
    user.ok("doctor", "--fix", "--yes")
    user.ok("backup", "create")
    before, target = snapshot(user.root), user.home / "disk"
    user.move_in(tmp_path / "新 home")
    plan = user.ok("restore", target, "--key", f"command:cat '{key}'", "--dry-run")["plan"]["id"]
    assert nothing_was_written(user)
    assert user.ok("restore", target, "--key", key, "--drill")["data"]["items"]

    user.ok("apply", plan, "--yes")

    assert snapshot(user.root) == before
    assert (user.home / ".claude/skills/remember/SKILL.md").exists()
    assert user.ok("memory", "search", "boat", cwd=user.home / "code/shop")["data"][0]["text"] == "The boat is in Kiel"
    assert user.ok("restore", target, "--key", key, "--yes")["status"] == "unchanged"
    assert not files_holding("AGE-SECRET-KEY", user.home)


def test_the_audit_log_goes_on_and_a_person_is_asked_for_the_key(user, key, tmp_path):
    user.ok("backup", "create")
    target = user.home / "nas"
    user.move_in(tmp_path / "b")
    assert user.run("restore", target, "--yes").ending == (4, "refused", "secret_not_set")
    shown = user.terminal("restore", target, answers=[key.read_text().split()[-1], "y"]).out
    assert "Record" in shown, shown
    assert {"Add project shop", "Restore ~/Agent"} < {entry["title"] for entry in user.ok("log")["data"]}
    user.ok("log", "--verify")


def test_what_was_forgotten_since_stays_forgotten_in_an_earlier_snapshot(user, key, tmp_path):
    user.ok("memory", "add", "The car is in Bonn")
    first = user.ok("backup", "create")["data"]["snapshot"]
    for word in ("Kiel", "PRIVATE-MARKER"):
        user.ok("memory", "forget", "--query", word, "--yes")
    user.ok("backup", "create")
    target = user.home / "disk"
    user.move_in(tmp_path / "b")

    user.run("restore", target, "--key", key, "--snapshot", first, "--yes")

    assert [bool(files_holding(word, user.home)) for word in ("Bonn", "Kiel", "PRIVATE-MARKER")] == [True, False, False]


@pytest.mark.parametrize("harm", ["a flipped byte", "a flipped header", "a truncated upload", "a wrong key"])
def test_a_snapshot_that_does_not_open_is_named_and_nothing_is_written(user, key, tmp_path, harm):
    first = user.ok("backup", "create")["data"]["snapshot"]
    user.ok("backup", "create")
    file, given = snapshots(user.home / "disk")[-1], key
    if harm == "a wrong key":
        given = new_key(tmp_path / "other.key")
    elif harm == "a truncated upload":
        os.truncate(file, file.stat().st_size // 2)
    else:
        flip_a_byte(file, 40 if "header" in harm else -100)
    user.move_in(tmp_path / "b")

    reply = user.run("restore", file.parent, "--key", given, "--yes")

    assert reply.ending == ((4, "refused", "wrong_key") if given != key else (1, "failed", "damaged_backup"))
    assert given != key or f"--snapshot {first}" in reply.complaint
    assert nothing_was_written(user)
    user.run("restore", file.parent, "--key", key, "--snapshot", first, "--yes")
    assert files_holding("Kiel", user.root)


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", tarfile.REGTYPE, "")],
        [("/tmp/escaped", tarfile.REGTYPE, "")],
        [("GLOBAL\\..\\..\\escaped", tarfile.REGTYPE, "")],
        [("out", tarfile.SYMTYPE, ".."), ("OUT/escaped", tarfile.REGTYPE, "")],
        [("GLOBAL/x", tarfile.LNKTYPE, "/etc/passwd")],
        [("GLOBAL/x", tarfile.FIFOTYPE, "")],
    ],
)
def test_a_path_that_leaves_the_root_is_refused(newcomer, tmp_path, members):
    key, data = new_key(tmp_path / "k.key"), io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, kind, link in [("GLOBAL/foundation.yaml", tarfile.REGTYPE, ""), *members]:
            header = tarfile.TarInfo(name)
            header.type, header.linkname = kind, link
            archive.addfile(header)
    subprocess.run([need("age"), "-e", "-i", key, "-o", tmp_path / "x.tar.age"], input=data.getvalue(), check=True)
    assert newcomer.run("restore", tmp_path / "x.tar.age", "--key", key, "--yes").ending == (4, "refused", "forbidden")
    assert nothing_was_written(newcomer)


def test_a_lost_project_comes_back_and_the_rest_of_the_root_is_kept(user, key, tmp_path):
    user.ok("backup", "create")
    user.ok("skill", "new", "later", "--yes")
    before = snapshot(user.root)
    (user.root / "shop").rename(tmp_path / "lost")
    user.ok("restore", user.home / "disk", "--yes")
    assert snapshot(user.root) == before

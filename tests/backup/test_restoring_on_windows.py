"""Restores for a person who may not make links, and of names that Windows cannot store. Its rules are put on here."""

import os

import pytest

from foundation.system.platforms import files
from tests.support.work import Laptop, list_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def laptop(user, tmp_path):
    return Laptop(user, tmp_path)


def test_links_of_the_root_and_of_work_come_back_as_plain_files(user, laptop, refuse_links):
    shop = laptop.link_pushed()
    for link in (user.root / "shop/latest", shop / "tracked", shop / "untracked"):
        link.symlink_to("STATUS.md" if link.name == "latest" else "app.txt")
    user.git("add", "tracked", cwd=shop)
    user.ok("backup", "create")
    refuse_links()

    reply = laptop.restore_elsewhere()

    assert "Developer Mode" in reply.text
    assert list_rows(reply)["~/code/shop"]["status"] == "restored"
    assert (user.root / "shop/latest").read_text() == "STATUS.md"
    assert [(user.home / "code/shop" / name).read_text() for name in ("tracked", "untracked")] == ["app.txt"] * 2
    assert "Developer Mode" not in user.ok("restore", laptop.disk, "--key", laptop.key, "--yes").text


def test_a_copied_root_keeps_what_its_links_name(user, tmp_path, refuse_links):
    old = user.root
    (user.control / "rules").symlink_to("GLOBAL_CONTEXT.md")
    user.move_in(tmp_path / "new")
    refuse_links()
    assert "Developer Mode" in user.ok("restore", old, "--to", user.root, "--yes").text
    assert (user.control / "rules").read_text() == "GLOBAL_CONTEXT.md"


def test_names_that_windows_cannot_store_come_back_under_others(user, laptop, monkeypatch):
    shop = laptop.link_pushed()
    for name in ("12:30 why?.md", "aux.txt", "etc./a"):
        user.write(user.root / "shop" / name, name)
    user.write(shop / "new: idea", "mine")
    (shop / "empty?").mkdir()
    user.ok("backup", "create")
    monkeypatch.setattr(files, "IS_WINDOWS", True)

    reply = laptop.restore_elsewhere()

    assert {"12%3A30 why%3F.md", "%61ux.txt", "etc%2E"} <= set(os.listdir(user.root / "shop"))
    assert (user.root / "shop/etc%2E/a").read_text() == "etc./a"
    assert (user.home / "code/shop/new%3A idea").read_text() == "mine"
    assert "shop/aux.txt is restored as shop/%61ux.txt" in reply.text

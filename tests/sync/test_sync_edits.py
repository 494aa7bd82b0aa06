"""One device edits what another forgets or makes private. The edit is kept, but privately, and the person is told."""

from functools import partial

import pytest

from foundation.memory.edit import Correction, correct_entry
from tests.memory.test_editing import call
from tests.support.devices import Devices
from tests.support.user import AGENT, files_holding
from tests.sync.test_sync import replace_in
from tests.sync.test_sync_history import folder_of, forget, found, make_private, share

pytestmark = pytest.mark.slow


@pytest.fixture
def two(user, tmp_path):
    return Devices(user, tmp_path, 2)


def correct_twice(user):
    for text in ("The wombat is rather ill", "The wombat is very ill"):
        (hit,) = user.ok("memory", "search", "wombat")["data"]
        correction = Correction(hit["id"], "personal", hit["text"], text)
        assert call(user, partial(correct_entry, correction)).status == "verified"


def edit_file(user):
    (file,) = [one for one in files_holding("wombat", folder_of(user)) if one.suffix == ".md"]
    replace_in(file, "is ill", "is very ill")


@pytest.mark.parametrize(
    ("how", "edit", "withdraw", "first"),
    [
        ("added", correct_twice, forget, 0),
        ("added", correct_twice, forget, 1),
        ("added", correct_twice, make_private, 0),
        ("added", edit_file, forget, 0),
        ("added", edit_file, forget, 1),
        ("typed", edit_file, forget, 0),
    ],
)
def test_an_edit_of_what_another_device_withdrew_is_kept_privately_and_named(two, how, edit, withdraw, first):
    withdraw(share(two, how))
    edit(two.at(1))

    two.sync(first)
    notices = two.at(1 - first).ok("sync")["notices"]

    (kept,) = [hit for hit in two.user.ok("memory", "search", "wombat")["data"] if "very" in hit["text"]]
    assert f"`foundation memory forget {kept['id']}`" in " ".join(notices)
    assert "very ill" in two.user.ok(*notices[0].split("`")[1].split()[1:]).out
    two.sync(first, 1 - first)
    assert "The wombat is very ill" in found(two.user, "wombat")
    assert "wombat" not in two.history()
    for number in (0, 1):
        assert found(two.at(number), "wombat", env=AGENT) == []
        assert withdraw is make_private or files_holding("wombat is ill", two.user.root / "memory") == []


def test_forgetting_an_earlier_value_leaves_the_later_ones_shared(two):
    old = two.user.ok("memory", "set", "harbour", "Kiel")["data"]["id"]
    two.sync(0, 1)
    two.user.ok("memory", "set", "harbour", "Ulm")
    two.sync(1, 0)
    two.user.ok("memory", "forget", old, "--yes")
    two.at(1).ok("memory", "set", "harbour", "Bonn")
    two.sync(0, 1, 0)
    assert [two.at(one).ok("memory", "get", "harbour", env=AGENT)["data"]["value"] for one in (0, 1)] == ["Bonn"] * 2


def test_status_names_an_edit_that_the_night_made_private(two):
    forget(share(two))
    two.sync(0)
    edit_file(two.at(1))
    two.user.ok("nightly")
    assert "is now private" in " ".join(two.user.ok("status")["data"]["warnings"])

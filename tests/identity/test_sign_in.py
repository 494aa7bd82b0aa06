"""Long secrets in a keyring with Windows' limit, OAuth's settings, and the advice for each service."""

import itertools

import keyring
import pytest

from foundation.identity import keychain
from foundation.identity.oauth.services import advise_on_password
from foundation.lifecycle.restore.local_only import _find_secrets
from foundation.system.errors import Invalid, Refused
from foundation.system.http_client import create_client
from foundation.system.platforms.files import try_lock
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root


class SmallKeyring:
    def __init__(self):
        self.entries, self.changes_left, self.before_read = {}, -1, None

    def get_password(self, service, entry):
        if "#" in entry and self.before_read:
            action, self.before_read = self.before_read, None
            action()
        return self.entries.get(entry)

    def set_password(self, service, entry, secret):
        self._count_change()
        if len(secret.encode("utf-16-le")) > 2560:
            raise OSError("The stub received bad data")
        self.entries[entry] = secret

    def delete_password(self, service, entry):
        self._count_change()
        del self.entries[entry]

    def _count_change(self):
        if not self.changes_left:
            raise OSError("It has stopped")
        self.changes_left -= 1


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(keyring, "get_keyring", lambda backend=SmallKeyring(): backend)  # noqa: B008
    return keyring.get_keyring()


def test_a_secret_of_any_length_is_kept_and_leaves_nothing_behind(store):
    for secret in ("x" * 5000, "y" * 1281, "😀" * 700, "short"):
        keychain.store_secret("a/b", secret)
        assert keychain.get_secret("a/b") == secret
    assert store.entries == {"a/b": "short"}
    store.entries["a/b"] = "z" * 3000  # As the first release stored it.
    assert keychain.get_secret("a/b") == "z" * 3000


def test_no_other_command_can_take_its_turn_at_the_keyring_during_a_call(user, store):
    def try_another_turn():
        with try_lock(Machine().cache / "keyring.lock") as has_turn:
            turns.append(has_turn)

    turns = []
    keychain.store_secret("a/b", "o" * 3000)
    store.before_read = try_another_turn
    keychain.get_secret("a/b")
    try_another_turn()
    assert turns == [False, True]


def test_a_write_that_stops_at_any_point_leaves_one_whole_secret(store):
    old, new, seen = "o" * 3000, "n" * 4000, set()
    for changes in itertools.count():
        keychain.store_secret("a/b", old)
        store.changes_left = changes
        try:
            keychain.store_secret("a/b", new)
            break
        except Refused:
            seen.add(keychain.get_secret("a/b"))
        store.changes_left = -1
        assert keychain.remove_secret("a/b")
        assert store.entries == {}
    assert seen == {old, new}


def test_a_secret_that_is_replaced_while_it_is_read_is_read_again(store):
    keychain.store_secret("a/b", "o" * 3000)
    store.before_read = lambda: keychain.store_secret("a/b", "n" * 3000)
    assert keychain.get_secret("a/b") == "n" * 3000


@pytest.mark.parametrize(
    ("settings", "advice", "takes_a_password"),
    [
        ({"imap": "outlook.office365.com"}, "Outlook takes no password", False),
        ({"imap": "imaps://imap-mail.Outlook.com:993"}, "foundation profile login", False),
        ({"url": "https://apidata.googleusercontent.com/caldav/v2/"}, "Google Calendar takes no password", False),
        ({"url": "https://outlook.office365.com/"}, "has no CalDAV", False),
        ({"imap": "imap.gmail.com"}, "myaccount.google.com/apppasswords", True),
        ({"url": "caldav.icloud.com"}, "app-specific password", True),
        ({"imap": "imap.mail.me.com"}, "app-specific password", True),
        ({"imap": "imap.notoutlook.com"}, "Many services", True),
    ],
)
def test_the_advice_for_a_refused_password_can_work(settings, advice, takes_a_password):
    assert advice in advise_on_password(settings)
    assert ("secret set" in advise_on_password(settings)) == takes_a_password


def add_mail(user, *settings):
    pairs = [f"--set={one}" for one in settings]
    return user.ok("profile", "add", "it", "--provider=mail", "--account=pat@example.test", *pairs, "--yes")


@pytest.mark.slow
def test_nobody_is_told_to_store_a_password_for_outlook(user):
    assert "takes no password" in add_mail(user, "imap=outlook.office365.com")["next"]
    for words in ("profile verify it", "profile login it", "secret set it password"):
        assert "takes no password" in user.run(*words.split()).complaint


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (["imap=imap.gmail.com"], "https://oauth2.googleapis.com/token"),
        (["imap=outlook.office365.com", "tenant=acme.test"], "login.microsoftonline.com/acme.test/oauth2/v2.0/token"),
        (["imap=imap.example.test"], "but no `authorize_url`, `token_url`, `scope`"),
        (["imap=imap.gmail.com", "token_url=http://127.0.0.1/"], "is not https://"),
    ],
)
def test_the_servers_name_decides_where_to_sign_in(user, store, settings, expected):
    add_mail(user, "client_id=ours", *settings)
    assert expected in user.run("profile", "login", "it", "--dry-run").text


@pytest.mark.slow
def test_a_new_machine_is_told_to_sign_in_again(user):
    add_mail(user, "client_id=ours", "imap=imap.gmail.com")
    assert [one for one in _find_secrets(Root(user.root)) if "There, run `foundation profile login it`." in repr(one)]


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["it/oauth", "it/oauth#a2"])
def test_removing_a_secret_that_is_not_whole_leaves_no_piece(user, store, lost):
    add_mail(user, "client_id=ours", "imap=imap.gmail.com")
    keychain.store_secret("it/oauth", "x" * 3000)
    del store.entries[lost]
    assert "`oauth`" in user.ok("profile", "remove", "it", "--yes")["next"]
    user.ok("secret", "remove", "it", "oauth")
    assert store.entries == {}


def test_a_socks_proxy_matters_only_if_it_would_be_used(monkeypatch):
    for name, value in {"all_proxy": "socks://127.0.0.1:1", "https_proxy": "127.0.0.1:1", "no_proxy": "a.test"}.items():
        monkeypatch.setenv(name, value)
    create_client("https://b.test", True).close()
    monkeypatch.setenv("https_proxy", "")
    create_client("https://a.test", True).close()
    with pytest.raises(Invalid, match="not an HTTP proxy"):
        create_client("https://b.test", True)

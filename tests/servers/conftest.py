import threading

import pytest

from tests.support.calendars import PASSWORDS, calendar_server
from tests.support.github import TOKENS, GitHub
from tests.support.mail import ALICE, mail_servers
from tests.support.system import certificate, need


@pytest.fixture
def github(user, short_folder, monkeypatch):
    """gh is signed in to two accounts, and the personal one is active."""
    need("gh")
    hub = GitHub(str(short_folder / "api"))
    threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
    user.write(user.home / ".config/gh/config.yml", f'version: "1"\nhttp_unix_socket: {hub.server_address}\n')
    logins = "".join(
        f"        {login}:\n            oauth_token: {TOKENS[login]}\n" for login in ("octo-work", "octo-home")
    )
    hosts = f"github.com:\n    users:\n{logins}    user: octo-home\n    oauth_token: {TOKENS['octo-home']}\n"
    user.write(user.home / ".config/gh/hosts.yml", hosts)
    for name, value in {"GH_TELEMETRY": "false", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PROMPT_DISABLED": "1"}.items():
        monkeypatch.setenv(name, value)
    yield hub
    hub.shutdown()
    hub.server_close()


@pytest.fixture
def work(user, shop, github):
    """Project shop is routed to the work account, through gh's own login."""
    user.ok("profile", "add", "work", "--provider", "github", "--account", "octo-work", "--yes")
    user.ok("project", "route", "shop", "work", "--yes")
    return github


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def radicale(short_folder, tls):
    with calendar_server(short_folder, tls) as server:
        yield server


@pytest.fixture
def post(short_folder, tls):
    with mail_servers(short_folder, tls) as servers:
        yield servers


@pytest.fixture
def route(user, shop, tls, monkeypatch):
    """Adds a profile that signs in with a password, and routes project shop to it."""

    def add(name, provider, account, password, /, **settings):
        monkeypatch.setenv(f"{name.upper()}_PASSWORD", password)
        pairs = [f"--set={key}={value}" for key, value in ({"ca_file": tls[0]} | settings).items() if value]
        secret = f"--secret=password=env:{name.upper()}_PASSWORD"
        user.ok("profile", "add", name, "--provider", provider, "--account", account, *pairs, secret, "--yes")
        user.ok("project", "route", "shop", name, "--yes")

    return add


@pytest.fixture
def calendar(radicale, route):
    route("cal", "caldav", "alice", PASSWORDS["alice"], url=radicale.url, calendar="Work")
    return radicale


@pytest.fixture
def mail(user, post, route):
    route("post", "mail", ALICE, PASSWORDS["alice"], **post.settings, name="爱丽丝")
    user.set_passphrase()
    return post

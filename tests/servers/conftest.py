import shutil
import tempfile
import threading
from pathlib import Path

import pytest

from tests.support.github import TOKENS, GitHub
from tests.support.system import need


@pytest.fixture
def short_folder():
    """A Unix socket's path cannot be long."""
    folder = Path(tempfile.mkdtemp(prefix="fdn-"))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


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

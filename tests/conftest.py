import errno
import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from foundation.system.platforms import files
from foundation.system.secret_scan import KNOWN
from tests.support.mac import keep_off_the_mac
from tests.support.system import TOOLS_PATH, wait_until
from tests.support.user import User
from tests.support.windows import (
    IS_WINDOWS,
    build_windows_variables,
    find_left_out,
    keep_off_the_desktop,
    leave_out_commits,
    list_selected_paths,
)

# All else is dropped: hosts' markers, tokens, XDG and git variables, the session bus.
KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "PYTEST_CURRENT_TEST", "FOUNDATION_NO_SKIPS")
OUTER_ENVIRONMENT = dict(os.environ)

collect_ignore = [] if IS_WINDOWS else ["windows"]


@pytest.fixture(autouse=True)
def home(tmp_path, tmp_path_factory, monkeypatch):
    """Every test has an empty home and a clean environment of its own."""
    # Always at one path, so that `prepared` can copy a set-up with all its absolute paths.
    home = tmp_path_factory.getbasetemp().resolve() / ("my home 张三" if IS_WINDOWS else "my home")
    KNOWN.clear()
    home.mkdir()
    for name in os.environ.keys() - set(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    scratch = {
        "HOME": home,
        "USERPROFILE": home,
        "XDG_CONFIG_HOME": home / ".config",
        "XDG_STATE_HOME": home / ".local/state",
        "XDG_DATA_HOME": home / ".local/share",
        "XDG_CACHE_HOME": home / ".cache",
        "CLAUDE_CONFIG_DIR": home / ".claude",
        "CODEX_HOME": home / ".codex",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": home.parent,
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "FOUNDATION_MODEL": "off",
        "FOUNDATION_DEBUG": "1",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), TOOLS_PATH]),
    }
    if IS_WINDOWS:
        scratch |= build_windows_variables(home)
    for name, value in scratch.items():
        monkeypatch.setenv(name, str(value))
    if IS_WINDOWS:
        leave_out_commits(monkeypatch)
        keep_off_the_desktop(monkeypatch)
    if sys.platform == "darwin":
        keep_off_the_mac(monkeypatch)
    monkeypatch.chdir(home)
    yield home
    os.chdir(tmp_path)  # Windows cannot rename a folder that a process is in.
    wait_until(lambda: _try_to_rename(home, tmp_path / "home"), seconds=20, pause=0.1)


def _try_to_rename(folder, to):
    try:
        folder.rename(to)
    except PermissionError:
        gc.collect()  # Nor one with an open file, such as a database that is no longer used.
        return False
    return True


@pytest.fixture
def short_folder():
    """A Unix socket's path cannot be long."""
    folder = Path(tempfile.mkdtemp(prefix="fdn-"))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def refuse_links(monkeypatch):
    """Gives a function after which no link can be made, as on Windows outside Developer Mode."""

    def refuse(*_, **__):
        error = OSError(errno.EINVAL, "A required privilege is not held by the client")
        error.winerror = 1314
        raise error

    def start_refusing():
        monkeypatch.setattr(files, "ANYONE_MAY_LINK", False)
        monkeypatch.setattr(os, "symlink", refuse)

    return start_refusing


@pytest.fixture
def package_access():
    """The outer variables that pip and uv need to reach their index, and no others."""
    prefixes = ("PIP_", "UV_", "SSL_", "REQUESTS_CA", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    return {name: value for name, value in OUTER_ENVIRONMENT.items() if name.upper().startswith(prefixes)}


@pytest.fixture
def newcomer(home, capfd, monkeypatch):
    """A person with nothing installed."""
    return User(home, capfd, monkeypatch)


def prepared(user, name, set_up):
    """Do a common set-up once, and give later tests a copy of it."""
    copy = user.home.with_name(f"home with {name}")
    if not user.is_untouched:
        set_up()
        return
    if copy.exists():
        shutil.copytree(copy, user.home, symlinks=True, dirs_exist_ok=True, copy_function=_replace)
    else:
        set_up()
        shutil.copytree(user.home, copy, symlinks=True)
    user.is_untouched = True


def _replace(source, target):
    Path(target).unlink(missing_ok=True)  # git's objects are read-only.
    shutil.copy(source, target)


@pytest.fixture
def user(newcomer):
    """A person with a new root."""
    prepared(newcomer, "a root", lambda: newcomer.ok("install", "--yes", "--no-hosts"))
    return newcomer


@pytest.fixture
def shop(user):
    """The linked repository of project `shop`, with one unpushed commit. The user is in it."""

    def add_project():
        # Windows' tests have no git, so there it is a plain folder.
        folder = user.write("code/shop/app.txt", "first\n").parent if IS_WINDOWS else user.repository("code/shop")
        user.ok("project", "add", "shop", "--path", folder, "--yes")

    prepared(user, "a project", add_project)
    user.folder = user.home / "code/shop"
    return user.folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and OUTER_ENVIRONMENT.get("FOUNDATION_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may skip here. {report.longrepr[2]}"
    return report


def pytest_configure(config):
    if IS_WINDOWS and config.args_source != config.ArgsSource.ARGS:
        config.args = list_selected_paths()


def pytest_collection_modifyitems(config, items):
    if IS_WINDOWS and (left_out := find_left_out(items)):
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def pytest_addoption(parser):
    parser.addoption("--pin", action="store_true", help="Write the files in tests/interface again.")
    parser.addoption(
        "--all-hosts", action="store_true", help="Also run Gemini CLI, OpenCode, OpenClaw and Copilot CLI."
    )
    parser.addoption("--kills", type=int, default=4, help="How often to kill an update, and its rollback.")


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "test_copilot.py" and not config.getoption("--all-hosts")) or None


def pytest_generate_tests(metafunc):
    if "real_host" in metafunc.fixturenames:
        slow = ["gemini", "opencode", "openclaw", "copilot"] if metafunc.config.getoption("--all-hosts") else []
        metafunc.parametrize("real_host", ["claude", "codex", *slow])

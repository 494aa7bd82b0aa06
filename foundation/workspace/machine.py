"""Machine state: what belongs to this computer rather than to the root, and the one lock.

Commands that only read must still work when these folders are read-only.
"""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from foundation.system.disk import PRIVATE_FILE, make_private_folder
from foundation.system.errors import Refused
from foundation.system.paths import resolve_path
from foundation.system.platforms.folders import find_state_and_config

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOCK_WAIT = 30.0
TASK_VARIABLE = "FOUNDATION_TASK"


class Machine:
    """The paths of this machine's state and config, and the lock. Nothing is created until the lock is taken."""

    def __init__(self) -> None:
        self.state, self.config = map(resolve_path, find_state_and_config())
        self.roots_file = self.config / "roots.json"
        self.paths_file = self.config / "paths.json"
        self.device_file = self.config / "device.json"
        self.schedule_file = self.config / "schedule.json"
        self.originals = self.config / "originals"  # The rules that `import` took out of this machine's hosts.
        self.cache = self.state / "cache"
        self.checkpoints = self.state / "checkpoints"
        self.backup_lock = self.state / "backup.lock"
        self.backup_staging = self.state / "backup-staging"  # Copies of GLOBAL and memory, while restic reads them.
        self.rehearsal = self.state / "rehearsal"  # The home into which the night restores a backup.
        self.night_lock = self.state / "night.lock"
        self.capture_fault = self.state / "capture-fault"  # Why the latest turn of a session was not recorded.
        self.launchers = self.config / "launchers"
        self.agent_launchers = self.state / "agent-launchers"
        self.launcher_functions = self.agent_launchers / "functions.sh"
        self.quick_guards = self.state / "quick-guards"  # The addresses of the guards that are running.
        self.shell_startup = self.config / "shell-startup"  # Files that put those launchers on a shell's PATH.
        self.tasks = self.state.with_name("foundation-tasks")  # Workers write there, so it is not in our state.

    @cached_property
    def journal(self) -> Path:
        """The journal's folder. A sandbox that cannot put a worker's own journal there leaves it the only open one."""
        usual = self.state / "journal"
        with contextlib.suppress(OSError):
            if not os.access(usual, os.W_OK):
                return next((own for own in (usual / "workers").iterdir() if os.access(own, os.W_OK)), usual)
        return usual

    def owns(self, path: Path) -> bool:
        return path.is_relative_to(self.state) or path.is_relative_to(self.config)

    def get_change_marker(self, connector: str) -> Path:
        """Return the file that is written again whenever a connector changes something."""
        return self.cache / f"changed-by-{connector}"

    def has_launcher(self, program: str) -> bool:
        folders = () if os.path.dirname(program) else (self.launchers, self.agent_launchers)
        return any((folder / program).is_file() for folder in folders)

    def list_path_without_launchers(self) -> list[str]:
        # By name, as an agent's shell may have other XDG variables than the hook that wrote its launchers.
        folders = [one for one in os.get_exec_path() if not one.endswith(self.agent_launchers.name)]
        return [one for one in folders if resolve_path(one) != self.launchers]

    def hide_launchers(self) -> None:
        """Take the launchers off this process's PATH. We need the real programs, and one would only call us again."""
        if (folders := self.list_path_without_launchers()) != os.get_exec_path():
            os.environ["PATH"] = os.pathsep.join(folders)
        for variable in ("BASH_ENV", "ZDOTDIR"):  # These would put them back.
            if os.environ.get(variable, "").startswith(str(self.shell_startup)):
                del os.environ[variable]

    def may_be_in_a_task(self, folders: Iterable[Path]) -> bool:
        """Return whether the caller could be a task's worker, without loading anything about tasks."""
        return TASK_VARIABLE in os.environ or any(resolve_path(folder).is_relative_to(self.tasks) for folder in folders)

    def hold_lock(self) -> contextlib.AbstractContextManager[None]:
        """Hold the lock for a block, which may be nested. All writes to the root and state need it, but memory's."""
        return acquire_lock(self._lock)

    @contextlib.contextmanager
    def release_lock(self) -> Iterator[None]:
        """Release the lock for a block, so that other commands can work while a child process runs."""
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()  # No time limit: a run that has acted must get to record it.

    @cached_property
    def _lock(self) -> "BaseFileLock":
        return create_file_lock(self.state / "lock")


@contextlib.contextmanager
def acquire_lock(lock: "BaseFileLock") -> Iterator[None]:
    """Hold `lock` for a block. Raise `Refused` if another process keeps it for longer than `LOCK_WAIT`."""
    from filelock import Timeout

    make_private_folder(Path(lock.lock_file).parent)
    try:
        lock.acquire(timeout=LOCK_WAIT, poll_interval=0.01)
    except Timeout:
        message = f"Another foundation command has held the lock for more than {LOCK_WAIT:g} seconds."
        hint = "Nothing was changed. Let it finish, then run this again."
        raise Refused(message, hint=hint, code="busy") from None
    try:
        yield
    finally:
        lock.release()


def create_file_lock(path: Path) -> "BaseFileLock":
    """Return a lock, not yet taken, that the system releases when its process dies."""
    from filelock import FileLock

    return FileLock(path, mode=PRIVATE_FILE)


def is_held(lock: Path) -> bool:
    """Return whether a living process holds the lock. One that cannot be opened, as in a sandbox, counts as free."""
    try:
        with create_file_lock(lock).acquire(timeout=0):
            return False
    except OSError as error:
        return isinstance(error, TimeoutError)


def build_own_command(module: str = "foundation") -> list[str]:
    """Return the command by which another program starts this installation. `-P` keeps its folder off `sys.path`."""
    return [sys.executable, "-P", "-m", module]

"""Ends a process's children if that process dies without doing so itself, as after `kill -9`.

The watcher is this file, run as a small process in a session of its own. It reads a pipe that only its owner holds
open. However the owner ends, the system closes the pipe; the watcher then ends the children that it was told of, and
exits. Each line in the pipe is one of:

- `watch PID` and `forget PID`, for a child that starts or has ended;
- `hold FOLDER` and `release FOLDER`, for a lock on a run's journal, by which recovery knows to wait for the watcher.

It is run without site-packages, so it imports only the standard library. Windows has `jobs.py` in its place.

`PR_SET_PDEATHSIG` would not do: it exists only on Linux, and reaches no grandchild.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator

assert sys.platform != "win32"

_GRACE = 2.0


class Watcher:
    """Tells the watcher process which children to end if we die. It starts that process when first needed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def prepare_announcement(self) -> Callable[[], None]:
        """Return the function by which a child announces itself, between fork and exec.

        If the owner did that, it could be killed after starting the child and before announcing it.
        """
        pipe = self._open()

        def announce() -> None:
            os.write(pipe, b"watch %d\n" % os.getpid())

        return announce

    def forget(self, pid: int) -> None:
        self._send(b"forget %d\n" % pid)

    @contextlib.contextmanager
    def hold_folder(self, folder: "os.PathLike[str]") -> Iterator[None]:
        """Keep `folder` locked until our children have ended, if we die inside this block."""
        name = os.fsencode(folder).hex().encode()
        with self._lock:
            os.write(self._open(), b"hold %s\n" % name)
            assert self._process
            assert self._process.stdout
            self._process.stdout.readline()
        try:
            yield
        finally:
            self._send(b"release %s\n" % name)

    def _send(self, line: bytes) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.write(line)

    def _open(self) -> int:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", __file__],
                    cwd=os.path.abspath(os.sep),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,
                )
            assert self._process.stdin
            return self._process.stdin.fileno()


WATCHER = Watcher()


def wait_for_release(folder: "os.PathLike[str]") -> bool:
    """Wait until no watcher holds `folder`. Return False if one still does after the time that it should need."""
    deadline = time.monotonic() + 10 * _GRACE
    while True:
        try:
            if (descriptor := _lock_folder(os.fsencode(folder))) is not None:
                os.close(descriptor)
            return True
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)


def _lock_folder(folder: bytes) -> int | None:
    """Lock a folder, and return the descriptor that holds the lock, or None where the disk cannot lock one."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            raise
        return None
    return descriptor


def end_process_trees(leaders: Collection[int]) -> None:
    """End these processes, all in their sessions, and all their descendants: first by request, then by force."""
    tree = _find_process_tree(leaders, leaders)
    for request in (signal.SIGTERM, signal.SIGKILL):
        outside_groups = [pid for pid, group in tree.items() if group not in leaders]
        for pid in (*(-leader for leader in leaders), *outside_groups):
            with contextlib.suppress(OSError):
                os.kill(pid, request)
        deadline = time.monotonic() + _GRACE
        while tree and (tree := _find_process_tree(leaders, tree)) and time.monotonic() < deadline:
            time.sleep(0.02)


def _find_process_tree(leaders: Collection[int], known: Collection[int]) -> dict[int, int]:
    """Return these processes' living descendants and session members, each with its process group. It needs `ps`."""
    try:
        argv = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat="]
        listing = subprocess.run(argv, env={"PATH": os.defpath}, capture_output=True, check=False).stdout
    except OSError:
        return {}
    rows = [tuple(map(int, row[:3])) for row in map(bytes.split, listing.splitlines()) if row[3][:1] != b"Z"]
    tree = {pid: group for pid, _, group in rows if pid in known or _find_session(pid) in leaders}
    while children := {pid: group for pid, parent, group in rows if parent in tree and pid not in tree}:
        tree |= children
    return tree


def _find_session(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _is_id_in_use(pid: int) -> bool:
    """Return whether the process or its group is still there, so that its id cannot have been given to another."""
    for target in (pid, -pid):
        with contextlib.suppress(OSError):
            os.kill(target, 0)
            return True
    return False


def main() -> None:
    children: set[int] = set()
    locks: dict[bytes, int | None] = {}
    for line in sys.stdin.buffer:
        request, argument = line.split()
        if request == b"watch":
            children.add(int(argument))
        elif request == b"forget":
            children.discard(int(argument))
        elif request == b"hold":
            with contextlib.suppress(OSError):
                locks[argument] = _lock_folder(bytes.fromhex(argument.decode()))
            with contextlib.suppress(OSError):
                os.write(1, b"\n")
        elif (descriptor := locks.pop(argument, None)) is not None:
            os.close(descriptor)
        children = set(filter(_is_id_in_use, children))
    if children:
        end_process_trees(children)


if __name__ == "__main__":
    main()

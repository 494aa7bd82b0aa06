"""Runs child processes, with no shell and with a time limit, and leaves nothing of them running after that limit."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from foundation.system.errors import Failed
from foundation.system.paths import find_program, format_command
from foundation.system.platforms.processes import (
    decode_output,
    end_process_tree,
    open_process,
    release_child,
    replace_process,
)

OUTPUT_LIMIT = 32_000_000

_AT_ONCE = 4
_GRACE = 2.0  # Seconds, for a child to exit and for its pipes to empty.

Sink = Callable[[bytes], object]
T = TypeVar("T")
R = TypeVar("R")


class NotStarted(Failed):
    """The program was not found or could not be started, so it did nothing."""

    default_code = "missing_tool"


class ProcessKilled(Failed):
    """We ended the child, so how far it got is unknown."""

    default_code = "timeout"


class Result(NamedTuple):
    code: int
    out: str
    err: str


def run(
    argv: Sequence[str],
    folder: Path,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    sink: Sink | None = None,
    watched: bool = True,
) -> Result:
    """Run `argv` and collect its output, or hand its standard output to `sink` piece by piece."""
    child = None
    try:
        with _defer_interrupts():
            source = subprocess.DEVNULL if stdin is None else subprocess.PIPE
            child = start(argv, folder, env, source, own_group=True, watched=watched)
        out, err = _Buffer(child), _Buffer(child)
        feed_stdin(child, stdin)
        pumps = [Pump(pipe, to) for pipe, to in ((child.stdout, sink or out.add), (child.stderr, err.add)) if pipe]
        if not _wait_for_exit(child, timeout):
            raise build_timeout_error(argv, timeout)
    except BaseException:
        if child:
            kill_child(child)
        raise
    release_child(child)
    collect_last_output(pumps)
    if out.overflowed or err.overflowed:
        message = f"`{format_command(list(argv))}` printed more than the limit of {OUTPUT_LIMIT / 1e6:g} MB."
        raise ProcessKilled(message, hint="Make it print less, or write to a file.", code="too_large")
    return Result(child.returncode, out.decode(), err.decode())


def run_in_each(argv: Sequence[str], folders: Sequence[Path], env: Mapping[str, str], timeout: float) -> list[str]:
    """Run a quick local program in many folders, and return each output, which is empty where it failed.

    `run` starts three threads for each child, which takes longer than such a program does.
    """
    program = _require_program(argv[0], Path.home(), env)

    def read_output(folder: Path) -> str:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            how: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "timeout": timeout}
            output = subprocess.check_output(argv, executable=program, cwd=folder, env=env, **how)
            return os.fsdecode(output)
        return ""

    return map_in_threads(read_output, folders)


def map_in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Call a function that mostly waits for children on each item, a few at a time."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(function, items))


def build_timeout_error(argv: Sequence[str], timeout: float) -> ProcessKilled:
    return ProcessKilled(
        f"`{format_command(list(argv))}` did not end within {timeout:g} seconds, and was stopped.",
        hint="Find out what it was waiting for, or give the step a longer `timeout`.",
    )


@contextlib.contextmanager
def _defer_interrupts() -> Iterator[None]:
    """Delay Ctrl-C until the block ends. While a child starts, it would leave that child running unknown to us."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    held, received = [one for one in numbers if signal.getsignal(one) is signal.default_int_handler], []
    for number in held:
        signal.signal(number, lambda *_: received.append(True))
    try:
        yield
    finally:
        for number in held:
            signal.signal(number, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt


def start(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str] | None,
    stdin: int | None,
    *,
    own_group: bool,
    stdout: int | None = subprocess.PIPE,
    stderr: int | None = subprocess.PIPE,
    watched: bool = True,
    passes_files: bool = False,
) -> "subprocess.Popen[bytes]":
    """Start a child. If it is `watched`, it is ended with this process, even by `kill -9`."""
    program = _require_program(argv[0], folder, env)
    try:
        return open_process(
            program,
            argv,
            env,
            lambda name: find_program(name, folder, env),
            watched=watched,
            cwd=folder,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            close_fds=not passes_files,  # Those that we were given, as for `<(...)`. Python's own are never passed on.
            start_new_session=own_group,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise NotStarted(f"`{argv[0]}` could not be started: {error}.", hint="Check that it runs by hand.") from None


def exec_program(argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> int:
    """Replace this process with the program. Windows cannot do that, so there run it and return its exit status."""
    replace_process(_require_program(argv[0], folder, env), argv, env)
    child = start(argv, folder, env, None, own_group=False, stdout=None, stderr=None)
    child.wait()
    release_child(child)
    return child.returncode


def _require_program(name: str, folder: Path, env: Mapping[str, str] | None) -> Path:
    if (program := find_program(name, folder, env)) is None:
        raise NotStarted(f"`{name}` was not found, or cannot be run.", hint="Install it, or put it on your PATH.")
    return program


class Pump(threading.Thread):
    """A thread that copies one of a child's output pipes to a sink."""

    def __init__(self, pipe: IO[bytes], sink: Sink, at_end: Callable[[], object] = bool) -> None:
        super().__init__(daemon=True)
        self.pipe, self.sink, self.at_end = pipe, sink, at_end
        self.delivering = False
        self.carried = 0
        self.start()

    def run(self) -> None:
        # If the sink's reader has gone, closing the pipe tells the child so.
        with self.pipe, contextlib.suppress(OSError):
            while chunk := self.pipe.read(65536):
                self.delivering = True
                self.sink(chunk)
                self.carried += len(chunk)
                self.delivering = False
            self.at_end()


def feed_stdin(child: "subprocess.Popen[bytes]", data: bytes | None) -> None:
    """Write `data` to the child's input in a background thread, then close that input."""

    def write(pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:
            rest = memoryview(data or b"")
            while rest:
                rest = rest[pipe.write(rest) :]

    if child.stdin:
        threading.Thread(target=write, args=(child.stdin,), daemon=True).start()


def collect_last_output(pumps: list[Pump]) -> None:
    """Collect what an ended child left in its pipes, without waiting for a server that inherited them."""
    deadline = time.monotonic() + _GRACE
    for one in pumps:
        most = one.carried + 2**21  # More than any pipe holds.
        while one.is_alive() and (time.monotonic() < deadline or (one.delivering and one.carried < most)):
            one.join(0.05)


def _wait_for_exit(child: "subprocess.Popen[bytes]", seconds: float) -> bool:
    """Wait up to `seconds` for the child, and return whether it has ended."""
    # `wait(timeout)` polls, which would add milliseconds to each of the many short git calls.
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    waiter.join(seconds)
    return not waiter.is_alive()


def kill_child(child: "subprocess.Popen[bytes]") -> None:
    """End a child and every process that it has started."""
    end_process_tree(child)
    _wait_for_exit(child, _GRACE)
    release_child(child)


class _Buffer:
    """Collects one of a child's outputs, and ends the child if that passes the limit."""

    def __init__(self, child: "subprocess.Popen[bytes]") -> None:
        self.child = child
        self.data = bytearray()
        self.overflowed = False

    def add(self, chunk: bytes) -> None:
        if len(self.data) + len(chunk) <= OUTPUT_LIMIT:
            self.data += chunk
        elif not self.overflowed:
            self.overflowed = True
            kill_child(self.child)

    def decode(self) -> str:
        return decode_output(self.data)

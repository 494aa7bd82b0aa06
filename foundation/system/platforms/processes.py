"""How each system starts a process, replaces it, signals it and ends all that it has started."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

if sys.platform != "win32":
    from foundation.system.platforms.watcher import WATCHER, end_process_trees, wait_for_release

# Without these, a program on Windows cannot open a socket, find another program or make a temporary file.
_WINDOWS_NEEDS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP")


def open_process(
    program: Path,
    argv: Sequence[str],
    env: Mapping[str, str] | None,
    find: Callable[[str], Path | None],
    *,
    watched: bool,
    **options: Any,
) -> "subprocess.Popen[bytes]":
    """Start a child. One that is `watched` is ended with this process, even by `kill -9`. `find` looks up a program."""
    if sys.platform == "win32":
        from foundation.system.platforms.batch_files import BATCH_ENDINGS, build_batch_line, find_npm_command
        from foundation.system.platforms.jobs import open_in_job

        start = find_npm_command(program, find) if program.suffix.lower() in BATCH_ENDINGS else [str(program)]
        if start:
            executable, line = start[0], subprocess.list2cmdline([*start, *argv[1:]])
        else:
            executable, line = os.path.expandvars(r"%SYSTEMROOT%\System32\cmd.exe"), build_batch_line(program, argv[1:])
        if env is not None:
            needed = {name: os.environ[name] for name in _WINDOWS_NEEDS if name in os.environ}
            env = needed | {name.upper(): value for name, value in env.items()}  # `Path` and `PATH` are one variable.
        flags = subprocess.CREATE_NO_WINDOW if sys.__stderr__ is None else 0  # Under pythonw, each would open a window.
        return open_in_job(line, ends_with_us=watched, creationflags=flags, executable=executable, env=env, **options)
    else:  # noqa: RET505 (mypy skips this on Windows only with the `else`.)
        announce = WATCHER.prepare_announcement() if watched else None
        return subprocess.Popen(list(argv), executable=program, env=env, preexec_fn=announce, **options)  # noqa: PLW1509


def release_child(child: "subprocess.Popen[bytes]") -> None:
    """Stop watching a child that has ended. A server that it has started on purpose may stay."""
    if sys.platform == "win32":
        from foundation.system.platforms.jobs import release_job

        release_job(child.pid)
    else:
        WATCHER.forget(child.pid)


def end_process_tree(child: "subprocess.Popen[bytes]") -> None:
    """End a child and every process that it has started."""
    if sys.platform == "win32":
        from foundation.system.platforms.jobs import end_job

        end_job(child.pid)
    else:
        end_process_trees([child.pid])


def hold_until_children_end(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Keep `folder` locked until our children have ended, if we die inside the block. Windows ends them with us."""
    if sys.platform == "win32":
        return contextlib.nullcontext()
    else:  # noqa: RET505
        return WATCHER.hold_folder(folder)


def wait_until_children_end(folder: Path) -> bool:
    """Wait for the children of a dead process that held `folder`. Return False if they have not ended in time."""
    return sys.platform == "win32" or wait_for_release(folder)


def replace_process(program: Path, argv: Sequence[str], env: Mapping[str, str]) -> None:
    """Replace this process with the program. Windows cannot do that, so there this returns, and Ctrl-C is ignored."""
    if sys.platform != "win32":
        os.execve(program, list(argv), env)
    signal.signal(signal.SIGINT, lambda *_: None)


def forward_signal(child: "subprocess.Popen[bytes]", number: int, *, has_own_group: bool) -> None:
    """Pass one of our signals on to a child. The keyboard's signals reach one in our group by themselves."""
    if sys.platform == "win32":
        if number != signal.SIGINT:
            end_process_tree(child)
    elif has_own_group:
        os.killpg(child.pid, number)
    elif number not in (signal.SIGINT, signal.SIGQUIT) or not os.isatty(2):
        child.send_signal(number)


def decode_output(data: bytes | bytearray) -> str:
    """Return a child's output as text. On Windows, many programs write in the system's code page, such as GBK."""
    if sys.platform == "win32":
        for encoding in ("utf-8", "oem"):
            with contextlib.suppress(UnicodeDecodeError):
                return data.decode(encoding).replace("\r\n", "\n")
    return data.decode("utf-8", "replace")

"""What each system's files can do: their modes, links, names and locks."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from foundation.system.platforms import IS_WINDOWS

HAS_FILE_MODES = not IS_WINDOWS  # Windows keeps only whether a file is read-only.
ANYONE_MAY_LINK = not IS_WINDOWS  # Windows lets few users make symbolic links.
BINARY = getattr(os, "O_BINARY", 0)  # Without this flag, Windows changes line ends.
CAN_DELETE_OPEN_FILES = not IS_WINDOWS

_WAIT_FOR_READERS = 2.0
_UNFIT = r'(?i)[\x00-\x1f<>:"\\|?*]|[. ]\Z|^(?=(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|\Z)).'


def fit_mode(mode: int, *, is_folder: bool = False) -> int:
    """Return the permission bits that a file or folder shows here once it has been given `mode`."""
    return mode if HAS_FILE_MODES else 0o777 if is_folder else 0o666 if mode & 0o200 else 0o444


def get_change_time(status: os.stat_result) -> float:
    """Return when a file last changed. On Windows, `st_ctime` is when it was made."""
    return max(status.st_ctime, status.st_mtime) if IS_WINDOWS else status.st_ctime


def rename(path: str | Path, to: str | Path) -> None:
    """Rename a file or a folder to a name that is free."""
    _retry_while_in_use(lambda: os.rename(path, to))


def rename_over(path: str | Path, to: str | Path) -> None:
    """Rename a file, and replace any file or link that has the new name."""
    if IS_WINDOWS and os.path.isdir(to):
        remove_file(to)  # A link to a folder cannot be replaced there. A real folder is refused here too.
    _retry_while_in_use(lambda: os.replace(path, to), to)


def remove_file(path: str | Path) -> None:
    """Delete a file or a link, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        _retry_while_in_use(lambda: os.unlink(path), path)


def _retry_while_in_use(change: Callable[[], None], replaced: str | Path | None = None) -> None:
    """Make a change that Windows refuses while a file is read-only, or is open in a reader or a virus scanner."""
    deadline, is_unlocked = time.monotonic() + _WAIT_FOR_READERS, False
    while True:
        try:
            return change()
        except PermissionError:
            if not IS_WINDOWS or time.monotonic() > deadline:
                if replaced and is_unlocked:
                    os.chmod(replaced, 0o444)
                raise
        if replaced and not is_unlocked and os.path.isfile(replaced) and not os.lstat(replaced).st_mode & 0o200:
            os.chmod(replaced, 0o666)
            is_unlocked = True
        else:
            time.sleep(0.02)


def fit_name(part: str) -> str:
    """Return one part of a path as this system can store it."""
    return escape_for_windows(part) if IS_WINDOWS else part


def escape_for_windows(part: str) -> str:
    """Write as `%XX` each character that keeps Windows from storing a name: `a:b`, `why?`, `end.` or `aux.txt`."""
    return re.sub(_UNFIT, lambda found: f"%{ord(found[0]):02X}", part)


def start_flush(descriptor: int, offset: int, length: int) -> None:
    """Ask Linux to start writing part of a file to the disk. Other systems have no such request."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.posix_fadvise(descriptor, offset, length, os.POSIX_FADV_DONTNEED)


def flush_to_drive(descriptor: int) -> None:
    """Sync a file, and empty the drive's own cache too. On a Mac `fsync` does not, as that is many times slower."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        with contextlib.suppress(OSError):  # Network disks do not offer it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def split_name(name: str) -> list[str]:
    """Split a relative name at each character that separates folders on this system."""
    return (name.replace("\\", "/") if IS_WINDOWS else name).split("/")


def names_git_folder(part: str) -> bool:
    """Tell whether one part of a path could open `.git`. Windows has more names for it."""
    return (part.lower().rstrip(". ") in (".git", "git~1")) if IS_WINDOWS else part.lower() == ".git"


@contextlib.contextmanager
def try_lock(file: Path) -> Iterator[bool]:
    """Lock a file for a block if nobody else has, and yield whether that worked. Raise if it cannot be locked at all.

    It is the lock that filelock takes. Importing that library would take a hook longer than its own work.
    """
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield _lock(descriptor)
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if isinstance(error, BlockingIOError | PermissionError) or not error.errno:  # Wine gives no reason.
            return False
        raise
    return os.fstat(descriptor).st_nlink > 0  # Some versions of filelock delete the file as they release it.

"""Remembers which entries each session was given, so that it gets none twice, and says so in the audit log."""

import contextlib
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from foundation.memory.access import MemoryScope
from foundation.system.disk import PRIVATE_FILE, make_private_folder
from foundation.system.errors import FoundationError
from foundation.system.json_types import Json
from foundation.workspace.cache import delete_old_files

_LIFETIME = 180 * 24 * 3600  # Seconds since a session was last given anything.


def read_given(session_id: str | None, scope: MemoryScope) -> set[str]:
    """Return the ids of the entries that a session was given."""
    with contextlib.suppress(FileNotFoundError):
        return set(_get_file(session_id, scope).read_text(errors="replace").split()) if session_id else set()
    return set()


def note_given(ids: Iterable[str], session_id: str | None, host: str, scope: MemoryScope) -> bool:
    """Remember and log those entries that are new to a session. Return whether they could be remembered.

    It waits for no lock, and a fault of the disk or the log does not raise. With no session's id, it only logs.
    """
    try:
        known = read_given(session_id, scope)
        if (new := [own for own in dict.fromkeys(ids) if own not in known]) and session_id:
            _append_ids(new, _get_file(session_id, scope))
    except OSError:
        return False
    if new:
        with contextlib.suppress(FoundationError, OSError):
            _log_given(new, session_id, host, scope)
    return True


def _get_file(session_id: str, scope: MemoryScope) -> Path:
    readable = "".join(one if one.isascii() and one.isalnum() else "-" for one in session_id[-100:])
    return scope.machine.state / "given" / f"{readable}-{zlib.crc32(session_id.encode('utf-8', 'replace')):08x}.txt"


def _append_ids(ids: list[str], file: Path) -> None:
    if not file.exists():
        make_private_folder(file.parent)
        delete_old_files(file.parent, _LIFETIME)
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, PRIVATE_FILE), "a") as stream:
        stream.write("".join(f"{own}\n" for own in ids))


def _log_given(ids: list[str], session_id: str | None, host: str, scope: MemoryScope) -> None:
    from foundation.engine.audit.log import AuditLog

    receiver = f"{host} session {session_id}" if session_id else f"a {host} session"
    event: Json = {"event": "recall", "status": "ok", "title": f"recall for {receiver}: {', '.join(ids)}"}
    event |= {"session": session_id, "host": host, "project": scope.project, "entries": ids}
    event |= {"root": str(scope.root.path), "task": scope.task.name if scope.task else None}
    AuditLog(scope.machine).append_without_waiting(event)

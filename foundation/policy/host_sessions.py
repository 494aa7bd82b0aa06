"""Remembers each host session's host and starting folder, so that the session keeps its project."""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from foundation.policy.caller import SESSION_FOLDER, SESSION_ID
from foundation.system.paths import resolve_path
from foundation.workspace.cache import delete_old_files, read_cache, write_cache
from foundation.workspace.host_records import FOLDER_VARIABLES, HOSTS
from foundation.workspace.machine import Machine

if TYPE_CHECKING:
    from foundation.policy.shell import SimpleCommand

_RECORD_LIFETIME = 180 * 24 * 3600  # Seconds. A session that is resumed after that starts anew, where it is resumed.


class HostSession(NamedTuple):
    """One conversation in a host."""

    id: str
    host: str | None
    start: Path

    def refuse_denied(self, commands: "Sequence[SimpleCommand]") -> None:
        """Raise if the person's own rules in the host deny one of the commands."""
        from foundation.policy.host_rules import apply_host_rules

        if self.host in HOSTS:
            apply_host_rules(commands, HOSTS[self.host], self.start)


def find_host_session(machine: Machine) -> HostSession | None:
    """Return the session from which an agent is calling, if its host names one."""
    for session, host in _list_named_sessions(machine):
        record = read_cache(_get_record_file(machine, session))
        return HostSession(session, record.get("host", host), Path(record.get("folder") or os.getcwd()))
    return None


def _list_named_sessions(machine: Machine) -> list[tuple[str, str | None]]:
    """List the sessions that the environment names, each with its host, the newest first.

    A host that runs inside another inherits its variables, and the inner session is the newer one.
    """
    variables = {SESSION_ID: None} | {name: host.name for host in HOSTS.values() for name in host.session_variables}
    sessions = {os.environ[name]: host for name, host in variables.items() if os.environ.get(name)}
    return sorted(sessions.items(), key=lambda pair: -_read_record_time(machine, pair[0]))


def record_start(machine: Machine, session: str, folder: str, host: str) -> Path:
    """Return the folder in which a session started. It is `folder` only if the session is new.

    Hosts announce a session again after compaction or resume, and then name the folder that it has moved to.
    """
    if not (start := read_recorded_start(machine, session)):
        start, file = resolve_path(folder), _get_record_file(machine, session)
        write_cache(file, json.dumps({"folder": str(start), "host": host}))
        delete_old_files(file.parent, _RECORD_LIFETIME)
    return start


def find_starting_folder(machine: Machine) -> Path | None:
    """Return the folder in which the calling agent's session started, if that is known."""
    if folder := os.environ.get(SESSION_FOLDER):
        return Path(folder)
    for session, _ in _list_named_sessions(machine):
        if start := read_recorded_start(machine, session) or _read_transcript_start(session):
            return start
    return next((resolve_path(named) for named in map(os.environ.get, FOLDER_VARIABLES) if named), None)


def join_session(machine: Machine, session: str | None = None) -> None:
    """Tie the MCP server, and every program that it starts, to the host's session.

    Codex names the session only in each call. A server with no known session goes by the folder it was started in.
    """
    folder = read_recorded_start(machine, session) if session else None
    os.environ[SESSION_FOLDER] = str(folder or find_starting_folder(machine) or resolve_path(Path.cwd()))
    os.environ.update({SESSION_ID: session} if session else {})


def _get_record_file(machine: Machine, session: str) -> Path:
    return machine.state / "session-starts" / f"{re.sub(r'[^A-Za-z0-9_-]', '_', session)[-200:]}.json"


def read_recorded_start(machine: Machine, session: str) -> Path | None:
    return Path(folder) if (folder := read_cache(_get_record_file(machine, session)).get("folder")) else None


def _read_record_time(machine: Machine, session: str) -> int:
    with contextlib.suppress(OSError):
        return _get_record_file(machine, session).stat().st_mtime_ns
    return 0


def _read_transcript_start(session: str) -> Path | None:
    """Return the starting folder that the host's transcript names. Codex runs no hook until the person trusts it."""
    if not re.fullmatch(r"[\w-]+", session):
        return None
    hosts = (host for host in HOSTS.values() if host.transcripts)
    for file in (file for host in hosts for file in host.home.glob(host.transcripts.format(session=session))):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError), file.open("rb") as lines:
            return resolve_path(json.loads(lines.readline())["payload"]["cwd"])
    return None

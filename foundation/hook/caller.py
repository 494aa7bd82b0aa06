"""Works out from a hook's event who is calling: the host, its session, and the task of a worker."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from foundation.config_cache.reader import ConfigCache, load_config
from foundation.hook import payloads
from foundation.policy.host_sessions import read_recorded_start, record_start
from foundation.system.json_types import Json
from foundation.system.paths import resolve_path
from foundation.system.platforms.shells import parse_host_path
from foundation.workspace.host_records import FOLDER_VARIABLES, HOSTS
from foundation.workspace.machine import Machine
from foundation.workspace.root import find_root

if TYPE_CHECKING:
    from foundation.policy.task_store import Task


class NeedsProcess(Exception):
    """The answer takes more than a first look, so the quick guard leaves it to a process of its own."""


class Caller(NamedTuple):
    host: str
    root: str | None
    folder: str  # The session's folder now.
    started_in: Path | None
    session: str | None
    agent: str  # A subagent's id, or nothing for the session's own agent.
    permission_mode: str
    has_plugin_launchers: bool  # Our plugin puts the launchers on the PATH of the host's shells.
    is_probe: bool  # `host check` is trying the guard.
    is_background: bool  # The host lets the agent go on without waiting for this call to start.
    chosen_shell: str = ""  # The one that the agent has asked for in place of the person's.

    def describe(self) -> Json:
        return {"host": self.host, "session": self.session}


def identify_caller(event: Json, root: str | None, host: str, *, is_start: bool = False) -> Caller:
    """Return who sent the event, and record where its session started if that is new."""
    folder, session = payloads.get_folder(event), payloads.get_session_id(event)
    named = parse_host_path(os.environ.get(HOSTS[host].folder_variable, ""))
    if not session:
        started_in = resolve_path(named) if named else None
    elif HOSTS[host].has_folder_per_call and not is_start:
        started_in = read_recorded_start(Machine(), session)
    else:
        started_in = record_start(Machine(), session, named or folder, host)
    agent, mode = str(event.get("agent_id") or event.get("agentId") or ""), str(event.get("permission_mode") or "")
    is_background = isinstance(given := event.get("tool_input"), dict) and bool(given.get("run_in_background"))
    flags = "has_launchers" in event, "is_probe" in event, is_background
    return Caller(host, root, folder, started_in, session, agent, mode, *flags)


def load_config_and_task(folders: Sequence[str], root: str | None) -> "tuple[ConfigCache, Task | None]":
    """Return the root's config cache, and the task whose worker is calling, if any."""
    # Some hosts name the folder that they started in, wherever their shell has moved to.
    places = [resolve_path(parse_host_path(one)) for one in (*folders, *map(os.environ.get, FOLDER_VARIABLES)) if one]
    machine, task = Machine(), None
    if machine.may_be_in_a_task(places):
        from foundation.policy.task_store import Tasks

        task = Tasks(machine).find_callers_task(places)
    return load_config(find_root(task.root if task else root, places[0], machine), machine), task

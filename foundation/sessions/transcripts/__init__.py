"""Finds and reads the hosts' transcripts. Each host has a module here, which is imported only when it is needed."""

from collections.abc import Iterator
from importlib import import_module

from foundation.sessions.turns import Transcript, Turn
from foundation.system.json_types import Json
from foundation.workspace.host_records import HOSTS

__all__ = ["find_transcript", "list_transcripts", "read_turns"]

_HOSTS = [host.name for host in HOSTS.values() if host.is_recorded]


def list_transcripts(host: str) -> Iterator[Transcript]:
    """Yield the person's sessions with a host on this machine, without subagents' and those that cannot be read."""
    if host in _HOSTS:
        yield from import_module(f"{__name__}.{host}").list_transcripts()


def find_transcript(host: str, event: Json) -> Transcript | None:
    """Return the session of a hook's event, or None if it is a subagent's or the host has stored nothing of it."""
    if host not in _HOSTS or event.get("agent_id"):
        return None
    found: Transcript | None = import_module(f"{__name__}.{host}").find_transcript(event)
    return found


def read_turns(transcript: Transcript, cursor: Json) -> Iterator[Turn]:
    """Yield the turns since `cursor`, which starts as {}, and is moved past each turn before that is yielded.

    A transcript that is gone yields nothing. One that cannot be read raises OSError.
    """
    if transcript.file.exists():
        yield from import_module(f"{__name__}.{transcript.host}").read_turns(transcript, cursor)

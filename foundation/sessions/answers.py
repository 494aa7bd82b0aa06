"""Reads from the log what sessions were refused, and what the person was asked in them."""

import re
import threading
from collections.abc import Collection

from foundation.engine.audit.log import AuditLog
from foundation.engine.audit.rows import SUCCESSES
from foundation.system.json_types import Json
from foundation.workspace.machine import Machine

_REFUSALS, _QUESTIONS = ("guard", "refused"), ("asked", "waiting")
_ANSWERS = ("approved", "granted", "denied", "run")
_IN_PROMPT = re.compile(r"who approved it as plan (\w+)")
_HOUR = len("2026-01-01T00")


class _HourIndex:
    """Knows where each hour first appears in the log. Its entries are out of order once the clock has been set back."""

    def __init__(self) -> None:
        self._starts: dict[str, int] = {}
        self._last: tuple[int, int, str] | None = None  # The start, end and hash of the last entry that was read.
        self._lock = threading.Lock()

    def find_start(self, since: str, log: AuditLog) -> int:
        """Return a byte offset before which every entry is older than `since`."""
        with self._lock:
            if self._last and [one.get("hash") for one in log.read_at(self._last[:1])] != [self._last[2]]:
                self._starts, self._last = {}, None  # It was moved away, and a new one begun.
            for start, end, entry in log.read_from(self._last[1] if self._last else 0):
                self._last = start, end, entry["hash"]
                self._starts.setdefault(entry["at"][:_HOUR], start)
            later = (start for hour, start in self._starts.items() if hour >= since[:_HOUR])
            return min(later, default=self._last[1] if self._last else 0)


_HOURS = _HourIndex()  # It reads the whole log once for each process, and after that only the new entries.


def read_answers(sessions: Collection[str], since: str, machine: Machine) -> dict[str, list[Json]]:
    """Return each session's refusals and questions, the earliest first. A question has its latest status."""
    log = AuditLog(machine)
    recent = [entry for _, _, entry in log.read_from(_HOURS.find_start(since, log))]
    found: dict[str, list[Json]] = {name: [] for name in sessions}
    open_questions: dict[tuple[str, str], Json] = {}  # By session and plan.
    asked = {one.get("plan") for one in recent if one["event"] in _QUESTIONS and one.get("session") in found}
    for entry in recent:
        event, session, plan = entry["event"], entry.get("session", ""), entry.get("plan", "")
        about = {key: entry[key] for key in ("at", "title", "reason", "plan", "status") if key in entry}
        if event in _REFUSALS and session in found:
            found[session].append(about | {"kind": "refusal"})
        elif event in _QUESTIONS and session in found:
            if open_questions.get((session, plan), {}).get("status") not in _QUESTIONS:
                open_questions[session, plan] = about | {"kind": "question"}
                found[session].append(open_questions[session, plan])
            open_questions[session, plan] |= {"status": entry["status"], "event": event}
        elif event == "run" and (prompt := _IN_PROMPT.search(entry.get("allowed_by", ""))):
            # Each command that a host's Yes allows runs as a plan of its own. One that fails decides how it ended.
            question = open_questions.get((session, prompt[1]))
            if question and question["status"] in ("approved", "granted", *SUCCESSES):
                question["status"] = entry["status"]
        elif event in _ANSWERS and plan in asked:
            # A plan that waits is answered outside its session, but a host's prompt only within it.
            for name in found:
                if (question := open_questions.get((name, plan))) and (
                    name == session or question["event"] == "waiting"
                ):
                    question["status"] = entry["status"]
                    if event == "run":
                        del open_questions[name, plan]
    return found

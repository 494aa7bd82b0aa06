"""The audit log as the dashboard shows it. It reads the log once, and after that only the new entries."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path

from foundation.engine.audit.log import AuditLog
from foundation.engine.audit.record import has_taken_effect
from foundation.engine.audit.rows import SUCCESSES, UNFINISHED, Row, Rows
from foundation.engine.outcome import Outcome
from foundation.engine.saved_plans import RETENTION, SavedPlans
from foundation.engine.session import PHASES, Session
from foundation.engine.waiters import has_waiter
from foundation.policy.approvals import Approvals
from foundation.policy.grants import Grants
from foundation.system import clock
from foundation.system.errors import FoundationError, Invalid, to_user_error
from foundation.system.json_types import Json, drop_none_values
from foundation.system.secret_scan import mask
from foundation.system.text import read_text
from foundation.workspace.machine import Machine

PAGE, DAYS = 50, 30
_MOST_ANSWERS = 8
_TROUBLE = ("failed", "rolled_back", "refused", "denied", "blocked", "stale")
_LISTED_KEYS = ("event", "operation", "title", "project", "task", "caller", "pushes", "entries", "host", "plan")
_HISTORY_KEYS = ("at", "event", "status", "title", "by", "caller", "expires")


@dataclass(frozen=True)
class TimelineFilter:
    project: str = ""
    profile: str = ""
    ending: str = ""
    count: int = PAGE


class Endings:
    """Tells how each row has ended. The log cannot say that of a plan that has not run, so its files are read."""

    def __init__(self, rows: Rows, machine: Machine) -> None:
        self._machine, oldest = machine, clock.format_timestamp(clock.now() - RETENTION)
        # Each is looked at, as the log is out of order once the clock has been set back.
        self._live = {row.id: self._find_state(plan, row) for plan, row in rows.unfinished.items() if row.at > oldest}

    def get(self, row: Row) -> str:
        if row.plan and row.status in UNFINISHED:
            return self._live.get(row.id, "lapsed")
        return "undone" if row.is_undone else row.status

    def _find_state(self, plan_id: str, row: Row) -> str:
        if (saved := SavedPlans(self._machine).find(plan_id)) is None:
            return "lapsed"
        if saved.status == "applied":
            return "running"
        answer = Approvals(self._machine).find_answer(row.plan)
        if (answer and answer.verdict == "approved") or _is_granted(row, self._machine):
            return "running" if has_waiter(row.plan, self._machine) else "approved"
        if saved.status == "waiting":
            return "waiting"
        return "replaced" if row.status == "waiting" else "lapsed"


class Timeline:
    def __init__(self) -> None:
        self._rows = Rows()
        self._last: tuple[int, int, str] | None = None  # The start, end and hash of the last entry that was read.
        self._lock = threading.Lock()

    def read_page(self, wanted: TimelineFilter, session: Session) -> Outcome:
        """Return the latest matching rows, with the filters' choices and the counts for each day."""
        with self._open_rows(session) as (every, endings):
            ended = list(map(endings.get, every.values()))
            matching = [
                (row, ending)
                for row, ending in zip(every.values(), ended, strict=True)
                if wanted.project in ("", row.project)
                and wanted.ending in ("", ending)
                and (not wanted.profile or wanted.profile in row.profiles)
            ]
            choices = {
                "project": sorted({row.project for row in every.values()} - {""}),
                "profile": sorted({name for names in {row.profiles for row in every.values()} for name in names}),
                "ending": sorted(set(ended)),
            }
            rows = [_summarize_row(*pair, session.machine) for pair in islice(reversed(matching), wanted.count)]
            days = list(_count_by_day(matching))
        return Outcome("ok", data={"rows": rows, "total": len(matching), "choices": choices, "days": days})

    def list_answered(self, session: Session) -> Outcome:
        """Return the rows of the plans that were approved or denied within a day, latest first."""
        oldest = clock.format_timestamp(clock.now() - timedelta(days=1))
        with self._open_rows(session) as (every, endings):
            recent = (row for row in reversed(every.values()) if row.at > oldest)
            answered = (row for row in recent if row.is_answered and endings.get(row) != "waiting")
            rows = [_summarize_row(row, endings.get(row), session.machine) for row in islice(answered, _MOST_ANSWERS)]
        return Outcome("ok", data=rows)

    def read_row(self, row_id: int, session: Session) -> Outcome:
        """Return a row's history, its run, and what can still be rolled back or revoked."""
        log = AuditLog(session.machine)
        with self._open_rows(session) as (every, endings):
            if (row := every.get(row_id)) is None:
                raise Invalid(f"The log has no entry {row_id}.", hint="Load the page again.", code="not_found")
            (main, *history), ending = log.read_at([row.main, *row.offsets]), endings.get(row)
        answer = Approvals(session.machine).find_answer(row.plan) if ending in ("approved", "stale") else None
        data = {
            "entry": main,
            "history": [{key: one[key] for key in _HISTORY_KEYS if key in one} for one in history],
            "phases": _describe_phases(main) if row.run else None,
            "evidence": _read_evidence(main),
            "rollback": row.run if main.get("undoable") and ending not in ("undone", "allowed") else None,
            "grant": row.grant if _is_granted(row, session.machine) else None,
            "approval": row.plan if answer and answer.verdict == "approved" else None,
        }
        return Outcome("ok", data=drop_none_values(data))

    @contextlib.contextmanager
    def _open_rows(self, session: Session) -> Iterator[tuple[dict[int, Row], Endings]]:
        """Index the entries that are new, and keep the rows of the session's root as they are for a block."""
        log, root = AuditLog(session.machine), str(session.root.path)
        with self._lock:
            if self._last and [one.get("hash") for one in log.read_at(self._last[:1])] != [self._last[2]]:
                self._rows, self._last = Rows(), None  # It was moved away, and a new one begun.
            for start, end, entry in log.read_from(self._last[1] if self._last else 0):
                self._last = start, end, entry["hash"]
                if entry.get("root", root) == root:
                    self._rows.add(start, entry)
            yield self._rows.by_id, Endings(self._rows, session.machine)


def _is_granted(row: Row, machine: Machine) -> bool:
    return bool(row.grant) and any(grant.id == row.grant for grant in Grants(machine).list_active())


def _summarize_row(row: Row, ending: str, machine: Machine) -> Json:
    entries = AuditLog(machine).read_at(dict.fromkeys([row.main, row.offsets[-1]]))
    main, answer = entries[0], Approvals(machine).find_answer(row.plan) if ending == "approved" else None
    errors = [one["error"]["message"] for one in entries if "error" in one and one["error"]["message"] != main["title"]]
    about = {"id": row.id, "at": row.at, "ending": ending, "error": errors[-1] if errors else None}
    about["until"] = answer.expires if answer else None
    # Steps that a caller wrote have no name, so they stand for themselves.
    about["steps"] = main.get("steps") if "steps" in main.get("skill", {}) else None
    return drop_none_values({key: main.get(key) for key in _LISTED_KEYS} | about)


@lru_cache(65536)
def _parse_local_day(minute: str) -> date | None:
    try:
        return datetime.fromisoformat(f"{minute}+00:00").astimezone().date()
    except ValueError:
        return None


def _count_by_day(rows: list[tuple[Row, str]]) -> Iterator[Json]:
    today, oldest = datetime.now().astimezone().date(), clock.format_timestamp(clock.now() - timedelta(days=DAYS + 1))
    counts = Counter((_parse_local_day(row.at[:16]), ending) for row, ending in rows if row.at > oldest)
    for day in (today - timedelta(days=ago) for ago in range(DAYS - 1, -1, -1)):
        own = Counter({ending: count for (when, ending), count in counts.items() if when == day})
        done, trouble = (sum(own[ending] for ending in kind) for kind in (SUCCESSES, _TROUBLE))
        yield {"day": day.isoformat(), "done": done, "trouble": trouble, "other": own.total() - done - trouble}


def _describe_phases(run: Json) -> list[Json]:
    texts: dict[str, list[str]] = {phase: [] for phase in PHASES}
    for line in run.get("phases", []):
        texts[line["phase"]].append(line["text"])
    texts["Plan"] = texts["Plan"] or [f"{run['plan']}, risk {run['risk']}"]
    texts["Confirm"] = [f"allowed by {run['allowed_by']}"]
    texts["Act"] = list(dict.fromkeys([*texts["Act"], *(run.get("steps", []) if has_taken_effect(run) else [])]))
    texts["Record"] = [f"run {run['run']} is entry {run['seq']:,} of the audit log"]
    return [{"phase": phase, "lines": lines} for phase, lines in texts.items()]


def _read_evidence(run: Json) -> Json | None:
    if "evidence" not in run:
        return None
    try:
        return {"file": run["evidence"], "text": mask(read_text(Path(run["evidence"])))}
    except (FoundationError, OSError) as error:
        return {"file": run["evidence"], "text": to_user_error(error).message}

"""The Record phase: what a run's audit entry holds, and closing its journal entry."""

from dataclasses import dataclass, field
from pathlib import Path

from foundation.engine.audit.evidence import write_evidence
from foundation.engine.audit.log import AuditLog
from foundation.engine.journal import Intent, Journal, JournalEntry
from foundation.engine.plan import get_task_id
from foundation.engine.push_commands import list_plain_pushes
from foundation.engine.session import Session
from foundation.engine.steps.base import enumerate_changes
from foundation.policy.grants import Grant
from foundation.policy.plan_description import PlanDescription
from foundation.system import clock
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.json_types import Json, drop_none_values
from foundation.system.secret_scan import mask_json

_MOST_LISTED = 50
_PLAN_KEYS = ("operation", "title", "risk", "root", "project", "session", "identities")
_RUN_KEYS = ("folder", "skill", "inputs", "undoes", "untrusted", "profile")


@dataclass
class RunResult:
    """How a run ended."""

    status: str = "verified"
    error: FoundationError | None = None
    verified: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    undone: list[str] = field(default_factory=list)
    not_undone: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    next: str | None = None

    def fail(self, error: FoundationError) -> None:
        """Mark the run as failed, or as `rolled_back` if all that it did was undone. Call this after undoing."""
        self.error = error
        self.next = error.hint
        is_clean = not (self.not_undone or self.unknown or self.conflicts)
        self.status = "rolled_back" if self.undone and is_clean else "failed"

    def describe_lists(self) -> Json:
        """Return the lists that are not empty, such as `verified`, by name. Long ones are cut short."""
        return {name: _shorten_list(value) for name, value in vars(self).items() if value and isinstance(value, list)}


def _shorten_list(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LISTED else [*lines[:_MOST_LISTED], f"and {len(lines) - _MOST_LISTED} more"]


def make_plan_event(event: str, plan: PlanDescription) -> Json:
    """Return the audit entry for an event in a plan's life, such as `waiting` or `approved`."""
    subjects = plan.get("subjects")
    # The entry names the task that acts or, if none does, the first one that is acted on.
    task = plan["task"]["name"] if "task" in plan else subjects and subjects[0]
    about = {key: plan.get(key) for key in _PLAN_KEYS} | {"task": task, "subjects": subjects}
    about["pushes"] = _shorten_list(list_plain_pushes(plan)) or None
    return {"event": event, "status": event, "plan": plan["id"], "plan_hash": plan["hash"], **about}


def make_grant_event(event: str, grant: Grant) -> Json:
    """Return the audit entry for a grant that is given or revoked."""
    about = {key: grant.covers.get(key) for key in ("root", "project", "identities")}
    about["task"] = grant.covers.get("task_name")
    about |= {"grant": grant.id, "expires": grant.expires}
    return {"event": event, "status": event, "title": f"A grant for {grant.summary}", **about}


def make_run_record(run: str, intent: Intent, result: RunResult, phases: list[Json]) -> Json:
    """Return a run's audit entry, with secrets masked."""
    plan = intent["plan"]
    can_undo = result.error is None and any("irreversible" not in step for _, step in enumerate_changes(plan["steps"]))
    diffs = {step["path"]: step["diff"] for step in plan["steps"] if "diff" in step}
    record = {
        **make_plan_event("run", plan),
        "at": clock.format_timestamp(),
        "run": run,
        "status": result.status,
        **{key: plan.get(key) for key in _RUN_KEYS},
        "task_id": get_task_id(plan),
        "caller": intent["caller"],
        "allowed_by": intent["allowed_by"],
        "steps": _shorten_list([step["summary"] for step in plan["steps"]]),
        "diffs": diffs if diffs and "needs_person" in plan else None,  # Log a change of authority in full.
        "phases": phases,
        **result.describe_lists(),
        "error": result.error and result.error.describe(),
        "next": result.next,
        "undoable": can_undo,
        "walk_back": can_undo and intent["walk_back"],
        "evidence": intent.get("evidence"),
    }
    return dict(mask_json(drop_none_values(record)))


def has_taken_effect(record: Json) -> bool:
    """Tell whether a run's changes stayed: it succeeded, or it failed only in its report of what is left to do."""
    return "error" not in record or "stands" in record


def close_run(entry: JournalEntry, record: Json, session: Session, *, after_crash: bool = False) -> None:
    """Write a finished run's evidence and log entry, and archive or discard its journal entry.

    After a crash this may be the second try, so the entry is logged only if it is missing.
    """
    log, journal = AuditLog(session.machine), Journal(session.machine)
    if evidence := record.get("evidence"):
        try:
            write_evidence(Path(evidence), record)
        except OSError as error:
            cause = to_user_error(error).message
            session.frontend.notify(f"The evidence file was not written; the log has it all. {cause}")
            record = {key: value for key, value in record.items() if key != "evidence"}
    if not (after_crash and log.find_run(entry.run)):
        log.append(record)
    if record["undoable"] or record.get("conflicts") or record.get("undoes"):
        journal.archive(entry)
    else:
        journal.discard(entry)

"""The Act, Verify and Record phases, for a plan that has been confirmed and rechecked, or that only reads."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from foundation.engine.audit.evidence import make_evidence_path
from foundation.engine.audit.log import AuditLog
from foundation.engine.audit.record import RunResult, close_run, make_run_record
from foundation.engine.journal import Intent, Journal, make_run_id
from foundation.engine.outcome import Outcome
from foundation.engine.plan import Plan
from foundation.engine.recovery import undo_local_step
from foundation.engine.session import Session
from foundation.engine.steps.base import CheckResult, Step, StepContext
from foundation.engine.steps.command import CommandStep
from foundation.system.errors import Failed, FoundationError, to_user_error
from foundation.system.json_types import Json
from foundation.system.paths import display_path
from foundation.system.platforms.processes import hold_until_children_end
from foundation.system.process import ProcessKilled
from foundation.system.secret_scan import mask_json
from foundation.system.text import pluralize
from foundation.workspace.machine import create_file_lock

_LATER = "The next foundation command will finish that."
_NO_REPORT = "Whether all is done, as the run was stopped during its report"


class Execution:
    """One run of a plan. The caller holds the lock, which is released during external steps and checks."""

    def __init__(self, plan: Plan, session: Session, allowed_by: str) -> None:
        self.plan = plan
        self.session = session
        self.journal = Journal(session.machine)
        self.entry = self.journal.open()
        self.result = RunResult(unverified=list(plan.unverified), next=plan.next)
        self.started: list[tuple[int, Step]] = []
        self.untidy: list[tuple[int, Step]] = []
        self.undo_complete = True
        walk_back = plan.default_rollback_target
        self.intent = Intent(plan=plan.description, caller=session.caller, allowed_by=allowed_by, walk_back=walk_back)
        self.intent["variables"] = mask_json(plan.variables)
        skill = plan.description.get("skill")
        subject = plan.description.get("evidence") or (skill and skill["name"])
        if subject and plan.scope and (folder := plan.scope.project_folder):
            self.intent["evidence"] = str(make_evidence_path(folder, subject, self.entry.run))

    def run(self) -> Outcome:
        starts_children = self.plan.checks or not all(step.is_local for step in self.plan.steps)
        watched = hold_until_children_end(self.entry.folder) if starts_children else contextlib.nullcontext()
        try:
            with create_file_lock(self.entry.lock_file), watched:
                self.journal.begin(self.entry, self.intent, self.session.with_progress("Journalling", self.plan.steps))
                record = self._run_or_undo()
                outcome = self._build_outcome(record)
                if self.plan.conclude and outcome.error is None:
                    outcome, record = self._conclude(self.plan.conclude, outcome)
        except OSError:
            if self.entry.intent is None:
                self.journal.discard(self.entry)
            raise
        return replace(outcome, notices=[*self._record(record), *outcome.notices])

    def _build_outcome(self, record: Json) -> Outcome:
        data = self.plan.data if self.result.error is None else {}
        data = data | {key: value for step in self.plan.steps for key, value in step.get_result().items()}
        data = data | self.result.describe_lists() | {key: record[key] for key in ("evidence",) if key in record}
        error = self.result.error.describe() if self.result.error else None
        next_step = None if error else self.result.next
        return Outcome(self.result.status, None, self.plan.description, self.entry.run, data, error, next_step)

    def _conclude(self, conclude: Callable[[Outcome], Outcome], outcome: Outcome) -> tuple[Outcome, Json]:
        """Return the plan's own account of a run that stands, and a record that agrees with it."""
        try:
            with self._release_lock():
                outcome = conclude(outcome)
        except (FoundationError, OSError, KeyboardInterrupt) as error:
            message, hint = "The run was interrupted during its report. What it did stays.", "Run it again."
            interrupted = Failed(message, hint=hint, code="interrupted")
            failure = interrupted if isinstance(error, KeyboardInterrupt) else to_user_error(error)
            outcome = replace(outcome, status="failed", error=failure.describe(), next=None)
        record = make_run_record(self.entry.run, self.intent, self.result, self.session.phases)
        if outcome.error:
            ending = {"status": outcome.status, "error": outcome.error, "next": outcome.error["hint"], "stands": True}
            record |= mask_json(ending)
        return outcome, record

    def _run_or_undo(self) -> Json:
        """Run and verify the steps, undo them on any failure, and return the run's record."""
        try:
            self._run_steps()
            self._run_checks()
            if left := {str(path): state for step in self.plan.steps for path, state in step.hash_undo_files().items()}:
                self.entry.save_left_files(left)
            # If the plan has a report to make, this record is logged only after a crash during it.
            unreported = replace(self.result, status="ok", unverified=[*self.result.unverified, _NO_REPORT])
            result = unreported if self.plan.conclude else self.result
            record = make_run_record(self.entry.run, self.intent, result, self.session.phases)
            self.entry.save_record(record)  # The point of no return.
        except (FoundationError, OSError, KeyboardInterrupt) as error:
            if (self.entry.folder / "record.json").exists():
                return record
            self._undo_started_steps()
            hint = "Run it again when you are ready."
            interrupted = Failed("The run was interrupted.", hint=hint, code="interrupted")
            self.result.fail(interrupted if isinstance(error, KeyboardInterrupt) else to_user_error(error))
            return make_run_record(self.entry.run, self.intent, self.result, self.session.phases)
        return record

    def _run_steps(self) -> None:
        steps = self.plan.steps
        if local := sum(step.is_local for step in steps):
            self.session.report("Act", f"{pluralize(local, 'change')} to files, through the journal")
        for index, step in enumerate(self.session.with_progress("Writing", steps)):
            if step.is_local:
                self.started.append((index, step))
                self.untidy.append((index, step))
                step.act(self.entry.make_context(index))
                # Read it back now, as a later step may change the same file.
                step.read_back()
                self.result.unverified += filter(None, [step.unverified])
            else:
                self._act_external(index, step)

    def _act_external(self, index: int, step: Step) -> None:
        self.session.report("Act", step.summary)
        self.entry.mark_progress("start", index)
        try:
            with self._release_lock():
                step.act(self.entry.make_context(index))
        except (FoundationError, OSError, KeyboardInterrupt) as error:
            if step.is_optional and not isinstance(error, KeyboardInterrupt):
                self.result.status = "ok"
                self.result.unverified.append(f"{step.summary}, which failed: {to_user_error(error).message}")
                self.entry.mark_progress("undone", index)
                return
            if isinstance(error, ProcessKilled | KeyboardInterrupt):
                self.result.unknown.append(step.summary)
            elif isinstance(error, Failed) and error.code == "step_failed":
                self.result.unverified.append(f"How much of its work the failed step had done: {step.summary}")
            raise
        # A step that failed is not undone: `mkdir` fails on a folder that exists, and its undo would remove it.
        self.started += [] if step.read_only else [(index, step)]
        self.entry.mark_progress("done", index)
        with self._release_lock():
            check_result = step.verify(self.entry.make_context(index))
        if check_result:
            self._record_check(check_result)
        if step.unverified and step.unverified not in self.result.unverified:
            self.result.unverified.append(step.unverified)

    def _run_checks(self) -> None:
        if local := sum(step.is_local for step in self.plan.steps):
            self.result.verified.append(f"{pluralize(local, 'change')} to files read back")
            self.session.report("Verify", self.result.verified[-1])
        if not (self.result.verified or self.plan.checks):
            self.result.status = "ok"
        for check in self.plan.checks:
            with self._release_lock():
                check_result = check.run()
            self._record_check(check_result)

    def _record_check(self, check_result: CheckResult) -> None:
        """Add a check's result to the run's result, and raise if the check failed."""
        self.session.report("Verify", check_result.text)
        if check_result.passed is None:
            self.result.status = "ok"
            self.result.unverified.append(check_result.text)
        elif check_result.passed:
            self.result.verified.append(check_result.text)
        else:
            hint = "The steps ran, but did not have the effect that they should. Find out why before trying again."
            raise Failed(f"The check failed. {check_result.text}", hint=hint, code="not_verified")

    def _undo_started_steps(self) -> None:
        self.result.verified.clear()
        for index, step in reversed(self.started):
            try:
                if step.is_local:
                    undo_local_step(step, self.entry.make_context(index), self.result)
                elif step.irreversible:
                    self.result.not_undone.append(f"{step.summary} ({step.irreversible})")
                else:
                    self._undo_external(index, step)
            except (FoundationError, OSError) as error:
                self.result.not_undone.append(f"{step.summary} ({to_user_error(error).message})")
                self.undo_complete &= not step.is_local
        if any(isinstance(step, CommandStep) and step.summary in self.result.undone for _, step in self.started):
            with self._release_lock() if self.undo_complete else contextlib.nullcontext():
                self.result.unverified += self.plan.check_undo()

    def _undo_external(self, index: int, step: Step) -> None:
        self.session.report("Act", f"undo: {step.summary}")
        with contextlib.suppress(OSError):  # A full disk is no reason to leave the step in place.
            self.entry.mark_progress("undo", index)
        with self._release_lock():
            step.undo(self.entry.make_context(index))
        self.result.undone.append(step.summary)
        with contextlib.suppress(OSError):
            self.entry.mark_progress("undone", index)

    def _record(self, record: Json) -> list[str]:
        """Log the run and close its journal entry. Return notices of what the next command has to finish."""
        if not self.undo_complete:
            return [f"Not every file change could be undone yet. {_LATER}"]
        try:
            if self.entry.record != record:
                self.entry.save_record(record)
            self._clean_up()
            close_run(self.entry, record, self.session)
        except (FoundationError, OSError) as error:
            return [f"The run is not in the log yet. {to_user_error(error).message} {_LATER}"]
        evidence = f"; evidence in {display_path(record['evidence'])}" if "evidence" in record else ""
        self.session.report("Record", f"run {self.entry.run} is in the audit log{evidence}")
        return []

    @contextlib.contextmanager
    def _release_lock(self) -> Iterator[None]:
        self._clean_up()  # A child such as `git add --all` must not see our temporary files.
        with self.session.machine.release_lock():
            yield

    def _clean_up(self) -> None:
        """Delete the temporary files of the local steps that have run since the last call."""
        while self.untidy:
            index, step = self.untidy.pop()
            step.clean_up(self.entry.make_context(index))


def run_read_only(plan: Plan, session: Session) -> Outcome:
    """Run a plan that only reads. It needs no consent or journal, so it works where machine state is read-only."""
    run, result, data = make_run_id(), RunResult("ok", unverified=list(plan.unverified)), dict(plan.data)
    try:
        for index, step in enumerate(plan.steps):
            step.act(StepContext(run, index, Path()))
    except FoundationError as error:
        result.fail(error)
    check_results = []
    for check in plan.checks:  # All of them, to give the whole picture.
        check_results.append(check_result := check.run())
        session.report("Verify", f"{'ok' if check_result.passed else 'FAILED'}: {check_result.text}")
    if failed := [check_result.text for check_result in check_results if not check_result.passed]:
        message = "\n  ".join([f"{len(failed)} of {pluralize(len(check_results), 'check')} failed.", *failed])
        hint = "Nothing was changed. Fix the cause, then check again."
        result.fail(Failed(message, hint=hint, code="not_verified"))
    data |= {key: value for step in plan.steps for key, value in step.get_result().items()} | result.describe_lists()
    data |= {"checks": [check_result._asdict() for check_result in check_results]} if check_results else {}
    outcome = Outcome(result.status, data=data, error=result.error.describe() if result.error else None)
    outcome.next = None if result.error else plan.next
    if "identities" in plan.description:
        intent = Intent(plan=plan.description, caller=session.caller, allowed_by="the policy (L0)", walk_back=False)
        outcome.data["as"] = plan.description["identities"]
        with contextlib.suppress(FoundationError, OSError):
            AuditLog(session.machine).append(make_run_record(run, intent, result, session.phases))
            outcome.run = run
    return outcome

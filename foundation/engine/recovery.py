"""Undoes a run's local steps, and finishes or undoes the runs that a crash interrupted."""

from collections.abc import Mapping
from pathlib import Path

from foundation.engine.audit.record import RunResult, close_run, has_taken_effect, make_run_record
from foundation.engine.journal import Journal, JournalEntry
from foundation.engine.session import Session
from foundation.engine.steps.base import Conflict, Step, StepContext, enumerate_changes
from foundation.policy.plan_description import StepDescription
from foundation.system.disk import remove_tree
from foundation.system.errors import Failed, FoundationError, to_user_error
from foundation.system.json_types import Json
from foundation.system.paths import format_command
from foundation.system.platforms.processes import wait_until_children_end


def undo_local_step(step: Step, context: StepContext, result: RunResult) -> None:
    """Undo a local step, and add it to `result` as undone or as a conflict."""
    try:
        step.undo(context)
        result.undone.append(step.summary)
    except Conflict as conflict:
        result.conflicts.append(conflict.message)
    step.clean_up(context)


def recover(session: Session) -> None:
    """Finish or undo every run whose process is gone. Raise if one cannot be recovered yet."""
    journal = Journal(session.machine)
    if not journal.list_unfinished():
        return
    with session.machine.hold_lock():
        for entry in filter(journal.is_abandoned, journal.list_unfinished()):
            try:
                _recover_run(entry, journal, session)
            except (FoundationError, OSError) as error:
                cause = to_user_error(error)
                message = f"Run {entry.run} was interrupted, and cannot be recovered yet. {cause.message}"
                raise Failed(message, hint=cause.hint, code=cause.code) from None


def _recover_run(entry: JournalEntry, journal: Journal, session: Session) -> None:
    # Most commands have nothing to recover, and these are slow to import.
    from foundation.engine.steps import add_folder, file, git, git_state, managed_section, move

    if entry.intent is None:
        journal.discard(entry)
        return
    if not wait_until_children_end(entry.folder):
        raise Failed("The step that it was running has not ended yet.", hint="Try again in a moment.", code="busy")
    steps = entry.steps
    classes = file.FileChange, managed_section.ManagedSectionStep, move.Move, git.RepositoryStep, git.CommitStep
    loaders = {cls.kind: cls.from_description for cls in (*classes, git_state.GitStateChange)}
    local = {index: loaders[step["kind"]](step) for index, step in enumerate(steps) if step["kind"] in loaders}
    for index, described in enumerate(steps):
        if described["kind"] == add_folder.AddFolderStep.kind:
            remove_tree(entry.make_context(index).make_temp_path(Path(described["path"]), "new"))
    if entry.record:
        for index, step in local.items():
            step.clean_up(entry.make_context(index))
    record = entry.record or make_run_record(entry.run, entry.intent, _undo_run(entry, steps, local), [])
    entry.save_record(record)
    close_run(entry, record, session, after_crash=True)
    session.frontend.notify(_describe_recovery(record))


def _undo_run(entry: JournalEntry, steps: list[StepDescription], local: Mapping[int, Step]) -> RunResult:
    """Undo a crashed run's local steps, and report its external steps, which are never repeated or undone."""
    marks, result = entry.read_progress(), RunResult()
    # No step after the first unfinished external step can have started.
    reached = next((i for i in range(len(steps)) if i not in local and f"done {i}" not in marks), len(steps) - 1)
    for index, step in reversed(list(enumerate_changes(steps[: reached + 1]))):
        if f"undone {index}" in marks:
            result.undone.append(step["summary"])
        elif index in local:
            undo_local_step(local[index], entry.make_context(index, after_crash=True), result)
        elif f"undo {index}" in marks:
            result.unknown.append(f"undoing: {step['summary']}")
        elif f"done {index}" in marks:
            undo = step.get("irreversible", "undo it by hand")
            undo = f"to undo it, run {format_command(step['undo']['argv'])}" if "undo" in step else undo
            result.not_undone.append(f"{step['summary']} ({undo})")
        elif f"start {index}" in marks:
            result.unknown.append(step["summary"])
    code = "conflict" if result.conflicts else "interrupted"
    hint = "Run the command again." if not result.unknown else "Find out how far it got before you run it again."
    result.fail(Failed("The run was interrupted.", hint=hint, code=code))
    return result


def _describe_recovery(record: Json) -> str:
    opening = f"Recovered the interrupted run {record['run']} ({record['title']}):"
    if has_taken_effect(record):
        done = "been verified" if record["status"] == "verified" else "done its steps"
        return f"{opening} it had {done}, and is now finished."
    lines = [f"{opening} its file changes are undone."]
    labels = {"conflicts": "conflict", "unknown": "outcome unknown, and not repeated", "not_undone": "not undone"}
    lines += [f"  {label}: {line}" for key, label in labels.items() for line in record.get(key, [])]
    return "\n".join(lines)

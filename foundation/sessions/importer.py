"""`session import`: records the sessions whose transcripts the hosts still have."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.engine.steps.base import Check, CheckResult
from foundation.engine.steps.callback import CallbackStep
from foundation.memory.access import PERSONAL
from foundation.memory.erase import scrub_stores
from foundation.memory.search.open_indexes import OpenIndexes
from foundation.memory.store import MemoryStore
from foundation.memory.write import lock_memory, run_with_indexes
from foundation.sessions.capture import Recorder
from foundation.sessions.places import find_new_namespace
from foundation.sessions.transcripts import list_transcripts
from foundation.sessions.turns import Transcript
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.json_types import Json
from foundation.system.paths import display_path
from foundation.system.text import pluralize
from foundation.workspace.host_records import HOSTS

Written = set[tuple[MemoryStore, str, str]]


@dataclass(frozen=True)
class ImportSessions:
    name: ClassVar[str] = "session import"

    def plan(self, session: Session) -> Plan | Outcome:
        waiting, notes = run_with_indexes(session, _list_unread)
        session.report("Observe", f"transcripts with something new: {len(waiting):,}")
        results: Json = {"sessions": 0, "entries": 0}
        moves = run_with_indexes(session, _list_moves)
        if not (waiting or moves):
            return report_unchanged(" ".join(["No transcript has anything new.", *notes]), data=results)
        counts = Counter((namespace, HOSTS[one.host].title) for one, namespace in waiting.items())
        details = [f"{namespace}: {count:,} of {title}" for (namespace, title), count in sorted(counts.items())]
        written: Written = set()
        work = partial(run_with_indexes, session, partial(_import_all, list(waiting), results, written))
        summary, undo = (
            f"record {pluralize(len(waiting), 'session')}",
            "`foundation session forget` removes a record.",
        )
        check = Check({"summary": "read the records again", "expect": "each is whole"}, partial(_check, written))
        steps = [CallbackStep(summary, {"details": details}, undo, work, results)] if waiting else []
        if moves:
            summary = (
                f"move {pluralize(len(moves), 'record')} from {PERSONAL} into {', '.join(sorted({*moves.values()}))}"
            )
            move = partial(run_with_indexes, session, partial(_move_records, moves, written))
            steps.insert(0, CallbackStep(summary, {}, undo, move, results))
        title = "Import the hosts' transcripts"
        return Plan(self.name, title, session.root.path, steps, checks=[check], notes=notes, confirm=False)


def _list_unread(indexes: OpenIndexes) -> tuple[dict[Transcript, str], list[str]]:
    """Return each transcript that has something new with its namespace, and notes on those that are left out."""
    recorder, waiting, notes = Recorder(indexes), {}, Counter[str]()
    for transcript in (one for host in HOSTS for one in list_transcripts(host) if not recorder.is_current(one)):
        try:
            namespace = recorder.choose_namespace(transcript.folder)
        except FoundationError as error:
            notes[error.message] += 1
            continue
        if not namespace:
            notes["They are workers', or their projects keep no sessions."] += 1
        elif indexes.scope.can_write(namespace):
            waiting[transcript] = namespace
    return waiting, [f"Left out: {pluralize(count, 'session')}. {why}" for why, count in notes.items()]


def _list_moves(indexes: OpenIndexes) -> dict[tuple[MemoryStore, str], str]:
    """Return each record in `personal` whose folder has joined a project since, with that project."""
    scope, moves = indexes.scope, {}
    personal = scope.get_store(PERSONAL)
    for index in indexes.refresh([personal, personal.private]):
        for one in index.select("instr(more, '\"place\"') GROUP BY file"):
            if (project := find_new_namespace(one.entry, scope)) and scope.can_write(project):
                moves[one.store, one.file] = project
    return moves


def _move_records(moves: dict[tuple[MemoryStore, str], str], written: Written, indexes: OpenIndexes) -> None:
    for (store, file), project in moves.items():
        target = indexes.open(indexes.scope.get_store(project).choose_by_privacy(store.role))
        with lock_memory(indexes.scope.machine):
            target.refresh([file])
            there = {one.entry.id for one in target.select("file = ?", file)}
            entries = [
                one._replace(more={key: value for key, value in one.more.items() if key != "place"})
                for one in store.read_entries(file)
            ]
            if new := [entry for entry in entries if entry.id not in there]:
                target.append(file, new)
                written.add((target.store, file, new[-1].id))
            store.remove(file, {entry.id for entry in entries})
            indexes.open(store).refresh([file])
    scrub_stores({store for store, _ in moves}, indexes)


def _import_all(transcripts: list[Transcript], results: Json, written: Written, indexes: OpenIndexes) -> None:
    recorder = Recorder(indexes)
    for done, transcript in enumerate(transcripts, start=1):
        try:
            added = recorder.capture(transcript)
        except (FoundationError, FileNotFoundError, PermissionError) as error:
            indexes.frontend.notify(f"Left out: {display_path(transcript.file)}. {to_user_error(error).message}")
        else:
            results["sessions"] += bool(added)
            results["entries"] += added
        indexes.frontend.show_progress("Importing", done, len(transcripts))
    written |= recorder.written


def _check(written: Written) -> CheckResult:
    by_file: dict[tuple[MemoryStore, str], list[str]] = {}
    for store, file, own in written:
        by_file.setdefault((store, file), []).append(own)
    for (store, file), ids in by_file.items():
        if lost := set(ids) - {entry.id for entry in store.read_entries(file)}:
            return CheckResult(False, f"{min(lost)} is not in {store.folder / file}.")
    return CheckResult(True, f"{pluralize(len(by_file), 'record')} read back")

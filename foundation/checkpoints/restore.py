"""`checkpoint restore`: a plan that checkpoints the present, and then brings back an earlier state or a part of it.

It is made of ordinary file steps and one for refs and the index, so it has the journal, recovery and `rollback`. It
deletes newer files, which can break the build, but keeps newer refs, which harm nothing and may be another agent's.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from foundation.checkpoints.capture import capture_folder
from foundation.checkpoints.queries import find_checkpoint, read_present
from foundation.checkpoints.restore_files import plan_files
from foundation.checkpoints.restore_git import plan_repository
from foundation.checkpoints.selection import list_parents
from foundation.checkpoints.state import FolderState
from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.engine.steps.base import Step
from foundation.engine.steps.callback import PreconditionStep
from foundation.system.errors import Invalid, Refused
from foundation.system.json_types import Json
from foundation.system.paths import display_path, make_absolute, resolve_path


@dataclass(frozen=True)
class RestoreCheckpoint:
    name: ClassVar[str] = "checkpoint restore"

    checkpoint: str
    paths: Sequence[str] = ()
    missing: bool = False

    def plan(self, session: Session) -> Plan | Outcome:
        store, checkpoint = find_checkpoint(self.checkpoint, session)
        if (real := resolve_path(store.folder)) != store.folder:
            message = f"{display_path(store.folder)} is now a link to {display_path(real)}."
            raise Refused(message, hint="Move the link away, then restore again.", code="conflict")
        wanted = FolderState(store, checkpoint.tree)
        present = read_present(store, wanted)
        paths = self._choose_paths(wanted, present, session.folder)
        notes = [] if self.paths else wanted.list_exceptions(present)
        session.report("Observe", f"{len(paths)} paths of {display_path(store.folder)} differ from the checkpoint")
        files = plan_files(wanted, present, paths, notes, only_missing=self.missing)
        steps: list[Step] = [*files]
        steps += [] if self.paths else plan_repository(wanted, present, notes, only_missing=self.missing)
        if not steps:
            return report_unchanged(
                " ".join([f"That is as it was at checkpoint {checkpoint.id}.", *(f"{one}." for one in notes)])
            )
        scope, data = session.load_scope(store.folder), {"checkpoint": checkpoint.id}
        cause = {"project": scope.project, "command": f"foundation checkpoint restore {checkpoint.id}"}
        is_guarded = any(scope.path_rules.is_guarded(step.path) for step in files)
        return Plan(
            self.name,
            f"Restore {', '.join(self.paths) or display_path(store.folder)} from checkpoint {checkpoint.id}",
            scope.root.path,
            [PreconditionStep("take a checkpoint of the present", lambda: _save_present(wanted, cause, data)), *steps],
            scope,
            project=scope.project,
            needs_person="changes a file that decides what agents may do" if is_guarded else None,
            notes=notes,
            data=data,
            after_run=lambda outcome: replace(outcome, next=f"`foundation rollback {outcome.run}` undoes this."),
        )

    def _choose_paths(self, wanted: FolderState, present: FolderState, folder: Path) -> list[str]:
        """Return the differing paths that were asked for, with the folders that they need."""
        differing = wanted.list_differences(present)
        named = {_resolve_typed_path(typed, folder, wanted, present) for typed in self.paths}
        if not named or "." in named:
            return differing
        above = {parent for path in named for parent in list_parents(path) if path in wanted.entries}
        lacking = {path for path in above if path not in present.entries or present.entries[path].kind != "folder"}
        return [path for path in differing if path in lacking or named.intersection([path, *list_parents(path)])]


def _resolve_typed_path(typed: str, caller: Path, wanted: FolderState, present: FolderState) -> str:
    """Return a typed path as the checkpoint names it. From outside its folder, a path is relative to that folder."""
    top = wanted.store.folder
    path = Path(os.path.normpath(make_absolute(typed, caller if caller.is_relative_to(top) else top)))
    path = path if path.is_relative_to(top) else resolve_path(path.parent) / path.name
    if not path.is_relative_to(top):
        raise Invalid(f"{typed} is outside {display_path(top)}.", hint="A checkpoint holds only what is in its folder.")
    if (name := path.relative_to(top).as_posix()) != "." and wanted.leaves_out(name):
        why = wanted.skipped.get(name, "in an ignored folder")
        raise Refused(
            f"{typed} is not in the checkpoint, as it was {why}.", hint="Get it from a backup.", code="not_found"
        )
    if name != "." and name not in wanted.entries and name not in present.entries:
        hint = "`foundation checkpoint show ID` lists what has changed."
        raise Invalid(f"{typed} is neither in the checkpoint nor in the folder.", hint=hint, code="not_found")
    return name


def _save_present(wanted: FolderState, cause: Json, data: Json) -> str:
    store = wanted.store.renew()
    with store.hold_lock():
        data["before"] = store.add(capture_folder(store, wanted).tree, cause).id
    return f"the state before this is checkpoint {data['before']}"

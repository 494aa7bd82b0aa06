"""Plans `foundation sync`. A failure in one repository does not stop the others."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Literal

from foundation.engine.changes import Changes
from foundation.engine.conflicts import MergeOperation
from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.engine.steps.base import Check, CheckResult
from foundation.engine.steps.callback import CallbackStep
from foundation.memory.access import MemoryScope
from foundation.projects.model import resolve_remote
from foundation.sync.edits import describe_kept_edit
from foundation.sync.global_repo import GlobalSync
from foundation.sync.namespaces import NamespaceSync
from foundation.sync.remote import Remote
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.git import format_git_command, read_remote_url
from foundation.system.json_types import Json
from foundation.workspace.root import require_set_up
from foundation.workspace.settings import load_settings

_PUSHED = "A rollback does not reach the remote."


@dataclass(frozen=True)
class Sync(MergeOperation):
    """The operation that syncs GLOBAL and every namespace that has a remote."""

    name: ClassVar[str] = "sync"

    only: Literal["global", "memory"] | None = None

    def plan(self, session: Session) -> Plan | Outcome:
        root, scope = session.root, session.load_scope(session.root.path)
        require_set_up(root, session.machine)
        run = _SyncRun(session, self)
        if self.only != "memory" and (address := read_remote_url(root.global_dir)):
            run.attempt("GLOBAL", partial(run.plan_global, address))
        if self.only != "global":
            run.plan_memory()
        if not run.states:
            command = f"{format_git_command(root.global_dir)} remote add origin URL"
            hint = f"Run `{command}`, or `foundation memory remote NAMESPACE URL`."
            return report_unchanged("Nothing has a remote.", next=hint)
        session.report("Observe", f"the remotes of {', '.join(run.states)}")
        conflicts = run.global_sync.conflicts if run.global_sync else []
        sensitive = run.global_sync.sensitive_files if run.global_sync else []
        if not (run.changes.steps or conflicts):
            return run.finish_outcome(report_unchanged("Everything is in step with its remote."))
        return Plan(
            self.name,
            "Sync with the other devices",
            root.path,
            run.changes.steps,
            scope,
            [Check({"summary": "ask each remote for its head", "expect": "it has what is here"}, run.check_remotes)],
            confirm=bool(sensitive or self.keep or self.choices),
            needs_person=f"takes in changes to {', '.join(sensitive[:5])}" if sensitive else None,
            notes=run.changes.notes,
            conflicts=conflicts,
            conclude=run.finish_outcome,
        )


@dataclass
class _SyncRun:
    """The steps of one sync, and the state or the error of each repository."""

    session: Session
    sides: MergeOperation
    changes: Changes = field(default_factory=Changes)
    global_sync: GlobalSync | None = None
    namespaces: list[NamespaceSync] = field(default_factory=list)
    states: dict[str, str | FoundationError] = field(default_factory=dict)

    def attempt(self, name: str, work: Callable[[], object]) -> None:
        """Call `work` for one repository, and record its error instead of raising it."""
        self.states[name] = "in step"
        try:
            work()
        except (FoundationError, OSError) as error:
            self.states[name] = to_user_error(error)

    def plan_global(self, address: str) -> None:
        remote = Remote(self.session.root.global_dir, address, self.session)
        sync = GlobalSync(self.session, remote, lambda name: self.sides.choose_side(f"GLOBAL/{name}"), Changes())
        sync.plan()
        self.global_sync, self.changes = sync, sync.changes
        if not sync.conflicts and (sync.must_push or sync.incoming):
            self._add_step("GLOBAL", f"push GLOBAL to {address}", sync.push)

    def plan_memory(self) -> None:
        """Add a step for each namespace that needs a sync. It covers them all, as it shows the caller no entry."""
        root, settings = self.session.root, load_settings(self.session.root).sync
        scope = MemoryScope(root, self.session.machine, root.path, None)
        trusted = {resolve_remote(one, root) for one in settings.trusted}
        syncs = self.namespaces
        for name in [name for name in scope.namespaces if name not in scope.settings["mounts"]]:
            store = scope.get_store(name)
            declared = settings.remotes.get(name)
            if address := read_remote_url(store.folder) if declared is None else resolve_remote(declared, root):
                remote = Remote(store.folder, address, self.session)
                syncs.append(NamespaceSync(store, remote, address in trusted, self.sides.keep, scope, self.session))
        steps_before = len(self.changes.steps)
        for sync in syncs:
            self.attempt(f"memory/{sync.store.namespace}", partial(self._plan_namespace, sync))
        if len(syncs) > 1 and len(self.changes.steps) > steps_before:
            what = "sync again each namespace that loses an entry through what comes in for another"
            step = CallbackStep(what, {}, _PUSHED, partial(self._sync_again, syncs), is_optional=True)
            self.changes.steps.append(step)

    def _plan_namespace(self, sync: NamespaceSync) -> None:
        if sync.is_needed():
            name = f"memory/{sync.store.namespace}"
            what = f"merge and push {name} with {sync.remote.address}"
            self._add_step(name, f"{what}, and remove forgotten and private entries from its history", sync.run)

    def _sync_again(self, syncs: list[NamespaceSync]) -> None:
        """Sync again the namespaces that have changed, as a merge in one can erase or hide entries of another."""
        for sync in syncs:
            if isinstance(self.states[name := f"memory/{sync.store.namespace}"], str) and sync.has_local_changes():
                self._run_step(name, sync.run)

    def _add_step(self, name: str, what: str, work: Callable[[], None]) -> None:
        step = CallbackStep(what, {}, _PUSHED, partial(self._run_step, name, work), is_optional=True)
        self.changes.steps.append(step)

    def _run_step(self, name: str, work: Callable[[], None]) -> None:
        """Call `work` for one repository, and record that it is synced, or record and raise its error."""
        self.attempt(name, work)
        if isinstance(error := self.states[name], FoundationError):
            raise error
        self.states[name] = "synced"

    def check_remotes(self) -> CheckResult:
        """Report which repositories are in step. Each push has already asked its remote."""
        good = [name for name, state in self.states.items() if isinstance(state, str)]
        message = f"in step with their remotes: {', '.join(good) or 'none'}"
        return CheckResult(len(good) == len(self.states) or None, message)

    def finish_outcome(self, outcome: Outcome) -> Outcome:
        """Add each repository's state to the outcome, and turn it into a failure if any of them failed."""
        rows: list[Json] = []
        for name, state in self.states.items():
            about = {"status": state} if isinstance(state, str) else {"status": state.status, "error": state.describe()}
            rows.append({"name": name, **about})
        notices = [*outcome.notices, *(self.global_sync.notices if self.global_sync else ())]
        notices += [
            describe_kept_edit(own, one.store.namespace) for one in self.namespaces for own in sorted(one.kept_edits)
        ]
        outcome = replace(outcome, data={"repositories": rows}, notices=notices)
        if errors := [(name, state) for name, state in self.states.items() if isinstance(state, FoundationError)]:
            message = " ".join(f"{name}: {error.message}" for name, error in errors)
            _, first = errors[0]
            return replace(outcome, status=first.status, message=None, error=first.describe() | {"message": message})
        if self.global_sync and any(name.startswith("projects/") for name in self.global_sync.incoming):
            outcome.next = "`foundation restore` clones the folders of new projects."
        return outcome

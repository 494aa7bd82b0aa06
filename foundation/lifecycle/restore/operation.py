"""`restore`: looks at what the root and this machine have, and plans only what is missing."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from foundation.backup.keys import normalize_reference
from foundation.engine.changes import Changes
from foundation.engine.loop import run_operation
from foundation.engine.outcome import Options, Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.engine.steps.add_folder import AddFolderStep
from foundation.engine.steps.base import Check, CheckResult
from foundation.engine.steps.file import FileChange
from foundation.hosts.reconcile import Reconciliation
from foundation.identity.git.include import route_plain_git, unroute_plain_git
from foundation.identity.launchers import refresh_launchers
from foundation.lifecycle.install import describe_replaced_default, refuse_bad_place, resolve_destination
from foundation.lifecycle.migrations import migrate
from foundation.lifecycle.regenerate import write_pages
from foundation.lifecycle.restore.backup_source import is_backup_source, open_snapshot
from foundation.lifecycle.restore.clones import Clones
from foundation.lifecycle.restore.comparison import compare_with_snapshot
from foundation.lifecycle.restore.holdings import add_holdings
from foundation.lifecycle.restore.host_settings import lay_back_settings
from foundation.lifecycle.restore.missing_files import MissingFiles
from foundation.lifecycle.restore.named_files import lay_back_named_files
from foundation.lifecycle.restore.real_addresses import plan_real_addresses, record_noted_remotes
from foundation.lifecycle.restore.repair import RootRepair, make_memory_private, repair_project, restore_pinned_skills
from foundation.lifecycle.restore.report import RestoreReport
from foundation.lifecycle.restore.snapshot_plan import record_restored_backup, stage_snapshot
from foundation.lifecycle.restore.sources import find_own_place, stage_root
from foundation.lifecycle.restore.work.places import extend_to_repositories
from foundation.lifecycle.restore.work.plan import WorkPlan
from foundation.lifecycle.restore.work.rows import build_work_rows, make_secret_row
from foundation.projects.model import load_projects
from foundation.system.errors import FoundationError, Invalid, suggest
from foundation.system.paths import display_path, is_portable, make_absolute, resolve_path
from foundation.system.text import pluralize
from foundation.workspace.machine import Machine
from foundation.workspace.path_overrides import encode_path_overrides, resolve_local_path
from foundation.workspace.root import Root, encode_registry, is_set_up, read_registered_roots
from foundation.workspace.settings import load_settings


@dataclass(frozen=True)
class Restore:
    name: ClassVar[str] = "restore"

    source: str | None = None
    to: str | None = None
    paths: Mapping[str, str] = field(default_factory=dict)  # For a stored path, its folder on this machine.
    sign_in: bool = True
    key: str | None = None  # These three are for a backup.
    snapshot: str | None = None
    access: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def stage_source(self, session: Session, changes: Changes) -> Iterator[tuple[Root, MissingFiles | None]]:
        """Plan bringing the root here. Yield it and, if the source is a backup, its missing files."""
        if self.is_from_backup(session):
            root = Root(resolve_destination(self.to, session) if self.to else find_own_place(session), changes)
            refuse_bad_place(root, session)
            opened = open_snapshot(self.source or "", self.key, self.snapshot, self.access, root, session)
            with stage_snapshot(opened, root, changes) as missing:
                yield root, missing
        elif self.key or self.snapshot:
            hint = "Name its folder, s3://BUCKET/PREFIX or restic:REPOSITORY, and see that its disk is mounted."
            message = f"`{self.source or ''}` is no backup target, or holds no snapshot."
            raise Invalid(message, hint=hint, code="not_found")
        else:
            with stage_root(self.source, self.to, session, changes) as root:
                yield root, None

    def normalize_key(self, session: Session) -> "Restore":
        """Return a copy with --key validated. Do it before the request is saved, as that may be the secret itself."""
        return replace(self, key=self.key and normalize_reference(self.key, session))

    def is_from_backup(self, session: Session) -> bool:
        return self.source is not None and is_backup_source(self.source, session)

    def plan(self, session: Session) -> Plan | Outcome:
        changes, machine, clones = Changes(), session.machine, Clones(session.machine, self.sign_in)
        with self.stage_source(session, changes) as (root, missing):
            is_here, shown = is_set_up(root, machine), display_path(root.path)
            new_folders = [step.path for step in changes.steps if isinstance(step, AddFolderStep)]
            session.report("Observe", f"{shown} is {'set up on' if is_here else 'new to'} this machine")
            (repair := RootRepair(root, changes)).run()
            if migration := migrate(root, changes):
                changes.add_note(migration)
            fetches, lost_skills = restore_pinned_skills(root, changes)
            if missing:
                record_noted_remotes(missing.opened, root, changes)
            work = WorkPlan(missing.opened if missing else None, root, machine, clones)
            self._plan_relocations(root, session, changes, saved := [one.state.path for one in work.works])
            projects = [one for one in load_projects(root) if not (one.fault or one.declared.archived)]
            for project in projects:
                repair_project(project, changes)
            make_memory_private(root, changes)
            write_pages(root, changes)
            is_intact = not changes.steps
            has_scripts = missing and lay_back_named_files(missing.opened, root, changes)
            # Only on a new machine: here, a setting that is missing was deleted on purpose.
            has_settings = (not is_here and lay_back_settings(root, changes, saved)) or has_scripts
            adds_places = not is_here and bool(load_settings(root).notify)
            _plan_machine_setup(root, machine, changes)
            changes.commit(root.global_dir, "Restore", skip_secrets=True, also=repair.list_first_commit())
            work.plan(changes, probe=is_here and is_intact)
            for project in projects:
                clones.plan(work.without_own_folders(project), changes, probe=is_here and is_intact)
            plan_real_addresses(root, changes)
            changes.steps[:0] = work.build_first_steps()
            changes.steps += missing.build_last_steps() if missing else []
        report = RestoreReport(session.with_root(root.path), self.sign_in, lost_skills, clones.failures)

        def finish(outcome: Outcome) -> Outcome:
            if missing:
                repaired = {step.path for step in changes.steps if isinstance(step, FileChange)}
                report.compared = compare_with_snapshot(missing.opened, root, missing.skipped, repaired)
                report.backup = self.source or ""
                outcome = add_holdings(missing.opened, outcome)
                outcome = record_restored_backup(missing.opened, report.session, outcome)
                secrets = missing.opened.manifests[missing.opened.file].get("secrets", [])
                absent = [root.path / name for name in secrets if not os.path.lexists(root.path / name)]
                report.more_rows += [make_secret_row(display_path(file)) for file in absent]
            report.more_rows[:0] = build_work_rows(work, report.backup)
            return report.add_to_outcome(outcome)

        if not changes.steps:
            message = f"{shown} is set up as far as it can be; `foundation update` brings newer texts."
            return finish(replace(report_unchanged(message), notices=changes.notes))
        steps = pluralize(len(changes.steps), "step")
        session.report("Diagnose", f"{steps} missing; this machine's own files are kept")
        checks = [_build_folder_check(new_folders)] if new_folders else []
        checks += missing.build_checks() if missing else []
        checks += work.checks
        title, notes = f"Restore {shown}", changes.notes
        plan = Plan(
            self.name, title, root.path, changes.steps, checks=checks, observed=fetches, notes=notes, conclude=finish
        )
        if missing and missing.opened.unsigned:
            return replace(plan, needs_person="uses a snapshot that has no signature")
        if has_settings:
            return replace(plan, needs_person="changes hosts' hooks and permissions")
        return replace(plan, needs_person="says where notifications go") if adds_places else plan

    def _plan_relocations(self, root: Root, session: Session, changes: Changes, saved: list[str]) -> None:
        """Validate each --path, and plan recording where those linked folders are on this machine."""
        links = [link for project in load_projects(root) for link in project.declared.links]
        stored, to_clone = [link.path for link in links], {link.path for link in links if link.remote}
        # A backup can make these folders, and the linked ones inside them.
        to_clone |= {*saved, *(path for path in stored if any(path.startswith(f"{top}/") for top in saved))}
        stored += [path for path in saved if path not in stored]
        stored += [mount.path for mount in load_settings(root).memory.mounts.values()]
        places = {path: resolve_path(make_absolute(folder, session.folder)) for path, folder in self.paths.items()}
        # A shell may have expanded `~`.
        places = {path if path in stored else display_path(path): place for path, place in places.items()}
        places = extend_to_repositories(places, [link.path for link in links], saved)
        for path, place in places.items():
            if path not in stored:
                hint = suggest(path, stored, f"The linked folders are: {', '.join(stored) or 'none'}.")
                raise Invalid(f"Nothing links or mounts `{path}`.", hint=hint, code="not_found")
            if place.is_relative_to(root.path) or resolve_path(Path.home()).is_relative_to(place):
                hint = "Name the code's own folder."
                raise Invalid(f"{display_path(place)} is in the root, or holds your home.", hint=hint)
            if not (place.is_dir() or path in to_clone):
                message = f"{display_path(place)} is not a folder, and {path} has no remote to clone there."
                raise Invalid(message, hint="Check the path, or copy the folder there first.", code="not_found")
        if places:
            content = encode_path_overrides(root, {path: str(place) for path, place in places.items()})
            changes.write_private(session.machine.paths_file, content)


def _build_folder_check(folders: list[Path]) -> Check:
    return Check(
        {"summary": "look for each folder that was brought", "expect": "it is in its place"},
        lambda: CheckResult(all(map(Path.is_dir, folders)), f"looked for {', '.join(map(display_path, folders))}"),
    )


def _plan_machine_setup(root: Root, machine: Machine, changes: Changes) -> None:
    """Plan making this the default root, and pointing git, the launchers and the hosts at it."""
    others = [path for path in read_registered_roots(machine) if path != root.path and Root(path).exists()]
    if others[:1] == read_registered_roots(machine)[:1] != []:
        changes.add_note(describe_replaced_default(others[0]))
    changes.write_private(machine.roots_file, encode_registry([root.path, *others]))
    unroute_plain_git(machine, changes, keep=[root.path, *others])
    route_plain_git(root, machine, changes)
    refresh_launchers(root.path, machine, changes)
    Reconciliation(root, machine, changes).run()


def run_restore(operation: Restore, session: Session, options: Options) -> Outcome:
    """Run a restore, first asking a person at a terminal where another machine's linked folders are here."""
    operation = operation.normalize_key(session)
    if session.has_person and not (options.yes or operation.is_from_backup(session)):
        for path in _find_unplaced_links(operation, session):
            if answer := session.frontend.ask_text(f"Where is {path} on this machine? Enter skips it:"):
                operation = replace(operation, paths={**operation.paths, path: answer})
    return run_operation(operation, session, options)


def _find_unplaced_links(operation: Restore, session: Session) -> list[str]:
    """Return the linked folders whose paths belong to another machine, and are not found here."""
    try:
        with stage_root(operation.source, operation.to, session, Changes()) as root:
            active = [project for project in load_projects(root) if not project.declared.archived]
            stored = {link.path for project in active for link in project.declared.links} - operation.paths.keys()
            places = {path: resolve_local_path(path, root) for path in sorted(stored) if not is_portable(path)}
    except (FoundationError, OSError):
        return []  # The plan repairs or reports it.
    return [path for path, place in places.items() if place is None or not place.is_dir()]

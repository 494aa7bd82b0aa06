"""`backup target add`, `list` and `remove`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from foundation.backup import health
from foundation.backup.keys import load_backup_key
from foundation.backup.mount_points import find_mount_point, is_unplugged
from foundation.backup.places import RESTIC, S3, find_folder, is_restic_repository, replace_folder
from foundation.backup.restic.access import open_restic
from foundation.backup.restic.program import split_bucket
from foundation.backup.retention import TAR_SUFFIX
from foundation.backup.stores import load_s3_profile
from foundation.engine.changes import Changes
from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.engine.steps.callback import CallbackStep
from foundation.formats.yaml_writer import ensure_mapping, quote_if_needed, quote_strings
from foundation.system.disk import PRIVATE_FOLDER
from foundation.system.errors import Invalid, Refused, suggest
from foundation.system.json_types import drop_none_values
from foundation.system.paths import display_path, make_absolute, quote_word, resolve_path, to_stored_path
from foundation.system.secret_scan import refuse_secret
from foundation.workspace.names import check_name, find_matching_name
from foundation.workspace.path_overrides import resolve_local_path
from foundation.workspace.settings import Target, load_settings

_NEEDS_PERSON = "changes backup targets"  # Why an agent cannot confirm these plans.


def list_targets(session: Session) -> Outcome:
    """List the declared targets, with what this machine last saw at each. No target is contacted."""
    rows = [
        {"name": name}
        | one.model_dump(exclude_none=True)
        | health.load_record(session.root, session.machine, one).describe()
        for name, one in load_settings(session.root).backup.targets.items()
    ]
    step = None if rows else "There are none yet. Add one with `foundation backup target add NAME PLACE`."
    return Outcome("ok", data=rows, next=step)


@dataclass(frozen=True)
class AddTarget:
    """Declares a target. If it exists already, the options that are not given keep their values."""

    name: ClassVar[str] = "backup target add"

    target: str
    place: str
    profile: str | None = None
    trusted: bool | None = None
    off_site: bool | None = None
    keep_last: int | None = None
    keep_months: int | None = None

    def plan(self, session: Session) -> Plan | Outcome:
        root, changes, targets = session.root, Changes(), load_settings(session.root).backup.targets
        name = find_matching_name(self.target, targets) or check_name(self.target, "target")
        target = self._build_target(self._plan_place(session, changes), targets.get(name))
        if target.place.startswith(S3):
            load_s3_profile(target, root)
        elif bucket := split_bucket(target.place):
            load_s3_profile(target.model_copy(update={"place": S3 + bucket[1]}), root)
        if twin := next((one for one in targets if one != name and targets[one].place == target.place), None):
            message = f"That place is the target {twin} already."
            raise Refused(message, hint="Two copies in one place are one copy.", code="conflict")
        if target.place.startswith(RESTIC) and _may_need_repository(target, targets.get(name), session):
            changes.steps.append(_build_repository_step(target, session))
        elif target == targets.get(name) and not target.place.startswith((S3, RESTIC)):
            changes.steps += _plan_fresh_start(target, session)
        if target == targets.get(name) and not changes.steps:
            return report_unchanged(f"Target {name} is declared so already.")
        entry = {quote_if_needed(name): quote_strings(target.model_dump(exclude_none=True))}
        changes.edit_yaml(root.settings_file, lambda file: ensure_mapping(file, "backup", "targets").update(entry))
        gets = "everything, private entries too" if target.trusted else "everything but private entries"
        retention = f"The latest {target.keep_last} snapshots stay, and the last of {target.keep_months} months"
        notes = [f"From now on it gets {gets}, unasked. {retention}"]
        title, step = f"Declare backup target {name}", "Run `foundation backup create`."
        plan = session.plan_commit(self.name, title, changes, needs_person=_NEEDS_PERSON, notes=notes, next=step)
        # To change an option of a target says nothing about whether its disk is there.
        names_the_place = name not in targets or target == targets[name] or target.place != targets[name].place
        return replace(plan, after_run=partial(_record_disk, target, session)) if names_the_place else plan

    def _plan_place(self, session: Session, changes: Changes) -> str:
        """Validate the place, plan creating it if it is a folder, and return it as it will be stored."""
        refuse_secret(place := self.place, "the place")
        if place.lower().startswith(S3) and len(place) > len(S3):
            return S3 + place[len(S3) :].rstrip("/")
        if self.profile and place.startswith(RESTIC) and not split_bucket(place):
            hint = "Leave --profile out. restic finds its own way into sftp:, rclone: and the others."
            raise Invalid("Only a restic repository in S3 takes a profile.", hint=hint)
        if (typed := find_folder(place)) is None and place.startswith(RESTIC):
            return place.rstrip("/")
        if not typed:
            hint = "A store's address goes into its profile's `endpoint_url`."
            raise Invalid(f"`{place}` is no folder, no s3://BUCKET/PREFIX and no restic:REPOSITORY.", hint=hint)
        if self.profile:
            hint = "Leave --profile out, or write a bucket as s3://BUCKET/PREFIX."
            raise Invalid(f"`{place}` is a folder, which takes no profile.", hint=hint)
        folder = resolve_path(make_absolute(typed, session.folder))
        if folder.is_relative_to(session.root.path) or session.machine.owns(folder):
            hint = "Name a folder on another disk."
            raise Refused(f"{display_path(folder)} would be lost along with the root.", hint=hint)
        _refuse_other_kind(place, folder)
        changes.make_folder(folder, PRIVATE_FOLDER)
        return replace_folder(place, to_stored_path(folder, session.root.path))

    def _build_target(self, place: str, earlier: Target | None) -> Target:
        """Return the target's settings: the options that were given, over what carries over from `earlier`."""
        fields = earlier.model_dump() if earlier else {}
        # Trust was given to a place, not to a name; and a bucket's service is in its profile.
        if earlier and (earlier.place, earlier.profile) != (place, self.profile or earlier.profile):
            fields = {key: fields[key] for key in ("keep_last", "keep_months")}
        fields |= drop_none_values({key: getattr(self, key) for key in Target.model_fields}) | {"place": place}
        if fields.get("keep_last", 1) < 1 or fields.get("keep_months", 0) < 0:
            raise Invalid("A target keeps at least one snapshot.", hint="Correct --keep-last or --keep-months.")
        return Target.model_validate(
            fields | ({"off_site": True} if place.startswith(S3) or split_bucket(place) else {})
        )


def _refuse_other_kind(place: str, folder: Path) -> None:
    """Raise if a folder would hold both tar files and a restic repository, as `restore` would see only one kind."""
    has_tar_files, is_repository = any(folder.glob(f"*{TAR_SUFFIX}")), is_restic_repository(folder)
    if place.startswith(RESTIC) and has_tar_files and not is_repository:
        hint = f"Give restic a folder of its own, such as {quote_word(RESTIC + display_path(folder / 'restic'))}."
        raise Refused(f"{display_path(folder)} holds snapshots as tar files.", hint=hint, code="conflict")
    if not place.startswith(RESTIC) and is_repository and not has_tar_files:
        hint = f"Name it as {quote_word(RESTIC + display_path(folder))}."
        raise Refused(f"{display_path(folder)} is a restic repository.", hint=hint, code="conflict")


def _may_need_repository(target: Target, earlier: Target | None, session: Session) -> bool:
    """Tell whether a restic target is new, or failed the last time. Planning contacts nothing to find out."""
    is_new = not earlier or (earlier.place, earlier.profile) != (target.place, target.profile)
    record = health.load_record(session.root, session.machine, target)
    return is_new or bool(record.error or record.verify_error)


def _record_disk(target: Target, session: Session, outcome: Outcome) -> Outcome:
    """Record which disk a target's folder is on, unless that is known from its snapshots. Return the outcome."""
    root, machine = session.root, session.machine
    record = health.load_record(root, machine, target)
    folder = None if target.place.startswith((S3, RESTIC)) else resolve_local_path(target.place, root)
    if folder and not record.snapshot:
        health.save_record(root, machine, target, replace(record, mount_point=find_mount_point(folder)))
    return outcome


def _plan_fresh_start(target: Target, session: Session) -> list[CallbackStep]:
    """Return the step that lets backups go to a folder whose disk is missing, if it may be."""
    root, machine = session.root, session.machine
    folder = resolve_local_path(target.place, root)
    if folder is None or not is_unplugged(folder, health.load_record(root, machine, target), root, machine):
        return []
    what = f"use {display_path(folder)} as it is now, though it lacks the last backup and no disk is mounted there"
    forget = partial(health.save_record, root, machine, target, health.Record())
    return [CallbackStep(what, {}, "This machine forgets which snapshots it had there.", forget)]


def _build_repository_step(target: Target, session: Session) -> CallbackStep:
    restic = open_restic(target, session.root, load_backup_key(load_settings(session.root).backup, session))
    what = f"open {target.place} with the backup key, or create it if there is none"
    return CallbackStep(what, {}, "A new repository stays, empty.", restic.create_repository)


@dataclass(frozen=True)
class RemoveTarget:
    name: ClassVar[str] = "backup target remove"

    target: str

    def plan(self, session: Session) -> Plan:
        root, changes, targets = session.root, Changes(), load_settings(session.root).backup.targets
        if (name := find_matching_name(self.target, targets)) is None:
            hint = suggest(self.target, targets, "`foundation backup target list` shows them.")
            raise Invalid(f"There is no target `{self.target}`.", hint=hint, code="not_found")
        changes.edit_yaml(root.settings_file, lambda file: file["backup"]["targets"].pop(name))
        title, step = f"Remove backup target {name}", "Its snapshots stay where they are."
        return session.plan_commit(self.name, title, changes, needs_person=_NEEDS_PERSON, next=step)

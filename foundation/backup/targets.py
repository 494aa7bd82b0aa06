"""`backup target add`, `list` and `remove`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from foundation.backup.stores import S3, s3_profile
from foundation.loop.changes import Changes
from foundation.loop.outcome import Outcome, nothing_to_do
from foundation.loop.plan import Plan
from foundation.loop.session import Session
from foundation.workspace.disk import PRIVATE_FOLDER
from foundation.workspace.errors import Invalid, Refused, suggest
from foundation.workspace.names import checked_name, matching_name
from foundation.workspace.paths import absolute, portable, real, shown
from foundation.workspace.secret_shapes import refuse_secret
from foundation.workspace.settings import Target, load_settings
from foundation.workspace.yaml_writer import quoted_if_needed, section_of, strict


@dataclass(frozen=True)
class SetTarget:
    name: ClassVar[str] = "backup target"

    target: str
    place: str | None  # None removes it.
    profile: str | None = None
    trusted: bool = False
    off_site: bool = False
    keep: int = 14
    keep_months: int = 6

    def plan(self, session: Session) -> Plan | Outcome:
        root, changes, targets = session.root, Changes(), load_settings(session.root).backup.targets
        name = matching_name(self.target, targets) or checked_name(self.target, "target")
        if self.place is None and name not in targets:
            raise Invalid(
                f"There is no target `{name}`.",
                hint=suggest(name, targets, "`foundation status` names them."),
                code="not_found",
            )
        target = self._target(self.place, session, changes) if self.place is not None else None
        if target and (
            twin := next((one for one in targets if one != name and targets[one].place == target.place), None)
        ):
            raise Refused(
                f"That place is the target {twin} already.",
                hint="Two copies in one place are one copy.",
                code="conflict",
            )
        if target == targets.get(name) and not changes.steps:
            return nothing_to_do(f"Target {name} is declared so already.")

        def edit(file: Any) -> None:
            if target:
                section_of(file, "backup", "targets")[quoted_if_needed(name)] = strict(
                    target.model_dump(exclude_none=True)
                )
            else:
                del file["backup"]["targets"][name]

        changes.edit_yaml(root.settings_file, edit)
        session.settle(changes, title := f"{'Declare' if target else 'Remove'} backup target {name}")
        gets = "everything, private entries too" if self.trusted else "everything but private entries"
        note = (
            f"From now on it gets {gets}, unasked. "
            f"The latest {self.keep} snapshots stay, and the last of {self.keep_months} months"
        )
        step = "Run `foundation backup create`." if target else "Its snapshots stay where they are."
        return Plan(
            self.name,
            title,
            root.path,
            changes.steps,
            session.scope(root.path),
            needs_person="changes backup targets",
            notes=[note] if target else [],
            next=step,
        )

    def _target(self, place: str, session: Session, changes: Changes) -> Target:
        refuse_secret(place, "the place")
        if self.keep < 1 or self.keep_months < 0:
            raise Invalid("A target keeps at least one snapshot.", hint="Correct --keep or --keep-months.")
        fields = {"profile": self.profile, "trusted": self.trusted, "keep": self.keep, "keep_months": self.keep_months}
        if place.lower().startswith(S3) and len(place) > len(S3):
            target = Target.model_validate(fields | {"place": S3 + place[len(S3) :].rstrip("/"), "off_site": True})
            s3_profile(target, session.root)
            return target
        folder = real(absolute(place, session.folder))
        if "://" in place or self.profile or not place:
            raise Invalid(
                f"`{place}` is no folder that needs no profile, and no s3://BUCKET/PREFIX.",
                hint="A store's address goes into its profile's `endpoint_url`.",
            )
        if folder.is_relative_to(session.root.path) or session.machine.owns(folder):
            raise Refused(f"{shown(folder)} would be lost along with the root.", hint="Name a folder on another disk.")
        changes.folder(folder, PRIVATE_FOLDER)
        return Target.model_validate(fields | {"place": portable(folder, session.root.path), "off_site": self.off_site})

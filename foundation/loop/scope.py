"""Where an operation happens: the root, the project, and the policy that holds there."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from foundation.gate.places import Places
from foundation.gate.policy import Policy
from foundation.workspace.errors import Refused
from foundation.workspace.paths import quoted, real
from foundation.workspace.root import Root


@dataclass(frozen=True)
class Scope:
    root: Root
    folder: Path
    project: str | None
    archived: bool
    places: Places
    policy: Policy
    premises: Mapping[Path, str | None]  # The files that all this was read from.

    @property
    def project_folder(self) -> Path | None:
        return real(self.root.path / self.project) if self.project else None

    def require_active(self) -> None:
        if self.archived:
            hint = f"`foundation project archive {quoted(self.project)} --reopen` brings it back."
            raise Refused(f"Project {self.project} is archived.", hint=hint, code="archived")

    def require_valid_policy(self) -> None:
        if fault := self.policy.fault:
            raise Refused(
                f"The policy cannot be used, so only reads are allowed. {fault.message}",
                hint=f"{fault.hint} `foundation doctor` shows how to get the last committed policy back.",
                code="invalid_policy",
            )

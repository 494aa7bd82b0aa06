"""A plan, its hash, and the operations that make plans."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, cast

from foundation.engine.outcome import Outcome
from foundation.engine.scope import Scope
from foundation.engine.session import Session
from foundation.engine.steps.base import Check, Step
from foundation.policy.plan_description import PlanDescription, ProbeDescription
from foundation.policy.risk import Risk
from foundation.system.disk import hash_file, hash_json
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import display_path
from foundation.system.tree import hash_tree

ID_LENGTH = 8


@dataclass(frozen=True)
class Plan:
    """What an operation will do, and how the engine is to confirm, report and undo it."""

    operation: str
    title: str
    root: Path
    steps: Sequence[Step]
    scope: Scope | None = None  # None only if there is no root yet.
    checks: Sequence[Check] = ()
    _: KW_ONLY
    # These, like the fields above, go into the description, and so into the hash.
    project: str | None = None  # The project whose history the run joins. None means GLOBAL.
    request: Json = field(default_factory=dict)  # The operation's own keys, such as a skill's inputs.
    observed: Sequence[Json] = ()
    dependencies: Mapping[Path, str | None] = field(default_factory=dict)  # Hashes of files that it only reads.
    needs_person: str | None = None  # Why an agent may not confirm it.
    grant: Json | None = None  # What a grant must name to cover it. None if no grant can.
    conflicts: Sequence[Json] = ()  # A plan that has any is shown, and then refused.
    notes: Sequence[str] = ()
    summary: Sequence[str] = ()  # Lines that a person is shown in place of the steps inside the root.
    # Before the run.
    confirm: bool = True  # Whether it needs confirming even at L1.
    saved_arguments: Json = field(default_factory=dict)  # What `apply` needs besides the typed arguments.
    prompt_before_run: Callable[[Session], None] | None = None  # Asks for a secret, before the lock is taken.
    # The outcome.
    data: Json = field(default_factory=dict)
    unverified: Sequence[str] = ()
    next: str | None = None
    # Completes a successful outcome before it is logged. It may turn it into a failure, which undoes nothing.
    conclude: Callable[[Outcome], Outcome] | None = None
    after_run: Callable[[Outcome], Outcome] | None = None  # Amends a successful outcome once it is logged.
    # Undoing.
    check_undo: Callable[[], list[str]] = list  # Lists what is unverified after a failed run's undo commands.
    variables: Json = field(default_factory=dict)  # For the checks' expressions, which a rollback evaluates again.
    default_rollback_target: bool = True  # Whether `rollback` may pick it when no run is named.

    @cached_property
    def risk(self) -> Risk:
        return max([Risk.L0, *(step.risk for step in self.steps), *(check.risk for check in self.checks)])

    @property
    def hash(self) -> str:
        return self.description["hash"]

    @property
    def id(self) -> str:
        return self.hash[:ID_LENGTH]

    @property
    def is_local(self) -> bool:
        """Whether it can be planned again without running a child process."""
        return not self.observed and all(step.is_local for step in self.steps)

    @cached_property
    def description(self) -> PlanDescription:
        """The plan as JSON. The same data is hashed and shown, so the two cannot differ."""
        steps, checks = [step.describe() for step in self.steps], [check.description for check in self.checks]
        undos = [step["undo"] for step in steps if "undo" in step]
        commands = [*cast(Sequence[ProbeDescription], self.observed), *steps, *undos, *checks]
        commands += [command for step in steps for command in step.get("commands", [])]
        identities = {identity["profile"]: identity for command in commands for identity in command.get("as", [])}
        task = self.scope.worker.task if self.scope and self.scope.worker else None
        content = {
            "operation": self.operation,
            "title": self.title,
            "risk": self.risk.label,
            "root": str(self.root),
            "project": self.project,
            "task": task and {"id": task.id, "name": task.name, "grants": list(task.limits.grants)},
            **self.request,
            "policy": self.scope.policy.digest if self.scope else None,
            "premises": {str(path): digest for path, digest in self._all_dependencies.items()},
            "observed": list(self.observed) or None,
            "identities": list(identities.values()) or None,
            "steps": steps,
            "conflicts": list(self.conflicts) or None,
            "verify": checks or None,
            "grant": self.grant,
            "needs_person": self.needs_person,
            "notes": list(self.notes) or None,
            "summary": list(self.summary) or None,
        }
        content = drop_none_values(content)
        digest = hash_json(content)
        return cast(PlanDescription, {"id": digest[:ID_LENGTH], "hash": digest, **content})

    @property
    def _all_dependencies(self) -> dict[Path, str | None]:
        return {**(self.scope.dependencies if self.scope else {}), **self.dependencies}

    def find_differences(self) -> list[str]:
        """List what has changed on disk since the plan was made."""
        hashes = self._all_dependencies
        changed = [f"{display_path(path)} changed" for path, old in hashes.items() if hash_path(path) != old]
        return changed + [difference for step in self.steps if (difference := step.recheck())]


def get_task_id(description: PlanDescription) -> str | None:
    """Return the id of the task whose worker asked for the plan, if any."""
    return description["task"]["id"] if "task" in description else None


def is_intact(description: PlanDescription) -> bool:
    """Return whether a plan's description still matches its hash."""
    content = {key: value for key, value in description.items() if key not in ("id", "hash")}
    return hash_json(content) == description.get("hash")


def hash_path(path: Path) -> str | None:
    """Return the hash of a file or folder, or None if it is missing or unreadable."""
    try:
        return hash_tree(path) if path.is_dir() else hash_file(path) if path.is_file() else None
    except OSError:
        return None


class Operation(Protocol):
    """A user's request. It is a dataclass of JSON values, so that it can be saved and planned again."""

    name: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def plan(self, session: Session) -> Plan | Outcome:
        """Return the plan for this request, or an outcome if there is nothing to run. Change nothing."""

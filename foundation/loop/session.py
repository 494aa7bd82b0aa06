"""One command's surroundings: who is calling, from where, and through which door."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from foundation.loop.outcome import Json
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root, find_root

if TYPE_CHECKING:
    from foundation.loop.scope import Scope

Phase = Literal["Observe", "Diagnose", "Plan", "Confirm", "Act", "Verify", "Record"]


class Door:
    """How the loop reaches whoever called it. This one has nobody behind it; the others override what they can do."""

    can_ask = False

    def phase(self, phase: Phase, text: str) -> None:
        """A phase is passing."""

    def notice(self, text: str) -> None:
        """Something that the caller should know, though they did not ask."""

    def show(self, plan: Json) -> None:
        """The plan, exactly as it was hashed."""

    def ask(self, question: str) -> bool:
        return False

    def ask_secret(self, prompt: str) -> str:
        return ""


@dataclass
class Session:
    door: Door
    folder: Path
    agent: str | None
    root_option: str | None
    find_scope: Callable[["Session", Path], "Scope"]
    machine: Machine = field(default_factory=Machine)
    phases: list[Json] = field(default_factory=list)

    @cached_property
    def root(self) -> Root:
        return find_root(self.root_option, self.folder, self.machine)

    @property
    def has_person(self) -> bool:
        return self.door.can_ask and not self.agent

    def scope(self, folder: Path | None = None) -> "Scope":
        """The project and the policy that hold in a folder, read afresh."""
        return self.find_scope(self, folder or self.folder)

    def report(self, phase: Phase, text: str) -> None:
        self.phases.append({"phase": phase, "text": text})
        self.door.phase(phase, text)

    def in_root(self, root: Path) -> "Session":
        return replace(self, root_option=str(root))

    def silenced(self) -> "Session":
        return replace(self, door=Door(), phases=[])

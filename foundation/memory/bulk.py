"""The step for work on many entries. It keeps nothing in the journal, and its description holds no entry's text."""

from collections.abc import Callable
from dataclasses import dataclass, field

from foundation.gate.risk import Risk
from foundation.loop.outcome import Json
from foundation.loop.step import Slot, Step


@dataclass(frozen=True)
class MemoryStep(Step):
    kind = "memory"
    is_local = False

    what: str
    details: Json
    why_no_undo: str
    work: Callable[[], object] = field(compare=False, repr=False)
    risk: Risk = Risk.L1

    @property
    def summary(self) -> str:
        return self.what

    @property
    def irreversible(self) -> str:
        return self.why_no_undo

    def describe(self) -> Json:
        return super().describe() | self.details | {"irreversible": self.irreversible}

    def act(self, slot: Slot) -> None:
        self.work()

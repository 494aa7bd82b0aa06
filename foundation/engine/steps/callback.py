"""Steps that call a function, for work that the journal must not or cannot hold, such as memory's text."""

from collections.abc import Callable
from dataclasses import dataclass, field

from foundation.engine.steps.base import CheckResult, Step, StepContext
from foundation.policy.risk import Risk
from foundation.system.json_types import Json


@dataclass(frozen=True)
class CallbackStep(Step):
    kind = "work"
    is_local = False

    summary: str
    details: Json
    # Why `rollback` leaves it alone. If another command takes it back, begin with that: it is shown as the way to undo.
    irreversible: str = field()  # Without field(), it would inherit None as its default.
    work: Callable[[], object] = field(compare=False, repr=False)
    results: Json = field(default_factory=dict, compare=False)  # `work` fills this in, even if it then fails.
    is_optional: bool = False
    risk: Risk = Risk.L1

    def describe_effect(self) -> Json:
        return self.details

    def act(self, context: StepContext) -> None:
        self.work()

    def get_result(self) -> Json:
        return self.results


@dataclass(frozen=True)
class PreconditionStep(Step):
    """A check that must pass before the later steps start. It changes nothing, so there is nothing to undo."""

    kind = "inspection"
    read_only = True
    is_local = False

    summary: str
    inspect: Callable[[], str | None] = field(compare=False, repr=False)  # Raises, or says what it saw.
    seen: list[str] = field(default_factory=list, compare=False)
    risk: Risk = Risk.L1

    def act(self, context: StepContext) -> None:
        self.seen.extend(filter(None, [self.inspect()]))

    def verify(self, context: StepContext) -> CheckResult | None:
        return CheckResult(True, self.seen[0]) if self.seen else None

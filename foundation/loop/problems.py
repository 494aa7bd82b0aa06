"""What `doctor` and `skill check` find: each problem with its cure."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from foundation.loop.outcome import Outcome
from foundation.workspace.errors import BadFile, FoundationError, explain
from foundation.workspace.plain import without_none
from foundation.workspace.text import counted

Severity = Literal["fault", "warning"]


class Problem(NamedTuple):
    level: Severity
    code: str
    message: str
    fix: str
    file: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, error: FoundationError | OSError, level: Severity = "fault") -> "Problem":
        error = explain(error)
        where = (error.file, error.line) if isinstance(error, BadFile) else ()
        return cls(level, error.code, error.message, error.hint, *where)


def verdict(problems: Sequence[Problem], checked: str, failure: type[FoundationError]) -> Outcome:
    """Warnings alone do not fail a check."""
    problems = sorted(problems, key=lambda problem: problem.level != "fault")
    faults = [problem for problem in problems if problem.level == "fault"]
    data = {"findings": [without_none(problem._asdict()) for problem in problems]}
    summary = f"{checked}: {counted(len(faults), 'fault')}, {counted(len(problems) - len(faults), 'warning')}."
    if not faults:
        return Outcome("ok", summary if problems else f"{checked}: all is well.", data=data)
    first = failure(faults[0].message, hint=faults[0].fix, code=faults[0].code)
    return Outcome(first.status, summary, data=data, error=first.describe())

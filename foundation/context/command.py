"""`context`."""

from foundation.context.briefing import briefing
from foundation.context.budget import SMALLEST, tokens
from foundation.context.facts import Facts
from foundation.loop.outcome import Outcome, without_none
from foundation.loop.session import Session
from foundation.workspace.errors import Invalid


def context(session: Session, budget: int) -> Outcome:
    if budget < SMALLEST:
        raise Invalid(f"A budget of {budget} tokens is too small.", hint=f"Give at least {SMALLEST}.")
    scope = session.scope()  # Unlike a hook, this stops at a broken file.
    text, omissions = briefing(Facts(scope.root, session.machine, save=False), scope.folder, budget)
    left_out = [omission._asdict() for omission in omissions]
    data = {"text": text, "tokens": tokens(text), "budget": budget, "project": scope.project, "left_out": left_out}
    return Outcome("ok", data=without_none(data))

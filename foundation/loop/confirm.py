"""The Confirm phase: who or what allows a plan."""

from typing import NamedTuple

from foundation.gate.approvals import Approvals, person
from foundation.gate.grants import Grants
from foundation.gate.passphrase import Passphrase
from foundation.gate.risk import Risk
from foundation.loop.plan import Plan
from foundation.loop.session import Session
from foundation.workspace import clock
from foundation.workspace.errors import Refused
from foundation.workspace.plain import Json


class Consent(NamedTuple):
    allowed_by: str
    is_approval: bool = False  # It is stored, and must be used up before acting.
    took_time: bool = False
    is_grant: bool = False


def needs_person(plan: Plan, session: Session) -> bool:
    return plan.risk >= Risk.L2 or bool(plan.needs_person and session.agent)


def confirm(plan: Plan, session: Session, *, yes: bool) -> Consent | None:
    """None means that the plan must wait."""
    answer = Approvals(session.machine).answer_to(plan.hash)
    if not (answer or plan.confirm or needs_person(plan, session)):
        return Consent(f"the policy ({plan.risk.label} needs no approval)")
    if answer and answer.verdict == "approved":
        return Consent(f"{answer.by}, who approved it at {clock.local_time(answer.at)}", is_approval=True)
    if not answer and (grant := Grants(session.machine).covering(plan.description)):
        return Consent(f"grant {grant.id}, which {grant.by} gave at {clock.local_time(grant.at)}", is_grant=True)
    if yes and not answer and not needs_person(plan, session):
        return Consent("--yes")
    if session.has_person:
        if not ask_person(plan.description, session, "Go ahead?"):
            raise Refused(
                "You declined the plan. Nothing was changed.", hint="Run it again to be asked again.", code="declined"
            )
        return Consent(f"{person()}, {session.door.place}", took_time=True)
    if answer:
        raise Refused(
            f"{answer.by} denied plan {plan.id} at {clock.local_time(answer.at)}.",
            hint=f"Ask what they want instead. They can change their mind with `foundation approve {plan.id}`.",
            code="denied",
        )
    return None


def ask_person(plan: Json, session: Session, question: str) -> bool:
    """Put a plan that has been shown to the person; L3 also takes the passphrase."""
    passphrase = Passphrase(session.machine) if plan["risk"] == Risk.L3.label else None
    if passphrase:
        passphrase.require()
    if not session.door.ask(question):
        return False
    if passphrase:
        passphrase.check(session.door.ask_secret("Passphrase"))
    return True

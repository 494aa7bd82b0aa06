"""What only a person does: approving a saved plan and setting the passphrase. Anyone may deny."""

from foundation.gate.approvals import Approvals, person
from foundation.gate.caller import refuse_agent
from foundation.gate.passphrase import Passphrase
from foundation.loop.audit import AuditLog
from foundation.loop.confirm import ask_person
from foundation.loop.engine import plan_event
from foundation.loop.outcome import Outcome, nothing_to_do
from foundation.loop.saved import SavedPlan, SavedPlans
from foundation.loop.session import Session
from foundation.workspace import clock
from foundation.workspace.errors import Invalid, Refused


def require_person(session: Session, command: str) -> None:
    refuse_agent(session.agent, command)
    if not session.door.can_ask:
        hint = f"Run `foundation {command}` in a terminal, without --json. No flag or pipe stands in for a person."
        raise Refused(f"`foundation {command}` needs a person at a terminal.", hint=hint)


def approve(reference: str | None, session: Session) -> Outcome:
    """Put one plan to the person or, without a reference, each waiting plan in turn."""
    require_person(session, "approve")
    plans = SavedPlans(session.machine)
    references = [reference] if reference else [saved.plan["id"] for saved in plans.waiting()]
    if not references:
        return nothing_to_do("No plan is waiting.")
    approved = [saved.plan["id"] for saved in map(plans.get, references) if _approve(saved, session)]
    if not approved:
        hint = f"It keeps waiting. `foundation deny {references[0]}` turns it down."
        raise Refused("Nothing was approved.", hint=hint, code="declined")
    commands = ", ".join(f"`foundation apply {plan_id}`" for plan_id in approved)
    message = f"Approved {', '.join(approved)} for one run within the next hour."
    return Outcome("ok", message, data={"approved": approved}, next=f"{commands}, or the same command again, runs it.")


def _approve(saved: SavedPlan, session: Session) -> bool:
    _refuse_applied(saved)
    session.door.notice(f"Plan {saved.plan['id']} was asked for by {saved.caller} at {clock.local_time(saved.at)}.")
    session.door.show(saved.plan)
    if not ask_person(saved.plan, session, "Approve this plan?"):
        return False
    with session.machine.locked():
        # It may have run, on another approval, while the question stood open.
        _refuse_applied(SavedPlans(session.machine).get(saved.plan["hash"]))
        AuditLog(session.machine).append(plan_event("approved", saved.plan) | {"by": person()})
        Approvals(session.machine).give(saved.plan["hash"], "approved", person())
    return True


def deny(reference: str, session: Session) -> Outcome:
    """Turn a plan down, which also revokes an approval that has not been used."""
    plans, by = SavedPlans(session.machine), session.agent or person()
    with session.machine.locked():
        saved = plans.get(reference)
        _refuse_applied(saved)
        Approvals(session.machine).give(saved.plan["hash"], "denied", by)
        plans.mark(saved.plan["id"], "denied")
        AuditLog(session.machine).append(plan_event("denied", saved.plan) | {"by": by})
    return Outcome("ok", f"Denied {saved.plan['id']}. It will not run.", data={"denied": saved.plan["id"]})


def _refuse_applied(saved: SavedPlan) -> None:
    if saved.status == "applied":
        hint = f"`foundation log {saved.run}` shows how it went."
        raise Refused(f"Plan {saved.plan['id']} has already run, as {saved.run}.", hint=hint, code="stale_plan")


def set_passphrase(session: Session) -> Outcome:
    require_person(session, "passphrase")
    passphrase = Passphrase(session.machine)
    if passphrase.is_set():
        passphrase.check(session.door.ask_secret("Current passphrase"))
    phrase = session.door.ask_secret("New passphrase")
    if session.door.ask_secret("Repeat the passphrase") != phrase:
        raise Invalid("The two passphrases differ. Nothing was changed.", hint="Run `foundation passphrase` again.")
    passphrase.set(phrase)
    AuditLog(session.machine).append(
        {"event": "passphrase", "status": "ok", "title": "Set the passphrase", "by": person()}
    )
    return Outcome("ok", "The passphrase is set. Every L3 approval will ask for it.")

"""Asks the person to approve a plan in their host's own form, and records the answer."""

from dataclasses import replace
from typing import Any

from mcp.server.mcpserver import Context, Elicit, ElicitationResult
from pydantic import BaseModel, ConfigDict

from foundation.engine.approval import approve_in_form, deny
from foundation.engine.outcome import Outcome
from foundation.engine.question_text import write_form_text
from foundation.engine.session import Session

# Codex starts on the first choice, so a careless Enter decides nothing.
_CHOICES = _LATER, _YES, _NO = "Not now", "Yes, go ahead", "No, do not do this"
_REQUIRED_CHOICE: dict[str, Any] = {
    "properties": {"answer": {"type": "string", "title": "Go ahead?", "enum": list(_CHOICES)}},
    "required": ["answer"],
}


class Approval(BaseModel):
    # Some hosts accept a form by themselves, but then send it empty. That must parse, and is no answer.
    model_config = ConfigDict(json_schema_extra=_REQUIRED_CHOICE)

    answer: str | None = None


def ask_in_form(outcome: Outcome, context: Context[Any, Any]) -> Elicit[Approval] | None:
    """Return the form for a waiting L2 plan, if the host has forms.

    The SDK takes an answer only for the very question that was asked, so the schema's title, which hosts do not show,
    names the plan and its wait.
    """
    forms = context.client_capabilities.elicitation if context.client_capabilities else None
    has_forms = forms is not None and (forms.form or not forms.url)
    if has_forms and outcome.status == "waiting" and outcome.plan and outcome.plan["risk"] == "L2":
        title = f"{outcome.plan['hash']} {outcome.waiting_since}"

        class ApprovalOfThisWait(Approval):
            model_config = ConfigDict(title=title)

        return Elicit(write_form_text(outcome.plan), ApprovalOfThisWait)
    return None


def record_form_answer(outcome: Outcome, answer: ElicitationResult[Approval], session: Session) -> bool:
    """Approve or deny the waiting plan as the form says, and return whether it says either.

    A host may decline or cancel a form that nobody saw, so that is no answer, and the plan goes on waiting.
    """
    form = getattr(answer, "data", None)
    if not (isinstance(form, Approval) and form.answer in (_YES, _NO) and outcome.plan):
        return False
    if form.answer == _YES:
        approve_in_form(outcome.plan["hash"], outcome.waiting_since, session)
    else:
        deny(outcome.plan["hash"], replace(session, agent=None))  # The person said no, not the agent that called.
    return True

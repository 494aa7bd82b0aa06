"""The requests of the view of reminders and routines."""

import datetime

from foundation.dashboard.api.request import ApiRequest, Handlers
from foundation.dashboard.markdown import parse_markdown
from foundation.engine.loop import run_operation
from foundation.engine.outcome import Options, Outcome
from foundation.engine.session import Session
from foundation.routines.cron import Repeat, build_cron
from foundation.routines.queries import describe_routines
from foundation.routines.remind import set_reminder, set_repeating_reminder
from foundation.routines.remove import RemoveRoutine, remove_reminder


class Request(ApiRequest):
    text: str = ""
    private: bool = False
    repeat: Repeat | None = None
    date: str = ""
    day: int = 1
    time: datetime.time = datetime.time(9)


def _read_routines(_: Request, session: Session) -> Outcome:
    outcome = describe_routines(session)
    for item in outcome.data["items"]:
        item["report"] = parse_markdown(item["report"])
    return outcome


def _add_reminder(asked: Request, session: Session) -> Outcome:
    if not asked.repeat:
        return set_reminder(asked.text, f"{asked.date}T{asked.time:%H:%M}", session, Options(), private=asked.private)
    cron = build_cron(asked.repeat, asked.time.hour, asked.time.minute, asked.day)
    return set_repeating_reminder(None, cron, asked.text, session, Options(), private=asked.private)


READS: Handlers[Request] = {"routines": _read_routines}
ACTIONS: Handlers[Request] = {
    "add-reminder": _add_reminder,
    "remove-reminder": lambda asked, session: remove_reminder(asked.id, session),
    "remove-routine": lambda asked, session: run_operation(RemoveRoutine(asked.id), session, asked.options),
}

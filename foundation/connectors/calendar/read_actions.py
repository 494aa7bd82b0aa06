"""The actions that only read events. They serve any connector that can fetch those of a range."""

import re
from abc import ABC
from collections.abc import Callable
from datetime import datetime

from foundation.connectors import Call, Invalid, Read, Refused, takes
from foundation.connectors.calendar.times import DAY, Clock, Moment
from foundation.connectors.inputs import SPAN, TITLE, WHEN
from foundation.system.json_types import Json

MAX_RANGE = 370 * DAY

_BARE_KEYS = ("start", "end", "all_day", "shows_as", "problem")


class EventRead(Read, ABC):
    """The base of these actions. `fetch` takes a call, a start, an end, and whether to add the other calendars."""

    def __init__(self, fetch: Callable[[Call, Moment, Moment, bool], list[Json]]) -> None:
        self._fetch = fetch

    def list_events(self, call: Call, start: Moment, end: Moment, *, with_others: bool) -> list[Json]:
        """Return the events in order, and then those that cannot be read."""
        clock, events = Clock.from_call(call), self._fetch(call, start, end, with_others)
        readable = [one for one in events if "problem" not in one]
        readable.sort(
            key=lambda one: (
                clock.to_utc(datetime.fromisoformat(one["start"])),
                not one["all_day"],
                one.get("title", ""),
            )
        )
        return readable + [one for one in events if "problem" in one]


class List(EventRead):
    """The events of a day (today by default), or from start to end, with repeats expanded."""

    inputs = takes(
        day=WHEN,
        **SPAN,
        brief={"type": "boolean", "description": "Leave out places and descriptions."},
        others={"type": "boolean", "description": "Add the bare times of the account's other calendars."},
    )

    def read(self, call: Call) -> list[Json]:
        given, clock = call.inputs, Clock.from_call(call)
        if "day" in given and given.keys() & {"start", "end"}:
            raise Invalid("A list is of a day or of a range.", hint="Give `day`, or `start` and `end`.")
        start, end = clock.parse_span(given.get("day") or given.get("start") or "today", given.get("end"), DAY)
        if clock.to_utc(end) - clock.to_utc(start) > MAX_RANGE:
            raise Invalid("That range is longer than a year.", hint="Ask for a year at a time.")
        if given.get("others") and call.agent and call.project:
            raise Refused(f"An agent in project {call.project} sees its calendar alone.", hint="Leave `others` out.")
        events = self.list_events(call, start, end, with_others=given.get("others", False))
        left_out = ("location", "description") if given.get("brief") else ()
        return [{key: one[key] for key in one if key not in left_out} for one in events]


class Propose(EventRead):
    """Time blocks for tasks, around a day's events and the person's preferences. Not for an agent in a project."""

    inputs = takes(
        day={"type": "string", "default": "today"},
        tasks={"type": "array", "items": TITLE, "default": [], "description": "TITLE or TITLE=LENGTH, in order."},
        hours={"type": "string", "description": "In place of the working hours, such as 14:00-18:00."},
        language={"enum": ["en", "zh"], "default": "en"},
    )

    def read(self, call: Call) -> Json:
        from foundation.connectors.day.proposal import propose_blocks

        return propose_blocks(call, lambda span: self.list_events(call, *span, with_others=True))


def strip_event(event: Json, calendar: str) -> Json:
    """Return when the person is busy, but not with what, for an event of a calendar that the profile does not name.

    Its times are still needed, as a time block must not overlap it.
    """
    return {key: event[key] for key in _BARE_KEYS if key in event} | {"calendar": calendar}


def is_ignored(call: Call, *names: str) -> bool:
    """Return whether the profile's `ignore` covers the calendar that goes by these names."""
    ignored = {name.strip().casefold() for name in re.split("[,，、]", call.settings["ignore"])}
    return not ignored.isdisjoint({"*", *map(str.casefold, names)})

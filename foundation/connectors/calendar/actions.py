"""The actions that list, add, move and delete events. The libraries are slow to load, so only a call loads them."""

import itertools
import sys
from abc import ABC
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from foundation.connectors import Call, Change, Connector, Done, Effect, Failed, Invalid, Refused, network, takes
from foundation.connectors.calendar.read_actions import List, Propose, strip_event
from foundation.connectors.calendar.times import DAY, USUAL_LENGTH, USUAL_LENGTH_NOTE, Clock, Moment
from foundation.connectors.inputs import NEW_EVENT, SPAN, ZONE
from foundation.system.disk import hash_json
from foundation.system.json_types import Json
from foundation.system.paths import quote_word

if TYPE_CHECKING:
    from foundation.connectors.calendar.items import CalendarItem
    from foundation.connectors.calendar.server import Server, StoredItem

_ID = {"type": "string", "description": "As caldav.list gives it."}


def _connect(call: Call) -> "Server":
    try:
        from foundation.connectors.calendar.server import Server
    except ImportError:
        message = "Calendars need the [calendar] extra, which is not installed."
        hint = "In foundation's clone, run `python scripts/bootstrap.py install --extras calendar`, "
        hint += "or give pipx or uv '.[calendar]'. "
        hint += f"This foundation runs on {quote_word(sys.executable)}."
        raise Refused(message, hint=hint, code="missing_tool") from None
    return Server(call)


def _parse_item(text: str) -> "CalendarItem":
    from foundation.connectors.calendar.items import CalendarItem

    return CalendarItem(text)


def _fetch_events(call: Call, start: Moment, end: Moment, with_others: bool) -> list[Json]:
    clock, server = Clock.from_call(call), _connect(call)
    events = _read_calendar(server, server.calendar, start, end, clock)
    for calendar, name in server.list_other_calendars().items() if with_others else ():
        try:
            others = _read_calendar(server, calendar, start, end, clock)
        except (Failed, Refused) as error:
            others = [{"problem": error.message}]
        events += [strip_event(one, name) for one in others]
    return events


def _read_calendar(server: "Server", calendar: str, start: Moment, end: Moment, clock: Clock) -> list[Json]:
    events: list[Json] = []
    for text in server.search(calendar, clock.to_utc(start) - DAY, clock.to_utc(end) + DAY):
        try:
            item = _parse_item(text)
            events += [item.describe_event(one, clock) for one in item.list_occurrences(start, end, clock)]
        except (ValueError, TypeError, KeyError) as error:  # Report a bad item, and still list the others.
            events.append({"title": "An event that cannot be read", "problem": str(error)})
    return events


class EventChange(Change, ABC):
    """The base of the actions that replace one version of a calendar item with another. Undo puts the first back."""

    repeatable = True

    def act(self, call: Call, data: Json) -> Json:
        _connect(call).replace_item(data["address"], data["before"], data["after"])
        return {"id": data["id"]}

    def read_back(self, call: Call, data: Json) -> str | None:
        """Fetch the event, and compare it with the plan."""
        return str(data["shows"]) if _connect(call).has_item(data["address"], data["after"]) else None

    def undo(self, call: Call, data: Json) -> None:
        _connect(call).replace_item(data["address"], data["after"], data["before"])

    def is_undone(self, call: Call, data: Json) -> bool:
        return _connect(call).has_item(data["address"], data["before"])


class Add(EventChange):
    """Add an event, of an hour if it has no end. Days in place of times make it all-day. It is never added twice."""

    inputs = NEW_EVENT

    def plan(self, call: Call) -> Effect | Done:
        given, clock, server = call.inputs, Clock.from_call(call), _connect(call)
        from foundation.connectors.calendar.items import CalendarItem

        start, end = clock.parse_span(given["start"], given.get("end"), USUAL_LENGTH)
        texts = {"summary": given["title"]} | {name: given.get(name, "") for name in ("location", "description")}
        when = clock.describe_span(start, end)
        moments = [(clock.to_utc(one) if isinstance(one, datetime) else one).isoformat() for one in (start, end)]
        # The id is a hash of the event, so a retry finds the first try. An event edited since counts as another.
        for attempt in itertools.count():
            uid = f"foundation-{hash_json([texts, moments, attempt])[:32]}"
            address, text = server.build_address(uid), CalendarItem.create(uid, start, end, **texts).text
            if any(one["after"] == text for one in call.earlier):
                return Done(f"An earlier step adds “{given['title']}” already.")
            if not server.fetch(address):
                break
            if server.has_item(address, text):
                return Done(f"“{given['title']}” is in {server.calendar_name} already: {when}.")
        shows = f"{server.calendar_name} gives back “{given['title']}”: {when}"
        details = [f"{name}: {line}" for name in ("location", "description") for line in texts[name].splitlines()]
        if isinstance(start, datetime) and not given.get("end"):
            details.insert(0, USUAL_LENGTH_NOTE)
        data = {"id": uid, "address": address, "before": None, "after": text, "shows": shows}
        summary = f"add “{given['title']}” to the calendar {server.calendar_name}: {when}"
        return Effect(summary, data, [*details, "undo: delete it"], subject=uid)


class Move(EventChange):
    """Move an event, or one occurrence of a series. Without an end it keeps its length."""

    untrusted = True
    inputs = takes("id", "start", id=_ID, occurrence=_ID, **SPAN)

    def plan(self, call: Call) -> Effect | Done:
        given, clock, server = call.inputs, Clock.from_call(call), _connect(call)
        item = _parse_item((stored := server.find_item(given["id"])).text)
        event = item.find_occurrence(given.get("occurrence"), clock)
        is_alike = isinstance(event.start, datetime) == isinstance(clock.parse(given["start"]), datetime)
        if not (is_alike or "end" in given):
            raise Invalid("That would change whether the event is all-day.", hint="If you mean that, give `end` too.")
        start, end = clock.parse_span(given["start"], given.get("end"), clock.measure_length(event.start, event.end))
        old, new = clock.describe_span(event.start, event.end), clock.describe_span(start, end)
        if old == new:
            return Done(f"{_quote_title(event)} is there already: {new}.")
        _edit_one_occurrence(item, event, clock, lambda: item.move_occurrence(event, start, end))
        summary = f"move {_quote_title(event)} in {server.calendar_name} to {new}"
        shows = f"{_quote_title(event)} is fetched as {new}"
        return _build_edit_effect(summary, [f"from: {old}"], call, stored, item.text, shows)


class Delete(EventChange):
    """Delete an event. Of a series, delete one occurrence, or with series: true all of it."""

    risk = "L3"
    untrusted = True
    inputs = takes("id", id=_ID, occurrence=_ID, series={"type": "boolean", "default": False}, timezone=ZONE)

    def plan(self, call: Call) -> Effect:
        given, clock, server = call.inputs, Clock.from_call(call), _connect(call)
        item = _parse_item((stored := server.find_item(given["id"])).text)
        if item.repeats and given["series"] == ("occurrence" in given):
            raise Invalid("That event repeats.", hint="Give either `occurrence`, or `series: true` for all of it.")
        is_whole = given["series"] or not item.repeats
        event = item.events[0] if given["series"] else item.find_occurrence(given.get("occurrence"), clock)
        what = f"{'the whole series ' if is_whole and item.repeats else ''}{_quote_title(event)}"
        summary = f"delete {what} from {server.calendar_name}: {clock.describe_span(event.start, event.end)}"
        if not is_whole:
            _edit_one_occurrence(item, event, clock, lambda: item.delete_occurrence(event))
        after = item.text if item.events and not is_whole else None
        shows = f"{server.calendar_name} no longer gives back {what}"
        return _build_edit_effect(summary, [], call, stored, after, shows)


def _edit_one_occurrence(item: "CalendarItem", event: Any, clock: Clock, edit: Callable[[], None]) -> None:
    """Apply `edit`, and refuse it if other occurrences change too, as an exception can cover all later ones."""
    before = item.list_other_occurrences(event, clock)
    edit()
    if _parse_item(item.text).list_other_occurrences(event, clock) != before:
        raise Refused("That would change other times of the series too.", hint="Do it in a calendar program.")


def _quote_title(event: Any) -> str:
    return f"“{event.get('SUMMARY', '')}”"


def _build_edit_effect(
    summary: str, details: list[str], call: Call, old: "StoredItem", after: str | None, shows: str
) -> Effect:
    """Return the effect of replacing or deleting a stored item. It is L3 if the event has guests."""
    data = {"id": call.inputs["id"], "address": old.address, "before": old.text, "after": after, "shows": shows}
    if guests := _parse_item(old.text).guests:
        details.append(f"the server may write to its guests, which no undo takes back: {', '.join(guests)}")
    details.append("undo: put it back as it was")
    return Effect(summary, data, details, subject=data["id"], risk="L3" if guests else None)


CONNECTOR = Connector(
    {"list": List(_fetch_events), "propose": Propose(_fetch_events), "add": Add(), "move": Move(), "delete": Delete()},
    whoami=lambda call: _connect(call).fetch_account_names(),
    settings={"url": None, "calendar": "", "ignore": "", "user": "", **network.SETTINGS},
    secrets=["password"],
)

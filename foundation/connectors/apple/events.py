"""Lists and adds the events of Apple's Calendar."""

from collections.abc import Iterable
from datetime import UTC, date, datetime

from foundation.connectors import Call, Done, Effect
from foundation.connectors.additions import collect_details
from foundation.connectors.apple.additions import AppleAddition
from foundation.connectors.apple.script import EVENTS
from foundation.connectors.apple.store import Store
from foundation.connectors.calendar.read_actions import is_ignored, strip_event
from foundation.connectors.calendar.times import DAY, USUAL_LENGTH, USUAL_LENGTH_NOTE, Clock, Moment
from foundation.connectors.inputs import NEW_EVENT
from foundation.system.json_types import Json

_CANCELLED = 3
_SHOWS_AS = {0: "busy", 1: "free", 2: "busy", 3: "busy"}  # The last two are tentative and unavailable.
_MARGIN = 2 * DAY  # Whole days are in the Mac's time zone, which may be 26 hours from the one that is asked for.


def fetch_events(call: Call, start: Moment, end: Moment, with_others: bool) -> list[Json]:
    """Return the events in a range as `caldav.list` does. EventKit expands the repeats."""
    clock, store = Clock.from_call(call), Store(call, EVENTS)
    siblings = [one for one in store.calendars if one.account_id == store.own.account_id and one != store.own]
    others = {one.id: one.name for one in siblings if with_others and not is_ignored(call, one.name, one.id)}
    events = []
    for item in _search_near(store, clock.to_utc(start), clock.to_utc(end), others):
        if clock.overlaps(_read_span(item), (start, end)):
            event, calendar = _describe_event(item, clock), item["calendar"]
            events.append(event if calendar == store.own.id else strip_event(event, others[calendar]))
    return events


def _search_near(store: Store, start: datetime, end: datetime, others: Iterable[str] = ()) -> list[Json]:
    """Return the events in and around a range that are not cancelled."""
    first, last = (start - _MARGIN).timestamp(), (end + _MARGIN).timestamp()
    found = store.read("list_events", calendars=[store.own.id, *others], start=first, end=last)
    return [item for item in found if item["status"] != _CANCELLED]


def _read_span(item: Json) -> tuple[Moment, Moment]:
    if days := item["days"]:
        return date(*days[0]), date(*days[1]) + DAY
    return datetime.fromtimestamp(item["start"], UTC), datetime.fromtimestamp(item["end"], UTC)


def _describe_event(item: Json, clock: Clock) -> Json:
    start, end = map(clock.format_iso, _read_span(item))
    about = {"id": item["uid"] or item["id"], "title": item["title"], "start": start, "end": end}
    more = {name: item[name] for name in ("location", "description")}
    about |= {"all_day": bool(item["days"]), "may_be_private": True}  # EventKit does not say which events are.
    return about | collect_details(**more, shows_as=_SHOWS_AS.get(item["availability"]))


def _format_span(*span: Moment) -> list[str]:
    return [(one.astimezone(UTC) if isinstance(one, datetime) else one).isoformat() for one in span]


class AddEvent(AppleAddition):
    """Add an event, of an hour if it has no end. Days in place of times make it all-day. It is never added twice."""

    inputs = NEW_EVENT
    kind, service = EVENTS, EVENTS.app

    def plan(self, call: Call) -> Effect | Done:
        given, clock = call.inputs, Clock.from_call(call)
        start, end = clock.parse_span(given["start"], given.get("end"), USUAL_LENGTH)
        times: Json = {"start": clock.to_utc(start).timestamp(), "end": clock.to_utc(end).timestamp()}
        if isinstance(start, datetime):
            times["zone"] = str(start.tzinfo)
        else:
            times["days"] = [[day.year, day.month, day.day] for day in (start, end)]
        notes = [USUAL_LENGTH_NOTE] if isinstance(start, datetime) and not given.get("end") else []
        label = f"the event “{given['title'].strip()}”, {clock.describe_span(start, end)}"
        return self.plan_item(call, times, _format_span(start, end), label, notes)

    def read_time(self, item: Json) -> list[str]:
        return _format_span(*_read_span(item))

    def list_candidates(self, client: Store, body: Json) -> list[Json]:
        start = datetime.fromtimestamp(body["start"], UTC)
        return [self.read_content(item) for item in _search_near(client, start, start)]

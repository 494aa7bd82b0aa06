"""Fits tasks into the free time of one day."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from foundation.connectors import Invalid
from foundation.connectors.calendar.times import Clock
from foundation.connectors.day.events import Event, Span, subtract_spans
from foundation.connectors.day.phrases import DAY_MINUTES, Hours
from foundation.connectors.day.preferences import SHORTEST_BLOCK, Preferences, parse_block_length
from foundation.memory.entry import normalize_text

_TIME_TO_APPROVE = timedelta(minutes=5)
_LENGTH = re.compile(r"(.*\S)\s*(?:[=＝]\s*(?P<given>[^=＝]+)|[(（](?P<aside>[^()（）]*[^\d()（）])[)）])")


class Task(NamedTuple):
    title: str
    minutes: int | None = None  # None for the usual length of a block.


def parse_task(text: str) -> Task:
    """Parse `TITLE`, `TITLE=LENGTH` or `TITLE (LENGTH)`."""
    text = " ".join(text.split())
    if not (found := _LENGTH.fullmatch(text)):
        return Task(text)
    try:
        return Task(found[1], parse_block_length(found["given"] or found["aside"]))
    except ValueError:
        if not (found["given"] or " ")[0].isdigit():
            return Task(text)
    hint = f"Write a length from {SHORTEST_BLOCK} minutes to a day, as in `Write the report=90m` or `写报告=1.5小时`."
    raise Invalid(f"The task `{text}` has no length after its `=`.", hint=hint)


@dataclass
class Arrangement:
    """What became of each task."""

    blocks: list[tuple[Span, str]] = field(default_factory=list)
    booked: list[str] = field(default_factory=list)  # An event of that day has the title already.
    no_room: list[tuple[str, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Day:
    """One day of the person's, as their preferences divide it."""

    date: date
    clock: Clock
    preferences: Preferences

    @property
    def span(self) -> Span:
        """The 24 hours that end at midnight, or with a shift that runs past it."""
        end = max(DAY_MINUTES, *(hours.end for hours in self.preferences.hours))
        start = min(end - DAY_MINUTES, *(hours.start for hours in self.preferences.hours))
        return self._convert_to_span(Hours(start, end))

    @property
    def is_off(self) -> bool:
        return self.date.weekday() not in self.preferences.days

    def list_working_time(self, now: datetime) -> list[Span]:
        """Return the working hours that are still to come, from a quarter hour that leaves time to approve."""
        hours = [] if self.is_off else list(map(self._convert_to_span, self.preferences.hours))
        earliest = max(self.span.start, _round_up(now + _TIME_TO_APPROVE, 15))
        return subtract_spans(hours, [Span(self.span.start, earliest)])

    def arrange_tasks(self, tasks: Sequence[Task], events: Sequence[Event], now: datetime) -> Arrangement:
        """Give each task in turn the earliest time that holds all of it, with a break from events and other blocks."""
        preferences, result = self.preferences, Arrangement()
        kept = [
            self._convert_to_span(one, days) for one in preferences.lunch + preferences.kept_free for days in (-1, 0, 1)
        ]
        busy = [one.span if one.is_all_day else self._add_breaks(one.span) for one in events if one.is_busy]
        free = subtract_spans(self.list_working_time(now), kept + busy)
        lengths = [task.minutes or preferences.block_minutes for task in tasks]
        booked = self._find_booked([task.title for task in tasks], lengths, events)
        for index, (task, minutes) in enumerate(zip(tasks, lengths, strict=True)):
            if index in booked:
                result.booked.append(task.title)
            elif block := _find_room(free, timedelta(minutes=minutes)):
                result.blocks.append((block, task.title))
                free = subtract_spans(free, [self._add_breaks(block)])
            else:
                result.no_room.append((task.title, minutes))
        result.blocks.sort()
        return result

    def _find_booked(self, titles: Sequence[str], lengths: Sequence[int], events: Sequence[Event]) -> set[int]:
        """Return the positions of the tasks that have an event of their title. An event counts for one task."""
        present = [one for one in events if not one.is_all_day and one.span.start >= self.span.start]
        booked: set[int] = set()
        for needs_length in (True, False):  # Tasks may share a title, so an event first goes to one of its length.
            for index, (title, minutes) in enumerate(zip(titles, lengths, strict=True)):
                matches = [one for one in present if normalize_text(one.title) == normalize_text(title)]
                if needs_length:
                    matches = [one for one in matches if one.span.end - one.span.start == timedelta(minutes=minutes)]
                if matches and index not in booked:
                    present.remove(matches[0])
                    booked.add(index)
        return booked

    def _convert_to_span(self, hours: Hours, days_later: int = 0) -> Span:
        midnight = datetime.combine(self.date, time()) + timedelta(days=days_later)
        return Span(*(self.clock.to_utc(midnight + timedelta(minutes=minutes)) for minutes in hours))

    def _add_breaks(self, span: Span) -> Span:
        pause = timedelta(minutes=self.preferences.break_minutes)
        return Span(span.start - pause, span.end + pause)


def _find_room(free: Sequence[Span], length: timedelta) -> Span | None:
    starts = ((_round_up(span.start, 5), span.end) for span in free)
    return next((Span(start, start + length) for start, end in starts if start + length <= end), None)


def _round_up(moment: datetime, minutes: int) -> datetime:
    return moment + (datetime(2000, 1, 1, tzinfo=UTC) - moment) % timedelta(minutes=minutes)

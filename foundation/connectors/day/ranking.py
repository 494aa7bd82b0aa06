"""Ranks what the person could do now: events, waiting plans, and projects' next steps and blockers."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

from foundation.connectors.calendar.times import Clock
from foundation.connectors.day.events import Event
from foundation.connectors.day.words import Words
from foundation.system.json_types import Json
from foundation.system.text import shorten

# An event comes before a waiting plan, and that before any project, whatever the project gains.
_EVENT, _PLAN = 200, 100
_BY_STATE = {"ready": 30, "blocked": 20, "first step": 10, "no step": 0}
_DUE, _MEETING, _NEARLY_DUE = 40, 25, 15
_SOON_MINUTES = 15
_NEAR, _LONG_PAST = timedelta(days=3), timedelta(days=30)

_FIRST_STEPS = ("Describe the project in README.md.", "在 README.md 中介绍这个项目。")
_NOTHING = re.compile(r"(?i)(none|nothing|no|no blockers?|n/?a|[-–—]|暂?无|没有)( (yet|so far|for now))?[.。!]?")
_DATE = re.compile(r"(?<!\d)(?:(\d{4})[-/](\d\d?)[-/](\d\d?)|(?:(\d{4})年)?(\d\d?)月(\d\d?)[日号])(?!\d)")
_LONGEST_STEP = 120

State = Literal["ready", "blocked", "first step", "no step"]


class Choice(NamedTuple):
    """One thing to do, with the reasons for its rank."""

    kind: Literal["event", "plan"] | State
    action: str
    reasons: list[str]
    score: int
    project: str | None = None


@dataclass(frozen=True)
class Ranking:
    """Weighs things at one moment, given that day's events."""

    now: datetime
    clock: Clock
    events: Sequence[Event]
    words: Words

    @property
    def coming_events(self) -> list[Event]:
        """The events that take some of the time that is left, in order."""
        timed = [one for one in self.events if one.is_busy and not one.is_all_day]
        return sorted((one for one in timed if one.span.end > self.now), key=lambda one: one.span)

    def rank_all(self, projects: Sequence[Json], plans: Sequence[Json]) -> list[Choice]:
        choices = [*self._score_events(), *self._score_plans(plans), *self.rank_projects(projects)]
        return sorted(choices, key=lambda choice: -choice.score)

    def rank_projects(self, projects: Sequence[Json]) -> list[Choice]:
        """Rank the projects that could be read. Among equals, the one that was worked on last comes first."""
        readable = sorted((one for one in projects if not one["problem"]), key=lambda one: one["updated"], reverse=True)
        return sorted(map(self._score_project, readable), key=lambda choice: -choice.score)

    def format_time(self, moment: datetime) -> str:
        """Return a time of day, with its date unless that is today."""
        local = moment.astimezone(self.clock.zone)
        return f"{local:%H:%M}" if local.date() == self._today else f"{local:%m-%d %H:%M}"

    @property
    def _today(self) -> date:
        return self.now.astimezone(self.clock.zone).date()

    def _score_events(self) -> Iterator[Choice]:
        for event in self.coming_events:
            minutes = math.ceil((event.span.start - self.now) / timedelta(minutes=1))
            if minutes <= 0:
                reason = self.words["under way"].format(self.format_time(event.span.end))
            else:
                reason = self.words["starts"].format(self.format_time(event.span.start), minutes)
            if minutes <= _SOON_MINUTES:
                yield Choice("event", event.title, [reason], _EVENT)

    def _score_plans(self, plans: Sequence[Json]) -> Iterator[Choice]:
        """Yield one choice for all the waiting plans, or a few of them would leave no room for any project."""
        if not plans:
            return
        oldest = plans[0] | {"title": shorten(plans[0]["title"], _LONGEST_STEP)}
        reasons = [self.words["waits"].format(self.format_time(datetime.fromisoformat(oldest["at"])), oldest["id"])]
        if len(plans) > 1:
            reasons.insert(0, self.words["oldest"].format(len(plans)))
        yield Choice("plan", self.words["answer"].format_map(oldest), reasons, _PLAN)

    def _score_project(self, project: Json) -> Choice:
        step, blocker = _read_first_item(project["next_step"]), _read_first_item(project["blockers"])
        state, action, reason = self._judge_state(shorten(step, _LONGEST_STEP), shorten(blocker, _LONGEST_STEP))
        gains = [*self._score_dates(f"{step}\n{blocker}"), *self._score_meetings(project["name"])]
        updated = datetime.fromisoformat(project["updated"]).astimezone(self.clock.zone).date()
        reasons = [*(text for _, text in gains), reason, self.words["updated"].format(updated)]
        score = _BY_STATE[state] + sum(points for points, _ in gains)
        return Choice(state, self.words["pair"].format(project["name"], action), reasons, score, project["name"])

    def _judge_state(self, step: str, blocker: str) -> tuple[State, str, str]:
        """Return a project's state, what to do in that state, and why."""
        words = self.words
        if blocker:
            reason = words["holds up"].format(step) if step else words["blocked"]
            return "blocked", words["unblock"].format(blocker), reason
        if not step:
            return "no step", words["decide"], words["no step"]
        return ("first step", step, words["first step"]) if step in _FIRST_STEPS else ("ready", step, words["ready"])

    def _score_dates(self, text: str) -> Iterator[tuple[int, str]]:
        """Yield the gain for the latest date that a text names, as earlier ones tend to be its history."""
        today = self._today
        if (day := max(_find_dates(text, today), default=None)) is None:
            return
        if today - _LONG_PAST <= day <= today:
            yield _DUE, self.words["past date" if day < today else "today's date"].format(day)
        elif today < day <= today + _NEAR:
            yield _NEARLY_DUE, self.words["near date"].format(day)

    def _score_meetings(self, name: str) -> Iterator[tuple[int, str]]:
        """Yield the gain for an event to come that names the project. A block of its own work is no such event."""
        named = re.compile(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", re.IGNORECASE)
        others = [one for one in self.coming_events if not one.title.startswith(self.words["pair"].format(name, ""))]
        if event := next((one for one in others if one.span.start > self.now and named.search(one.title)), None):
            yield _MEETING, self.words["meeting"].format(self.format_time(event.span.start))


def _read_first_item(section: str) -> str:
    """Return a section's first paragraph or open list item as one line, or nothing if it only says "None"."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().parse(section)
    for before, token in itertools.pairwise(tokens):
        text = " ".join(token.content.split())
        is_done = re.match(r"(?i)\[x\] |~~.*~~$", text)
        if before.type == "paragraph_open" and not (is_done or _NOTHING.fullmatch(text.strip("*_"))):
            return text.removeprefix("[ ] ")
    return ""


def _find_dates(text: str, today: date) -> Iterator[date]:
    """Yield the dates that are written in digits. One without a year is taken in the nearest."""
    for groups in _DATE.findall(text):
        *year, month, day = map(int, filter(None, groups))
        with contextlib.suppress(ValueError):
            days = [date(one, month, day) for one in year or (today.year - 1, today.year, today.year + 1)]
            yield min(days, key=lambda one: abs(one - today))

"""Reads hours, lengths and weekdays as people type them, in English and Chinese.

Each parser takes the whole text or raises `ValueError`, so that no part of a preference is passed over.
"""

import itertools
import re
import unicodedata
from typing import NamedTuple

from foundation.system import clock

DAY_MINUTES = 24 * 60
WEEK = frozenset(range(7))
_NOON = 12 * 60

_NONE = re.compile(r"none|no|never|off|skip|0|无|没有|不用|不需要|不休息|不吃")
_UNTIL = r"\s*(?:[-–—~〜]+|\bto\b|\buntil\b|\btill\b|到|至)\s*"
_AND = r"\s*(?:[,;、&]|\band\b|和|以及)\s*"
_TIME = re.compile(
    r"(?P<before>凌晨|早上|早晨|上午|早|朝|中午|下午|傍晚|晚上|晚)?\s*(?P<hour>\d{1,2})"
    r"(?:[:.h]?(?P<minute>\d\d)|\s*[点时](?:(?P<part>半|1刻|3刻)|(?P<count>\d{1,2})分?|钟|整)?|h| o'clock)?"
    r"\s*(?:(?P<after>[ap])\.?m\.?)?"
)
_PARTS_OF_AN_HOUR = {"半": 30, "1刻": 15, "3刻": 45}
_ENGLISH_DAYS = (
    "mon(?:day)?",
    "tue(?:s|sday)?",
    "wed(?:nesday)?",
    "thu(?:rs?|rsday)?",
    "fri(?:day)?",
    "sat(?:urday)?",
    "sun(?:day)?",
)
_WEEKDAYS = [
    rf"(?:\b{english}s?\b|(?:周|星期|礼拜)[{chinese}])"
    for english, chinese in zip(_ENGLISH_DAYS, [*"一二三四五六", "日天"], strict=True)
]
_GROUPS_OF_DAYS = {r"\bweekdays\b|工作日": range(5), r"\bweekends?\b|周末": range(5, 7), "every day|daily|每天": WEEK}
_LENGTH_WORDS = {
    r"^half an hour$|^半个?(小时|钟头)$": "30m",
    r"^(an|one) hour and a half$": "90m",
    r"^(an|one) hour$": "1h",
    r"^two hours$": "2h",
    r"^1刻钟$": "15m",
    r"^(\d{1,2}):([0-5]\d)$": r"\1h\2m",
    r"个半(小时|钟头)|小时半": ".5h",
    r"个?(小时|钟头)": "h",
    r"分钟?": "m",
    r" and ": " ",
    r"^(\d+|.*h ?\d+)$": r"\1m",
}


class Hours(NamedTuple):
    """A part of a day, in minutes after midnight by the wall clock. A night shift ends after `DAY_MINUTES`."""

    start: int
    end: int

    def __str__(self) -> str:
        return "–".join(f"{minutes // 60 % 24:02}:{minutes % 60:02}" for minutes in self)


def parse_hours(text: str, *, usual_length: int = 0) -> tuple[Hours, ...]:
    """Parse ranges such as `9-12, 2pm to 6pm`, or `none`. With a `usual_length`, a start alone is enough."""
    text = _replace_numerals(_normalize_phrase(text))
    if _NONE.fullmatch(text):
        return ()
    text = re.sub(r"^([朝早]\d+点?半?)(?=晚)", r"\1-", text).replace("noon", "12pm").replace("midnight", "12am")
    pieces = re.split(rf"{_AND}|(?<=[\d点半]) (?=\d|[上下]午|晚上)", text)
    return tuple(sorted(_parse_range(re.sub(r"^(from|at|从)\s*", "", piece), usual_length) for piece in pieces))


def parse_free_hours(text: str) -> tuple[Hours, ...]:
    """Parse what `parse_hours` does, and also `before 10` or `下午五点以后`."""
    text = _replace_numerals(_normalize_phrase(text)).replace("noon", "12pm")
    if found := re.fullmatch(r"(?:before|until) (.+)|(.+?)[之以]?前", text):
        return (Hours(0, _list_readings(found[1] or found[2])[0]),)
    if found := re.fullmatch(r"after (.+)|(.+?)[之以]?后", text):
        return (Hours(max(_list_readings(found[1] or found[2])), DAY_MINUTES),)
    return parse_hours(text)


def _parse_range(text: str, usual_length: int) -> Hours:
    readings = [_list_readings(time) for time in re.split(_UNTIL, text)]
    if len(readings) == 1 and usual_length:
        return Hours(readings[0][0], readings[0][0] + usual_length)
    starts, ends = readings
    if re.search(r"p\.?m\.?$", text):  # In `7-10pm`, both are in the evening.
        starts = sorted(starts, reverse=True)
    for start, end in itertools.product(starts, ends):
        if start < end:
            return Hours(start, end)
    # It runs past midnight. Only `9:00-05:00` and the like would be longer than this, and those are slips.
    night = Hours(starts[0], min(ends) + DAY_MINUTES)
    if not 0 < night.end - night.start <= (_NOON if min(ends) else DAY_MINUTES - 1):
        raise ValueError(text)
    return night


def _list_readings(text: str) -> list[int]:
    """Return the minutes after midnight that a time may mean, the likeliest first: a bare `2` is 14:00."""
    if not (found := _TIME.fullmatch(text)):
        raise ValueError(text)
    hour, before = int(found["hour"]), found["before"] or ""
    minute = int(found["minute"] or found["count"] or _PARTS_OF_AN_HOUR.get(found["part"], 0))
    if minute > 59 or hour * 60 + minute > DAY_MINUTES:
        raise ValueError(text)
    early, late, written = hour % 12 * 60 + minute, hour % 12 * 60 + minute + _NOON, hour * 60 + minute
    if hour > 12 or hour == 0 or (before == "中午" and hour >= 10) or (before == "上午" and hour == 12):
        return [written]
    if "晚" in before and hour == 12:
        return [early]
    if found["after"] or before:
        return [late if found["after"] == "p" or before in ("中午", "下午", "傍晚", "晚上", "晚") else early]
    if found["hour"].startswith("0"):
        return [written]
    return [late, early] if hour <= 5 or hour == 12 else [early, late]


def parse_minutes(text: str) -> int:
    """Parse a length such as `90`, `1h30` or `一个半小时`, up to a day. `none` is 0."""
    text = _replace_numerals(_normalize_phrase(text))
    if _NONE.fullmatch(text):
        return 0
    for pattern, replacement in _LENGTH_WORDS.items():
        text = re.sub(pattern, replacement, text)
    length = clock.parse_duration(text)
    if length is None or length.total_seconds() > DAY_MINUTES * 60:
        raise ValueError(text)
    return round(length.total_seconds() / 60)


def parse_days(text: str) -> frozenset[int]:
    """Parse weekdays such as `Mon-Thu, Sat` or `周一到周五`. Monday is 0."""
    days, rest = split_off_days(text)
    if rest or not days:
        raise ValueError(text)
    return days


def split_off_days(text: str) -> tuple[frozenset[int], str]:
    """Return the weekdays that a text begins or ends with, and the rest of it."""
    one = f"(?:{'|'.join(_WEEKDAYS)})"
    item = f"(?:{one}{_UNTIL}{one}|{one}|{'|'.join(_GROUPS_OF_DAYS)})"
    several = rf"{item}(?:(?:{_AND}|\s*){item})*"
    text = re.sub("(?<=[周期拜][一二三四五六日])([-~到至])(?=[一二三四五六日天])", r"\1周", _normalize_phrase(text))
    if not (found := re.search(rf"^{several}|(?:\bon |\()?{several}\)?$", text)):
        return frozenset(), text
    days = {day for pattern, group in _GROUPS_OF_DAYS.items() if re.search(pattern, found[0]) for day in group}
    for first, last in re.findall(f"({one})(?:{_UNTIL}({one}))?", found[0]):
        start, end = _find_weekday(first), _find_weekday(last or first)
        days |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    return frozenset(days), (text[: found.start()] + text[found.end() :]).strip(" ,:;")


def _find_weekday(name: str) -> int:
    return next(day for day, pattern in enumerate(_WEEKDAYS) if re.fullmatch(pattern, name))


def _normalize_phrase(text: str) -> str:
    """Return the text in lower case, with full-width characters as ASCII and without its full stop."""
    if len(text) > 200:
        raise ValueError("It is too long.")
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".。").replace("點", "点")


def _replace_numerals(text: str) -> str:
    """Write Chinese numbers below a hundred in digits."""
    text = text.replace("两", "二").translate(str.maketrans("零一二三四五六七八九", "0123456789"))
    return re.sub(r"(\d?)十(\d?)", lambda found: f"{found[1] or 1}{found[2] or 0}", text)

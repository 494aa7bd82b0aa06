"""Words the notifications of reminders and routines, in the root's language and with nothing private."""

from datetime import datetime

from foundation.notifications.send import Notification
from foundation.routines.catalog import Catalog
from foundation.routines.item import Item
from foundation.routines.occurrences import LATE
from foundation.routines.times import describe_distance, format_time
from foundation.system import clock

_WORDS = {
    "en": {
        "reminder": "Reminder",
        "event": "Calendar",
        "skill": "Routine {name}",
        "private": "A private reminder is due. {command} shows it.",
        "private event": "A private event",
        "some event": "An event",
        "starts": "{text}: {time}, {distance}.",
        "late": "This is late: it was due on {time}, {distance}.",
        "report": "Its report is ready. {command} shows it.",
        "failed": "It failed. {command} says why.",
    },
    "zh": {
        "reminder": "提醒",
        "event": "日程",
        "skill": "例行任务 {name}",
        "private": "有一条私密提醒到时间了，用 {command} 查看。",
        "private event": "私密日程",
        "some event": "一项日程",
        "starts": "{text}：{time}，{distance}。",
        "late": "此通知已延迟：原定于 {time}，即{distance}。",
        "report": "报告已生成，用 {command} 查看。",
        "failed": "运行失败，用 {command} 查看原因。",
    },
}


def build_reminder_notification(item: Item, due: datetime, catalog: Catalog, *, on_desktop: bool) -> Notification:
    """Return the notification for a reminder or an event. Only the desktop gets a title that may be private."""
    words, text = _WORDS[catalog.language], item.text
    if item.kind == "event":
        start = datetime.fromisoformat(item.when)
        if item.private and not (text and on_desktop):
            text = words["some event" if text else "private event"]
        text = _format_with_time("starts", start, catalog, text=text)
        due = start if start > clock.now() else due  # An event that was added at short notice is not late.
    elif item.private:
        text = words["private"].format(command=item.show_command)
    return Notification(words[item.kind], _add_lateness(text, due, clock.now(), catalog))


def build_skill_notification(
    item: Item, result: str, due: datetime, started: datetime, catalog: Catalog
) -> Notification:
    """Return the notification that a skill has a `report` or has `failed`. It quotes nothing that the skill saw."""
    words = _WORDS[catalog.language]
    text = _add_lateness(words[result].format(command=item.show_command), due, started, catalog)
    return Notification(words["skill"].format(name=item.id), text)


def _add_lateness(text: str, due: datetime, fired: datetime, catalog: Catalog) -> str:
    return f"{text}\n{_format_with_time('late', due, catalog)}" if fired - due > LATE else text


def _format_with_time(key: str, moment: datetime, catalog: Catalog, text: str = "") -> str:
    time, distance = format_time(moment, catalog.zone, catalog.language), describe_distance(moment, catalog.language)
    return _WORDS[catalog.language][key].format(text=text, time=time, distance=distance)

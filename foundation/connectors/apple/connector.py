"""Lists the actions and settings of the connector `apple`."""

from foundation.connectors import Connector
from foundation.connectors.apple.events import AddEvent, fetch_events
from foundation.connectors.apple.reminders import AddReminder, CompleteReminder, ListReminders
from foundation.connectors.apple.store import fetch_account_names
from foundation.connectors.calendar.read_actions import List, Propose

CONNECTOR = Connector(
    {
        "list": List(fetch_events),
        "propose": Propose(fetch_events),
        "add": AddEvent(),
        "list_reminders": ListReminders(),
        "add_reminder": AddReminder(),
        "complete_reminder": CompleteReminder(),
    },
    whoami=fetch_account_names,
    settings={"calendar": "", "list": "", "list_account": "", "ignore": ""},
    needs=dict.fromkeys(("list", "propose", "add"), "calendar")
    | dict.fromkeys(("list_reminders", "add_reminder", "complete_reminder"), "list"),
)

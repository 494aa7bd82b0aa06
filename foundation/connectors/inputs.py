"""The inputs that the actions of several connectors share."""

from foundation.connectors import takes

CONTROL_CHARACTER = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"  # No calendar keeps one.

TEXT = {"type": "string"}
TITLE = {"type": "string", "pattern": r"\S"}
ZONE = {"type": "string", "description": "An IANA name. By default the one in foundation.yaml."}
WHEN = {"type": "string", "description": "2027-03-14, 2027-03-14T09:30, or that with an offset."}
_END = {"type": "string", "description": "The first moment after it: an all-day event on the 14th ends on the 15th."}
SPAN = {"start": WHEN, "end": _END, "timezone": ZONE}

NEW_EVENT = takes("title", "start", title=TITLE, **SPAN, location=TEXT, description=TEXT)
NEW_TASK = takes("title", title=TITLE, due=TEXT | {"description": "A day or a time."}, timezone=ZONE, description=TEXT)

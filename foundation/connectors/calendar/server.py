"""Reads and writes the events of one account on a CalDAV server."""

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from html import escape
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from foundation.connectors import Call, Failed, Invalid, Refused, Unknown, network
from foundation.connectors.calendar.dav import DavClient, Resource, get_origin, resolve_link
from foundation.connectors.calendar.items import CalendarItem
from foundation.connectors.calendar.read_actions import is_ignored

_WELL_KNOWN = "/.well-known/caldav"


class StoredItem(NamedTuple):
    address: str
    text: str
    etag: str


class Server:
    """An account's calendars, each of which is known by its address."""

    def __init__(self, call: Call) -> None:
        self.call, self.client = call, DavClient(call)
        self.name, self.user = self.client.name, self.client.user

    def fetch_account_names(self) -> list[str]:
        addresses = self._principal.list_links("C:calendar-user-address-set")  # Only servers that schedule have any.
        mail = [one[len("mailto:") :] for one in addresses if one.lower().startswith("mailto:")]
        return [_get_id(self._principal.address), *mail]

    @cached_property
    def calendar(self) -> str:
        """The calendar that the profile names. It must be the account's own, whatever else the password opens."""
        wanted, own = self.call.settings["calendar"], self._calendar_names
        path = _get_path(wanted or self.client.url)
        found = [one for one in own if path in (_get_path(one), _get_id(one))]
        found = found or [one for one, name in own.items() if not wanted or name.casefold() == wanted.casefold()]
        if len(found) != 1:
            choices = ", ".join(f"{name} ({_get_id(one)})" for one, name in own.items())
            which = f"{len(found) or 'no'} calendars" + (f" called `{wanted}`" if wanted else "")
            hint = f"Give the profile one of these as `calendar`: {choices}." if own else "Make one at the service."
            raise Refused(f"The account {self.user} has {which}.", hint=hint, code="not_found")
        self.calendar_name = own[found[0]]
        return found[0]

    def list_other_calendars(self) -> dict[str, str]:
        """Return the account's other calendars with their names, but not those that the profile says to ignore."""
        others = {one: name for one, name in self._calendar_names.items() if one != self.calendar}
        return {one: name for one, name in others.items() if not is_ignored(self.call, name, _get_id(one))}

    def build_address(self, uid: str) -> str:
        return f"{self.calendar.rstrip('/')}/{quote(uid, safe='')}.ics"

    def search(self, calendar: str, start: datetime, end: datetime) -> list[str]:
        """Return the iCalendar text of each item that the server finds in the range."""
        first, last = (f"{one.astimezone(UTC):%Y%m%dT%H%M%SZ}" for one in (start, end))
        found = self.client.find_events(calendar, f'<C:time-range start="{first}" end="{last}"/>')
        return [text for one in found if (text := self._read_text(one))]

    def find_item(self, uid: str) -> StoredItem:
        """Return the item with this id, as the plan's earlier steps will leave it."""
        calendar, pending = self.calendar, [one for one in self.call.earlier if one["id"] == uid]
        if pending and pending[-1]["after"]:
            return StoredItem(pending[-1]["address"], pending[-1]["after"], "")
        for address in () if pending else self._find_addresses(calendar, uid):
            if (stored := self.fetch(address)) and _has_uid(stored.text, uid):
                return stored
        raise Invalid(f"There is no event `{uid}`.", hint="`caldav.list` gives each event's id.", code="not_found")

    def _find_addresses(self, calendar: str, uid: str) -> Iterator[str]:
        """Yield the addresses at which the item with this id may be, starting with those that cost least to find."""
        condition = f'<C:prop-filter name="UID"><C:text-match collation="i;octet">{escape(uid)}</C:text-match>'
        try:
            found = self.client.find_events(calendar, f"{condition}</C:prop-filter>")
        except Failed as error:  # iCloud declines a search by UID, but most items are named after theirs.
            if error.code != "declined":
                raise
            yield self.build_address(uid)
            found = self.client.find_events(calendar)
        yield from (one.address for one in found if _has_uid(self._read_text(one), uid))
        yield self.build_address(uid)  # A server may also answer that search with nothing.

    def _read_text(self, event: Resource) -> str:
        """Return a found event's text, which some servers leave out of their answer."""
        if text := event.get_text("C:calendar-data"):
            return text
        is_calendar = _get_path(event.address) in map(_get_path, self._calendar_names)
        stored = None if is_calendar else self.fetch(event.address)
        return stored.text if stored else ""

    def fetch(self, address: str) -> StoredItem | None:
        self._require_own_server(address)
        response = self.client.read("GET", address, "", {"Accept": "text/calendar"})
        if response.status_code in (404, 410):
            return None
        if response.status_code != 200:
            raise self.client.build_status_error(response)
        return StoredItem(address, response.text.replace("\r\n", "\n"), response.headers.get("ETag", ""))

    def has_item(self, address: str, text: str | None) -> bool:
        """Return whether the address holds an item equal to `text`, or holds nothing if `text` is None."""
        return _is_same(self.fetch(address), text)

    def replace_item(self, address: str, old: str | None, new: str | None) -> None:
        """Replace the item `old` with `new`, where None is no item. It is safe to repeat, and keeps others' edits."""
        found = self.fetch(address)
        if _is_same(found, new):
            return
        was_edited = found and old and CalendarItem(found.text).minor_fields != CalendarItem(old).minor_fields
        if was_edited or not _is_same(found, old):
            raise _build_conflict_error()
        headers = {"Content-Type": "text/calendar; charset=utf-8"}
        headers |= {"If-None-Match": "*"} if not found else {"If-Match": found.etag} if found.etag[:1] == '"' else {}
        method, body = ("PUT", CalendarItem(new).stamped_text) if new else ("DELETE", "")
        try:
            response = self.client.send(method, address, body, headers)
        except OSError as error:
            trouble = network.build_network_error(self.name, error, self.call)
            raise Unknown(f"The change was sent, but no answer came. {trouble.message}", hint=trouble.hint) from None
        status = response.status_code
        if status >= 500:  # A gateway can say so after the server behind it has done the work.
            raise Unknown(f"{self.name} answered the change with HTTP {status}.", hint="Look at the calendar.")
        if status >= 300 and not (status in (404, 412) and self.has_item(address, new)):
            raise _build_conflict_error() if status == 412 else self.client.build_status_error(response)

    def _require_own_server(self, address: str) -> None:
        """Refuse an address at another server, as that of an old change is once the profile's `url` has changed."""
        origin = get_origin(address)
        if origin != get_origin(self.client.url) and origin not in map(get_origin, self._homes):
            message = f"The event is at {origin[1]}, which is not the profile's server and was not given the sign-in."
            raise Refused(message, hint="Change the event in a calendar program.", code="identity_mismatch")

    def _find_start(self) -> list[Resource]:
        """Ask the profile's `url` who is signed in. A server's front page may leave that to its well-known address."""
        try:
            return self.client.find_properties(self.client.url, "D:current-user-principal")
        except Failed as error:
            if error.code != "declined" or _get_path(self.client.url):
                raise
        return self.client.find_properties(urljoin(self.client.url, _WELL_KNOWN), "D:current-user-principal")

    @cached_property
    def _principal(self) -> Resource:
        """The account that the server says is signed in. Some servers do not say, and are given its address."""
        found = self._find_start()
        if any(one.has("D:current-user-principal/D:unauthenticated") for one in found):
            raise self.client.build_declined_error("that nobody is signed in")
        links = [
            resolve_link(one.address, link) for one in found for link in one.list_links("D:current-user-principal")
        ]
        address = links[0] if links else self.client.url
        if not (found := self.client.find_properties(address, "C:calendar-home-set", "C:calendar-user-address-set")):
            raise self.client.build_declined_error("with no account")
        return found[0]._replace(address=address)

    @cached_property
    def _homes(self) -> list[str]:
        """The folders of the account's calendars. Only they may be at another server, as they are at iCloud."""
        links = self._principal.list_links("C:calendar-home-set") or [""]
        return [resolve_link(urljoin(self._principal.address, link), "") for link in links]

    @cached_property
    def _calendar_names(self) -> dict[str, str]:
        return {
            one.address: one.get_text("D:displayname") or _get_id(one.address)
            for home in self._homes
            for one in self.client.find_properties(home, "D:resourcetype", "D:displayname", depth=1)
            if one.has("D:resourcetype/C:calendar")
        }


def _is_same(found: StoredItem | None, text: str | None) -> bool:
    if found and text:
        return CalendarItem(found.text).core_fields == CalendarItem(text).core_fields
    return not (found or text)


def _build_conflict_error() -> Refused:
    return Refused("Someone has changed the event meanwhile, and it stays so.", hint="Look at it.", code="conflict")


def _has_uid(text: str, uid: str) -> bool:
    with contextlib.suppress(ValueError):  # One item that cannot be read must not hide the others.
        return any(event.get("UID") == uid for event in CalendarItem(text).events)
    return False


def _get_path(address: str) -> str:
    return unquote(urlsplit(address).path).rstrip("/")


def _get_id(address: str) -> str:
    """Return the part of an address that names its account or calendar. It is the last, except at Google."""
    at_google = re.fullmatch("/caldav/v2/([^/]+)/(?:user|events)", path := _get_path(address))
    return at_google[1] if at_google else path.rpartition("/")[2]

"""Finds the calendar or the list that a profile names, and reads and changes what is in it."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from foundation.connectors import Call, Refused
from foundation.connectors.apple.script import EVENTS, REMINDERS, Kind, run_script
from foundation.system.json_types import Json

_ANY_ACCOUNT = ""  # A profile's account while `profile add` reads it back.


class Calendar(NamedTuple):
    """A calendar or a list of reminders, which are the same to EventKit."""

    id: str
    name: str
    account: str
    account_id: str
    is_writable: bool

    def __str__(self) -> str:
        return f"{self.name} ({self.account})"


class Store:
    """A profile's events, or its reminders. Each request is a process of its own, so a read sees only what is saved."""

    def __init__(self, call: Call, kind: Kind, account: str | None = None) -> None:
        self.call, self.kind = call, kind
        self._account = (kind is REMINDERS and call.settings["list_account"]) or account or call.account

    @cached_property
    def calendars(self) -> list[Calendar]:
        return [Calendar(**one) for one in self.read("list_calendars")]

    @cached_property
    def own(self) -> Calendar:
        """The calendar or list that the profile names. The system's default one is never used."""
        holder, wanted = self.kind.holder, self.call.settings[self.kind.holder]
        named = [
            one for one in self.calendars if wanted and _fold_name(wanted) in (_fold_name(one.name), _fold_name(one.id))
        ]
        found = [one for one in named if _fold_name(self._account) in (_ANY_ACCOUNT, _fold_name(one.account))]
        if len(found) == 1:
            return found[0]
        owner = "This Mac" if self._account == _ANY_ACCOUNT else f"The account {self._account}"
        message = f"{owner} has {len(found) or 'no'} {holder}s called `{wanted}`."
        message = message if wanted else f"The profile names no {holder}."
        raise Refused(message, hint=self._suggest(found or self.calendars), code="not_found")

    def require_writable(self) -> Calendar:
        if not self.own.is_writable:
            hint = self._suggest(one for one in self.calendars if one.is_writable)
            raise Refused(f"The {self.kind.holder} {self.own} is read-only.", hint=hint, code="read_only")
        return self.own

    def read(self, action: str, **request: Any) -> Any:
        return run_script(self.kind, action, request)

    def change(self, action: str, **request: Any) -> Any:
        return run_script(self.kind, action, request, changes=True)

    def fetch_item(self, identifier: str) -> Json | None:
        """Return an event or a reminder, wherever it is, or None if there is none with this id."""
        item: Json | None = self.read("fetch", id=identifier)
        return item

    def _suggest(self, choices: Iterable[Calendar]) -> str:
        """Say how to name each choice. One whose account has another of that name needs its id."""
        names = [_fold_name(str(one)) for one in self.calendars]
        key = "list_account" if self.kind is REMINDERS and self.call.settings["calendar"] else "account"
        listed = [
            f"`{one.name}`{f' by its id {one.id}' if names.count(_fold_name(str(one))) > 1 else ''} in `{one.account}`"
            for one in choices
        ]
        if not listed:
            return f"Make a {self.kind.holder} in {self.kind.app}."
        return f"Give the profile one of these as `{self.kind.holder}`, with its `{key}`: {', '.join(listed)}."


def fetch_account_names(call: Call) -> list[str]:
    """Return the account of the profile's calendar, or else of its list. Each that it names must be there."""
    kinds = [kind for kind in (EVENTS, REMINDERS) if call.settings[kind.holder]] or [EVENTS]
    account = Store(call, kinds[0]).own.account
    for kind in kinds[1:]:
        _ = Store(call, kind, account).own
    return [account]


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()

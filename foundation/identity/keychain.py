"""The system's keyring. An unavailable keyring is never mistaken for a missing secret, and no file replaces it."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from foundation.system.errors import Refused
from foundation.system.platforms import keyrings
from foundation.workspace.cache import hold_optional_lock
from foundation.workspace.machine import Machine

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "foundation"
TIMEOUT = 5.0
DIALOG_TIMEOUT = 90.0  # Time to find the dialog and type a password, yet less than Claude Code gives a command.
TIMEOUT_VARIABLE = "FOUNDATION_KEYRING_TIMEOUT"

T = TypeVar("T")

_PIECE = 1200  # Windows refuses a secret of more than 1,280 UTF-16 units.
_HEAD = re.compile(r"foundation-pieces:([ab]):(\d{1,5}):([0-9a-f]{64})")
_OTHER_SOURCES = "Or take the secret from `env:NAME` or `command:ARGV`."
_SILENCE = 2.0  # How long we wait before we say why.
_unanswered: list[threading.Thread] = []


def build_unattended_variables() -> dict[str, str]:
    """Return the variables for work that nobody watches, so that it does not wait for a dialog to be answered."""
    return {TIMEOUT_VARIABLE: os.environ.get(TIMEOUT_VARIABLE) or f"{TIMEOUT:.0f}"}


def get_secret(entry: str) -> str | None:
    """Return the secret that is stored under `entry`, or None."""
    head = _read_entry(entry)
    while found := _HEAD.fullmatch(head or ""):
        secret = "".join(_read_entry(_name_piece(entry, found[1], number)) or "" for number in range(int(found[2])))
        if _hash_secret(secret) == found[3]:
            return secret
        earlier, head = head, _read_entry(entry)  # Another process may have replaced it meanwhile.
        if head == earlier:
            return None
    return head


def store_secret(entry: str, secret: str) -> None:
    """Store a secret, and check that the keyring gives it back.

    A long one goes in pieces, beside those of the old one, and counts only once the entry names them. So a crash
    leaves either secret whole.
    """
    head, side = secret, None
    if len(secret) > (size := _PIECE if secret.isascii() else _PIECE // 2):
        old = _HEAD.fullmatch(_read_entry(entry) or "")
        side = "b" if old and old[1] == "a" else "a"
        _remove_pieces(entry, side)
        pieces = [secret[start : start + size] for start in range(0, len(secret), size)]
        for number, piece in enumerate(pieces):
            _write_entry(_name_piece(entry, side, number), piece)
        head = f"foundation-pieces:{side}:{len(pieces)}:{_hash_secret(secret)}"
    _write_entry(entry, head)
    for other in {"a", "b"} - {side}:
        _remove_pieces(entry, other)


def has_remains(entry: str) -> bool:
    """Tell whether the keyring has any part of a secret, even of one whose storing or removal was cut short."""
    return any(_read_entry(name) is not None for name in (entry, *(_name_piece(entry, side, 0) for side in "ab")))


def remove_secret(entry: str) -> bool:
    """Delete a secret, and check that it is gone. Return whether there was one."""
    for side in "ab":
        _remove_pieces(entry, side)
    if _read_entry(entry) is None:
        return False
    _delete_entry(entry)
    return True


def _name_piece(entry: str, side: str, number: int) -> str:
    return f"{entry}#{side}{number}"


def _hash_secret(secret: str) -> str:
    import hashlib

    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _remove_pieces(entry: str, side: str) -> None:
    """Delete one side's pieces. The last goes first, so that those which a crash leaves are found next time."""
    count = 0
    while _read_entry(_name_piece(entry, side, count)) is not None:
        count += 1
    for number in reversed(range(count)):
        _delete_entry(_name_piece(entry, side, number))


def _read_entry(entry: str) -> str | None:
    return _call_keyring(lambda backend: backend.get_password(SERVICE, entry))


def _write_entry(entry: str, text: str) -> None:
    _call_keyring(lambda backend: backend.set_password(SERVICE, entry, text))
    if _read_entry(entry) != text:
        raise _make_unavailable_error("it took the secret, but does not give it back")


def _delete_entry(entry: str) -> None:
    _call_keyring(lambda backend: backend.delete_password(SERVICE, entry))
    if _read_entry(entry) is not None:
        raise _make_unavailable_error("it still has the secret after deleting it")


def _call_keyring(use: Callable[["KeyringBackend"], T]) -> T:
    """Call `use` with the keyring. Refuse if that is missing or locked, or does not answer in time."""
    import keyring
    from keyring import errors

    outcome: dict[str, Any] = {}

    def call_backend() -> None:
        try:
            backend = keyring.get_keyring()
            if type(backend).__module__ in ("keyring.backends.null", "keyring.backends.fail"):
                raise errors.NoKeyringError("no keyring is running on this machine")
            outcome["value"] = use(backend)
        except Exception as error:  # Each backend has errors of its own.
            outcome["error"] = error

    # gnome-keyring can crash when clients connect at the same time, and it then comes back locked.
    machine = Machine()
    with hold_optional_lock(machine.cache / "keyring", TIMEOUT) if machine.state.is_dir() else contextlib.nullcontext():
        # A call that hangs cannot be cancelled, but a daemon thread can be left behind.
        _wait_for_answer(threading.Thread(target=call_backend, daemon=True))
    if isinstance(outcome.get("error"), errors.KeyringLocked):
        hint = f"{keyrings.UNLOCKING} {_OTHER_SOURCES}"
        raise Refused("The keyring is locked.", hint=hint, code="keyring_locked")
    if "error" in outcome:
        raise _make_unavailable_error(str(outcome["error"]) or type(outcome["error"]).__name__)
    return cast(T, outcome["value"])


def _wait_for_answer(call: threading.Thread) -> None:
    """Start a call of the keyring and wait for it, long enough for a person if it may be showing them a dialog."""
    given, may_ask = os.environ.get(TIMEOUT_VARIABLE, ""), keyrings.may_show_dialog()
    timeout = min(int(given), 3600) if given.isdecimal() else DIALOG_TIMEOUT if may_ask else TIMEOUT
    # While one dialog is open, each further secret would add another, and another wait.
    if not (may_ask and any(earlier.is_alive() for earlier in _unanswered)):
        call.start()
        call.join(min(timeout, _SILENCE))
        if call.is_alive() and may_ask and timeout > TIMEOUT and sys.stderr:
            sys.stderr.write(f"Waiting up to {timeout:g} seconds for the keyring. Look for its dialog on the screen.\n")
        call.join(max(timeout - _SILENCE, 0))
        if not call.is_alive():
            return
        _unanswered.append(call)
    hint = f"{keyrings.UNLOCKING} {TIMEOUT_VARIABLE}=300 waits longer. {_OTHER_SOURCES}"
    message = f"The keyring is unavailable: it did not answer within {timeout:g} seconds."
    raise Refused(message, hint=hint, code="keyring_timeout")


def _make_unavailable_error(why: str) -> Refused:
    hint = f"{keyrings.STARTING} {_OTHER_SOURCES}"
    return Refused(f"The keyring is unavailable: {why.rstrip('.')}.", hint=hint, code="keyring_unavailable")

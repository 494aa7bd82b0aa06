"""What is known of the large mail and calendar services: where OAuth signs in, and whether a password can."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

MANUAL = "docs/connectors.md says how to get one"


class Service(NamedTuple):
    """An authorisation server. A profile's settings replace its addresses and scopes."""

    authorize_url: str = ""
    token_url: str = ""
    scopes: Mapping[str, str] = {}  # By the setting that names the server which needs them.
    always: str = ""  # The scopes for a refresh token, and for the name of who signed in.
    parameters: Mapping[str, str] = {}
    redirect_host: str = "127.0.0.1"
    has_client_secret: bool | None = None  # None if that is not known.
    expiry: str = ""  # Why a sign-in that worked may have ended.


SERVICES = {
    "google": Service(
        "https://accounts.google.com/o/oauth2/v2/auth",
        "https://oauth2.googleapis.com/token",
        {"imap": "https://mail.google.com/", "url": "https://www.googleapis.com/auth/calendar"},
        always="openid email",
        parameters={"access_type": "offline", "prompt": "consent"},  # Without consent there is no refresh token.
        has_client_secret=True,
        expiry="Google ends a sign-in after 7 days while the app's status is Testing, or after 6 idle months.",
    ),
    "microsoft": Service(
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/authorize",
        "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
        {"imap": "https://outlook.office.com/IMAP.AccessAsUser.All", "smtp": "https://outlook.office.com/SMTP.Send"},
        always="offline_access openid email profile",
        redirect_host="localhost",  # Its portal takes http:// only with this name.
        has_client_secret=False,
        expiry="Microsoft ends a sign-in that has not been used for 90 days.",
    ),
}
_DOMAINS = {
    "google": ("gmail.com", "googlemail.com", "googleusercontent.com"),
    "microsoft": ("office365.com", "outlook.com", "office.com"),
    "icloud": ("icloud.com", "icloud.com.cn", "me.com"),
}


def identify_service(settings: Mapping[str, str]) -> str:
    """Return the service that a profile names, or else the one that its server belongs to. Empty if unknown."""
    address, host = settings.get("imap") or settings.get("url", ""), ""
    with contextlib.suppress(ValueError):
        host = urlsplit(address if "://" in address else f"//{address}").hostname or ""
    owners = (name for name, domains in _DOMAINS.items() if any(f".{host}".endswith(f".{one}") for one in domains))
    return settings.get("service", "").lower() or next(owners, "")


def advise_using_oauth(settings: Mapping[str, str], name: str = "NAME") -> str | None:
    """Return the advice to use OAuth if this profile's service takes no password at all, and otherwise None."""
    service, is_mail = identify_service(settings), "imap" in settings
    if service == "microsoft" and not is_mail:
        return "Outlook's calendar has no CalDAV, so this provider cannot reach it."
    if service == "microsoft" or (service == "google" and not is_mail):
        advice = f"{'Outlook' if is_mail else 'Google Calendar'} takes no password, not even an app password."
        advice += f" Add `client_id` to the profile's settings ({MANUAL})"
        return f"{advice}, then run `foundation profile login {name}`."
    return None


def advise_on_password(settings: Mapping[str, str]) -> str:
    """Return what can be done about a password that was refused."""
    advice = {
        "google": "Gmail takes only an app password, from https://myaccount.google.com/apppasswords, or OAuth.",
        "icloud": "iCloud takes only an app-specific password, from https://account.apple.com.",
    }.get(identify_service(settings), "Many services want an app password, or IMAP or CalDAV switched on.")
    return advise_using_oauth(settings) or f"{advice} Store it with `foundation secret set NAME password`."


def advise_on_token(settings: Mapping[str, str], said: str) -> str:
    """Return what can be done about an access token that was refused. `said` is the server's explanation."""
    if "SmtpClientAuthentication is disabled" in said:
        return "Signing in again will not help: `Authenticated SMTP` must be switched on for the mailbox, by its admin."
    if "accessNotConfigured" in said or "has not been used in project" in said:
        return "Enable the CalDAV API in the client's Google Cloud project. It is not the Google Calendar API."
    again = "Run `foundation profile login NAME`, sign in as that account, and allow all that is asked."
    is_outlook = identify_service(settings) == "microsoft"
    return f"Check that IMAP is switched on in the mailbox's settings. {again}" if is_outlook else again

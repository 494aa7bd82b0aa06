"""What the mail and calendar connectors share: time limits, certificate checks and connection errors."""

import math
import ssl

from foundation.connectors import Call, Failed, Invalid, Refused
from foundation.identity.oauth.services import advise_on_password, advise_on_token
from foundation.system.certificates import load_own_authorities
from foundation.system.secret_scan import mask, register_secret

_OAUTH_SETTINGS = ("client_id", "service", "tenant", "authorize_url", "token_url", "scope")
SETTINGS = {"ca_file": "", "timeout": "15", **dict.fromkeys(_OAUTH_SETTINGS, "")}


def parse_timeout(call: Call) -> float:
    try:
        seconds = float(call.settings["timeout"].removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 3600:
        raise Invalid(f"`{call.settings['timeout']}` is not a `timeout`.", hint="Give the profile a number of seconds.")
    return seconds


def create_tls_context(call: Call) -> ssl.SSLContext:
    """Return a TLS context that checks certificates, which smtplib and imaplib do not do by default."""
    return load_own_authorities(call.settings["ca_file"], call.root) or ssl.create_default_context()


def require_account(call: Call) -> str:
    if not call.account:
        raise Invalid("A password does not say whose it is.", hint="Name the account with --account.")
    return call.account


def get_access_token(call: Call) -> str | None:
    """Return the OAuth token to sign in with, or None if the profile has a password."""
    return call.secrets.get("access_token")


def quote_server(said: str, call: Call) -> str:
    """Return a server's explanation as one short line, without any secret that it repeats."""
    for secret in call.secrets.values():
        for start in range(3):  # Inside base64, a secret looks different at each of three offsets.
            register_secret(secret[start:])
    return " ".join(mask(said[:20_000]).split())[:400].rstrip(".")


def build_login_error(server: str, user: str, said: str, call: Call) -> Refused:
    """Return the error for a refused sign-in, with the server's own explanation and advice for that service."""
    means = "OAuth token" if get_access_token(call) else "password"
    message = f"{server} does not accept the profile's {means} for the account {user}."
    message += f" It said: {quoted}." if (quoted := quote_server(said, call)) else ""
    advice = advise_on_token(call.settings, said) if get_access_token(call) else advise_on_password(call.settings)
    return Refused(message, hint=f"Nothing was done. {advice}", code="identity_mismatch")


def build_network_error(server: str, error: BaseException, call: Call) -> Failed:
    """Return the error to raise for a failed connection: a bad certificate, a timeout or an unreachable server."""
    detail = str(error) or type(error).__name__
    if "certificate" in detail.lower():
        hint = "Check the address. For an authority of your own, give the profile its certificate as `ca_file`."
        return Failed(f"The certificate of {server} is not trusted: {detail}", hint=hint, code="untrusted_certificate")
    if isinstance(error, TimeoutError) or "timed out" in detail:
        message = f"{server} did not answer within {parse_timeout(call):g} seconds: it timed out."
        hint = "Check the address and the network. If the server is only slow, raise the profile's `timeout`."
        return Failed(message, hint=hint, code="timeout")
    hint = "Check the address and the network."
    return Failed(f"{server} cannot be reached: {detail}", hint=hint, code="unreachable")

"""A profile's OAuth client: it builds the address at which the person signs in, and asks the server for tokens."""

import base64
import json
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from foundation.identity.oauth.services import MANUAL, SERVICES, Service, identify_service
from foundation.identity.profile import Profile
from foundation.system.certificates import load_own_authorities
from foundation.system.disk import hash_json
from foundation.system.errors import Failed, Invalid, Refused
from foundation.system.paths import display_path, quote_word
from foundation.system.secret_scan import mask, register_secret

_TIMEOUT = 15  # Seconds. Others wait for the refresh's lock meanwhile.
_USUAL_LIFETIME = 3600
_SERVERS = ("imap", "smtp", "url")


@dataclass(frozen=True, repr=False)
class Tokens:
    """One sign-in, as the keyring keeps it."""

    issued_for: str  # The client's fingerprint.
    refresh_token: str
    access_token: str
    renew_at: float
    client_secret: str

    def __post_init__(self) -> None:
        for secret in (self.refresh_token, self.access_token, self.client_secret):
            register_secret(secret)


@dataclass(frozen=True)
class Client:
    profile: Profile = field(repr=False)
    service: Service
    client_id: str
    authorize_url: str
    token_url: str
    scope: str

    @classmethod
    def from_profile(cls, profile: Profile) -> "Client":
        """Return the client that a profile's settings describe. Raise if one is missing or unsafe."""
        settings, place = profile.settings, f"under `settings` in {display_path(profile.file)}"
        service = SERVICES.get(identify_service(settings), Service())
        needed = " ".join(scope for server, scope in service.scopes.items() if settings.get(server))
        tenant = quote(settings["tenant"] or "common", safe="")
        found = {
            "authorize_url": settings["authorize_url"] or service.authorize_url.format(tenant=tenant),
            "token_url": settings["token_url"] or service.token_url.format(tenant=tenant),
            "scope": f"{service.always} {own}".strip() if (own := settings["scope"] or needed) else "",
        }
        if missing := [f"`{name}`" for name, value in found.items() if not value]:
            hint = f"OAuth is known for Google's mail and calendar, and Microsoft's mail. For others, add them {place}."
            raise Invalid(f"Profile {profile.name} has a `client_id`, but no {', '.join(missing)}.", hint=hint)
        for name in ("authorize_url", "token_url"):
            if not found[name].startswith("https://"):
                raise Invalid(f"The `{name}` of profile {profile.name} is not https://.", hint=f"Correct it {place}.")
        return cls(profile, service, settings["client_id"], **found)

    @property
    def fingerprint(self) -> str:
        """A hash of whose tokens these are and where they go, so that no edit of the profile sends them elsewhere."""
        servers = [self.profile.settings.get(name, "") for name in _SERVERS]
        return hash_json([self.profile.account.casefold(), self.client_id, self.token_url, self.scope, servers])

    @property
    def login_command(self) -> str:
        return f"`foundation profile login {quote_word(self.profile.name)}`"

    def build_request(self, redirect: str, state: str) -> tuple[str, str]:
        """Return the address at which the person signs in, and the PKCE verifier that must come with its code."""
        library = self._load_library()
        verifier = library.create_code_verifier(96)
        proof = {"code_challenge": library.create_code_challenge(verifier, "S256"), "code_challenge_method": "S256"}
        more = {"login_hint": self.profile.account, **proof, **self.service.parameters}
        return library.prepare_request_uri(self.authorize_url, redirect, self.scope, state, **more), verifier

    def redeem_code(self, code: str, redirect: str, verifier: str, client_secret: str) -> tuple[Tokens, list[str]]:
        """Exchange a code for tokens. Also return the names of who signed in, if the server gives them."""
        for secret in (code, verifier, client_secret):
            register_secret(secret)
        more = {"code_verifier": verifier, "client_secret": client_secret or None}
        answer = self._ask(self._load_library().prepare_request_body(code, redirect, **more))
        if not answer.get("refresh_token"):
            hint = "Allow offline access for the client. Many servers want `offline_access` in the profile's `scope`."
            raise Refused(f"{self._host} gave no refresh token, so the sign-in would not last.", hint=hint)
        return self._build_tokens(answer, "", client_secret), _read_names(answer.get("id_token"))

    def refresh(self, old: Tokens) -> Tokens:
        """Return new tokens. The refresh token stays the same unless the server replaces it."""
        more = {"client_id": self.client_id, "client_secret": old.client_secret or None}
        answer = self._ask(self._load_library().prepare_refresh_body(refresh_token=old.refresh_token, **more))
        return self._build_tokens(answer, old.refresh_token, old.client_secret)

    def build_refusal(self, error: str, description: str) -> Refused:
        """Return the error to raise for an OAuth error, with the server's own words."""
        said = mask(" ".join(f"{error}: {description}".split()).rstrip(":."))[:600]
        if error in ("invalid_grant", "interaction_required"):
            hint = f"Run {self.login_command}. {self.service.expiry}".strip()
        elif error in ("access_denied", "consent_required"):
            hint = f"Run {self.login_command}, and allow what is asked. A work account may need its admin's consent."
        else:
            hint = f"Check the `client_id`, any client secret, and that the client is a desktop one ({MANUAL})."
            hint += f" Then run {self.login_command}."
        message = f"{self._host} refused the sign-in of profile {self.profile.name}. It said: {said}."
        return Refused(message, hint=hint, code="identity_unknown")

    @property
    def _host(self) -> str:
        return urlsplit(self.token_url).netloc

    def _load_library(self) -> Any:
        from oauthlib.oauth2 import WebApplicationClient

        return WebApplicationClient(self.client_id)

    def _build_tokens(self, answer: dict[str, Any], refresh_token: str, client_secret: str) -> Tokens:
        lifetime = float(answer.get("expires_in") or _USUAL_LIFETIME)
        renew_at = time.time() + lifetime - min(300, lifetime / 2)  # A call that starts with it must end with it.
        refresh_token = answer.get("refresh_token") or refresh_token
        return Tokens(self.fingerprint, refresh_token, answer["access_token"], renew_at, client_secret)

    def _ask(self, body: str) -> dict[str, Any]:
        """Send a request to the token endpoint. No redirect is followed, and no error quotes the request."""
        import httpx2
        from oauthlib.oauth2 import MissingTokenError, OAuth2Error

        from foundation.system.http_client import create_client

        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        # The server for tokens is often a public one, even where the profile's other servers have their own authority.
        trust = load_own_authorities(self.profile.settings["ca_file"], self.profile.root.path, with_system=True)
        try:
            with create_client(self.token_url, trust or True) as http:
                response = http.post(self.token_url, content=body, headers=headers, timeout=_TIMEOUT)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            message = f"{self._host} cannot be reached: {str(error) or type(error).__name__}"
            raise Failed(message, hint="Check the network, and try again.", code="unreachable") from None
        try:
            if response.status_code < 500 and response.status_code != 429:
                return dict(self._load_library().parse_request_body_response(response.text))
        except (MissingTokenError, ValueError, TypeError):
            pass
        except OAuth2Error as error:
            raise self.build_refusal(error.error, error.description or "") from None
        message = f"{self._host} answered HTTP {response.status_code}, and gave no token."
        raise Failed(message, hint="Try again later. If it stays so, check the `token_url`.", code="unreachable")


def _read_names(id_token: object) -> list[str]:
    """Return the addresses in an ID token. It came over TLS from its issuer, so its signature needs no check."""
    try:
        claims = json.loads(base64.urlsafe_b64decode(str(id_token).split(".")[1] + "=="))
        return [str(claims[name]) for name in ("email", "preferred_username") if claims.get(name)]
    except (IndexError, ValueError, AttributeError):
        return []

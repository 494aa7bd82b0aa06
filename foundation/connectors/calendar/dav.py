"""Sends the few WebDAV requests that a calendar needs, signed in as one account.

The `caldav` library is not used, as a dependency of it runs code at every start of Python, the guard's included.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit
from xml.etree import ElementTree

import httpx2

from foundation import __version__
from foundation.connectors import Call, Failed, Invalid, Refused, network
from foundation.identity.oauth.services import advise_on_password
from foundation.system.certificates import load_own_authorities
from foundation.system.http import is_loopback
from foundation.system.http_client import create_client

NAMESPACES = {"D": "DAV:", "C": "urn:ietf:params:xml:ns:caldav"}
_DECLARED = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
_MOST_REDIRECTS = 5
_REPEAT_THERE = (301, 302, 307, 308)


class Resource(NamedTuple):
    """One entry of a server's answer, with the properties that it has."""

    address: str
    properties: ElementTree.Element

    def has(self, path: str) -> bool:
        return self.properties.find(path, NAMESPACES) is not None

    def get_text(self, name: str) -> str:
        return self.properties.findtext(name, "", NAMESPACES).strip()

    def list_links(self, name: str) -> list[str]:
        """Return a property's links as the server wrote them."""
        return [link.text.strip() for link in self.properties.iterfind(f"{name}/D:href", NAMESPACES) if link.text]


class DavClient:
    def __init__(self, call: Call) -> None:
        self.url = _parse_url(call.settings["url"])
        self.call, self.name = call, urlsplit(self.url).netloc
        self._require_encrypted(self.url)
        self.user = call.settings["user"] or network.require_account(call)
        token = network.get_access_token(call)
        self._http = create_client(
            self.url,
            load_own_authorities(call.settings["ca_file"], call.root) or True,
            auth=None if token else (self.user, call.secrets["password"]),
            headers={"User-Agent": f"foundation/{__version__}"}
            | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=network.parse_timeout(call),
        )

    def send(self, method: str, address: str, body: str, headers: Mapping[str, str]) -> httpx2.Response:
        """Send a request, and follow redirects within its server. Raise OSError if no answer comes."""
        for _ in range(_MOST_REDIRECTS):
            response = self._send_once(method, address, body, headers)
            if response.status_code not in _REPEAT_THERE or not response.has_redirect_location:
                break
            target = urljoin(address, response.headers["Location"])
            if get_origin(target) != get_origin(address):
                message = f"{self.name} sends us on to {target.partition('?')[0]}, which was not given the sign-in."
                raise Failed(message, hint="If that is the calendar's server, make it the `url`.", code="declined")
            address = target
        return response

    def read(self, method: str, address: str, body: str, headers: Mapping[str, str]) -> httpx2.Response:
        """Send a request that changes nothing. Raise if no answer comes, or if the sign-in is refused."""
        try:
            response = self.send(method, address, body, headers)
        except OSError as error:
            raise network.build_network_error(self.name, error, self.call) from None
        if response.status_code == 401:
            raise self.build_status_error(response)
        return response

    def find_properties(self, address: str, *names: str, depth: int = 0) -> list[Resource]:
        """Return these properties of an address, and with a depth of 1 those of its members too."""
        wanted = "".join(f"<{name}/>" for name in names)
        return self._ask("PROPFIND", address, "D:propfind", f"<D:prop>{wanted}</D:prop>", depth)

    def find_events(self, calendar: str, condition: str = "") -> list[Resource]:
        """Return a calendar's events with their text. `condition` is the XML of a filter that they must pass."""
        events = f'<C:comp-filter name="VEVENT">{condition}</C:comp-filter>'
        query = "<D:prop><D:getetag/><C:calendar-data/></D:prop>"
        query += f'<C:filter><C:comp-filter name="VCALENDAR">{events}</C:comp-filter></C:filter>'
        found = self._ask("REPORT", calendar, "C:calendar-query", query, 1)
        return [one for one in found if not one.address.endswith("/")]  # iCloud lists the calendar itself too.

    def build_status_error(self, response: httpx2.Response) -> Failed | Refused:
        """Return the error to raise for an answer that says no."""
        text = re.sub("<[^<>]*>", " ", response.text[:20_000])  # Explanations come as XML, HTML or plain text.
        said = f"{response.status_code} {text.strip() or response.reason_phrase}"
        is_forbidden = response.status_code == 403 and response.request.method in ("PROPFIND", "GET")
        if response.status_code == 401 or (is_forbidden and network.get_access_token(self.call)):
            return network.build_login_error(self.name, self.user, said, self.call)
        said = network.quote_server(said, self.call)
        if is_forbidden:
            message = f"{self.name} does not let the account {self.user} use {response.url}. It said: {said}."
            hint = f"Check the profile's `url`. {advise_on_password(self.call.settings)}"
            return Refused(message, hint=hint, code="identity_mismatch")
        return self.build_declined_error(said)

    def build_declined_error(self, answer: str) -> Failed:
        hint = "Check that the profile's `url` is a CalDAV address, and that the calendar is not read-only."
        return Failed(f"{self.name} did not do what was asked: it answered {answer}.", hint=hint, code="declined")

    def _ask(self, method: str, address: str, element: str, content: str, depth: int) -> list[Resource]:
        body = f'<?xml version="1.0" encoding="utf-8"?><{element} {_DECLARED}>{content}</{element}>'
        headers = {"Depth": str(depth), "Content-Type": "application/xml; charset=utf-8"}
        response = self.read(method, address, body, headers)
        if not response.is_success:
            raise self.build_status_error(response)
        try:
            answer = ElementTree.fromstring(response.content)
        except ElementTree.ParseError:
            answer = None
        if answer is None or answer.tag != "{DAV:}multistatus":  # A web page must not pass for an empty calendar.
            raise self.build_declined_error("with something that is not WebDAV")
        return [_parse_resource(one, str(response.url)) for one in answer.iterfind("D:response", NAMESPACES)]

    def _send_once(self, method: str, address: str, body: str, headers: Mapping[str, str]) -> httpx2.Response:
        self._require_encrypted(address)
        try:
            response = self._http.request(method, address, content=body.encode(), headers=headers)
            wants_digest = "digest " in response.headers.get("WWW-Authenticate", "").lower()
            if response.status_code == 401 and wants_digest and isinstance(self._http.auth, httpx2.BasicAuth):
                self._http.auth = httpx2.DigestAuth(self.user, self.call.secrets["password"])
                return self._send_once(method, address, body, headers)
        except httpx2.TimeoutException:
            raise TimeoutError("timed out") from None
        except httpx2.RequestError as error:
            raise OSError(str(error) or type(error).__name__) from None
        return response

    def _require_encrypted(self, address: str) -> None:
        scheme = urlsplit(address).scheme
        if scheme != "https" and not (scheme == "http" and is_loopback(address) and is_loopback(self.url)):
            raise Refused(f"{address} would carry the password in clear.", hint="Give the profile an https:// address.")


def _parse_resource(entry: ElementTree.Element, base: str) -> Resource:
    properties = ElementTree.Element("properties")
    for group in entry.iterfind("D:propstat", NAMESPACES):
        if "200" in group.findtext("D:status", "200", NAMESPACES).split():
            properties.extend(group.findall("D:prop/*", NAMESPACES))
    return Resource(resolve_link(base, entry.findtext("D:href", "", NAMESPACES).strip()), properties)


def resolve_link(base: str, link: str) -> str:
    """Return the address of a link's path at the server of `base`. Behind a proxy, a server may misname itself."""
    path = urlsplit(urljoin(base, link)).path
    path = path.replace("%2540", "%40").replace("@", "%40")  # Confluence encodes it twice, and ownCloud not at all.
    return urlsplit(base)._replace(path=path, query="", fragment="").geturl()


def get_origin(address: str) -> tuple[str, str]:
    """Return an address's scheme and server, without the usual port, which iCloud writes out."""
    parts = urlsplit(address)
    return parts.scheme, parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")


def _parse_url(setting: str) -> str:
    """Return the profile's `url` with a scheme, and without a user's name, which would replace the sign-in."""
    try:
        url = httpx2.URL(setting if "://" in setting else f"https://{setting}")
        return str(url.copy_with(userinfo=b""))
    except httpx2.InvalidURL as error:
        raise Invalid(f"The profile's `url` is not an address: {error}", hint="Correct the setting.") from None

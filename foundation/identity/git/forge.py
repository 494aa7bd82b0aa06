"""A forge is a profile as git sees it: an author, and a credential for the host of a git service."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from foundation.engine.expressions import render
from foundation.engine.pushes import strip_credentials
from foundation.identity.git.address import Address
from foundation.identity.git.config import GitConfig, Settings
from foundation.identity.profile import Profile
from foundation.identity.provider import Git
from foundation.identity.ssh.settings import get_address
from foundation.system.text import decode_lossy
from foundation.workspace.validation_cache import cached_as

_SHORTEST_TOKEN = 32


class Forge(NamedTuple):
    profile: Profile
    url: str  # Empty for a `git` profile, which is only an author.
    username: str
    name: str
    email: str

    @classmethod
    def from_profile(cls, profile: Profile) -> "Forge | None":
        """Return the forge for a profile, or None if its provider has nothing to do with git."""
        if (git := profile.provider.git) is None:
            return None
        settings = profile.settings
        url, username, email = _render_templates(git, profile.account, settings)
        name = settings.get("git_name") or profile.account
        return cls(profile, url, username, name, settings.get("git_email") or email)

    @property
    def ssh_url(self) -> str:
        """The start of its repositories' ssh addresses if git signs in with a key, and otherwise empty."""
        return f"ssh://{get_address(self.profile)}" if self.profile.has_git_key else ""

    @property
    def git_url(self) -> str:
        """The start of the addresses at which routed git reaches it."""
        return self.ssh_url or self.url

    def serves(self, address: str) -> bool:
        """Return whether a remote's address is on this service."""
        return self.is_at(Address.parse(address))

    def is_at(self, address: Address) -> bool:
        """Return whether a parsed address is on this service. ssh uses another port, so there only the host counts."""
        if address.scheme == "ssh" and self.ssh_url and address.is_on(get_address(self.profile).host.lower()):
            return True
        ours = Address.parse(self.url)
        is_on_host = ours.host is not None and address.is_on(ours.host.lower())
        return is_on_host and (address.scheme == "ssh" or address.port == ours.port)

    def build_credential_settings(self, helper: str) -> Settings:
        """Return the settings that make `helper` the only source of credentials for this service.

        The empty helper cancels the person's own, which would answer first or store our token.
        """
        ours = [(f"credential.{self.url}.helper", ""), (f"credential.{self.url}.helper", helper)]
        # With a user name set, even an empty one, curl does not look for a login in ~/.netrc.
        ours += [(f"http.{self.url}.emptyAuth", "true")] if self._find_netrc() else []
        return [*ours, (f"http.{self.url}.extraHeader", "")]

    def build_header_resets(self, config: GitConfig) -> Settings:
        """Return settings that clear the headers of single repositories, which outrank those of the whole host."""
        urls = (url for url, _ in config.drop_routing().list_subsections("http", "extraHeader") if self.serves(url))
        return [(f"http.{url}.extraHeader", "") for url in dict.fromkeys(urls) if url == strip_credentials(url)]

    def build_rewrites(self) -> Settings:
        """Return the rules that turn the service's usual addresses into those at which the profile signs in."""
        host = urlsplit(self.url).hostname
        prefixes = [f"{self.url}/"] if self.ssh_url else [f"git@{host}:", f"ssh://git@{host}/"]
        return [(f"url.{self.git_url}/.insteadOf", prefix) for prefix in prefixes]

    def find_repository_path(self, address: Address) -> str:
        """Return the `OWNER/NAME` of an address. The service's web address may have a folder before that."""
        folder = "" if address.scheme == "ssh" else Address.parse(self.url).path
        return address.path.removeprefix(f"{folder}/").lstrip("/")

    def find_bypass(self, address: str) -> str | None:
        """Describe how git would sign in at `address` without this profile's credential, or return None."""
        ours, theirs = Address.parse(self.url), Address.parse(address)
        if self.ssh_url and theirs.scheme == "ssh":
            return None  # Our ssh command uses the key, whatever the address calls the host.
        if self.ssh_url or (theirs.scheme, str(theirs.host).lower()) != (ours.scheme, str(ours.host).lower()):
            return f"git reaches it as {strip_credentials(address)}, not at {self.git_url}"
        if self.has_secret_in(address):
            return "the remote's address holds credentials of its own"
        return f"git may take the login in {netrc} first" if (netrc := self._find_netrc()) else None

    def has_secret_in(self, address: str) -> bool:
        """Return whether an HTTP address holds a password, or a token in place of the user name."""
        theirs = Address.parse(address)
        has_token = len(theirs.user or "") >= _SHORTEST_TOKEN and theirs.user != self.username
        return theirs.scheme in ("http", "https") and (has_token or urlsplit(address).password is not None)

    def _find_netrc(self) -> Path | None:
        """Return the person's netrc file, if it has a login that applies to this service."""
        for netrc in (Path.home() / ".netrc", Path.home() / "_netrc"):
            words = decode_lossy(netrc.read_bytes()).split() if netrc.is_file() else []
            if "default" in words or ("machine", str(urlsplit(self.url).hostname)) in pairwise(words):
                return netrc
        return None


@cached_as(Git)
def _render_templates(git: Git, account: str, settings: dict[str, str]) -> list[str]:
    return [render(template, {"account": account, "settings": settings}) for template in git]

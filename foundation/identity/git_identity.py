"""What a profile means for git: the author, and the credential for its host."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from foundation.gate.rules import Syntax, readings
from foundation.identity.profile import Profile
from foundation.loop.expressions import render
from foundation.workspace.errors import Refused
from foundation.workspace.git import ask_git, remote_of
from foundation.workspace.text import legible

Settings = list[tuple[str, str]]

_NETWORK = ("push", "fetch", "pull", "ls-remote", "clone", "remote", "submodule", "lfs", "archive")
_LOCAL_REMOTE_WORDS = ("get-url", "set-url", "add", "rename", "remove", "rm", "-v", "--verbose")
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?([^/:]{2,}):(?!//)")


class Forge(NamedTuple):
    """A profile as git sees it."""

    profile: Profile
    url: str
    username: str
    name: str
    email: str

    @classmethod
    def of(cls, profile: Profile) -> "Forge | None":
        if (git := profile.provider.git) is None:
            return None
        settings = profile.settings
        url, username, email = (
            render(text, {"account": profile.account, "settings": settings})
            for text in (git.url, git.username, git.email)
        )
        return cls(
            profile, url, username, settings.get("git_name") or profile.account, settings.get("git_email") or email
        )

    def serves(self, address: str) -> bool:
        """Over ssh the port is another, so only the host counts there."""
        ours, (scheme, host, port) = urlsplit(self.url), parts_of_address(address)
        return bool(self.url) and host == ours.hostname and (scheme == "ssh" or port == ours.port)

    def author(self) -> Settings:
        # `author` and `committer` outrank `user`, also where the repository's own config sets that.
        return [
            (f"{role}.{key}", value)
            for role in ("user", "author", "committer")
            for key, value in (("name", self.name), ("email", self.email))
        ]

    def credential(self, helper: str) -> Settings:
        """The empty helper drops the user's own, which would answer first or store our token."""
        ours = [(f"credential.{self.url}.helper", ""), (f"credential.{self.url}.helper", helper)]
        return [*ours, (f"http.{self.url}.extraHeader", ""), *self.rewrites()]

    def rewrites(self) -> Settings:
        """Over ssh, whichever key is at hand would choose the account. So the same repository is reached by HTTPS."""
        host = urlsplit(self.url).hostname
        return [(f"url.{self.url}/.insteadOf", prefix) for prefix in (f"git@{host}:", f"ssh://git@{host}/")]

    def way_around(self, address: str) -> str | None:
        """How git would sign in at `address` without asking for this profile's credential."""
        if not address.startswith(f"{urlsplit(self.url).scheme}://"):
            return f"git reaches it as {address}, not at {self.url}"
        if urlsplit(address).password is not None:
            return "the remote's address holds credentials of its own"
        for netrc in (Path.home() / ".netrc", Path.home() / "_netrc"):
            words = legible(netrc.read_bytes()).split() if netrc.is_file() else []
            if "default" in words or ("machine", str(urlsplit(self.url).hostname)) in pairwise(words):
                return f"git takes the login in {netrc} first"
        return None


def parts_of_address(address: str) -> tuple[str, str | None, int | None]:
    """The scheme, host and port. A local path has no host."""
    if "://" not in address:
        return ("ssh", match[1].lower(), None) if (match := _SCP_LIKE.match(address)) else ("", None, None)
    try:
        split = urlsplit(address)
        port = None if (split.scheme, split.port) in (("https", 443), ("http", 80)) else split.port
    except ValueError:
        return "", None, None
    return "ssh" if "ssh" in split.scheme else split.scheme, split.hostname, port


def author_among(forges: Sequence[Forge], folder: Path, remote: str | None = None) -> Forge | None:
    """A `git` profile, else the one for the host that the repository comes from, else the first."""
    able = [forge for forge in forges if forge.email]
    origin = (remote_of(folder) or remote or "") if len(able) > 1 else ""
    return min(able, key=lambda forge: (forge.profile.kind != "git", not forge.serves(origin)), default=None)


def with_settings(env: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """`env` with git settings added after any that it has."""
    count = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    added = {"GIT_CONFIG_COUNT": str(count + len(settings))}
    for index, (key, value) in enumerate(settings, start=count):
        added |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return {**env, **added} if settings else dict(env)


def addresses_reached(argv: Sequence[str], folder: Path, syntax: Syntax, forges: Sequence[Forge]) -> list[str]:
    """Where a git command would connect, after git's rewriting and ours. In doubt, every remote counts."""
    reading = next(readings(tuple(argv[1:]), 1, syntax), None)
    if reading is None or reading.words[0] not in _NETWORK or not folder.is_dir():
        return []
    action, operands = reading.words[0], [word for word in reading.rest if not word.startswith("-")]
    if action == "remote" and (not reading.rest or reading.rest[0] in _LOCAL_REMOTE_WORDS):
        return []
    env = with_settings(
        {key: value for key, value in os.environ.items() if key.startswith("GIT_CONFIG_")},
        [one for forge in forges for one in forge.rewrites()],
    )
    remotes = [] if action == "clone" else (ask_git(folder, "remote") or "").split()
    # After a repository, words with a colon are refspecs.
    given = [
        word
        for word in operands
        if "://" in word
        or re.match(r"[^/@]+@[^/:]+:", word)
        or (word == operands[0] and word not in remotes and action in _NETWORK[:5] and parts_of_address(word)[1])
    ]
    named = [word for word in operands if word in remotes]
    is_path = bool(operands) and (folder / operands[0]).is_dir() and not named
    direction = ("--push", "--all") if action == "push" else ()
    found = [ask_git(folder, "ls-remote", "--get-url", "--", word, env=env) or word for word in given]
    for remote in (
        remotes if "--all" in reading.rest and action != "push" else named or ([] if given or is_path else remotes)
    ):
        found += (ask_git(folder, "remote", "get-url", *direction, "--", remote, env=env) or "").splitlines()
    return [address for address in dict.fromkeys(found) if parts_of_address(address)[1]]


def refuse_way_around(forge: Forge, address: str) -> None:
    if how := forge.way_around(address):
        raise Refused(
            f"git would not act as {forge.profile.account}, whom profile {forge.profile.name} expects: {how}.",
            hint=f"Nothing was run. Take that away, so that the remote is a plain address under {forge.url}.",
            code="identity_mismatch",
        )

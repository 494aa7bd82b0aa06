"""GLOBAL/foundation.yaml."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from foundation.workspace.errors import Refused
from foundation.workspace.host_homes import HOSTS, host_named
from foundation.workspace.models import Model, SecretSource, Words, fault, validate
from foundation.workspace.root import Root
from foundation.workspace.secret_shapes import first_secret
from foundation.workspace.yaml_reader import Document, parse_yaml

FORMAT = 1

Language = Literal["en", "zh"]


def language_of(tag: str) -> Language | None:
    """The language in a tag such as `zh_CN.UTF-8`, if we have texts in it."""
    languages: dict[str, Language] = {"en": "en", "zh": "zh", "english": "en", "chinese": "zh", "中文": "zh"}
    return languages.get(tag.lower().replace("-", "_").replace(".", "_").split("_")[0])


def is_timezone(name: str) -> bool:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


_REFERENCE = re.compile(r"\$\{(\w+)\}|^env:(\w+)$")


class McpServer(Model):
    """`${NAME}` in a value refers to a variable. Each host gets that in its own spelling, never the value."""

    command: str | None = None
    args: Words = ()
    env: dict[str, str] = Field(default_factory=dict)
    secrets: dict[str, SecretSource] = Field(default_factory=dict)  # Variables that come from the keyring or a command.
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_local_or_remote(self) -> Self:
        if (self.command is None) == (self.url is None) or (self.url and self.secrets):
            raise fault(
                "an MCP server has either a `command`, or a `url` and no `secrets`.",
                "For a URL, write ${NAME} in a header.",
            )
        if first_secret(" ".join([*self.args, self.url or "", *map("=".join, (self.env | self.headers).items())])):
            raise fault(
                "this holds what looks like a secret.", "Write ${NAME} in its place, or list it under `secrets`."
            )
        return self

    def variables(self) -> list[str]:
        texts = (*self.args, *self.env.values(), *self.secrets.values())
        return sorted({match[1] or match[2] for text in texts for match in _REFERENCE.finditer(text)})

    def spelled(self, reference: Callable[[str], str | None]) -> dict[str, Any] | None:
        """With each reference as `reference` gives it, and `~` expanded. None if foundation has to start the server."""
        if self.command and (
            any(not source.startswith("env:") for source in self.secrets.values())
            or not all(map(reference, self.variables()))
        ):
            return None

        def spell(text: str) -> str:
            return _REFERENCE.sub(
                lambda match: reference(match[1] or match[2]) or "",
                os.path.expanduser(text) if text.startswith("~/") else text,
            )

        if self.url:
            return {"url": spell(self.url), "headers": {name: spell(text) for name, text in self.headers.items()}}
        env = {name: spell(text) for name, text in (self.env | self.secrets).items()}
        return {"command": spell(self.command or ""), "args": list(map(spell, self.args)), "env": env}


def _known_hosts(names: tuple[str, ...]) -> tuple[str, ...]:
    for index, name in enumerate(names):
        if not host_named(name):
            raise fault(f"`{name}` is not a host.", f"The hosts are: {', '.join(HOSTS)}.", index)
    return tuple(dict.fromkeys(filter(None, map(host_named, names))))


Hosts = Annotated[Words, AfterValidator(_known_hosts)]


class Mount(Model):
    path: str = Field(min_length=1)
    private: bool = False
    writable: Words = ()  # Its folders that `notes.write` may write in.


class MemorySettings(Model):
    local_hosts: Hosts = ()  # Their models run on this machine, so they may see private entries.
    retention_days: int = Field(90, ge=1, le=100_000)
    writes_per_minute: int = Field(1200, ge=1)
    mounts: dict[str, Mount] = Field(default_factory=dict)


class Target(Model):
    place: str = Field(min_length=1)  # A folder, or s3://BUCKET/PREFIX.
    profile: str | None = None
    trusted: bool = False
    off_site: bool = False
    keep_last: int = Field(14, ge=1)
    keep_months: int = Field(6, ge=0)


class BackupSettings(Model):
    recipient: str | None = Field(None, pattern="^age1[a-z0-9]{58}$")  # The public half of the key.
    key: str = "keyring"  # Where the secret half is.
    targets: dict[str, Target] = Field(default_factory=dict)


class SyncSettings(Model):
    profile: str | None = None
    remotes: dict[str, str] = Field(default_factory=dict)  # For memory's namespaces.
    trusted: Words = ()


class Settings(Model):
    format: int
    language: Language = "en"
    timezone: str = "UTC"
    defaults: dict[str, str] = Field(default_factory=dict)  # For each provider, the profile used outside projects.
    hosts: Hosts = ()
    link_skills: bool = os.name != "nt"  # Otherwise hosts get copies. Windows lets few users make links.
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    backup: BackupSettings = Field(default_factory=BackupSettings)
    sync: SyncSettings = Field(default_factory=SyncSettings)

    @field_validator("mcp_servers")
    @classmethod
    def _plain_names(cls, servers: dict[str, McpServer]) -> dict[str, McpServer]:
        for name in servers:
            if name == "foundation" or not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise fault(f"`{name}` cannot be an MCP server's name.", "Use letters, digits, `-` and `_`.", name)
        return servers

    @field_validator("format")
    @classmethod
    def _known_format(cls, value: int) -> int:
        if value != FORMAT:
            raise fault(f"there is no format {value}.", f"Write `format: {FORMAT}`.")
        return value

    @field_validator("language", mode="before")
    @classmethod
    def _known_language(cls, value: Any) -> Language:
        if not (language := language_of(str(value))):
            raise fault(f"`{value}` is not a language that foundation has texts in.", "Write en or zh.")
        return language

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, value: str) -> str:
        if not is_timezone(value):
            raise fault(f"`{value}` is not a time zone.", "Write an IANA name, such as Asia/Shanghai or UTC.")
        return value


def format_of(document: Document) -> int | None:
    """Read before the other keys, as another format will have keys that we do not know. A newer one is refused."""
    found = str(document.value.get("format")) if isinstance(document.value, dict) else ""
    number = int(found) if found.isdecimal() and len(found) < 9 else None
    if number and number > FORMAT:
        raise Refused(
            f"{document.origin} is in format {number}; this version of foundation knows format {FORMAT}.",
            hint="Install a newer foundation, such as with `git pull && make install`. Nothing was changed.",
            code="newer_format",
        )
    return number


def settings_document(root: Root) -> Document:
    return parse_yaml(root.files.text(root.settings_file), root.settings_file)


def load_settings(root: Root) -> Settings:
    document = settings_document(root)
    if document.value is None:
        raise document.fault((), "the file is empty.", f"Write at least `format: {FORMAT}`.")
    if (number := format_of(document)) and number < FORMAT:
        raise Refused(
            f"{root.settings_file} is in format {number}; this version of foundation works in format {FORMAT}.",
            hint="`foundation update` migrates it, as a plan that can be rolled back.",
            code="older_format",
        )
    return validate(document, Settings)

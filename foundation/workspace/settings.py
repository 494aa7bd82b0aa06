"""GLOBAL/foundation.yaml."""

from typing import Any, Literal

from pydantic import Field, field_validator

from foundation.workspace.errors import Refused
from foundation.workspace.models import Model, fault, validate
from foundation.workspace.root import Root
from foundation.workspace.yaml_reader import parse_yaml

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


class Settings(Model):
    format: int
    language: Language = "en"
    timezone: str = "UTC"
    defaults: dict[str, str] = Field(default_factory=dict)  # For each provider, the profile used outside projects.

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


def load_settings(root: Root) -> Settings:
    document = parse_yaml(root.files.text(root.settings_file), root.settings_file)
    if document.value is None:
        raise document.fault((), "the file is empty.", f"Write at least `format: {FORMAT}`.")
    # Checked before the keys, as a newer format will have keys that we do not know.
    found = str(document.value.get("format")) if isinstance(document.value, dict) else ""
    if found.isdecimal() and len(found) < 9 and int(found) > FORMAT:
        raise Refused(
            f"{root.settings_file} is in format {found}; this version of foundation knows format {FORMAT}.",
            hint="Install a newer foundation. Nothing was changed.",
            code="newer_format",
        )
    return validate(document, Settings)

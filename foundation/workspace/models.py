"""Checks a YAML document against a model, and reports the first fault with its file, line and fix."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from foundation.workspace.errors import BadFile, suggest
from foundation.workspace.text import read_text
from foundation.workspace.yaml_reader import Document, Location, parse_yaml


def fault(problem: str, fix: str, *location: str | int) -> PydanticCustomError:
    """What a validator raises. `location` points further into the value that it was checking."""
    return PydanticCustomError("foundation", "{problem}", {"problem": problem, "fix": fix, "location": location})


class Model(BaseModel):
    """Part of a file that people edit. An unknown key is a typo, never a default; an empty key is left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value:
            if key not in known:
                fix = suggest(key.lower(), known, f"The keys here are: {', '.join(known)}.")
                raise fault(f"`{key}` is not a known key.", fix, key)
        return {key: item for key, item in value.items() if item is not None}


def one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


TEXT_OR_LIST = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})

Words = Annotated[tuple[str, ...], BeforeValidator(one_or_many), TEXT_OR_LIST]

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "string": ("text", 'Put it in quotes, as in "{{ inputs.name }}".'),
    "bool": ("true or false", "Write true or false."),
    "int": ("a whole number", "Write digits only."),
    "float": ("a number", "Write digits only."),
    "tuple": ("a list", "Write it as [first, second], or one `- item` on each line."),
    "list": ("a list", "Write it as [first, second], or one `- item` on each line."),
    "dict": ("a mapping", "Write one `key: value` on each line, with a space after the colon."),
    "model": ("a mapping", "Write one `key: value` on each line, with a space after the colon."),
}


def load(path: Path, model: type[M]) -> M:
    return validate(parse_yaml(read_text(path), path), model)


def validate(document: Document, model: type[M]) -> M:
    try:
        return model.model_validate({} if document.value is None else document.value)
    except ValidationError as error:
        raise _explain(document, error.errors(include_url=False)[0]) from None


def _explain(document: Document, error: ErrorDetails) -> BadFile:
    location: Location = error["loc"]
    subject = f"`{'.'.join(key for key in location if isinstance(key, str))}`" if location else "the file"
    if error["type"] == "foundation":
        context = error["ctx"]
        return document.fault((*location, *context["location"]), context["problem"], context["fix"])
    if error["type"] == "missing":
        return document.fault(location, f"{subject} is missing.", f"Add `{location[-1]}:` with its value.")
    kind, _, trouble = error["type"].partition("_")
    if kind in _EXPECTED and trouble in ("type", "parsing", "from_float"):
        expected, fix = _EXPECTED[kind]
        return document.fault(location, f"{subject} must be {expected}.", fix)
    return document.fault(location, f"{subject} is not valid: {error['msg']}.", "Correct that value.")

"""Checks a YAML document against a model, and reports the first fault with its file, line and fix."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from foundation.formats.yaml_reader import BracketedScalar, Document, Location, parse_yaml
from foundation.system.errors import BadFile, suggest
from foundation.system.text import read_text


def build_fault(problem: str, hint: str, *location: str | int) -> PydanticCustomError:
    """Return the error for a validator to raise. `location` points further into the value that it was checking."""
    return PydanticCustomError("foundation", "{problem}", {"problem": problem, "hint": hint, "location": location})


class Model(BaseModel):
    """The base of models for files that people edit. An unknown key is an error, and an empty key counts as absent."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value:
            if key not in known:
                hint = suggest(key.lower(), known, f"The keys here are: {', '.join(known)}.")
                raise build_fault(f"`{key}` is not a known key.", hint, key)
        return {key: item for key, item in value.items() if item is not None}


def to_list(value: Any) -> Any:
    """Return a list or tuple as it is, and any other value in a list of its own."""
    return value if isinstance(value, list | tuple) else [value]


TEXT_OR_LIST = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})

Words = Annotated[tuple[str, ...], BeforeValidator(to_list), TEXT_OR_LIST]


def _check_commas(value: Any) -> Any:
    for index, item in enumerate(to_list(value)):
        if isinstance(item, BracketedScalar) and (comma := re.search("[，、]", item)):
            hint = "Put an ASCII comma (`,`) between items, or quote the text if it is one item."
            raise build_fault(f"`{comma[0]}` does not separate the items of a list.", hint, index)
    return value


# Names or patterns, as opposed to prose. Two that were read as one would match nothing, and so limit nothing.
Names = Annotated[Words, BeforeValidator(_check_commas)]


def _split_if_text(value: Any) -> Any:
    return split_words(value) if isinstance(value, str) else value


def split_words(text: str) -> list[str]:
    """Split a line into words as a shell does. A no-break or ideographic space counts as a space."""
    try:
        return shlex.split(re.sub(r"[\xa0\u3000]", " ", text))
    except ValueError:
        raise build_fault(f"a quote is not closed in `{text}`.", "Close it, or write the words as a list.") from None


# A command, as a list or as one line.
CommandWords = Annotated[tuple[str, ...], BeforeValidator(_split_if_text), Field(min_length=1)]

STORE_IT = "Write `keyring` and run `foundation secret set PROFILE KEY`, or write `env:NAME` or `command:ARGV`."


def check_secret_source(reference: str) -> str:
    """Return `keyring`, `env:NAME` or `command:ARGV` in its normal form, and refuse anything else."""
    kind, _, rest = (piece.strip() for piece in reference.partition(":"))
    kind = kind.lower()
    if (kind, rest) == ("keyring", ""):
        return kind
    is_variable = kind == "env" and re.fullmatch(r"[A-Za-z_]\w*", rest)
    if is_variable or (kind == "command" and split_words(rest)[:1] not in ([], ["echo"], ["printf"])):
        return re.sub(r"[\xa0\u3000]", " ", f"{kind}:{rest}")
    # The value is not repeated, as it is most likely the secret itself.
    raise build_fault("this holds where a secret is kept, never the secret.", STORE_IT)


SecretSource = Annotated[str, AfterValidator(check_secret_source)]

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "string": ("text", "Put it in quotes."),
    "bool": ("true or false", "Write true or false."),
    "int": ("a whole number", "Write digits only."),
    "float": ("a number", "Write digits only."),
    "tuple": ("a list", "Write it as [first, second], or one `- item` on each line."),
    "list": ("a list", "Write it as [first, second], or one `- item` on each line."),
    "dict": ("a mapping", "Write one `key: value` on each line, with a space after the colon."),
    "model": ("a mapping", "Write one `key: value` on each line, with a space after the colon."),
}


def load(path: Path, model: type[M], read: Callable[[Path], str] = read_text) -> M:
    """Read a YAML file into `model`."""
    return validate(parse_yaml(read(path), path), model)


def validate(document: Document, model: type[M]) -> M:
    """Return a parsed document as `model`, or raise `BadFile` for its first fault."""
    try:
        return model.model_validate({} if document.value is None else document.value)
    except ValidationError as error:
        raise _explain_validation_error(document, error.errors(include_url=False)[0]) from None


def _explain_validation_error(document: Document, error: ErrorDetails) -> BadFile:
    location: Location = error["loc"]
    subject = f"`{'.'.join(key for key in location if isinstance(key, str))}`" if location else "the file"
    if error["type"] == "foundation":
        context = error["ctx"]
        return document.build_error((*location, *context["location"]), context["problem"], context["hint"])
    if error["type"] == "missing":
        return document.build_error(location, f"{subject} is missing.", f"Add `{location[-1]}:` with its value.")
    kind, _, trouble = error["type"].partition("_")
    if kind in _EXPECTED and trouble in ("type", "parsing", "from_float"):
        expected, hint = _EXPECTED[kind]
        if error["input"] is None:
            hint = "It is empty. Write a value there, or delete the line."
        elif kind == "string" and isinstance(error["input"], dict):  # YAML takes a template's braces for a mapping.
            hint = 'Put it in quotes, as in "{{ inputs.name }}".'
        return document.build_error(location, f"{subject} must be {expected}.", hint)
    return document.build_error(location, f"{subject} is not valid: {error['msg']}.", "Correct that value.")

"""Writes strict YAML, and edits a person's YAML with its comments and order kept."""

import io
from collections.abc import Callable
from typing import Any

import yaml


def dump_yaml(value: Any) -> str:
    return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, width=10_000)


def edit_yaml(text: str, edit: Callable[[Any], object]) -> str:
    """`text` after `edit` has changed its top-level mapping in place. The text must be known to parse."""
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap

    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 10_000
    if not any(line.startswith("- ") for line in text.splitlines()):
        editor.indent(mapping=2, sequence=4, offset=2)
    documents = [document for document in editor.load_all(text) if document is not None]
    mapping = documents[0] if documents else CommentedMap()
    edit(mapping)
    # Whatever precedes the first key is copied, as ruamel.yaml drops comments above `---` or in an empty file.
    mapping.ca.comment = None
    written = io.StringIO()
    if mapping:
        editor.dump(mapping, written)
    return _preamble(text) + written.getvalue()


def _preamble(text: str) -> str:
    lines = []
    for line in text.splitlines():
        if line.strip() not in ("", "---") and not line.lstrip().startswith("#"):
            break
        lines.append(line + "\n")
    return "".join(lines)


def quoted_if_needed(text: str) -> str:
    """Text for `edit_yaml` that every YAML reader takes as text: ruamel.yaml would leave `no` bare."""
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString

    return text if dump_yaml(text).startswith(text) else DoubleQuotedScalarString(text)


def section_of(file: Any, *keys: str) -> Any:
    """For `edit_yaml`: the mapping under these keys, made if it is missing or empty."""
    for key in keys:
        file[key] = file.get(key) or {}
        file = file[key]
    return file


def strict(value: Any) -> Any:
    """`quoted_if_needed` for every text in a value."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(strict, value))
    return quoted_if_needed(value) if isinstance(value, str) else value

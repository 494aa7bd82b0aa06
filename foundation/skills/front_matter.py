"""SKILL.md's front matter. We take what the hosts take, and warn of what a strict reader would not."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foundation.workspace.errors import BadFile
from foundation.workspace.text import read_text
from foundation.workspace.yaml_reader import Document, parse_yaml

_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+):[ \t]*(.*(?:\n[ \t]+.*)*)", re.MULTILINE)


@dataclass
class FrontMatter:
    document: Document
    warnings: list[BadFile] = field(default_factory=list)

    def text(self, key: str) -> str:
        value = self.document.value.get(key)
        return " ".join(value.split()) if isinstance(value, str) else ""


def read_front_matter(file: Path) -> FrontMatter:
    match = _FRONT_MATTER.match(read_text(file))
    if match is None:
        fix = "Start the file with a line `---`, then `name:` and `description:`, then another `---`."
        raise BadFile(file, 1, "there is no front matter.", fix=fix)
    first_line = match[1].count("\n") + 2
    try:
        document = parse_yaml(match[2], file, first_line)
    except BadFile as error:
        if error.code == "too_large":
            raise
        return _field_by_field(match[2], file, first_line, error)
    if not isinstance(document.value, dict):
        raise BadFile(file, first_line, "the front matter has no fields.", fix="Add `name:` and `description:`.")
    return FrontMatter(document)


def _field_by_field(text: str, file: Path, first_line: int, error: BadFile) -> FrontMatter:
    fields: dict[str, Any] = {}
    loose = FrontMatter(Document(file, fields))
    for match in _FIELD.finditer(text):
        key, line = match[1], first_line + text.count("\n", 0, match.start())
        loose.document.lines[(key,)] = line
        try:
            fields[key] = parse_yaml(match[0], file, line).value[key]
        except (BadFile, TypeError):
            fields[key] = " ".join(match[2].split())
            fix = "Quote it: {}: '{}'".format(key, fields[key].replace("'", "''"))
            loose.warnings.append(
                BadFile(file, line, f"`{key}` is not valid YAML, so some hosts skip this skill.", fix=fix)
            )
    loose.warnings = loose.warnings or [error]
    return loose

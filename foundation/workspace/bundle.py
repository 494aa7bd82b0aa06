"""What ships with the package: GLOBAL as a new user gets it, the templates and the bundled skills."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from foundation.system.text import try_decode
from foundation.system.tree import iter_files

PLACEHOLDER = re.compile(r"\{\{ *([A-Za-z_]+) *\}\}")

_PACKAGE = Path(__file__).resolve().parent.parent


class Bundle(NamedTuple):
    """The folder that holds the shipped GLOBAL, templates and skills."""

    # A wheel carries the three folders inside the package; a checkout has them beside it.
    path: Path = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parent

    @property
    def skills(self) -> Path:
        return self.path / "skills"

    def list_layers(self, name: str, language: str) -> list[Path]:
        """Return a template's English folder, then any translated one, whose files replace the English ones."""
        translated = self.path / "templates" / language / name
        english = self.path / name if name == "GLOBAL" else self.path / "templates" / name
        return [english, translated] if translated.is_dir() else [english]

    def render_template(self, name: str, language: str, values: Mapping[str, str]) -> dict[str, bytes]:
        files = {file: content for layer in self.list_layers(name, language) for file, content in iter_files(layer)}
        return {file: fill_placeholders(content.data, values) for file, content in files.items()}


def fill_placeholders(data: bytes, values: Mapping[str, str]) -> bytes:
    """Replace each `{{name}}` that `values` has. A binary file is returned as it is."""
    if b"{{" not in data or (text := try_decode(data)) is None:
        return data
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text).encode()

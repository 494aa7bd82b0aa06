"""What ships with the package: GLOBAL as a new user gets it, the templates and the bundled skills."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from foundation.workspace.tree import list_tree

PLACEHOLDER = re.compile(r"\{\{ *([A-Za-z_]+) *\}\}")

_PACKAGE = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Bundle:
    # A wheel carries the three folders inside the package; a checkout has them beside it.
    path: Path = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parent

    @property
    def skills(self) -> Path:
        return self.path / "skills"

    def template(self, name: str, language: str, values: Mapping[str, str]) -> dict[str, bytes]:
        """The files of a template, filled in. A translated file takes the place of the English one."""
        files = list_tree(self.path / name if name == "GLOBAL" else self.path / "templates" / name)
        if (translated := self.path / "templates" / language / name).is_dir():
            files |= list_tree(translated)
        return {
            file: PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), path.read_text("utf-8")).encode()
            for file, path in files.items()
        }

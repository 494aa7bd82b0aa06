"""Our tables in a host's TOML."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foundation.workspace.errors import BadFile
from foundation.workspace.parts.part import Part, appended, removed


def parse_toml(text: str, origin: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        fix = "Mend the file there; it is left as it is."
        raise BadFile(origin, int(line[1]) if line else None, f"this is not valid TOML: {error}.", fix=fix) from None


@dataclass(frozen=True)
class TomlTable(Part):
    """These keys of the table `[section.name]`. What the host adds to it stays, for as long as the table does."""

    kind = "toml table"

    section: str
    name: str
    keys: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"entry {self.section}.{self.name}"

    def read(self, text: str, origin: Path) -> dict[str, Any] | None:
        section = parse_toml(text, origin).get(self.section, {})
        if not isinstance(section, dict) or not isinstance(table := section.get(self.name, {}), dict):
            raise BadFile(origin, None, f"`{self.section}.{self.name}` is not a table.", fix="Correct or remove it.")
        return {key: table[key] for key in self.keys if key in table} if self.name in section else None

    def write(self, text: str, value: Any, origin: Path) -> str:
        found = self.read(text, origin)
        if found == value:
            return text
        edited = self._edited(text, value, found or {})
        if found is not None and value is not None:
            return edited
        # tomlkit moves blank lines about. Adding and removing whole lines does not, but must mean the same.
        plain = (
            self._without(text)
            if value is None
            else appended(text, ("\n" if text else "") + self._edited("", value, {}))
        )
        try:
            return plain if self._meaning(plain) == self._meaning(edited) else edited
        except tomllib.TOMLDecodeError:
            return edited

    def _meaning(self, text: str) -> dict[str, Any]:
        return {self.section: {}} | tomllib.loads(text)

    def _edited(self, text: str, value: Any, found: dict[str, Any]) -> str:
        import tomlkit

        document: Any = tomlkit.parse(text)
        section = document.setdefault(self.section, tomlkit.table(is_super_table=True))
        if value is None:
            del section[self.name]
            return tomlkit.dumps(document)
        is_inline = isinstance(section, tomlkit.items.InlineTable)
        table = section.setdefault(self.name, tomlkit.inline_table() if is_inline else tomlkit.table())
        for key in self.keys:
            if key not in value:
                table.pop(key, None)
            elif isinstance(value[key], dict) and value[key] != found.get(key):
                (inline := tomlkit.inline_table()).update(value[key])
                table[key] = inline
            elif value[key] != found.get(key):
                table[key] = value[key]
        return tomlkit.dumps(document)

    def _without(self, text: str) -> str:
        """Comments after our last key belong to whatever follows."""
        header = rf'(?:^\n)?^\[{re.escape(self.section)}\."?{re.escape(self.name)}"?[.\]].*(?:\n|\Z)'
        table = re.compile(header + r"(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\s\[#].*(?:\n|\Z))*", re.MULTILINE)
        while found := table.search(text):
            text = removed(text, *found.span())
        return text

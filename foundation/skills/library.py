"""The skills of a root."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from foundation.skills.front_matter import read_front_matter
from foundation.workspace.errors import FoundationError, Invalid, suggest
from foundation.workspace.names import matching_name
from foundation.workspace.paths import yaml_file
from foundation.workspace.root import Root
from foundation.workspace.tree import LITTER, tree_digest

NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")
NAME_RULE = "Use up to 64 lowercase letters, digits and single hyphens, such as `publish-branch`."


@dataclass(frozen=True)
class Skill:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def instructions(self) -> Path:
        return self.folder / "SKILL.md"

    @property
    def contract_file(self) -> Path:
        return yaml_file(self.folder, "contract")

    @property
    def has_contract(self) -> bool:
        return any((self.folder / name).exists() for name in ("contract.yaml", "contract.yml"))

    @cached_property
    def hash(self) -> str:
        return tree_digest(self.folder)

    @property
    def description(self) -> str:
        """Empty if SKILL.md cannot be read; `skill check` says why."""
        try:
            return read_front_matter(self.instructions).text("description")
        except (FoundationError, OSError):
            return ""


def skills_in(folder: Path) -> list[Skill]:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [Skill(path) for path in entries if path.is_dir() and path.name[0] != "." and path.name not in LITTER]


def find_skill(root: Root, name: str) -> Skill:
    skills = {skill.name: skill for skill in skills_in(root.skills)}
    if (found := matching_name(name, skills)) is None:
        hint = suggest(name, skills, "`foundation skill list` shows the skills.")
        raise Invalid(f"There is no skill `{name}`.", hint=hint, code="not_found")
    return skills[found]

"""GLOBAL/projects/NAME.yaml."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, ValidationError, model_validator

from foundation.gate.policy_file import RuleEntry, rules_from
from foundation.gate.rules import Rule
from foundation.workspace.errors import Invalid, suggest
from foundation.workspace.models import Model, Words, load, one_or_many
from foundation.workspace.names import matching_name
from foundation.workspace.paths import real
from foundation.workspace.relocation import place_of
from foundation.workspace.root import Root

ENTRY_FILES = ("AGENTS.md", "STATUS.md", "README.md")
RESERVED_NAMES = ("global", "personal", "memory")


class Link(Model):
    path: str = Field(min_length=1)
    remote: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


def _override(value: Any) -> str | RuleEntry:
    """A sentence for agents, or a command rule. YAML reads a sentence with a colon in it as a mapping."""
    if isinstance(value, str):
        return str(value)
    try:
        return RuleEntry.model_validate(value)
    except ValidationError:
        if isinstance(value, dict) and len(value) == 1 and not value.keys() & {"command", "risk"}:
            ((before, after),) = value.items()
            if isinstance(after, str):
                return f"{before}: {after}"
        raise


class MemoryAccess(Model):
    """Namespaces and mounts, beyond its own and reading `global`."""

    read: Words = ()
    write: Words = ()


class ProjectFile(Model):
    description: str = ""
    archived: bool = False
    remote: str | None = None  # Of the project's own folder.
    links: Annotated[tuple[Link, ...], BeforeValidator(one_or_many)] = ()
    routes: dict[str, Words] = Field(default_factory=dict)
    memory: MemoryAccess = Field(default_factory=MemoryAccess)
    overrides: Annotated[
        tuple[Annotated[str | RuleEntry, PlainValidator(_override)], ...], BeforeValidator(one_or_many)
    ] = ()


@dataclass(frozen=True)
class Project:
    root: Root
    name: str
    declared: ProjectFile

    @property
    def file(self) -> Path:
        return self.root.files.yaml(self.root.projects, self.name)

    @property
    def folder(self) -> Path:
        return real(self.root.path / self.name)

    @cached_property
    def links(self) -> list[Path]:
        return [place for link in self.declared.links if (place := place_of(link.path, self.root))]

    @property
    def remotes(self) -> dict[Path, str | None]:
        """Each of its folders, with where it can be cloned from."""
        links = {place_of(link.path, self.root): link.remote for link in self.declared.links}
        return {self.folder: self.declared.remote} | {place: remote for place, remote in links.items() if place}

    @property
    def folders(self) -> list[Path]:
        return [self.folder, *self.links]

    @property
    def profiles(self) -> list[str]:
        return [name for names in self.declared.routes.values() for name in names]

    @property
    def rules(self) -> tuple[Rule, ...]:
        entries = (override for override in self.declared.overrides if isinstance(override, RuleEntry))
        return rules_from(entries, f"GLOBAL/projects/{self.file.name}")

    @property
    def has_authority(self) -> bool:
        """Whether belonging to it decides an account, a risk or access to other memory."""
        return bool(self.declared.routes or self.rules or self.declared.memory != MemoryAccess())

    @property
    def overrides(self) -> list[str]:
        """Every declared override, in words."""
        sentences = [override for override in self.declared.overrides if isinstance(override, str)]
        return sentences + [f"`{rule.name}` is {rule.risk.label} here." for rule in self.rules]


def project_names(root: Root) -> list[str]:
    return root.files.stems(root.projects)


def load_project(root: Root, name: str) -> Project:
    return Project(root, name, load(root.files.yaml(root.projects, name), ProjectFile, root.files.text))


def load_projects(root: Root) -> list[Project]:
    return [load_project(root, name) for name in project_names(root)]


def find_project(root: Root, name: str) -> Project:
    if (found := matching_name(name, project_names(root))) is None:
        hint = suggest(name, project_names(root), "`foundation project list --all` shows the projects.")
        raise Invalid(f"There is no project `{name}`.", hint=hint, code="not_found")
    return load_project(root, found)

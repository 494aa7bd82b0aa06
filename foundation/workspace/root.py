"""The root: its layout, and how a command finds it."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from foundation.workspace.disk import read_json
from foundation.workspace.errors import Invalid
from foundation.workspace.machine import Machine
from foundation.workspace.paths import absolute, quoted, real, yaml_file, yaml_stems
from foundation.workspace.text import read_text

DEFAULT_ROOT = "~/Agent"
LOCK = ".foundation/lock.json"
BASE = ".foundation/base"
SKILLS = Path(".agents/skills")


class Files:
    """How a root's settings are read. A planner stands in for this to see the root as its plan will leave it."""

    def text(self, path: Path) -> str:
        return read_text(path)

    def stems(self, folder: Path) -> list[str]:
        return yaml_stems(folder)

    def folders(self, folder: Path) -> list[Path]:
        return sorted(path for path in folder.iterdir() if path.is_dir()) if folder.is_dir() else []

    def exists(self, path: Path) -> bool:
        return path.exists()


class Root(NamedTuple):
    path: Path
    files: Files = Files()

    @property
    def control(self) -> Path:
        """GLOBAL, the control plane."""
        return real(self.path / "GLOBAL")

    @property
    def rules_file(self) -> Path:
        return self.control / "GLOBAL_CONTEXT.md"

    @property
    def settings_file(self) -> Path:
        return yaml_file(self.control, "foundation")

    @property
    def policy_file(self) -> Path:
        return yaml_file(self.control, "policy")

    @property
    def projects(self) -> Path:
        return self.control / "projects"

    @property
    def profiles(self) -> Path:
        return self.control / "profiles"

    @property
    def providers(self) -> Path:
        return self.control / "providers"

    @property
    def skills(self) -> Path:
        return self.control / SKILLS

    @property
    def memory(self) -> Path:
        return self.path / "memory"

    def exists(self) -> bool:
        """True also of a damaged root, so that `doctor` can look at it."""
        marks = ("foundation.yaml", "foundation.yml", "GLOBAL_CONTEXT.md", ".foundation")
        return any((self.control / mark).exists() for mark in marks)

    def guarded(self) -> tuple[Path, ...]:
        """What decides authority or identity, so that an agent needs a person to change it."""
        names = ("policy.yaml", "policy.yml", "foundation.yaml", "foundation.yml", "projects", "profiles", "providers")
        paths = map(self.control.joinpath, names)
        return tuple(real(path) if path.is_symlink() else path for path in paths)


def registered_roots(machine: Machine) -> list[Path]:
    """The roots that were installed on this machine. The first is the configured one."""
    return [Path(path) for path in (read_json(machine.roots_file) or {}).get("roots", [])]


def registry_with(machine: Machine, root: Path) -> bytes:
    """The registry's content once `root` is the configured root."""
    roots = [root, *(other for other in registered_roots(machine) if other != root)]
    return (json.dumps({"roots": [str(path) for path in roots]}, indent=2) + "\n").encode()


def named_root(option: str | None, folder: Path) -> Path | None:
    named = option or os.environ.get("FOUNDATION_ROOT")
    return real(absolute(named, folder)) if named else None


def find_root(option: str | None, folder: Path, machine: Machine) -> Root:
    path = named_root(option, folder)
    if path is None:
        # Only registered roots count, or any cloned repository with a GLOBAL folder could set the policy.
        known = registered_roots(machine)
        path = next((parent for parent in (folder, *folder.parents) if parent in known), known[0] if known else None)
    if path is None:
        hint = "Run `foundation install`, or name an existing root with --root."
        raise Invalid("No foundation is installed on this machine.", hint=hint, code="no_root")
    if not Root(path).exists():
        hint = f"If it has moved, name it with --root. To start afresh, run `foundation install {quoted(path)}`."
        raise Invalid(f"{path} is not a foundation root: it has no GLOBAL folder of ours.", hint=hint, code="no_root")
    return Root(path)

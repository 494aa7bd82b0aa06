"""What a connected host should have in its files, and what every host is described by."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from foundation.loop.findings import Finding
from foundation.loop.shared import shared_text
from foundation.workspace.host_homes import home_of, hook_file
from foundation.workspace.machine import Machine, own_command
from foundation.workspace.parts import JsonEntry, JsonItem, Part, RulesBlock
from foundation.workspace.paths import shown
from foundation.workspace.plain import Json
from foundation.workspace.root import Root
from foundation.workspace.settings import McpServer

HOOK_TIMEOUT = 15
OUR_SERVER = "foundation"
# Where `import` keeps the originals: a folder of GLOBAL, and the ending for a host's folder of skills.
ORIGINAL_RULES = "imported"
SET_ASIDE = ".before-foundation"


@dataclass(frozen=True)
class Want:
    """A part of a shared file or, with no part, a whole file (text), a link (a path) or a folder (a mapping)."""

    path: Path
    value: Any
    part: Part | None = None
    is_marked: bool = False  # Anything found there is ours by its name or markers, also without our record of it.
    replaces: bool = False  # It builds on the person's own value, which comes back when we leave.
    is_hook: bool = False

    @property
    def label(self) -> str:
        return f"{self.part.label} in {shown(self.path)}" if self.part else f"entry {shown(self.path)}"


@dataclass(frozen=True)
class Setup:
    root: Root
    machine: Machine
    rules: str
    servers: Mapping[str, McpServer] = field(default_factory=dict)
    variables: tuple[str, ...] = ()  # Those that hold profiles' secrets, which our server must be handed.
    skills: Mapping[str, Any] = field(default_factory=dict)  # Each as a link's target, or as a copy's files.
    local_host: str | None = None  # Our server is told of a host that may see private memory.

    def command(self, *words: str) -> list[str]:
        return [*own_command(), *words, "--root", str(self.root.path)]

    def hook_line(self, event: str, host: str) -> str:
        argv = self.command("hook", event, "--host", host)
        return subprocess.list2cmdline(argv) if os.name == "nt" else shlex.join(argv)

    def rules_in(self, file: Path) -> Want:
        return Want(file, self.rules, RulesBlock(), is_marked=True)

    def hook(self, host: str, event: str, name: str, entry: Callable[[str], Json]) -> Want:
        part = JsonItem(("hooks", name), f"foundation hook {event} ")
        return Want(hook_file(host), entry(self.hook_line(event, host)), part, is_marked=True, is_hook=True)

    def all_servers(self, reference: Callable[[str], str | None]) -> Iterator[tuple[str, Json]]:
        """Ours, then the declared ones, with references in the host's spelling. Where it has none, we launch them."""
        command, *arguments = self.command("mcp", *(("--host", self.local_host) if self.local_host else ()))
        yield OUR_SERVER, {"command": command, "args": arguments}
        for name, server in self.servers.items():
            spelled = server.spelled(reference)
            if spelled is None:
                command, *arguments = self.command("mcp-launch", name)
                spelled = {"command": command, "args": arguments, "needs": server.variables()}
            yield name, spelled


def json_server(file: Path, section: tuple[str, ...], name: str, entry: Json, keys: str) -> Want:
    own = tuple(keys.split())
    value = {key: entry[key] for key in own if entry.get(key)}
    return Want(file, value, JsonEntry((*section, name), own), is_marked=name == OUR_SERVER)


def dollar_braces(variable: str) -> str:
    return f"${{{variable}}}"


class Switch(NamedTuple):
    """A setting in the file that holds a host's hooks."""

    path: tuple[str, ...]
    value: bool


@dataclass(frozen=True)
class Host:
    name: str
    title: str
    program: str
    wants: Callable[[Setup], Iterator[Want]]
    rules_file: Callable[[], Path | None]
    servers: Callable[[], tuple[Path, Json]]  # Its own list of MCP servers, for `import`.
    more_rules: Callable[[], list[Path]] = list  # Other files of global rules, for `import`.
    rules_are_one_agents: bool = False  # Its rules file is one agent's character, and may lie in a project's folder.
    rules_left_out: Callable[[Root, Path], Iterable[Finding]] = lambda root, folder: ()
    off_switch: Switch | None = None
    trusts_hooks: Callable[[], bool | None] = lambda: True  # None if it cannot be asked.
    reads_shared_skills: bool = True  # Those in ~/.agents/skills.
    also_scans: tuple[str, ...] = ()  # Other hosts whose skills it loads too.
    is_tested: bool = True  # Against the real program.

    @property
    def home(self) -> Path:
        return home_of(self.name)

    @property
    def linked_skills(self) -> Path:
        return (Path.home() / ".agents" if self.reads_shared_skills else self.home) / "skills"

    @property
    def skill_folders(self) -> list[Path]:
        others = [home_of(host) / "skills" for host in self.also_scans]
        return list(dict.fromkeys([self.linked_skills, self.home / "skills", *others]))


def json_at(file: Path, *path: str) -> Any:
    return JsonEntry(path).read(shared_text(file), file)


def servers_at(file: Path, *path: str) -> tuple[Path, Json]:
    return file, json_at(file, *path) or {}

"""The state of one import: its changes, what it has taken, and what it has left."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from foundation.engine.changes import Changes
from foundation.hosts.base import Host
from foundation.hosts.ledger import list_written_paths
from foundation.hosts.reconcile import Reconciliation
from foundation.system.errors import BadFile, FoundationError, to_user_error
from foundation.system.json_types import Json
from foundation.system.paths import display_path
from foundation.system.secret_scan import mask
from foundation.system.text import escape_line, pluralize
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root

# Each key of the outcome's data, with the noun that counts it.
NOUNS = {
    "rules": "rules file",
    "skills": "skill",
    "skill_switches": "skill's setting",
    "commands": "command",
    "subagents": "subagent",
    "mcp_servers": "MCP server",
    "policy": "permission rule",
    "settings": "settings file",
    "memory": "memory folder",
}
_PLACES = {
    "rules": "GLOBAL_CONTEXT.md",
    "skills": ".agents/skills/",
    "skill_switches": "foundation.yaml",
    "commands": "commands/",
    "subagents": "subagents/",
    "mcp_servers": "foundation.yaml",
    "policy": "policy.yaml",
    "settings": "imported/",
    "memory": "the projects' memory",
}


@dataclass
class ImportWork:
    root: Root
    changes: Changes
    machine: Machine
    to_empty: list[Path] = field(default_factory=list)  # Files whose rules have moved into GLOBAL.
    sources: dict[str, None] = field(default_factory=dict)  # The hosts that gave something.
    taken: dict[str, list[str]] = field(default_factory=lambda: {key: [] for key in NOUNS})
    left: list[Json] = field(default_factory=list)

    @cached_property
    def our_copies(self) -> set[Path]:
        return list_written_paths(self.machine)

    @cached_property
    def removal(self) -> Changes:
        """The changes that would take all of ours out of the hosts. What they leave is the person's."""
        changes = Changes()
        Reconciliation(Root(self.root.path), self.machine, changes).remove_all()
        return changes

    def take(self, host: Host, key: str, name: str | None) -> None:
        """Record that a host gave something. It has no name if GLOBAL had it already."""
        self.sources[host.name] = None
        if name is not None and name not in self.taken[key]:
            self.taken[key].append(name)

    def leave(self, host: Host, what: Path | str, reason: str) -> None:
        shown = display_path(what) if isinstance(what, Path) else what
        left = {"host": host.name, "what": escape_line(mask(shown)), "reason": escape_line(mask(shorten_home(reason)))}
        self.left += [] if left in self.left else [left]

    @contextlib.contextmanager
    def leaving_on_error(self, host: Host, what: Path | str) -> Iterator[None]:
        """Record `what` as left if the block fails, so that one bad file stops nothing else."""
        try:
            yield
        except (FoundationError, OSError) as error:
            fault = to_user_error(error)
            self.leave(host, what, f"{fault.message} {fault.hint}" if isinstance(fault, BadFile) else fault.message)

    def count_taken(self) -> str:
        return ", ".join(pluralize(len(names), NOUNS[key]) for key, names in self.taken.items() if names) or "nothing"

    def summarize_taken(self) -> list[str]:
        """Return a line for each kind of thing that comes into the root, with its place there and its names."""
        return [
            f"{pluralize(len(names), NOUNS[key])} into {_PLACES[key]}: "
            + ", ".join(map(display_path, names) if key == "rules" else names)
            for key, names in self.taken.items()
            if names
        ]

    def describe_left(self, titles: dict[str, str]) -> list[str]:
        """Return one sentence for all that a host keeps for the same reason."""
        groups: dict[tuple[str, str], list[str]] = {}
        for one in self.left:
            groups.setdefault((one["host"], one["reason"]), []).append(one["what"])
        return [
            f"{things[0]} of {titles[host]} stays where it is. {reason}"
            if len(things) == 1
            else f"In {titles[host]}, each of these stays where it is: {'; '.join(things)}. {reason}"
            for (host, reason), things in groups.items()
        ]


def shorten_home(text: str) -> str:
    """Return a prompt or a rule with `~` for the home folder, or `$HOME` where a shell would not expand that."""
    home = re.escape(str(Path.home()))
    return re.sub(rf"""(?<![\w/.-])("?){home}(?=/)""", lambda found: '"$HOME' if found[1] else "~", text)

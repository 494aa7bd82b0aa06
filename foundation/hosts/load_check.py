"""Checks that a host can load what we wrote: by its shape and, where possible, with the host's own loader.

The loader first gets our entries alone. A fault of ours must roll back, but one of the person's must not keep us from
writing the guard.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from foundation.engine.steps.base import CheckResult, Step, StepContext
from foundation.engine.steps.callback import PreconditionStep
from foundation.engine.steps.managed_section import ManagedSectionStep
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS
from foundation.hosts.ledger import Wanted, build_key
from foundation.system.paths import display_path

_SHAPES = {"command": str, "args": list, "enabled_tools": list, "disabled_tools": list, "env": dict, "headers": dict}
_SHAPE_NAMES: dict[type, str] = {str: "a text", list: "a list of texts", dict: "a mapping of texts"}


@dataclass(frozen=True)
class LoadCheck(PreconditionStep):
    """A step that fails, and so rolls its run back, if a host cannot load our entries."""

    host: Host = field(kw_only=True, compare=False)
    servers: Collection[str] = field(kw_only=True)

    def verify(self, context: StepContext) -> CheckResult:
        title, file = self.host.title, display_path(self.host.server_file)
        if problem := find_problem_in_entries(self.host, self.servers):
            return CheckResult(False, f"{title} could not load what we wrote in {file}: {problem}.")
        if problem := find_problem_in_hook_file(self.host):
            hook_file = display_path(self.host.hook_file)
            return CheckResult(None, f"{title} ignores {hook_file}, and our guard in it: {problem}.")
        if problem := self.host.ask_loader(None):
            return CheckResult(None, f"{title} cannot load {file}, though our entries are sound: {problem}.")
        return CheckResult(True, f"our entries are in a form that {title} loads")


def build_load_checks(wanted: Wanted, steps: Iterable[Step]) -> list[LoadCheck]:
    """Return a check for each host in which these steps write a hook or the entry of an MCP server."""
    written = {build_key(step.path, step.part.describe()) for step in steps if isinstance(step, ManagedSectionStep)}
    servers: dict[str, list[str]] = {}
    for key, (desired, hosts) in wanted.items():
        if (desired.server or desired.is_hook) and key in written:
            servers.setdefault(hosts[0], []).extend(filter(None, [desired.server]))
    return [
        LoadCheck(
            f"check that {HOSTS[one].title} can load our entries", lambda: None, host=HOSTS[one], servers=tuple(names)
        )
        for one, names in servers.items()
    ]


def find_problem_in_entries(host: Host, names: Collection[str]) -> str | None:
    """Return why the host cannot load these servers as they now stand in its file, or None if it can."""
    entries = {name: entry for name, entry in host.read_servers().items() if name in names}
    for name, entry in entries.items():
        if problem := next(_find_shape_problems(host, entry), None):
            return f"the server {name} {problem}"
    return host.ask_loader(entries) if entries else None


def find_problem_in_hook_file(host: Host) -> str | None:
    """Return why the host ignores the file with our hooks, although we can read it. It says nothing when it does."""
    if not host.hook_file_encoding or not (file := host.hook_file).exists():
        return None
    try:
        json.loads(file.read_text(encoding=host.hook_file_encoding))
    except UnicodeError:
        return "it is not saved as UTF-8"
    except json.JSONDecodeError as error:
        return f"line {error.lineno} has a comment, a spare comma, a byte order mark or something else that is not JSON"
    return None


def _find_shape_problems(host: Host, entry: Any) -> Iterator[str]:
    if not isinstance(entry, dict):
        yield "is not a mapping"
        return
    url = any(value for key, value in entry.items() if host.server_spellings.get(key, key) == "url")
    if bool(entry.get("command")) == url:
        yield "needs either a command or a URL"
    if host.server_types and entry.get("type") not in host.server_types[url]:
        yield "has the wrong `type`"
    for key, value in entry.items():
        shape = host.server_shapes.get(key) or _SHAPES.get(host.server_spellings.get(key, key))
        if shape and not _has_shape(value, shape):
            yield f"needs {_SHAPE_NAMES[shape]} for `{key}`"


def _has_shape(value: Any, shape: type) -> bool:
    """Return whether `value` is a text, a list of texts or a mapping of texts, as `shape` asks."""
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, shape) and all(isinstance(item, str) for item in items)

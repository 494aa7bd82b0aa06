"""Reads the person's own rules in a host, so that they also hold for what foundation runs for that host's agent."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from foundation.policy.evaluator import matches_line
from foundation.policy.plan_description import CommandDescription
from foundation.policy.risk import Risk
from foundation.policy.shell import SimpleCommand
from foundation.system.errors import BadFile, FoundationError, Refused
from foundation.system.paths import display_path, format_command
from foundation.system.text import read_text
from foundation.workspace.host_records import HostRecord


def apply_host_rules(commands: Sequence[SimpleCommand], host: HostRecord, started_in: Path) -> list[CommandDescription]:
    """Raise if the person's rules in `host` deny one of the commands, and return those that Codex would ask about.

    The rules are the global ones, and those in the session's folder.
    """
    name, asked = host.deny_rules, dict[tuple[str, ...], CommandDescription]()
    local = [(command, argv) for command in commands if not command.remote for argv in command.spellings]
    for file in [*host.home.glob(name), *(started_in / f".{host.name}").glob(name)] if name else []:
        for (decision, pattern), (command, argv) in product(_read_strict_rules(file), local):
            if not matches_line(argv, pattern):
                continue
            if decision == "forbidden":
                message = f"The person's own rule in {display_path(file)} denies `{format_command(argv)}`."
                raise Refused(message, hint="Do not do it another way. Tell them what you wanted to run.")
            asked[command.argv] = {
                "argv": list(command.typed or command.argv),
                "folder": str(command.folder or started_in),
                "risk": Risk.L2.label,
                "reason": f"your own rule in {display_path(file)} asks about it",
                "is_host_rule": True,
            }
    return list(asked.values())


def _read_strict_rules(file: Path) -> list[tuple[str, str]]:
    """Return the decision, `forbidden` or `prompt`, and the pattern of each rule in a file that we must apply."""
    # A host that cannot read the file has no rules from it either.
    with contextlib.suppress(FoundationError, OSError, ValueError, TypeError, AttributeError):
        if file.suffix == ".json":
            patterns = map(parse_shell_rule, json.loads(read_text(file)).get("permissions", {}).get("deny", ()))
            return [("forbidden", pattern) for pattern in patterns if pattern]
        rules = (rule for rule in read_prefix_rules(file) if rule.decision in ("forbidden", "prompt"))
        return [(rule.decision, pattern) for rule in rules for pattern in rule.patterns]
    return []


def parse_shell_rule(rule: str) -> str | None:
    """Return the pattern in Claude Code's `Bash(...)` or `PowerShell(...)`, with the older `:*` written as ` *`."""
    found = re.fullmatch(r"(?:Bash|PowerShell)\((.*)\)", rule, re.DOTALL)
    return found and re.sub(r":\*$", " *", found[1])


class PrefixRule(NamedTuple):
    """One of Codex's rules for commands."""

    line: int
    decision: str
    patterns: list[str]  # Empty if the rule is computed, and so cannot be read.
    justification: str = ""


def read_prefix_rules(file: Path) -> Iterator[PrefixRule]:
    """Yield each `prefix_rule` in one of Codex's files. Its language, Starlark, parses as Python."""
    try:
        tree = ast.parse(read_text(file))
    except (SyntaxError, ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        raise BadFile(file, line, "this is not a valid rule.", hint="Correct the file there.") from None
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if getattr(call.func, "id", None) == "prefix_rule":
            nodes = dict(zip(("pattern", "decision"), call.args, strict=False))
            yield _parse_prefix_rule(nodes | {str(one.arg): one.value for one in call.keywords}, call.lineno)


def _parse_prefix_rule(nodes: dict[str, ast.expr], line: int) -> PrefixRule:
    decision = "prompt"  # One that is computed may be strict.
    try:
        decision = ast.literal_eval(nodes["decision"]) if "decision" in nodes else "allow"
        choices = [[word] if isinstance(word, str) else word for word in ast.literal_eval(nodes["pattern"])]
        patterns = [" ".join([*words, "*"]) for words in islice(product(*choices), 1000)]
    except (ValueError, KeyError, TypeError):
        return PrefixRule(line, decision, [])
    return PrefixRule(line, decision, patterns, str(getattr(nodes.get("justification"), "value", "")))

"""Reads the person's own deny rules in a host, so that they also stop what foundation runs for that host's agent."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from foundation.policy.evaluator import matches_line
from foundation.policy.shell import SimpleCommand
from foundation.system.errors import BadFile, FoundationError, Refused
from foundation.system.paths import display_path, format_command
from foundation.system.text import read_text
from foundation.workspace.host_records import HostRecord


def refuse_denied_in_host(commands: Sequence[SimpleCommand], host: HostRecord, started_in: Path) -> None:
    """Raise if the person's settings for `host`, global or in the session's folder, deny one of the commands."""
    pattern = host.deny_rules
    files = [*host.home.glob(pattern), *(started_in / f".{host.name}").glob(pattern)] if pattern else []
    for file in files:
        for argv in (argv for command in commands if not command.remote for argv in command.spellings):
            if _denies_command(file, argv):
                message = f"The person's own rule in {display_path(file)} denies `{format_command(argv)}`."
                raise Refused(message, hint="Do not do it another way. Tell them what you wanted to run.")


def _denies_command(file: Path, argv: tuple[str, ...]) -> bool:
    # A host that cannot read the file has no rules from it either.
    with contextlib.suppress(FoundationError, OSError, ValueError, TypeError, AttributeError):
        if file.suffix == ".json":
            rules = map(parse_shell_rule, json.loads(read_text(file)).get("permissions", {}).get("deny", ()))
            return any(matches_line(argv, pattern) for pattern in rules if pattern)
        forbidden = (rule for rule in read_prefix_rules(file) if rule.decision == "forbidden")
        return any(matches_line(argv, pattern) for rule in forbidden for pattern in rule.patterns)
    return False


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

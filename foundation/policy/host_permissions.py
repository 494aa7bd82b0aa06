"""Turns a host's deny and ask rules into rules for policy.yaml."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from foundation.formats.models import validate
from foundation.formats.yaml_reader import Document
from foundation.policy.evaluator import reveal_sudo
from foundation.policy.policy_file import RuleEntry
from foundation.policy.shell import split_script
from foundation.system.errors import BadFile, Invalid
from foundation.system.json_types import Json

Subject = Literal["command", "reads", "writes", "mcp", "other"]

_WORD = r"\w[\w.:@+=/-]*"
# These have no subcommands and run no script, so an option means the same wherever it stands.
_PLAIN_PROGRAMS = ("rm", "cp", "mv", "ln", "chmod", "chown", "chgrp", "sed", "kill", "pkill", "curl", "wget", "rsync")


class Permission(NamedTuple):
    """One of the person's rules in a host."""

    action: str  # "deny", "ask" or "allow".
    typed: str  # As the host's file has it.
    subject: Subject = "other"
    # A command's line, a path, or `SERVER TOOL`. `*` is any text, and a command's final ` *` may be nothing.
    pattern: str = "*"
    reason: str = ""
    has_exceptions: bool = False


def mark_exceptions(permissions: Sequence[Permission]) -> Iterator[Permission]:
    """Yield the deny and ask rules of a host in which the last match wins, marking those that a later one relaxes."""
    for index, rule in enumerate(permissions):
        later = [one for one in permissions[index + 1 :] if one.subject == rule.subject != "other"]
        milder = [one.pattern for one in later if one.action not in ("deny", rule.action)]
        if rule.action != "allow":
            yield rule._replace(has_exceptions=any(_patterns_overlap(rule.pattern, other) for other in milder))


def _patterns_overlap(first: str, second: str) -> bool:
    pairs = ((first, second), (second, first))
    return any(fnmatchcase(one, other) or one == other.removesuffix(" *") for one, other in pairs)


def convert_permission(permission: Permission) -> Json:
    """Return a rule for policy.yaml that means the same, without its reason. Raise if there is none."""
    subject, pattern = permission.subject, permission.pattern.strip()
    if subject == "other" or not pattern.strip("*/ "):
        raise Invalid("A rule of the policy is about certain commands, files or MCP tools.", hint="")
    if permission.has_exceptions:
        raise Invalid("Another rule makes an exception to it, which the policy cannot do.", hint="")
    if subject == "command":
        rule = _convert_command(pattern)
    elif subject == "mcp":
        rule = {"command": f"mcp {pattern.removesuffix(' *')}"}
    elif permission.action == "deny":
        rule = {subject: re.sub(f"^{re.escape(Path.home().as_posix())}/", "~/", pattern).removeprefix("./")}
    else:
        raise Invalid("The policy can forbid a file, but cannot ask about one.", hint="")
    is_denied = permission.action == "deny"
    rule |= {"risk": "forbidden", "agents_only": True} if is_denied else {"risk": "L2", "always_ask": True}
    try:
        validate(Document("the rule", rule), RuleEntry)
    except BadFile:
        raise Invalid("Its pattern is not one that the policy can match.", hint="") from None
    return rule


def _convert_command(pattern: str) -> Json:
    """Return the keys that match a command: its words where they say it all, which also holds in any order."""
    if str(Path.home()) in pattern:
        raise Invalid("It names a path of this machine.", hint="")
    start = pattern.removesuffix(" *")
    sample = re.sub(r"^sudo\*?$", "sudo x", start).replace("*", "x")
    sample += " x" if start != pattern and " " in start else ""  # `bash -c` is a wrapper only once it has a script.
    words = re.sub(r"^sudo x$", "sudo", sample).split()
    seen = [reveal_sudo(command).argv for command in split_script(sample, Path.home())]
    is_plain = not re.search(r"[|;&<>`]", pattern)
    if not (is_plain and any(len(argv) == len(words) and argv[0] == words[0] for argv in seen)):
        raise Invalid("The policy judges each command of a script by itself, and without its wrapper.", hint="")
    found = re.fullmatch(rf"((?:[\w.+-]+)(?: {_WORD})*)(?: (--?\w[\w-]*))?", start)
    # After a subcommand or a script, the same option means something else: `git -c` is not `git switch -c`.
    is_placed = found and found[2] and " " not in found[1] and found[1] not in _PLAIN_PROGRAMS
    if found and start != pattern and not is_placed:
        return {"command": found[1]} | ({"with": found[2]} if found[2] else {})
    return {"command": start.split()[0].rpartition("/")[2], "line": pattern}

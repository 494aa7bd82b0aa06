"""Tells which commands are known to discard work. The guard asks this of every script, so it imports little."""

import os
import re
from pathlib import Path

from foundation.policy.guard import Verdict
from foundation.policy.shell import SimpleCommand, split_argv
from foundation.system.platforms.typed_paths import to_local_path

DELETERS = ("rm", "unlink", "shred", "truncate", "rimraf")

_MOST_OPERANDS = 200
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
# Each is matched from the subcommand on. The policy lets most of them run unasked, as a checkpoint can take them back.
_GIT_COMMANDS = (
    r"(clean|rm)(?! .*(-n|--dry-run|--cached) )|filter-(branch|repo)|prune|gc .*--prune\S*|read-tree|checkout-index"
    r"|restore(?!(?!.* (--worktree|-W) ).* (--staged|-S) )|reset (.* )?--(hard|merge|keep)"
    r"|checkout (.* )?(--|-[fBp]|--force|--ours|--theirs)|switch (.* )?(-[fC]|--force\S*|--discard-changes)"
    r"|stash (drop|clear|pop)|worktree remove|reflog (expire|delete)|submodule deinit"
    r"|(branch|tag|update-ref) (.* )?(-[a-z]?[dDfM][a-z]?|--delete|--force)"
    r"|(rebase|merge|cherry-pick|revert|am) --(abort|skip)"
)


def list_discarding(verdict: Verdict) -> list[SimpleCommand]:
    """Return the commands of a script that are known to discard work on this machine."""
    destroying = [command for command, decision in verdict.gated if decision.destroys]
    local = [command for command in verdict.commands if command.argv and not command.remote]
    return [one for one in local if one in destroying or any(map(_discards_work, _unwrap_exec(one)))]


def list_targets(command: SimpleCommand) -> list[Path]:
    """Return the paths, or patterns, that a command's operands may name. Of `mv`, only those that it may replace."""
    words = [to_local_path(os.path.expanduser(word)) for word in command.operands[:_MOST_OPERANDS]]
    if command.program == "mv" and words:
        words = [words[-1], *(os.path.join(words[-1], os.path.basename(word)) for word in words[:-1])]
    paths = [Path(os.path.normpath(command.folder / word)) for word in words] if command.folder else []
    return list(filter(os.path.isfile, paths)) if command.program == "mv" else paths


def _unwrap_exec(command: SimpleCommand) -> list[SimpleCommand]:
    if command.program == "foundation" and "exec" in command.argv and "--" in command.argv[:-1]:
        return split_argv(command.argv[command.argv.index("--") + 1 :], command.folder)
    return [command]


def _discards_work(command: SimpleCommand) -> bool:
    if command.program == "git":
        rest = command.argv[1:]
        while rest and rest[0].startswith("-"):
            rest = rest[2:] if rest[0] in _GIT_OPTIONS_WITH_VALUE else rest[1:]
        names_a_file = (
            rest[:1] == ("checkout",) and "-b" not in rest and any(map(os.path.lexists, list_targets(command)))
        )
        return names_a_file or re.match(f"(?:{_GIT_COMMANDS}) ", " ".join((*rest, ""))) is not None
    if command.program in ("find", "rsync"):
        return any(word.lstrip("-").startswith("del") and word.startswith("-") for word in command.argv)
    return command.program in DELETERS or (command.program == "mv" and bool(list_targets(command)))

"""The guard's first look at a call of a host's tool: what is denied, and what may need the person or a launcher."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from foundation.policy import path_rules
from foundation.policy.caller import MARKERS
from foundation.policy.evaluator import Decision, Policy, reveal_sudo
from foundation.policy.interactive_shells import find_interactive_shell
from foundation.policy.path_rules import DECIDES_AUTHORITY, HOLDS_MEMORY, IN_MEMORY, PathRules
from foundation.policy.recursive_reads import Search, list_searches
from foundation.policy.risk import Risk
from foundation.policy.rules import asks_for_help, list_parses
from foundation.policy.secret_search import find_exposed_file
from foundation.policy.shell import (
    EXPANDS_A_PATTERN,
    UNREADABLE,
    Language,
    SimpleCommand,
    list_variable_changes,
    resolve_word,
    split_script,
)
from foundation.policy.wrappers import AS_ANOTHER_USER, parse_ssh
from foundation.system.paths import display_path, find_program, find_repository, format_command, resolve_path
from foundation.system.platforms.typed_paths import starts_with_drive
from foundation.system.secret_files import is_environment_file, is_key_folder
from foundation.workspace.host_records import find_disabled_host

_MEMORY_COMMANDS = frozenset({"memory", "context", "assign", "remind", "routine"})
_SECRET_NAME = r"[A-Z_]*(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)(_KEY|_ID)?"
_MARKER = f"({'|'.join(MARKERS)})"
_HIDES_MARKER = rf"(unset|-u|--unset=?) *{_MARKER}\b|\b{_MARKER}=|\benv +-i?\s[^;&|\n]*\bfoundation\b"
_RUNS_TYPED_TEXT = (
    "would run commands that are typed into it later, and the guard cannot check those. "
    "Give each command in a call of its own, or as `bash -c 'COMMAND'`."
)
_AUTHORITY_HINT = "A person changes that, or asks you to with `foundation project route`, `profile` or `host connect`."
_SECRET_HINT = "You need none: an account's tool, such as `gh` or `git`, is given its secret when you run it."
_APPROVAL_WORDS = r"foundation-yes|FOUNDATION_APPROVAL"
_LIST_VARIABLES = (("env",), ("printenv",), ("set",))
_PUSHES_OR_FETCHES = ("push", "pull", "fetch")

Denial = tuple[Risk, str]  # Of a script's denials, the agent is shown the one with the highest risk.


class GuardContext(NamedTuple):
    """What the guard knows of one folder."""

    project: str | None
    routed: Collection[str]  # The programs of the project's accounts.
    launched: Collection[str]  # The programs of every provider.
    policy: Policy
    paths: PathRules
    fault: str | None = None  # Why the project's file does not load.
    has_declared_route: bool = False  # A profile is routed to its folder, or to the owner of its remote.

    @property
    def is_managed(self) -> bool:
        """Whether it is a project's folder, or is guarded like one."""
        return self.project is not None or self.has_declared_route


FindContext = Callable[[Path], GuardContext]


class Gated(NamedTuple):
    """A command that may need the person, with the strictest decision about it or about what it runs on a server."""

    command: SimpleCommand
    decision: Decision


class Verdict(NamedTuple):
    """What the guard has found in a script."""

    denial: str | None = None
    commands: Sequence[SimpleCommand] = ()
    gated: Sequence[Gated] = ()
    launched: Sequence[SimpleCommand] = ()  # These are only routed and read back if they reach a launcher.
    may_launch: bool = False  # In a project, it runs a program that we cannot see into.

    @property
    def applied(self) -> list[str]:
        """The saved plans that it runs with `foundation apply`."""
        own = (command.operands for command in self.commands if command.program == "foundation")
        return [words[1] for words in own if words[:1] == ["apply"] and words[1:]]

    @property
    def has_expansions(self) -> bool:
        """Whether the shell fills in any of its words."""
        reasons = (command.unknown_reason or "" for command in self.commands if not command.remote)
        return any(reason == EXPANDS_A_PATTERN or "run time" in reason for reason in reasons)


def check_files(
    reads: Collection[str], writes: Collection[str], searches: Collection[str], folder: Path, context: GuardContext
) -> str | None:
    """Return why a host's file tool is denied, or None. Each of `searches` is a folder or a pattern for files."""
    paths, searched = context.paths, [word for word in searches if "*" not in word]
    for reason, _ in context.policy.list_closed_files([*reads, *searched], writes, folder):
        return f"Denied: {reason}. Do not do it another way. Ask the person."
    for word in (*reads, *writes):
        if paths.names_memory(word, folder):
            return f"Denied: {word} {IN_MEMORY}."
    for word in writes:
        if paths.is_guarded(resolve_path(folder / word)):
            return f"Denied: {word} decides what agents may do, or as whom. {_AUTHORITY_HINT}"
    for word in reads:
        if path_rules.prints_secrets(word, folder) or paths.names_token_file(word, folder):
            return f"Denied: {word} holds secrets. {path_rules.suggest_listing_names(word, folder)} {_SECRET_HINT}"
    for word in searches:
        if is_key_folder(place := os.path.normpath(folder / word)):
            return f"Denied: {place} is a folder of keys, which a search would print. {_SECRET_HINT}"
        if paths.names_memory(word, folder) or ("*" not in word and paths.searches_memory(Search(word), folder)):
            return f"Denied: {place} {HOLDS_MEMORY}."
    return None


def check_secret_search(searches: Iterable[Search], folder: Path | None, cmdlet: str = "") -> str | None:
    """Return a denial if one of the searches would print a secret from an environment file."""
    for search in searches:
        if file := find_exposed_file(search, folder):
            option = "`-Exclude .env*`" if cmdlet else "`--exclude='.env*'` or the glob `!.env*`"
            hint = f"Leave that file out, as with {option}, or search a narrower folder."
            return f"Denied: this search would print a secret from {display_path(file)}. {hint}"
    return None


def check_memory_project(
    script: str, folder: Path, started_in: Path, find_context: FindContext, language: Language = "sh"
) -> str | None:
    """Return a denial if a script uses memory from outside the project in which its session started."""
    if "foundation" not in script or not (project := find_context(started_in).project):
        return None
    for command in split_script(script, folder, language):
        uses_memory = command.program == "foundation" and _MEMORY_COMMANDS & {*command.operands[:3]}
        if uses_memory and not (command.folder and find_context(command.folder).project == project):
            hint = f"Run the command in {display_path(started_in)}."
            return f"Denied: this session started in project {project}, and keeps that project's memory. {hint}"
    return None


def check_script(script: str, folder: Path, find_context: FindContext, language: Language = "sh") -> Verdict:
    """Judge a shell script. A denial says why and what to do instead, with secrets masked."""
    here, commands = find_context(folder), split_script(script, folder, language)
    if denial := _check_text(script, commands, language):
        return Verdict(denial)
    # Paths are judged from where the agent works, so `cd` does not widen what it may delete.
    paths, denials, gated, launched, may_launch = _choose_path_rules(here, folder), [], [], [], False
    worktrees: dict[Path | None, Path] = {}
    for group in _group_by_local_command(commands):
        command = group[0]
        work_folder = here.policy.find_work_folder(command) or folder
        there = find_context(worktrees.get(work_folder, work_folder))
        worktrees |= _list_new_worktrees(command, work_folder)
        acting = [one for one in group if one.argv or one.writes or one.reads or one.remote]
        decisions = there.policy.evaluate_commands(acting, paths).decisions if acting else ()
        decisions += () if acting else tuple(there.policy.apply_added_rules(command))  # A rule may name `sudo`.
        denials += [_check_decision(decision, command, there, language) for decision in decisions]
        denials += [_check_command(one, language) for one in group]
        if decision := _find_gated_decision(command, decisions, there):
            gated.append(Gated(command if command.argv else reveal_sudo(command), decision))
        if _is_routed(command, there) or (decision and _has_launcher(command, there)):
            launched.append(command)
            denials.append(_check_launched(command, commands, script, there))
        may_launch |= there.is_managed and any(one.risk is None and one.argv for one in decisions)
    if shell := find_interactive_shell(commands):
        denials.append((Risk.L0, f"Denied: `{_format_argv(shell.argv)}` {_RUNS_TYPED_TEXT}"))
    if not any(denials):
        return Verdict(None, commands, gated, launched, may_launch)
    from foundation.system.secret_scan import mask

    return Verdict(mask(max(filter(None, denials), key=lambda denial: denial[0])[1]))


def _list_new_worktrees(command: SimpleCommand, repository: Path) -> dict[Path | None, Path]:
    """Map each folder that `git worktree add` may make to its repository, as it will belong to the same project."""
    if command.program != "git" or not {"worktree", "add"}.issubset(command.argv):
        return {}
    folders = (resolve_word(repository, word) for word in command.operands)
    return {folder: repository for folder in folders if folder and not os.path.exists(folder)}


def needs_launcher(commands: Sequence[SimpleCommand], context: GuardContext) -> bool:
    """Tell whether a program that a script has started must be routed or gated. `commands` are its parts."""
    if _is_routed(commands[0], context):
        return True
    decisions = context.policy.evaluate_commands(commands, context.paths).decisions
    gated = _find_gated_decision(commands[0], decisions, context)
    return gated is not None and _has_launcher(commands[0], context)


def _check_text(script: str, commands: Sequence[SimpleCommand], language: Language) -> str | None:
    """Return a denial if a script would hide its caller, pose as the person, print `.env` or switch the hooks off."""
    text = "\n".join([script, *list_variable_changes(commands)])
    if any(command.program == "foundation" for command in commands) and re.search(_HIDES_MARKER, text):
        return "Denied: this would hide from foundation that an agent is calling. Run `foundation` as it is."
    poses = any(re.search(_APPROVAL_WORDS, f"{command.program} {command.unknown_reason}") for command in commands)
    if poses:
        return "Denied: only the host passes on the person's Yes. Run the command by itself, and they are asked."
    sourced = [one.argv[1] for one in commands if one.program in ("source", ".") and one.argv[1:] and not one.remote]
    lists_all = any(one.argv in _LIST_VARIABLES and one.is_shown for one in commands)
    if lists_all and (file := next(filter(is_environment_file, sourced), None)):
        hint = path_rules.suggest_listing_names(file, commands[-1].folder, language)
        return f"Denied: this would print the secrets in {file}. {hint}"
    if find_disabled_host(script, (word for command in commands for word in command.writes)):
        return f"Denied: this would switch the hooks off. {_AUTHORITY_HINT}"
    return None


def _group_by_local_command(commands: Sequence[SimpleCommand]) -> list[list[SimpleCommand]]:
    """Return each command that runs here, followed by those that it runs on a server."""
    groups: list[list[SimpleCommand]] = []
    for command in commands:
        if command.remote and groups:
            groups[-1].append(command)
        else:
            groups.append([command])
    return groups


def _find_gated_decision(
    command: SimpleCommand, decisions: Sequence[Decision], context: GuardContext
) -> Decision | None:
    """Return the strictest decision for which the person may have to be asked.

    Outside projects and routed folders, L2 is left to the host, unless it destroys or uses a default account.
    """
    is_ours = context.is_managed or command.program in context.routed
    # Where a push lands, and whether a server is production, are only known once the command is routed.
    is_unsure = is_ours and _get_git_action(command, context) == "push"

    def is_gated(one: Decision) -> bool:
        if one.risk is None:
            return is_unsure or (is_ours and one.remote)
        if one.rule and one.rule.always_asks:
            return True
        return one.risk is Risk.L3 or one.destroys or is_unsure or (is_ours and one.risk is Risk.L2)

    return max(filter(is_gated, decisions), key=lambda one: (one.risk or Risk.L0, one.destroys), default=None)


def _get_git_action(command: SimpleCommand, context: GuardContext) -> str | None:
    """Return `push`, `pull` or `fetch` if the command may be that one of git's."""
    parses = list_parses(command.argv[1:], 1, context.policy.syntax["git"]) if command.program == "git" else ()
    return next((parse.words[0] for parse in parses if parse.words[0] in _PUSHES_OR_FETCHES), None)


def _has_launcher(command: SimpleCommand, context: GuardContext) -> bool:
    """Tell whether a launcher would send the command through `exec`. Of git's commands, few reach a remote."""
    is_git = command.program == "git"
    return _get_git_action(command, context) is not None if is_git else command.program in context.launched


def _is_routed(command: SimpleCommand, context: GuardContext) -> bool:
    """Tell whether a command signs in with a routed account. Help, a local copy and ssh to a git host do not."""
    program, arguments = command.program, command.argv[1:]
    if program not in context.routed or command.remote or asks_for_help(arguments):
        return False
    if program in ("scp", "rsync"):
        return any(re.match(r"[^-/.][^/]*:", word) and not starts_with_drive(word) for word in arguments)
    if program == "ssh":
        call = parse_ssh(arguments)
        return not (call.destination or "git@").startswith("git@") and ("G", "") not in call.options
    return _has_launcher(command, context)


def _choose_path_rules(context: GuardContext, folder: Path) -> PathRules:
    """Return the context's path rules. Outside any project, the agent's repository or folder counts as one."""
    home, top = resolve_path(Path.home()), find_repository(folder) or folder
    top = folder if home.is_relative_to(top) else top
    if context.project or home.is_relative_to(top) or not {top, *top.parents}.isdisjoint(context.paths.foreign):
        return context.paths
    return context.paths._replace(project=(top,))


def _check_decision(
    decision: Decision, command: SimpleCommand, context: GuardContext, language: Language
) -> Denial | None:
    """Return a denial if the policy forbids the command, or if it is risky while its project's file is broken."""
    if (risk := decision.risk) is None or risk < Risk.L2:
        return None
    reason, what = decision.reason, f"`{_format_argv(decision.argv, command.typed)}`" if decision.argv else "this"
    if reason.endswith((IN_MEMORY, HOLDS_MEMORY)):
        return risk, f"Denied: {reason}."
    if risk is Risk.FORBIDDEN:
        hints = {DECIDES_AUTHORITY: _AUTHORITY_HINT, "secret": _SECRET_HINT}
        hint = next((hint for cause, hint in hints.items() if cause in reason), "Ask the person.")
        hint = "Do not do it another way. Ask the person." if decision.rule and decision.rule.only_adds else hint
        if reason.startswith(path_rules.PRINTS_SECRETS):
            file = reason.removeprefix(path_rules.PRINTS_SECRETS).strip()
            hint = f"{path_rules.suggest_listing_names(file, None, language)} {hint}"
        return risk, f"Denied: {what} is forbidden: {reason}. {hint}"
    return (risk, _describe_closed_project(what, context)) if context.fault else None


def _check_command(command: SimpleCommand, language: Language) -> Denial | None:
    """Return a denial if a command cannot be parsed, or prints a secret."""
    if command.unknown_reason == UNREADABLE:
        return Risk.L3, f"Denied: the command cannot be judged, as {UNREADABLE}. Split it up."
    program, arguments = ("", ()) if command.remote else (command.program, command.argv[1:])
    line = _format_argv(command.argv, command.typed)
    names = arguments if program == "printenv" else command.expands if program in ("echo", "printf") else ()
    if command.is_shown and any(re.fullmatch(_SECRET_NAME, name) for name in names):
        return Risk.FORBIDDEN, f"Denied: `{line}` would print a secret. Use `foundation profile verify` to check one."
    if file := path_rules.find_shown_environment_file(command):
        hint = f"{path_rules.suggest_listing_names(file, command.folder, language)} Otherwise, ask the person."
        return Risk.FORBIDDEN, f"Denied: `{line}` would print the secrets in {file}. {hint}"
    if (
        program
        and command.is_shown
        and (denial := check_secret_search(list_searches(command), command.folder, command.cmdlet))
    ):
        return Risk.FORBIDDEN, denial
    return None


def _check_launched(
    command: SimpleCommand, commands: Sequence[SimpleCommand], script: str, context: GuardContext
) -> Denial | None:
    """Return a denial if a command that needs its launcher would not reach it, or if its route is not known."""
    program, line = command.program, f"`{_format_argv(command.argv)}`"
    if context.fault and program != "git":
        return Risk.L1, _describe_closed_project(line, context)
    # git is routed by its own settings too, so only a push has to pass the launcher.
    if not _is_routed(command, context) or (program == "git" and _get_git_action(command, context) != "push"):
        return None
    place = next(index for index, one in enumerate(commands) if one is command)
    if os.path.dirname(command.argv[0]):
        cure = f"with `{program}` in place of `{command.argv[0]}`"
    elif place and commands[place - 1].unknown_reason == AS_ANOTHER_USER:
        cure = "as yourself, without `sudo` or `doas`"
    elif login := re.search(r"\b(?:ba|z|da|k)?sh +(?:--login +-c|-[li] +-c|-[li]+c|-c[li]+)\b", script):
        cure = f"with `bash -c` in place of `{login[0]}`"  # The person's profile may put the real program first.
    elif change := _find_path_change(script, program) or _find_path_assignment(commands[:place], program):
        cure = f"without `{change}`"
    else:
        return None
    return Risk.L1, f"Denied: {line} would act as whoever is signed in, not as the routed account. Run it {cure}."


def _find_path_change(script: str, program: str) -> str | None:
    """Return the words by which a script would find `program` somewhere else than among the launchers."""
    for change in re.finditer(
        r"\benv +(?:-i|-|--ignore-environment)(?= )|\bcommand +-p\b|\bHOME=[^\s;]+|\bPATH=([^\s;]+)", script
    ):
        folders = os.path.expandvars((change[1] or "").replace("${PATH}", "\0").replace("$PATH", "\0").strip("\"'"))
        before, inherits, _ = folders.partition("\0")
        others = [os.path.expanduser(one.strip("\"'")) for one in before.split(":") if not one.endswith("-launchers")]
        if not inherits or (
            "agent-launchers" not in before and find_program(program, Path(), {"PATH": ":".join(others)})
        ):
            return change[0]
    return None


def _find_path_assignment(earlier: Sequence[SimpleCommand], program: str) -> str | None:
    """Return the words by which PowerShell or cmd would find `program` somewhere else than among the launchers."""
    for command in earlier:
        if command.typed and command.program == "export" and command.argv[1].startswith("PATH="):
            before, inherits, _ = command.argv[1].removeprefix("PATH=").partition("$PATH")
            is_found = find_program(program, Path(), {"PATH": before.replace(";", os.pathsep)})
            if not inherits or ("agent-launchers" not in before and is_found):
                return " ".join(command.typed)
    return None


def _describe_closed_project(what: str, context: GuardContext) -> str:
    return f"Denied: {what} cannot run until the person corrects the file of project {context.project}. {context.fault}"


def _format_argv(argv: tuple[str, ...], typed: tuple[str, ...] = ()) -> str:
    line = " ".join(typed) or format_command(argv)
    return line if len(line) <= 300 else f"{line[:300]}…"

"""Evaluates a command against the policy: what it risks, and which rule says so."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from foundation.policy.destructive_git import find_git_harm
from foundation.policy.file_rules import find_closed_files
from foundation.policy.loose_files import find_file_damage
from foundation.policy.path_rules import PathRules, find_path_risks, list_edited_files, list_printed_files
from foundation.policy.production import changes_target, is_on_production, names_other_machine, names_production
from foundation.policy.risk import Risk
from foundation.policy.rules import (
    BUILT_IN,
    READS,
    WRITES,
    Rule,
    Syntax,
    asks_for_help,
    parse_leading_options,
    select_syntax,
)
from foundation.policy.runners import list_inner_commands
from foundation.policy.shell import NESTING_LIMIT, SimpleCommand, resolve_word, split_argv
from foundation.policy.transfers import PROGRAMS as COPIERS
from foundation.policy.transfers import changes_server, is_copy_between_drives, rate_transfer
from foundation.policy.unknown_tools import list_guesses
from foundation.policy.wrappers import AS_ANOTHER_USER, parse_program_name
from foundation.system.errors import FoundationError
from foundation.system.paths import find_program, resolve_path

# Whatever their subcommand, these do nothing but answer `--help`.
_SELF_DESCRIBING = ("gh", "glab", "kubectl", "tea", "lark-cli")


class Decision(NamedTuple):
    """One finding about a simple command's risk, with its reason."""

    argv: tuple[str, ...]
    risk: Risk | None  # None: the policy does not know.
    reason: str
    rule: Rule | None = None
    words: tuple[str, ...] = ()  # The program and the subcommands that the rule matched.
    remote: bool = False
    destroys: bool = False  # It destroys something on this machine, so no grant covers it.


class Evaluation(NamedTuple):
    """The simple commands that a command would run, and every decision about them."""

    commands: tuple[SimpleCommand, ...]
    decisions: tuple[Decision, ...]

    def with_decisions(self, decisions: Iterable[Decision]) -> "Evaluation":
        return self._replace(decisions=tuple(dict.fromkeys([*self.decisions, *decisions])))

    def find_strictest(self, unknown: Risk = Risk.L2) -> tuple[Risk, Decision]:
        """Return the highest risk and its decision. What the policy does not know counts as `unknown`."""
        rated = ((unknown if one.risk is None else one.risk, one) for one in self.decisions)
        return max(rated, key=lambda pair: (pair[0], pair[1].risk is not None, pair[1].remote))


class Policy(NamedTuple):
    """The rules in force, in layers, and what is known of each program's options."""

    layers: tuple[tuple[Rule, ...], ...]  # Built-in first; a later layer overrides the earlier ones.
    syntax: Mapping[str, Syntax]
    digest: str
    fault: FoundationError | None = None  # Why the person's own rules are missing from `layers`.

    def evaluate(self, argv: Sequence[str], folder: Path, paths: PathRules) -> Evaluation:
        return self.evaluate_commands(split_argv(argv, folder), paths)

    def evaluate_commands(self, commands: Sequence[SimpleCommand], paths: PathRules) -> Evaluation:
        found = (_mark_if_remote(one, command) for command in commands for one in self._decide(command, paths))
        return Evaluation(tuple(commands), tuple(found) or (Decision((), None, "it runs nothing that can be read"),))

    def find_work_folder(self, command: SimpleCommand) -> Path | None:
        """Return the folder that a command acts on, following `git -C` and `--git-dir`."""
        folder = command.folder
        if command.program == "git":
            for option, value in parse_leading_options(command.argv[1:], self.syntax["git"]):
                if option in ("-C", "--git-dir"):
                    folder = resolve_word(folder, value)
        return folder

    def _decide(self, command: SimpleCommand, paths: PathRules, depth: int = 0) -> Iterator[Decision]:
        """Yield every decision about one simple command: from its paths, its shell syntax and the rules."""
        folder = self.find_work_folder(command)
        for risk, reason in find_path_risks(command._replace(folder=folder), paths):
            yield Decision(command.argv, risk, reason, destroys=risk is Risk.L2)
        yield from self.apply_added_rules(command)
        if command.unknown_reason:
            yield Decision(command.argv, None, command.unknown_reason)
        name, arguments = command.program, command.argv[1:]
        rule = self._choose_rule(command, paths) if command.argv else None
        if (rule is None or rule.is_shipped) and (damage := find_file_damage(command, paths)):
            yield Decision(command.argv, Risk.L2, damage, destroys=True)
        if not command.argv:
            return
        syntax = select_syntax(self.syntax, name, arguments)
        if name == "git" and (harm := find_git_harm(arguments, syntax, folder)):
            yield Decision(command.argv, *harm, destroys=harm[0] is Risk.L2)
        words = (name, *(rule.match_subcommands(arguments, syntax) or ())) if rule else ()
        inner = list(self._decide_inner(command, rule, words, paths, depth)) if depth < NESTING_LIMIT else []
        if rule and rule.is_shipped and words == ("kubectl", "exec") and {one.risk for one in inner} == {Risk.L0}:
            rule = rule._replace(risk=Risk.L0, reason="it only reads in the container")
        # A runner may do more than we see, so what it runs can raise its risk, and never lowers it.
        yield from (one._replace(argv=command.argv, words=()) for one in inner if (one.risk or Risk.L0) >= Risk.L2)
        if rule is None:
            yield Decision(command.argv, None, "the policy does not know this command")
            return
        yield Decision(command.argv, rule.risk, rule.reason, rule, words, destroys=rule.destroys)
        if unknown := self._find_unknown_reason(command, rule, paths):
            yield Decision(command.argv, None, unknown)

    def apply_added_rules(self, command: SimpleCommand) -> Iterator[Decision]:
        """Yield a decision for each rule that holds beside the others, and for each closed file that is named."""
        for seen in (command._replace(argv=argv) for argv in reveal_sudo(command).spellings):
            for rule in self._list_own_rules(seen.program):
                if matches_command(rule, seen, select_syntax(self.syntax, seen.program, seen.argv[1:])):
                    yield Decision(seen.argv, rule.risk, rule.reason, rule)
        if not command.remote and any(map(self._list_own_rules, (READS, WRITES))):
            reads = [*command.reads, *list_printed_files(command)]
            for reason, rule in self.list_closed_files(reads, list_edited_files(command), command.folder):
                yield Decision(command.argv, rule.risk, reason, rule)

    def list_closed_files(
        self, reads: Iterable[str], writes: Iterable[str], folder: Path | None
    ) -> Iterator[tuple[str, Rule]]:
        """Yield the reason and the rule for each of these files that may not be read, or written."""
        for subject, words, verb in ((READS, reads, "read"), (WRITES, writes, "changed")):
            rules = [rule for rule in self._list_own_rules(subject) if rule.command == (subject,)]
            for word, rule in find_closed_files(rules, words, folder):
                yield f"{word} may not be {verb} ({rule.reason})", rule

    def _list_own_rules(self, program: str) -> list[Rule]:
        """Return the rules for a program that hold beside the others, without parsing any built-in one."""
        return [rule for layer in self.layers for rule in layer if rule.only_adds and rule.matches_program(program)]

    def drop_rules_for_agents(self) -> "Policy":
        """Return the policy that holds for what the person runs."""
        return self._replace(layers=tuple(tuple(one for one in layer if not one.agents_only) for layer in self.layers))

    def _decide_inner(
        self, command: SimpleCommand, rule: Rule | None, words: tuple[str, ...], paths: PathRules, depth: int
    ) -> Iterator[Decision]:
        """Yield the decisions about what a command runs in turn, but for what the person's own `rule` names."""
        named = (*words, *rule.any_of) if rule and not rule.is_shipped else ()
        is_for_production = bool(rule and rule.production) or any(map(names_production, named))
        for inner, name in list_inner_commands(command, () if rule else list_guesses(command)):
            for decision in self._decide(inner, paths, depth + 1):
                last = name.rpartition(" ")[2] or (decision.words or decision.argv[:1] or ("\0",))[-1]
                is_beyond = decision.rule and decision.rule.production and not is_for_production
                if decision.risk is Risk.FORBIDDEN or is_beyond or not any(last in word for word in named):
                    yield decision

    def _choose_rule(self, command: SimpleCommand, paths: PathRules) -> Rule | None:
        """Return the rule that decides about a command, which for help and for copies is made on the spot."""
        name = command.program
        # Deny by any name that the program goes by, but allow only the one on the PATH.
        target = resolve_word(command.folder, command.argv[0]) if os.path.dirname(command.argv[0]) else None
        rules = [self.find_rule(alias, command) for alias in (name, *([target.name] if target else ()))]
        typed = (command._replace(argv=argv) for argv in command.spellings[1:])
        rules += [own for one in typed if (own := self.find_rule(one.program, one)) and not own.is_shipped]
        rule = max(filter(None, rules), key=lambda rule: rule.risk, default=None)
        if name in _SELF_DESCRIBING and asks_for_help(command.argv[1:]):
            rule = Rule((name,), Risk.L0, "it only describes itself", BUILT_IN)
        # A person's own rule for a copy stands, unless the copy deletes on a server or is forbidden.
        copy = rate_transfer(command, paths)
        if copy and (rule is None or rule.source == BUILT_IN or copy[0] > max(rule.risk, Risk.L2)):
            rule = Rule((name,), *copy, BUILT_IN, destroys=copy[0] is Risk.L2 and copy[1].startswith("it deletes"))
            return _raise_for_target(rule, command) if changes_server(command) else rule
        return None if rule and rule.source == BUILT_IN and is_copy_between_drives(command) else rule

    def list_rules(self, program: str) -> list[list[Rule]]:
        """Return each layer's rules for a program."""
        return [[rule for rule in layer if rule.matches_program(program)] for layer in self.layers]

    def find_rule(self, program: str, command: SimpleCommand) -> Rule | None:
        """Return the strictest matching rule that no later layer replaces."""
        syntax = select_syntax(self.syntax, program, command.argv[1:])
        in_force: list[Rule] = []
        for layer in self.list_rules(program):
            usual = (rule for rule in layer if not (rule.branches or rule.only_adds))
            matching = [rule for rule in usual if matches_command(rule, command, syntax)]
            matching = matching if program in COPIERS else [_raise_for_target(rule, command) for rule in matching]
            in_force = matching + [old for old in in_force if not any(new.replaces(old) for new in matching)]
        return max(in_force, key=lambda rule: (rule.risk, len(rule.command), bool(rule.any_of)), default=None)

    def _find_unknown_reason(self, command: SimpleCommand, rule: Rule, paths: PathRules) -> str | None:
        """Return why the risk is unknown although a rule matches, or None."""
        name, syntax = command.program, self.syntax.get(command.program, Syntax())
        if os.path.dirname(command.argv[0]) and (command.remote or not _is_on_path(command, name)):
            return f"{command.argv[0]} is not the `{name}` on the PATH"
        for option, _ in parse_leading_options(command.argv[1:], syntax):
            if option in syntax.doubtful:
                return f"`{option}` can change what `{name}` does"
        if rule.command[:2] == ("git", "config") and rule.risk is Risk.L0 and _sets_git_config(command.argv):
            return "git takes what follows a key for its new value"
        is_built_in_change = rule.risk is Risk.L1 and rule.is_shipped
        if is_built_in_change and not paths.is_in_project(self.find_work_folder(command)):
            return "it changes something outside the project"
        return None


def matches_command(rule: Rule, command: SimpleCommand, syntax: Syntax) -> bool:
    """Tell whether a rule for a command's program holds for its arguments, its target and the text that it is given."""
    if (rule.remote and not command.remote) or not rule.matches(command.argv[1:], syntax):
        return False
    if rule.production and not is_on_production(command.argv, command.surroundings):
        return False
    if rule.lines and not any(matches_line(command.argv, pattern) for pattern in rule.lines):
        return False
    if not (rule.sql or rule.code):
        return True
    from foundation.policy.statements import has_code, has_statement

    return has_statement(command, rule.sql) or has_code(command, rule.code)


def matches_line(argv: tuple[str, ...], pattern: str) -> bool:
    """Tell whether a whole command matches a pattern, in which `*` is any text and a final ` *` may be nothing."""
    pattern = re.sub(r"(?<= )~(?=[/* ]|$)", lambda _: str(Path.home()), pattern)  # The command's own is expanded.
    pattern = re.sub(r"[?\[]", r"[\g<0>]", pattern)
    lines = {" ".join(argv), " ".join(_shorten_command(argv))}
    return any(fnmatchcase(line, form) for line in lines for form in (pattern, pattern.removesuffix(" *")))


def _shorten_command(argv: tuple[str, ...]) -> tuple[str, ...]:
    """Return a command as a rule would name it: `git push` for `/usr/bin/git -C shop push`."""
    program, rest = parse_program_name(argv[0]), argv[1:]
    while program == "git" and rest and rest[0].startswith("-"):
        rest = rest[2:] if rest[0] in ("-C", "-c", "--git-dir", "--work-tree", "--namespace") else rest[1:]
    return (program, *rest)


def reveal_sudo(command: SimpleCommand) -> SimpleCommand:
    """Return the trace that a split script keeps of `sudo` as the command `sudo`, and any other command as it is."""
    return command._replace(argv=("sudo",)) if command.unknown_reason == AS_ANOTHER_USER else command


def _raise_for_target(rule: Rule, command: SimpleCommand) -> Rule:
    """Return a shipped L2 rule as L3 if the command changes production, or destroys data on another machine."""
    if rule.risk is not Risk.L2 or not rule.is_shipped or not changes_target(command.program, rule.reason):
        return rule
    if is_on_production(command.argv, command.surroundings):
        return rule._replace(risk=Risk.L3, reason=f"{rule.reason}, in production", destroys=False, production=True)
    if rule.destroys and names_other_machine((*command.argv[1:], *command.surroundings)):
        return rule._replace(risk=Risk.L3, reason=f"{rule.reason}, on another machine", destroys=False)
    return rule


def _mark_if_remote(decision: Decision, command: SimpleCommand) -> Decision:
    """Mark a decision about what runs on a server. Destroying something there reaches others, so it is L3."""
    if command.remote and decision.destroys:
        return decision._replace(remote=True, destroys=False, risk=max(decision.risk or Risk.L3, Risk.L3))
    return decision._replace(remote=command.remote)


def _sets_git_config(argv: tuple[str, ...]) -> bool:
    """Tell whether `git config` would store a value, as it does for `git config user.email --get`."""
    arguments = argv[argv.index("config") + 1 :]
    options = tuple(takewhile(lambda word: word.startswith("-"), arguments))
    operands = arguments[len(options) :]
    return len(operands) > 1 and "." in operands[0] and not any(word.startswith("--get") for word in options)


def _is_on_path(command: SimpleCommand, name: str) -> bool:
    """Tell whether the path by which a command names its program leads to the one on the PATH."""
    usual = find_program(name, command.folder or Path())
    return usual is not None and resolve_path(usual) == resolve_word(command.folder, command.argv[0])

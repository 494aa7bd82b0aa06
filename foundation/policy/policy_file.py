"""Reads rules from YAML: the built-in ones, GLOBAL/policy.yaml, and a project's overrides."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from foundation.command_table import COMMANDS
from foundation.formats.models import CommandWords, Model, Names, Words, build_fault, load, split_words, to_list
from foundation.formats.yaml_reader import BracketedScalar
from foundation.policy.evaluator import Policy, matches_command
from foundation.policy.risk import Risk
from foundation.policy.rules import BUILT_IN, READS, WRITES, Rule, Syntax
from foundation.policy.shell import SimpleCommand, split_script
from foundation.policy.typed_words import normalize_pattern, normalize_patterns, normalize_word, split_options
from foundation.policy.wrappers import parse_program_name, unwrap

BUILT_IN_FOLDER = Path(__file__).with_name("built_in")


def _parse_risk(value: Any) -> Risk:
    if (risk := value if isinstance(value, Risk) else Risk.parse(normalize_word(str(value)))) is None:
        raise build_fault(f"`{value}` is not a risk level.", "Write L0, L1, L2 or L3.")
    return risk


def _parse_level(value: Any) -> Risk:
    if (risk := _parse_risk(value)) is Risk.FORBIDDEN:
        raise build_fault("only a rule can be `forbidden`.", "Write L0, L1, L2 or L3.")
    return risk


Level = Annotated[Risk, BeforeValidator(_parse_level), WithJsonSchema({"type": "string", "pattern": "^[Ll][0-3]$"})]


def _normalize_command(words: tuple[str, ...]) -> tuple[str, ...]:
    if normalize_word(words[0]) == "$" and words[1:]:  # A prompt is often pasted with its command.
        words = words[1:]
    *first, last = map(normalize_pattern, words)
    # It may have been copied from a sentence. An argument keeps both forms, as SQL, for one, does end in `;`.
    bare = normalize_pattern(re.sub(r"(?<=[\w”’])[.,;。，；][”’]?$", "", words[-1]))
    return (*first, f"{bare}|{last}" if first and bare != last else bare)


def _find_list_start(words: tuple[str, ...]) -> str | None:
    """Return the first word with a mark that separates commands. A comma in an argument, as in `pods,jobs`, is none."""
    if re.search("[,、;]|&&", words[0]):
        return words[0]
    return next((word for word in words[1:-1] if " " not in word and re.search("[,，、]$|;|&&", word)), None)


def _split_bracketed_options(value: Any) -> list[Any]:
    """Split a list of options before its commas are checked, as the dashes show where each item starts."""
    items: list[Any] = []
    for item in to_list(value):
        items += map(BracketedScalar, split_options(item)) if isinstance(item, BracketedScalar) else [item]
    return items


Patterns = Annotated[Names, BeforeValidator(_split_bracketed_options), AfterValidator(normalize_patterns)]


def _check_expressions(expressions: tuple[str, ...]) -> tuple[str, ...]:
    for expression in expressions:
        try:
            re.compile(expression)
        except re.error as error:
            hint = "Put a backslash before a bracket that stands for itself."
            raise build_fault(f"`{expression}` is not a regular expression: {error.msg}.", hint) from None
    return expressions


Expressions = Annotated[Names, AfterValidator(_check_expressions)]


class RuleEntry(Model):
    """A rule as it is written in YAML."""

    command: Annotated[CommandWords, AfterValidator(_normalize_command)] = ()
    risk: Annotated[Risk, BeforeValidator(_parse_risk)]  # No default: a forgotten key must not grant anything.
    reason: str = ""
    any_of: Patterns = Field((), alias="with")
    none_of: Patterns = Field((), alias="without")
    only: Patterns | None = None
    remote: bool = False
    destroys: bool = False
    branches: Patterns = ()
    production: bool = False
    sql: Expressions = ()
    code: Expressions = ()
    line: Patterns = ()
    reads: Patterns = ()
    writes: Patterns = ()
    always_ask: bool = False
    agents_only: bool = False
    examples: Words = ()
    counterexamples: Words = ()

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        """Reject a rule that can never match, or that disagrees with its own examples."""
        if self.always_ask and self.risk not in (Risk.L2, Risk.L3):
            raise build_fault("a rule that asks is L2 or L3.", "Change the risk, or remove this.", "always_ask")
        if self.agents_only and self.risk is not Risk.FORBIDDEN:
            raise build_fault("only a `forbidden` rule can be for agents alone.", "Remove this.", "agents_only")
        if self.branches and (self.always_ask or self.agents_only or self.line):
            problem = "a rule for branches takes no `line`, `always_ask` or `agents_only`."
            raise build_fault(problem, "Remove that key, or `branches`.", "branches")
        if self.reads or self.writes:
            return self._check_file_rule()
        if not self.command:
            raise build_fault("`command` is missing.", "Add `command:` with its value.", "command")
        if option := next((word for word in self.command if word.startswith("-")), None):
            raise build_fault(f"`{option}` is an option, not a subcommand.", f"Move it: `with: [{option}]`.", "command")
        if operator := next((word for word in self.command if word in ("&&", "||", "|", ";")), None):
            raise build_fault(f"`{operator}` joins several commands.", "Write one rule for each of them.", "command")
        if listed := _find_list_start(self.command):
            raise build_fault(f"`{listed}` begins a list of commands.", "Write one rule for each of them.", "command")
        if "/" in self.command[0]:
            hint = f"Write the name alone: `{parse_program_name(self.command[0])}`."
            raise build_fault("a rule names a program on the PATH, not a path.", hint, "command")
        if self.branches and self.command != ("git", "push"):
            raise build_fault("only a rule for `git push` can name branches.", "Remove `branches`.", "branches")
        if self.destroys and self.risk < Risk.L2:
            raise build_fault("a command that destroys is at least L2.", "Raise the risk, or remove this.", "destroys")
        self._check_examples()
        return self

    def _check_file_rule(self) -> Self:
        key = "reads" if self.reads else "writes"
        if others := sorted(self.model_fields_set - {key, "risk", "reason", "agents_only"}):
            hint = "Write one rule for each of them."
            raise build_fault(f"a rule with `{key}` takes only `risk`, `reason` and `agents_only`.", hint, others[0])
        if self.risk is not Risk.FORBIDDEN:
            raise build_fault("a rule about files can only forbid.", "Write `risk: forbidden`.", "risk")
        return self

    def _check_examples(self) -> None:
        rule = self.to_rule("")._replace(command=self.command, remote=False)
        for key, expected in (("examples", True), ("counterexamples", False)):
            for index, example in enumerate(getattr(self, key)):
                # These keys also go by what stands around a command, such as a variable or a pipe.
                around = split_script(example, None) if self.production or self.sql or self.code else ()
                commands = (SimpleCommand(tuple(split_words(example)), None), *around)
                about = (command for command in commands if rule.matches_program(command.program))
                if any(matches_command(rule, command, Syntax()) for command in about) != expected:
                    problem = f"the rule {'does not match' if expected else 'matches'} `{example}`."
                    raise build_fault(problem, "Correct the rule or the example.", key, index)

    def to_rule(self, source: str) -> Rule:
        reason = self.reason or f"a rule in {source} says so"
        if files := self.reads or self.writes:
            subject = READS if self.reads else WRITES
            return Rule((subject,), self.risk, reason, source, files, agents_only=self.agents_only)
        # A host's rule for `xargs rm` must not come to cover every `rm`.
        program, *words = self.command if self.agents_only or self.line else self._strip_wrappers()
        command = (program if parse_program_name(program) == program.lower() else parse_program_name(program), *words)
        branches = tuple(branch.removeprefix("refs/heads/") for branch in self.branches)
        arguments = self.any_of, self.none_of, self.only
        rule = Rule(command, self.risk, reason, source, *arguments, self.remote, self.destroys, branches)
        rule = rule._replace(lines=self.line, always_asks=self.always_ask, agents_only=self.agents_only)
        return rule._replace(production=self.production, sql=self.sql, code=self.code)

    def _strip_wrappers(self) -> tuple[str, ...]:
        """Return `make deploy` for `sudo make deploy`, as the policy judges what a wrapper runs.

        The rule then also covers the command without its wrapper, so this is done only where it cannot lower a risk.
        """
        command = self.command
        while self.risk >= Risk.L3 and (wrapped := unwrap(command, None)) and len(wrapped.commands) == 1:
            if wrapped.acts_itself or not wrapped.commands[0]:
                break
            command = wrapped.commands[0]
        return command


class SyntaxEntry(Model):
    values: Words = ()
    switches: Words = ()
    doubtful: Words = ()


class PolicyFile(Model):
    rules: tuple[RuleEntry, ...] = ()


class ProgramRules(PolicyFile):
    """The rules and the option syntax in a provider's file."""

    options: dict[str, SyntaxEntry] = Field(default_factory=dict)


class BuiltInEntry(RuleEntry):
    def _check_examples(self) -> None:
        """Leave the examples to a test, as checking them all would slow the first call after every edit."""


class BuiltInFile(Model):
    """One file of the built-in rules."""

    rules: tuple[BuiltInEntry, ...]
    options: dict[str, SyntaxEntry] = Field(default_factory=dict)
    none_of: Patterns = Field((), alias="without")  # No rule of the file holds with one of these.

    def list_rules(self) -> list[Rule]:
        return [rule._replace(none_of=rule.none_of + self.none_of) for rule in make_rules(self.rules, BUILT_IN)]


def load_built_in_files() -> list[BuiltInFile]:
    return [load(file, BuiltInFile) for file in sorted(BUILT_IN_FOLDER.glob("*.yaml"))]


def make_rules(entries: Iterable[RuleEntry], source: str) -> tuple[Rule, ...]:
    return tuple(entry.to_rule(source) for entry in entries)


@cache
def load_built_in_policy() -> Policy:
    """Return the rules that ship with foundation, without those of providers."""
    files = load_built_in_files()
    options = [(names, Syntax(**dict(entry))) for file in files for names, entry in file.options.items()]
    syntax = {name: entry for names, entry in options for name in names.split("|")}
    rules = [rule for file in files for rule in file.list_rules()]
    return Policy(((*rules, *_make_own_rules()),), syntax, "")


def _make_own_rules() -> Iterator[Rule]:
    """Yield the rules for foundation's own commands. One that changes something has none, as it asks for itself."""
    yield Rule(("foundation",), Risk.L0, "it only describes itself", BUILT_IN, only=("--help", "-h", "--version"))
    for name, command in COMMANDS.items():
        words = ("foundation", *name.split())
        if command.effect == "reads":
            yield Rule(words, Risk.L0, "it only reads", BUILT_IN, none_of=command.changing_options)
        elif command.effect == "needs the person":
            yield Rule(words, Risk.FORBIDDEN, "only a person may do that", BUILT_IN, none_of=("--help",))
        elif command.effect == "answers a host":
            yield Rule(words, Risk.FORBIDDEN, "only a host may call that", BUILT_IN, none_of=("--help",))
        elif command.effect == "prints a secret":
            yield Rule(words, Risk.FORBIDDEN, "it prints a secret", BUILT_IN)

"""Reads rules from YAML: the built-in ones, GLOBAL/policy.yaml, and a project's overrides."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from foundation.gate.policy import BUILT_IN, Policy
from foundation.gate.risk import Risk
from foundation.gate.rules import Rule, Syntax
from foundation.gate.wrappers import program_name
from foundation.workspace.disk import json_digest
from foundation.workspace.errors import FoundationError, explain
from foundation.workspace.models import CommandWords, Model, Words, fault, load, validate, words_of
from foundation.workspace.root import Root
from foundation.workspace.yaml_reader import parse_yaml

BUILT_IN_FILE = Path(__file__).with_name("built_in.yaml")


def _risk(value: Any) -> Risk:
    if (risk := value if isinstance(value, Risk) else Risk.parse(str(value))) is None:
        raise fault(f"`{value}` is not a risk level.", "Write L0, L1, L2 or L3.")
    return risk


def _level(value: Any) -> Risk:
    if (risk := _risk(value)) is Risk.FORBIDDEN:
        raise fault("only a rule can be `forbidden`.", "Write L0, L1, L2 or L3.")
    return risk


Level = Annotated[Risk, BeforeValidator(_level), WithJsonSchema({"type": "string", "pattern": "^[Ll][0-3]$"})]


class RuleEntry(Model):
    command: CommandWords
    risk: Annotated[Risk, BeforeValidator(_risk)]  # No default: a forgotten key must not grant anything.
    reason: str = ""
    any_of: Words = Field((), alias="with")
    none_of: Words = Field((), alias="without")
    only: Words | None = None
    remote: bool = False
    examples: Words = ()
    counterexamples: Words = ()

    @model_validator(mode="after")
    def _proves_itself(self) -> Self:
        if option := next((word for word in self.command if word.startswith("-")), None):
            raise fault(f"`{option}` is an option, not a subcommand.", f"Move it: `with: [{option}]`.", "command")
        if "/" in self.command[0]:
            hint = f"Write the name alone: `{program_name(self.command[0])}`."
            raise fault("a rule names a program on the PATH, not a path.", hint, "command")
        rule = self.rule("")
        for key, expected in (("examples", True), ("counterexamples", False)):
            for index, example in enumerate(getattr(self, key)):
                program, *arguments = words_of(example) or [""]
                if (rule.is_about(program_name(program)) and rule.matches(tuple(arguments), Syntax())) != expected:
                    problem = f"the rule {'does not match' if expected else 'matches'} `{example}`."
                    raise fault(problem, "Correct the rule or the example.", key, index)
        return self

    def rule(self, source: str) -> Rule:
        reason = self.reason or f"a rule in {source} says so"
        return Rule(self.command, self.risk, reason, source, self.any_of, self.none_of, self.only, self.remote)


class SyntaxEntry(Model):
    values: Words = ()
    switches: Words = ()
    doubtful: Words = ()


class PolicyFile(Model):
    rules: tuple[RuleEntry, ...] = ()


class ProgramRules(PolicyFile):
    """What the built-in file and each provider know of their programs."""

    options: dict[str, SyntaxEntry] = Field(default_factory=dict)


def rules_from(entries: Iterable[RuleEntry], source: str) -> tuple[Rule, ...]:
    return tuple(entry.rule(source) for entry in entries)


@cache
def built_in_policy() -> Policy:
    return with_layer(Policy((), {}, ""), {BUILT_IN: load(BUILT_IN_FILE, ProgramRules)})


def with_layer(policy: Policy, files: Mapping[str, ProgramRules]) -> Policy:
    """`policy` with the rules of these files, by their sources, over it."""
    layer = tuple(rule for source, file in files.items() for rule in rules_from(file.rules, source))
    syntax = {name: Syntax(**dict(entry)) for file in files.values() for name, entry in file.options.items()}
    return policy._replace(layers=(*policy.layers, layer), syntax={**policy.syntax, **syntax})


def load_policy(root: Root, base: Policy, overrides: Sequence[Rule] = ()) -> Policy:
    """The policy in force. If the person's file is missing or invalid, that is its `fault`, and only reads may run."""
    try:
        text = root.files.text(root.policy_file)
        own = validate(parse_yaml(text, root.policy_file), PolicyFile)
    except (FoundationError, OSError) as error:
        return base._replace(fault=explain(error))
    layers = (*base.layers, rules_from(own.rules, f"GLOBAL/{root.policy_file.name}"), tuple(overrides))
    return base._replace(layers=layers, digest=json_digest([text, layers]))

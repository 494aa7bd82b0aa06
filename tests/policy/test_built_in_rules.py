"""Every built-in rule agrees with its own examples."""

import pytest

from foundation.identity.provider import load_shipped_policy
from foundation.policy.evaluator import matches_command
from foundation.policy.policy_file import load_built_in_files
from foundation.policy.rules import select_syntax
from foundation.policy.shell import split_script

RULES = [pair for file in load_built_in_files() for pair in zip(file.rules, file.list_rules(), strict=True)]


@pytest.mark.parametrize(("entry", "rule"), RULES, ids=[rule.name[:60] for _, rule in RULES])
def test_a_rule_matches_its_examples_and_none_of_its_counterexamples(entry, rule):
    known = load_shipped_policy().syntax

    def matches(example):
        about = [command for command in split_script(example, None) if rule.matches_program(command.program)]
        return any(matches_command(rule, one, select_syntax(known, one.program, one.argv[1:])) for one in about)

    assert entry.examples
    assert entry.counterexamples
    assert [example for example in entry.examples if not matches(example)] == []
    assert [example for example in entry.counterexamples if matches(example)] == []

"""The command table, the declarations and the policy agree."""

import dataclasses
import importlib
import inspect

import pytest

from foundation.command_table import COMMANDS, MCP_TOOLS, find_command
from foundation.commands.declare import load_declaration
from foundation.identity.provider import load_shipped_policy
from foundation.mcp_server.server import list_tools
from foundation.policy.path_rules import PathRules

READS = [name for name, command in COMMANDS.items() if command.effect == "reads"]


def rate(home, line):
    return load_shipped_policy().evaluate(["foundation", *line.split()], home, PathRules()).find_strictest()[0].label


def load_operations(name):
    paths = (path.split(":") for path in COMMANDS[name].operations.split())
    return [getattr(importlib.import_module(f"foundation.{module}"), kind) for module, kind in paths]


def test_every_command_that_only_reads_is_l0(home):
    assert {name: rate(home, name) for name in READS} == dict.fromkeys(READS, "L0")


def test_a_command_that_lists_or_shows_counts_as_a_read():
    assert {name for name in COMMANDS if name.split()[-1] in ("list", "show", "check", "explain")} <= set(READS)


@pytest.mark.parametrize(
    ("line", "risk"),
    [
        ("--version", "L0"),
        ("doctor --fix", "L2"),
        ("memory review --drop m-1", "L2"),
        ("backup verify", "L2"),
        ("secret set work token", "forbidden"),
        ("git-credential get", "forbidden"),
    ],
)
def test_a_commands_options_and_effect_decide_its_risk(home, line, risk):
    assert rate(home, line) == risk


def test_every_operation_is_found_by_the_name_that_a_saved_plan_records():
    found = {(name, find_command(operation.name)) for name in COMMANDS for operation in load_operations(name)}
    assert [pair for pair in found if pair[0] != pair[1]] == []


def test_the_table_names_exactly_the_tools_that_the_mcp_server_offers():
    assert {tool.name for tool in list_tools(None, "an agent")} == MCP_TOOLS


def test_a_command_with_no_body_takes_only_fields_of_its_operation():
    for name in COMMANDS.keys() - {"hook"}:
        declaration = load_declaration(name)
        if "session" not in inspect.signature(declaration.function).parameters:
            (operation,) = load_operations(name)
            assert declaration.parameters.keys() <= {field.name for field in dataclasses.fields(operation)}, name


@pytest.mark.parametrize(
    ("typed", "meant"), [("undo", "rollback"), ("init", "install"), ("backup restore disk", "restore")]
)
def test_a_command_from_another_tool_points_to_ours(newcomer, typed, meant):
    assert f"`foundation {meant}" in newcomer.run(*typed.split()).complaint


def test_help_lists_the_daily_commands_first(newcomer):
    assert "\nDaily:\n  status" in newcomer.plain("--help").out

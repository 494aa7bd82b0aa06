"""The hooks and the small commands load no library that they do not need, as that is most of their time."""

import json
import subprocess
import sys

import pytest

GUARD_CALL = {"tool_name": "Bash", "tool_input": {"command": "git status && ls"}}
PARSER = {"typer", "annotated_doc", "shellingham"}
# The installed hook works in a child whose errors go nowhere, so Python's own list of imports would miss them all.
ANSWER_HOOK = """\
import json, sys
before = set(sys.modules)
from foundation.hook.main import answer_event
answer_event(sys.argv[1], json.loads(sys.argv[2]), None, "claude")
print(*set(sys.modules) - before)
"""


def list_libraries(user, *words):
    """Run a command twice, so that its cache is filled, and return the libraries that the second run loaded."""
    for _ in range(2):
        reply = user.finish(user.start(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}))
    assert reply.code == 0, reply.text
    names = [line.rpartition("|")[2].strip() for line in reply.err.splitlines() if line.startswith("import time:")]
    return keep_libraries(names[names.index("site") + 1 :])


def keep_libraries(modules):
    packages = {name.partition(".")[0] for name in modules}
    # The standard library's `copy` tries to import `org`, which only Jython has.
    return {name for name in packages - sys.stdlib_module_names - {"foundation", "org"} if not name.startswith("_")}


@pytest.mark.parametrize(("event", "expected"), [("tool", {"tree_sitter"}), ("start", set())])
def test_the_hooks_load_only_the_shell_parser(user, shop, event, expected):
    user.ok("memory", "add", "The shed is green.")
    argv = [sys.executable, "-c", ANSWER_HOOK, event, json.dumps(GUARD_CALL | {"cwd": str(shop)})]
    _, modules = (subprocess.check_output(argv, text=True).split() for _ in range(2))
    assert keep_libraries(modules) == expected
    assert "dataclasses" not in modules  # With what it imports, it would add a tenth to a hook's time.


@pytest.mark.parametrize("command", ["status", "context", "memory search --keywords shed", "exec -- git status"])
def test_a_small_command_loads_only_the_command_line_parser(user, shop, command):
    user.ok("memory", "add", "The shed is green.")
    assert list_libraries(user, *command.split()) <= PARSER


def test_routine_run_loads_no_library_while_nothing_is_due(user, shop):
    user.ok("remind", "Stretch", "--at", "in 2h")
    user.ok("routine", "add", "brief", "--cron", "0 0 29 2 *", "--skill", "daily-brief", "--yes")
    assert list_libraries(user, "routine", "run", "--json") == set()

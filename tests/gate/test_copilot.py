"""The real Copilot CLI, with the line that adds the launchers. This file is only collected with `--all-hosts`."""

import pytest

from tests.support.attended import Agent
from tests.support.hosts import DRIVERS, converse, on_path

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("allowed", "commands"),
    [
        ("--allow-tool shell(make:*) --allow-tool shell(post:*)", ["make -s who", "post who | cat"]),
        (
            "--allow-all-tools",
            ["source activate && post who", ". ./activate; post who", 'eval "$(cat activate)"; post who'],
        ),
    ],
)
def test_a_routed_command_needs_no_more_permission_and_is_recorded_as_typed(user, sent, monkeypatch, allowed, commands):
    on_path("copilot", monkeypatch)
    user.write("Makefile", "who:\n\t@post who\n")
    user.write("activate", 'PATH="$HOME/bin:$PATH"')
    agent = Agent("copilot")
    # It trusts the temporary folder, in which a test's home lies and a person's does not.
    arguments = f"-p hi --no-auto-update --disallow-temp-dir {allowed}"
    monkeypatch.setitem(DRIVERS, "copilot", agent.driver._replace(arguments=arguments))

    def script():
        for command in commands:
            assert (yield from agent.type(command)).startswith("acme\n")

    converse("copilot", user, script(), before=lambda: user.ok("host", "connect", "copilot", "--yes"))

    assert agent.calls == len(commands)
    (recorded,) = user.ok("session", "list")["data"]
    shown = user.ok("session", "show", recorded["id"]).out
    assert commands[0] in shown
    assert "agent-launchers" not in shown

"""The real hosts call the stop hook, and what they have stored by then is read as a turn."""

import json
import sys

import pytest

from foundation.hook.payloads import get_session_id
from foundation.hosts.desired import HostInputs
from foundation.sessions.transcripts import list_transcripts, read_turns
from tests.support.attended import Agent
from tests.support.hosts import DRIVERS, converse, on_path

RECALLED = "The shed is green."
# It stands in for two hooks: one that recalls an entry, and one that reads the transcript as it is at that moment.
SPY = f"""\
import dataclasses, json, sys
from foundation.sessions.transcripts import find_transcript, read_turns

name, host, log = sys.argv[1:4]
event = json.load(sys.stdin)
if name == "prompt":
    answer = {{"hookEventName": event.get("hook_event_name"), "additionalContext": "{RECALLED}"}}
    print(json.dumps(answer if host == "copilot" else {{"hookSpecificOutput": answer}}))
else:
    turns = [dataclasses.asdict(turn) for turn in read_turns(find_transcript(host, event), {{}})]
    with open(log, "a") as file:
        print(json.dumps({{"event": event, "turns": turns}}), file=file)
"""
# It is long enough for OpenClaw to compress its events.
LONG_COMMAND = f"echo {'word ' * 2000}".strip()


def spy_on_hooks(user, monkeypatch):
    """Have hosts that are connected from now on run the spy, and return its log."""
    spy, log, build = user.home / "spy.py", user.home / "stops.jsonl", HostInputs.build_hook_argv
    spy.write_text(SPY)

    def build_argv(inputs, event, host):
        spying = [sys.executable, str(spy), event, host, str(log), "foundation", "hook", event, "--host", host]
        return spying if event in ("prompt", "stop") else build(inputs, event, host)

    monkeypatch.setattr(HostInputs, "build_hook_argv", build_argv)
    return log


def write_note(agent, path):
    if agent.host == "codex":
        return agent.type(f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path.name}\n+x\n*** End Patch\nEND")
    if agent.host == "copilot":
        return agent.call("create", {"path": str(path), "file_text": "x"})
    tools = {"claude": "Write", "gemini": "write_file"}
    key = {"opencode": "filePath", "openclaw": "path"}.get(agent.host, "file_path")
    return agent.call(tools.get(agent.host, "write"), {key: str(path), "content": "x"})


@pytest.mark.slow
def test_a_turn_is_in_the_transcript_when_the_host_calls_the_stop_hook(user, shop, real_host, monkeypatch):
    on_path(real_host, monkeypatch)
    claude = DRIVERS["claude"]
    monkeypatch.setitem(DRIVERS, "claude", claude._replace(arguments=f"{claude.arguments} Write"))
    log, agent = spy_on_hooks(user, monkeypatch), Agent(real_host)
    commands = [(LONG_COMMAND, False), ("ls missing", True), ("foundation approve", True)]

    def script():
        for command, _ in commands:
            yield from agent.type(command)
        yield from write_note(agent, shop / "note.txt")
        yield from agent.call(agent.name_tool("foundation", "memory_search"), {"query": "shed"})

    requests = converse(real_host, user, script(), before=lambda: user.ok("host", "connect", real_host, "--yes"))
    assert [request.count(RECALLED) for request in requests] == [1] * len(requests)

    (transcript,) = list_transcripts(real_host)
    (turn,) = read_turns(transcript, cursor := {})
    assert (turn.prompt, turn.reply, turn.folder, transcript.folder) == ("hi", "DONE", str(shop), str(shop))
    assert [(call.text, call.has_failed) for call in turn.commands] == commands
    assert {call.folder for call in turn.commands} == {str(shop)}
    assert (turn.files, turn.tools) == ([str(shop / "note.txt")], ["mcp__foundation__memory_search"])
    assert turn.branch == ("main" if real_host in ("claude", "codex", "copilot") else "")
    if real_host == "claude":  # The scripted model reports tokens only in this dialect.
        assert (turn.input_tokens, turn.output_tokens) == (len(requests), len(requests))
    assert list(read_turns(transcript, cursor)) == []

    stops = [json.loads(line) for line in log.read_text().splitlines()]
    assert len(stops) == (1 if real_host in ("opencode", "openclaw") else 2)
    for stop in stops:
        assert get_session_id(stop["event"]) == transcript.session
        assert stop["turns"] == json.loads(json.dumps([vars(turn)]))

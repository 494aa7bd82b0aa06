"""Runs the real Claude Code or Codex with a person at it, who answers its prompts and forms."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import threading
from dataclasses import dataclass, field

from tests.support.hosts import DRIVERS, point_at_model
from tests.support.model import Model
from tests.support.system import HOSTS_FOLDER, wait_until
from tests.support.user import PASSPHRASE

_RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")


@dataclass
class Person:
    """Records what they are asked, in the host or elsewhere, and answers as `says_yes` stands at that moment."""

    user: object
    says_yes: bool = True
    prompts: list = field(default_factory=list)  # The text of each question in the host.
    commands: list = field(default_factory=list)  # What the host would run on a Yes.
    trips: list = field(default_factory=list)  # The plans that they left the host for.

    def answer(self, text):
        self.prompts.append(text)
        return self.says_yes

    def fill_in(self, text):
        return {"answer": "Yes, go ahead" if self.answer(text) else "No, do not do this"}

    def approve_elsewhere(self, plan):
        self.trips.append(plan)
        reply = self.user.terminal("approve", plan, answers=["y", PASSPHRASE])
        assert reply.code == 0, reply.text


class Agent:
    """The moves of a scripted agent that follows each hint to the letter. Use them with `yield from`."""

    def __init__(self, host, person=None):
        self.driver, self.person, self.host = DRIVERS[host], person, host
        self.calls = 0

    def call(self, tool, arguments):
        self.calls += 1
        while "Make the same call again in a few seconds" in (said := read_last_result((yield tool, arguments))):
            pass  # On a busy machine, an MCP server takes longer to list its tools than the guard can wait.
        return said

    def type(self, command):
        more = {"yield_time_ms": 60_000} if self.host == "codex" else {}
        return (yield from self.call(*self.driver.run(command, **more)))

    def follow(self, said):
        """Make the one call that a waiting plan's hint names, if `said` is such a hint."""
        if command := re.search(r"Now run `(.*?)`", said):
            return (yield from self.type(command[1]))
        if not (hint := re.search(r'`plan_apply`.* with (\{"plan.*?\})', said)):
            return said
        arguments = json.loads(hint[1])
        if "passphrase" in said:
            threading.Timer(0.5, self.person.approve_elsewhere, [arguments["plan"]]).start()
        return (yield from self.call(self.driver.tool.format("plan_apply"), arguments))

    def name_tool(self, server, tool):
        return self.driver.tool.replace("foundation", server).format(tool)

    def use_tool(self, server, tool, /, **arguments):
        said = yield from self.follow((yield from self.call(self.name_tool(server, tool), arguments)))
        is_told_to_repeat = re.search("(?i)make the same call", said)
        return (yield from self.use_tool(server, tool, **arguments)) if is_told_to_repeat else said

    def run(self, command):
        said = yield from self.follow((yield from self.type(command)))
        return (yield from self.run(command)) if "Run your whole command again" in said else said


def read_last_result(request):
    """Return the text of the latest tool result in a request to the model, in any host's dialect."""
    results = []

    def visit(value):
        if isinstance(value, dict):
            is_result = value.get("type") in _RESULT_TYPES or value.get("role") == "tool"
            if is_result or "functionResponse" in value:
                results.append(value.get("content") or value.get("output") or value.get("functionResponse") or "")
            value = list(value.values())
        for item in value if isinstance(value, list) else ():
            visit(item)

    visit(json.loads(request))
    return "\n".join(_list_texts(results[-1])) if results else ""


def _list_texts(value):
    if isinstance(value, str):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [text for item in items for text in _list_texts(item)]


def converse_with_person(host, person, script, *, before=lambda: None):
    """One session in the user's folder, with the host connected. Returns the requests that reached the model."""
    user = person.user
    with Model(script) as model:
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        env = os.environ | point_at_model(host, user, model.url) | {"PWD": str(user.folder)}
        user.ok("host", "connect", host, "--yes")
        before()
        {"claude": _attend_claude, "codex": _attend_codex}[host](person, env)
        model.shutdown()
    if model.failure:
        raise model.failure
    assert next(script, None) is None, "The host ended before the script did."
    return model.requests


@contextlib.contextmanager
def _talk_to(host, arguments, folder, env):
    """Start a host that speaks JSON lines, and yield a function that sends one, and those that it sends."""
    argv = [shutil.which(host, path=HOSTS_FOLDER), *arguments.split()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(argv, cwd=folder, env=env, **pipes) as process:
        (deadline := threading.Timer(600, process.terminate)).start()
        try:
            yield (
                lambda message: print(json.dumps(message), file=process.stdin, flush=True),
                map(json.loads, process.stdout),
            )
            process.stdin.close()
            wait_until(lambda: process.poll() is not None)
        finally:
            deadline.cancel()
            process.terminate()


def _attend_claude(person, env):
    # With every tool allowed, each prompt is one that foundation has raised.
    arguments = "-p --input-format stream-json --output-format stream-json --verbose --permission-prompt-tool stdio"
    with _talk_to("claude", f"{arguments} --allowedTools Bash PowerShell mcp__forge", person.user.folder, env) as (
        send,
        events,
    ):
        send({"type": "user", "message": {"role": "user", "content": "hi"}})
        for event in events:
            if event["type"] == "result":
                return
            if event["type"] != "control_request":
                continue
            if (request := event["request"])["subtype"] == "elicitation":
                answer = {"action": "accept", "content": person.fill_in(request["message"])}
            else:
                person.commands.append(request["input"].get("command"))
                allowing = {"behavior": "allow", "updatedInput": request["input"]}
                answer = (
                    allowing if person.answer(request["decision_reason"]) else {"behavior": "deny", "message": "No."}
                )
            reply = {"subtype": "success", "request_id": event["request_id"], "response": answer}
            send({"type": "control_response", "response": reply})


def _attend_codex(person, env):
    def ask(method, **params):
        send({"id": method, "method": method, "params": params})
        return next(event for event in events if event.get("id") == method)["result"]

    folder, client = str(person.user.folder), {"name": "test", "version": "1"}
    with _talk_to("codex", "app-server", folder, env) as (send, events):
        ask("initialize", clientInfo=client)
        hooks = ask("hooks/list", cwds=[folder])["data"][0]["hooks"]
    with (person.user.home / ".codex/config.toml").open("a") as config:
        config.writelines(f'\n[hooks.state."{one["key"]}"]\ntrusted_hash = "{one["currentHash"]}"\n' for one in hooks)
    with _talk_to("codex", "app-server", folder, env) as (send, events):
        ask("initialize", clientInfo=client)
        thread = ask("thread/start", cwd=folder, approvalPolicy="on-request")["thread"]["id"]
        ask("turn/start", threadId=thread, input=[{"type": "text", "text": "hi"}])
        for event in events:
            if event.get("method") == "turn/completed" and event["params"]["threadId"] == thread:
                return
            if event.get("method") == "mcpServer/elicitation/request":
                is_ours = event["params"]["serverName"] == "foundation"  # Any other is Codex's own prompt for a tool.
                content = person.fill_in(event["params"]["message"]) if is_ours else {}
                send({"id": event["id"], "result": {"action": "accept", "content": content}})
            elif "id" in event and "method" in event:  # Its own question about a command.
                send({"id": event["id"], "result": {"decision": "accept"}})

"""`hook start` and `hook tool`. They always exit 0: hosts read other statuses in opposite ways.

The guard prints a denial or nothing. It never says `allow`, which would skip the host's own prompt.
"""

import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foundation.hook import dialects
from foundation.workspace.host_homes import HOSTS, hook_file, host_named

if TYPE_CHECKING:
    from foundation.gate.tasks import Task
    from foundation.workspace.machine import Machine

INPUT_LIMIT = 4_000_000
DEADLINE = 7  # Seconds. Hosts are told to wait 15, and most let the tool run after that.
START_BUDGET = 2400  # At most 8,400 characters; hosts cut at about 9,000.


def run_hook(arguments: list[str]) -> None:
    words = [
        word for argument in arguments for word in (argument.split("=", 1) if argument.startswith("--") else [argument])
    ]
    options = {word: words[index + 1] for index, word in enumerate(words[:-1]) if word in ("--host", "--root")}
    host, is_start = host_named(options.get("--host", "")), "start" in words[:1]

    def failed(why: str) -> None:
        repair = "The person can repair it with `foundation doctor`, or remove it with `foundation host disconnect`"
        repair += f" or from {hook_file(host)}." if host else "."
        text = (
            f"foundation's {'context could not be loaded' if is_start else 'guard failed, so this is denied'}: "
            f"{why} {repair}"
        )
        _print((dialects.added_context if is_start else dialects.denial)(host or "claude", text))

    def work() -> None:
        try:
            if host is None or words[:1] not in (["start"], ["tool"]):
                raise ValueError(f"it is used as `foundation hook start|tool --host {'|'.join(HOSTS)}`.")
            text = respond(_event(is_start=is_start), options.get("--root"), host, is_start=is_start)
            if text:
                _print((dialects.added_context if is_start else dialects.denial)(host, text))
        except Exception as error:
            failed(f"{error} {getattr(error, 'hint', '')}".strip() or type(error).__name__)

    if not _ends_well(work):
        failed(f"it crashed, or did not answer within {DEADLINE} seconds.")


def _ends_well(work: Callable[[], None]) -> bool:
    """In a child, since only the system can stop a parser that hangs or crashes in C."""
    if sys.platform == "win32":
        work()
        return True
    try:
        child = os.fork()
    except OSError:
        return False
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(DEADLINE)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _event(*, is_start: bool) -> dict[str, Any]:
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(INPUT_LIMIT + 1)
    if len(data) > INPUT_LIMIT:
        raise ValueError(f"the call is larger than the limit of {INPUT_LIMIT / 1e6:g} MB. Split it up.")
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        if is_start:
            return {}
        raise ValueError("the host's message is not a JSON object.") from None


def respond(event: dict[str, Any], root_option: str | None, host: str, *, is_start: bool) -> str | None:
    """The context, or the reason for a denial."""
    from foundation.context.facts import Facts
    from foundation.workspace.errors import Refused
    from foundation.workspace.machine import Machine
    from foundation.workspace.paths import real
    from foundation.workspace.root import find_root

    call = dialects.ToolCall(dialects.folder_of(event)) if is_start else dialects.tool_call(event)
    if not (is_start or call.script or call.reads or call.writes):
        return None
    folder, machine = real(call.folder), Machine()
    try:
        task = _task(machine, [folder, real(dialects.folder_of(event))])
        facts = Facts(find_root(task.root if task else root_option, folder, machine), machine)
        if is_start:
            from foundation.context.briefing import opening_briefing

            return opening_briefing(facts, folder, START_BUDGET, host, task)
        if task:
            from foundation.gate.workers import hold_tool_call

            hold_tool_call(task, call.script, call.reads, call.writes, folder, facts.ground_at(Path(task.workplace)))
    except Refused as refusal:
        from foundation.workspace.secret_shapes import mask

        return mask(f"Denied: {refusal.message} {refusal.hint}")
    from foundation.gate.guard import denial_of

    return denial_of(call.script, call.reads, call.writes, folder, facts.ground_at, machine.launchers)


def _task(machine: "Machine", folders: list[Path]) -> "Task | None":
    """Claude Code names the folder that it started in, whichever its shell has moved to."""
    folders += [Path(started) for started in [os.environ.get("CLAUDE_PROJECT_DIR")] if started]
    if not machine.may_be_in_a_task(folders):
        return None
    from foundation.gate.tasks import Tasks

    return Tasks(machine).binding(folders)


def _print(answer: dict[str, Any]) -> None:
    data = json.dumps(answer).encode() + b"\n"
    while data:
        data = data[os.write(1, data) :]

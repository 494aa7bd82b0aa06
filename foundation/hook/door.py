"""`hook start` and `hook tool`. They always exit 0: hosts read other statuses in opposite ways.

The guard prints a denial or nothing. It never says `allow`, which would skip the host's own prompt.
"""

import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from foundation.hook import dialects
from foundation.workspace.host_homes import HOSTS, hook_file, host_named

INPUT_LIMIT = 4_000_000
DEADLINE = 7  # Seconds. Hosts are told to wait 15, and most let the tool run after that.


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
            text = answer_to(_event(is_start=is_start), options.get("--root"), host, is_start=is_start)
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


def answer_to(event: dict[str, Any], root: str | None, host: str, *, is_start: bool) -> str | None:
    from foundation.context import hooks

    if is_start:
        return hooks.opening(dialects.folder_of(event), root, host)
    call = dialects.tool_call(event)
    return hooks.denial(call.script, call.reads, call.writes, [call.folder, dialects.folder_of(event)], root)


def _print(answer: dict[str, Any]) -> None:
    data = json.dumps(answer).encode() + b"\n"
    while data:
        data = data[os.write(1, data) :]

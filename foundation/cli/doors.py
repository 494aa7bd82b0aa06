"""The two faces of the command line: text for people, and one JSON object for programs."""

import contextlib
import getpass
import json
import sys
from collections.abc import Callable
from typing import Any

from foundation.cli.plan_view import plan_lines
from foundation.cli.screen import say
from foundation.loop.outcome import Json, Outcome
from foundation.loop.session import Door, Phase
from foundation.workspace.text import one_line

View = Callable[[Any], None]

_LEFT = {
    "undone": "undone",
    "not_undone": "NOT undone",
    "unknown": "outcome unknown",
    "conflicts": "conflict",
    "unverified": "not verified",
    "left": "left",
}


class JsonDoor(Door):
    def __init__(self) -> None:
        self.notices: list[str] = []

    def notice(self, text: str) -> None:
        self.notices.append(text)

    def finish(self, outcome: Outcome, view: View | None) -> None:
        outcome.notices[:0] = self.notices
        text = json.dumps(outcome.describe(), ensure_ascii=False)
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace") + b"\n")
        sys.stdout.flush()


class TerminalDoor(Door):
    def __init__(self, *, in_full: bool = False) -> None:
        self.in_full = in_full
        # Whoever answers must also be able to see what they are asked about.
        self.can_ask = bool(sys.stdin and sys.stdin.isatty() and (sys.stdout.isatty() or sys.stderr.isatty()))
        self._on_stderr = self.can_ask and not sys.stdout.isatty()

    def phase(self, phase: Phase, text: str) -> None:
        self._say((f"{phase:<9}", "bold cyan"), one_line(text))

    def notice(self, text: str) -> None:
        say((text, "yellow"), stderr=True)

    def show(self, plan: Json) -> None:
        for line in [(), *plan_lines(plan, in_full=self.in_full), ()]:
            self._say(*line)

    def ask(self, question: str) -> bool:
        print(f"{question} [y/N] ", end="", file=sys.stderr if self._on_stderr else sys.stdout, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes", "是")

    def ask_secret(self, prompt: str) -> str:
        try:
            return getpass.getpass(f"{prompt}: ")
        except EOFError:
            return ""

    def finish(self, outcome: Outcome, view: View | None) -> None:
        for notice in outcome.notices:
            self.notice(notice)
        if view and outcome.data is not None:
            view(outcome.data)
        if outcome.plan and outcome.run:
            _say_how_it_ended(outcome)
        if outcome.message:
            say(outcome.message)
        if outcome.error and not (outcome.message and view):
            say(
                (f"{outcome.status.replace('_', ' ').capitalize()}: ", "bold red"),
                outcome.error["message"],
                stderr=True,
            )
            say(("Next: ", "bold"), outcome.error["hint"], stderr=True)
        if outcome.next:
            say(("Next: ", "bold"), outcome.next)

    def _say(self, *pieces: Any) -> None:
        # A reader that left, such as `head`, is no reason to undo a run.
        with contextlib.suppress(BrokenPipeError):
            say(*pieces, stderr=self._on_stderr)


def _say_how_it_ended(outcome: Outcome) -> None:
    say()
    if outcome.error is None and outcome.plan:
        word = ("Verified: ", "bold green") if outcome.status == "verified" else ("Done, but not verified: ", "yellow")
        say(word, f"{outcome.plan['title']} (run {outcome.run})")
    for key, label in _LEFT.items():
        for line in outcome.data.get(key, []):
            say(f"  {label}: {line}")

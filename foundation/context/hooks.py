"""What the hooks answer. They run before every action of an agent, so each branch loads only what it needs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from foundation.context.outline import Outline
from foundation.workspace.errors import Refused
from foundation.workspace.machine import Machine
from foundation.workspace.paths import real
from foundation.workspace.root import find_root

if TYPE_CHECKING:
    from foundation.gate.tasks import Task

START_BUDGET = 2400  # At most 8,400 characters; hosts cut at about 9,000.


def opening(folder: str, root: str | None, host: str) -> str:
    """The briefing for a new session."""
    from foundation.context.briefing import opening_briefing

    try:
        outline, task = _surroundings([folder], root)
        return opening_briefing(outline, real(folder), START_BUDGET, host, task)
    except Refused as refusal:
        return _worded(refusal)


def denial(
    script: str | None, reads: Sequence[str], writes: Sequence[str], folders: Sequence[str], root: str | None
) -> str | None:
    """Why a tool may not run, if so. It runs in the first of `folders`; the others can only tie it to a task."""
    if not (script or reads or writes):
        return None
    from foundation.gate.guard import denial_of

    folder = real(folders[0])
    try:
        outline, task = _surroundings(folders, root)
        if task:
            from foundation.gate.workers import hold_tool_call

            hold_tool_call(task, script, reads, writes, folder, outline.ground_at(Path(task.workplace)))
    except Refused as refusal:
        return _worded(refusal)
    return denial_of(script, reads, writes, folder, outline.ground_at, outline.machine.launchers)


def _surroundings(folders: Sequence[str], root: str | None) -> "tuple[Outline, Task | None]":
    # Claude Code names the folder that it started in, whichever its shell has moved to.
    places = [real(one) for one in (*folders, os.environ.get("CLAUDE_PROJECT_DIR")) if one]
    machine, task = Machine(), None
    if machine.may_be_in_a_task(places):
        from foundation.gate.tasks import Tasks

        task = Tasks(machine).binding(places)
    return Outline(find_root(task.root if task else root, places[0], machine), machine), task


def _worded(refusal: Refused) -> str:
    from foundation.workspace.secret_shapes import mask

    return mask(f"Denied: {refusal.message} {refusal.hint}")

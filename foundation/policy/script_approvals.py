"""A person's approval of a shell script, which lets the commands that they were shown run while that script does.

The script's shell holds a secret in a variable, and only its hash is stored. So no other process can use the approval.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from foundation.policy.approvals import LIFETIME
from foundation.policy.plan_description import CommandDescription, PlanDescription
from foundation.system import clock
from foundation.system.disk import hash_bytes, read_json, write_json
from foundation.workspace.machine import Machine

VARIABLE = "FOUNDATION_APPROVAL"
EXPANSION = re.compile(r"([$`*?\[{…]|[<>]\().*", re.DOTALL)  # From here on, only the shell knows what a word will be.


class ScriptApproval(NamedTuple):
    allowed_by: str
    call: str  # Identifies the script's text and folder.
    unused: list[CommandDescription]  # The commands that were shown, and have not run.
    started: list[CommandDescription]
    plans: list[str]  # The hashes of saved plans that the script applies.
    expires: str


class ScriptApprovals:
    """The approvals of the scripts that are running."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.folder = machine.state / "script-approvals"

    def store_approval(self, commands: list[CommandDescription], plans: list[str], call: str, allowed_by: str) -> str:
        """Store the approval of a script's commands and plans, and return the secret for the script's environment."""
        secret, expires = os.urandom(16).hex(), clock.format_timestamp(clock.now() + LIFETIME)
        with self.machine.hold_lock():
            for file in self.folder.glob("*.json"):
                if self._read(file) is None:  # Its shell was killed before it could delete the file.
                    file.unlink(missing_ok=True)
            approval = ScriptApproval(allowed_by, call, commands, [], plans, expires)
            write_json(self.get_file(secret), approval._asdict())
        return secret

    def find_own(self) -> ScriptApproval | None:
        """Return the approval of the script that started this process, if it has one."""
        return self._read(self.get_file(os.environ[VARIABLE])) if VARIABLE in os.environ else None

    def use(self, plan: PlanDescription) -> str | None:
        """If this process's script was approved with this plan's command, use that up and return who allowed it."""
        if VARIABLE not in os.environ:
            return None
        with self.machine.hold_lock():
            if (approval := self.find_own()) is None:
                return None
            if plan["hash"] in approval.plans:
                approval.plans.remove(plan["hash"])
            elif shown := _find_shown_command(approval, plan):
                approval.started.append(shown)
                if not shown.get("varies"):  # One whose words vary may stand in a loop.
                    approval.unused.remove(shown)
            else:
                return None
            write_json(self.get_file(os.environ[VARIABLE]), approval._asdict())
        return approval.allowed_by

    def get_file(self, secret: str) -> Path:
        return self.folder / f"{hash_bytes(os.fsencode(secret))}.json"

    def _read(self, file: Path) -> ScriptApproval | None:
        stored = read_json(file)
        return ScriptApproval(**stored) if stored and not clock.has_passed(stored["expires"]) else None


def may_leave_a_job(script: str) -> bool:
    """Tell whether a script may start a background job. Its approval then expires, instead of ending with its shell."""
    return re.search(r"(?<![&<>|])&(?![&>])", script) is not None


def _find_shown_command(approval: ScriptApproval, plan: PlanDescription) -> CommandDescription | None:
    is_one_command = plan["operation"] == "exec"
    return next((shown for shown in approval.unused if is_one_command and _is_as_shown(shown, plan["steps"][0])), None)


def _is_as_shown(shown: CommandDescription, actual: CommandDescription) -> bool:
    """Tell whether a command that is about to run is the one that was shown, in that folder and as that account."""
    is_same_place = shown.get("folder", actual["folder"]) == actual["folder"] and shown.get("as") == actual.get("as")
    is_same_target = all(key not in shown or shown.get(key) == actual.get(key) for key in ("pushes", "reaches"))
    words = [_build_pattern(word) if shown.get("varies") else re.escape(word) for word in shown["argv"]]
    # An expansion may give several words, or none.
    pattern = "".join(word if word == ".*" else f"\0{word}" for word in words)
    is_same_text = re.fullmatch(pattern, "".join(f"\0{word}" for word in actual["argv"]), re.DOTALL) is not None
    return is_same_place and is_same_target and is_same_text and actual["risk"] <= shown["risk"]


def _build_pattern(word: str) -> str:
    """Return a regular expression for what the shell may make of a word."""
    known = EXPANSION.sub("", word)
    return re.escape(known) + (".*" if known != word else "")

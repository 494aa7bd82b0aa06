"""Turns a plan into a card for the page: what each step does, as data to put into words, and the terminal's text.

A card holds only what the plan's hash covers. What the repository shows of a push is asked for apart from it.
"""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import cast

from foundation.engine.outcome import Outcome
from foundation.engine.plan_view import (
    Line,
    format_line,
    has_way_back,
    is_bookkeeping,
    render_plan,
    render_step_details,
)
from foundation.engine.push_commands import is_one_command, list_plain_pushes, parse_push
from foundation.engine.push_contents import find_outgoing
from foundation.engine.saved_plans import SavedPlans
from foundation.engine.session import Session
from foundation.policy.grants import describe_possible_grant
from foundation.policy.passphrase import Passphrase
from foundation.policy.plan_description import CommandDescription, Identity, PlanDescription, StepDescription
from foundation.policy.tool_risk import PROGRAM as TOOL_PROGRAM
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import display_path, format_command
from foundation.system.text import escape_invisible, escape_line

_MOST_ENTRIES = 50


def list_waiting_cards(session: Session) -> Outcome:
    plans = SavedPlans(session.machine).list_waiting(session.root.path)
    about = {"has_passphrase": Passphrase(session.machine).is_set()}
    cards = [
        make_card(one.plan) | about | {"caller": one.caller, "at": one.at, "waiting_since": one.waiting_since}
        for one in plans
    ]
    return Outcome("ok", data=cards)


def list_outgoing(plan_hash: str, session: Session) -> Outcome:
    """Return, for each action on a saved plan's card, the commits and files that it would push, or None."""
    return Outcome("ok", data=list(map(find_outgoing, _list_actions(SavedPlans(session.machine).get(plan_hash).plan))))


def make_card(plan: PlanDescription) -> Json:
    """Return a plan as the JSON from which the page draws its card."""
    actions = _list_actions(plan)
    entries = [one for step in actions if isinstance(ids := step.get("entries"), list) for one in ids]
    final = [step for step in plan["steps"] if "irreversible" in step and not has_way_back(step)]
    card = {
        "id": plan["id"],
        "hash": plan["hash"],
        "risk": plan["risk"],
        "title": escape_line(plan["title"]),
        "pushes": list(map(escape_line, list_plain_pushes(plan))) or None,
        "project": plan.get("project"),
        "task": plan["task"]["name"] if "task" in plan else None,
        "folder": escape_line(display_path(plan["folder"])) if "folder" in plan else None,
        "skill": plan["skill"]["name"] if "folder" in plan.get("skill", {}) else None,
        "has_own_steps": "steps" in plan.get("skill", {}),
        "is_untrusted": bool(plan.get("untrusted")),
        "accounts": list(map(_describe_account, plan.get("identities", []))),
        "files": _list_named_files(plan),
        "summary": list(map(escape_line, plan.get("summary", []))),
        "actions": [drop_none_values(_describe_action(step, plan)) for step in actions],
        "irreversible": list(dict.fromkeys(escape_line(one["irreversible"]) for one in final)),
        "entries": entries[:_MOST_ENTRIES],
        "notes": list(map(escape_invisible, plan.get("notes", []))),
        "why": plan.get("needs_person"),
        "grant": (subject := describe_possible_grant(plan)) and escape_line(subject),
        "text": _flatten_lines(render_plan(plan, in_full=True, with_diffs=True)),
    }
    return drop_none_values(card)


def _list_actions(plan: PlanDescription) -> list[StepDescription]:
    """List all that an approval lets happen: the steps, a script's commands, and the checks that do more than read."""
    actions = []
    for step in plan["steps"]:
        actions += cast(list[StepDescription], step.get("commands", []))
        if not (is_bookkeeping(step, plan) or is_one_command(step)):
            actions.append(step)
    checks = [check for check in plan.get("verify", []) if check.get("risk", "L0") != "L0"]
    return actions + cast(list[StepDescription], checks)


def _describe_action(step: StepDescription, plan: PlanDescription) -> Json:
    if "script" in step:
        return {"kind": "script", "script": escape_invisible(step["script"])}
    if step.get("kind") == "work" and step.get("argv", [])[:1] == [TOOL_PROGRAM]:
        _, server, tool, *arguments = step["argv"]
        fields = [[escape_line(name), value] for name, _, value in (word.partition("=") for word in arguments)]
        return {"kind": "tool", "server": escape_line(server), "tool": escape_line(tool), "fields": fields}
    if "argv" in step:
        return _describe_command(step, plan)
    summary = escape_line(step["summary"])
    if "call" in step:
        return {"kind": "call", "summary": summary, "parts": list(_describe_call(step))}
    rest = step.copy()
    if not has_way_back(step):
        rest.pop("irreversible", None)  # The card shows this apart from the other lines.
    lines = _flatten_lines(render_step_details(rest, in_full=True), indent="      ")
    return {"kind": "change", "summary": summary, "lines": lines}


def _describe_command(command: StepDescription, plan: PlanDescription) -> Json:
    folder, push, undo = command.get("folder"), parse_push(command), command.get("undo")
    is_routed = "as" in command
    unrouted = [one for one in command.get("reaches", []) if not is_routed or one in command.get("unrouted", [])]
    about = {
        "kind": "push" if push else "command",
        "command": escape_line(format_command(command["argv"])),
        "risk": command["risk"],
        "reason": escape_line(command["reason"]),
        "folder": escape_line(display_path(folder)) if folder and folder != plan.get("folder") else None,
        "accounts": list(map(_describe_account, command.get("as", []))),
        "context": escape_line(command.get("context", "")),
        "targets": list(map(escape_line, command.get("pushes", []))),
        "reaches": list(map(escape_line, command.get("reaches", []))),
        "unrouted": list(map(escape_line, unrouted)),
        "input": command.get("stdin"),
        "hidden_input": command["piped"]["bytes"] if "piped" in command and "stdin" not in command else None,
        "undo": _format_undo(undo) if undo else None,
        "has_run": command.get("has_run"),
        "varies": command.get("varies"),
    }
    if push:
        about |= {"forces": push.forces, "deletes": push.deletes, "is_exact": push.names_commits}
        about["is_plain"] = push.is_plain and not (push.leading or push.names_a_source)
    return about


def _format_undo(undo: CommandDescription) -> str:
    return "\n".join(filter(None, [escape_line(format_command(undo["argv"])), undo.get("stdin")]))


def _describe_call(step: StepDescription) -> Iterator[Json]:
    """Yield a connector's details in their order: `name: value` lines as fields, and `| ` lines as a quoted text."""
    inputs = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in step.get("inputs", {}).items()]
    lines = map(escape_line, step.get("details") or inputs)
    for is_text, group in groupby(lines, lambda line: line.startswith("|")):
        if is_text:
            yield {"text": "\n".join(line[1:].removeprefix(" ") for line in group)}
        else:
            yield {"fields": list(map(_split_field, group))}


def _split_field(line: str) -> list[str]:
    field = re.fullmatch(r"(attachment): (.+), SHA-256 \w{64}", line) or re.fullmatch(r"([\w ]{1,24}): (.+)", line)
    return [field[1], field[2]] if field else ["", line]


def _describe_account(identity: Identity) -> Json:
    return {"name": identity["account"], "at": identity.get("at", identity["provider"]), "profile": identity["profile"]}


def _list_named_files(plan: PlanDescription) -> list[str]:
    """List the files that the plan relies on, such as a script or an attachment, other than foundation's own."""
    own = [Path(plan["root"]) / "GLOBAL"]
    if "skill" in plan and "folder" in plan["skill"]:
        own.append(Path(plan["skill"]["folder"]))
    return [escape_line(display_path(one)) for one in plan["premises"] if not any(map(Path(one).is_relative_to, own))]


def _flatten_lines(lines: Iterator[Line], indent: str = "") -> list[list[str]]:
    """Return each line as its text and its style."""
    return [[format_line(one).removeprefix(indent), "" if isinstance(one[-1], str) else one[-1][1]] for one in lines]

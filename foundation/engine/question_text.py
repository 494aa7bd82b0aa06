"""The text with which a host asks the person about a plan, in its own prompt or in a form.

Claude Code shows only a form's first three lines, each cut at the width of the screen. So these give the action, the
target and the account, and the rest follows for the places that show more.
"""

import re
from itertools import pairwise
from typing import cast

from foundation.engine.plan_view import (
    format_line,
    is_bookkeeping,
    render_hash,
    render_plan_text,
    render_script_command,
)
from foundation.policy.plan_description import PlanDescription, StepDescription
from foundation.system.paths import display_path, format_command
from foundation.system.text import escape_line

_WIDTH = 72  # It fits inside Claude Code's frame on a screen of 80 columns.


def summarize_plan(plan: PlanDescription) -> list[str]:
    """Return three short lines: what happens, to what, and as whom."""
    steps = _list_riskiest_steps(plan)
    targets = [target for step in steps for target in _list_targets(step, plan)]
    return [
        _fit_line("Do: ", [_describe_action(step) for step in steps] or [plan["title"]]),
        _fit_line("To: ", list(dict.fromkeys(targets)) or [_describe_place(plan)]),
        _fit_line("As: ", _list_accounts(steps)),
    ]


def find_reason(plan: PlanDescription) -> str:
    """Return why the plan has its risk."""
    step = _list_riskiest_steps(plan)[0]
    return escape_line(step.get("reason") or step["summary"])


def write_form_text(plan: PlanDescription) -> str:
    """Return the three lines, and then all that a yes lets happen. The hash and checks that only read are left out."""
    checks = [check for check in plan.get("verify", []) if check.get("risk", "L0") != "L0"]
    shown = plan.copy()
    shown["verify"] = checks
    return write_prompt_text(shown, in_full=True).replace(f"\n{format_line(render_hash(plan))}", "")


def write_prompt_text(plan: PlanDescription, *, in_full: bool) -> str:
    """Return the three lines, and then the whole plan or, for a script that the host shows itself, its reasons."""
    lines, steps = [*summarize_plan(plan), ""], _list_riskiest_steps(plan)
    if in_full:
        lines.append(render_plan_text(plan))
    elif len(steps) == 1 and not any("…" in line or line.endswith(" more)") for line in lines):
        lines.append(f"foundation asks because {find_reason(plan)}.")
    else:
        lines += [format_line(line) for step in steps for line in render_script_command(step)]
    if any(step.get("is_feature_push") for step in steps):
        lines.append("A yes also covers later pushes of this branch in this session.")
    elif any(
        step["argv"][0] == "git" and "push" in step["argv"] for step in steps if "pushes" not in step and "argv" in step
    ):
        lines.append("If it pushes a feature branch, a yes also covers later pushes of that one in this session.")
    return "\n".join(lines)


def _list_riskiest_steps(plan: PlanDescription) -> list[StepDescription]:
    """Return the steps that give the plan its risk. For a script, return all its commands that need the person."""
    if commands := [command for step in plan["steps"] for command in step.get("commands", [])]:
        return sorted(cast(list[StepDescription], commands), key=lambda command: command["risk"], reverse=True)
    steps = [step for step in plan["steps"] if not is_bookkeeping(step, plan)]
    return [step for step in steps if step["risk"] == plan["risk"]] or steps or plan["steps"]


def _describe_action(step: StepDescription) -> str:
    if "argv" not in step:
        return step["summary"]
    # Whole commit ids, and options that only switch something off, would crowd out what is pushed.
    words = [re.sub(r"\b([0-9a-f]{8})[0-9a-f]{32,56}\b", r"\1", word) for word in step["argv"]]
    words = [re.sub(r"(?s)\$\(.*\n.*", "$(…)", word) for word in words]  # The host shows the text itself.
    hidden = ("--no-follow-tags", "--recurse-submodules=no") if "pushes" in step else ()
    return format_command([word for word in words if word not in hidden])


def _list_targets(step: StepDescription, plan: PlanDescription) -> list[str]:
    if "path" in step:
        return [display_path(step["path"])]
    if addresses := step.get("pushes") or step.get("reaches"):
        return list(map(_shorten_addresses, addresses))
    words = step.get("argv", [])
    named = [word.partition("=")[2] for word in words if word.startswith("--repo=")]
    named += [word for before, word in pairwise(words) if before in ("--repo", "-R") and "as" in step]
    named += [word for word in words if re.match(r"\w+://\S+$", word)]
    services = [identity.get("at", identity["provider"]) for identity in step.get("as", [])]
    if not named and "context" in step:
        return [_shorten_addresses(_put_repository_first(step["context"]))]
    elsewhere = [display_path(step["folder"])] if step.get("folder", plan.get("folder")) != plan.get("folder") else []
    return named or [f"{service}, from {_describe_place(plan)}" for service in services] or elsewhere


def _put_repository_first(context: str) -> str:
    """Turn "on branch main in a clone of origin ADDRESS" into "ADDRESS on branch main", if that is the one remote."""
    return re.sub(r"^(on branch \S+)? ?in a clone of \S+ (\S+)$", r"\2 \1", context).strip()


def _shorten_addresses(text: str) -> str:
    return re.sub(r"\bhttps://|\.git(?= |$)", "", text)


def _describe_place(plan: PlanDescription) -> str:
    folder = display_path(plan.get("folder") or plan["root"])
    return f"project {plan['project']} ({folder})" if "project" in plan else folder


def _list_accounts(steps: list[StepDescription]) -> list[str]:
    accounts = [f"{one['account']} (profile {one['profile']})" for step in steps for one in step.get("as", [])]
    if not accounts and all(step.get("destroys") for step in steps):
        return ["you, on this machine"]
    if not accounts:
        return ["no profile (the program's own sign-in, if it has one)"]
    unrouted = ["git's own sign-in"] if any("unrouted" in step for step in steps) else []
    return [*dict.fromkeys(accounts), *unrouted]


def _fit_line(label: str, items: list[str]) -> str:
    """Make one short line. It says how many items it leaves out, and cuts a long one in the middle."""
    text, more = escape_line(", ".join(items)), ""
    if len(label + text) > _WIDTH and len(items) > 1:
        text, more = escape_line(items[0]), f" (+{len(items) - 1} more)"
    room = _WIDTH - len(label + more)
    if len(text) > room:
        tail = room // 3
        text = f"{text[: room - tail - 1]}…{text[-tail:]}"
    return label + text + more

"""Renders a plan's description as lines of text."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from foundation.policy.plan_description import CommandDescription, PlanDescription, ProbeDescription, StepDescription
from foundation.system.paths import display_path, format_command
from foundation.system.text import escape_invisible, escape_line, pluralize
from foundation.workspace.root import BASE, SKILLS, VIEWS, Root

Line = tuple[str | tuple[str, str], ...]  # Pieces of text, each alone or with its style.

RISK_STYLES = {"L0": "dim", "L1": "green", "L2": "yellow", "L3": "bold red", "forbidden": "bold red"}
_MOST_ALIKE = 3
_MOST_NAMES = 8
_MOST_PUSHES = 20
_MORE_DIFFS = "--diff also prints the files that are created, deleted or generated"
_WHOLE_DIFF = "--dry-run --diff prints every file's changes in full"
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def render_plan_text(plan: PlanDescription) -> str:
    """Return the whole plan as plain text."""
    return "\n".join(map(format_line, render_plan(plan, in_full=True)))


def format_line(line: Line) -> str:
    """Return a line as plain text."""
    return escape_invisible("".join(piece if isinstance(piece, str) else piece[0] for piece in line))


def render_plan(plan: PlanDescription, *, in_full: bool, with_diffs: bool = False) -> Iterator[Line]:
    """Yield the plan's styled lines. Unless `in_full`, new files are only named.

    Generated files, the template's own, and those that the plan's summary stands for are only shown `with_diffs`.
    """
    shipped = {} if with_diffs else _find_shipped_files(plan)
    in_full = (
        in_full or plan["operation"] == "update" or not plan.keys().isdisjoint(("skill", "needs_person", "subjects"))
    )
    in_full = with_diffs or (in_full and "summary" not in plan)
    yield ((escape_line(plan["title"]), "bold"),)
    for label, value in list_plan_facts(plan):
        yield (f"  {label:<8} ", "dim"), escape_line(value)
    yield from ((f"  {escape_line(line)}",) for line in plan.get("summary", []))
    steps = [step for step in plan["steps"] if not is_bookkeeping(step, plan)]
    generated = [] if with_diffs else [step for step in steps if _is_generated(step, plan)]
    listed = [step for step in steps if with_diffs or not (_is_generated(step, plan) or _is_summarised(step, plan))]
    listed = [step for step in listed if step.get("path") not in shipped]
    yield from _render_shipped_files(list(shipped.values()), plan)
    named_only = [] if with_diffs else _list_repeated_rules(listed, plan)
    for heading, run in groupby(listed, lambda step: None if with_diffs else _name_group(step, plan, in_full=in_full)):
        alike = list(run)
        if heading and len(alike) > _MOST_ALIKE:
            names = ", ".join(dict.fromkeys(map(_name_in_group, alike)))
            yield "  ", ("L1", RISK_STYLES["L1"]), f"  {escape_line(f'{heading}: {names}')}"
            yield from _render_hooks(alike) if in_full and _is_from_template(plan) else _render_sample_hook(alike)
            continue
        for step in alike:
            yield "  ", (step["risk"], RISK_STYLES[step["risk"]]), f"  {escape_line(step['summary'])}"
            if step not in named_only:
                yield from render_step_details(step, in_full=in_full)
    if generated:
        yield "  ", ("L1", RISK_STYLES["L1"]), f"  bring up to date: {escape_line(_name_generated_files(generated))}"
    if unlisted := len(plan["steps"]) - len(steps):
        yield ((f"      and {pluralize(unlisted, 'step')} of bookkeeping, such as folders; --json lists them", "dim"),)
    for conflict in plan.get("conflicts", []):
        yield ("  conflict ", "bold red"), escape_line(f"{conflict['file']}: {conflict['problem']}")
        yield from render_diff(conflict.get("diff", ""))
    for check in plan.get("verify", []):
        yield from render_check(check)
    for note in plan.get("notes", []):
        yield ("  note     ", "dim"), note.replace("\n", "\n      | ")
    diffs = [step for step in listed if "diff" in step and not with_diffs]
    has_more = any(_is_rules_copy(step, plan) or not (in_full or step["action"] == "change") for step in diffs)
    if has_more or any(map(_is_our_hook, diffs)) or len(listed) < len(steps):
        yield ((f"  {_WHOLE_DIFF if shipped else _MORE_DIFFS}", "dim"),)
    yield render_hash(plan)


def render_hash(plan: PlanDescription) -> Line:
    return ("  hash     ", "dim"), plan["hash"]


def render_check(check: ProbeDescription) -> Iterator[Line]:
    risk = f" ({check['risk']}: {check['reason']})" if check.get("risk", "L0") != "L0" else ""
    yield ("  verify   ", "dim"), escape_line(f"{check['summary']}{risk}")
    yield ((f"      expect: {escape_line(check['expect'])}", "dim"),)
    yield from _render_input(check)


def list_plan_facts(plan: PlanDescription) -> Iterator[tuple[str, str]]:
    """Yield a label and a value for the plan's project, task, folder, accounts and inputs."""
    if "project" in plan:
        yield "project", plan["project"]
    if "task" in plan:
        yield "task", plan["task"]["name"]
    if "folder" in plan:
        yield "folder", display_path(plan["folder"])
    for one in plan.get("identities", []):
        yield "account", f"{one['account']} at {one.get('at', one['provider'])} (profile {one['profile']})"
    for name, value in plan.get("inputs", {}).items():
        yield "input", f"{name} = {json.dumps(value, ensure_ascii=False)}"


def _is_from_template(plan: PlanDescription) -> bool:
    return plan["operation"] in ("install", "update")


def _find_shipped_files(plan: PlanDescription) -> dict[str, StepDescription]:
    """Return by path the steps on the template's files that hold no edit of the person's, and so need only be counted.

    Such a file is the same as its merge base. An update of what decides authority, such as the policy, is left out.
    """
    if not _is_from_template(plan):
        return {}
    root = Root(Path(plan["root"]))
    guarded = root.list_guarded_paths() if plan["operation"] == "update" else ()
    steps = {Path(step["path"]): step for step in plan["steps"] if step["kind"] == "file"}
    shipped = {}
    for path, step in steps.items():
        if not path.is_relative_to(root.global_dir) or is_bookkeeping(step, plan):
            continue
        base = steps.get(root.global_dir / BASE / path.relative_to(root.global_dir))
        is_unedited = base and _get_old_content(base) == _get_old_content(step)
        if is_unedited and not any(map(path.is_relative_to, guarded)):
            shipped[step["path"]] = step
    return shipped


def _get_old_content(step: StepDescription) -> str | None:
    return step["before"]["content"] if "before" in step else None


def _render_shipped_files(steps: list[StepDescription], plan: PlanDescription) -> Iterator[Line]:
    """Yield one counted line for each action on skills, and one for each action on GLOBAL's other files."""
    top = Path(plan["root"], "GLOBAL")
    groups: dict[tuple[str, Path], list[str]] = {}
    for step in steps:
        path = Path(step["path"])
        folder = top / SKILLS if path.is_relative_to(top / SKILLS) else top
        inside = path.relative_to(folder)
        groups.setdefault((step["action"], folder), []).append(inside.as_posix() if folder == top else inside.parts[0])
    for (action, folder), files in groups.items():
        names = list(dict.fromkeys(files))
        count = pluralize(len(files), "file") + ("" if folder == top else f" of {pluralize(len(names), 'skill')}")
        more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
        text = f"{action} {count} in {display_path(folder)}: {', '.join(names[:_MOST_NAMES])}{more}"
        yield "  ", ("L1", RISK_STYLES["L1"]), f"  {escape_line(text)}"


def _name_group(step: StepDescription, plan: PlanDescription, *, in_full: bool) -> str | None:
    """Return the heading of the line that this step can share with its neighbours, if any."""
    if _is_our_hook(step):
        return f"set our hooks in {display_path(step['path'])}"
    place = _find_group_folder(step)
    if place and _is_skill_link(step, plan):
        return f"link GLOBAL's skills in {display_path(place)}"
    return f"create in {display_path(place)}" if place and not in_full else None


def _name_in_group(step: StepDescription) -> str:
    if _is_our_hook(step):
        return str(step["part"]["path"][-1])
    inside = Path(step["path"]).relative_to(place := _find_group_folder(step) or "")
    return inside.parts[0] if place.endswith("skills") else inside.as_posix()


def _is_our_hook(step: StepDescription) -> bool:
    """Return whether the step adds or changes a hook that runs foundation. The person's own hooks have other marks."""
    is_ours = re.fullmatch(r"foundation hook \w+ ", step.get("part", {}).get("mark", ""))
    return bool(is_ours and step["action"] != "delete")


def _render_hooks(steps: list[StepDescription]) -> Iterator[Line]:
    """Yield the diffs of these hooks, with the event's name before each line."""
    for step in filter(_is_our_hook, steps):
        for indent, *pieces in render_diff(step.get("diff", "")):
            yield indent, (f"{_name_in_group(step)} ", "dim"), *pieces


def _render_sample_hook(steps: list[StepDescription]) -> Iterator[Line]:
    """Yield the shortest command of these hooks, which shows the program and the root of them all."""
    entries = [step["new"] for step in steps if _is_our_hook(step)]
    commands = [one["command"] for entry in entries for one in entry.get("hooks", [entry]) if "command" in one]
    if commands:
        yield ((f"      such as: {escape_line(min(commands, key=len))}", "dim"),)


def _is_skill_link(step: StepDescription, plan: PlanDescription) -> bool:
    target = Path(plan["root"], "GLOBAL", SKILLS, Path(step["path"]).name)
    return step["summary"] == f"link {display_path(step['path'])} to {display_path(target)}"


def _find_group_folder(step: StepDescription) -> str | None:
    """Return the folder under which this new file is listed on one line with others, if any."""
    if step["kind"] != "file" or (step["action"], step["risk"]) != ("create", "L1"):
        return None
    found = re.match(r".*?[/\\]\.\w+[/\\]skills(?=[/\\])|.*[/\\]GLOBAL(?=[/\\](?!profiles.+yaml))", step["path"])
    return found[0] if found else None


def _is_generated(step: StepDescription, plan: PlanDescription) -> bool:
    """Return whether the step writes a generated file, which only repeats another step."""
    if "skill" in plan or "subjects" in plan or "path" not in step:
        return False
    is_view = Path(step["path"]).parts[-2:] in [("GLOBAL", view) for view in VIEWS]
    return is_view or _is_routing(step) or _is_shell_startup(step)


def _is_shell_startup(step: StepDescription) -> bool:
    return "private" in step and Path(step["path"]).parent.name == "shell-startup" and step["action"] != "delete"


def _is_routing(step: StepDescription) -> bool:
    return "private" in step and step["path"].endswith(".gitconfig")


def _name_generated_files(steps: list[StepDescription]) -> str:
    """Return the pages by their names, and counts of git's and the shells' files."""
    names = [Path(step["path"]).name for step in steps if not (_is_routing(step) or _is_shell_startup(step))]
    counts = {"git's routing": sum(map(_is_routing, steps)), "agents' shells": sum(map(_is_shell_startup, steps))}
    counted = [f"{what} ({pluralize(count, 'file')})" for what, count in counts.items() if count]
    return ", ".join([*dict.fromkeys(names), *counted])


def _is_summarised(step: StepDescription, plan: PlanDescription) -> bool:
    """Return whether the plan has a summary that stands for this step, which is any step inside the root."""
    return "summary" in plan and Path(step.get("path", "")).is_relative_to(plan["root"])


def _is_rules_copy(step: StepDescription, plan: PlanDescription) -> bool:
    """Return whether the step copies GLOBAL's rules into a host's file."""
    return "skill" not in plan and "subjects" not in plan and _is_rules_block(step)


def _list_repeated_rules(steps: list[StepDescription], plan: PlanDescription) -> list[StepDescription]:
    """Return the copies of the rules that need no diff. An update may only count their source, so it shows one."""
    copies = [step for step in steps if _is_rules_copy(step, plan)]
    if plan["operation"] != "update":
        return copies
    return [step for step in copies[1:] if step.get("diff") == copies[0].get("diff")]


def _is_rules_block(step: StepDescription) -> bool:
    from foundation.formats.managed import RulesBlock

    return bool(step.get("part", {}).get("kind") == RulesBlock.kind)


def is_bookkeeping(step: StepDescription, plan: PlanDescription) -> bool:
    """Return whether the step is too minor to list, such as making a folder or updating our own records."""
    if step["kind"] != "file" or "skill" in plan:
        return False
    is_folder = (step.get("after") or step["before"])["kind"] == "folder"
    is_our_record = re.search(r"[/\\]GLOBAL[/\\]\.foundation[/\\](?!set-aside)", step["path"])
    return bool(is_folder or is_our_record or ("private" in step and "diff" not in step))


def has_way_back(step: StepDescription) -> bool:
    """Return whether a step of ours that `rollback` leaves alone names another command that takes it back."""
    return step["kind"] == "work" and step.get("irreversible", "").startswith("`foundation ")


def render_step_details(step: StepDescription, *, in_full: bool) -> Iterator[Line]:
    """Yield the lines under a step's summary: its reason, targets, undo and diff."""
    yield from _render_command_details(step) if "argv" in step else ()
    yield from ((f"      script| {escape_line(line)}",) for line in step.get("script", "").splitlines())
    yield from (line for command in step.get("commands", []) for line in render_script_command(command))
    for line in step.get("details", []):
        yield (f"      {escape_line(line)}",)
    if "read_back" in step:
        yield ((f"      verify: {escape_line(step['read_back'])}", "dim"),)
    if undo := step.get("undo"):
        yield (f"      undo: {escape_line(format_command(undo['argv']))} ({undo['risk']})",)
        yield from _render_input(undo)
    if has_way_back(step):
        yield (f"      to undo: {escape_line(step['irreversible'])}",)
    elif "irreversible" in step:
        yield ((f"      cannot be undone: {escape_line(step['irreversible'])}", "yellow"),)
    before, after = step.get("before"), step.get("after")
    if before and after and before["mode"] != after["mode"]:
        yield (f"      mode {before['mode']} becomes {after['mode']}",)
    # What goes into another program's settings is always shown; the rules block only repeats GLOBAL.
    is_setting = "part" in step and not _is_rules_block(step)
    is_profile = Path(step.get("path", "")).parent.name == "profiles"
    if "diff" in step and (in_full or is_setting or is_profile or step["action"] == "change"):
        yield from render_diff(step["diff"])


def render_script_command(command: CommandDescription) -> Iterator[Line]:
    """Yield the lines for one command of a script that needs the person."""
    accounts = "".join(f", as {one['account']}" for one in command.get("as", []))
    text = escape_line(format_command(command["argv"]) + accounts)
    yield "  ", (command["risk"], RISK_STYLES[command["risk"]]), f"  {text}"
    if command.get("has_run"):
        yield ("      This has run once already, and would run AGAIN.",)
    yield from _render_command_details(command)


def _render_command_details(command: CommandDescription) -> Iterator[Line]:
    yield (("      why:  " + escape_line(command["reason"]), "dim"),)
    if "context" in command:
        yield (f"      runs: {escape_line(command['context'])}",)
    pushes = command.get("pushes", [])
    yield from ((f"      push: {escape_line(target)}",) for target in pushes[:_MOST_PUSHES])
    if unlisted := len(pushes[_MOST_PUSHES:]):
        yield (f"      push: and {unlisted} more; --json lists them",)
    for address in command.get("reaches", []):
        is_routed = "as" in command and address not in command.get("unrouted", [])
        caveat = "" if is_routed else ", with git's own sign-in, as no profile is for it"
        yield (f"      to:   {escape_line(address)}{caveat}",)
    yield from _render_input(command)


def render_diff(text: str) -> Iterator[Line]:
    body = re.sub(r"\A@@ -0,0 .*\n", "", text)  # A new file's diff needs no line numbers.
    for line in body.split("\n") if text else ():
        yield "      ", (line, _DIFF_STYLES.get(line[:1], ""))


def _render_input(command: CommandDescription) -> Iterator[Line]:
    if "piped" in command and "stdin" not in command:
        size = pluralize(command["piped"]["bytes"], "byte")
        yield (f"      input: {size}, not shown; SHA-256 {command['piped']['sha256']}",)
    for line in command["stdin"].splitlines() if command.get("stdin") else ():
        yield (f"      input| {line}",)

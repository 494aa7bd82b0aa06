"""`host list` and `host check`."""

import json
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from foundation.hosts import codex, openclaw
from foundation.hosts.catalog import HOSTS, find_host, is_present, setup_of, wants_of
from foundation.hosts.wants import Host, Want, json_at
from foundation.loop.changes import Changes
from foundation.loop.outcome import Outcome
from foundation.loop.problems import Problem
from foundation.loop.session import Session
from foundation.loop.shared import read_part, shared_text
from foundation.projects.model import load_projects
from foundation.skills.library import skills_in
from foundation.workspace import process
from foundation.workspace.errors import Failed, FoundationError
from foundation.workspace.git import ask_git
from foundation.workspace.host_homes import hook_file
from foundation.workspace.paths import find_program, quoted, real, repository_of, shown
from foundation.workspace.plain import Json, without_none
from foundation.workspace.settings import load_settings

_CODEX_LIMIT = 32 * 1024
_OPENCLAW_LIMIT = 20_000
_SWITCHES = {
    "claude": (("disableAllHooks",), True),
    "gemini": (("hooksConfig", "enabled"), False),
    "openclaw": (("plugins", "enabled"), False),
}


def list_hosts(session: Session) -> Outcome:
    connected = load_settings(session.root).hosts
    rows = [
        {
            "name": name,
            "title": host.title,
            "found": is_present(host),
            "connected": name in connected,
            "folder": str(host.home),
        }
        for name, host in HOSTS.items()
    ]
    return Outcome("ok", data=rows)


def check_hosts(name: str | None, session: Session) -> Outcome:
    names = [find_host(name).name] if name else load_settings(session.root).hosts
    rows, faults = [], []
    for host in map(HOSTS.__getitem__, names):
        try:
            level, reason, problems = enforcement(host, session)
            problems += [*_duplicates(host), *_sizes(host, session)]
        except (FoundationError, OSError) as error:
            level, reason, problems = "unverified", "its files cannot be read", [Problem.of(error)]
        faults += [problem for problem in problems if problem.level == "fault"]
        rows.append(
            {
                "name": host.name,
                "status": level,
                "reason": reason,
                "findings": [without_none(one._asdict()) for one in problems],
            }
        )
    if faults:
        first = Failed(faults[0].message, hint=faults[0].fix, code=faults[0].code)
        return Outcome("failed", "A host is not set up as it should be.", data=rows, error=first.describe())
    return Outcome("ok", data=rows, next=None if rows else "No host is connected. Run `foundation host connect`.")


def enforcement(host: Host, session: Session) -> tuple[str, str, list[Problem]]:
    setup, again = setup_of(session.root, session.machine, Changes()), f"Run `foundation host connect {host.name}`."
    wrong = [want for want in wants_of(host, setup) if not _is_in_place(want)]
    problems = [
        Problem(
            "fault" if want.is_hook else "warning",
            "not_in_place",
            f"Our {want.label} is missing, outdated or displaced.",
            again,
            str(want.path),
        )
        for want in wrong
    ]
    if any(want.is_hook for want in wrong):
        return "advisory", "its guard is not in place", problems
    if host.name in _SWITCHES and json_at(hook_file(host.name), *_SWITCHES[host.name][0]) is _SWITCHES[host.name][1]:
        fix = f"Remove `{'.'.join(_SWITCHES[host.name][0])}` from {shown(hook_file(host.name))}."
        return (
            "advisory",
            "its hooks are switched off",
            [*problems, Problem("warning", "hooks_off", f"{host.title} runs no hooks.", fix)],
        )
    probe = json.dumps({"tool_name": "Bash", "tool_input": {"command": "foundation approve"}}).encode()
    said = process.run(setup.command("hook", "tool", "--host", host.name), Path.home(), timeout=30, stdin=probe)
    if "only a person" not in said.out:
        return (
            "advisory",
            "its guard does not work",
            [*problems, Problem("fault", "guard_failed", said.out + said.err, again)],
        )
    is_trusted = _codex_trusts_hooks() if host.name == "codex" else True
    if is_trusted is False:
        untrusted = Problem(
            "warning",
            "untrusted_hooks",
            "Codex skips our hooks: they are untrusted.",
            "Start `codex`, and trust them when it asks."
            if find_program(host.program, Path())
            else "`codex` is not on the PATH. Install it, and trust them at its first start; "
            "or run `foundation host disconnect codex`.",
        )
        return "advisory", "its hooks are untrusted", [*problems, untrusted]
    if not host.is_tested:
        return "unverified", "it is connected by its documentation alone", problems
    if is_trusted is None or not find_program(host.program, Path()):
        return "unverified", f"`{host.program}` is not on the PATH, or did not answer", problems
    return "enforced", "its guard is in place, and denied a test command", problems


def _is_in_place(want: Want) -> bool:
    if want.part:
        found = read_part(want.path, want.part)
        return bool(found == want.value or (found and not want.is_marked))  # A server of the person's own stands.
    if isinstance(want.value, str):
        return shared_text(want.path) == want.value
    return (
        real(want.path) == real(want.value)
        if isinstance(want.value, Path) and want.path.is_symlink()
        else (
            want.path.is_dir()
            and Changes().tree(want.path)
            == (Changes().tree(want.value) if isinstance(want.value, Path) else want.value)
        )
    )


def _codex_trusts_hooks() -> bool | None:
    """Only Codex can tell whether a stored trust is still for these very entries."""
    if not codex.config().get("hooks", {}).get("state"):
        return False
    try:
        server = process.start(
            ["codex", "app-server"], Path.home(), None, subprocess.PIPE, own_group=True, stderr=subprocess.DEVNULL
        )
    except process.NotStarted:
        return None
    hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "foundation", "version": "1"}}}
    question = {"id": 2, "method": "hooks/list", "params": {"cwds": [str(Path.home())]}}
    deadline = threading.Timer(20, process.end_group, [server])
    deadline.start()
    try:
        if server.stdin and server.stdout:
            server.stdin.write(f"{json.dumps(hello)}\n{json.dumps(question)}\n".encode())
            answer: Json = next((reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2), {})
        ours = [
            hook
            for place in answer["result"]["data"]
            for hook in place["hooks"]
            if "foundation hook " in json.dumps(hook)
        ]
        return bool(ours) and all(
            hook["trustStatus"] in ("trusted", "managed") and hook.get("enabled", True) for hook in ours
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None
    finally:
        deadline.cancel()
        process.end_group(server)


def _duplicates(host: Host) -> Iterator[Problem]:
    places: dict[str, dict[Path, Path]] = {}
    for folder in host.skill_folders:
        for skill in skills_in(folder):
            if skill.instructions.exists():
                places.setdefault(skill.name, {}).setdefault(real(skill.folder), skill.folder)
    for name, found in places.items():
        if len(found) > 1:
            message = f"{host.title} finds a duplicate of the skill {name}: {' and '.join(map(shown, found.values()))}."
            yield Problem(
                "warning", "duplicate_skill", message, "Run `foundation import`, or remove the one that you do not use."
            )


def _sizes(host: Host, session: Session) -> Iterator[Problem]:
    if (
        host.name == "openclaw"
        and (size := len(shared_text(file := openclaw.workspace() / "AGENTS.md"))) > _OPENCLAW_LIMIT
    ):
        message = f"OpenClaw cuts {shown(file)}: it has {size:,} characters, and the limit is {_OPENCLAW_LIMIT:,}."
        yield Problem(
            "warning", "too_large", message, f"Shorten it, or {quoted(shown(session.root.rules_file))}.", str(file)
        )
    if host.name != "codex":
        return
    if (override := host.home / "AGENTS.override.md").exists():
        yield Problem(
            "warning", "rules_hidden", f"{shown(override)} hides the file with our rules.", "Merge it into AGENTS.md."
        )
    limit = codex.config().get("project_doc_max_bytes", _CODEX_LIMIT)
    folders = [session.folder, *(folder for project in load_projects(session.root) for folder in project.folders)]
    for file, size in dict(found for folder in folders for found in _chains(folder) if found[1] > limit).items():
        message = (
            f"Codex cuts {shown(file)}: "
            f"with the files above it, the rules come to {size:,} bytes, and the limit is {limit:,}."
        )
        yield Problem(
            "warning",
            "too_large",
            message,
            "Shorten them, or raise `project_doc_max_bytes` in its config.toml.",
            str(file),
        )


def _chains(folder: Path) -> Iterator[tuple[Path, int]]:
    """Each instruction file at or below `folder`, with the bytes that Codex has read by its end."""
    top = repository_of(folder)
    listing = (
        ask_git(top, "--no-literal-pathspecs", "ls-files", "-z", "-co", "--exclude-standard", "*AGENTS*.md")
        if top
        else ""
    )
    for end in dict.fromkeys([folder, *((top / name).parent for name in (listing or "").split("\0") if top and name)]):
        size = 0
        for step in [one for one in reversed((end, *end.parents)) if one.is_relative_to(top or end)]:
            if file := next(filter(Path.is_file, (step / "AGENTS.override.md", step / "AGENTS.md")), None):
                size += file.stat().st_size
                yield file, size

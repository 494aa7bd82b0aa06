"""How each command's data reads at a terminal."""

import json
from typing import Any

from foundation.cli import task_views
from foundation.cli.screen import brief, say, table
from foundation.loop.plan_text import RISK_STYLES
from foundation.workspace.clock import local_time
from foundation.workspace.paths import shown
from foundation.workspace.plain import Json
from foundation.workspace.text import counted

_MOST_IN_STATUS = 8


def as_json(data: Any) -> None:
    say(json.dumps(data, indent=2, ensure_ascii=False))


def context(data: Json) -> None:
    say(data["text"])


def status(data: Json) -> None:
    here = f"project {data['project']}" if "project" in data else "no project"
    table(
        [
            ["Root", shown(data["root"])],
            ["Here", here],
            ["Hosts", ", ".join(data.get("hosts", [])) or "none"],
            ["Profiles", ", ".join(data["profiles"]) or "none"],
            ["Skills", f"{len(data['skills'])}; `foundation skill list` names them"],
            *([["Backup", _backup(data["backup"])]] if "backup" in data else []),
            *([["Nightly", _nightly(data["nightly"])]] if "nightly" in data else []),
        ]
    )
    _part("Projects", [[one["name"], brief(one.get("next_step", ""))] for one in data["projects"]])
    _part(
        "Grants",
        [
            [one["id"], one.get("project", ""), local_time(one["expires"]), one["covers"]]
            for one in data.get("grants", [])
        ],
    )
    _part(
        "Tasks",
        [[one["name"], one["project"], one["status"], one.get("decision", "")] for one in data.get("tasks", [])],
    )
    _part("Waiting", [[one["id"], one["risk"], one.get("project", ""), one["title"]] for one in data["waiting"]])
    _part("Latest runs", [[run["run"], local_time(run["at"]), run["status"], run["title"]] for run in data["recent"]])
    for warning in data["warnings"]:
        say(("Warning: ", "yellow"), warning)


def _backup(backup: Json) -> str:
    if "last_good" not in backup:
        return f"none yet; run `foundation backup {'create' if backup['targets'] else 'init'}`"
    minutes = backup["age_seconds"] // 60
    age = (
        counted(minutes // 1440, "day")
        if minutes >= 2880
        else counted(minutes // 60, "hour")
        if minutes >= 60
        else counted(minutes, "minute")
    )
    copies = f"{backup['copies']} copies with the root itself, {'one' if backup['off_site'] else 'none'} off-site"
    return f"the last good one is {age} old; {copies}" + (
        "" if backup["three_copies_one_off_site"] else " (aim for 3, one off-site)"
    )


def _nightly(night: Json) -> str:
    plan = f"at {night['time']}, by {night['scheduler']}" if "scheduler" in night else "not scheduled"
    return plan + (f"; {night['status']} on {local_time(night['at'])}" if "at" in night else "")


def _part(heading: str, rows: list[list[str]]) -> None:
    if rows:
        say((f"\n{heading}", "bold"))
        table(rows[:_MOST_IN_STATUS], indent=2)
    if len(rows) > _MOST_IN_STATUS:
        say(f"  and {len(rows) - _MOST_IN_STATUS} more")


def findings(data: Json) -> None:
    for finding in data.get("findings", []):
        say((f"{finding['level']:<8}", "bold red" if finding["level"] == "fault" else "yellow"), finding["message"])
        say(" " * 8, finding["fix"])


def restored(data: Json) -> None:
    if "items" in data:
        say()
        skills = [one for one in data["items"] if one["kind"] == "skill" and "next" not in one]
        rows = [
            [one["kind"], one["name"], one["status"], one.get("next") or one.get("detail", "")]
            for one in data["items"]
            if one not in skills
        ]
        for state in dict.fromkeys(one["status"] for one in skills):
            names = [one["name"] for one in skills if one["status"] == state]
            rows.append(["skill", f"{len(names)} of them", state, ", ".join(names)])
        table([["Kind", "Name", "State", "Next, or what was seen"], *rows], headed=True)
    if reasons := [one for one in data.get("items", []) if "next" in one]:
        say(("\nWhy", "bold"))
        table([[one["name"], one["detail"]] for one in reasons], indent=2)
    if "losses" in data:
        say((f"\nA real move would lose{':' if data['losses'] else ' nothing.'}", "bold"))
    for loss in data.get("losses", []):
        say((f"  {loss['name']}: ", "yellow"), f"{loss['detail']} {loss['next']}")


def applied(data: Json) -> None:
    restored(data)
    skill_result(data)
    task_views.assigned(data)
    task_views.started(data)


def projects(data: list[Json]) -> None:
    rows = [
        [
            one["name"] + (" (archived)" if one["archived"] else ""),
            ", ".join(link["stored"] for link in one["links"]),
            brief(one.get("next_step", "")),
        ]
        for one in data
    ]
    if rows:
        table([["Project", "Linked folders", "Next step"], *rows], headed=True)


def project(data: Json) -> None:
    rows = [["Project", data["name"] + (" (archived)" if data["archived"] else "")]]
    rows += [["About", data["description"]]] if "description" in data else []
    rows += [["Folder", shown(data["folder"])], ["File", shown(data["file"])]]
    rows += [["Link", link["stored"] + (f" ({link['remote']})" if "remote" in link else "")] for link in data["links"]]
    rows += [
        ["Route", f"{provider}: {names if isinstance(names, str) else ', '.join(names)}"]
        for provider, names in data["routes"].items()
    ]
    rows += [["Override", override] for override in data["overrides"]]
    table(rows + ([["Next step", brief(data["next_step"], 200)]] if "next_step" in data else []))


def skills(data: list[Json]) -> None:
    def state(skill: Json) -> str:
        if "problem" in skill:
            return "broken"
        return "none" if not skill["contract"] else "trusted" if skill["trusted"] else "untrusted"

    rows = [[skill["name"], state(skill), skill.get("problem") or brief(skill["description"], 90)] for skill in data]
    table([["Skill", "Contract", "Description"], *rows], headed=True)


def hosts(data: list[Json]) -> None:
    rows = [
        [
            one["name"],
            "connected" if one["connected"] else "found" if one["found"] else "not found",
            shown(one["folder"]),
        ]
        for one in data
    ]
    table([["Host", "State", "Folder"], *rows], headed=True)


def host_checks(data: list[Json]) -> None:
    for host in data:
        say((f"{host['name']}: {host['status']}", "bold"), f", as {host['reason']}")
        findings(host)


def actions(data: list[Json]) -> None:
    for action in data:
        undo = {True: ", with undo", False: ", irreversible", None: ""}[action.get("undo")]
        say((action["name"], "bold"), f"  {action.get('risk', '')}{undo}")
        say(f"  {action.get('problem') or action['description']}")
        schema = action.get("inputs", {})
        if names := [
            name if name in schema.get("required", ()) else f"[{name}]" for name in schema.get("properties", {})
        ]:
            say((f"  with: {' '.join(names)}", "dim"))


def skill_result(data: Json) -> None:
    if "report" in data:
        say(f"\n{data['report']}")
    elif "checks" not in data:
        for name, result in data.get("observed", {}).items():
            say((f"\n{name}", "bold"), f" (exit status {result['code']})\n{result['out'] or result['err']}")


def log(data: list[Json] | Json) -> None:
    if isinstance(data, list):
        rows = [
            [
                local_time(one["at"]),
                one.get("run") or one.get("grant") or one.get("plan", ""),
                one["status"],
                one.get("risk", ""),
                one.get("project", ""),
                _story(one),
            ]
            for one in data
        ]
        table([["Time", "Run or plan", "Status", "Risk", "Project", "What"], *rows], headed=True)
    elif "run" in data:
        _run(data)


def _story(entry: Json) -> str:
    by = (
        f"; allowed by {entry['allowed_by']}"
        if "allowed_by" in entry
        else f"; by {entry['by']}"
        if "by" in entry
        else ""
    )
    accounts = "".join(f" as {one['account']}" for one in entry.get("identities", []) if "grant" not in entry)
    return f"{entry['title']}{accounts}{by}"


def _run(entry: Json) -> None:
    say((entry["title"], "bold"))
    facts = ("run", "status", "risk", "project", "folder", "caller", "allowed_by", "plan_hash", "undoes", "evidence")
    rows = [["time", local_time(entry["at"])], *([key.replace("_", " "), entry[key]] for key in facts if key in entry)]
    rows += [["account", f"{one['account']} (profile {one['profile']})"] for one in entry.get("identities", [])]
    rows += [[line["phase"], line["text"]] for line in entry["phases"]]
    for key in ("steps", "undone", "not_undone", "unknown", "conflicts", "unverified"):
        rows += [[key.replace("_", " "), line] for line in entry.get(key, [])]
    rows += [["error", entry["error"]["message"]]] if "error" in entry else []
    table(rows + ([["next", entry["next"]]] if "next" in entry else []), indent=2)
    for path, diff in entry.get("diffs", {}).items():
        say(f"\n{shown(path)}\n{diff}")


def explanation(data: Json) -> None:
    say((data["risk"], RISK_STYLES[data["risk"]]), f": {data['reason']}. Needs: {data['needs']}.")
    rows = [
        [
            part["risk"],
            part["command"] + (" (on the server)" if part.get("remote") else ""),
            f"rule `{part['rule']}` ({part['source']})" if "rule" in part else part["reason"],
        ]
        for part in data["parts"]
    ]
    table(rows, indent=2)

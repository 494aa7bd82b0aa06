"""The page that a skill run leaves in its project, for whoever works there next."""

import json
from pathlib import Path

from foundation.loop.outcome import Json
from foundation.workspace import clock
from foundation.workspace.disk import replace_file
from foundation.workspace.markdown import code_block, escape

_LISTS = {
    "steps": "Steps",
    "verified": "Verified",
    "undone": "Undone",
    "not_undone": "Not undone",
    "unknown": "Outcome unknown",
    "conflicts": "Conflicts",
}


def evidence_file(project_folder: Path, skill: str, run: str) -> Path:
    return project_folder / "tasks" / "runs" / f"{clock.now():%Y-%m-%d-%H%M%S}-{skill}-{run}.md"


def write_evidence(file: Path, record: Json) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, _page(record).encode())


def _page(record: Json) -> str:
    facts = {
        "Run": record["run"],
        "Time": record["at"],
        "Status": record["status"],
        "Risk": record["risk"],
        "Plan": record["plan_hash"],
        "Asked by": record["caller"],
        "Allowed by": record["allowed_by"],
    }
    facts |= {
        f"As profile {one['profile']}": f"{one['account']} ({one['provider']})" for one in record.get("identities", [])
    }
    sections = [f"# {escape(record['title'])}", _bullets([f"{name}: {value}" for name, value in facts.items()])]
    if record.get("inputs"):
        sections += ["## Inputs", code_block(json.dumps(record["inputs"], ensure_ascii=False, indent=2))]
    if record["phases"]:
        sections += ["## Phases", _bullets([f"{line['phase']}: {line['text']}" for line in record["phases"]])]
    if "error" in record:
        sections += ["## What went wrong", code_block(record["error"]["message"])]
    for key, heading in _LISTS.items():
        if key in record:
            sections += [f"## {heading}", _bullets(record[key])]
    sections += ["## Still unverified", _bullets(record.get("unverified") or ["Nothing that the skill names."])]
    sections += ["## Next step", escape(record.get("next") or "None is needed.")]
    return "\n\n".join(sections) + "\n"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)

"""How skills, their results and connectors' actions read at a terminal."""

from foundation.cli.screen import brief, say, table
from foundation.workspace.plain import Json


def skills(data: list[Json]) -> None:
    def state(skill: Json) -> str:
        if "problem" in skill:
            return "broken"
        return "none" if not skill["contract"] else "trusted" if skill["trusted"] else "untrusted"

    rows = [[skill["name"], state(skill), skill.get("problem") or brief(skill["description"], 90)] for skill in data]
    table([["Skill", "Contract", "Description"], *rows], headed=True)


def skill_result(data: Json) -> None:
    if "report" in data:
        say(f"\n{data['report']}")
    elif "checks" not in data:
        for name, result in data.get("observed", {}).items():
            say((f"\n{name}", "bold"), f" (exit status {result['code']})\n{result['out'] or result['err']}")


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

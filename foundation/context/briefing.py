"""`context`: the rules, this project's entry files, overrides and routes, and the skills. No other project's."""

from collections.abc import Iterator
from pathlib import Path

from foundation.context.budget import SMALLEST, Section, pack, tokens
from foundation.identity.profile import load_profile
from foundation.loop.outcome import Outcome, without_none
from foundation.loop.scope import Scope
from foundation.loop.session import Session
from foundation.projects.model import ENTRY_FILES, Project, load_project
from foundation.skills.library import skills_in
from foundation.workspace.errors import FoundationError, Invalid, explain
from foundation.workspace.paths import real, shown
from foundation.workspace.secret_shapes import mask
from foundation.workspace.text import one_line, printable, read_text

_WEIGHTS = {"AGENTS.md": 3, "STATUS.md": 3, "README.md": 1}


def context(session: Session, budget: int) -> Outcome:
    if budget < SMALLEST:
        raise Invalid(f"A budget of {budget} tokens is too small.", hint=f"Give at least {SMALLEST}.")
    scope = session.scope()
    text, omissions = pack(list(_sections(scope)), budget)
    left_out = [omission._asdict() for omission in omissions]
    data = {"text": text, "tokens": tokens(text), "budget": budget, "project": scope.project, "left_out": left_out}
    return Outcome("ok", data=without_none(data))


def _sections(scope: Scope) -> Iterator[Section]:
    project = load_project(scope.root, scope.project) if scope.project else None
    yield Section("Where", _whereabouts(project, scope), "`foundation status`", 8)
    yield _file("Global rules", scope.root.rules_file, 6)
    if project:
        yield Section("Overrides", _bullets(project.overrides), shown(project.file), 6)
        yield Section("Routes", _routes(project), shown(project.file), 6)
        for name in ENTRY_FILES:
            yield _entry_file(project.folder / name, scope)
    skills = [
        f"{skill.name}{' (contract)' if skill.has_contract else ''}: {skill.description}"
        for skill in skills_in(scope.root.skills)
    ]
    yield Section("Skills", _bullets(skills), "`foundation skill list`", 2)


def _whereabouts(project: Project | None, scope: Scope) -> str:
    if project is None:
        lines = ["This folder belongs to no project."]
    else:
        lines = [f"Project {project.name}{' (archived)' if scope.archived else ''}, kept in {shown(project.folder)}."]
        lines += [f"Linked folder: {shown(link)}" for link in project.links]
        lines += ["Its overrides outrank the global rules."] if project.overrides else []
    lines.append(f"Each skill's instructions: {shown(scope.root.skills / 'NAME' / 'SKILL.md')}")
    if scope.policy.fault:
        lines.append("The policy is invalid, so only reads will run. Tell the person to run `foundation doctor`.")
    return printable("\n".join(lines))


def _routes(project: Project) -> str:
    lines = []
    for name in project.profiles:
        try:
            lines.append(load_profile(project.root, name).summary)
        except (FoundationError, OSError) as error:
            lines.append(f"{name} cannot be used: {explain(error).message}")
    return f"{_bullets(lines)}\nRun their tools as `foundation exec -- COMMAND`." if lines else ""


def _entry_file(file: Path, scope: Scope) -> Section:
    if not scope.places.in_project(real(file)):
        return Section(file.name, "", shown(file), unreadable="it is a link that leads out of the project")
    return _file(file.name, file, _WEIGHTS[file.name])


def _file(name: str, file: Path, weight: int) -> Section:
    try:
        return Section(name, printable(mask(read_text(file))).strip(), shown(file), weight)
    except (FoundationError, OSError) as error:
        return Section(name, "", shown(file), unreadable=f"{explain(error).message} {explain(error).hint}")


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {one_line(mask(line))}" for line in lines)

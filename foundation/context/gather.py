"""Reads a root's files for `Outline`. Where one is broken, its last valid one stands, so that a typo stops no shell."""

from pathlib import Path

from foundation.identity.profile import load_profile
from foundation.identity.provider import API_PROGRAM, load_providers
from foundation.identity.scope import policy_of
from foundation.projects.model import Project, load_project, project_names
from foundation.skills.library import skills_in
from foundation.workspace.errors import FoundationError, explain
from foundation.workspace.plain import Json
from foundation.workspace.root import Root
from foundation.workspace.secret_shapes import mask


def gather(root: Root, earlier: Json | None) -> Json:
    policy, projects = policy_of(root), {}
    for name in project_names(root):
        try:
            projects[name] = _project(load_project(root, name))
        except (FoundationError, OSError) as error:
            bare = {"folders": [str(root.path / name)], "file": str(root.projects / f"{name}.yaml")}
            projects[name] = (earlier or {}).get("projects", {}).get(name, bare) | {"fault": explain(error).message}
    rules = {"layers": policy.layers, "syntax": policy.syntax}
    if policy.fault and earlier:
        rules = {key: earlier[key] for key in rules}
    return rules | {"policy_is_valid": policy.fault is None, "projects": projects}


def _project(project: Project) -> Json:
    routes = {}
    for name in project.profiles:
        try:
            routes[name] = load_profile(project.root, name).summary
        except (FoundationError, OSError) as error:
            routes[name] = f"{name} cannot be used: {explain(error).message}"
    # A route stands for the guard even while its profile is broken.
    programs = {program for kind in project.declared.routes for program in _programs_of(kind, project.root)}
    return {
        "folders": list(map(str, project.folders)),
        "file": str(project.file),
        "archived": project.declared.archived,
        "overrides": list(map(mask, project.overrides)),
        "rules": project.rules,
        "routes": {name: mask(line) for name, line in routes.items()},
        "programs": sorted(programs - {"git", API_PROGRAM}),
    }


def _programs_of(kind: str, root: Root) -> tuple[str, ...]:
    provider = load_providers(root).get(kind.lower())
    return provider.programs if provider else ()


def skill_index(folder: Path) -> Json:
    return {
        skill.name: {
            "name": skill.name,
            "contract": skill.has_contract,
            "description": mask(skill.description),
            "file": str(skill.instructions),
        }
        for skill in skills_in(folder)
    }

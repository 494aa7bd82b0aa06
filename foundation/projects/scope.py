"""Works out the scope of a folder: its project, and the policy with that project's overrides."""

from pathlib import Path

from foundation.gate.places import Places
from foundation.gate.policy_file import load_policy
from foundation.loop.plan import fingerprint
from foundation.loop.scope import Scope
from foundation.loop.session import Session
from foundation.projects.locate import Location, locate
from foundation.projects.model import Project, load_project, load_projects, project_names
from foundation.workspace.paths import real
from foundation.workspace.root import Root


def scope_of(session: Session, folder: Path) -> Scope:
    root, machine, folder = session.root, session.machine, real(folder)
    policy_files = (root.control / "policy.yaml", root.control / "policy.yml")
    premises = {file: fingerprint(file) for file in policy_files if file.exists()}
    projects = _candidates(root, folder)
    location = locate(folder, {project.name: project.folders for project in projects}, root.path)
    project = next((project for project in projects if project.name == location.project), None)
    if project:
        premises[project.file] = fingerprint(project.file)
    foreign = [path for other in projects if other is not project for path in other.folders]
    places = Places(
        _folders(project, location), (*root.guarded(), machine.state, machine.config), (root.path, *foreign)
    )
    policy = load_policy(root, project.rules if project else ())
    return Scope(root, folder, location.project, bool(project and project.declared.archived), places, policy, premises)


def _candidates(root: Root, folder: Path) -> list[Project]:
    """Nothing inside the root can be linked, so there a fault in another project's file need not stop the work."""
    if not folder.is_relative_to(root.path):
        return load_projects(root)
    return [load_project(root, name) for name in project_names(root) if folder.is_relative_to(root.path / name)]


def _folders(project: Project | None, location: Location) -> tuple[Path, ...]:
    return (*project.folders, *filter(None, [location.worktree])) if project else ()

"""What every change to a project shares: editing its file, its skeleton, and the view that follows from them."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from foundation.loop.changes import Changes
from foundation.projects.model import Project, ProjectFile, load_project, project_names
from foundation.projects.views import VIEW, projects_view
from foundation.workspace.bundle import Bundle
from foundation.workspace.markdown import escape
from foundation.workspace.models import validate
from foundation.workspace.paths import real
from foundation.workspace.settings import load_settings
from foundation.workspace.text import decode
from foundation.workspace.yaml_reader import parse_yaml
from foundation.workspace.yaml_writer import edit_yaml


def change_project(changes: Changes, project: Project, edit: Callable[[Any], object], message: str) -> Project:
    """Edit the project's file, bring the view up to date, and commit both."""
    changes.edit_text(project.file, lambda text: edit_yaml(text, edit))
    text = decode(changes.current(real(project.file))[1], project.file)
    changed = replace(project, declared=validate(parse_yaml(text, project.file), ProjectFile))
    root = project.root
    others = [load_project(root, name) for name in project_names(root) if name != project.name]
    changes.write_text(root.control / VIEW, projects_view([*others, changed], load_settings(root).language))
    changes.commit(root.control, message)
    return changed


def add_skeleton(changes: Changes, project: Project) -> None:
    """Write the files that the project's folder lacks, and commit them. Whatever is there stays as it is."""
    about = f"{escape(project.declared.description)}\n\n" if project.declared.description else ""
    values = {"name": escape(project.name), "about": about}
    for name, data in Bundle().template("project", load_settings(project.root).language, values).items():
        path = project.folder / name
        if not os.path.lexists(path) and not (path.name == ".gitkeep" and path.parent.is_dir()):
            changes.write(path, data)
    changes.commit(project.folder, f"Start project {project.name}")

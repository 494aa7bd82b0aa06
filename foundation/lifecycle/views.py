"""The pages of GLOBAL that are generated from its other files."""

from collections.abc import Sequence

from foundation.projects.model import Project
from foundation.projects.views import VIEW, projects_view
from foundation.workspace.settings import Language


def generated_views(projects: Sequence[Project], language: Language) -> dict[str, str]:
    return {VIEW: projects_view(projects, language)}

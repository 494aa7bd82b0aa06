"""The commands `project route`, `profile route` and `profile default`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from foundation.engine.changes import Changes
from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.formats.yaml_writer import quote_if_needed
from foundation.identity.folder_routes import find_obstacle_to_owners
from foundation.identity.git.config import GitConfig
from foundation.identity.git.folder_settings import find_enclosing_repository
from foundation.identity.git.forge import Forge
from foundation.identity.git.own_sign_in import refuse_own_sign_in
from foundation.identity.git.routed_folder import RoutedFolder
from foundation.identity.profile import SERVER, Profile, load_profile, load_profiles
from foundation.projects.model import find_project
from foundation.system.errors import Invalid, Refused
from foundation.system.paths import display_path, find_home, make_absolute, quote_word, resolve_path, to_stored_path
from foundation.workspace.names import find_matching_name, normalize_owner
from foundation.workspace.settings import load_settings


@dataclass(frozen=True)
class RouteProject:
    name: ClassVar[str] = "project route"

    project: str
    profile: str
    remove: bool = False

    def plan(self, session: Session) -> Plan | Outcome:
        root, scope = session.root, session.load_scope(session.root.path)
        project = find_project(root, self.project)
        routes = project.declared.routes
        session.report("Observe", f"{project.name} is routed to {', '.join(project.profiles) or 'no profile'}")
        if self.remove:
            # By name alone, so that a route to a profile that is gone can be removed.
            kind = next((kind for kind, names in routes.items() if self.profile in names), None)
            if kind is None:
                return report_unchanged(f"{project.name} is not routed to {self.profile}.")
            name, names = self.profile, [name for name in routes[kind] if name != self.profile]
            title = f"Remove the route from {project.name} to {name}"
        else:
            profile = load_profile(root, self.profile)
            kind = next((kind for kind in routes if kind.lower() == profile.kind), profile.kind)
            name = profile.name
            if name in routes.get(kind, ()):
                return report_unchanged(f"{project.name} is routed to {name} already.")
            _refuse_other_sign_ins(project.folders, profile)
            names = [*(routes.get(kind, ()) if profile.provider.several else ()), name]
            title = f"Route {project.name} to {name} ({profile.account} on {profile.kind})"
        session.report("Diagnose", f"its route for {kind} becomes {', '.join(names) or 'none'}")
        changes = Changes()
        changes.edit_yaml(project.file, lambda file: set_profiles(file, "routes", str(kind), names))
        step = f"In {project.name}'s folders, `foundation exec -- COMMAND` now acts as {quote_word(name)}."
        fields = {"request": {"profile": name}, "notes": changes.notes, "next": None if self.remove else step}
        # The plan itself shows the notes, such as a change of author, so they are not also printed ahead of it.
        quiet = session.without_output()
        return quiet.plan_commit(self.name, title, changes, scope, needs_person="changes a project's routes", **fields)


@dataclass(frozen=True)
class RouteProfile:
    name: ClassVar[str] = "profile route"

    profile: str
    folders: Sequence[str] = ()
    owners: Sequence[str] = ()
    remove: bool = False

    def plan(self, session: Session) -> Plan | Outcome:
        root, scope = session.root, session.load_scope(session.root.path)
        profile = load_profile(root, self.profile)
        if not (self.folders or self.owners):
            raise Invalid("No folder and no owner was named.", hint="Give --folder DIR, or --owner NAME.")
        places = [resolve_path(make_absolute(typed, session.folder)) for typed in self.folders]
        named = {
            "folders": [to_stored_path(place, root.path) for place in places],
            "owners": list(map(normalize_owner, self.owners)),
        }
        before = {"folders": list(profile.declared.folders), "owners": list(profile.declared.owners)}
        session.report(
            "Observe", f"{profile.name} is declared for {_format_claims(before) or 'no folder and no owner'}"
        )
        if self.remove:
            after = {key: [one for one in before[key] if not find_matching_name(one, named[key])] for key in named}
        else:
            new = {key: [one for one in named[key] if not find_matching_name(one, before[key])] for key in named}
            after = {key: list(dict.fromkeys([*before[key], *new[key]])) for key in named}
            _refuse_unfit_claims(profile, places, new["owners"])
        if after == before:
            return report_unchanged(f"That is {'not ' * self.remove}routed to {profile.name} already.")
        session.report("Diagnose", "a project's own route still comes first, then an owner's, then a folder's")
        changes = Changes()
        changes.edit_yaml(profile.file, lambda file: set_lists(file, after))
        title = f"Route {_format_claims(named)} to {profile.name} ({profile.account} on {profile.kind})"
        title = f"Remove the route from {_format_claims(named)} to {profile.name}" if self.remove else title
        if not self.remove:
            changes.add_note(f"Existing clones become {profile.account} too, unless their project has a route")
        fields = {"request": {"profile": profile.name}, "notes": changes.notes, "needs_person": "changes a route"}
        return session.without_output().plan_commit(self.name, title, changes, scope, **fields)


def _format_claims(claims: dict[str, list[str]]) -> str:
    return ", ".join([*claims["folders"], *(f"{owner}/*" for owner in claims["owners"])])


def set_lists(file: Any, lists: dict[str, list[str]]) -> None:
    """Set top-level lists in a YAML file, and leave out those that are empty."""
    for key, values in lists.items():
        if values:
            file[key] = list(map(quote_if_needed, values))
        else:
            file.pop(key, None)


def _refuse_unfit_claims(profile: Profile, places: Sequence[Path], owners: Sequence[str]) -> None:
    """Refuse a folder or an owner that cannot be routed, or that another account of the provider has."""
    for place in places:
        if place.is_relative_to(profile.root.path) or find_home().is_relative_to(place) or place.is_file():
            hint = "Name a folder that holds repositories. For all others there is `foundation profile default`."
            raise Invalid(f"{display_path(place)} is a file, lies in the root, or holds your whole home.", hint=hint)
    rivals = [one for one in load_profiles(profile.root) if one.kind == profile.kind and one.name != profile.name]
    for rival in () if profile.provider.several else rivals:
        taken = [f"--folder {quote_word(display_path(place))}" for place in places if place in rival.folders]
        if rival.settings.get("url") == profile.settings.get("url"):
            taken += [f"--owner {quote_word(one)}" for one in owners if find_matching_name(one, rival.declared.owners)]
        if taken:
            hint = f"First run `foundation profile route {quote_word(rival.name)} {' '.join(taken)} --remove`."
            raise Refused(f"That is routed to {rival.name} already.", hint=hint, code="conflict")
    if owners and (obstacle := find_obstacle_to_owners(GitConfig.read(Path(profile.root.path.anchor)))):
        raise Refused(
            f"Plain git cannot be routed by owner: {obstacle}.", hint="Route the folder instead: --folder DIR."
        )
    _refuse_other_sign_ins(places, profile)


@dataclass(frozen=True)
class SetDefault:
    name: ClassVar[str] = "profile default"

    profile: str
    remove: bool = False

    def plan(self, session: Session) -> Plan | Outcome:
        root, scope = session.root, session.load_scope(session.root.path)
        defaults = load_settings(root).defaults
        session.report("Observe", f"the default profiles are: {', '.join(defaults.values()) or 'none'}")
        current = next((kind for kind, name in defaults.items() if name == self.profile), None)
        if (current is None) == self.remove:
            return report_unchanged(f"{self.profile} is {'not a' if self.remove else 'the'} default already.")
        kind = current or load_profile(root, self.profile).kind
        if kind == SERVER and not self.remove:
            raise Refused("A server is never a default.", hint="Route a project to it, or name it with --profile.")
        title = f"Remove the default for {kind}" if self.remove else f"Make {self.profile} the default for {kind}"
        session.report("Diagnose", "a default counts only outside projects")
        names = [] if self.remove else [load_profile(root, self.profile).name]
        changes = Changes()
        changes.edit_yaml(root.settings_file, lambda file: set_profiles(file, "defaults", kind, names))
        request, reason = {"profile": self.profile}, "changes a default profile"
        return session.plan_commit(self.name, title, changes, scope, request=request, needs_person=reason)


def _refuse_other_sign_ins(folders: Sequence[Path], profile: Profile) -> None:
    """Refuse to route folders where git would use a remote's password or its own key, whatever the route says."""
    if (forge := Forge.from_profile(profile)) and forge.url:
        for path in folders:
            for config in RoutedFolder(find_enclosing_repository(path) or path, profile.root, None, []).repositories:
                refuse_own_sign_in(config, forge)


def set_profiles(file: Any, section: str, kind: str, names: list[str]) -> None:
    """Set a provider's profiles in one section of a YAML file. With no names, remove the provider."""
    file[section] = file.get(section) or {}
    if names:
        file[section][kind] = quote_if_needed(names[0]) if len(names) == 1 else list(map(quote_if_needed, names))
    else:
        del file[section][kind]
    if not file[section]:
        del file[section]

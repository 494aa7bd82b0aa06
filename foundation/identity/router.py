"""Chooses the accounts that a command or a connector's call acts as, and checks them before it runs."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from foundation.engine.router_protocol import Argv
from foundation.identity.account import Account, Means, build_clean_env, render_hidden_login
from foundation.identity.connection import Connection, ConnectorProcess
from foundation.identity.folder_routes import select_by_folder
from foundation.identity.git.config import GitConfig
from foundation.identity.git.remotes import GitCommand
from foundation.identity.git.repositories import find_repository_name
from foundation.identity.git.router import GitRouter
from foundation.identity.plugins import load_connector
from foundation.identity.profile import SERVER, Profile, load_profiles
from foundation.identity.profile_selection import NoRoute, ProfileSelector
from foundation.identity.provider import API_PROGRAM, Provider, find_provider, load_own_provider, load_providers
from foundation.identity.route import Route
from foundation.identity.ssh.calls import Call
from foundation.identity.ssh.limits import evaluate_limits, is_production
from foundation.identity.ssh.login import Hop
from foundation.identity.ssh.servers import Match, match_servers, refuse_other_ways, suggest_command
from foundation.policy.evaluator import Decision, Evaluation, Policy
from foundation.policy.production import changes_target
from foundation.policy.risk import Risk
from foundation.policy.rules import asks_for_help, has_argument
from foundation.policy.shell import SimpleCommand, resolve_word
from foundation.policy.task_store import Task
from foundation.policy.transfers import PROGRAMS as COPIERS
from foundation.projects.model import Origin, Project, find_project_and_paths
from foundation.system.errors import Refused
from foundation.system.json_types import Json
from foundation.system.paths import display_path, format_command
from foundation.workspace.machine import Machine
from foundation.workspace.names import find_matching_name
from foundation.workspace.root import Root

_GIT_VARIABLES = ("GIT_CONFIG*", "GIT_SSH*", "FOUNDATION_GIT_*")
_SERVER_PROGRAMS = ("ssh", *COPIERS)


class Router:
    """Routes the commands of one scope. Each plan has its own, so an account is read back once for each plan."""

    def __init__(
        self,
        root: Root,
        machine: Machine,
        folder: Path,
        project: Project | None,
        policy: Policy,
        agent: str | None = None,
        task: Task | None = None,
        *,
        is_offline: bool = False,
    ) -> None:
        self.root, self.machine, self.folder, self.policy = root, machine, folder, policy
        self.agent, self.task, self.is_offline = agent, task, is_offline
        self.selector = ProfileSelector(self.root, project, folder)
        self._children: dict[str, ConnectorProcess] = {}
        self._accounts: dict[tuple[str, Means], Account] = {}
        self._matches: dict[SimpleCommand, dict[Hop, Match]] = {}

    def describe_profile(self, providers: Sequence[str], name: str | None, *, by_remote: bool) -> Json:
        """Choose and read back the profile that a contract asks for, and return it as its expressions see it."""
        wanted = self.selector.load_named(name) if name else None
        kinds, provider = [find_provider(one, self.root)[0] for one in providers], " or ".join(providers)
        profile = self._choose_profile(kinds, wanted, by_remote=by_remote) if kinds else wanted
        if profile is None or (wanted and wanted.name != profile.name):
            hint = f"Name a profile of {provider}, or leave --profile out."
            message = f"This skill needs {provider}, and {name} is a profile of something else."
            raise Refused(message, hint=hint, code="no_route")
        if not self.is_offline:
            self._get_named_account(profile).verify()
        services = [service.describe() for service in profile.declared.services]
        about = {"name": profile.name, "provider": profile.kind, "account": profile.account}
        about |= {"repository": find_repository_name(profile, self.folder) or ""}
        return about | {"settings": profile.settings, "services": services}

    def _choose_profile(self, kinds: Sequence[str], wanted: Profile | None, *, by_remote: bool) -> Profile:
        """Return the profile of the first routed provider. `by_remote` prefers one that the folder has a remote on."""
        if wanted is None and len(kinds) > 1:
            routed = [kind for kind in kinds if self.selector.routes.get(kind.lower())]
            found = (one for kind in routed if by_remote for one in self.selector.load_all([kind]))
            cloned = next((one.kind for one in found if find_repository_name(one, self.folder)), None)
            kinds = [cloned] if cloned else routed[:1] or kinds
        return self.selector.select(kinds, wanted)

    def route(self, argv: Argv, evaluation: Evaluation, risk: Risk, profile: str | None) -> Route:
        """Route a command by the project of the folder that it acts on."""
        return self.route_by(self._choose_selector(_list_local_commands(evaluation)), argv, evaluation, risk, profile)

    def route_typed(self, argv: Argv, evaluation: Evaluation, risk: Risk) -> Route:
        """Route a command that an agent typed as it would without foundation.

        With no route it keeps its program's own sign-in, unless it would change something elsewhere from a project or
        a routed folder, and the person has a profile for that service or server. Work that lacks its route must stop.
        """
        own, commands = Route(dict(os.environ)), _list_local_commands(evaluation)
        if commands and all(one.program in _SERVER_PROGRAMS and not Call.parse(one.argv).servers for one in commands):
            return own
        try:
            return self.route(argv, evaluation, risk, None)
        except NoRoute as error:
            has_profile = any(one.kind in error.kinds for one in self._profiles)
            if risk >= Risk.L2 and has_profile and self.selector.has_own_routes:
                raise
        for server in self._list_reached_servers(evaluation):
            risk = _enforce_server_limits(server, own, evaluation, risk)
        return own

    def route_by(
        self, selector: ProfileSelector, argv: Argv, evaluation: Evaluation, risk: Risk, profile: str | None
    ) -> Route:
        """Route a command by the routes of `selector`. Raise unless each account is allowed and is verified."""
        route, wanted = Route(dict(self._clean_env)), selector.load_named(profile) if profile else None
        commands = _list_local_commands(evaluation)
        if any(decision.risk is None and decision.argv for decision in evaluation.decisions):
            # An unknown program may belong to a provider whose file no longer says so. Loading that file raises.
            for kind in selector.routes.keys() & self.root.files.list_yaml_stems(self.root.providers):
                load_own_provider(self.root, kind)
        wanted = wanted and self.get_account(wanted).profile
        git = GitRouter(selector, wanted, self._providers, self._profiles, self.get_account, route)
        for command in commands:
            if command.program == "git":
                git.route_command(command.argv, self._find_work_folder(command), self.policy.syntax["git"])
                for account in route.accounts.values():
                    _refuse_options(account.profile, command, _find_env_changes(command, argv, _GIT_VARIABLES))
            for found in self._select_profiles(command, selector, wanted):
                self._refuse_other_account(found, command, argv)
                route.add_account(self.get_account(found))
        if others := [command for command in commands if command.program != "git"]:
            # A named profile also serves programs that no provider lists, such as a script, with git and all.
            if wanted and wanted.kind != SERVER:
                route.add_account(self._get_named_account(wanted))
            git.route_program(self._find_work_folder(others[-1]))
        self._enforce_limits(route, argv, evaluation, risk)
        for account in () if self.is_offline else route.accounts.values():
            account.verify()
        self._hide_other_logins(route)
        return route

    def choose_call(self, calls: Sequence[str]) -> str:
        """Return the one of several providers' actions that a routed profile can do. Nothing is contacted."""
        actions = dict(call.split(".", 1) for call in calls)
        if not (routed := self.selector.load_all(actions)):
            raise self.selector.make_no_route_error(*actions)
        able = [one for one in routed if load_connector(one.kind).can_do(actions[one.kind], one.settings)] or routed
        if len({one.kind for one in able}) > 1:
            message = f"Several profiles could be meant: {', '.join(one.name for one in able)}."
            raise Refused(message, hint="Name one with --profile.", code="conflict")
        return f"{able[0].kind}.{actions[able[0].kind]}"

    def connect(self, call: str, risk: Risk, profile: str | None) -> Connection:
        """Open a connection for a connector's action, as the routed account if the connector has accounts."""
        from foundation.workspace.settings import load_settings

        name, project = call.partition(".")[0], self.selector.project
        where = {"root": str(self.root.path), "folder": str(self.folder), "project": project and project.name}
        known = where | {"agent": self.agent, "timezone": load_settings(self.root).timezone}
        if not load_connector(name).whoami:
            return Connection(self._children.setdefault(name, ConnectorProcess(name, self._clean_env)), known)
        account = self.get_account(self.selector.select([name], self.selector.load_named(profile) if profile else None))
        _enforce_max_risk(account.profile, call, risk)
        account.verify()
        return account.connect(known)

    def read_origin(self, folder: Path) -> Origin | None:
        from foundation.identity.git.origins import read_origin

        return read_origin(self.root, folder)

    def apply_server_rules(self, evaluation: Evaluation) -> Evaluation:
        """Return `evaluation` with the limits of each server and account that it leads to. Nothing is contacted."""
        servers = self._list_reached_servers(evaluation)
        routed = {name for names in self.selector.routes.values() for name in names}
        for profile in (one for one in self._profiles if one.name in routed):
            evaluation = evaluation.with_decisions(_rate_production(profile, evaluation))
        return evaluation.with_decisions(decision for one in servers for decision in evaluate_limits(one, evaluation))

    def get_account(self, profile: Profile, means: Means = "secrets") -> Account:
        """Return the profile's account, unless the caller's task may not use it. Every use comes through here."""
        if self.task and not find_matching_name(profile.name, self.task.limits.profiles):
            raise self.task.make_refusal(f"use the profile {profile.name}")
        return self._accounts.setdefault((profile.name, means), Account(profile, self._clean_env, means))

    def _get_named_account(self, profile: Profile) -> Account:
        """Return the account for a profile that is asked for by name. One that has only a key needs no token."""
        return self.get_account(profile, "key" if profile.has_git_key and not profile.declared.secrets else "secrets")

    @cached_property
    def _providers(self) -> dict[str, Provider]:
        return load_providers(self.root)

    @cached_property
    def _profiles(self) -> list[Profile]:
        return load_profiles(self.root)

    @cached_property
    def _clean_env(self) -> dict[str, str]:
        return build_clean_env(self._providers.values(), self._profiles)

    def _choose_selector(self, commands: list[SimpleCommand]) -> ProfileSelector:
        """Return the selector for the folder in which the commands use their accounts. There must be only one."""
        programs = {"git", API_PROGRAM, *(program for one in self._providers.values() for program in one.programs)}
        places = dict.fromkeys(self._find_routing_place(command) for command in commands if command.program in programs)
        if places.keys() <= {(self.folder, None)}:
            return self.selector
        found = [ProfileSelector(self.root, self._find_project(one), one, address) for one, address in places if one]
        owners = {one.project.name if one.project else str(one.routes) for one in found}
        if self._profiles and (len(found) < len(places) or len(owners) > 1):
            hint = "Run one command for each folder, with the folder written out."
            message = "This command acts in several projects, or in a folder that is not known yet."
            raise Refused(message, hint=hint, code="no_route")
        return found[0] if found else self.selector

    def _find_project(self, folder: Path) -> Project | None:
        return find_project_and_paths(self.root, self.machine, folder)[0]

    def _find_work_folder(self, command: SimpleCommand) -> Path:
        return self.policy.find_work_folder(command) or self.folder

    def _find_routing_place(self, command: SimpleCommand) -> tuple[Path | None, str | None]:
        """Return the folder whose routes apply, and the address that is cloned. A clone goes by its new folder."""
        folder = self.policy.find_work_folder(command)
        if command.program != "git":
            return folder, None
        parsed = GitCommand.parse(command.argv, self.policy.syntax["git"], GitConfig(self.folder, ()))
        if not (name := parsed.find_clone_folder()):
            return folder, None
        target = resolve_word(folder, name)
        is_routed = target and (self._find_project(target) or select_by_folder(self._profiles, target))
        return target if is_routed else folder, parsed.operands[0]

    def _select_profiles(
        self, command: SimpleCommand, selector: ProfileSelector, wanted: Profile | None
    ) -> list[Profile]:
        """Return the profiles that a program other than git needs. Asking for its help or version needs none."""
        program, is_api = command.program, command.argv[0] == API_PROGRAM
        if program in _SERVER_PROGRAMS:
            return self._select_servers(command, selector, wanted)
        if program == "git" or asks_for_help(command.argv[1:]):
            return []
        kinds = [name for name, one in self._providers.items() if program in one.programs or (is_api and one.api)]
        return [selector.select(kinds, wanted)] if kinds else []

    def _match_destinations(self, command: SimpleCommand) -> dict[Hop, Match]:
        """Return where each destination of an ssh, scp, sftp or rsync command leads, by its address as typed."""
        if command not in self._matches:
            servers = [one for one in self._profiles if one.kind == SERVER]
            targets = Call.parse(command.argv).list_targets(self._find_work_folder(command))
            self._matches[command] = {one.address: match_servers(one, servers) for one in targets}
        return self._matches[command]

    def _list_reached_servers(self, evaluation: Evaluation) -> list[Profile]:
        """Return the servers' profiles that a command leads to, whether or not they are routed here."""
        commands = [one for one in _list_local_commands(evaluation) if one.program in _SERVER_PROGRAMS]
        matches = [match for command in commands for match in self._match_destinations(command).values()]
        return [server for match in matches for server in match.fitting]

    def _select_servers(
        self, command: SimpleCommand, selector: ProfileSelector, wanted: Profile | None
    ) -> list[Profile]:
        """Return the routed profile of the server that a command reaches, if it reaches any."""
        matches, call = self._match_destinations(command), Call.parse(command.argv)
        if not matches:
            return []
        selector.list_servers(wanted)  # It raises for a broken profile, whose host may be any.
        machines = {match.servers[0].name if match.servers else None for match in matches.values()}
        if machines == {None}:
            raise selector.make_no_profile_error(next(iter(matches)).host)
        if len(machines) > 1:
            hint = "Copy the files to this machine with one command, and on from there with another."
            raise Refused("One command can reach one server.", hint=hint, code="no_route")
        return [
            selector.select_server(match, wanted, lambda server: f"run {suggest_command(server, call)}")
            for match in matches.values()
        ]

    def _refuse_other_account(self, profile: Profile, command: SimpleCommand, argv: Argv) -> None:
        """Refuse a command that could choose another account than the profile's."""
        provider, program = profile.provider, command.program
        needs_arguments = profile.kind == SERVER or provider.arguments or program == API_PROGRAM
        if needs_arguments and command.argv != argv:
            line = format_command(["foundation", "exec", "--profile", profile.name, "--", *command.argv])
            hint = f"Run it by itself: `{line}`."
            message = f"`{program}` cannot be held to its profile inside another command."
            raise Refused(message, hint=hint, code="no_route")
        if profile.kind == SERVER:
            refuse_other_ways(profile, Call.parse(argv), self._find_work_folder(command))
        options = [pattern for pattern in provider.refuse if has_argument(command.argv[1:], pattern)]
        _refuse_options(profile, command, options + _find_env_changes(command, argv, provider.clear))

    def _enforce_limits(self, route: Route, argv: Argv, evaluation: Evaluation, risk: Risk) -> None:
        """Refuse what a profile does not allow, and raise the route's risk where a server's profile asks for that."""
        servers = [profile for profile in route.profiles if profile.kind == SERVER]
        if len(servers) > 1:
            raise Refused("One command can reach one server.", hint="Copy by way of this machine.", code="no_route")
        for server in servers:
            risk = _enforce_server_limits(server, route, evaluation, risk)
        for decision in (one for profile in route.profiles for one in _rate_production(profile, evaluation)):
            route.raised = risk, _ = max(risk, Risk.L3), decision.reason
        for account in route.accounts.values():
            _enforce_max_risk(account.profile, format_command(argv), risk)

    def _hide_other_logins(self, route: Route) -> None:
        """Sign out the tools of unused profiles, so that a script or a git hook cannot act as whoever is signed in."""
        if route.reaches and not route.accounts:
            return  # git signs in its own way there, perhaps through one of these tools.
        in_use = {account.profile.kind for account in route.accounts.values() if "secrets" in account.means}
        for kind, provider in {one.kind: one.provider for one in self._profiles if one.kind not in in_use}.items():
            route.environment |= render_hidden_login(provider.otherwise, kind, self.machine.state)


def _enforce_server_limits(server: Profile, route: Route, evaluation: Evaluation, risk: Risk) -> Risk:
    """Refuse what a server's `operations` leave out, and return the risk, which a production server raises."""
    # What a trusted contract declares as a read stays one, even if the policy does not know the command.
    for decision in evaluate_limits(server, evaluation) if risk > Risk.L0 else ():
        if decision.risk is Risk.FORBIDDEN:
            raise Refused(f"On {server.name}, {decision.reason}.", hint="A person can add it there.")
        if decision.risk is not None and decision.risk > risk:
            route.raised = risk, _ = decision.risk, decision.reason
    return risk


def _rate_production(profile: Profile, evaluation: Evaluation) -> list[Decision]:
    """Return an L3 decision for each change that a production account's tool would make. A server has its own rules."""
    if profile.kind == SERVER or not is_production(profile):
        return []
    reason = f"it changes {profile.name}, which is production"
    own = (one for one in evaluation.decisions if one.words and one.words[0] in profile.provider.programs)
    changes = (one for one in own if one.risk is Risk.L2 and changes_target(one.words[0], one.reason))
    return [Decision(one.argv, Risk.L3, reason) for one in changes]


def _find_env_changes(command: SimpleCommand, argv: Argv, variables: Sequence[str]) -> list[str]:
    """Find where a wrapper or a script around `command` can set, unset or empty these variables."""
    text = " ".join(argv) if command.argv != argv else ""
    words = re.findall(r"(?<![\w${])[A-Z][A-Z_0-9]+\b", text)
    named = [word for word in words if any(fnmatchcase(word, pattern) for pattern in variables)]
    return named + re.findall(r"(?:^|[;&|(] *|-c )(sudo|doas|env +(?:-i|-|--ignore-environment))(?= )", text)


def _refuse_options(profile: Profile, command: SimpleCommand, options: Sequence[str]) -> None:
    if options:
        message = f"`{options[0]}` could make `{command.program}` act as another account than {profile.account}."
        raise Refused(message, hint="Leave it out. To act as another account, route the project to another profile.")


def _list_local_commands(evaluation: Evaluation) -> list[SimpleCommand]:
    return [command for command in evaluation.commands if command.argv and not command.remote]


def _enforce_max_risk(profile: Profile, what: str, risk: Risk) -> None:
    if risk > (highest := profile.declared.max_risk):
        message = f"`{what}` is {risk.label}, and profile {profile.name} allows {highest.label} at most."
        hint = f"No approval lifts that. A person can change `max_risk` in {display_path(profile.file)}."
        raise Refused(message, hint=hint)

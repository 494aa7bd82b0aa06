"""The route: the folder acted on, its project, the profile for the provider, and the live read-back."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from foundation.gate.policy import Judgement, Policy
from foundation.gate.risk import Risk
from foundation.gate.rules import has_argument, is_about_itself, leading_options
from foundation.gate.shell import Part
from foundation.gate.tasks import Task
from foundation.identity import git_identity, ssh
from foundation.identity.account import Account, clean_environment
from foundation.identity.choice import Choice
from foundation.identity.connection import Child, Connection
from foundation.identity.git_identity import Forge
from foundation.identity.launching import Route
from foundation.identity.plugins import load_connector
from foundation.identity.profile import SERVER, Profile, load_profiles, readable_profiles
from foundation.identity.provider import API_PROGRAM, Provider, find_provider, load_providers
from foundation.identity.server import limits_on
from foundation.loop.expressions import render
from foundation.loop.routing import Argv
from foundation.projects.model import Project
from foundation.projects.whereabouts import whereabouts
from foundation.workspace.errors import Refused
from foundation.workspace.machine import Machine
from foundation.workspace.names import matching_name
from foundation.workspace.paths import command_line, shown
from foundation.workspace.plain import Json
from foundation.workspace.root import Root
from foundation.workspace.settings import load_settings


class Router:
    """One for each scope, and so for each plan: an account is read back once, and again for the next plan."""

    def __init__(
        self,
        root: Root,
        machine: Machine,
        folder: Path,
        project: Project | None,
        policy: Policy,
        agent: str | None = None,
        task: Task | None = None,
    ) -> None:
        self.root, self.machine, self.folder, self.policy = root, machine, folder, policy
        self.agent, self.task = agent, task
        self.choice = Choice(self.root, project)
        self._children: dict[str, Child] = {}
        self._accounts: dict[str, Account] = {}

    def profile(self, provider: str | None, name: str | None) -> Json:
        wanted = self.choice.named(name) if name else None
        profile = self.choice.of(find_provider(provider, self.root)[0], wanted) if provider else wanted
        if profile is None or (wanted and wanted.name != profile.name):
            hint = f"Name a profile of {provider}, or leave --profile out."
            raise Refused(
                f"This skill needs {provider}, and {name} is a profile of something else.", hint=hint, code="no_route"
            )
        self.account(profile).verify()
        services = [service.commands() for service in profile.declared.services]
        return {
            "name": profile.name,
            "provider": profile.kind,
            "account": profile.account,
            "settings": profile.settings,
            "services": services,
        }

    def route(self, argv: Argv, judgement: Judgement, risk: Risk, profile: str | None) -> Route:
        route, wanted = Route(dict(self._clean)), self.choice.named(profile) if profile else None
        parts = [part for part in judgement.parts if part.argv and not part.remote]
        choice = self._choice_for(parts)
        wanted = wanted and self.account(choice.named(wanted.name)).profile
        for part in parts:
            if part.program == "git":
                self._route_git(part, choice, wanted, route)
            for found in self._profiles_for(part, choice, wanted):
                self._refuse_own_choices(found, part, argv)
                route.accounts[found.name] = self.account(found)
        self._add_wanted(wanted, parts, route)
        self._hold_to_limits(route, argv, judgement, risk)
        for account in route.accounts.values():
            account.verify()
        self._hide_other_logins(route)
        return route

    def connection(self, call: str, risk: Risk, profile: str | None) -> Connection:
        name, project = call.partition(".")[0], self.choice.project
        where = {"root": str(self.root.path), "folder": str(self.folder), "project": project and project.name}
        known = where | {"agent": self.agent, "timezone": load_settings(self.root).timezone}
        if not load_connector(name).whoami:
            return Connection(self._children.setdefault(name, Child(name, self._clean)), known)
        account = self.account(self.choice.of(name, self.choice.named(profile) if profile else None))
        _hold_to_highest_risk(account.profile, call, risk)
        account.verify()
        return account.connection(known)

    def as_on_its_server(self, judgement: Judgement) -> Judgement:
        names = [
            name
            for part in judgement.parts
            if part.argv and not part.remote and part.program in ("ssh", "scp")
            for name in ssh.destinations(part.argv)
        ]
        servers = [
            one for one in self._readable if one.kind == SERVER and any(ssh.is_named_by(one, name) for name in names)
        ]
        return judgement.with_more(ruling for one in servers for ruling in limits_on(one, judgement))

    def account(self, profile: Profile) -> Account:
        """Every use of an account comes through here."""
        if self.task and not matching_name(profile.name, self.task.limits.profiles):
            raise self.task.refusal(f"use the profile {profile.name}")
        return self._accounts.setdefault(profile.name, Account(profile, self._clean))

    @cached_property
    def _providers(self) -> dict[str, Provider]:
        return load_providers(self.root)

    @cached_property
    def _readable(self) -> list[Profile]:
        return readable_profiles(self.root)

    @cached_property
    def _clean(self) -> dict[str, str]:
        return clean_environment(self._providers.values(), self._readable)

    def _choice_for(self, parts: list[Part]) -> Choice:
        """The routes of the folder where the command uses its accounts."""
        programs = {"git", API_PROGRAM, *(program for one in self._providers.values() for program in one.programs)}
        folders = {self.policy.folder_acted_on(part) for part in parts if part.program in programs}
        if folders <= {self.folder}:
            return self.choice
        found = [whereabouts(self.root, self.machine, folder)[0] for folder in folders if folder]
        if self._readable and (None in folders or len({project and project.name for project in found}) > 1):
            hint = "Run one command for each folder, with the folder written out."
            raise Refused(
                "This command acts in several projects, or in a folder that is not known yet.",
                hint=hint,
                code="no_route",
            )
        return Choice(self.root, found[0]) if found else self.choice

    def _profiles_for(self, part: Part, choice: Choice, wanted: Profile | None) -> list[Profile]:
        program = part.program
        if program == "git" or (program not in self._providers[SERVER].programs and is_about_itself(part.argv[1:])):
            return []
        if program in self._providers[SERVER].programs:
            return [choice.server(destination, wanted) for destination in ssh.destinations(part.argv)]
        kinds = [
            name
            for name, one in self._providers.items()
            if program in one.programs or (part.argv[0] == API_PROGRAM and one.api)
        ]
        return [choice.among(kinds, wanted)] if kinds else []

    def _route_git(self, part: Part, choice: Choice, wanted: Profile | None, route: Route) -> None:
        folder, syntax = self.policy.folder_acted_on(part) or self.folder, self.policy.syntax["git"]
        candidates = [
            *([wanted] if wanted else []),
            *choice.all(kind for kind, one in self._providers.items() if one.git),
        ]
        forges = [forge for forge in map(Forge.of, candidates) if forge]
        route.author = (
            wanted and Forge.of(wanted) and git_identity.author_among(forges[:1], folder)
        ) or git_identity.author_among(forges, folder)
        for option, value in leading_options(part.argv[1:], syntax):
            if (
                forges
                and option in syntax.doubtful
                and re.match(r"(?i)(credential|http|url|remote|user|author|committer|include)\w*\.", value)
            ):
                raise Refused(
                    f"`git {option} {value.partition('=')[0]}` could change who git acts as.", hint="Leave it out."
                )
        for address in git_identity.addresses_reached(part.argv, folder, syntax, forges):
            route.reaches.append(re.sub(r"(?<=://)[^/]*@", "", address))
            if forge := next((forge for forge in forges if forge.serves(address)), None):
                git_identity.refuse_way_around(forge, address)
                route.forges[forge.profile.name] = forge
                route.accounts[forge.profile.name] = self.account(forge.profile)
                continue
            if server := self._server_at(address, choice, wanted):
                route.accounts[server.name] = self.account(server)
                continue
            # On a host that no profile is for, git signs in as it always did. On any other, that would be a guess.
            for other in filter(None, map(Forge.of, load_profiles(self.root))):
                if other.serves(address):
                    raise choice.no_route(other.profile.kind)

    def _server_at(self, address: str, choice: Choice, wanted: Profile | None) -> Profile | None:
        scheme, host, port = git_identity.parts_of_address(address)
        user = re.match(r"(?:\w+://)?([^/@:]+@)?", address)
        destination = f"{(user and user[1]) or ''}{host}"
        servers = [
            one
            for one in self._readable
            if one.kind == SERVER and str(port or one.settings["port"]) == one.settings["port"]
        ]
        is_ours = (
            scheme == "ssh"
            and not destination.startswith("git@")
            and any(ssh.is_named_by(one, str(host)) for one in servers)
        )
        return choice.server(destination, wanted) if is_ours else None

    def _add_wanted(self, wanted: Profile | None, parts: list[Part], route: Route) -> None:
        """A named profile also serves programs that no provider lists, such as a script, with git and all."""
        is_only_git = all(part.program == "git" for part in parts)
        if wanted and wanted.kind != SERVER and not is_only_git:
            route.accounts[wanted.name] = self.account(wanted)
        for name, account in route.accounts.items():
            if not is_only_git and (forge := Forge.of(account.profile)):
                route.author = route.author or (forge if forge.email else None)
                route.forges |= {name: forge} if forge.url else {}

    def _refuse_own_choices(self, profile: Profile, part: Part, argv: Argv) -> None:
        provider, program = profile.provider, part.program
        needs_arguments = profile.kind == SERVER or provider.arguments or program == API_PROGRAM
        if needs_arguments and part.argv != argv:
            hint = f"Run it by itself: `foundation exec -- {program} ...`."
            raise Refused(
                f"`{program}` cannot be held to its profile inside another command.", hint=hint, code="no_route"
            )
        if program in ("rsync", "sftp"):
            raise Refused(f"`{program}` cannot be held to a server's profile.", hint="Use scp.", code="no_route")
        if profile.kind == SERVER:
            ssh.refuse_other_ways_in(profile, argv)
        options = [pattern for pattern in provider.refuse if has_argument(part.argv[1:], pattern)]
        # A wrapper or a script can set, unset or empty the variables that carry the account.
        words = re.findall(r"(?<![\w${])[A-Z][A-Z_]+\b", " ".join(argv)) if part.argv != argv else []
        options += [word for word in words if any(fnmatchcase(word, pattern) for pattern in provider.clear)]
        options += (
            re.findall(r"(?:^|[;&|(] *|-c )(sudo|doas|env +(?:-i|-|--ignore-environment))(?= )", " ".join(argv))
            if part.argv != argv
            else []
        )
        if options:
            hint = "Leave it out. To act as another account, route the project to another profile."
            raise Refused(
                f"`{options[0]}` could make `{program}` act as another account than {profile.account}.", hint=hint
            )

    def _hold_to_limits(self, route: Route, argv: Argv, judgement: Judgement, risk: Risk) -> None:
        servers = [profile for profile in route.profiles if profile.kind == SERVER]
        if len(servers) > 1:
            raise Refused("One command can reach one server.", hint="Copy by way of this machine.", code="no_route")
        # A trusted contract's read stands as a read, also where the policy does not know the command.
        for ruling in limits_on(servers[0], judgement) if servers and risk > Risk.L0 else ():
            if ruling.risk is Risk.FORBIDDEN:
                raise Refused(f"On {servers[0].name}, {ruling.reason}.", hint="A person can add it there.")
            if ruling.risk is not None and ruling.risk > risk:
                route.raised = risk, _ = ruling.risk, ruling.reason
        for account in route.accounts.values():
            _hold_to_highest_risk(account.profile, command_line(argv), risk)

    def _hide_other_logins(self, route: Route) -> None:
        """A script or a git hook that calls an account's tool must fail, not act as whoever is signed in."""
        if route.reaches and not route.accounts:
            return  # git signs in its own way there, perhaps through one of these tools.
        in_use = {account.profile.kind for account in route.accounts.values()}
        for kind, provider in {one.kind: one.provider for one in self._readable if one.kind not in in_use}.items():
            nowhere = {"nowhere": str(self.machine.state / "no-login" / kind)}
            route.environment |= {name: render(value, nowhere) for name, value in provider.otherwise.items()}


def _hold_to_highest_risk(profile: Profile, what: str, risk: Risk) -> None:
    if risk > (highest := profile.declared.max_risk):
        raise Refused(
            f"`{what}` is {risk.label}, and profile {profile.name} allows {highest.label} at most.",
            hint=f"No approval lifts that. A person can change `max_risk` in {shown(profile.file)}.",
        )

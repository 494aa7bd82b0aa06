"""The plan of `project scan`, which adds all that its table holds."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from foundation.engine.changes import Changes
from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.formats.yaml_writer import dump_yaml, ensure_mapping, quote_if_needed, quote_strings
from foundation.identity.git.config import GitConfig, reuse_lookups
from foundation.identity.git.origins import read_origin
from foundation.identity.profile import list_profile_names, load_profile
from foundation.identity.route_operations import set_lists, set_profiles
from foundation.policy.risk import Risk
from foundation.projects.edit import FILE_HEAD, add_skeleton
from foundation.projects.first_pages import summarize_repositories
from foundation.projects.model import Project, ProjectConfig, find_project, list_project_names
from foundation.projects.remotes import describe_aliases, describe_link
from foundation.scan.accounts import FoundAccount
from foundation.scan.proposal import Proposal
from foundation.scan.record import locate_record, read_settled
from foundation.scan.rows import Row
from foundation.system.errors import Refused
from foundation.system.json_types import Json
from foundation.system.paths import display_path, to_stored_path
from foundation.system.text import pluralize
from foundation.workspace.names import find_matching_name
from foundation.workspace.root import Root
from foundation.workspace.settings import load_settings

_NEXT = (
    "`foundation import` brings in what you have set up in your hosts, and `foundation session import` their past "
    "sessions. `foundation rollback` takes this whole scan back."
)


@dataclass(frozen=True)
class ApplyScan:
    """It holds the outcome of a scan, so that making its plan again searches no folder and contacts no server."""

    name: ClassVar[str] = "project scan"

    projects: Sequence[Json]  # Each has `name`, `folder`, `routes` and `is_new`.
    profiles: Mapping[str, Json]  # The content of each new profile's file.
    folders: Mapping[str, list[str]]  # Those that each profile gains.
    mounts: Mapping[str, Json]
    settled: Sequence[str]  # The ids of the rows that later scans leave out.
    summary: Sequence[str]
    notes: Sequence[str]
    has_unconfirmed_pin: bool

    @classmethod
    def from_proposal(cls, proposal: Proposal) -> Self:
        root, repositories = proposal.findings.root, proposal.list_kept("project", "route")
        accounts = proposal.list_kept("account", "server", "author")
        projects = [
            {
                "name": row.name,
                "folder": str(row.folder),
                "routes": _list_routes(row, proposal),
                "is_new": row.kind == "project",
            }
            for row in repositories
        ]
        folders: dict[str, list[str]] = {}
        for row in proposal.list_kept("folder"):
            folders.setdefault(proposal.get_name(row.accounts[0]), []).append(
                to_stored_path(row.folder or Path(), root.path)
            )
        mounts = {
            row.name: {"path": to_stored_path(row.folder, root.path), "private": not row.is_shared}
            for row in proposal.list_kept("vault")
            if row.folder
        }
        notes = [f"{row.name}: {note}" for row in accounts for note in row.accounts[0].notes]
        notes += [f"Left out: {line}" for line in proposal.left_out]
        return cls(
            projects,
            {row.name: _build_profile(row, proposal) for row in accounts},
            folders,
            mounts,
            proposal.list_settled(),
            list(_summarize_proposal(proposal)),
            notes,
            any(row.accounts[0].has_unconfirmed_pin for row in accounts),
        )

    def plan(self, session: Session) -> Plan:
        root, scope, changes = session.root, session.load_scope(session.root.path), Changes()
        self._refuse_taken_names(root)
        session.report("Diagnose", "no repository is touched, and no secret is copied")
        # A host key that came from the network needs a person's approval, which --yes cannot give.
        risk = Risk.L2 if self.has_unconfirmed_pin else Risk.L1
        for name, fields in self.profiles.items():
            routed = {"folders": self.folders[name]} if name in self.folders else {}
            changes.write_text(root.profiles / f"{name}.yaml", dump_yaml(fields | routed), risk)
        for profile in (load_profile(root, name) for name in self.folders if name not in self.profiles):
            lists = {"folders": [*profile.declared.folders, *self.folders[profile.name]]}
            changes.edit_yaml(profile.file, partial(set_lists, lists=lists))
        if self.mounts:
            changes.edit_yaml(root.settings_file, self._add_mounts)
        settled = sorted({*read_settled(session.machine, root), *self.settled})
        changes.write_private(locate_record(session.machine, root), json.dumps(settled).encode(), show=False)
        counts = [(sum(one["is_new"] for one in self.projects), "project"), (len(self.profiles), "profile")]
        added = " and ".join(pluralize(count, noun) for count, noun in counts if count)
        title = f"Add {added} from this machine" if added else "Apply the scan of this machine"
        with reuse_lookups():
            self._write_projects(root, changes)
            session.without_output().regenerate_and_commit(changes, title)
        is_routing = self.profiles or self.folders or self.mounts or any(one["routes"] for one in self.projects)
        return Plan(
            self.name,
            title,
            root.path,
            changes.steps,
            scope,
            needs_person="adds accounts, routes or mounts" if is_routing else None,
            summary=self.summary,
            notes=[*self.notes, *changes.notes],
            next=_NEXT,
        )

    def _refuse_taken_names(self, root: Root) -> None:
        projects, profiles = list_project_names(root), list_profile_names(root)
        taken = [
            one["name"]
            for one in self.projects
            if one["is_new"] and projects and find_matching_name(one["name"], projects)
        ]
        if taken := taken + [name for name in self.profiles if find_matching_name(name, profiles)]:
            hint = "Run `foundation project scan` again."
            raise Refused(f"{taken[0]} has been added since the scan.", hint=hint, code="conflict")

    def _add_mounts(self, file: Any) -> None:
        for name, entry in self.mounts.items():
            ensure_mapping(file, "memory", "mounts")[quote_if_needed(name)] = quote_strings(entry)

    def _write_projects(self, root: Root, changes: Changes) -> None:
        new = [one for one in self.projects if one["is_new"]]
        folders = [Path(one["folder"]) for one in new]
        summaries, language = summarize_repositories(folders), load_settings(root).language
        for one, config, summary in zip(new, GitConfig.read_many(folders), summaries, strict=True):
            origin = read_origin(Root(root.path, changes), config.folder)
            fields = {"links": [describe_link(config.folder, origin, root)]} | describe_aliases([origin])
            routes = {kind: names[0] if len(names) == 1 else names for kind, names in one["routes"].items()}
            project = Project(root, one["name"], ProjectConfig())
            add_skeleton(changes, project, summary=summary, language=language)
            changes.write(
                project.file,
                (FILE_HEAD + dump_yaml(fields | ({"routes": routes} if routes else {}))).encode(),
            )
        for one in (one for one in self.projects if not one["is_new"]):
            for kind, names in one["routes"].items():
                changes.edit_yaml(
                    find_project(root, one["name"]).file,
                    partial(set_profiles, section="routes", kind=kind, names=names),
                )


def _list_routes(row: Row, proposal: Proposal) -> dict[str, list[str]]:
    routes: dict[str, list[str]] = {}
    for account in row.accounts:
        routes.setdefault(account.provider, []).append(proposal.get_name(account))
    return routes


def _build_profile(row: Row, proposal: Proposal) -> Json:
    (account,) = row.accounts
    settings, author = dict(account.settings), proposal.authors.by_account.get(account)
    settings |= {"git_name": author.name, "git_email": author.email} if author else {}
    return {"provider": account.provider, "account": account.account, "settings": settings}


def _summarize_proposal(proposal: Proposal) -> Iterator[str]:
    """Yield a line for each thing that the plan adds."""
    for row in proposal.list_kept("account", "server", "author"):
        yield f"profile  {row.name}: {_describe_account(row.accounts[0], proposal)}"
    for row in proposal.list_kept("project", "route", "folder", "vault"):
        place = display_path(row.folder or "")
        names = ", ".join(map(proposal.get_name, row.accounts))
        if row.kind == "vault":
            yield f"vault    {row.name}: {place}, {'for agents too' if row.is_shared else 'private'}"
        elif row.kind == "folder":
            yield f"folder   {place} and each new clone in it, as {names}"
        else:
            yield f"{row.kind:<8} {row.name}: {place}, {f'as {names}' if names else 'with no route'}"


def _describe_account(account: FoundAccount, proposal: Proposal) -> str:
    if account.provider == "git":
        return f"commits as {account.settings['git_name']} <{account.account}>"
    where = account.url.partition("://")[2] or account.settings.get("host") or account.provider
    author = proposal.authors.by_account.get(account)
    details = [f"{account.account} at {where}", author and f"commits as {author}", account.settings.get("environment")]
    return ", ".join(filter(None, details))

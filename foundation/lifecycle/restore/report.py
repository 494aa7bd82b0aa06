"""Builds the table that ends a restore. Every row comes from reading the machine back, never from the plan."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from foundation.backup import health
from foundation.backup.health import join_first_five
from foundation.backup.keys import find_key_reference, load_backup_key
from foundation.backup.ledger import Ledger
from foundation.doctor.global_files import check_paths
from foundation.doctor.projects import suggest_restore
from foundation.engine.outcome import Outcome
from foundation.engine.session import Session
from foundation.engine.steps.add_folder import is_vacant
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS
from foundation.hosts.check import assess_enforcement
from foundation.identity.account import Account, build_profile_env
from foundation.identity.profile import list_profile_names, load_profile
from foundation.identity.scope import load_policy
from foundation.lifecycle.restore.comparison import Differences
from foundation.lifecycle.restore.rows import AGAIN, SIGN_IN_CODES, Row, State, describe_clone_error
from foundation.notifications.urls import check_url_is_here
from foundation.projects.model import ENTRY_FILES, Project, load_projects
from foundation.projects.remotes import has_same_name
from foundation.routines.catalog import Catalog
from foundation.skills.check import check_skill
from foundation.skills.contract import load_contract
from foundation.skills.library import Skill, load_skills
from foundation.skills.pins import read_pins
from foundation.skills.trust import is_trusted
from foundation.system.errors import BadFile, Failed, FoundationError, to_user_error
from foundation.system.git import read_remote_url, try_git
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import display_path, find_program, is_portable, quote_word, resolve_path
from foundation.system.secret_scan import mask
from foundation.system.text import pluralize
from foundation.workspace.path_overrides import (
    format_override_command,
    format_stored_path,
    is_local_folder,
    resolve_local_path,
)
from foundation.workspace.root import SKILLS
from foundation.workspace.settings import NOTIFY, load_settings

_RESTORED: State = ("restored", None, None)


@dataclass
class RestoreReport:
    session: Session
    may_sign_in: bool
    lost_skills: Mapping[str, FoundationError]
    lost_folders: Mapping[Path, FoundationError]
    backup: str = ""  # The target or the file, if the source is a backup.
    compared: dict[str, Differences] = field(default_factory=dict)  # How the root differs from its snapshot.
    more_rows: list[Row] = field(default_factory=list)  # For the work, and for what no backup has.

    def add_to_outcome(self, outcome: Outcome) -> Outcome:
        """Return the outcome with the table added. It fails if any row has failed."""
        rows = list(self._add_comparison(self._build_rows()))
        items = [drop_none_values(row._replace(detail=row.detail and mask(row.detail))._asdict()) for row in rows]
        flags = [finding.message for finding in check_paths(self.session.root)]
        data: Json = (outcome.data or {}) | {"root": str(self.session.root.path), "items": items}
        data["unverified"] = [line for line in data.get("unverified", []) if not line.startswith("clone ")]
        outcome = replace(outcome, data=data, notices=[*outcome.notices, *flags])
        if failed := [row for row in rows if row.status == "failed"]:
            message = f"The rest is restored, but not {', '.join(f'{row.kind} {row.name}' for row in failed)}."
            error = Failed(message, hint=failed[0].next or f"Run {AGAIN}.", code="incomplete")
            return replace(outcome, status=error.status, message=None, error=error.describe())
        if left := sum(row.status not in ("restored", "kept") for row in rows):
            return replace(outcome, next=f"The table has {pluralize(left, 'thing')} left to do. {AGAIN} checks again.")
        return outcome

    def _add_comparison(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Yield the rows, corrected so that none says `restored` while its files differ from the backup's."""
        states = {part: self._describe_differences(differences) for part, differences in self.compared.items()}
        root = self.session.root
        prefixes = {"project": "", "skill": f"GLOBAL/{SKILLS.as_posix()}/", "memory": "memory/"}
        for lost in Ledger.load(root, self.session.machine).list_still_vanished(root):
            part = lost.path if lost.folder else "/".join(lost.path.split("/")[:2])
            if states.get(part, _RESTORED) == _RESTORED:
                hint = f"Run {suggest_restore(root)}" if suggest_restore(root) else "Restore it from a backup"
                hint += f", or `foundation backup release {quote_word(lost.path)}` if it went on purpose."
                states[part] = ("missing", f"{lost.summarize(root)}.", hint)
        for row in rows:
            state = states.pop(prefixes[row.kind] + row.name, _RESTORED) if row.kind in prefixes else _RESTORED
            yield Row(row.kind, row.name, *state) if row.status == "restored" and state != _RESTORED else row
        for part, state in states.items():
            is_memory = part.startswith("memory/")
            yield Row("memory" if is_memory else "folder", part.removeprefix("memory/"), *state)

    def _describe_differences(self, found: Differences) -> State:
        if found.missing:
            hint = f"Move away what is in their place, then run `foundation restore {quote_word(self.backup)}`."
            return "missing", f"These could not be put back: {join_first_five(found.missing)}.", hint
        if found.dead_links:
            links = join_first_five(found.dead_links)
            detail = f"The snapshot has only links for these, and they lead nowhere here: {links}."
            return "missing", detail, "Put their targets back, or remove the links."
        if found.changed:
            snapshot = found.source.partition(".")[0].removesuffix("-full")
            command = f"foundation restore {quote_word(self.backup)} --snapshot {snapshot} --to DIR"
            detail = f"These differ from the snapshot, and stay as they are here: {join_first_five(found.changed)}."
            if twins := [name for name in found.changed if _was_set_beside(self.session.root.path / name)]:
                detail += " This disk ignores letter case, and takes two of the snapshot's names for one, so one file"
                detail += f" of each pair has another name: {join_first_five([f'{one}.restored' for one in twins])}."
            return "kept", detail, f"`{command}` gives the snapshot's versions."
        return _RESTORED

    def _build_rows(self) -> Iterator[Row]:
        root = self.session.root
        self._tools = defaultdict(list, git=["the root"])  # Who needs each program.
        for name in load_settings(root).hosts:
            yield Row("host", name, *_try_check(self._check_host, name))
        skills = {skill.name: skill for skill in load_skills(root.skills)}
        links = [path.name for path in root.skills.glob("*") if path.is_symlink()]
        for name in self.session.with_progress("Reading skills back", sorted({*skills, *read_pins(root), *links})):
            yield Row("skill", name, *_try_check(self._check_skill, skills.get(name, Skill(root.skills / name))))
        for project in load_projects(root):
            if not project.declared.archived:
                yield Row("project", project.name, *_try_check(self._check_project, project))
        yield from self.more_rows
        names = list_profile_names(root)
        with ThreadPoolExecutor(8) as pool:  # A service that does not answer takes half a minute.
            states = pool.map(lambda name: _try_check(self._check_profile, name), names)
            yield from (Row("profile", name, *next(states)) for name in self.session.with_progress("Signing in", names))
        for name, source in load_settings(root).notify.items():
            yield Row("secret", f"{NOTIFY} {name}", *self._check_place(name, source))
        yield from self._check_memory()
        yield from self._check_routines()
        if load_settings(root).backup.recipient:
            yield Row("backup", "key", *self._check_backup_key())
        for name, server in load_settings(root).mcp_servers.items():
            if command := server.find_command():
                self._tools[command].append(f"MCP server {name}")
        for program, users in sorted(self._tools.items()):
            is_installed, detail = find_program(program, Path.home()), f"for {', '.join(sorted(users))}"
            hint = f"Install {display_path(program)}, then run {AGAIN}."
            yield Row("tool", display_path(program), *(_RESTORED if is_installed else ("missing", detail, hint)))

    def _check_routines(self) -> Iterator[Row]:
        """Yield a row for each other device that has reminders or routines, as they do not fire here."""
        catalog = Catalog.load(self.session.root, self.session.machine)
        devices = [item.device for item in catalog.other_items]
        devices += [catalog.calendar.device] if catalog.calendar and not catalog.own_calendar else []
        for device, count in sorted(Counter(devices).items()):
            detail = f"That device fires {count} of the reminders and routines, and this one does not."
            hint = "If that device is gone, run `foundation routine adopt`."
            yield Row("routines", device or "first device", "elsewhere", detail, hint)

    def _check_host(self, name: str) -> State:
        self._tools[HOSTS[name].program].append(HOSTS[name].title)
        _, _, findings = assess_enforcement(HOSTS[name], self.session)
        # The plan has said what a host cannot be given, and what of this machine's own stays in place of ours.
        findings = [one for one in findings if one.code != "prompt_withheld"]
        findings = [one for one in findings if not (one.file and _is_persons_own(HOSTS[name], Path(one.file)))]
        if worst := next((one for one in findings if one.code != "untrusted_hooks"), None):
            hint = f"Run `foundation host connect {name} --force`." if worst.file else worst.hint
            return "failed", worst.message, hint
        return ("needs trust", findings[0].message, findings[0].hint) if findings else _RESTORED

    def _check_skill(self, skill: Skill) -> State:
        name = quote_word(skill.name)
        if error := self.lost_skills.get(skill.name):
            return "failed", error.message, f"Once its source can be reached, run {AGAIN}."
        if not skill.folder.is_dir():
            folder = display_path(skill.folder)
            return "missing", f"{folder} leads nowhere.", f"Put its target back, or run `rm {quote_word(folder)}`."
        findings = check_skill(skill, load_policy(self.session.root))
        if fault := next((one for one in findings if one.level == "fault"), None):
            return "failed", fault.message, f"{fault.hint} Then run `foundation skill check {name}`."
        if not skill.has_contract:
            return _RESTORED
        for program in load_contract(skill.contract_file).requires:
            self._tools[program].append(f"skill {skill.name}")
        if not is_trusted(skill, self.session.machine):
            return "needs trust", "Trust does not move between machines.", f"Run `foundation skill trust {name}`."
        return _RESTORED

    def _check_project(self, project: Project) -> State:
        if project.fault:
            raise project.fault
        states = []
        for link in project.declared.links:
            place = resolve_local_path(link.path, project.root)
            if place and place in self.lost_folders:
                states.append(describe_clone_error(self.lost_folders[place]))
            elif place is None or not place.is_dir():
                why = "has no remote" if is_portable(link.path) and not link.remote else "is not on this machine"
                hint = f"Say where {link.path} is: {format_override_command(link.path)}."
                states.append(("missing", f"{link.path} {why}.", hint))
            elif link.remote and not (_is_git_clone(place) or _holds_clone(place, link.remote)):
                hint = f"Move {link.path} away, and run {AGAIN} to clone {link.remote}."
                states.append(("missing", f"{link.path} is there and is kept, but is no clone.", hint))
        if project.folder in self.lost_folders:
            states.append(describe_clone_error(self.lost_folders[project.folder]))
        elif absent := [name for name in ENTRY_FILES if not (project.folder / name).is_file()]:
            bring = f"run {backup}" if (backup := suggest_restore(project.root)) else "copy it from the old machine"
            hint = f"For {display_path(project.folder)}, {bring}, or start it afresh with `foundation doctor --fix`."
            detail = f"{display_path(project.folder)} lacks {', '.join(absent)}, and no remote has given them."
            states.append(("missing", detail, hint))
        states.sort(key=lambda state: ("failed", "needs sign-in", "missing").index(state[0]))
        details, hints = (" ".join(dict.fromkeys(str(state[index]) for state in states)) for index in (1, 2))
        return (states[0][0], details, hints) if states else _RESTORED

    def _check_profile(self, name: str) -> State:
        profile, verify = load_profile(self.session.root, name), f"`foundation profile verify {quote_word(name)}`"
        if (read_back := profile.provider.read_back) and read_back.program:
            self._tools[read_back.program].append(f"profile {name}")
        if not self.may_sign_in:
            return "needs sign-in", "It was not tried.", f"Run {verify}."
        try:
            Account(profile, build_profile_env(profile)).verify()
        except FoundationError as error:
            if error.code == "missing_tool":
                return "missing", error.message, f"{error.hint} Then run {verify}."
            if not SIGN_IN_CODES.fullmatch(error.code):
                raise
            hints = [error.hint]
            if "keyring_" in error.code:
                stored = [key for key, source in profile.declared.secrets.items() if source == "keyring"]
                hints += [f"Then run `foundation secret set {quote_word(name)} {key}`." for key in stored]
            hints += [] if verify in error.hint else [f"Then run {verify}."]
            return "needs sign-in", error.message, " ".join(hints)
        return "restored", f"read back as {profile.account}", None

    def _check_place(self, name: str, source: str) -> State:
        """Check that this machine has the URL of a place under `notify`. Nothing is sent."""
        step = "`foundation notify test` tries it."
        if not self.may_sign_in:
            return "needs sign-in", "It was not tried.", step
        try:
            check_url_is_here(name, source)
        except FoundationError as error:
            return "needs sign-in", error.message, f"{error.hint} {step}"
        return ("restored", "Its command was not run.", step) if source.startswith("command:") else _RESTORED

    def _check_memory(self) -> Iterator[Row]:
        """Yield a row for each part of memory that is missing. GLOBAL's repository holds none of it."""
        root, settings = self.session.root, load_settings(self.session.root)
        for name in settings.sync.remotes:
            if not (root.memory / name / ".git").exists():
                yield Row("memory", name, "missing", "Its remote has not been fetched.", "Run `foundation sync`.")
        records = health.read_records(root, self.session.machine).values()
        is_all_from_git = is_vacant(root.memory) and not any("snapshot" in record for record in records)
        if is_all_from_git and (backup := suggest_restore(root)):
            yield Row("memory", "all", "missing", "Memory is empty, and a backup may have it.", f"Run {backup}.")
        for name, mount in settings.memory.mounts.items():
            if not is_local_folder(mount.path, root):
                hint = f"Say where it is: {format_override_command(mount.path)}."
                detail = f"The mount {format_stored_path(mount.path, root)} is not there."
                yield Row("memory", name, "missing", detail, hint)

    def _check_backup_key(self) -> State:
        """Check that this machine has the backup key. Without it, it can make no backup of its own."""
        settings = load_settings(self.session.root).backup
        option = "" if find_key_reference(settings, self.session.machine) == "keyring" else " --key FILE"
        hint = f"To back up from here, run `foundation backup init{option}`, then `foundation schedule`."
        if not self.may_sign_in:
            return "needs sign-in", "It was not tried.", hint
        try:
            load_backup_key(settings, self.session)
        except (FoundationError, OSError) as error:
            return "needs sign-in", to_user_error(error).message, hint
        if not self.session.machine.schedule_file.exists():
            return "restored", "This machine makes no backup by itself yet.", "Run `foundation schedule`."
        return _RESTORED


def _is_git_clone(folder: Path) -> bool:
    return read_remote_url(folder) is not None and try_git(folder, "rev-parse", "--git-dir") is not None


def _holds_clone(folder: Path, remote: str) -> bool:
    """Tell whether the clone is one level down, as when the folder held a bare repository and its worktrees."""
    return any(has_same_name(read_remote_url(inner.parent), remote) for inner in folder.glob("*/.git"))


def _was_set_beside(file: Path) -> bool:
    """Tell whether a file was restored as NAME.restored, because its name opens one that is spelled otherwise."""
    return resolve_path(file).name != file.name and not file.is_symlink() and Path(f"{file}.restored").exists()


def _try_check(look: Callable[..., State], subject: object) -> State:
    """Run one check, and turn an error into a failed state."""
    try:
        return look(subject)
    except (FoundationError, OSError) as error:
        where = f"{display_path(error.file)}: " if isinstance(error, BadFile) else ""
        return "failed", to_user_error(error).message, f"{where}{to_user_error(error).hint} Then run {AGAIN}."


def _is_persons_own(host: Host, path: Path) -> bool:
    """Return whether a skill, a command or a subagent of the person's is in the place of one of ours."""
    forms = [form for form in host.prompt_formats if any(map(path.is_relative_to, form.list_source_folders()))]
    is_prompt = os.path.isfile(path) and any(not form.is_generated(path) for form in forms)
    return is_prompt or (os.path.isdir(path) and not os.path.islink(path))

"""Works out the steps that take one run back, and how to tell that they did.

A folder or a repository that has gained the person's work stays, and the plan says what it left.
"""

from dataclasses import dataclass, field
from pathlib import Path

from foundation.engine.changes import Changes
from foundation.engine.journal import JournalEntry
from foundation.engine.plan import hash_path
from foundation.engine.probes import Address, Probe, hash_result, make_check
from foundation.engine.scope import Scope
from foundation.engine.steps.add_folder import AddFolderStep
from foundation.engine.steps.base import Check, CheckResult, enumerate_changes
from foundation.engine.steps.callback import CallbackStep
from foundation.engine.steps.command import Command, CommandStep, prepare_command
from foundation.engine.steps.connector_call import Call, CallStep, prepare_call
from foundation.engine.steps.file import FileChange, has_same_content, read_saved_content
from foundation.engine.steps.git import RepositoryStep, has_only_our_work
from foundation.engine.steps.git_state import GitStateChange
from foundation.engine.steps.managed_section import ManagedSectionStep
from foundation.engine.steps.move import Move
from foundation.policy.plan_description import CommandDescription, PlanDescription, ProbeDescription, StepDescription
from foundation.policy.risk import Risk
from foundation.system.errors import FoundationError, Refused
from foundation.system.git_state import EMPTY
from foundation.system.json_types import Json
from foundation.system.paths import display_path, resolve_path


@dataclass
class UndoPlanner:
    """Plans the reverse of each step of a journalled run, last step first."""

    entry: JournalEntry
    original: PlanDescription
    scope: Scope | None
    changes: Changes = field(default_factory=Changes)
    notes: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    dependencies: dict[Path, str | None] = field(default_factory=dict)
    kept_folders: set[Path] = field(default_factory=set)
    deleted_links: set[Path] = field(default_factory=set)

    def plan_steps(self) -> None:
        """Add the undo steps to `changes`. Refuse if they would overwrite a later edit."""
        to_commit: dict[Path, None] = {}
        for index, step in reversed(list(enumerate_changes(self.original["steps"]))):
            if step["kind"] == FileChange.kind:
                self._undo_file(FileChange.from_description(step), Risk[step["risk"]])
            elif step["kind"] == ManagedSectionStep.kind:
                self._undo_section(ManagedSectionStep.from_description(step))
            elif step["kind"] == Move.kind:
                self._undo_move(Move.from_description(step))
            elif step["kind"] == GitStateChange.kind:
                self._undo_git_state(GitStateChange.from_description(step))
            elif step["kind"] == CallStep.kind and "irreversible" not in step:
                self._undo_call(step, index)
            elif step["kind"] in (CommandStep.kind, CallStep.kind, AddFolderStep.kind, CallbackStep.kind):
                self._undo_command(step)
            elif step["kind"] == RepositoryStep.kind and step["action"] == "create":
                if self._remove_repository(Path(step["path"])):
                    to_commit.pop(Path(step["path"]), None)
            else:
                to_commit[Path(step["path"])] = None
        if self.edited:
            message = f"{', '.join(self.edited[:10])} changed after run {self.entry.run}."
            hint = "Nothing was changed. If a later run made the change, roll that back first; if you did, undo it."
            raise Refused(f"{message} Rolling back would overwrite that.", hint=hint, code="conflict")
        for repository in to_commit:
            self.changes.commit(repository, f"Roll back: {self.original['title']}", skip_secrets=True)

    def _undo_file(self, change: FileChange, risk: Risk) -> None:
        before = change.before
        if not self.deleted_links.isdisjoint(change.path.parents):  # The disk shows what the link leads to.
            data = read_saved_content(self.entry.undo_folder, before)
            self.changes.steps.append(FileChange(change.path, change.after, before, b"", data, follows=True))
            return
        found, _ = current = self.changes.read_version(change.path)
        self.deleted_links |= {change.path} if found and found.kind == "link" and not before else set()
        if found == before or (has_same_content(found, before) and not has_same_content(found, change.after)):
            return
        if not has_same_content(found, change.after) or resolve_path(change.path.parent) != change.path.parent:
            self.edited.append(display_path(change.path))
        elif found and found.kind == "folder" and (remaining := self.changes.list_remaining(change.path)):
            if self.kept_folders.isdisjoint(remaining):
                why = f"it holds {remaining[0].name}, which the run did not make"
                self.notes.append(f"{display_path(change.path)} stays, as {why}")
            self.kept_folders.add(change.path)
        else:
            if before and found and change.after and before.mode == change.after.mode:
                before = before._replace(mode=found.mode)  # A later chmod is the person's, and stays.
            if before and not change.private:
                self.changes.make_folder(change.path.parent)
            data = read_saved_content(self.entry.undo_folder, before)
            self.changes.add_change(change.path, current, (before, data), risk, private=change.private)

    def _undo_move(self, move: Move) -> None:
        if self.changes.read_version(move.path)[0] is None and self.changes.read_version(move.to)[0]:
            self.changes.move(move.to, move.path)
        else:
            self.edited.append(display_path(move.path))

    def _undo_git_state(self, change: GitStateChange) -> None:
        if change.old == EMPTY:
            self.notes.append(f"The rebuilt repository in {display_path(change.path)} stays")
        elif change.recheck():
            self.edited.append(f"The repository in {display_path(change.path)}")
        else:
            self.changes.steps.append(change.reverse())

    def _undo_section(self, change: ManagedSectionStep) -> None:
        if self.changes.read_section(change.path, change.part) in (change.after, change.before):
            self.changes.write_section(change.path, change.part, change.before, lasting=change.lasting)
        else:
            self.edited.append(f"Our entry in {display_path(change.path)}")

    def _remove_repository(self, folder: Path) -> bool:
        """Remove the repository unless it holds the person's work. Return whether it will be gone."""
        if not (folder / ".git").exists():
            return True
        if not has_only_our_work(folder):
            return False
        self.changes.steps.append(RepositoryStep(folder, create=False))
        return True

    def _undo_command(self, step: StepDescription) -> None:
        if "undo" not in step:
            self.notes.append(f"`{step['summary']}` is not rolled back: {step['irreversible']}")
            return
        undo = self._prepare_command(step["undo"], Risk[step["undo"]["risk"]])
        if undo.remotes != step["undo"].get("remotes"):
            self.edited.append(f"The git remotes of {display_path(undo.folder)}")
        self.dependencies |= (named := undo.hash_named_files())
        left = self.entry.left_files
        self.edited += [display_path(path) for path, state in named.items() if left.get(str(path)) != state]
        self.changes.steps.append(CommandStep(undo, "To redo it, run the skill again."))

    def _undo_call(self, step: StepDescription, index: int) -> None:
        undo = CallStep.make_undo(step, self._prepare_call(step), self.entry.make_context(index))
        # Where a later step changed the same thing, this one's effect lies under that one's.
        later = [one.get("subject") for one in self.original["steps"][index + 1 :] if "subject" in one]
        key = str(undo.undoes)
        if step.get("subject") not in later and not (undo.read_effect(key) or undo.is_undone(key)):
            self.edited.append(f"What `{step['summary']}` left")
        self.changes.steps.append(undo)

    def _require_scope(self) -> Scope:
        if self.scope is None or not self.scope.folder.is_dir():
            message = f"The run's folder {self.original['folder']} or its root is gone."
            raise Refused(message, hint="Put it back.", code="conflict")
        return self.scope

    def _prepare_call(self, stored: CommandDescription) -> Call:
        scope, identities = self._require_scope(), [dict(identity) for identity in stored.get("as", [])]
        profile = str(identities[0]["profile"]) if identities else None
        options = _get_run_options(stored, Risk[stored["risk"]], profile)
        call = prepare_call(stored["call"], stored["inputs"], scope, **options)
        if list(call.connection.identities) != identities:
            raise _make_account_error(call.name)
        return call

    def _prepare_command(self, stored: CommandDescription, declared: Risk) -> Command:
        """Evaluate a stored command against today's policy. It is trusted only if its skill is unchanged."""
        skill = self.original["skill"]
        trusted = "folder" in skill and hash_path(Path(skill["folder"])) == skill["hash"]
        scope, options = self._require_scope(), _get_run_options(stored, declared, self.original.get("profile"))
        command = prepare_command(stored["argv"], scope, trusted=trusted, stdin=stored.get("stdin"), **options)
        if not command.route.acts_as([dict(identity) for identity in stored.get("as", [])]):
            raise _make_account_error(command.line)
        return command

    def _load_probe(self, stored: ProbeDescription) -> Probe | None:
        """Rebuild a stored probe. Return None if today's policy rates its command above L0."""
        if "call" in stored:
            return Probe(self._prepare_call(stored))
        if "argv" not in stored:
            return Probe(Path(stored["read"]) if "read" in stored else Address(stored["fetch"], stored["timeout"]))
        command = self._prepare_command(stored, Risk.L0)
        return Probe(command, find_secrets="find_secrets" in stored) if command.risk is Risk.L0 else None

    def make_undo_check(self, variables: Json) -> Check:
        """Return a check that the undo worked: things look as before the run, or the run's own check fails.

        Refuse if one of the run's checks fails already.
        """
        stable = [seen for seen in self.original.get("observed", []) if "digest" in seen]
        observations = [(probe, seen["digest"]) for seen in stable if (probe := self._load_probe(seen))]
        probed = [(one, probe) for one in self.original.get("verify", []) if (probe := self._load_probe(one))]
        checks = [make_check(probe, one["expect"], variables | one.get("with", {})) for one, probe in probed]
        # An undo command cannot tell the run's work from what someone has made of it since.
        if failed := next((result for check in checks if not (result := check.run()).passed), None):
            message = f"Things are no longer as run {self.entry.run} left them. {failed.text}"
            raise Refused(message, hint="Nothing was changed. Look at it, and undo it by hand.", code="conflict")

        def check_undone() -> CheckResult:
            try:
                as_before = all(hash_result(probe.read_once()) == digest for probe, digest in observations)
                if not all(check.run().passed for check in checks):
                    return CheckResult(True, "the run's own check no longer passes")
            except FoundationError as error:
                return CheckResult(None, f"the undo could not be read back: {error.message}")
            if not as_before:
                return CheckResult(False, "The undo steps ran, but the run's effect can still be seen.")
            if observations:
                return CheckResult(True, "all that the run observed is as it was before")
            return CheckResult(None, "the skill has no observation or check that shows whether the undo worked")

        probes = [probe.line for probe, _ in observations] + [check.description["summary"] for check in checks]
        return Check({"summary": "; ".join(dict.fromkeys(probes)), "expect": "the run's effect is gone"}, check_undone)


def _get_run_options(stored: CommandDescription, declared: Risk, profile: str | None) -> Json:
    return {"declared": declared, "profile": profile, "timeout": stored["timeout"], "retry": stored.get("retry", False)}


def _make_account_error(what: str) -> Refused:
    hint = "Nothing was changed. Route the project as it was then, or undo it by hand."
    return Refused(f"`{what}` would now act as another account than the run did.", hint=hint, code="identity_mismatch")

"""Finds and adds the saved branches, tags, stashes and settings that a repository lacks. It changes no others."""

from collections.abc import Callable
from pathlib import Path

from foundation.backup.work.git_settings import is_carried, is_local_address, read_settings
from foundation.backup.work.state import WorkState
from foundation.lifecycle.restore.work.objects import Rescue, find_incomplete
from foundation.projects.model import resolve_remote
from foundation.system.git_state import EMPTY, Repository, describe_ref
from foundation.workspace.root import Root

MORE_REFS = "refs/notes", "refs/remotes"


class MissingRefs:
    """How a repository's refs and stashes fall short of the saved ones."""

    def __init__(self, folder: Path, state: WorkState) -> None:
        self._repository, saved = Repository(folder), state.git or EMPTY
        self.now = self._repository.read_state(*MORE_REFS)
        self.refs: dict[str, str] = {}
        self.moved: list[str] = []  # Each that is elsewhere here, in words.
        self.lost: list[str] = []  # Each that cannot come back, in words.
        self._rescues: dict[str, str] = {}
        present = {stash.split()[0] for stash in self.now.stashes}
        present |= {made for made, original in state.cleaned_stashes.items() if original in present}
        stashes = {stash: commit for stash in saved.stashes if (commit := stash.split()[0]) not in present}
        refs = {ref: commit for ref, commit in saved.refs.items() if self.now.refs.get(ref) != commit}
        if saved.commit not in ("", self.now.commit, *saved.refs.values()):
            refs["HEAD"] = saved.commit
        wanted = {*refs.values(), *stashes.values()}
        packed = wanted.intersection(state.packed)
        self.needs_pack = bool(packed - self._repository.measure_objects(packed).keys())
        incomplete = find_incomplete(self._repository, wanted)
        self.stashes = [stash for stash, commit in stashes.items() if commit not in incomplete]
        for stash in [stash for stash in stashes if stash not in self.stashes]:
            name, commit = f"stash-{stashes[stash][:8]}", stashes[stash]
            self._record_loss(f"stash `{stash.partition(' ')[2]}`", name, commit)
            for untracked in Rescue(self._repository).read_parents(commit)[2:]:
                self._record_loss("its untracked files", f"{name}-untracked", untracked)
        for ref, commit in refs.items():
            if commit in incomplete:
                self._record_loss(describe_ref(ref), ref.split("/", 2)[-1], commit)
            else:
                self._choose_name(ref, commit)

    @property
    def can_add(self) -> bool:
        return bool(self.needs_pack or self.refs or self.stashes or self._rescues)

    def _is_free(self, ref: str) -> bool:
        return not any(
            f"{ref}/".startswith(f"{one}/") or one.startswith(f"{ref}/") for one in self.now.refs | self.refs
        )

    def _choose_name(self, ref: str, commit: str) -> None:
        """Plan adding a ref. If its name is taken and nothing here has its commits, it gets another name."""
        if ref != "HEAD" and self._is_free(ref):
            self.refs[ref] = commit
            return
        kind = "tags" if ref.startswith("refs/tags/") else "heads"
        plain = f"refs/{kind}/restored/{ref.split('/', 2)[-1]}"
        names = plain, f"refs/{kind}/restored-{commit[:8]}"
        name = next((one for one in names if self.now.refs.get(one) == commit), "")
        if not name and self._repository.try_run("rev-list", "-1", commit, "--not", "--all", "--reflog"):
            self.refs[name := plain if self._is_free(plain) else names[1]] = commit
        if name or not (ref == "HEAD" or ref.startswith("refs/remotes/")):
            self.moved.append(describe_ref(ref) + (f" (the backup's is {describe_ref(name)})" if name else ""))

    def _record_loss(self, label: str, name: str, commit: str) -> None:
        ref = f"refs/heads/rescued/{name}{f'-{commit[:8]}' * (name == 'HEAD')}"
        is_there = bool(self._repository.try_run("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}"))
        if is_there and self._is_free(ref):
            self._rescues[ref] = commit
        self.lost.append(label + f" (what is left is in {describe_ref(ref)})" * (ref in self.now.refs))

    def add(self) -> None:
        """Add what can be added. The saved stashes go on top, as no stash that is here may be dropped."""
        rescue = Rescue(self._repository)
        rescued = {ref: copy for ref, commit in self._rescues.items() if (copy := rescue.copy_commits(commit))}
        with_refs = self.now._replace(refs=self.now.refs | self.refs | rescued)
        self._repository.change_state(self.now, with_refs)
        self._repository.add_stashes(self.stashes)


def find_missing_settings(folder: Path, state: WorkState, wanted: Callable[[str], bool]) -> list[list[str]]:
    """Return the wanted ones of the saved settings whose keys the repository's config does not have."""
    present = {key for key, _ in read_settings(Repository(folder))}
    return [[key, value] for key, value in state.settings if key not in present and is_carried(key) and wanted(key)]


def add_settings(folder: Path, settings: list[list[str]], root: Root) -> None:
    for key, value in settings:
        local = resolve_remote(value, root) if is_local_address(key, value) else value
        Repository(folder).run("config", "--local", "--add", "--", key, local)

"""Packs the commits, stashes and staged files of a repository that its remote does not have."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from foundation.backup.work.large_files import copy_large_files
from foundation.backup.work.listing import WorkStore
from foundation.backup.work.secrets import SecretFilter, find_committed_secrets
from foundation.backup.work.state import PACK, WorkState
from foundation.system.disk import make_private_folder, remove_tree
from foundation.system.errors import Refused
from foundation.system.git_state import GitState, Repository, build_alternates_env, describe_ref, encode_lines
from foundation.system.platforms.files import rename_over

# A branch is often deleted or rewritten at the remote, so pushed commits that the default branch lacks are packed too.
MOST_PUSHED = 2_000_000
_PACK_SECONDS = 1800


class Packer:
    """Makes one pack. `known` are the commits that a restored repository has without it."""

    def __init__(self, store: WorkStore, git_folder: Path, known: Sequence[str], default: str, limit: int) -> None:
        self._git_folder, self._known, self._default, self._limit = git_folder, list(known), default, limit
        self._repository, self._scratch = Repository(store.folder), store.path / "packing"
        self._file = store.path / PACK
        self._listed: list[str] = []
        self.committed_secrets: list[str] = []

    def __enter__(self) -> "Packer":
        remove_tree(self._scratch)
        make_private_folder(self._scratch)
        return self

    def __exit__(self, *error: object) -> None:
        remove_tree(self._scratch)

    def choose(self, state: WorkState, at_any_remote: Collection[str], earlier: GitState | None) -> WorkState:
        """Choose the objects to pack, and return the state that they give back. `earlier` is the last pack's."""
        secrets = SecretFilter(self._repository, self._scratch)
        assert state.git
        git, operation = secrets.clean_state(state.git), secrets.clean_operation(state.operation)
        mentioned = re.findall(r"\b(?:[0-9a-f]{40}|[0-9a-f]{64})\b", "\n".join(operation.values()))
        under_way = {*self._repository.measure_objects(mentioned), *secrets.cleaned.keys() & mentioned}
        oversized: list[str] = []
        # A restore clones one remote, so what only another one has is packed too, if it fits.
        if (size := self._measure(git.list_objects() | under_way)) > self._limit and at_any_remote:
            self._known += at_any_remote
            size = self._measure(git.list_objects() | under_way)
        if size > self._limit:
            git, oversized = self._drop_largest(git, under_way, earlier, size)
        wanted = git.list_objects() | under_way
        self._listed = self._list(wanted, self._known) if size else []
        self.committed_secrets = find_committed_secrets(self._listed)
        room = self._limit // 2 - size  # The rest is for the uncommitted files.
        large, lost = copy_large_files(self._repository, self._git_folder, self._listed, self._scratch, room)
        self._listed += large.values()
        if self._default and (tips := self._choose_pushed(git)):
            self._listed += self._list(tips, [self._default])
        return state._replace(
            git=git,
            operation=operation,
            packed=sorted(wanted.intersection(line.partition(" ")[0] for line in self._listed)),
            cleaned_stashes=secrets.cleaned,
            secrets=sorted(secrets.removed),
            large_files=large,
            oversized=[*oversized, *(f"versions of {name} in Git LFS" for name in lost)],
        )

    def write(self) -> None:
        if self._listed:
            slow = self._repository._replace(timeout=_PACK_SECONDS)
            rename_over(slow.pack_objects(self._listed, [self._git_folder / "objects"], self._scratch), self._file)
        else:
            self._file.unlink(missing_ok=True)

    def _drop_largest(
        self, git: GitState, under_way: set[str], earlier: GitState | None, size: int
    ) -> tuple[GitState, list[str]]:
        """Return the state without its largest refs and stashes, and their names. What is checked out must fit."""
        kept = git._replace(refs={}, stashes=[]).list_objects() | under_way
        if (least := self._measure(kept)) > self._limit:
            raise Refused(f"{size / 1e6:,.0f} MB", hint="", code="too_large")
        tips = {*git.refs.values(), *(stash.split()[0] for stash in git.stashes)}
        before = {ref: one for ref, one in earlier.refs.items() if ref in git.refs} if earlier else {}
        tips |= self._repository.measure_objects(before.values()).keys()
        # Half of the limit stays for the uncommitted files.
        room = max(0, self._limit // 2 - least)
        for most, tip in sorted((self._measure([tip], kept), tip) for tip in tips - kept):
            if (more := most and self._measure([tip], kept)) <= room:
                kept.add(tip)
                room -= more
        refs = {ref: one for ref, one in (*before.items(), *git.refs.items()) if one in kept}
        stashes = [stash for stash in git.stashes if stash.split()[0] in kept]
        names = [
            f"the latest commits of {describe_ref(ref)}" if ref in refs else describe_ref(ref)
            for ref, commit in git.refs.items()
            if commit not in kept
        ]
        names += [f"stash `{stash.partition(' ')[2]}`" for stash in git.stashes if stash not in stashes]
        return git._replace(refs=refs, stashes=stashes), names

    def _choose_pushed(self, git: GitState) -> list[str]:
        """Return the branches and stashes whose pushed commits, beyond the default branch, are small enough to pack."""
        branches = [commit for ref, commit in git.refs.items() if ref.startswith("refs/heads/")]
        tips = sorted({git.commit, *branches, *(stash.split()[0] for stash in git.stashes)} - {"", self._default})

        def measure_pushed(chosen: list[str]) -> int:
            return int(self._list(chosen, [self._default], "--disk-usage")[0]) - self._measure(chosen)

        if not tips or measure_pushed(tips) <= MOST_PUSHED:
            return tips
        chosen, room = [], MOST_PUSHED
        for size, tip in sorted((measure_pushed([tip]), tip) for tip in tips):
            if (room := room - size) >= 0:
                chosen.append(tip)
        return chosen

    def _measure(self, wanted: Collection[str], beyond: Collection[str] = ()) -> int:
        """Return how many bytes these objects need that neither the known commits nor `beyond` have."""
        return int(self._list(wanted, [*self._known, *beyond], "--disk-usage")[0])

    def _list(self, wanted: Collection[str], known: Collection[str], *options: str) -> list[str]:
        env = build_alternates_env([self._scratch]) | {"GIT_NO_REPLACE_OBJECTS": "1"}
        names = encode_lines([*sorted(wanted), *(f"^{one}" for one in known)])
        listing = "rev-list", "--objects", "--missing=allow-promisor", *options, "--stdin"
        return [line for line in self._repository.run(*listing, env=env, stdin=names).split("\n") if line]

"""Reads and sets what a repository holds beside its files and commits: HEAD, branches, tags, stashes and the index."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from foundation.system.git import Environment, GitFailed, encode_paths, read_git_output
from foundation.system.paths import read_git_pointer, resolve_path

_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}  # A partial clone would fetch what it lacks.

Value = TypeVar("Value", str, list[str])
Index = dict[str, list[str]]  # For each path, "MODE OBJECT STAGE". A path with a conflict has several.


class GitState(NamedTuple):
    branch: str  # The ref that HEAD names, or nothing if it is detached.
    commit: str  # HEAD's commit, or nothing on a new branch.
    refs: dict[str, str]  # Branches and tags.
    stashes: list[str]  # "COMMIT MESSAGE", the latest first.
    staged: Index  # Where the index differs from the commit. A removed path has no entries.

    def list_objects(self) -> set[str]:
        """Return the objects from which all that it needs can be reached."""
        entries = [entry.split() for lines in self.staged.values() for entry in lines]
        blobs = {name for mode, name, _ in entries if mode != "160000"}
        return {self.commit, *self.refs.values(), *(stash.split()[0] for stash in self.stashes), *blobs} - {""}


EMPTY = GitState("", "", {}, [], {})


class Repository(NamedTuple):
    """The repository whose top is `folder`. Git never looks further up for one, and runs none of its hooks."""

    folder: Path
    timeout: float = 120
    spare_objects: Path | None = None  # Where else to look for a commit that the repository has lost.

    def run(self, *arguments: str, env: Environment = None, stdin: bytes | None = None) -> str:
        place = {"GIT_CEILING_DIRECTORIES": str(self.folder.parent)} | _OFFLINE | dict(env or {})
        return read_git_output(self.folder, arguments, place, stdin, self.timeout).removesuffix("\n")

    def try_run(self, *arguments: str) -> str:
        try:
            return self.run(*arguments)
        except GitFailed:
            return ""

    def find_git_folders(self) -> tuple[Path, Path] | None:
        """Return this worktree's git folder and the one that all share, or None if git finds no repository."""
        arguments = "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"
        own, _, shared = self.try_run(*arguments).partition("\n") if (self.folder / ".git").exists() else ("",) * 3
        return (Path(own), Path(shared)) if shared else None

    def read_refs(self, *prefixes: str) -> dict[str, str]:
        listed = self.run("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        return dict(line.split(" ") for line in listed.split("\n") if line)

    def read_state(self, *more_refs: str) -> GitState:
        """Return the state. `more_refs` are other kinds of refs to include, such as `refs/notes`."""
        refs = self.read_refs("refs/heads", "refs/tags", "refs/stash", *more_refs)
        log = ("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--")
        stashes = self.run(*log).split("\n") if refs.pop("refs/stash", None) else []
        branch = self.try_run("symbolic-ref", "--quiet", "HEAD")
        commit = refs.get(branch, "") if branch else self.run("rev-parse", "HEAD")
        return GitState(
            branch,
            commit,
            refs,
            list(filter(None, stashes)),
            _find_changed_entries(self.read_index(), self._read_tree(commit)),
        )

    def read_index(self) -> Index:
        index: Index = {}
        for entry, path in _split_entries(self.run("ls-files", "--stage", "-z")):
            index.setdefault(path, []).append(entry)
        return index

    def _read_tree(self, commit: str) -> Index:
        env = build_alternates_env([self.spare_objects] if self.spare_objects else [])
        entries = _split_entries(self.run("ls-tree", "-r", "-z", commit, env=env) if commit else "")
        return {path: ["{0} {2} 0".format(*entry.split())] for entry, path in entries}

    def copy_objects(self, wanted: Iterable[str], known: Collection[str], sources: list[Path], target: Path) -> None:
        """Pack into the objects folder `target` what `wanted` needs. `known` are arguments for git's `--not`."""
        env = build_alternates_env(sources) | {"GIT_OBJECT_DIRECTORY": str(target), "GIT_NO_REPLACE_OBJECTS": "1"}
        options = [word for word in known if word.startswith("--")]
        names = "".join(f"{name}\n" for name in (*wanted, *(f"^{one}" for one in known if one not in options)))
        # `allow-any` keeps a partial clone from fetching what it has left out.
        listing = "rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin", "--not", *options
        if objects := self.run(*listing, env=env, stdin=names.encode()):
            self.pack_objects(objects.split("\n"), sources, target)

    def pack_objects(self, listed: Iterable[str], sources: list[Path], target: Path) -> Path:
        """Pack the objects that `rev-list --objects` listed into the objects folder `target`, and return the pack."""
        env = build_alternates_env(sources) | {"GIT_OBJECT_DIRECTORY": str(target), "GIT_NO_REPLACE_OBJECTS": "1"}
        (target / "pack").mkdir(exist_ok=True)
        packing = "-c", "pack.packSizeLimit=0", "pack-objects", "-q", str(target / "pack/pack")
        name = self.run(*packing, env=env, stdin=encode_lines(listed))
        return target / f"pack/pack-{name}.pack"

    def measure_objects(self, names: Iterable[str]) -> dict[str, int]:
        """Return the size of each of these objects that the repository has."""
        asked = encode_lines(names)
        listed = self.run("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=asked) if asked else ""
        return {name: int(size) for name, size in map(str.split, listed.splitlines()) if size.isdecimal()}

    def list_worktrees(self) -> dict[Path, str]:
        """Return the folder of each worktree, with the branch that it has checked out, if any."""
        listing = self.run("worktree", "list", "--porcelain", "-z")
        found = re.findall(r"worktree ([^\0]*)\0HEAD \w+\0(?:branch ([^\0]*))?", listing)
        return {Path(folder): branch for folder, branch in found}

    def find_conflicts(self, old: GitState, new: GitState) -> list[str]:
        """Return what a change from `old` to `new` would overwrite, as it is now neither of the two."""
        now = self.read_state()
        found = [
            name
            for name in _find_changed_entries(new.refs, old.refs)
            if now.refs.get(name) not in (old.refs.get(name), new.refs.get(name))
        ]
        heads = [state.branch or state.commit for state in (now, old, new)]
        found += ["HEAD"] if len(set(heads)) == 3 and heads[1] and heads[2] else []
        found += ["the stash"] if old.stashes != new.stashes and {*now.stashes} - {*old.stashes, *new.stashes} else []
        if (old.commit, old.staged) != (new.commit, new.staged):
            index, (before, after) = self.read_index(), map(self.build_index, (old, new))
            paths = _find_changed_entries(after, before)
            is_kept = all(index.get(path, []) in (before.get(path, []), after.get(path, [])) for path in paths)
            found += [] if is_kept else ["the index"]
        return found

    def change_state(self, old: GitState, new: GitState) -> None:
        """Set whatever differs between two states to `new`, and leave the rest. It is safe to do again."""
        for deletes in (True, False):  # Git cannot delete `a` and create `a/b` at once.
            refs = {
                name: target
                for name, target in _find_changed_entries(new.refs, old.refs).items()
                if deletes != bool(target)
            }
            lines = [f"delete {name}\n" if deletes else f"update {name} {target}\n" for name, target in refs.items()]
            self.run("update-ref", "-m", "foundation: restore", "--stdin", stdin=os.fsencode("".join(lines)))
        if new.branch and new.branch != old.branch:
            self.run("symbolic-ref", "-m", "foundation: restore", "HEAD", new.branch)
        elif new.commit and not new.branch and (old.branch, old.commit) != ("", new.commit):
            self.run("update-ref", "--no-deref", "-m", "foundation: restore", "HEAD", new.commit)
        if (old.commit, old.staged) != (new.commit, new.staged):
            self._write_index(_find_changed_entries(self.build_index(new), self.build_index(old)))
        if old.stashes != new.stashes:
            self._write_stashes(new.stashes)

    def build_index(self, state: GitState) -> Index:
        """Return the whole index of a state."""
        return {path: entries for path, entries in (self._read_tree(state.commit) | state.staged).items() if entries}

    def _write_index(self, changed: Index) -> None:
        no_object = "0" * len(self.run("hash-object", "--stdin", stdin=b""))
        lines = [f"0 {no_object}\t{path}" for path in changed]
        lines += [f"{entry}\t{path}" for path, entries in changed.items() for entry in entries]
        marked = {line[2:] for line in self.run("ls-files", "-t", "-z").split("\0") if line.startswith("S ")}
        self.run("update-index", "-z", "--index-info", stdin=encode_paths(lines))
        # Without its mark, a file that a sparse checkout leaves out would count as deleted.
        is_sparse = self.try_run("config", "--bool", "core.sparseCheckout") == "true"
        absent = {path for path in changed if is_sparse and not os.path.lexists(self.folder / path)}
        kept = [path for path, entries in changed.items() if len(entries) == 1 and (path in marked or path in absent)]
        self.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=encode_paths(kept))

    def _write_stashes(self, wanted: list[str]) -> None:
        present = self.read_state().stashes
        while present and present != wanted[-len(present) :]:
            self.run("stash", "drop", "--quiet")
            present = present[1:]
        self.add_stashes(wanted[: len(wanted) - len(present)])

    def add_stashes(self, stashes: list[str]) -> None:
        """Put stashes, the latest first, on top of those that there are."""
        for stash in reversed(stashes):
            commit, _, message = stash.partition(" ")
            self.run("stash", "store", "--quiet", f"--message={message}", commit)


def build_alternates_env(folders: list[Path]) -> dict[str, str]:
    """Return the environment that lets git also read objects from these folders."""
    quoted = (json.dumps(str(folder), ensure_ascii=False) for folder in folders)  # A path may hold a colon.
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": os.pathsep.join(quoted)}


def is_worktree_of(folder: Path, shared: Path) -> bool:
    """Tell whether a folder uses this git folder. A repository that was copied still lists the original's worktrees."""
    own = read_git_pointer(folder / ".git") or resolve_path(folder / ".git")
    return own.is_relative_to(resolve_path(shared)) and folder.is_dir()


def encode_lines(lines: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _split_entries(listing: str) -> Iterator[list[str]]:
    return (line.split("\t", 1) for line in listing.split("\0") if line)


def _find_changed_entries(new: dict[str, Value], old: dict[str, Value]) -> dict[str, Value]:
    """Return the entries of `new` that differ from `old`, with an empty value for each that is gone."""
    gone = {key: value[:0] for key, value in old.items() if key not in new}
    return gone | {key: value for key, value in new.items() if old.get(key) != value}


def describe_ref(name: str) -> str:
    return name.replace("refs/heads/", "branch ", 1).replace("refs/tags/", "tag ", 1)


def describe_changes(old: GitState, new: GitState) -> list[str]:
    """Return a line for each difference between two states."""
    lines = []
    for name, target in sorted(_find_changed_entries(new.refs, old.refs).items()):
        label = describe_ref(name)
        if name in old.refs and target:
            lines.append(f"move {label} from {old.refs[name][:8]} to {target[:8]}")
        else:
            lines.append(f"create {label} at {target[:8]}" if target else f"delete {label} at {old.refs[name][:8]}")
    before, after = (state.branch.removeprefix("refs/heads/") or state.commit[:8] for state in (old, new))
    lines += [f"switch from {before} to {after}"] if before and after and before != after else []
    lines += [f"drop stash {one.partition(' ')[2]}" for one in old.stashes if one not in new.stashes]
    lines += [f"add stash {one.partition(' ')[2]}" for one in new.stashes if one not in old.stashes]
    return lines + (["change what is staged"] if old.staged != new.staged else [])

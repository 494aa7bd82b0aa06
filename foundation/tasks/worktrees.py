"""A task's worktree. It is on no branch, so the person's repository gains no name that they did not give."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from foundation.gate.tasks import Task
from foundation.loop.repositories import EMAIL, NAME, OURS
from foundation.workspace.disk import make_private_folder, remove_tree
from foundation.workspace.errors import Failed, Refused
from foundation.workspace.git import ask_git, git, run_git
from foundation.workspace.paths import quoted, shown
from foundation.workspace.tree import LITTER

_REBUILT = LITTER | {"node_modules", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox"}
_NAMES = {
    f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in (("NAME", NAME), ("EMAIL", EMAIL))
}


class Merge(NamedTuple):
    head: str  # The target's commit.
    work: str  # The tree of all that the worker has, committed or not.
    tree: str  # Both together.
    changed: dict[str, str]  # Each path that the target gains, loses or changes, with git's new mode for it.


def head_of(repository: Path) -> str | None:
    return ask_git(repository, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")


def create(task: Task, base: str | None) -> None:
    make_private_folder(task.scratch)
    if task.target and task.worktree and base:
        remove_tree(task.worktree)  # What a crash left of this very step. No token for it was ever given.
        git(Path(task.target), *OURS, "worktree", "add", "--quiet", "--force", "--detach", str(task.worktree), base)


def tree_of(worktree: Path) -> str:
    """Through an index of our own, so that the worker's stays as it is."""
    with _own_index() as index:
        git(worktree, *OURS, "read-tree", "HEAD", env=index)
        git(worktree, *OURS, "add", "--all", env=index)
        return git(worktree, *OURS, "write-tree", env=index)


def merge_of(task: Task) -> Merge:
    """Worked out among git's objects. No file and no branch changes."""
    worktree, target = Path(task.workplace), Path(str(task.target))
    if not (worktree / ".git").exists() or not (head := head_of(target)):
        message = f"The worktree of task {task.name}, or the repository {shown(target)}, is gone."
        raise Refused(
            message, hint=f"Put it back, or run `foundation task revoke {quoted(task.name)}`.", code="conflict"
        )
    if git(worktree, "ls-files", "--unmerged"):
        raise _conflict(task, "has a merge of its own that is not finished", "finish that")
    work = tree_of(worktree)
    parents = [
        word
        for one in ("HEAD", "MERGE_HEAD")
        if ask_git(worktree, "rev-parse", "-q", "--verify", one)
        for word in ("-p", one)
    ]
    commit = git(worktree, "commit-tree", "--no-gpg-sign", *parents, "-m", task.id, work, env=_NAMES)
    result = run_git(target, ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", head, commit])
    tree, *conflicts = filter(None, result.out.split("\0")) if result.out else [""]
    if result.code == 1 and conflicts:
        problem = f"conflicts with what {shown(target)} has now, in {', '.join(conflicts[:10])}"
        raise _conflict(task, problem, f"run `git merge {head[:12]}` there and settle it")
    if result.code:
        raise Failed(
            f"git could not merge: {result.err.strip()[:300]}", hint="It takes git 2.38 or later.", code="git_failed"
        )
    fields = git(target, "diff-tree", "-r", "-z", "--no-renames", head, tree).split("\0")
    return Merge(
        head, work, tree, {path: about.split()[1] for about, path in zip(fields[::2], fields[1::2], strict=False)}
    )


@contextlib.contextmanager
def files_of(merge: Merge, target: Path) -> Iterator[Path]:
    """The changed files as a checkout of the target would have them, with its line ends and filters."""
    paths = "".join(f"{path}\0" for path, mode in merge.changed.items() if int(mode)).encode()
    with _own_index() as index, tempfile.TemporaryDirectory() as folder:
        git(target, *OURS, "read-tree", merge.tree, env=index)
        git(target, *OURS, "checkout-index", f"--prefix={folder}/", "-z", "--stdin", env=index, stdin=paths)
        yield Path(folder)


def check_out(merge: Merge, target: Path, folder: Path) -> None:
    """A repository of its own with the merged work, and nothing that the worker left lying about."""
    commit = git(target, "commit-tree", "--no-gpg-sign", "-p", merge.head, "-m", "Check", merge.tree, env=_NAMES)
    git(target, *OURS, "clone", "--quiet", "--shared", "--no-checkout", str(target), str(folder))
    git(folder, "remote", "remove", "origin")
    git(folder, *OURS, "checkout", "--quiet", "--detach", commit)


def remove(task: Task, expendable: str) -> bool:
    """Only if it holds the tree `expendable`, and nothing else that cannot be made again."""
    if (worktree := task.worktree) and worktree.exists():
        ignored = git(worktree, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        keepers = [path for path in ignored.split("\0") if path and _REBUILT.isdisjoint(Path(path).parts)]
        if keepers or tree_of(worktree) != expendable:
            return False
        git(Path(str(task.target)), "worktree", "remove", "--force", str(worktree))
    remove_tree(task.scratch)
    return True


def _conflict(task: Task, problem: str, cure: str) -> Refused:
    return Refused(
        f"The work of task {task.name} {problem}. Nothing was merged.",
        hint=f"Its work is as it was, in {shown(task.workplace)}. Have the worker {cure}, then accept again.",
        code="conflict",
    )


@contextlib.contextmanager
def _own_index() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        yield {"GIT_INDEX_FILE": str(Path(folder) / "index")}

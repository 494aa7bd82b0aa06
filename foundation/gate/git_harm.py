"""Destructive git commands that no argv rule can state, as they turn on several arguments or on the repository."""

from pathlib import Path

from foundation.gate.rules import Syntax, has_argument, readings
from foundation.workspace.paths import pointed_at, repository_of

_EVERYTHING = (".", "./", ":/", ":/.", "*", "..")


def git_harm(arguments: tuple[str, ...], syntax: Syntax, folder: Path | None) -> str | None:
    for (action,), rest, _ in readings(arguments, 1, syntax):
        only_index = has_argument(rest, "--staged|-S|--cached") and not has_argument(rest, "--worktree|-W")
        discards = action in ("checkout", "restore") or (action == "rm" and has_argument(rest, "-f|--force"))
        if discards and not only_index and any(word in _EVERYTHING or word == str(folder) for word in rest):
            return "it discards all uncommitted work"
        if action == "push" and has_argument(rest, "--force-with-lease") and _reaches_default_branch(rest, folder):
            return "it rewrites the default branch, which others build on"
    return None


def _reaches_default_branch(rest: tuple[str, ...], folder: Path | None) -> bool:
    remote, *refspecs = [word for word in rest if not word.startswith("-")] or ["origin"]
    current = _branch_in("HEAD", folder)
    targets = {refspec.rpartition(":")[2].removeprefix("refs/heads/") for refspec in refspecs or ["HEAD"]}
    defaults = {"main", "master", _branch_in(f"refs/remotes/{remote}/HEAD", folder).removeprefix(f"{remote}/")}
    return "--all" in rest or any(
        (current if target in ("HEAD", "@") else target) in defaults - {""} for target in targets
    )


def _branch_in(ref: str, folder: Path | None) -> str:
    """Read from git's files, as starting git would cost the guard more than all its other work."""
    try:
        if folder is None or (top := repository_of(folder)) is None:
            return ""
        data = top / ".git"
        if elsewhere := pointed_at(data):
            data = elsewhere.parent.parent if ref != "HEAD" and elsewhere.parent.name == "worktrees" else elsewhere
        return (data / ref).read_text("utf-8").strip().split("/", 2)[2]
    except (OSError, ValueError, IndexError):
        return ""

"""bubblewrap: the system itself keeps a process from writing outside its folders. It can still read, and go online."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from foundation.gate.tasks import Task
from foundation.tasks.brief import archive_file, brief_file
from foundation.tasks.worktrees import CACHE
from foundation.workspace import process
from foundation.workspace.git import git
from foundation.workspace.machine import Machine
from foundation.workspace.paths import find_program, pointed_at, real

_BASE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent")
Mount = tuple[Path, bool]  # With whether it can be written. A later one lies over the earlier ones.


class Sandbox(NamedTuple):
    program: str | None
    why_not: str = ""

    @classmethod
    def here(cls, *, wanted: bool) -> "Sandbox":
        """It is tried, as a system may have it and still not allow it."""
        if not wanted or not (program := find_program("bwrap", Path.home())):
            return cls(None, "bubblewrap is not installed" if wanted else "--no-sandbox was given")
        result = process.run([str(program), *_BASE, "true"], Path.home(), timeout=30)
        return cls(None, f"bubblewrap does not work here: {result.err.strip()}") if result.code else cls(str(program))

    @property
    def summary(self) -> str:
        return "by the operating system (bubblewrap)" if self.program else f"by foundation alone, as {self.why_not}"

    def around(self, argv: Sequence[str], folder: Path, mounts: Sequence[Mount]) -> list[str]:
        if not self.program:
            return list(argv)
        words = [self.program, *_BASE]
        named = [Path.home(), folder, sys.prefix, __file__, find_program(argv[0], folder), *os.get_exec_path(), *argv]
        paths = [Path(one) for one in (*named, *(path for path, _ in mounts)) if one and os.path.exists(one)]
        needed = {*paths, *map(real, paths)}
        # Programs expect to write there, so it gets empty ones, with only what it needs of ours.
        for shared in map(Path, ("/tmp", "/dev/shm")):
            kept = sorted({str(shared / one.relative_to(shared).parts[0]) for one in needed if shared in one.parents})
            words += ["--tmpfs", str(shared), *(word for one in kept for word in ("--ro-bind-try", one, one))]
        for path, is_writable in mounts:
            words += ["--bind-try" if is_writable else "--ro-bind-try", str(real(path)), str(real(path))]
        return [*words, "--chdir", str(folder), "--", *argv]

    def variables(self, scratch: Path) -> dict[str, str]:
        """The home is read-only in there, so tools get another place for their caches."""
        names = ("XDG_CACHE_HOME", "npm_config_cache", "CLAUDE_CODE_TMPDIR")
        return dict.fromkeys(names, str(scratch / CACHE)) if self.program else {}


def mounts_for(task: Task, machine: Machine) -> Iterator[Mount]:
    """Its folders, and what git and foundation itself write on its behalf. Those that are missing are made."""
    memory = [Path(task.root) / "memory" / namespace for namespace in task.limits.writes]
    ours = [machine.state, brief_file(task).parent, archive_file(task).parent, *memory, Path(task.home)]
    for folder in (*ours, *task.folders, task.scratch / CACHE):
        folder.mkdir(0o700 if folder in memory else 0o777, parents=True, exist_ok=True)
    yield from ((folder, True) for folder in ours)
    if task.worktree:
        yield task.worktree, False
    yield from ((folder, True) for folder in task.folders)
    if task.worktree:
        own, common = map(
            Path, git(task.worktree, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir").split("\n")
        )
        yield from [(task.worktree / ".git", False), (common / "objects", True), (common / "worktrees", True)]
        yield from (
            (other, False) for other in (common / "worktrees").iterdir() if not _is_below(other, task) and other != own
        )


def _is_below(admin: Path, task: Task) -> bool:
    return (pointed_at(admin / "gitdir") or admin).is_relative_to(task.home)

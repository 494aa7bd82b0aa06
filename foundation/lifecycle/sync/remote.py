"""One repository's remote: its branch, fetching it, and pushing to it. Nothing here can force."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from foundation.identity.routed_git import RoutedGit
from foundation.loop.session import Session
from foundation.workspace.errors import Failed, Refused
from foundation.workspace.git import ask_git, git, git_in, is_ancestor, remote_of
from foundation.workspace.paths import shown
from foundation.workspace.settings import load_settings

_ANSWER_WAIT = 60


class Overtaken(Failed):
    """Another device pushed between our fetch and our push."""

    default_code = "overtaken"


@dataclass
class Remote:
    folder: Path
    address: str
    session: Session

    @cached_property
    def _git(self) -> RoutedGit:
        root = self.session.root
        return RoutedGit(
            root,
            self.session.machine,
            self.folder if self.folder.is_dir() else root.path,
            profile=load_settings(root).sync.profile,
        )

    @cached_property
    def branch(self) -> str:
        """Ours by name. Two devices may have called their first branch differently, so a remote's only one counts."""
        own = (
            ask_git(self.folder, "symbolic-ref", "--quiet", "HEAD")
            if (self.folder / ".git").exists()
            else "refs/heads/main"
        )
        if own is None:
            raise Refused(
                f"{shown(self.folder)} is on no branch.",
                hint=f"Run `{git_in(self.folder)} switch main`.",
                code="conflict",
            )
        heads = self._heads()
        return next(iter(heads)) if len(heads) == 1 and own.endswith(("/main", "/master")) else own

    def head(self) -> str | None:
        return self._heads().get(self.branch)

    def fetch(self) -> str | None:
        head = self.head()
        if head and ask_git(self.folder, "cat-file", "-e", f"{head}^{{commit}}") is None:
            self._git(
                self.address,
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-recurse-submodules",
                "--",
                self.address,
                self.branch,
            )
        return head

    def push(self, commit: str) -> None:
        try:
            self._git(
                self.address, "push", "--quiet", "--no-follow-tags", "--", self.address, f"{commit}:{self.branch}"
            )
        except Failed as error:
            if any(words in error.message for words in ("fetch first", "non-fast-forward", "cannot lock ref")):
                raise Overtaken(
                    f"Another device has just pushed to {self.address}.", hint="Run `foundation sync` again."
                ) from None
            raise
        head = self.fetch()
        if head is None or not is_ancestor(self.folder, commit, head):
            raise Failed(
                f"{self.address} does not have what was pushed.", hint="Look at that remote.", code="not_verified"
            )
        self.note(head)

    def note(self, head: str) -> None:
        """So that plain git, too, knows what is pushed."""
        names = (ask_git(self.folder, "remote") or "").split()
        if names and remote_of(self.folder) == self.address:
            name = "origin" if "origin" in names else names[0]
            git(self.folder, "update-ref", self.branch.replace("refs/heads", f"refs/remotes/{name}", 1), head)

    def _heads(self) -> dict[str, str]:
        listing = self._git(self.address, "ls-remote", "--heads", "--", self.address, timeout=_ANSWER_WAIT)
        return {name: commit for commit, name in (line.split() for line in listing.splitlines())}

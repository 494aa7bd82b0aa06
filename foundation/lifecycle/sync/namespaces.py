"""Memory's side of a sync.

Each push is one commit on top of the remote's head, made from the files as they are. No commit of ours waits here to be
pushed later, so what was forgotten or made private in the meantime cannot leave in history.
"""

from dataclasses import dataclass

from foundation.lifecycle.sync.remote import Overtaken, Remote
from foundation.loop.session import Session
from foundation.memory.desk import memory_lock, refuse_password
from foundation.memory.entry import Entry, new_id
from foundation.memory.erasing import erase, orphans, scrub, tombstones, vouch_for_orphans, with_derived
from foundation.memory.hiding import put_private_away
from foundation.memory.library import Library, with_library
from foundation.memory.merging import Clash, merge_entries, merge_lines
from foundation.memory.notation import written
from foundation.memory.reach import Reach
from foundation.memory.shelf import ARCHIVE, LEDGER, TOMBSTONES, Shelf
from foundation.workspace.commits import LINK, Tracked, contents_of, differing, files_of
from foundation.workspace.disk import make_private_folder, replace_file
from foundation.workspace.errors import Refused
from foundation.workspace.git import (
    OUR_SETTINGS,
    ask_git,
    git,
    git_in,
    head_of,
    listing,
    own_index,
    signed_by,
    uncommitted,
)
from foundation.workspace.merge import Side
from foundation.workspace.paths import quoted, shown
from foundation.workspace.secret_shapes import refuse_secret
from foundation.workspace.text import as_text, decode

CONFLICTS = f"{ARCHIVE}conflicts.md"

_TRIES = 3


def _is_synced(name: str) -> bool:
    is_hidden = any(part.startswith(".") for part in name.split("/")) or name.lower().startswith("private/")
    return name in (TOMBSTONES, LEDGER) or (name.endswith((".md", ".markdown")) and not is_hidden)


@dataclass
class NamespaceSync:
    shelf: Shelf
    remote: Remote
    is_trusted: bool
    keep: Side | None
    reach: Reach
    session: Session

    def is_needed(self) -> bool:
        """Refuses what may not leave."""
        folder = self.shelf.folder
        self._refuse_what_may_not_leave(self._own_names() if not self.is_trusted else [])
        if not (folder / ".git").exists():
            return True
        edited, head = list(filter(_is_synced, uncommitted(folder, "--ignored=traditional"))), head_of(folder)
        self._refuse_what_may_not_leave(edited)
        return self._reads_differently(edited, head) or self.remote.head() != head

    def run(self) -> None:
        self._start_repository()
        for tries_left in reversed(range(_TRIES)):
            theirs = self.remote.fetch()
            with memory_lock(self.session.machine):
                with_library(self.reach, self.session.door, lambda library, theirs=theirs: self._take(theirs, library))  # type: ignore[misc]
                commit = self._commit(theirs)
            try:
                if commit and commit != theirs:
                    self.remote.push(commit)
                    self._move_to(commit)
                return
            except Overtaken:
                if not tries_left:
                    raise

    def _start_repository(self) -> None:
        folder = self.shelf.folder
        make_private_folder(folder)
        if not (folder / ".git").exists():
            git(folder, "init", "--quiet", "--initial-branch=main")
            git(folder, "remote", "add", "origin", "--", self.remote.address)
        exclude = folder / ".git/info/exclude"  # For the person's own `git add --all`.
        if (folder / ".git").is_dir() and b"/private/" not in (
            old := exclude.read_bytes() if exclude.exists() else b""
        ):
            exclude.parent.mkdir(exist_ok=True)
            replace_file(exclude, old + b"\n/private/\n")

    def _take(self, theirs: str | None, library: Library) -> None:
        """Nothing is written unless every file merges. After a crash part-way, merging again gives the same."""
        put_private_away(self.shelf, library)
        vouch_for_orphans(library)
        folder, head = self.shelf.folder, head_of(self.shelf.folder)
        if theirs is None or theirs == head:
            return
        base, new = files_of(folder, head and ask_git(folder, "merge-base", head, theirs)), files_of(folder, theirs)
        names = [
            name for name in differing(base, new) if _is_synced(name) and new.get(name, Tracked("", "")).mode != LINK
        ]
        old_texts, new_texts = (
            {
                name: decode(data, f"{self.remote.address}: {name}")
                for name, data in contents_of(folder, files, names).items()
            }
            for files in (base, new)
        )
        known = tombstones(self.shelf).keys()
        news = {line.split()[0] for line in new_texts.get(TOMBSTONES, "").splitlines() if line.strip()} - known
        merged: dict[str, str] = {}
        clashes: list[tuple[str, Clash]] = []
        for name in names:
            texts = (old_texts.get(name, ""), self.shelf.text(name), new_texts.get(name, ""))
            if name in (TOMBSTONES, LEDGER):
                merged[name] = merge_lines(*texts[1:])
            elif texts[0] == texts[1] and not any(own in texts[2] for own in known):
                merged[name] = texts[2]
            else:
                merged[name], found = merge_entries(texts, self.shelf.defaults(name), known | news, self.keep)
                clashes += [(name, clash) for clash in found]
        losers = self._losers(clashes)
        # What was derived here from an entry that was forgotten there goes first, while it can still be traced.
        doomed = with_derived(news, library, duplicates_too=False)
        for name, text in ({CONFLICTS: self.shelf.text(CONFLICTS)} | merged if losers else merged).items():
            self.shelf.replace(name, text + "".join(map(written, losers)) * (name == CONFLICTS))
        erase(doomed, library)
        library.forget_freshness()
        erase(orphaned := orphans(library), library)
        scrub({one.shelf for one in (*doomed, *orphaned)}, library)
        put_private_away(self.shelf, library)
        self._move_to(theirs)

    def _losers(self, clashes: list[tuple[str, Clash]]) -> list[Entry]:
        """The error names ids alone, as it goes into the log."""
        if clashes and self.keep is None:
            name, (mine, theirs) = clashes[0]
            sides = " and ".join(
                f"{entry.id if entry else 'a deletion'} {where}" for entry, where in ((mine, "here"), (theirs, "there"))
            )
            look = f"`{git_in(self.shelf.folder)} show {str(self.remote.head())[:12]}:{quoted(name)}`"
            hint = (
                f"{look} shows the other side. Settle it with --keep mine or --keep theirs; what gives way is archived."
            )
            raise Refused(
                f"Both devices changed {self.shelf.namespace}/{name}: {sides}. Both sides are kept as they are.",
                hint=hint,
                code="conflict",
            )
        pairs = [clash[::-1] if self.keep == "theirs" else clash for _, clash in clashes]
        return [
            loser._replace(id=new_id(loser.id, loser.text), pinned=False, origins=(winner.id,) if winner else ())
            for winner, loser in pairs
            if loser
        ]

    def _commit(self, theirs: str | None) -> str | None:
        folder, names, before = self.shelf.folder, self._own_names(), files_of(self.shelf.folder, theirs)
        if not (names or theirs):
            return None
        with own_index() as index:
            self._git("read-tree", *([theirs] if theirs else ["--empty"]), env=index)
            gone = [
                name
                for name in before
                if name not in names and (_is_synced(name) or name.lower().startswith("private/"))
            ]
            for option, listed in (("--force-remove", gone), ("--add", names)):
                self._git("update-index", option, "-z", "--stdin", env=index, stdin=listing(listed))
            tree = self._git("write-tree", env=index)
        if not self._reads_differently(changed := differing(before, files_of(folder, tree)), theirs):
            return theirs
        self._refuse_what_may_not_leave(changed)
        return self._git(
            "commit-tree", "--no-gpg-sign", "-m", "Sync", *(("-p", theirs) if theirs else ()), tree, env=signed_by()
        )

    def _reads_differently(self, names: list[str], commit: str | None) -> bool:
        """Each device keeps a file's encoding and line ends as they are there, so those are no change."""
        there = contents_of(self.shelf.folder, files_of(self.shelf.folder, commit), names) if names else {}
        return any(
            name not in there or not _is_synced(name) or as_text(there[name]) != self.shelf.text(name) for name in names
        )

    def _move_to(self, commit: str) -> None:
        """The files stay as they are. A commit that the person made by hand is in them, and in the reflog."""
        self._git("update-ref", "-m", "foundation: sync", "HEAD", commit, env=signed_by())
        self._git("read-tree", "--reset", commit)
        self.remote.note(commit)

    def _refuse_what_may_not_leave(self, names: list[str]) -> None:
        for name in [name for name in names if name.endswith((".md", ".markdown"))]:
            file, entries = shown(self.shelf.folder / name), list(self.shelf.entries(name))
            refuse_secret(self.shelf.text(name), file)
            for entry in [entry for entry in entries if entry.privacy != "private"]:
                refuse_password(entry.full_text, f"entry {entry.id} in {file}")
            if not self.is_trusted and any(entry.privacy == "personal" for entry in entries):
                cure = (
                    f"`foundation memory remote {quoted(self.shelf.namespace)} {quoted(self.remote.address)} --trusted`"
                )
                message = (
                    f"{self.shelf.namespace}/{name} has entries that are not public, and {self.remote.address} is "
                    "not trusted."
                )
                raise Refused(message, hint=f"If only you can read that remote, run {cure}.", code="untrusted")

    def _own_names(self) -> list[str]:
        return sorted([*self.shelf.stamps(), *filter(self.shelf.stamp, (TOMBSTONES, LEDGER))])

    def _git(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes | None = None) -> str:
        return git(self.shelf.folder, *OUR_SETTINGS, "-c", "core.autocrlf=input", *arguments, env=env, stdin=stdin)

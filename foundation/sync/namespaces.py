"""Syncs one namespace of memory with its remote.

Each push is one commit on top of the remote's head, made from the files as they are. No commit waits here to be pushed
later, so what was forgotten or made private in the meantime cannot leave in history. What had been pushed before is
then purged from the history.
"""

from dataclasses import dataclass, field
from functools import partial

from foundation.engine.session import Session
from foundation.formats.merge import Side
from foundation.memory.access import MemoryScope
from foundation.memory.entry import list_entry_ids
from foundation.memory.erase import protect_orphans
from foundation.memory.make_private import (
    list_private_ids,
    move_private_entries,
    read_made_private,
    record_made_private,
)
from foundation.memory.search.open_indexes import OpenIndexes, run_in_scope
from foundation.memory.store import LEDGER, MARKDOWN, SESSIONS, TOMBSTONES, MemoryStore
from foundation.memory.validation import refuse_password
from foundation.memory.write import lock_memory
from foundation.sync.history import PLACEHOLDERS, History
from foundation.sync.incoming import Incoming, is_synced
from foundation.sync.purge import Purge, is_purge_due, list_withdrawn_ids
from foundation.sync.remote import PushRejected, Remote
from foundation.system.disk import make_private_folder, replace_file
from foundation.system.errors import Failed, Refused
from foundation.system.git import (
    OUR_SETTINGS,
    build_author_env,
    encode_paths,
    git,
    list_uncommitted,
    read_head_commit,
    use_temporary_index,
)
from foundation.system.paths import display_path, quote_word
from foundation.system.secret_scan import refuse_secret
from foundation.system.text import try_decode
from foundation.workspace.clone import list_changed_files, list_commit_files, read_commit_files
from foundation.workspace.machine import acquire_lock, create_file_lock

_TRIES = 3


@dataclass
class NamespaceSync:
    """Merges, pushes and purges the repository of one namespace."""

    store: MemoryStore
    remote: Remote
    is_trusted: bool
    keep: Side | None
    scope: MemoryScope
    session: Session
    kept_edits: set[str] = field(default_factory=set)  # The edits of withdrawn entries that it has made private.

    def is_needed(self) -> bool:
        """Tell whether there is anything to merge, push or purge. Raise if a file must not be sent."""
        folder = self.store.folder
        self._require_sendable(self._list_synced_files() if not self.is_trusted else [])
        if not (folder / ".git").exists():
            return True
        head = read_head_commit(folder)
        self._require_sendable(self._list_edited_files())
        if self.has_local_changes() or self.remote.read_head() != head:
            return True
        private = run_in_scope(self.scope, self.session.frontend, partial(list_private_ids, self.store))
        return head is not None and is_purge_due(self.store, self.remote, private)

    def has_local_changes(self) -> bool:
        return self._has_changed_text(self._list_edited_files(), read_head_commit(self.store.folder))

    def _list_edited_files(self) -> list[str]:
        return list(filter(self._is_sent, list_uncommitted(self.store.folder, "--ignored=traditional")))

    def _is_sent(self, name: str) -> bool:
        """Tell whether this device sends a file. Sessions' records stay here unless the person says otherwise."""
        return is_synced(name) and (not name.startswith(SESSIONS) or self.scope.config.get_settings()["syncs_sessions"])

    def run(self) -> None:
        """Sync the namespace, starting again if another device pushes at the same time."""
        # A purge deletes the objects that no ref reaches, such as those that another sync has just fetched.
        with acquire_lock(create_file_lock(self.session.machine.state / "sync.lock")):
            self._init_repository()
            history = History(self.store)
            for tries_left in reversed(range(_TRIES)):
                try:
                    self._sync_once(history)
                    return
                except Failed as error:
                    # Another device's purge just after our push makes that push look as if it had not arrived.
                    if not (tries_left and (isinstance(error, PushRejected) or error.code == "not_verified")):
                        raise

    def _sync_once(self, history: History) -> None:
        """Fetch, merge, commit, push, and purge the history."""
        refs = self.remote.fetch_all()
        theirs = refs.get(self.remote.branch)
        with lock_memory(self.session.machine):
            private = run_in_scope(self.scope, self.session.frontend, partial(self._merge_remote, theirs))
            if private:
                # Only the ids that have been in git are published, so the remote learns nothing of the others.
                self._record_made_private(private & history.find_ids(refs.values(), "--all", "--reflog"))
            commit, withdrawn = self._commit(theirs), list_withdrawn_ids(self.store)
        if commit and commit != theirs:
            self.remote.push(commit)
            self._move_head(commit)
        if commit and (withdrawn or private):
            Purge(history, self.remote, commit, withdrawn, private).run()

    def _record_made_private(self, ids: set[str]) -> None:
        """Add these ids to the ledger as made private, except those that a shared entry still has."""
        if new := ids - read_made_private(self.store):
            # A line that was typed in both places is still shared on purpose.
            entries = (entry for name in self.store.list_stamps() for entry in self.store.read_entries(name))
            shared = {own for entry in entries for own in list_entry_ids(entry, self.store.namespace)}
            record_made_private(self.store, new - shared)

    def _init_repository(self) -> None:
        """Create the repository if it is missing, and make git ignore the private folder and the sessions."""
        folder = self.store.folder
        make_private_folder(folder)
        if not (folder / ".git").exists():
            git(folder, "init", "--quiet", "--initial-branch=main")
            git(folder, "remote", "add", "origin", "--", self.remote.address)
        exclude = folder / ".git/info/exclude"  # For the person's own `git add --all`.
        old = exclude.read_bytes() if exclude.exists() else b""
        if (folder / ".git").is_dir() and (new := [line for line in (b"/private/", b"/sessions/") if line not in old]):
            exclude.parent.mkdir(exist_ok=True)
            replace_file(exclude, b"\n".join([old, *new, b""]))

    def _merge_remote(self, theirs: str | None, indexes: OpenIndexes) -> set[str]:
        """Merge the remote's head into the files, and return the ids of the private entries."""
        protect_orphans(indexes)
        move_private_entries(self.store, indexes)
        if theirs and theirs != read_head_commit(self.store.folder):
            Incoming(self.store, theirs, self.remote.address, self.keep, indexes, self.kept_edits).apply()
            self._move_head(theirs)
        return list_private_ids(self.store, indexes)

    def _commit(self, theirs: str | None) -> str | None:
        """Commit the files on top of `theirs` without moving a ref. Return `theirs` if nothing differs."""
        folder = self.store.folder
        names, before = self._list_synced_files(), list_commit_files(folder, theirs)
        if not (names or theirs):
            return None
        with use_temporary_index() as index:
            self._run_git("read-tree", *([theirs] if theirs else ["--empty"]), env=index)
            absent = [name for name in before if name not in names]
            gone = [name for name in absent if self._is_sent(name) or name.lower().startswith("private/")]
            for option, listed in (("--force-remove", gone), ("--add", names)):
                self._run_git("update-index", option, "-z", "--stdin", env=index, stdin=encode_paths(listed))
            changed = list_changed_files(before, list_commit_files(folder, self._run_git("write-tree", env=index)))
            if not self._has_changed_text(changed, theirs):
                return theirs
            self._add_placeholders(index)
            tree = self._run_git("write-tree", env=index)
        self._require_sendable(changed)
        parents = ("-p", theirs) if theirs else ()
        return self._run_git("commit-tree", "--no-gpg-sign", "-m", "Sync", *parents, tree, env=build_author_env())

    def _add_placeholders(self, index: dict[str, str]) -> None:
        """Stage the file that has a placeholder for each entry that was made private."""
        ids = sorted(read_made_private(self.store))
        if text := "".join(f"- {own} was made private. <!-- id={own} privacy=private -->\n" for own in ids):
            blob = self._run_git("hash-object", "-w", "--stdin", stdin=text.encode())
            self._run_git("update-index", "--add", "--cacheinfo", "100644", blob, PLACEHOLDERS, env=index)

    def _has_changed_text(self, names: list[str], commit: str | None) -> bool:
        """Tell whether any of these files differs from a commit. Encoding and line ends are each device's own."""
        folder = self.store.folder
        there = read_commit_files(folder, list_commit_files(folder, commit), names) if names else {}
        texts = {name: try_decode(data) for name, data in there.items() if is_synced(name)}
        return any(name not in texts or texts[name] != self.store.read_text(name) for name in names)

    def _move_head(self, commit: str) -> None:
        """Point HEAD and the index at a commit. The files stay as they are, with what was committed by hand."""
        self._run_git("update-ref", "-m", "foundation: sync", "HEAD", commit, env=build_author_env())
        self._run_git("read-tree", "--reset", commit)
        self.remote.update_tracking_ref(commit)

    def _require_sendable(self, names: list[str]) -> None:
        """Raise if one of these files holds a secret, or holds a personal entry and the remote is not trusted."""
        for name in [name for name in names if name.endswith(MARKDOWN)]:
            file, entries = display_path(self.store.folder / name), list(self.store.read_entries(name))
            refuse_secret(self.store.read_text(name), file)
            for entry in [entry for entry in entries if entry.privacy != "private"]:
                refuse_password(entry.full_text, f"entry {entry.id} in {file}")
            if not self.is_trusted and any(entry.privacy == "personal" for entry in entries):
                namespace, address = self.store.namespace, self.remote.address
                command = f"`foundation memory remote {quote_word(namespace)} {quote_word(address)} --trusted`"
                message = f"{namespace}/{name} has entries that are not public, and {address} is not trusted."
                raise Refused(message, hint=f"If only you can read that remote, run {command}.", code="untrusted")

    def _list_synced_files(self) -> list[str]:
        return sorted(
            [*filter(self._is_sent, self.store.list_stamps()), *filter(self.store.read_stamp, (TOMBSTONES, LEDGER))]
        )

    def _run_git(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes | None = None) -> str:
        return git(self.store.folder, *OUR_SETTINGS, "-c", "core.autocrlf=input", *arguments, env=env, stdin=stdin)

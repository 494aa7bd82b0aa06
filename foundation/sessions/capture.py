"""Adds to a session's record what its transcript has gained. The hook for a turn's end and the import both do this.

As it reads the transcript and not the hooks' events, a turn that a hook missed is caught up.
"""

import json
import os
import zlib
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from foundation.memory.access import PERSONAL
from foundation.memory.entry import Entry
from foundation.memory.erase import read_all_tombstones
from foundation.memory.given import read_given
from foundation.memory.privacy import find_marks
from foundation.memory.search.index import Index
from foundation.memory.search.open_indexes import OpenIndexes
from foundation.memory.store import MemoryStore
from foundation.memory.write import lock_memory, to_local_day
from foundation.sessions import record
from foundation.sessions.places import describe_place
from foundation.sessions.transcripts import read_turns
from foundation.sessions.turns import BEFORE_ANY_PROMPT, Transcript, Turn
from foundation.system.json_types import Json
from foundation.system.paths import resolve_path
from foundation.workspace.cache import read_cache, write_cache
from foundation.workspace.checkpoint_texts import erase_checkpoint_texts

_BATCH = 200  # Turns. The cursor is saved after each batch, and other writers get the lock in between.


class Recorder:
    """Writes records through a set of open indexes."""

    def __init__(self, indexes: OpenIndexes) -> None:
        self.indexes, self.scope, self.config = indexes, indexes.scope, indexes.scope.config
        self.written: set[tuple[MemoryStore, str, str]] = set()  # The store, the file and the id of each last entry.

    @cached_property
    def _forgotten(self) -> set[str]:
        # Of every namespace, as a folder may have joined a project since its session was forgotten.
        return {own for tombstones in read_all_tombstones(self.scope.root.memory).values() for own in tombstones}

    def choose_namespace(self, start: str, folder: str = "") -> str | None:
        """Return where a turn is recorded: in its session's project, or else its folder's. None is nowhere."""
        places = [resolve_path(one) for one in (start, folder) if one]
        project = next(filter(None, (self.config.locate(place).project for place in places)), None)
        is_a_workers = any(place.is_relative_to(self.scope.machine.tasks) for place in places)
        return (project or PERSONAL) if self.config.records_sessions(project) and not is_a_workers else None

    def is_current(self, transcript: Transcript) -> bool:
        """Tell whether all that a transcript holds has been read, or need not be."""
        is_forgotten = record.make_session_id(transcript.session) in self._forgotten
        return is_forgotten or read_cache(self._get_progress_file(transcript)).get("version") == transcript.version

    def capture(self, transcript: Transcript, last_reply: str = "") -> int:
        """Record the turns since the last call, and return how many entries that added."""
        if record.make_session_id(transcript.session) in self._forgotten:
            return 0
        progress: Json
        progress, added = {"cursor": {}, "inherited": [0, 0]} | read_cache(self._get_progress_file(transcript)), 0
        for turns, is_last in _make_batches(read_turns(transcript, progress["cursor"])):
            if turns and is_last and last_reply:  # The host may not have written it down yet.
                turns[-1].reply = last_reply
            added += self._add_turns(turns, transcript, progress)
            progress["version"] = transcript.version if is_last else None
            write_cache(self._get_progress_file(transcript), json.dumps(progress))
        return added

    def _add_turns(self, turns: list[Turn], transcript: Transcript, progress: Json) -> int:
        by_store: dict[MemoryStore, list[Entry]] = {}
        latest = None
        for turn in turns:
            # Later replies may repeat what a private prompt said, so the session stays private from there on.
            progress["is_private"] = progress.get("is_private") or bool(find_marks(turn.prompt))
            is_private = progress["is_private"] or self.config.is_local_host(transcript.host)
            if not (namespace := self.choose_namespace(transcript.folder, turn.folder)):
                continue
            store = self.scope.get_store(namespace)
            if self._is_copied(turn, transcript, store):
                progress["inherited"] = [turn.input_tokens, turn.output_tokens]
                continue
            turn.input_tokens -= progress["inherited"][0]
            turn.output_tokens -= progress["inherited"][1]
            latest = store.choose_by_privacy("private" if is_private else "personal"), turn
            place = describe_place(transcript.folder) if namespace == PERSONAL else ""
            entries = list(record.build_entries(turn, transcript, place, is_private=is_private))
            if record.asks_to_forget(turn):
                erase_checkpoint_texts(self.scope.machine, [entry.text for entry in entries])
                continue
            for entry in self._link_quotations(entries, transcript.session):
                by_store.setdefault(store.choose_by_privacy(entry.privacy), []).append(entry)
        if not latest:
            return 0
        with lock_memory(self.scope.machine):
            added = sum(self._append(self.indexes.open(store), new, transcript) for store, new in by_store.items())
            if file := record.find_record(latest[0], transcript.host, transcript.session):
                _update_tokens(self.indexes.open(latest[0]), file, latest[1])
        return added

    def _is_copied(self, turn: Turn, transcript: Transcript, store: MemoryStore) -> bool:
        """Tell whether a turn is another session's, as a fork begins with a copy of its parent or of that one's end."""
        own = record.make_prompt_id(turn, transcript.host)
        others = [one for one in self._find([own], [store]) if one.more.get("session") != transcript.session]
        return turn.key == BEFORE_ANY_PROMPT or bool(others)

    def _link_quotations(self, entries: list[Entry], session: str) -> Iterator[Entry]:
        """Yield the entries, with each reply derived from the recalled entries that it quotes."""
        ids = read_given(session, self.scope)
        given = (
            self._find(ids, [store for store in self.scope.list_all_stores() if store.role == "shared"]) if ids else []
        )
        for entry in entries:
            quoted = record.find_quoted(entry, given) if entry.more["role"] == record.REPLY else ()
            yield entry._replace(origins=quoted)

    def _find(self, ids: Collection[str], stores: list[MemoryStore]) -> list[Entry]:
        """Return the entries with these ids, from the stores and their private parts."""
        existing = [one for store in stores for one in (store, store.private) if one.folder.is_dir()]
        return [one.entry for store in existing for one in self.indexes.open(store).find_by("id", ids)]

    def _append(self, index: Index, entries: list[Entry], transcript: Transcript) -> int:
        """Append the entries that the namespace neither has nor has forgotten."""
        host, session = transcript.host, transcript.session
        file = record.find_record(index.store, host, session)
        file = file or record.name_record(host, session, to_local_day(entries[0].at, self.scope))
        index.refresh([file])
        shared = self.scope.get_store(index.store.namespace)
        known = {entry.id for entry in self._find([entry.id for entry in entries], [shared])}
        by_id = {entry.id: entry for entry in entries if entry.id not in known and entry.id not in self._forgotten}
        if by_id:
            index.append(file, list(by_id.values()))
            self.written.add((index.store, file, next(reversed(by_id))))
        return len(by_id)

    def _get_progress_file(self, transcript: Transcript) -> Path:
        """Return the file that says how far a transcript has been read. It holds no text."""
        name = record.name_record(
            transcript.host, transcript.session, f"{zlib.crc32(os.fsencode(self.scope.root.path)):x}"
        )
        return self.scope.machine.state / "transcripts" / Path(name).with_suffix(".json").name


def _make_batches(turns: Iterator[Turn]) -> Iterator[tuple[list[Turn], bool]]:
    """Yield the turns in batches, each with whether it is the last. Reading ahead would move the cursor."""
    batch, size = [], 0
    for turn in turns:
        batch.append(turn)
        size += len(turn.prompt) + len(turn.reply) + sum(len(call.text) for call in turn.commands)
        if len(batch) >= _BATCH or size > 10_000_000:
            yield batch, False
            batch, size = [], 0
    yield batch, True


def _update_tokens(index: Index, file: str, turn: Turn) -> None:
    """Put the session's tokens into the record's last entry, if they have grown without a new entry."""
    found = index.select("file = ? AND more LIKE '%\"role\"%' ORDER BY position DESC LIMIT 1", file)
    if found and (last := found[0].entry).read_number("input", 0) < turn.input_tokens:
        updated = last._replace(more={**last.more, **record.describe_tokens(turn)})
        index.store.rewrite(file, lambda entry: updated if entry.id == last.id else entry)
        index.refresh([file])

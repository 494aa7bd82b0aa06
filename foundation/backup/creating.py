"""`backup create`: one snapshot, streamed to every target at once."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from foundation.backup import health, streams
from foundation.backup.cipher import encrypted
from foundation.backup.copies import Site, failure_of, settled, visit
from foundation.backup.keys import Key, own_key
from foundation.backup.naming import SEAL, Name, retained
from foundation.backup.snapshot import Snapshot, Unsteady, snapshot_of
from foundation.backup.stores import MEGABYTE
from foundation.backup.streams import Channel, ahead, in_background
from foundation.loop.plan import Plan
from foundation.loop.session import Door, Session
from foundation.loop.step import Check, Verdict
from foundation.loop.work import Work
from foundation.memory.desk import memory_lock
from foundation.memory.hiding import put_private_away
from foundation.memory.library import Library, with_library
from foundation.memory.reach import Reach
from foundation.workspace.errors import Failed, FoundationError, Invalid, explain
from foundation.workspace.machine import Machine, file_lock, held
from foundation.workspace.plain import Json
from foundation.workspace.settings import BackupSettings, load_settings
from foundation.workspace.text import counted

_TRIES = 3


def declared_backup(session: Session) -> BackupSettings:
    settings = load_settings(session.root).backup
    if not settings.targets:
        hint = "Run `foundation backup init`, then `foundation backup target add NAME PLACE`."
        raise Invalid("No backup target is declared.", hint=hint, code="not_found")
    return settings


def backup_lock(machine: Machine) -> contextlib.AbstractContextManager[None]:
    return held(file_lock(machine.state / "backup.lock"))


@dataclass(frozen=True)
class CreateBackup:
    name: ClassVar[str] = "backup create"

    def plan(self, session: Session) -> Plan:
        settings = declared_backup(session)
        run = _Run(session, settings, own_key(settings, session))
        session.report("Observe", f"the key is at hand, and {counted(len(settings.targets), 'target')} declared")
        step = Work(
            f"write an encrypted snapshot to {', '.join(settings.targets)}, and prune what each no longer keeps",
            {"backup": settings.model_dump(mode="json")},
            "It stays until its target's retention removes it.",
            run.back_up,
            run.results,
        )
        check = Check({"summary": "read each copy back, and decrypt it", "expect": "it is whole"}, run.verdict)
        return Plan(
            self.name,
            "Back up the root",
            session.root.path,
            [step],
            session.scope(session.root.path),
            [check],
            confirm=False,
        )


@dataclass
class _Run:
    session: Session
    settings: BackupSettings
    key: Key
    results: Json = field(default_factory=dict)
    good: dict[str, Json] = field(default_factory=dict)
    troubles: dict[str, FoundationError] = field(default_factory=dict)

    def back_up(self) -> None:
        root, machine = self.session.root, self.session.machine
        name = Name.new(self.key.recipient, root)
        with backup_lock(machine):
            sites, self.troubles = visit(self.settings.targets, root)
            try:
                self._put_private_away()
                self._write(sites, name)
            except (FoundationError, OSError) as error:  # The root itself cannot be read, which fails every target.
                self.troubles |= {site.name: explain(error) for site in sites if site.name not in self.good}
        for label, target in self.settings.targets.items():
            news = {"snapshot": name.id, "at": name.at} if label in self.good else {}
            health.note(
                root, machine, target, **news, error=self.troubles[label].message if label in self.troubles else None
            )
        failed = [
            {"target": label, "status": "failed", "error": error.describe()}
            for label, error in self.troubles.items()
            if label not in self.good
        ]
        self.results |= {"snapshot": name.id, "copies": [*self.good.values(), *failed]}
        if self.troubles:
            raise failure_of(
                self.troubles,
                f"The snapshot is good at {', '.join(self.good)}." if self.good else "Earlier snapshots are untouched.",
            )

    def verdict(self) -> Verdict:
        return Verdict(
            self.good.keys() == self.settings.targets.keys(),
            f"{self.results['snapshot']} was read back and decrypted from {', '.join(self.good)}",
        )

    def _put_private_away(self) -> None:
        """What was derived from an entry that is marked private by hand does not bear the mark itself."""
        root, machine = self.session.root, self.session.machine
        reach = Reach(root, machine, root.path, None)

        def work(library: Library) -> None:
            for shelf in [shelf for shelf in reach.every_shelf() if shelf.role == "shared"]:
                put_private_away(shelf, library)

        with memory_lock(machine):
            with_library(reach, Door(), work)

    def _write(self, sites: list[Site], name: Name) -> None:
        for tries_left in reversed(range(_TRIES)) if sites else ():
            try:
                with snapshot_of(self.session.root, self.session.machine, name.id) as snapshot:
                    for is_full in (False, True):
                        takers = [site for site in sites if is_full == (site.target.trusted and snapshot.has_private)]
                        self._stream(
                            snapshot,
                            name._replace(is_full=is_full),
                            [site for site in takers if site.name not in self.good],
                        )
                self.results["left_out"] = sorted(snapshot.left_out)
                if snapshot.has_private:
                    self._say_where_private_is_not()
                return
            except Unsteady:
                if not tries_left:
                    raise

    def _say_where_private_is_not(self) -> None:
        if lacking := [
            name for name, target in self.settings.targets.items() if name in self.good and not target.trusted
        ]:
            self.results["without_private"] = lacking
            said = (
                f"Private entries were left out of {', '.join(lacking)}: only a target added with --trusted gets them."
            )
            self.session.door.notice(said + " No target got them this time." * (len(lacking) == len(self.good)))

    def _stream(self, snapshot: Snapshot, name: Name, sites: list[Site]) -> None:
        if not sites:
            return
        sent, size, channels = 0, snapshot.size() // MEGABYTE + 1, {site.name: Channel() for site in sites}
        futures = {site.name: in_background(partial(self._take, site, name, channels[site.name])) for site in sites}
        try:
            for chunk in encrypted(ahead(snapshot.chunks(with_private=name.is_full)), self.key):
                if not sum(channel.give(chunk, streams.STALL) for channel in channels.values()):
                    break
                sent += len(chunk)
                self.session.door.progress("Backing up, in MB", min(sent // MEGABYTE, size - 1), size)
        except BaseException:
            for channel in channels.values():
                channel.give(Failed("The snapshot broke off.", hint=""), 5)
            wait(futures.values(), 5)
            raise
        ended = [futures[label] for label, channel in channels.items() if channel.give(None, streams.STALL)]
        wait(futures.values(), 0.2)  # One that has just failed says why.
        for read in _while_waiting(ended, sites):
            self.session.door.progress("Reading back, in MB", min(read // MEGABYTE, size - 1), size)
        self.session.door.progress("", 1, 1)
        settled(futures, self.troubles)

    def _take(self, site: Site, name: Name, channel: Channel) -> None:
        try:
            for file in [
                file for file in site.files if file.endswith(".partial") and f"-{name.key}{name.device}" in file
            ]:
                site.store.delete(file)  # What a crash left.
            site.put_new(name.file, channel, self.key)
        finally:
            channel.is_abandoned = True
        self.good[site.name] = {
            "target": site.name,
            "status": "verified",
            "file": name.file,
            "bytes": site.tally.size,
            "sha256": site.tally.sha256,
        }
        self.good[site.name]["pruned"] = _prune(site, name)


def _while_waiting(futures: list[Future[None]], sites: list[Site]) -> Iterator[int]:
    """How many bytes have been read back, until all have ended or none gets any further."""
    read, idle = -1, 0.0
    while wait(futures, 0.2).not_done and idle < 10 * streams.STALL:
        read, before = sum(site.tally.size for site in sites), read
        idle = idle + 0.2 if read == before else 0
        yield read // len(sites)


def _prune(site: Site, latest: Name) -> list[str]:
    """Only right after `latest` was read back here, and never that one: so a good snapshot always stays."""
    own = [name for name in site.snapshots if (name.key, name.device) == (latest.key, latest.device)]
    kept = retained((name for name in own if name.file + SEAL in site.files), site.target) | {latest.id}
    for name in (pruned := [name for name in own if name.id not in kept]):
        site.remove(name.file)
    return [name.id for name in pruned]

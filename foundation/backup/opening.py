"""Opens a snapshot for `restore`, with nothing but its target and the key."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from foundation.backup.archive import AUDIT_LOG, MANIFEST, OURS, Escaping, Member, manifest_in, unpacked
from foundation.backup.cipher import Damaged, decrypted
from foundation.backup.copies import Site
from foundation.backup.forgotten import Forgotten, forgotten_since, leave_out
from foundation.backup.keys import PROMPT, Key, key_at, own_key, secret_at
from foundation.backup.naming import SEAL, key_tag
from foundation.backup.stores import MEGABYTE, S3, Bucket, Folder, Store, pour
from foundation.loop.audit import AuditLog
from foundation.loop.session import Session
from foundation.projects.model import ENTRY_FILES
from foundation.workspace import s3
from foundation.workspace.disk import BINARY, PRIVATE_FOLDER
from foundation.workspace.errors import Failed, FoundationError, Invalid, Refused
from foundation.workspace.paths import absolute, real
from foundation.workspace.root import Root
from foundation.workspace.settings import Target, load_settings


def is_target(source: str, session: Session) -> bool:
    path = absolute(source, session.folder)
    return (
        source.startswith(S3)
        or (path.is_file() and path.suffix == ".age")
        or (path.is_dir() and any(path.glob("*.tar.age")))
    )


@dataclass
class Opened:
    """A snapshot that was chosen, and what is known to have been forgotten since."""

    site: Site
    file: str
    key: Key
    session: Session
    sha256: str = ""
    forgotten: Forgotten = field(default_factory=dict)
    _start: bytes = b""

    def preview(self, folder: Path) -> None:
        """Checks all of it, and unpacks the little that planning needs."""
        seal = self.site.seal_of(self.file)
        try:
            self._unpack(folder, lambda name: name if _is_for_planning(name) else None, "Checking the snapshot")
        except Damaged as error:
            raise self._damage(error.message) from None
        except Refused as error:
            # A flipped byte in the header looks like another key.
            if error.code == "wrong_key" and seal not in (None, self.site.sha256(self.file)):
                raise self._damage("The snapshot is damaged.") from None
            raise
        self.sha256, self._start = self.site.tally.sha256, self.site.tally.start
        if seal not in (None, self.sha256):
            raise self._damage(f"The snapshot is not the one that {self.file}{SEAL} names.")
        if not Root(folder).exists():
            raise Invalid(
                f"{self.file} holds no foundation root.", hint="Name a target of `foundation backup`.", code="no_root"
            )
        own = manifest_in((folder / MANIFEST).read_bytes()) if (folder / MANIFEST).is_file() else {}
        shutil.rmtree(folder / OURS, ignore_errors=True)
        self.forgotten = forgotten_since(own, self.site, self.key, self.session.machine)

    def fill(self, part: str, folder: Path) -> None:
        """Unpacks one folder of the root or, for "", all of it."""
        prefix = f"{part}/" if part else ""
        self._unpack(folder, lambda name: name.removeprefix(prefix) if name.startswith(prefix) else None, "Restoring")
        if self.site.tally.start != self._start:  # age has tied every byte to it.
            raise Refused(
                f"{self.file} changed after it was checked.", hint="Run the command again.", code="stale_plan"
            )
        if part in ("", "memory"):
            leave_out(self.forgotten, {one.name: one for one in (folder if part else folder / "memory").glob("*")})
        elif part.startswith("memory/"):
            leave_out(self.forgotten, {part.removeprefix("memory/"): folder})
        if part.partition("/")[0] == "memory":
            folder.chmod(PRIVATE_FOLDER)
        if (folder / AUDIT_LOG).is_file():
            self._take_log(folder / AUDIT_LOG)
        shutil.rmtree(folder / OURS, ignore_errors=True)
        if hasattr(os, "sync"):
            os.sync()  # Once, as syncing each file would take many times as long.

    def _unpack(self, folder: Path, place: Callable[[str], str | None], label: str) -> None:
        size, later = self.site.files[self.file] // MEGABYTE + 1, []
        folder.mkdir(exist_ok=True)
        for member in unpacked(
            self._with_progress(decrypted(self.site.read(self.file, hashed=not self.sha256), self.key), label, size)
        ):
            if name := place(member.header.name):
                if member.header.isreg():
                    _write(folder / name, member)
                else:
                    later.append((folder / name, member.header))
        # Links come last, so that nothing is written through one; and folders' modes, as one may be read-only.
        for path, header in sorted(later, key=lambda pair: pair[1].issym()):
            if real(path.parent) != real(folder) / path.parent.relative_to(folder):
                raise Escaping(header.name)  # On a disk that ignores case, `Link/x` is inside `link`.
            (path if header.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if header.issym():
                os.symlink(header.linkname, path)
        for path, header in later:
            if header.isdir():
                path.chmod(header.mode & 0o777 | 0o700)
        self.session.door.progress(label, 1, 1)

    def _with_progress(self, chunks: Iterator[bytes], label: str, size: int) -> Iterator[bytes]:
        for chunk in chunks:
            self.session.door.progress(f"{label}, in MB", self.site.tally.size // MEGABYTE, size)
            yield chunk

    def _take_log(self, saved: Path) -> None:
        """The chain goes on from it. If this machine has a chain of its own, the two cannot be joined."""
        log = AuditLog(self.session.machine).file
        with self.session.machine.locked():
            place = log.with_name(f"audit-{self.file.partition('.')[0]}.jsonl") if log.exists() else log
            saved.chmod(0o600)
            shutil.move(saved, place)
        if place != log:
            self.session.door.notice(f"This machine has a log of its own, so the snapshot's is kept as {place}.")

    def _damage(self, message: str) -> Failed:
        earlier = [name for name in self.site.snapshots if name.file < self.file]
        hint = "Restore from another target" + (
            f", or an earlier snapshot: add --snapshot {earlier[-1].id}." if earlier else "."
        )
        return Failed(f"{self.file}: {message} Nothing was written.", hint=hint, code=Damaged.default_code)


def _is_for_planning(name: str) -> bool:
    top, _, rest = name.partition("/")
    return (
        top == "GLOBAL" or name == MANIFEST or not rest or rest in ENTRY_FILES or (top == "memory" and "/" not in rest)
    )


def _write(path: Path, member: Member) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | BINARY, 0o600), "wb") as file:
        pour(member.content, file)
    path.chmod(member.header.mode & 0o777)
    os.utime(path, (member.header.mtime, member.header.mtime))


def open_snapshot(
    source: str, key_reference: str | None, wanted: str | None, access: Mapping[str, str], session: Session
) -> Opened:
    key = key_for(key_reference, session)
    path = real(absolute(source, session.folder))
    store: Store = (
        Bucket(source, access_from(access, session))
        if source.startswith(S3)
        else Folder(path.parent if path.is_file() else path)
    )
    site = Site(source, Target(place=source), store, store.sizes())
    if not source.startswith(S3) and path.is_file():
        return Opened(site, path.name, key, session)
    names = [name for name in site.snapshots if name.file.startswith(wanted or "")]
    if not names:
        known = ", ".join(name.id for name in site.snapshots[-10:])
        raise Invalid(
            f"{source} has no such snapshot.",
            hint=f"The latest are: {known}." if known else "Check the place.",
            code="not_found",
        )
    # If none is for this key, opening the latest says so.
    latest = max(names, key=lambda name: (name.key == key_tag(key.recipient), name.file + SEAL in site.files, name))
    others = {name.device: name for name in site.snapshots if name.key == latest.key and name.device != latest.device}
    for other in () if wanted else others.values():
        session.door.notice(
            "Another device backs up here too. "
            f"If a project is missing afterwards, run this again with --snapshot {other.id}."
        )
    return Opened(site, latest.file, key, session)


def key_for(reference: str | None, session: Session) -> Key:
    """With no reference, that of this machine's own root if it has one; else it is asked for."""
    if reference in (None, "keyring"):
        with contextlib.suppress(FoundationError):
            return own_key(load_settings(session.root).backup, session)
    return key_at(reference or PROMPT, None, session)


def access_from(given: Mapping[str, str], session: Session) -> s3.Access:
    """By option, else by the usual variable, else by asking."""

    def secret(key: str) -> str:
        variable = f"AWS_{key.upper()}"
        reference = given.get(key) or (f"env:{variable}" if os.environ.get(variable) else PROMPT)
        return secret_at(reference, f"the store's {key}", session, f"Set {variable}, or give --secret {key}=REF.")

    # A session token belongs to the keys that stand beside it.
    token = (
        ""
        if "access_key_id" in given or "AWS_ACCESS_KEY_ID" not in os.environ
        else os.environ.get("AWS_SESSION_TOKEN", "")
    )
    return s3.Access(
        given.get("endpoint_url", ""),
        given.get("region", ""),
        secret("access_key_id"),
        secret("secret_access_key"),
        token,
    )

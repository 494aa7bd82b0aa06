"""Runs restic on one repository, with the backup key as its password, and explains its failures."""

import contextlib
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from foundation.backup.cipher import DamagedSnapshot
from foundation.backup.keys import Key
from foundation.backup.places import RESTIC
from foundation.backup.stores import CHUNK
from foundation.system import process
from foundation.system.errors import Failed, FoundationError, Invalid, Refused
from foundation.system.json_types import Json
from foundation.system.paths import find_program, get_config_home
from foundation.system.platforms.processes import release_child
from foundation.system.secret_scan import mask
from foundation.workspace import s3

ANSWER_WAIT = 40.0  # Seconds. restic itself would try a server again for a quarter of an hour.

_SOME_FILES_UNREAD = 3  # The exit code of a backup that has made its snapshot all the same.
# Seconds, three minutes in all. Two devices that share a repository start their nights at the same time.
_LOCK_PAUSES = (0, 2, 3, 5, 10, 20, 20, 30, 30, 60)
_LONGEST = 24 * 3600.0
# These would choose another repository, password or account, or hide snapshots.
_CLEARED = re.compile(r"(?i)RESTIC_(REPOSITORY|PASSWORD|KEY_HINT|HOST).*|AWS_.*|MINIO_.*")
_BACKEND_VARIABLE = re.compile(r"(RESTIC|RCLONE|B2|AZURE|GOOGLE|OS|ST)_.*|SSH_AUTH_SOCK")
# What restic adds when it is ended for its time. Its reason for trying again stands before that.
_ENDING = re.compile(r"(?ms)^\s*(\x1b\[2K)?\s*signal \w+ received.*")
_DAMAGE = re.compile(
    r"verification failed|contains errors|not found in (repository|index)|invalid data returned|does not match"
    r"|<(data|index|snapshot)/\w+>.*(does not exist|no such file)|Integrity check failed|too short|unexpected EOF"
)


class Restic:
    """restic, set up for one repository. `access` has the keys of one that lies in S3."""

    def __init__(self, repository: str, key: Key, access: s3.Access | None = None) -> None:
        if not find_program("restic", Path.home()):
            hint = "Install it, as with `apt install restic` or `brew install restic`."
            raise Failed("restic is not installed, or not on the PATH.", hint=hint, code="missing_tool")
        self.place, self.key, self._options = RESTIC + repository, key, list[str]()
        self._env = {name: value for name, value in os.environ.items() if not _CLEARED.fullmatch(name)}
        self._env |= {"RESTIC_REPOSITORY": repository, "RESTIC_PASSWORD": key.secret, "RESTIC_PROGRESS_FPS": "5"}
        if access and (bucket := split_bucket(self.place)):
            address = locate_repository(*bucket, access)
            self._options = ["--option=s3.bucket-lookup=dns"] * address.is_virtual
            self._env |= {
                "AWS_ACCESS_KEY_ID": access.access_key_id,
                "AWS_SECRET_ACCESS_KEY": access.secret_access_key,
                "AWS_SESSION_TOKEN": access.session_token,
                # Amazon tells restic a bucket's region, if none is given.
                "AWS_DEFAULT_REGION": address.region if address.is_virtual else access.region,
            }
        elif repository.startswith("s3:"):  # restic would look for keys itself, and ask the metadata service.
            raise Invalid(f"{self.place} needs the keys of its bucket.", hint="Name their profile with --profile.")

    def try_run(
        self,
        *arguments: str,
        folder: Path | None = None,
        timeout: float = _LONGEST,
        stdin: bytes | None = None,
        sink: process.Sink | None = None,
    ) -> process.Result:
        """Run restic. If a lock stops it, remove the locks of processes that have died, and wait for the rest."""

        def run_once(*words: str) -> process.Result:
            argv, place = ["restic", *self._options, *words], folder or Path.home()
            try:
                return process.run(argv, place, timeout=timeout, env=self._env, stdin=stdin, sink=sink)
            except process.ProcessKilled:
                raise Failed("It does not answer.", hint="Check its disk or network.", code="timeout") from None

        for pause in _LOCK_PAUSES:
            if not ((result := run_once(*arguments)).code and "already locked" in result.err):
                return result
            time.sleep(pause)
            run_once("unlock", "--quiet")
        return run_once(*arguments)

    def run(self, *arguments: str, timeout: float = _LONGEST) -> str:
        result = self.try_run(*arguments, timeout=timeout)
        if result.code:
            raise self.explain_failure(result.err)
        return result.out

    def stream(self, *arguments: str, timeout: float = _LONGEST) -> Iterator[bytes]:
        """Yield what restic prints. It reads the repository itself and not its cache, and writes nothing there."""
        argv, said = ["restic", *self._options, "--no-cache", "--no-lock", *arguments], bytearray()
        child = process.start(argv, Path.home(), self._env, subprocess.DEVNULL, own_group=True)
        assert child.stdout and child.stderr  # noqa: PT018
        pump, timer = process.Pump(child.stderr, said.extend), threading.Timer(timeout, process.kill_child, [child])
        timer.daemon = True
        timer.start()
        try:
            with open(child.stdout.fileno(), "rb", closefd=False) as output:
                yield from iter(lambda: output.read(CHUNK), b"")
            if child.wait():
                process.collect_last_output([pump])
                # If it was ended for its time, it has said why it kept trying.
                raise self.explain_failure(_ENDING.sub("", said.decode("utf-8", "replace")) or "it does not answer")
        finally:
            timer.cancel()
            if child.poll() is None:
                process.kill_child(child)
            release_child(child)
            child.stdout.close()

    def back_up(
        self, paths: Sequence[str], options: Sequence[str], folder: Path, on_progress: Callable[[int], None] | None
    ) -> str:
        """Make a snapshot of these paths, and return restic's id for it."""
        latest: Json = {}
        unfinished = bytearray()

        def read_reports(chunk: bytes) -> None:
            *lines, unfinished[:] = (unfinished + chunk).split(b"\n")
            for line in lines:
                with contextlib.suppress(ValueError):
                    latest.update(json.loads(line))
            if on_progress:
                on_progress(latest.get("bytes_done", 0))

        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        result = self.try_run(
            "backup", "--json", "--files-from-raw=-", *options, folder=folder, stdin=listed, sink=read_reports
        )
        if result.code not in (0, _SOME_FILES_UNREAD) or "snapshot_id" not in latest:
            raise self.explain_failure(result.err)
        return str(latest["snapshot_id"])

    def create_repository(self) -> None:
        """Create the repository unless it exists, and check that the key opens it."""
        try:
            list(self.stream("cat", "config", timeout=ANSWER_WAIT))
        except Failed as error:
            if error.code != "not_found":
                raise
            self.run("init", timeout=ANSWER_WAIT)

    def explain_failure(self, printed: str) -> FoundationError:
        """Return the error for what a failed restic printed."""
        # restic repeats an error each time that it tries again.
        lines = [_read_message(line) for line in printed.splitlines() if line.strip()]
        lines = list(dict.fromkeys(re.sub(r".* returned error, retrying after \S+ ", "", line) for line in lines))
        said = mask(" ".join(" ".join(lines[-3:]).removeprefix("Fatal: ").split())[:400]).rstrip(".")
        if "wrong password or no key found" in printed:
            hint = "Give the recovery key. If the repository has a password of your own, `restic key add` adds the key."
            return Refused(f"The backup key does not open {self.place}.", hint=hint, code="wrong_key")
        if "already locked" in printed:
            hint = "Try again once that has ended. `restic list locks` shows it."
            return Failed(f"Another restic is at work in {self.place}.", hint=hint, code="busy")
        if "no space left on device" in printed:
            return Failed(f"The disk of {self.place} is full.", hint="Make room there.", code="disk_full")
        if re.search("config file.*(no such file|does not exist|cannot find)|repository does not exist", printed):
            hint = "Connect or mount its disk, or check the address. Only `foundation backup target add` creates one."
            return Failed(f"There is no repository at {self.place}.", hint=hint, code="not_found")
        if _DAMAGE.search(printed):
            return DamagedSnapshot(f"restic says: {said}")
        hint = "Check the repository's address, its keys, and the disk or network."
        return Failed(f"{self.place} cannot be used: {said}.", hint=hint, code="unreachable")


def read_backend_variables() -> dict[str, str]:
    """Return what restic needs to sign in to a server from another home, as in a drill."""
    found = {name: value for name, value in os.environ.items() if _BACKEND_VARIABLE.fullmatch(name)}
    rclone = get_config_home() / "rclone/rclone.conf"
    return {"RCLONE_CONFIG": str(rclone)} | found if rclone.is_file() else found


def split_bucket(place: str) -> tuple[str, str] | None:
    """Return the endpoint and the bucket of a restic repository in S3, or None for any other place."""
    if not place.startswith(f"{RESTIC}s3:"):
        return None
    address = place.removeprefix(f"{RESTIC}s3:").removeprefix("//")
    url = urlsplit(address if "://" in address else f"https://{address}")
    return f"{url.scheme}://{url.netloc}", url.path.strip("/").partition("/")[0]


def locate_repository(endpoint: str, bucket: str, access: s3.Access) -> s3.Address:
    try:
        return s3.locate_bucket(bucket, access._replace(endpoint_url=endpoint))
    except ValueError as error:
        raise Invalid(
            f"{endpoint} cannot be used: {error}.", hint=f"Write {RESTIC}s3:ENDPOINT/BUCKET/PREFIX."
        ) from None


def parse_lines(chunks: Iterator[bytes]) -> Iterator[Json]:
    """Yield the objects that restic printed, one to a line."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(json.loads, lines)


def _read_message(line: str) -> str:
    """Return a line of restic's errors as text. With --json, newer versions print an object."""
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return str(json.loads(line)["message"])
    return line

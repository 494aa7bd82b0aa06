"""Parses and rates the copies that scp, sftp and rsync make. A download is a read, and an upload is a change.

The guard loads this module, so it must not import anything that needs more than the standard library.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from foundation.policy.path_rules import DECIDES_AUTHORITY, PathRules
from foundation.policy.risk import Risk
from foundation.policy.shell import SimpleCommand, resolve_word
from foundation.policy.wrappers import parse_program_name, parse_ssh
from foundation.system import secret_files
from foundation.system.paths import resolve_path
from foundation.system.platforms.typed_paths import list_temporary_folders, starts_with_drive
from foundation.system.text import decode_lossy

PROGRAMS = ("scp", "sftp", "rsync")

Rating = tuple[Risk, str]

_LETTERS_WITH_VALUE = {"scp": "cDFiJlMoPSX", "sftp": "BbcDFiJloPRSsX", "rsync": "efBTM@"}
_RSYNC_OPTIONS_WITH_VALUE = (
    "address backup-dir block-size bwlimit cc checksum-choice checksum-seed chmod chown compare-dest compress-choice "
    "compress-level compress-threads config confine-root contimeout copy-as copy-dest debug dparam early-input exclude "
    "exclude-from files-from filter groupmap iconv include include-from info link-dest log-file log-file-format "
    "log-format max-alloc max-delete max-size min-size modify-window only-write-batch out-format outbuf partial-dir "
    "password-file port protocol read-batch remote-option rsh rsync-path skip-compress sockopts stderr stop-after "
    "stop-at suffix temp-dir time-limit timeout usermap write-batch zc zl zt"
)
_RUNS_ON_THE_SERVER = ("--rsync-path", "--remote-option", "-M")
_REMOVES_SOURCES = ("--remove-source-files", "--remove-sent-files")
# With these, rsync reads or writes other files than those that its operands name.
_REACHES_FURTHER = (
    "--backup-dir --config --copy-as --daemon --files-from --insecure-links --keep-dirlinks -K --log-file --old-args "
    "--only-write-batch --partial-dir --read-batch --temp-dir -T --trust-sender --write-batch"
)
_RUNS_A_PROGRAM = r"(?i)\W*(\w*command|\w*provider|include|xauthlocation)"
_SHELL_SYNTAX = r"[$`;&|<>()\n]"
_OWN_OUTPUT = ("/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2", "/proc/self/fd/1", "/proc/self/fd/2")
_SFTP_READS = ("bye", "cd", "chdir", "df", "dir", "exit", "help", "lpwd", "ls", "progress", "pwd", "quit", "version")
_BATCH_LIMIT = 1_000_000

_READS: Rating = Risk.L0, "it only reads from a server"
_UPLOADS: Rating = Risk.L2, "it copies to another machine"
_MAY_CHANGE: Rating = Risk.L2, "it can change files on a server"
_UNSEEN_BATCH: Rating = Risk.L3, "sftp can do anything on a server, unless `-b FILE` shows its commands first"
_DELETES: Rating = Risk.L3, "it deletes files on a server"


class Option(NamedTuple):
    name: str  # With its dashes.
    value: str | None = None


class Place(NamedTuple):
    """An operand: a local path, or a path on a server."""

    word: str
    path: str
    host: str = ""
    user: str = ""
    port: str = ""
    is_daemon: bool = False  # It is behind rsync's own protocol, and not behind ssh.


class Transfer(NamedTuple):
    program: str
    words: tuple[Option | Place, ...]

    @property
    def options(self) -> list[Option]:
        return [word for word in self.words if isinstance(word, Option)]

    @property
    def places(self) -> list[Place]:
        return [word for word in self.words if isinstance(word, Place)]

    def has_option(self, *names: str) -> bool:
        return any(option.name in names for option in self.options)

    def get_value(self, *names: str) -> str | None:
        """Return the last value that one of these options is given."""
        return next((option.value for option in reversed(self.options) if option.name in names), None)


def parse_place(word: str, *, is_server: bool = False) -> Place:
    """Parse an operand. With `is_server` it names a server even without a colon, as the first one of sftp does."""
    if url := re.fullmatch(r"(?s)(scp|sftp|ssh|rsync)://(?:([^/]*)@)?(\[[^\]]+\]|[^/:]+)(?::(\d*))?(?:/(.*))?", word):
        from urllib.parse import unquote

        path, user = (unquote(part or "").replace("\0", "%00") for part in (url[5], url[2]))
        return Place(word, path, url[3].strip("[]"), user, url[4] or "", url[1] == "rsync")
    found = re.fullmatch(r"(?s)(?:([^/:]*)@)?(\[[^\]/]+\]|[^/:\\]+):(.*)", word)
    if found and not starts_with_drive(word):
        return Place(word, found[3], found[2].strip("[]"), found[1] or "", is_daemon=found[3].startswith(":"))
    user, _, host = word.rpartition("@")
    return Place(word, "", host.strip("[]"), user) if is_server else Place(word, word)


def parse_transfer(argv: Sequence[str]) -> Transfer:
    """Parse a command of scp, sftp or rsync. Only rsync takes options after an operand."""
    program, rest = parse_program_name(argv[0]), iter(argv[1:])
    words: list[Option | Place] = []
    takes_options, has_operand = True, False
    for word in rest:
        if not (takes_options and word.startswith("-") and word != "-"):
            is_local = program == "sftp" and has_operand
            words.append(Place(word, word) if is_local else parse_place(word, is_server=program == "sftp"))
            takes_options, has_operand = takes_options and program == "rsync", True
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            is_separate = not equals and name[2:] in _RSYNC_OPTIONS_WITH_VALUE.split()
            words.append(Option(name, next(rest, "") if is_separate else value if equals else None))
            takes_options = word != "--"
        else:
            words += _parse_letters(word, _LETTERS_WITH_VALUE[program], rest)
    return Transfer(program, tuple(words))


def _parse_letters(word: str, with_value: str, rest: Iterator[str]) -> Iterator[Option]:
    for end, letter in enumerate(word[1:], start=2):
        if letter in with_value:
            yield Option(f"-{letter}", word[end:] or next(rest, ""))
            return
        yield Option(f"-{letter}")


def split_words(line: str) -> list[str]:
    """Split rsync's remote shell or a line for sftp into words. One with an open quote stays a single word."""
    try:
        return shlex.split(line)
    except ValueError:
        return [line]


def rate_transfer(command: SimpleCommand, paths: PathRules) -> Rating | None:
    """Return the risk of a copy to or from a server, with its reason. Any other command has none."""
    if command.remote or command.program not in PROGRAMS:
        return None
    return max(_list_ratings(command, paths), key=lambda rating: rating[0], default=None)


def changes_server(command: SimpleCommand) -> bool:
    """Tell whether a command is a copy that can change something on a server."""
    ratings = _list_ratings(command, PathRules()) if command.program in PROGRAMS else ()
    return any(rating in (_UPLOADS, _MAY_CHANGE, _UNSEEN_BATCH, _DELETES) for rating in ratings)


def is_copy_between_drives(command: SimpleCommand) -> bool:
    """Tell whether a copy has colons only in drives such as `C:`, which the built-in rule would take for servers."""
    places = [word for word in command.argv[1:] if ":" in word]
    return command.program in PROGRAMS and bool(places) and all(map(starts_with_drive, places))


def _list_ratings(command: SimpleCommand, paths: PathRules) -> Iterator[Rating]:
    transfer = parse_transfer(command.argv)
    is_dry_run = transfer.program == "rsync" and transfer.has_option("-n", "--dry-run")
    if not (is_dry_run or any(place.host for place in transfer.places)):
        return
    yield from _rate_options(transfer)
    if transfer.program == "sftp":
        yield from _rate_sftp(transfer, command, paths)
    elif not is_dry_run and len(transfer.places) > 1:  # With one operand, rsync lists it.
        yield from _rate_copy(transfer, command.folder, paths)
    yield (Risk.L0, "it only shows what it would copy") if is_dry_run else _READS


def _rate_options(transfer: Transfer) -> Iterator[Rating]:
    """Yield the ratings of whatever makes a transfer do more than copy."""
    is_rsync = transfer.program == "rsync"
    # Older versions, and `scp -O`, hand a path to the server's shell.
    has_script = any(place.host and re.search(_SHELL_SYNTAX, place.path) for place in transfer.places)
    if has_script or transfer.has_option(*{"rsync": _RUNS_ON_THE_SERVER, "sftp": ("-s",), "scp": ()}[transfer.program]):
        yield _MAY_CHANGE
    if _runs_a_local_program(transfer):
        yield Risk.L2, "it can run another program to connect"
    for name, _ in transfer.options if is_rsync else ():
        if name in _REACHES_FURTHER.split():
            yield Risk.L2, f"with `{name}` it uses other files than those that it names"


def _runs_a_local_program(transfer: Transfer) -> bool:
    options = transfer.options
    if transfer.program == "rsync":
        shell, *arguments = split_words(transfer.get_value("-e", "--rsh") or "") or ["ssh"]
        call = parse_ssh(tuple(arguments))
        if shell not in ("ssh", "/usr/bin/ssh") or call.destination:
            return True
        options = [Option(f"-{letter}", value) for letter, value in call.options]
    return any(
        name in ("-S", "-D", "-E", "-I")
        or (name == "-F" and value not in ("none", os.devnull))
        or (name == "-o" and re.match(_RUNS_A_PROGRAM, value or ""))
        for name, value in options
    )


def _rate_copy(transfer: Transfer, folder: Path | None, paths: PathRules) -> Iterator[Rating]:
    """Yield the ratings of what scp or rsync does with its operands."""
    *sources, target = transfer.places
    deletes = any(name == "--del" or name.startswith("--delete") for name, _ in transfer.options)
    if transfer.has_option(*_REMOVES_SOURCES):
        yield _DELETES if any(one.host for one in sources) else (Risk.L2, "it deletes the local files that it sends")
    if target.host:
        yield _DELETES if deletes else _UPLOADS
        return
    if deletes:
        yield Risk.L2, f"it deletes the files in {target.word} that the server does not have"
    for source in sources:
        name = source.path.rstrip("/").rpartition("/")[2]
        # Here the server's own names decide what arrives.
        is_content = transfer.program == "rsync" and (
            source.path.endswith("/") or transfer.has_option("-R", "--relative")
        )
        name = "*" if is_content or name in ("", ".", "..", "~") else name
        yield from _rate_download(source.path, name, target.word, folder, paths)


def _rate_download(source: str, name: str, target: str, folder: Path | None, paths: PathRules) -> Iterator[Rating]:
    """Yield whatever makes a download more than a read. `name` is a pattern for what it puts into a target folder."""
    if target in _OWN_OUTPUT and secret_files.has_secret_name(source) and not secret_files.is_environment_file(source):
        yield Risk.FORBIDDEN, f"it would print the secrets in {source}"
    if secret_files.may_hold_secrets(source):
        yield Risk.L2, f"{source} may hold secrets"
    if target in (*_OWN_OUTPUT, os.devnull):
        return
    is_pattern = re.search(r"[*?\[{]", name) is not None
    place = resolve_word(folder, target)
    if place and os.path.isdir(place) and not is_pattern:
        place, target = resolve_word(place, name), os.path.join(target, name)
    if paths.is_guarded(place):
        yield Risk.FORBIDDEN, f"it would change {target}, {DECIDES_AUTHORITY}"
    elif place is None or not (paths.is_in_project(place) or _is_temporary(place, paths)):
        yield Risk.L2, f"it writes to {target}, which is outside the project"
    elif ".git" in place.parts or _may_replace_settings(place, name if is_pattern else "*", paths):
        yield Risk.L2, f"it can replace the settings of git, an agent or another project in {target}"


def _may_replace_settings(folder: Path, pattern: str, paths: PathRules) -> bool:
    """Tell whether names that match `pattern` in a folder lead to guarded files, a repository or another project."""
    kept = [*paths.guarded, *paths.foreign, *filter(os.path.lexists, [folder / ".git"])]
    names = [path.relative_to(folder).parts[0] for path in kept if folder in path.parents]
    return any("{" in pattern or fnmatchcase(name, pattern) for name in names)


def _is_temporary(path: Path, paths: PathRules) -> bool:
    """Tell whether a path is in a temporary folder. A home or a project inside that folder is still one."""
    temporary = set(map(resolve_path, list_temporary_folders()))
    kept = {resolve_path(Path.home()), *paths.foreign}
    return next((one not in kept for one in (path, *path.parents) if one in temporary or one in kept), False)


def _rate_sftp(transfer: Transfer, command: SimpleCommand, paths: PathRules) -> Iterator[Rating]:
    """Yield the ratings of sftp's batch. If that is not known, it may do anything."""
    if (batch := _read_batch(transfer, command)) is None or "\0" in batch:
        yield _UNSEEN_BATCH
        return
    folder, (server, *local) = command.folder, transfer.places
    lines = [line.strip().lstrip("-@ ") for line in batch.split("\n")]
    steps = [split_words(line) for line in lines if not line.startswith("#")]
    # sftp fetches the path after the server's name, unless that is a folder.
    fetched = [["get", server.path, *(place.word for place in local)]] if server.path else []
    for verb, *arguments in filter(None, [*fetched, *steps]):
        operands = [word for word in arguments if not word.startswith("-")]
        if verb.lower() in ("get", "mget", "reget") and operands:
            name = operands[0].rstrip("/").rpartition("/")[2]
            target = os.path.expanduser(operands[1]) if operands[1:] else "."
            yield from _rate_download(operands[0], name if name.strip(".~") else "*", target, folder, paths)
        elif verb.lower() in ("lcd", "lchdir"):
            folder = resolve_word(folder, os.path.expanduser(operands[0] if operands else "~"))
        elif verb.lower() not in _SFTP_READS:
            yield {"rm": _DELETES, "rmdir": _DELETES, "put": _UPLOADS}.get(verb.lower(), _MAY_CHANGE)


def _read_batch(transfer: Transfer, command: SimpleCommand) -> str | None:
    """Return the commands that sftp will be given, or None if they are only known at run time."""
    name = transfer.get_value("-b")
    if name in (None, "-"):
        if not command.reads:
            return command.stdin
        name = command.reads[-1]
    file = None if re.match("/(dev|proc)/", name or "") else resolve_word(command.folder, name or "")
    try:
        is_readable = file and file.is_file() and file.stat().st_size <= _BATCH_LIMIT
        return decode_lossy(file.read_bytes()) if file and is_readable else None
    except OSError:
        return None

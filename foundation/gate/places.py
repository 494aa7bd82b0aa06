"""What a command's paths add to its risk. Argv rules cannot say this, as it depends on where the command runs."""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from foundation.gate.risk import Risk
from foundation.gate.shell import Part, moved
from foundation.gate.wrappers import program_name

_SECRET_FILE = re.compile(
    r"(^|/)(\.ssh/(id_[^/]*(?<!\.pub)|[^/]*\.(pem|key)|[^/]*\*[^/]*(?<!\.pub))|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|\.aws/credentials|\.netrc|\.git-credentials|\.pypirc|gh/hosts\.yml|glab-cli/config\.yml|\.aliyun/config\.json"
    r"|\.tccli/[^/]*\.credential|\.kube/config|\.docker/config\.json|\.claude/\.credentials\.json|\.codex/auth\.json"
    r"|proc/[^/]+/environ)$"
)
_PRINTERS = re.compile(
    r"awk|base64|bat|cat|cmp|comm|cut|dd|diff|[ef]?grep|head|hexdump|[jy]q|less|more|nl|od|paste|rev|rg|sed|sort"
    r"|strings|tac|tail|uniq|xxd"
)
_EDITORS = re.compile(r"chmod|chown|dd|mv|rm|rmdir|shred|tee|touch|truncate|unlink")


class Places(NamedTuple):
    project: tuple[Path, ...] = ()  # The project's own and linked folders.
    guarded: tuple[Path, ...] = ()  # The files that decide authority, and machine state.
    foreign: tuple[Path, ...] = ()  # The root and other projects' folders, which may lie inside this one's.

    def in_project(self, path: Path | None) -> bool:
        if path is None or self.is_guarded(path):
            return False
        nearest = next((one for one in (path, *path.parents) if one in self.project or one in self.foreign), None)
        return nearest in self.project

    def is_guarded(self, path: Path | None) -> bool:
        return path is not None and any(map(path.is_relative_to, self.guarded))


def is_secret_file(word: str, folder: Path | None) -> bool:
    spellings = (word.replace("\\", "/"), (moved(folder, word) or Path()).as_posix())
    return any(_SECRET_FILE.search(spelling) for spelling in spellings)


def may_hold_secrets(word: str) -> bool:
    return bool(re.search(r"(^|[/\\])(\.env(\.(?!example|sample)\w+)?|\.ssh/?|\.aws/?|[^/]+\.(pem|key))$", word))


def concerns(part: Part, places: Places) -> Iterator[tuple[Risk | None, str]]:
    """Each risk, or None for a doubt, with its reason."""
    program = program_name(part.argv[0]) if part.argv else ""
    operands = [word for word in part.argv[1:] if not word.startswith("-")]
    for word in (*part.reads, *(operands if _PRINTERS.fullmatch(program) else ())):
        if is_secret_file(word, part.folder):
            yield Risk.FORBIDDEN, f"it would print the secrets in {word}"
        elif may_hold_secrets(word):
            yield None, f"{word} may hold secrets"
    for word in (*part.writes, *_edited(program, part.argv, operands)):
        if places.is_guarded(moved(part.folder, word)):
            yield Risk.FORBIDDEN, f"it would change {word}, which decides what agents may do"
    if part.writes:
        yield None, f"it writes to {part.writes[0]}"
    if program == "rm" and any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--rec\w*", word) for word in part.argv):
        for word in operands:
            if not _is_expendable(word, part.folder, places):
                yield Risk.L3, f"it deletes {word} recursively, which is not inside the project or a temporary folder"


def _edited(program: str, argv: tuple[str, ...], operands: list[str]) -> list[str]:
    if program in ("cp", "install", "ln"):
        return operands[-1:]
    in_place = program in ("sed", "perl") and any(re.match(r"-[a-z]*i|--in-place", word) for word in argv)
    return [word.removeprefix("of=") for word in operands] if in_place or _EDITORS.fullmatch(program) else []


def _is_expendable(word: str, folder: Path | None, places: Places) -> bool:
    # `build/*` is judged as one file in `build`.
    path = moved(folder, re.sub(r"[*?]", "x", word))
    if (
        path is None
        or path.name == ".git"
        or any(own.is_relative_to(path) for own in (*places.project, *places.foreign))
    ):
        return False
    if places.in_project(path):
        return True
    # A home inside the temporary folder is still a home.
    home = Path(os.path.realpath(Path.home()))
    if path.is_relative_to(home) or home.is_relative_to(path):
        return False
    temporary = {Path(os.path.realpath(name)) for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")}
    return any(parent in temporary for parent in path.parents)

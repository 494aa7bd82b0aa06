"""What a command's paths add to its risk. Argv rules cannot say this, as it depends on where the command runs."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from foundation.gate.risk import Risk
from foundation.gate.shell import Part, moved
from foundation.workspace.paths import real
from foundation.workspace.text import legible

_SECRET_FILE = (
    r"(^|/)(\.ssh/(id_[^/]*(?<!\.pub)|[^/]*\.(pem|key)|[^/]*\*[^/]*(?<!\.pub))|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|\.aws/credentials|\.netrc|\.git-credentials|\.pypirc|gh/hosts\.yml|glab-cli/config\.yml|\.aliyun/config\.json"
    r"|\.tccli/[^/]*\.credential|\.kube/config|\.docker/config\.json|\.claude/\.credentials\.json|\.codex/auth\.json"
    r"|etc/shadow|proc/[^/]+/environ)$"
)
# fmt: off
_PRINTERS = {
    "awk", "base64", "bat", "cat", "cmp", "comm", "cut", "dd", "diff", "egrep", "fgrep", "grep", "head", "hexdump",
    "jq", "less", "more", "nl", "od", "paste", "rev", "rg", "sed", "sort", "strings", "tac", "tail", "uniq", "xxd",
    "yq",
}
_EDITORS = {
    "chmod", "chown", "dd", "ed", "emacs", "mv", "nano", "nvim", "patch", "rm", "rmdir", "shred", "sponge", "tee",
    "touch", "truncate", "unlink", "vi", "vim",
}
# fmt: on
IN_MEMORY = "is in memory's own files, which keep projects and private entries apart; use `foundation memory`"
WRITES_TO, DECIDES_AUTHORITY = "it writes to", "which decides what agents may do"
_TAKES_A_PATTERN = {"awk", "egrep", "fgrep", "grep", "jq", "rg", "sed", "yq"}
_INTERPRETERS = ("python", "node", "ruby", "perl")


class Places(NamedTuple):
    project: tuple[Path, ...] = ()  # The project's own and linked folders.
    guarded: tuple[Path, ...] = ()  # The files that decide authority, and machine state.
    foreign: tuple[Path, ...] = ()  # The root and other projects' folders, which may lie inside this one's.
    closed: tuple[Path, ...] = ()  # Memory and its indexes, which only foundation's own commands may open.

    def in_project(self, path: Path | None) -> bool:
        if path is None or self.is_guarded(path):
            return False
        nearest = next((one for one in (path, *path.parents) if one in self.project or one in self.foreign), None)
        return nearest in self.project

    def is_guarded(self, path: Path | None) -> bool:
        return path is not None and not {path, *path.parents}.isdisjoint(self.guarded)

    def is_closed(self, word: str, folder: Path | None) -> bool:
        path = moved(folder, word) if "memory" in f"{folder}/{word}" else None
        return path is not None and not {path, *path.parents}.isdisjoint(self.closed)


def is_secret_file(word: str, folder: Path | None) -> bool:
    path = moved(folder, word)
    if any(re.search(_SECRET_FILE, spelling) for spelling in (word.replace("\\", "/"), (path or Path()).as_posix())):
        return True
    if path is None or not (".ssh" in path.parts or path.suffix in (".pem", ".key")) or not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            return bool(re.search("PRIVATE KEY|AGE-SECRET-KEY", legible(file.read(600))))
    except OSError:
        return False


def may_hold_secrets(word: str) -> bool:
    return bool(re.search(r"(^|[/\\])(\.env(\.(?!example|sample)\w+)?|\.ssh/?|\.aws/?|[^/]+\.(pem|key))$", word))


def concerns(part: Part, places: Places) -> Iterator[tuple[Risk | None, str]]:
    """Each risk, or None for a doubt, with its reason."""
    program = part.program
    operands = part.operands
    files = operands[1:] if program in _TAKES_A_PATTERN else operands
    for word in (*part.reads, *(files if program in _PRINTERS or (program == "cp" and "/dev/stdout" in files) else ())):
        if is_secret_file(word.removeprefix("if="), part.folder):
            yield Risk.FORBIDDEN, f"it would print the secrets in {word}"
        elif may_hold_secrets(word):
            yield None, f"{word} may hold secrets"
    if program in ("grep", "rg", "tar") and any(re.search(r"(^|/)\.(ssh|aws|gnupg)/?$", word) for word in files):
        yield Risk.FORBIDDEN, "it would print the secrets in a folder of keys"
    for word in () if part.remote else _guarded_edits(program, part, operands, places):
        yield Risk.FORBIDDEN, f"it would change {word}, {DECIDES_AUTHORITY}"
    for word in () if part.remote or program in ("foundation", "cd") else (*files, *part.reads, *part.writes):
        if places.is_closed(word, part.folder):
            yield Risk.FORBIDDEN, f"{word} {IN_MEMORY}"
    if part.writes:
        yield None, f"{WRITES_TO} {part.writes[0]}"
    for word in _deleted_trees(program, part.argv, operands):
        if not _is_expendable(word, part.folder, places):
            yield Risk.L3, f"it deletes {word} recursively, which is a whole project or lies outside this one"


def edited_by(part: Part) -> list[str]:
    """The files that a part would change, as far as its words tell."""
    program = part.program
    operands, edited = part.operands, [*part.writes]
    if program in ("sed", "perl", "yq", "awk") and any(re.match(r"-[a-z]*i|--in-?place", word) for word in part.argv):
        # Its script is an operand too, and looks like a path.
        edited += [word for word in operands[:-1] if os.path.isfile(moved(part.folder, word) or "")] + operands[-1:]
    if program in _EDITORS or program == "mkdir":
        named = operands[1:] if program in ("chmod", "chown") else operands
        edited += [word.removeprefix("of=") for word in named if program != "dd" or word.startswith("of=")]
    if program in ("cp", "install", "ln", "mv", "rsync") and operands:
        into = moved(part.folder, operands[-1])
        inside = [f"{operands[-1]}/{os.path.basename(word)}" for word in operands[:-1]]
        edited += inside if into and into.is_dir() else [operands[-1]]
    if program in ("curl", "wget"):
        edited += [
            word for option, word in pairwise(part.argv) if re.fullmatch(r"-\w*[oO]|--output(-document)?", option)
        ]
    return [word for word in edited if word != "-"]


def _guarded_edits(program: str, part: Part, operands: list[str], places: Places) -> Iterator[str]:
    edited = edited_by(part)
    if program == "git" and {"checkout", "restore", "rm", "mv"} & set(operands):
        edited += operands
    if program.startswith(_INTERPRETERS):
        code = " ".join([*operands, part.stdin or ""])
        is_writing = re.search(r"write|unlink|remove|rename|['\"][wa]b?['\"]", code)
        edited += map(os.path.expanduser, re.findall(r"['\"]([^'\"\n]{3,400})['\"]", code)[:200]) if is_writing else []
    yield from (word for word in edited if places.is_guarded(moved(part.folder, word)))
    # Moving a folder away takes what it holds along.
    for word in operands[:-1] if program == "mv" else ():
        if (path := moved(part.folder, word)) and any(path in guarded.parents for guarded in places.guarded):
            yield word


def _deleted_trees(program: str, argv: tuple[str, ...], operands: list[str]) -> list[str]:
    if program == "rm" and any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--rec\w*", word) for word in argv):
        return operands
    if (
        program == "rsync"
        and operands
        and ":" not in operands[-1]
        and any(word.startswith("--delete") for word in argv)
    ):
        return [] if "-n" in argv or "--dry-run" in argv else operands[-1:]
    if program == "find" and ("-delete" in argv or "rm" in argv):
        return [f"{start}/…" for start in takewhile(lambda word: word[:1] not in "-(!", argv[1:])] or ["./…"]
    return []


def _is_expendable(word: str, folder: Path | None, places: Places) -> bool:
    if re.match(r"[$`]", word):
        # What a variable holds is not known. If it is empty, though, `$DIR/*` is everything.
        return not re.search(r"/\*?$", word)
    # `build/*` is judged as `build`, and `*.egg-info` as one file.
    path = moved(folder, re.sub(r"[*?$`]", "x", re.sub(r"(^|/)\*$", r"\1.", word)))
    if path is None:
        return not word.startswith(("..", ".git"))
    if path.name == ".git" or any(
        f"{own}{os.sep}".startswith(os.path.join(path, "")) for own in (*places.project, *places.foreign)
    ):
        return False
    if places.in_project(path) or path.name in ("node_modules", "__pycache__"):
        return True
    # A home or a project inside the temporary folder is still one.
    home = real(Path.home())
    if home.is_relative_to(path) or not set(path.parents).isdisjoint(places.foreign):
        return False
    temporary = {real(name) for name in (*map(os.environ.get, ("TMPDIR", "TEMP")), "/tmp", "/var/tmp") if name}
    return next((parent for parent in path.parents if parent == home or parent in temporary), home) != home

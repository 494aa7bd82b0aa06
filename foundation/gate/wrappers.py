"""Programs whose job is to run another program."""

import re
import shlex
from typing import NamedTuple

Argv = tuple[str, ...]

_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})

# Each wrapper's options that take a value.
_PREFIXES = {
    "builtin": "",
    "busybox": "",
    "command": "",
    "doas": "-u -C",
    "env": "-u --unset -C --chdir -S --split-string",
    "exec": "-a",
    "ionice": "-c -n --class --classdata",
    "nice": "-n --adjustment",
    "nohup": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -r -t -T -U",
    "time": "-f --format -o --output",
    "timeout": "-k --kill-after -s --signal",
    "uvx": "--from --with --python -p --spec --project --directory",
    "watch": "-n --interval",
    "xargs": "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars",
}
AS_ANOTHER_USER = "it runs as another user"
_DOUBTS = {
    "doas": AS_ANOTHER_USER,
    "sudo": AS_ANOTHER_USER,
    "xargs": "its arguments are only known at run time",
    "uvx": "it runs in an environment of its own",
    "nohup": "it writes a file of its own",
}


class Wrapped(NamedTuple):
    commands: tuple[Argv, ...] = ()
    script: str | None = None
    folder: str | None = None
    variables: tuple[str, ...] = ()
    doubt: str | None = None
    acts_itself: bool = False
    remote: bool = False


class SshCall(NamedTuple):
    options: tuple[tuple[str, str], ...]  # Each letter with its value.
    destination: str
    command: Argv


def ssh_call(rest: Argv) -> SshCall:
    """ssh's arguments as ssh reads them: options may also follow the destination."""
    options, destination = [], ""
    while rest and (rest[0].startswith("-") or not destination):
        word, rest = rest[0], rest[1:]
        if word == "--":
            if not destination and rest:
                destination, rest = rest[0], rest[1:]
            break
        if not word.startswith("-"):
            destination = word
        for at, letter in enumerate(word[1:] if word.startswith("-") else "", start=2):
            takes_value = letter in "BbcDEeFIiJLlmOoPpQRSWw"
            value = word[at:] if takes_value else ""
            if takes_value and not value and rest:
                value, rest = rest[0], rest[1:]
            options.append((letter, value))
            if takes_value:
                break
    return SshCall(tuple(options), destination, rest)


def program_name(word: str) -> str:
    """`git` for `/usr/bin/git` and for `C:\\Git\\Git.exe`."""
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return name[:-4] if name.endswith((".exe", ".cmd", ".bat")) else name


def unwrap(argv: Argv, stdin: str | None) -> Wrapped | None:
    """What `argv` would run in turn, or None if it is not a wrapper."""
    name, rest = program_name(argv[0]), argv[1:]
    if name in _SHELLS:
        return _shell(rest, stdin)
    if name == "eval":
        return Wrapped(script=" ".join(rest))
    if name in ("uv", "pipx", "poetry") and rest[:1] == ("run",):
        return _prefix("uvx", rest[1:])
    if (
        name in ("script", "su")
        and (at := next((i for i, word in enumerate(rest[:-1]) if re.fullmatch("-[a-z]*c", word)), None)) is not None
    ):
        return Wrapped(script=rest[at + 1], acts_itself=True)
    if name == "ssh" and (call := ssh_call(rest)).destination and not call.destination.startswith("git@"):
        # ssh joins the words, and the server's shell reads the result. With none, it opens that shell.
        return Wrapped(script=" ".join(call.command) or "login-shell", acts_itself=True, remote=True)
    if name == "find":
        return _find(rest)
    if re.fullmatch(r"python[\d.]*|py", name) and rest[:2] == ("-m", "foundation"):
        return Wrapped(commands=(rest[1:],))
    if name in _PREFIXES and not (name == "command" and rest[:1] in (("-v",), ("-V",))):
        wrapped = _prefix(name, rest)
        if wrapped and name == "xargs" and stdin:
            given = [word.strip("'") for word in re.findall(r"'[^']*'|\S+", stdin)[:50]]
            return wrapped._replace(
                commands=tuple((*(word for word in argv if word != "{}"), *given) for argv in wrapped.commands)
            )
        return wrapped
    return None


def _shell(rest: Argv, stdin: str | None) -> Wrapped | None:
    has_script, doubt = False, None
    words = iter(rest)
    for word in words:
        if not word.startswith(("-", "+")):
            return Wrapped(script=word, doubt=doubt) if has_script else None
        if word in ("--rcfile", "--init-file"):
            doubt = "it reads a start-up file"
            next(words, None)
        elif not word.startswith("--"):
            has_script |= "c" in word
            if word[-1] in "oO":
                next(words, None)
    return None if stdin is None else Wrapped(script=stdin, doubt=doubt)


def _find(rest: Argv) -> Wrapped | None:
    commands = []
    for index, word in enumerate(rest):
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            end = next((at for at in range(index, len(rest)) if rest[at] in (";", "+")), len(rest))
            commands.append(rest[index + 1 : end])
    return Wrapped(commands=tuple(filter(None, commands)), acts_itself=True) if commands else None


def _prefix(name: str, rest: Argv) -> Wrapped | None:
    valued = _PREFIXES[name].split()
    options: dict[str, str] = {}
    variables = []
    while rest and (rest[0].startswith("-") or re.match(r"\w+=", rest[0])):
        word, rest = rest[0], rest[1:]
        key, _, value = word.partition("=")
        if not word.startswith("-"):
            variables.append(key)
        elif word in valued and rest:
            options[word], rest = rest[0], rest[1:]
        elif word[:2] in valued:
            options[word[:2]] = word[2:]
        else:
            options[key] = value
    if name == "timeout":
        rest = rest[1:]
    doubt = _DOUBTS.get(name)
    if name == "time" and options.keys() & {"-o", "--output"}:
        doubt = "it writes a file of its own"
    if name == "env" and (split := options.get("-S") or options.get("--split-string")):
        return Wrapped(script=f"{split} {shlex.join(rest)}", variables=tuple(variables))
    if name == "watch":
        return Wrapped(script=" ".join(rest))
    folder = options.get("--chdir") or options.get({"env": "-C", "sudo": "-D"}.get(name, ""))
    return Wrapped((rest,), None, folder, tuple(variables), doubt) if rest else None

"""Writes and reads the command lines that hosts, git and ssh hand to a shell.

On Windows a host's shell is seldom certain. Claude Code uses Git Bash or else PowerShell, Codex uses PowerShell or else
cmd, and Cursor also runs Claude Code's hooks, at the end of a PowerShell pipeline. So one line must suit them all.

Claude Code's `args` would avoid the shell, but its older versions ignore such a hook, and Cursor runs these hooks too.
"""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from foundation.system.errors import Refused
from foundation.system.paths import find_program
from foundation.system.platforms import IS_WINDOWS

HAS_QUICK_GUARD = not IS_WINDOWS  # Its client is a bash script, and its server waits on a pipe and a socket at once.
HAS_SHELL_STARTUP = not IS_WINDOWS  # An agent's shell there is PowerShell, which reads no file that a variable names.
HOOK_SHELLS = ("bash", "powershell") if IS_WINDOWS else ("bash",)  # The last is the system's own.
SPAWN_OPTIONS = ", windowsHide: true" if IS_WINDOWS else ""  # For a plugin, or Node shows a window for each hook.

_SPECIAL_RUN = re.compile(r"[^\w./:~-]+")
# PowerShell takes typographic quotes for plain ones.
_APOSTROPHES = re.compile("(['\u2018-\u201b]+)")
_ACTIVE_IN_DOUBLE_QUOTES = re.compile(r'((?:[`"\u201c-\u201e]|\$(?=[^ ]))+)')
_ACTIVE_IN_A_QUOTED_PATH = re.compile(r"[`$%\u201c-\u201e]")
_BATCH_RUNNERS = ("npx", "npm", "pnpm", "pnpx", "yarn")


def join_hook_line(argv: Sequence[str], shells: Sequence[str] = ()) -> str:
    """Return the line that runs `argv` on this system. `shells` are those that its host may use on Windows."""
    if not IS_WINDOWS:
        return shlex.join(argv)
    if "cmd" not in shells or " " not in argv[0]:
        return join_for_any_shell(argv)
    # cmd passes a line on as it is. Unless that starts with a quote, a virtual environment's python.exe takes its own
    # name to end at the first space, and runs the rest as a script in the current folder.
    if active := _ACTIVE_IN_A_QUOTED_PATH.search(program := argv[0].replace("\\", "/")):
        message = f"No hook can start {argv[0]} in both cmd and PowerShell, as its path has a space and {active[0]}."
        raise Refused(message, hint="Install foundation in a folder whose path lacks one of the two.")
    # To PowerShell `&` calls the quoted program. To cmd it ends a command, so one that does nothing comes first.
    return f'cd . ; & "{program}" {join_for_any_shell(argv[1:])}'


def quote_path(path: str) -> str:
    """Return an absolute path as one word of a hook's line."""
    return join_hook_line([path])


def join_for_any_shell(argv: Sequence[str]) -> str:
    """Return one line that bash, cmd and PowerShell all read as `argv`, whose words are plain or absolute paths.

    Only the special characters are quoted, as in `C:/Ann" "Lee`: PowerShell would print a word that starts with a quote
    instead of running it. A quote then also stands between `$` or `%` and any name, so no shell finds a variable.
    """
    return " ".join(_SPECIAL_RUN.sub(lambda run: _quote_run(run[0]), word.replace("\\", "/")) for word in argv)


def _quote_run(run: str) -> str:
    # No spelling of a backtick or of `$(` suits all three. cmd keeps the apostrophes, but still reads one word.
    parts = enumerate(_ACTIVE_IN_DOUBLE_QUOTES.split(run))
    return "".join(f"'{part}'" if index % 2 else f'"{part}"' for index, part in parts if part)


def find_hook_shell(shells: Sequence[str]) -> tuple[str, Path] | None:
    """Return the name and the program of the first of a host's `shells` that is installed. It is only for Windows."""
    for shell in shells if IS_WINDOWS else ():
        if shell == "bash":  # The one on the PATH may be WSL's.
            names = [find_git_shell(find_program("git", Path.home()))]
        else:
            names = ["pwsh", "powershell"] if shell == "powershell" else [os.environ.get("COMSPEC", "cmd")]
        if program := next(filter(None, (find_program(name, Path.home()) for name in names)), None):
            return shell, program
    return None


def build_shell_call(shell: str, program: Path, line: str) -> list[str] | str:
    """Return the command that runs a line. cmd's is one text, as it cannot read the escapes in a quoted argument."""
    if shell == "cmd":
        return f'"{program}" /C "{line}"'
    return [str(program), *(["-c"] if shell == "bash" else ["-NoProfile", "-NonInteractive", "-Command"]), line]


def add_answer_on_failure(line: str, answer: str, shell: str) -> str:
    """Return a line for one of `HOOK_SHELLS` that prints `answer`, and succeeds, if `line` fails or cannot start."""
    if shell == "bash":
        return f"{line} || echo {shlex.quote(answer)}"
    quoted = _APOSTROPHES.sub(r"\1\1", answer)
    return f"{line}; if (-not $?) {{ Write-Output '{quoted}'; exit 0 }}"  # Windows PowerShell 5.1 has no `||`.


def split_hook_line(line: str) -> list[str]:
    """Split a line from a host's settings into words and operators. On Windows a backslash is part of a path."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.escape = "" if IS_WINDOWS else lexer.escape
    try:
        return list(lexer)
    except ValueError:
        return line.split()


def is_batch_command(command: str) -> bool:
    """Tell whether a command is a batch file of Windows, which a host that uses no shell may fail to start.

    The PATH is not searched, so that a host's entry is the same from whichever shell it is written.
    """
    return IS_WINDOWS and (command.lower() in _BATCH_RUNNERS or command.lower().endswith((".cmd", ".bat")))


def join_for_git(argv: Sequence[str]) -> str:
    """Return a command for git's config. git runs it in sh on every system, where a program's path needs slashes."""
    return shlex.join([argv[0].replace(os.sep, "/"), *argv[1:]])


def find_git_shell(git: Path | None) -> str:
    """Return the sh in which `git` runs commands. Git for Windows brings its own, and leaves it off the PATH."""
    shells = (folder / "bin/sh.exe" for folder in git.parents[1:3]) if git and IS_WINDOWS else ()
    return next((str(shell) for shell in shells if shell.is_file()), "sh")


def join_proxy_command(argv: Sequence[str]) -> str:
    """Return a line for ssh's ProxyCommand. Git for Windows's ssh runs it in sh, and Windows's own in no shell."""
    if not IS_WINDOWS:
        return shlex.join(argv)
    return f'"{Path(argv[0]).as_posix()}" {join_for_any_shell(argv[1:])}'


def find_ssh_home() -> str:
    """Return the home in which ssh looks for `.ssh`. Except on Windows it is the passwd entry's, whatever HOME says."""
    if sys.platform != "win32":
        import pwd

        try:
            return pwd.getpwuid(os.getuid()).pw_dir
        except KeyError:
            pass
    return str(Path.home())

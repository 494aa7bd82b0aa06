"""The lines that the gate adds to an agent's script, in sh and in PowerShell from version 5.1."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from foundation.policy.caller import SESSION_ID
from foundation.system.platforms.shells import quote_for_powershell, spell_for_sh
from foundation.workspace.machine import Machine

if TYPE_CHECKING:
    from foundation.policy.shell import Language

APPROVAL_PROGRAM = "foundation-yes"
ALIASES_NAME = "aliases.csv"  # Among the launchers. PowerShell reads it even where it may run no script's file.
REFUSAL = "exit 125"  # Ends a script in either language.
# Without this, PowerShell exits with 1 whatever the status of its last program was.
POWERSHELL_ENDING = "\n\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"


def build_export_line(machine: Machine, session: str | None, language: "Language" = "sh") -> str:
    """Return the shell line that puts the launchers first on the PATH, and tells them the session."""
    if language == "sh":
        return f"{_build_sh_export(machine, session)}; . {quote_path_for_sh(machine.launcher_functions)}"
    texts = session or "", f"{machine.agent_launchers}{os.pathsep}", str(machine.agent_launchers / ALIASES_NAME)
    name, folder, aliases = map(quote_for_powershell, texts)
    return f"$env:{SESSION_ID} = {name}; $env:PATH = ({folder} + $env:PATH); Import-Alias -Force -LiteralPath {aliases}"


def build_fileless_prefix(machine: Machine, session: str | None, programs: Iterable[str]) -> str:
    """Return a prefix for sh that names no file, and so defines the functions for these programs by itself."""
    folder = quote_path_for_sh(machine.agent_launchers)
    functions = (f'{name}() {{ PATH={folder}:"$PATH" command {name} "$@"; }}; ' for name in dict.fromkeys(programs))
    return f"{_build_sh_export(machine, session)}; {''.join(functions)}"


def _build_sh_export(machine: Machine, session: str | None) -> str:
    return f'export {SESSION_ID}={shlex.quote(session or "")} PATH={quote_path_for_sh(machine.agent_launchers)}:"$PATH"'


def build_prefixes(machine: Machine, session: str | None, languages: "tuple[Language, ...]") -> "dict[Language, str]":
    """Return what must stand in front of a script for it to meet the launchers, for each language that it may be in.

    A shell that is given the other one's prefix must not go on without launchers. So PowerShell's has a bracket that sh
    cannot parse, and that of sh has a `<`, which PowerShell cannot.
    """
    endings = {"sh": " </dev/null; " if languages[1:] else "; ", "powershell": "; "}
    return {language: build_export_line(machine, session, language) + endings[language] for language in languages}


def build_yes_line(code: str, language: "Language") -> str:
    """Return the line that presents a question's code, and runs the lines that it gets for it."""
    return f'eval "$({APPROVAL_PROGRAM} {code})"' if language == "sh" else f"iex ({APPROVAL_PROGRAM} {code})"


def build_approval_lines(variable: str, secret: str, file: Path | None, language: "Language") -> str:
    """Return the lines that give a shell an approval's secret, and delete its `file` when that shell ends."""
    if language == "sh":
        ending = f"; trap {shlex.quote(f'rm -f {quote_path_for_sh(file)}')} EXIT" if file else ""
        return f"export {variable}={secret}{ending}"
    from urllib.parse import quote

    # PowerShell decodes a program's output in the console's code page, which may lack letters of the path.
    path = f"[uri]::UnescapeDataString('{quote(str(file))}')"
    removal = f"[IO.File]::Delete({path})"  # While it exits, it cannot load the module of `Remove-Item`.
    ending = f"; $null = Register-EngineEvent PowerShell.Exiting -Action {{ {removal} }}" if file else ""
    # A host would take the status of our own program for that of a script which runs no other.
    return f"$env:{variable} = '{secret}'{ending}; $global:LASTEXITCODE = $null"


def list_variables(script: str, language: "Language") -> set[str]:
    """Return the variables of this process's environment that a script names."""
    pattern = r"\$\{?([A-Za-z_]\w*)" if language == "sh" else r"(?i)\benv:([a-z_]\w*)"
    return {name for name in re.findall(pattern, script) if name in os.environ}


def quote_path_for_sh(path: Path) -> str:
    return shlex.quote(spell_for_sh(path))

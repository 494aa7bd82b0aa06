"""Tells whether an agent's shell has the launchers, and provides the prefix for a script whose shell has not."""

from pathlib import Path

from foundation.config_cache.reader import ConfigCache
from foundation.gate.calls import SessionCalls
from foundation.gate.launchers import write_launchers
from foundation.gate.shell_lines import build_fileless_prefix
from foundation.hook.caller import Caller
from foundation.policy.guard import GuardContext, Verdict
from foundation.policy.shell import Language
from foundation.system.paths import find_program, resolve_path
from foundation.system.platforms.shells import get_login_shell
from foundation.workspace.host_records import HOSTS


def needs_prefix(
    verdict: Verdict,
    context: GuardContext,
    caller: Caller,
    language: Language,
    config: ConfigCache,
    calls: SessionCalls,
) -> bool:
    """Tell whether a script must meet launchers that its shell lacks. The person's own can serve a plain read."""
    may_launch = verdict.may_launch and bool(context.routed)  # It runs a program such as `make`.
    if not (may_launch or verdict.launched) or has_launchers(caller, language, config, calls):
        return False
    if may_launch or verdict.gated:
        return True
    found = (find_program(command.program, Path()) for command in verdict.launched)
    return not all(one and resolve_path(one.parent) == config.machine.launchers for one in found)


def has_launchers(caller: Caller, language: Language, config: ConfigCache, calls: SessionCalls) -> bool:
    """Tell whether the host puts our launchers first on the PATH of the shell that runs this call."""
    way = HOSTS[caller.host].launchers
    if way == "env file":  # PowerShell does not read that file.
        return language == "sh" and calls.env_file_mark.exists()
    return _reads_startup_files(caller, config) if way == "start-up files" else caller.has_plugin_launchers


def choose_prefix(
    usual: str, language: Language, verdict: Verdict, script: str, caller: Caller, config: ConfigCache
) -> str:
    """Write the launchers, and return the prefix that the guard itself puts in front of a script."""
    write_launchers(config)
    if not (HOSTS[caller.host].checks_paths and language == "sh"):
        return usual
    # The host would ask about the functions too. They are only needed where the PATH can change unseen.
    is_unseen = "eval" in script or any(command.program in ("source", ".") for command in verdict.commands)
    programs = [command.program for command in verdict.launched if is_unseen]
    return build_fileless_prefix(config.machine, caller.session, programs)


def ask_for_prefix(verdict: Verdict, prefixes: dict[Language, str]) -> str:
    """Return the denial that tells an agent the line which gives its shell the launchers."""
    who = f"`{verdict.launched[0].program}` would" if verdict.launched else "A program that this starts could"
    condition = "is PowerShell" if next(iter(prefixes)) == "sh" else "is not PowerShell"
    lines = f"\nOr, if this shell {condition}:\n".join(prefixes.values())
    return (
        f"Denied: {who} act as whoever is signed in, as this shell has no launchers. "
        f"Run the same command, and your later ones in this project, with this in front of it:\n{lines}"
    )


def remove_prefix(typed: str, prefixes: dict[Language, str]) -> tuple[str, tuple[Language, ...]]:
    """Return a script without our prefix, and its possible languages. A prefix settles the language."""
    for language, prefix in prefixes.items():
        if typed.startswith(prefix):
            return typed.removeprefix(prefix), (language,)
    return typed, tuple(prefixes)


def _reads_startup_files(caller: Caller, config: ConfigCache) -> bool:
    """Tell whether a host's settings point its shell at our start-up files, and that shell reads them."""
    settings = HOSTS[caller.host].home / HOSTS[caller.host].trust_file_name
    if not settings.is_file():
        return False
    variable = {"bash": "BASH_ENV", "zsh": "ZDOTDIR"}.get(caller.chosen_shell or get_login_shell())
    lines = [line for line in settings.read_bytes().decode(errors="replace").splitlines() if line.lstrip()[:1] != "#"]
    is_filtered = any(line.lstrip().startswith("include_only") for line in lines)
    ours = [line for line in lines if variable and variable in line and config.machine.shell_startup.name in line]
    return bool(ours) and not is_filtered

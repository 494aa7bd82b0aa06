"""Shell completion. The scripts only pass the typed words on, so they never need updating."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from foundation.cli.help import arguments_of
from foundation.workspace.errors import FoundationError
from foundation.workspace.host_homes import HOSTS
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root, find_root, skill_folders

SCRIPTS = {
    "bash": """\
_foundation() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("${word// /\\\\ }"); done \\
    < <(foundation __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _foundation foundation""",
    "zsh": """\
_foundation() {
  local -a found=(${(f)"$(foundation __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _foundation foundation""",
    "fish": """\
function __foundation_words
  set -l typed (commandline -ct)
  set -l found (foundation __complete (commandline -opc)[2..] "$typed" 2>/dev/null)
  set -q found[1]; and printf '%s\\n' $found; or __fish_complete_path "$typed"
end
complete -c foundation -f -a '(__foundation_words)'""",
}


def _plans(root: Root) -> Iterable[str]:
    from foundation.loop.saved import SavedPlans

    return (saved.plan["id"] for saved in SavedPlans(Machine()).waiting(root.path))


def _tasks(root: Root) -> Iterable[str]:
    from foundation.gate.tasks import Tasks

    return (task.name for task in Tasks(Machine()).open_in(root.path))


def _providers(root: Root) -> Iterable[str]:
    from foundation.identity.provider import provider_names

    return provider_names(root)


# By a parameter's name or, for a plain `name`, by its command's group.
_NAMES: dict[str, Callable[[Root], Iterable[str]]] = {
    "project": lambda root: root.files.stems(root.projects),
    "profile": lambda root: root.files.stems(root.profiles),
    "skill": lambda root: (path.name for path in skill_folders(root.skills, root.files)),
    "namespace": lambda root: ["global", "personal", *root.files.stems(root.projects)],
    "host": lambda root: HOSTS,
    "plan": _plans,
    "task": _tasks,
    "provider": _providers,
}
_WORDS = {"language": ("en", "zh"), "max_risk": ("L0", "L1", "L2", "L3"), "shell": tuple(SCRIPTS)}
_WORDS |= {
    "privacy": ("public", "personal", "private"),
    "keep": ("mine", "theirs"),
    "outcome": ("done", "blocked", "failed"),
}


def completions(command: Any, words: list[str]) -> list[str]:
    """`words` are those after `foundation`. The last is being typed."""
    *before, typed = words or [""]
    path = []
    while hasattr(command, "commands") and before and before[0] in command.commands:
        command = command.commands[before[0]]
        path.append(before.pop(0))
    if hasattr(command, "commands"):
        found = [name for name, inner in command.commands.items() if not inner.hidden]
    elif "--" in before:
        found = []
    else:
        found = _for_command(command, path, before, typed)
    return sorted(word for word in found if word.startswith(typed.replace("\\ ", " ")))


def _for_command(command: Any, path: list[str], before: list[str], typed: str) -> list[str]:
    options = {flag: one for one in command.params if one.param_type_name == "option" for flag in one.opts}
    with_value = [word in options and not options[word].is_flag for word in before]
    if before and with_value[-1]:
        return _values(options[before[-1]].name)
    if typed.startswith("-"):
        return ["--help", *(flag for flag, one in options.items() if not one.hidden and flag.startswith("--"))]
    given = sum(
        not (word.startswith("-") or is_value) for word, is_value in zip(before, [False, *with_value], strict=False)
    )
    arguments = arguments_of(command)
    if not arguments or (given >= len(arguments) and arguments[-1].nargs != -1):
        return []
    name = arguments[min(given, len(arguments) - 1)].name
    is_new = path[-1] in ("add", "new", "assign")
    return _values(name if name not in ("name", "names") else "" if is_new else path[0])


def _values(name: str) -> list[str]:
    with contextlib.suppress(FoundationError, OSError):
        if find := _NAMES.get(name.removesuffix("s")):
            return list(find(find_root(None, Path.cwd(), Machine())))
    return list(_WORDS.get(name, ()))

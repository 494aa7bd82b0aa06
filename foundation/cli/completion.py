"""Shell completion. The scripts only pass the typed words on, so they never need updating."""

import re
from typing import Any

from foundation.cli.candidates import candidates
from foundation.cli.help import arguments_of

SCRIPTS = {
    "bash": """\
_foundation() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("${word// /\\\\ }"); done \\
    < <(foundation __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  [[ ${COMPREPLY[0]} != *= ]] || compopt -o nospace
}
complete -o default -F _foundation foundation""",
    "zsh": """\
_foundation() {
  local -a found=(${(f)"$(foundation __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -- ${found:#*=}; compadd -S "" -- ${(M)found:#*=}; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _foundation foundation""",
    "fish": """\
function __foundation_words
  set -l typed (commandline -ct)
  set -l found (foundation __complete (commandline -opc)[2..] "$typed" 2>/dev/null)
  set -q found[1]; and printf '%s\\n' $found; or complete -C "__foundation_files $typed"
end
complete -c foundation -f -a '(__foundation_words)'""",
}


def completions(command: Any, words: list[str]) -> list[str]:
    """`words` are those after `foundation`. The last is being typed."""
    *before, typed = words or [""]
    # bash splits `--namespace=gl` at the sign and completes the rest; the others complete the whole word.
    option, sign, value = typed.partition("=") if re.match("--[a-z-]+=", typed) else ("", "", typed.removeprefix("="))
    before, typed = [word for word in (*before, option) if word not in ("", "=")], value
    path = []
    while hasattr(command, "commands") and before and before[0] in command.commands:
        command = command.commands[before[0]]
        path.append(before.pop(0))
    if hasattr(command, "commands"):
        found = [name for name, inner in command.commands.items() if not inner.hidden]
        found += ["--help", *([] if path else ["--version"])] if typed.startswith("-") else []
    elif "--" in before:
        found = []
    else:
        found = _for_command(command, path, before, typed)
    return sorted(option + sign + word for word in found if word.startswith(typed.replace("\\ ", " ")))


def _for_command(command: Any, path: list[str], before: list[str], typed: str) -> list[str]:
    options = {
        flag: one
        for one in command.params
        if one.param_type_name == "option"
        for flag in (*one.opts, *one.secondary_opts)
    }
    with_value = [word in options and not options[word].is_flag for word in before]
    given = [
        word for word, is_value in zip(before, [False, *with_value], strict=False) if not (is_value or word[:1] == "-")
    ]
    if before and with_value[-1]:
        return candidates(options[before[-1]].name, path, given)
    if typed.startswith("-"):
        return ["--help", *(flag for flag, one in options.items() if not one.hidden and flag.startswith("--"))]
    arguments = arguments_of(command)
    if not arguments or (len(given) >= len(arguments) and arguments[-1].nargs != -1):
        return []
    return candidates(arguments[min(len(given), len(arguments) - 1)].name, path, given)

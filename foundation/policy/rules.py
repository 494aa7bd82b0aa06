"""Argv rules, and how one matches a command. Plain data and the standard library, so that it loads fast."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from foundation.policy.production import names_production
from foundation.policy.risk import Risk

BUILT_IN = "built-in"
READS, WRITES = "<reads>", "<writes>"  # These stand for the program in a rule about files.

_PARSE_LIMIT = 64
_NO_DRY_RUN = ("--no-dry-run", "--dry-run=false", "--dry-run=none")
_SUBCOMMAND = r"[+A-Za-z][\w.-]*"
_HELP_ARGUMENTS = (("--version",), ("-h",), ("-V",), ("help",))


class Syntax(NamedTuple):
    """What we know of the options that a program takes before its subcommand."""

    values: tuple[str, ...] = ()  # They take a value.
    switches: tuple[str, ...] = ()  # They take none.
    doubtful: tuple[str, ...] = ()  # They take a value, and can make the program do anything.
    later: tuple[str, ...] = ()  # They follow the subcommand at hand, and take a value.


def select_syntax(known: Mapping[str, Syntax], program: str, arguments: tuple[str, ...]) -> Syntax:
    """Return a program's syntax, with the options of the subcommand that `arguments` name."""
    syntax = known.get(program, Syntax())
    parse = next(list_parses(arguments, 1, syntax), None)
    own = parse and known.get(f"{program} {parse.words[0]}")
    return syntax._replace(later=own.values) if own else syntax


class ParsedArgs(NamedTuple):
    """One way to split a command's arguments: the words that a rule names, and everything else."""

    words: tuple[str, ...]
    rest: tuple[str, ...]
    guessed: bool  # Whether an option that we do not know stands before one of the words.


def matches_pattern(word: str, pattern: str) -> bool:
    """Tell whether a word matches one of the glob patterns that `|` separates."""
    return any(_matches_glob(word, choice) for choice in pattern.split("|"))


def _matches_glob(word: str, pattern: str) -> bool:
    # fnmatch compiles each pattern, which for hundreds of plain words would be most of the guard's time.
    plain = pattern.partition("*")[0].partition("?")[0].partition("[")[0]
    return word == pattern if plain == pattern else word.startswith(plain) and fnmatchcase(word, pattern)


def has_argument(arguments: tuple[str, ...], pattern: str, valued: tuple[str, ...] = ()) -> bool:
    """Tell whether an argument matches a pattern. One with a space, such as `-X GET`, matches an option's value too.

    The `valued` options take a value. If `-c` is one, `-cfix` holds no `-f`.
    """
    option, space, value = pattern.partition(" ")
    if space and option.startswith("-"):
        given = (found.lower() for name in option.split("|") for found in _find_option_values(arguments, name, valued))
        return any(matches_pattern(found, value.lower()) for found in given)
    return any(_is_spelling_of(word, choice, valued) for word in arguments for choice in pattern.split("|"))


def _find_option_values(arguments: tuple[str, ...], option: str, valued: tuple[str, ...]) -> Iterator[str]:
    is_short = len(option) == 2
    for argument, following in zip(arguments, (*arguments[1:], ""), strict=False):
        if is_short and _is_spelling_of(argument, option, valued):
            yield argument.partition(option[1])[2].removeprefix("=") or following
        elif argument.partition("=")[0] == option:
            yield argument.partition("=")[2] or following


def _is_spelling_of(argument: str, pattern: str, valued: tuple[str, ...]) -> bool:
    """Tell whether `argument` is `pattern`, also as `--option=value`, a shortened `--opt` or one letter of `-abc`."""
    if _matches_glob(argument, pattern):
        return True
    if pattern.startswith("--") and argument.startswith("--"):
        name = argument.partition("=")[0]
        return len(name) > 3 and pattern.startswith(name)
    is_letter = len(pattern) == 2 and pattern[0] == "-" and pattern[1].isalpha()
    if not (is_letter and argument.startswith("-") and not argument.startswith("--") and pattern[1] in argument):
        return False
    return not any(f"-{letter}" in valued for letter in argument[1 : argument.index(pattern[1])])


def drop_void_options(arguments: tuple[str, ...], valued: tuple[str, ...]) -> tuple[str, ...]:
    """Leave out what only looks like an option: another option's value, and a dry run that is switched off."""
    is_real = any(word in _NO_DRY_RUN for word in arguments)
    return tuple(
        word
        for before, word in zip(("", *arguments), arguments, strict=False)
        if not (word.startswith("-") and (before in valued or (is_real and word.startswith(("--dry-run", "-n")))))
    )


def matches_program(program: str, pattern: str) -> bool:
    """Tell whether the first word of a rule names a program."""
    pattern = pattern.lower()
    may_match = program in pattern or "*" in pattern or "?" in pattern or "[" in pattern
    return may_match and matches_pattern(program, pattern)


class Rule(NamedTuple):
    """Gives a risk to the commands that have a certain program, subcommands and arguments."""

    command: tuple[str, ...]  # The program, then its subcommands.
    risk: Risk
    reason: str
    source: str
    any_of: tuple[str, ...] = ()
    none_of: tuple[str, ...] = ()
    only: tuple[str, ...] | None = None
    remote: bool = False  # It holds only for what runs on a server.
    destroys: bool = False  # No grant covers it, and on a server it is L3.
    branches: tuple[str, ...] = ()  # It holds only for a push that changes one of these.
    production: bool = False  # It holds only where the command names production.
    sql: tuple[str, ...] = ()  # Regular expressions, one of which a statement must start with.
    code: tuple[str, ...] = ()  # Regular expressions, one of which an argument or the input must hold, outside strings.
    lines: tuple[str, ...] = ()  # Patterns, one of which the whole command must match.
    always_asks: bool = False  # It is asked about outside projects too.
    agents_only: bool = False  # It does not hold for what the person runs.

    @property
    def only_adds(self) -> bool:
        """Whether it holds beside the other rules, so that it neither replaces one nor is replaced."""
        return self.always_asks or self.agents_only or self.command[0] in (READS, WRITES)

    @property
    def is_shipped(self) -> bool:
        return self.source.startswith(BUILT_IN)

    @property
    def name(self) -> str:
        options = f" with {', '.join(self.any_of)}" if self.any_of else ""
        return (
            (", ".join(self.lines) or " ".join(self.command))
            + options
            + (f" to {', '.join(self.branches)}" if self.branches else "")
        )

    def matches_program(self, program: str) -> bool:
        return matches_program(program, self.command[0])

    def matches(self, arguments: tuple[str, ...], syntax: Syntax) -> bool:
        return self.match_subcommands(arguments, syntax) is not None

    def match_subcommands(self, arguments: tuple[str, ...], syntax: Syntax) -> tuple[str, ...] | None:
        """Return the subcommands if the rule matches. A guessed parse counts only for L2 and above."""
        valued = syntax.later or (() if self.command[1:] else syntax.values)
        for parse in list_parses(arguments, len(self.command) - 1, syntax):
            if parse.guessed and self.risk < Risk.L2:
                continue
            if all(map(matches_pattern, parse.words, self.command[1:])) and self._matches_options(parse.rest, valued):
                return parse.words
        return None

    def _matches_options(self, rest: tuple[str, ...], valued: tuple[str, ...]) -> bool:
        if self.only is not None and not all(any(matches_pattern(word, kind) for kind in self.only) for word in rest):
            return False
        if self.any_of and not any(has_argument(rest, pattern, valued) for pattern in self.any_of):
            return False
        rest = drop_void_options(rest, valued) if self.risk >= Risk.L2 else rest
        return not any(has_argument(rest, pattern, valued) for pattern in self.none_of)

    def replaces(self, other: "Rule") -> bool:
        """Tell whether this rule is exact enough to replace `other`. Allowing `git push` must not allow `--force`."""
        as_exact = len(self.command) >= len(other.command)
        words = (*self.command[1:], *self.any_of)
        named = tuple(choice for word in words for choice in word.split("|"))
        same_options = not other.any_of or any(one in words or {*one.split("|")} & {*named} for one in other.any_of)
        same_text = not (other.sql or other.code) or bool(self.sql or self.code or words)
        same_target = not other.production or self.production or any(map(names_production, named))
        return other.risk is not Risk.FORBIDDEN and as_exact and same_options and same_text and same_target


def list_parses(arguments: tuple[str, ...], count: int, syntax: Syntax) -> Iterator[ParsedArgs]:
    """Yield every way to take `count` subcommands from `arguments`. An unknown option may or may not have a value."""
    pending = [(0, ParsedArgs((), (), False))]
    forks = 0
    while pending:
        index, (words, rest, guessed) = pending.pop()
        while index < len(arguments) and len(words) < count:
            word = arguments[index]
            index += 1
            if not word.startswith("-"):
                words += (word,)
            elif word in syntax.values or word in syntax.doubtful:
                index += 1
            elif word not in syntax.switches and word.partition("=")[0] not in syntax.values:
                rest += (word,)
                if "=" not in word and forks < _PARSE_LIMIT:
                    forks += 1
                    pending.append((index + 1, ParsedArgs(words, rest + arguments[index : index + 1], True)))
                    guessed = True
        if len(words) == count:
            yield ParsedArgs(words, rest + arguments[index:], guessed)


def asks_for_help(arguments: tuple[str, ...]) -> bool:
    """Tell whether the arguments of an account's tool ask only for its help, version or completion."""
    # After an operand, such as an issue's number, some tools take `--help` for more text.
    if arguments[-1:] == ("--help",) and all(re.fullmatch(_SUBCOMMAND, word) for word in arguments[:-1]):
        return True
    return arguments[:1] in (("completion",), ("__complete",)) or arguments in _HELP_ARGUMENTS


def parse_leading_options(arguments: tuple[str, ...], syntax: Syntax) -> Iterator[tuple[str, str]]:
    """Yield the options that come before the subcommand, with their values."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            return
        name, _, value = word.partition("=")
        yield name, next(words, "") if word in syntax.values or word in syntax.doubtful else value

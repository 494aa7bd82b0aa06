"""Parses PowerShell into a small tree. It goes on after what it cannot read, so that no later command is missed.

The tree-sitter grammar for PowerShell cannot do this job: it fails on `$HOME\\Documents`, `--tb=short` and
`git checkout -- .`, and drops words or whole commands where it fails.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

# fmt: off
Kind = Literal[
    "word", "string", "joined", "variable", "splat", "type", "parameter", "operator", "list", "group", "block", "table",
    "member", "call", "index", "expression", "assignment", "command", "redirect", "pipeline", "clause", "function",
]
# fmt: on

_SINGLE, _DOUBLE, _DASHES = "'‘’‚‛", '"“”„', "-–—―"
# Windows PowerShell has no escape `e, so there it is the letter.
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_GAP = re.compile(r"(?:[^\S\r\n]+|`\r?\n|`(?=\s)|<#.*?(?:#>|\Z)|#[^\r\n]*|\ufeff)*", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\{([^}]{0,1000})\}|(\w[\w?]*(?::(?!:)[\w?]+)?|[$?^]))")
_PLAIN_WORD = re.compile(rf"[^\s;|&(){{}},`${_SINGLE}{_DOUBLE}]+")
_PLAIN_STRING = re.compile(rf"[^`${_DOUBLE}]+")
_REDIRECT = re.compile(r"[1-6*]?>(?:&[12]|>)?|<")
_KEYWORD = (
    r"(?i)(?::\w+\s+)?(if|elseif|else|while|for|foreach|do|until|switch|try|catch|finally|trap|begin|process|end|clean"
    r"|param|dynamicparam)(?=\s*(?:[({\[#]|<#|-(?:reg|wild|exact|case|file|par)))"
)
_NEXT_KEYWORD = r"(?i)(?:\s|#[^\r\n]*+)*+(elseif|else|catch|finally|until)(?![\w-])"
_NUMBER = r"(?i)(?:0x[\da-f]+|\d+(?:\.\d+)?(?:e\d+)?|\.\d+)[ld]?(?:[kmgtp]b)?(?=$|[\s;|&)}\],+*/%=<>-]|\.\.)"
_OPERATOR = rf"[{_DASHES}][a-zA-Z]+|\+\+|--|\.\.|\?\?|[{_DASHES}+*/%!?:,]"


class TooComplex(Exception):
    """The script would take too long to read or to follow."""


class Node(NamedTuple):
    kind: Kind
    text: str = ""  # A word's or a string's value, or a name.
    children: tuple["Node", ...] = ()
    source: str = ""  # A command's argument, or a call, as it was typed.

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all that are inside it."""
        yield self
        for child in self.children:
            yield from child.walk()


def parse(script: str, most_steps: int = 300_000) -> tuple[Node, bool]:
    """Return a script as a block, and whether all of it was understood."""
    parser = _Parser(script, most_steps)
    return Node("block", "", parser.read_statements("")), parser.is_understood


class _Parser:
    """Reads from a position on. After a command's name, PowerShell reads arguments, and elsewhere expressions."""

    def __init__(self, text: str, most_steps: int) -> None:
        self.text, self.at, self.is_understood = text, 0, True
        self.steps_left = most_steps

    def peek(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise TooComplex
        return re.compile(pattern).match(self.text, self.at)

    def take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if found := self.peek(pattern):
            self.at = found.end()
        return found

    def is_at(self, characters: str) -> bool:
        return self.at < len(self.text) and self.text[self.at] in characters

    def take_sign(self, characters: str) -> bool:
        is_there = self.is_at(characters)
        self.at += is_there
        return is_there

    def skip_gap(self, also: str = "") -> None:
        self.take(_GAP)
        while self.take_sign(also):
            self.take(_GAP)

    def is_at_end(self) -> bool:
        """Skip blanks and comments, and tell whether the command or the expression ends here."""
        self.skip_gap()
        return self.at >= len(self.text) or self.is_at("\r\n;|&)}")

    def has_more(self, closer: str) -> bool:
        """Skip to the next statement, and tell whether there is one before `closer`."""
        self.skip_gap("\r\n;")
        if self.at >= len(self.text):
            self.is_understood &= not closer
            return False
        return not self.take_sign(closer)

    def skip_if_stuck(self, start: int) -> None:
        if self.at == start:
            self.at, self.is_understood = start + 1, False

    def read_statements(self, closer: str) -> tuple[Node, ...]:
        statements = []
        while self.has_more(closer):
            start = self.at
            statements.append(self.read_statement())
            self.take(r"&&?|\|\|")
            self.skip_if_stuck(start)
        return tuple(statements)

    def read_statement(self) -> Node:
        if keyword := self.take(_KEYWORD):
            clauses = [self.read_clause(keyword[1].lower())]
            while keyword := self.take(_NEXT_KEYWORD):
                clauses.append(self.read_clause(keyword[1].lower()))
            return Node("group", "", tuple(clauses))
        if named := self.take(
            r"(?i)(function|filter|class|enum|data(?=\s+\w+\s*\{))\s+(?:\w+:(?=\w))?([^\s({]+)(?:\s*:[^{\n]+)?"
        ):
            clause = self.read_clause(named[1].lower())
            return Node("function", named[2].lower(), clause.children)
        self.take(r"(?i)(return|throw|exit|break|continue)(?![\w.-])|using +(namespace|module|assembly) +[\w./\\-]+")
        stages = [self.read_stage()]
        while self.take(r"\s*\|(?!\|)"):
            self.skip_gap("\r\n")
            stages.append(self.read_stage())
        return Node("pipeline", "", tuple(stages))

    def read_clause(self, keyword: str) -> Node:
        """Read what follows a keyword, up to its block."""
        parts = []
        while True:
            self.skip_gap("\r\n,")
            if keyword == "foreach" and (loop := self.take(r"(?i)\(\s*\$(\w+)\s+in\b")):
                parts += [Node("variable", loop[1].lower()), Node("group", "", self.read_statements(")"))]
            elif keyword in ("switch", "class", "enum") and self.take_sign("{"):
                return Node("clause", keyword, (*parts, self.read_cases()))
            elif self.is_at("({["):
                parts.append(self.read_value() or Node("word"))
                if parts[-1].kind == "block" or keyword in ("param", "until"):
                    break
            elif keyword == "switch" and not self.is_at_end():
                parts.append(self.read_argument())
            else:
                break
        return Node("clause", keyword, tuple(parts))

    def read_cases(self) -> Node:
        """Read the body of a `switch` or a class, in which only the blocks are code."""
        blocks = []
        while self.has_more("}"):
            start = self.at
            if (part := self.read_argument()).kind == "block":
                blocks.append(part)
            self.skip_if_stuck(start)
        return Node("block", "", tuple(blocks))

    def read_stage(self) -> Node:
        self.skip_gap()
        if not self.take(rf"&(?!&)|\.(?=[\s$({{{_SINGLE}{_DOUBLE}])"):
            if self.is_at(f"$(@[{{!,+{_DASHES}{_SINGLE}{_DOUBLE}") or self.peek(_NUMBER):
                return self.read_expression()
            return self.read_command("")
        return self.read_command("&")

    def read_command(self, operator: str) -> Node:
        words: list[Node] = []
        while not self.is_at_end():
            start = self.at
            if redirect := self.read_redirect():
                words.append(redirect)
            elif rest := self.take(r'--%(?!\S)((?:"[^"\r\n]*"|[^|\r\n])*)'):
                words.append(Node("operator", rest[1], source=rest[0]))
            else:
                words.append(self.read_list()._replace(source=self.text[start : self.at].strip()))
            self.skip_if_stuck(start)
        return Node("command", operator, tuple(words))

    def read_redirect(self) -> Node | None:
        if not (operator := self.take(_REDIRECT)):
            return None
        has_target = "&" not in operator[0] and not self.is_at_end()
        return Node("redirect", operator[0], (self.read_argument(),) if has_target else ())

    def read_list(self) -> Node:
        if name := self.take(rf"[{_DASHES}]([^\W\d][\w-]*)(:|(?=[\s;|&(){{}}]|$))"):
            has_value = name[2] and not self.is_at_end()
            return Node("parameter", name[1], (self.read_list(),) if has_value else ())
        items = [self.read_argument()]
        while self.take(r"[ \t]*,"):
            self.skip_gap("\r\n")
            items.append(self.read_argument())
        return Node("list", "", tuple(items)) if items[1:] else items[0]

    def read_argument(self) -> Node:
        start = self.at
        if not self.is_at("[") and (value := self.read_value()):
            whole = self.read_suffixes(value, start)
            # A variable that runs on, as in `$HOME\Documents`, is the start of a word.
            is_word = whole.kind in ("variable", "splat") and self.peek(r"[^\s;|&(){},]")
            if not is_word:
                return whole
            self.at = start
        return self.read_word()

    def read_word(self) -> Node:
        parts = []
        while True:
            if plain := self.take(_PLAIN_WORD):
                parts.append(Node("word", plain[0]))
            elif self.is_at(_SINGLE + _DOUBLE):
                parts.append(self.read_string())
            elif self.is_at("`$") and not self.peek(r"`\r?\n"):
                parts.append(self.read_expansion())
            else:
                return _join_parts(parts, "word")

    def read_expansion(self) -> Node:
        """Read what starts with a backtick or a dollar sign, in a word or a string."""
        if self.take(r"\$\("):
            return Node("group", "", self.read_statements(")"))
        if variable := self.take(_VARIABLE):
            return Node("variable", (variable[1] or variable[2] or "").lower())
        if code := self.take(r"`u\{([\da-fA-F]{1,4})\}"):
            return Node("string", chr(int(code[1], 16)).encode("utf-8", "replace").decode().strip("\0"))
        escaped = self.take(r"(?s)`(.?)|\$")
        return Node("string", _ESCAPES.get(escaped[1], escaped[1]) if escaped and escaped[0] != "$" else "$")

    def read_string(self) -> Node:
        if single := self.take(rf"[{_SINGLE}]((?:[^{_SINGLE}]+|[{_SINGLE}]{{2}})*+)([{_SINGLE}]?)"):
            self.is_understood &= bool(single[2])
            return Node("string", re.sub(f"[{_SINGLE}]([{_SINGLE}])", r"\1", single[1]))
        self.at += 1
        parts = []
        while self.at < len(self.text):
            if plain := self.take(_PLAIN_STRING) or self.take(f"[{_DOUBLE}]{{2}}"):
                parts.append(Node("string", plain[0][1] if plain[0][0] in _DOUBLE else plain[0]))
            elif self.take_sign(_DOUBLE):
                return _join_parts(parts, "string")
            else:
                parts.append(self.read_expansion())
        self.is_understood = False
        return _join_parts(parts, "string")

    def read_here_string(self) -> Node:
        if self.take(rf"@[{_SINGLE}][ \t]*"):
            body = self.take(rf"(?s)(.*?)(?:\r?\n[{_SINGLE}]@|\Z)")
            return Node("string", re.sub(r"^\r?\n", "", body[1]) if body else "")
        self.take(rf"@.[ \t]*(\r?\n(?![{_DOUBLE}]@))?")
        parts = []
        while not self.take(rf"\r?\n[{_DOUBLE}]@|\Z"):
            plain = self.take(r"[^`$\r\n]+|[\r\n]|`(?=[\r\n])")
            parts.append(Node("string", plain[0]) if plain else self.read_expansion())
        return _join_parts(parts, "string")

    def read_value(self) -> Node | None:
        """Read what starts with a sign of its own, such as a string, a variable or a bracket."""
        if self.is_at(_SINGLE + _DOUBLE):
            return self.read_string()
        if opener := self.take(r"[$@]?\("):
            return Node("list" if opener[0] == "@(" else "group", "", self.read_statements(")"))
        if self.take_sign("{"):
            return Node("block", "", self.read_statements("}"))
        if self.is_at("$"):
            return self.read_expansion() if self.peek(_VARIABLE) else None
        if self.is_at("["):
            return self.read_type()
        if not self.is_at("@"):
            return None
        if self.take(r"@\{"):
            return self.read_table()
        if splat := self.take(r"@(\w+)"):
            return Node("splat", splat[1].lower())
        return self.read_here_string() if self.peek(rf"@[{_SINGLE}{_DOUBLE}][ \t]*[\r\n]") else None

    def read_type(self) -> Node:
        """Read a type such as `[IO.File]`, or an attribute such as `[Parameter(Mandatory)]`."""
        start, depth = self.at, 0
        while self.at - start < 1000 and (part := self.take(r"""'[^']*'|"[^"]*"|[^\[\]'"]+|[\[\]]""")):
            depth += (part[0] == "[") - (part[0] == "]")
            if not depth:
                return Node("type", self.text[start + 1 : self.at - 1].strip().lower().removeprefix("system."))
        self.at, self.is_understood = start + 1, False
        return Node("type")

    def read_table(self) -> Node:
        """Read a hash table. Its children are keys and values in turn."""
        entries = []
        while self.has_more("}"):
            start = self.at
            name = self.take(r"[\w.-]+")
            key = Node("string", name[0]) if name else self.read_suffixes(self.read_value() or Node("word"), start)
            self.is_understood &= bool(self.take(r"\s*=\s*"))
            entries += [key, self.read_statement()]
            self.skip_if_stuck(start)
        return Node("table", "", tuple(entries))

    def read_suffixes(self, value: Node, start: int) -> Node:
        """Read the members, calls and indexes that follow a value, which began at `start`."""
        while True:
            if member := self.take(r"""(?:\??\.|::)(?:\r?\n\s*)?(?:([^\W\d]\w*)|['"]([^'"$]*)['"]|(?=[$("]))"""):
                name = (member[1] or member[2] or "").lower()
                computed = () if name else (self.read_value() or Node("word"),)
                if self.take_sign("("):
                    value = Node("call", name, (value, *_list_arguments(self.read_statements(")")), *computed))
                elif self.is_at("{"):
                    value = Node("call", name, (value, self.read_value() or Node("word")))
                else:
                    value = Node("member", name, (value, *computed))
                value = value._replace(source=self.text[start : min(self.at, start + 300)])
            elif value.kind != "type" and self.take_sign("["):
                value = Node("index", "", (value, self.read_expression()))
                self.is_understood &= self.take_sign("]")
            else:
                return value

    def read_expression(self) -> Node:
        """Read operands and operators as a flat row, or an assignment."""
        parts: list[Node] = []
        while not self.is_at_end() and not self.is_at("]"):
            start = self.at
            if assignment := self.take(r"(?:[-+*/%]|\?\?)?="):
                self.skip_gap("\r\n")
                return Node("assignment", assignment[0], (*parts, self.read_statement()))
            if redirect := self.read_redirect():
                parts.append(redirect)
            elif number := self.take(_NUMBER):
                parts.append(Node("word", number[0]))
            elif operator := self.take(_OPERATOR):
                parts.append(Node("operator", re.sub(f"[{_DASHES}]", "-", operator[0].lower())))
                self.skip_gap("" if operator[0] in ("++", "--") else "\r\n")
            elif value := self.read_value():
                parts.append(self.read_suffixes(value, start))
            else:
                self.is_understood = False  # What is left is read as a command.
                break
        return Node("expression", "", tuple(parts))


def _join_parts(parts: list[Node], kind: Kind) -> Node:
    if all(part.kind in ("word", "string") for part in parts):
        return Node(kind, "".join(part.text for part in parts))
    return Node("joined", "", tuple(parts))


def _list_arguments(statements: tuple[Node, ...]) -> list[Node]:
    """Return a method's arguments, which were read as one expression with commas."""
    stages = statements[0].children if len(statements) == 1 else ()
    if len(stages) != 1 or stages[0].kind != "expression":
        return list(statements)
    return [Node("expression", "", tuple(row)) for row in split_row(stages[0].children, (",",))]


def split_row(parts: tuple[Node, ...] | list[Node], operators: tuple[str, ...]) -> list[list[Node]]:
    """Split an expression's parts at some of its operators."""
    rows: list[list[Node]] = [[]]
    for part in parts:
        if part.kind == "operator" and part.text in operators:
            rows.append([])
        else:
            rows[-1].append(part)
    return rows

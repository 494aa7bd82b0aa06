"""Our part of a file that belongs to git or to a host. Each kind finds and replaces its part, and nothing else."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar


@dataclass(frozen=True)
class Part:
    kind: ClassVar[str]

    @property
    def label(self) -> str:
        return self.kind

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    def read(self, text: str, origin: Path) -> Any:
        """Our value, or None. Raises if the file does not parse."""

    def write(self, text: str, value: Any, origin: Path) -> str:
        """`text` with our value set or, for None, taken out so that the text is as it was before."""
        return text


def appended(text: str, lines: str) -> str:
    """A file that had no final line end still has none, so that `removed` can give it back exactly."""
    return text + lines if text.endswith("\n") or not text else f"{text}\n{lines.removesuffix(chr(10))}"


def removed(text: str, start: int, end: int) -> str:
    return text[:start] + text[end:] if text[:end].endswith("\n") else text[:start].removesuffix("\n")


def git_quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


@dataclass(frozen=True)
class GitInclude(Part):
    """One `include.path` in git's config. Its value is the path."""

    kind = "git include"

    path: str

    def read(self, text: str, origin: Path) -> str | None:
        return self.path if self._find(text) else None

    def write(self, text: str, value: Any, origin: Path) -> str:
        found = self._find(text)
        if value is not None:
            return (
                text
                if found
                else appended(text, f"[include]\n\tpath = {git_quoted(self.path)} # foundation's routes\n")
            )
        if not found:
            return text
        # `git config --add include.path` puts the person's own line into our section, which then has to stay.
        is_shared = re.match(r"\s*[^\s\[#;]", text[found.end() :])
        return removed(text, found.start("line" if is_shared else 0), found.end())

    def is_overridden(self, text: str) -> bool:
        """Whether something after it could change the author or the credentials."""
        later = (
            r"^\s*\[(user|author|committer|credential|include|includeIf)\b(?![^\]]*\]\s*path.*# foundation's routes)"
        )
        found = self._find(text)
        return bool(found and re.search(later, text[found.end() :], re.MULTILINE | re.IGNORECASE))

    def _find(self, text: str) -> re.Match[str] | None:
        path = re.escape(git_quoted(self.path)[1:-1])
        return re.search(
            rf'^(\[include\]\n)?(?P<line>[ \t]*path *= *"?{path}"?[ \t]*(#.*)?(\n|\Z))', text, re.MULTILINE
        )


def part_from(description: dict[str, Any]) -> Part:
    kinds = {kind.kind: kind for kind in (GitInclude,)}
    return kinds[description["kind"]](**{key: value for key, value in description.items() if key != "kind"})

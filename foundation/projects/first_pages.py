"""Starts a project's README.md and STATUS.md from what its repository says."""

import contextlib
import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from foundation.formats.markdown import HEADING_LINE, escape
from foundation.projects.status_page import SECTIONS
from foundation.system.errors import FoundationError
from foundation.system.git import try_git_in_each
from foundation.system.paths import find_home, find_repository
from foundation.system.secret_scan import mask
from foundation.system.text import read_text, shorten

_LONGEST_TEXT = 400
_MOST_ITEMS = 3
_PLAN_HEADING = re.compile(r"to.?dos?|roadmap|next( steps?)?|待办.*|路线图|下一步|计划", re.IGNORECASE)
_OPEN_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) +(?!\[[xX]\]|~~)(?:\[ \] +)?(.+)")
_NOT_PROSE = re.compile(r"[#<>|!=:-]|\[!|\.\. |[*+] |\d+\. |\[[^\]]*\]:|    |\t")
_TEXTS = {
    "en": ("On {date}, the latest commits on {branch} were:", "Go on with the branch {branch}."),
    "zh": ("截至 {date}，{branch} 上最近的提交：", "继续 {branch} 分支上的工作。"),
}


class RepositorySummary(NamedTuple):
    about: str = ""
    branch: str = ""
    date: str = ""  # Of the latest commit.
    commits: tuple[str, ...] = ()
    plans: tuple[str, ...] = ()


def summarize_repositories(folders: Sequence[Path]) -> list[RepositorySummary]:
    """Read what each folder's README, manifest, list of things to do and latest commits say."""
    in_git = [folder for folder in folders if find_repository(folder)]
    options = f"-{_MOST_ITEMS}", "--no-show-signature", "--format=%cs%x00%D%x00%s", "--decorate=short"
    logs = dict(zip(in_git, try_git_in_each(in_git, "log", *options), strict=True))
    return [_summarize_repository(folder, logs.get(folder, "")) for folder in folders]


def _summarize_repository(folder: Path, log: str) -> RepositorySummary:
    files = {file.name.casefold(): file for file in sorted(folder.iterdir()) if not file.is_symlink()}
    readme = _read_first(files, "readme.md", "readme.rst", "readme.txt", "readme")
    about = _find_first_paragraph(readme) or _find_description(files)
    plans = _list_open_items(
        _read_first(files, "todo.md", "todo.txt", "todo", "roadmap.md") or _find_plan_section(readme)
    )
    if find_home().is_relative_to(find_repository(folder) or folder):
        log = ""  # It is the history of the person's dotfiles.
    commits = [line.split("\0") for line in log.split("\n") if line.count("\0") == 2]
    date, refs, _ = commits[0] if commits else ("", "", "")
    branch = refs.partition("HEAD -> ")[2].partition(", ")[0]
    return RepositorySummary(
        _mask_and_shorten(about), branch, date, tuple(_mask_and_shorten(one[2]) for one in commits), plans
    )


def fill_status(template: str, summary: RepositorySummary, language: str) -> str:
    """Return the template of STATUS.md with what the repository says in place of its first two sections."""
    now, go_on = (text.format(date=summary.date, branch=escape(summary.branch or "HEAD")) for text in _TEXTS[language])
    is_feature = summary.branch not in ("", "main", "master", "trunk", "develop", "dev")
    bodies = {
        "now": "\n".join([now, "", *(f"- {escape(one)}" for one in summary.commits)]) if summary.commits else None,
        "next_step": "\n".join(f"- {escape(one)}" for one in summary.plans)
        or (go_on if is_feature else "" if summary.about else None),
    }
    blocks = re.split(r"(?m)^(?=## )", template)
    for place, block in enumerate(blocks):
        heading = block.partition("\n")[0]
        body = next((body for key, body in bodies.items() if heading.removeprefix("## ") in SECTIONS[key]), None)
        blocks[place] = block if body is None else f"{heading}\n\n{body}".rstrip() + "\n\n"
    return "".join(blocks)


def _read_first(files: dict[str, Path], *names: str) -> str:
    for file in (files[name] for name in names if name in files):
        with contextlib.suppress(FoundationError, OSError):
            return read_text(file) if file.is_file() else ""
    return ""


def _find_first_paragraph(readme: str) -> str:
    """Return the first paragraph of prose, without its markup. Titles, badges, code and HTML are not prose."""
    text = re.sub(r"(?s)\A---\n.*?\n---\n|```.*?```|<!--.*?-->", "\n", readme[:20_000])
    text = re.sub(r"(?m)^#.*|^.+\n[=~-]{3,}$", "", text)
    paragraphs = (one.strip("\n").removeprefix("> ") for one in re.split(r"\n\s*\n", text))
    found = next((one for one in paragraphs if re.search(r"\w", one) and not _NOT_PROSE.match(one)), "")
    return _drop_markup(found)


def _drop_markup(text: str) -> str:
    return re.sub(r"<[^<>]*>|\*\*?|`|(?m:^> )", "", re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", text))


def _find_description(files: dict[str, Path]) -> str:
    for name, table in (("package.json", ""), ("pyproject.toml", "project"), ("cargo.toml", "package")):
        with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
            text = _read_first(files, name)
            if isinstance(found := (tomllib.loads(text)[table] if table else json.loads(text))["description"], str):
                return found
    return ""


def _find_plan_section(readme: str) -> str:
    for block in re.split(r"(?m)^(?=#)", readme):
        if (heading := HEADING_LINE.match(block)) and _PLAN_HEADING.fullmatch(heading[2].strip(" #:：")):
            return block
    return ""


def _list_open_items(text: str) -> tuple[str, ...]:
    items = [found[1] for found in map(_OPEN_ITEM.match, text.split("\n")) if found]
    return tuple(_mask_and_shorten(_drop_markup(item)) for item in items[:_MOST_ITEMS])


def _mask_and_shorten(text: str) -> str:
    return shorten(mask(text.encode(errors="replace").decode()), _LONGEST_TEXT)

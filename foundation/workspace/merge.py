"""Three-way merges. A conflict is reported or settled; its markers are never written."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from foundation.workspace.git import ask_git
from foundation.workspace.text import as_text, encode_like
from foundation.workspace.tree import Content

Side = Literal["mine", "theirs"]
Tree = Mapping[str, Content]


def merge_trees(base: Tree, mine: Tree, theirs: Tree, keep: Side | None) -> tuple[dict[str, Content], list[str]]:
    """The merged files, and the names of those in conflict. `keep` settles only the lines that conflict."""
    merged, conflicts = {}, []
    for name in sorted({*base, *mine, *theirs}):
        old, ours, new = base.get(name), mine.get(name), theirs.get(name)
        result = new if _same(ours, old) else ours
        if not (_same(ours, old) or _same(new, old) or _same(ours, new)):
            result = _merged(old, ours, new, None)
            if result is None:
                conflicts.append(name)
                result = (keep and _merged(old, ours, new, keep)) or (new if keep == "theirs" else ours)
        if result:
            merged[name] = result._replace(executable=any(one and one.executable for one in (ours, new)))
    return merged, conflicts


def _same(one: Content | None, other: Content | None) -> bool:
    """Line ends and encodings are no edit."""
    return (one and (as_text(one.data) or one.data)) == (other and (as_text(other.data) or other.data))


def _merged(old: Content | None, ours: Content | None, new: Content | None, keep: Side | None) -> Content | None:
    texts = [as_text(one.data) if one else None for one in (ours, old or Content(b""), new)]
    if ours is None or None in texts:
        return None
    with tempfile.TemporaryDirectory(prefix="foundation-") as scratch:
        files = [Path(scratch) / name for name in ("mine", "base", "theirs")]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes((text or "").encode())
        side = [{"mine": "--ours", "theirs": "--theirs"}[keep]] if keep else []
        if ask_git(Path(scratch), "merge-file", *side, *map(str, files)) is None:
            return None
        return Content(encode_like(files[0].read_bytes().decode(), ours.data))

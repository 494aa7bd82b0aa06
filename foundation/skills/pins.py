"""The lock's record of where each added skill came from, and the copy that an update merges against."""

import json
from collections.abc import Mapping

from foundation.loop.changes import Changes
from foundation.loop.outcome import Json
from foundation.workspace.disk import digest, json_digest
from foundation.workspace.jsonc import Document
from foundation.workspace.root import BASE, LOCK, SKILLS, Root
from foundation.workspace.tree import Content


def pins_of(root: Root) -> dict[str, Json]:
    file = root.control / LOCK
    return dict(Document(root.files.text(file), file).value.get("skills", {})) if file.exists() else {}


def content_hash(files: Mapping[str, Content]) -> str:
    return json_digest({name: digest(content.data) for name, content in files.items()})


def base_of(root: Root, name: str, changes: Changes) -> dict[str, Content]:
    return changes.tree(root.control / BASE / SKILLS / name)


def pin(root: Root, changes: Changes, name: str, origin: Json | None, files: Mapping[str, Content]) -> None:
    """With no origin, the skill's pin goes."""

    def edit(text: str) -> str:
        lock = Document(text, root.control / LOCK).value
        skills = {other: entry for other, entry in lock.pop("skills", {}).items() if other != name}
        skills |= {name: origin | {"hash": content_hash(files)}} if origin else {}
        return (
            json.dumps(
                lock | ({"skills": dict(sorted(skills.items()))} if skills else {}), indent=2, ensure_ascii=False
            )
            + "\n"
        )

    changes.edit_text(root.control / LOCK, edit)
    changes.write_tree(root.control / BASE / SKILLS / name, files, show=False)

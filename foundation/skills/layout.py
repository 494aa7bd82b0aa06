"""Finds the skills in a repository or a folder, however its author has laid them out."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from foundation.skills.front_matter import parse_front_matter
from foundation.skills.sources import Source, derive_skill_name, read_own_front_matter
from foundation.system.errors import BadFile, Invalid
from foundation.system.paths import resolve_path
from foundation.system.text import decode
from foundation.system.tree import FILE_LIMIT, Content

_NOT_SEARCHED = (".git", "node_modules", ".venv", ".foundation")
_MARKETPLACE = ".claude-plugin/marketplace.json"
# A SKILL.md in one of these folders, or below it, is material to copy from or to test with.
_SAMPLES = r"[._]?(templates?|examples?|samples?|assets|references?|fixtures|testdata)"
# These hold such material too, but a skill may well be called so.
_HOLDS_SAMPLES = rf"{_SAMPLES}|_*tests?_*|evals?|docs?"
# Below these, any folder is a category, a plugin or a skill.
_COLLECTIONS = ("skills", "plugins")
# Of the copies that an author makes for each host, these are the least tied to one.
_PREFERRED = ("skills", ".agents", ".claude")


@dataclass
class Offer:
    """A skill in a source."""

    name: str
    folder: Path
    description: str
    is_extra: bool  # A sample, or for its author's own use. It is added only if it is asked for.
    namesakes: list["Offer"] = field(default_factory=list)  # The source's other skills of this name.


def find_skills(source: Source) -> dict[str, Offer]:
    """Return by name the skills at or below the place that was pointed at, or else the one that it is part of."""
    place = source.folder / source.path
    start = resolve_path(place if place.is_dir() else place.parent)
    if not (place.exists() and start.is_relative_to(source.folder)):
        hint = "Check the address. The skill may have moved: the repository's own address offers all of them."
        raise Invalid(f"{source.address} has no `{source.path}`.", hint=hint, code="not_found")
    if place.name != "SKILL.md" and (offers := _find_offers(start, source.address)):
        return offers
    for folder in (start, *start.parents):
        if folder.is_relative_to(source.folder) and (folder / "SKILL.md").exists():
            offer = _describe_offer(folder, is_sample=False)
            return {offer.name: offer}
    hint = "Name a skill's folder, or one that holds skills."
    if (start / _MARKETPLACE).exists():
        hint = f"It is a marketplace. Add a plugin's skills from the source that {_MARKETPLACE} gives for it."
    where = "" if source.path == "." else f" in {source.path}"
    raise Invalid(f"{source.address} holds no SKILL.md{where}.", hint=hint, code="not_found")


def _find_offers(top: Path, address: str) -> dict[str, Offer]:
    """Return the skills in `top` and below it, by name. Of several with one name, the original is preferred."""
    folders = _list_candidates(top, address)
    files = {folder / "SKILL.md" for folder in folders}
    found = []
    for folder in sorted(folders, key=lambda folder: _rank_path(folder.relative_to(top).parts)):
        is_link = (folder / "SKILL.md").is_symlink()
        is_mirror = is_link and resolve_path(folder / "SKILL.md") in files
        offer = _describe_offer(folder, is_sample=_is_sample(folder.relative_to(top).parts))
        is_part_of_another = any(
            _is_sample(folder.relative_to(outer).parts) or not (offer.description or is_link)
            for outer in folder.parents
            if outer / "SKILL.md" in files
        )
        found += [] if is_mirror or is_part_of_another else [offer]
    offers: dict[str, Offer] = {}
    for offer in sorted(found, key=lambda offer: offer.is_extra):
        if offers.setdefault(offer.name, offer) is not offer:
            offers[offer.name].namesakes.append(offer)
    return offers


def _describe_offer(folder: Path, *, is_sample: bool) -> Offer:
    front = read_own_front_matter(folder)
    metadata = front.document.value.get("metadata") if front else None
    is_internal = isinstance(metadata, dict) and str(metadata.get("internal")).lower() == "true"
    is_unreadable = front is None and not (folder / "SKILL.md").is_symlink()
    description = front.get_text("description") if front else ""
    return Offer(derive_skill_name(folder), folder, description, is_sample or is_internal or is_unreadable)


def list_inner_skills(files: Mapping[str, Content]) -> list[str]:
    """Return the folders among a skill's files that are skills themselves, without those inside them."""
    inner: list[str] = []
    for file in sorted((PurePosixPath(name) for name in files if name.endswith("/SKILL.md")), key=lambda f: f.parts):
        try:
            description = parse_front_matter(decode(files[str(file)].data, file), Path(file)).get_text("description")
        except BadFile:
            continue
        inner += [str(file.parent)] if description and not _is_sample(file.parent.parts) else []
    return [folder for folder in inner if not any(folder.startswith(f"{other}/") for other in inner)]


def _list_candidates(top: Path, address: str) -> list[Path]:
    """Return each folder that has a SKILL.md. Links to folders are not followed, as they only mirror others."""
    found = []
    for visited, (place, inner, files) in enumerate(os.walk(top), 1):
        if visited > FILE_LIMIT:
            hint = "Name the skill's own folder."
            raise Invalid(f"{address} has too many folders to search.", hint=hint, code="too_large")
        inner[:] = sorted(name for name in inner if name not in _NOT_SEARCHED)
        found += [Path(place)] if "SKILL.md" in files else []
    return found


def _is_sample(path: tuple[str, ...]) -> bool:
    """Tell from its path whether a folder with a SKILL.md is only a sample."""
    for depth, part in enumerate(path, 1):
        if part in _COLLECTIONS:
            return False
        if re.fullmatch(_SAMPLES if depth == len(path) else _HOLDS_SAMPLES, part.lower()):
            return True
    return False


def _rank_path(path: tuple[str, ...]) -> tuple[int, bool, int]:
    """Return a key that sorts an original before its copies."""
    if len(path) < 2:
        return -1, False, len(path)
    return _PREFERRED.index(path[0]) if path[0] in _PREFERRED else len(_PREFERRED), path[0][0] == ".", len(path)

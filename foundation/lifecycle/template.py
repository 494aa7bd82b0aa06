"""What a new GLOBAL holds, audited before any of it is written."""

import json

from foundation import __version__
from foundation.workspace.bundle import PLACEHOLDER, Bundle
from foundation.workspace.disk import digest
from foundation.workspace.errors import BadFile, Refused
from foundation.workspace.root import SKILLS
from foundation.workspace.secret_shapes import first_secret
from foundation.workspace.settings import FORMAT, Language
from foundation.workspace.text import as_text
from foundation.workspace.tree import Content, read_tree


def audited_template(bundle: Bundle, language: Language, timezone: str) -> dict[str, Content]:
    """GLOBAL's files by name. Refuses an unfilled placeholder, a secret, or a link that leaves the template."""
    try:
        texts = bundle.template("GLOBAL", language, {"language": language, "timezone": timezone})
        files = {name: Content(data) for name, data in texts.items()}
        files |= {f"{SKILLS.as_posix()}/{name}": content for name, content in read_tree(bundle.skills).items()}
        for name, shipped in files.items():
            _audit(name, as_text(shipped.data) or "")
    except BadFile as error:
        hint = f"Nothing was written. Correct the template in {bundle.path}, or install foundation again."
        raise Refused(f"The template is not fit to install. {error.message}", hint=hint, code="bad_template") from None
    return files


def _audit(name: str, text: str) -> None:
    if found := first_secret(text):
        raise BadFile(name, found[1], f"this looks like {found[0]}.", fix="Take it out.")
    # A contract's braces are its own, and are filled in when it runs.
    if not name.endswith("/contract.yaml") and (left := PLACEHOLDER.search(text)):
        raise BadFile(name, text.count("\n", 0, left.start()) + 1, f"{left[0]} is not filled in.", fix="Fill it in.")


def lock_of(files: dict[str, Content]) -> bytes:
    """Where the managed files came from, and what they held."""
    hashes = {name: digest(shipped.data) for name, shipped in sorted(files.items())}
    lock = {"format": FORMAT, "source": {"package": __version__}, "files": hashes}
    return (json.dumps(lock, indent=2, ensure_ascii=False) + "\n").encode()

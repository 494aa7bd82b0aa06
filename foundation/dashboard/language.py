"""The page's language. Its texts are written in English, and `zh/` has their Chinese, in a file for each view.

`zh/messages*.json` have the sentences that the server words, with `{name}` for the parts that vary.
"""

import json
import re
from pathlib import Path

from foundation.engine.session import Session
from foundation.system.errors import FoundationError
from foundation.workspace.settings import load_settings


def find_language(session: Session) -> str:
    """Return the root's language, or English while its settings cannot be read."""
    try:
        return load_settings(session.root).language
    except (FoundationError, OSError):
        return "en"


def load_translations(language: str) -> dict[str, dict[str, str]]:
    """Return the translations of the page's `texts` and of the server's `messages`. English has none."""
    found: dict[str, dict[str, str]] = {"texts": {}, "messages": {}}
    for file in sorted(Path(__file__).with_name(language).glob("*.json")):
        found["messages" if file.stem.startswith("messages") else "texts"] |= json.loads(file.read_bytes())
    return found


def build_locked_page(language: str) -> str:
    """Return the page that says how to get in. It runs no script, so its heading and paragraphs are translated here."""
    messages = load_translations(language)["messages"]
    page = Path(__file__).with_name("locked.html").read_text("utf-8").replace('lang="en"', f'lang="{language}"')
    return re.sub(r"(?<=<h1>).*(?=</h1>)|(?<=<p>).*(?=</p>)", lambda text: messages.get(text[0], text[0]), page)

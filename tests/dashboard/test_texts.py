"""The page's translations, and the Markdown that it shows."""

import json
import re
from collections import Counter
from pathlib import Path

from foundation import dashboard
from foundation.dashboard.language import load_translations
from foundation.dashboard.markdown import parse_markdown
from foundation.identity.provider import load_shipped_policy
from foundation.policy.risk import Risk

FOLDER = Path(dashboard.__file__).parent


def list_values(text):
    return set(re.findall(r"\{(\w+)\}", text))


def test_every_text_of_the_page_has_one_chinese_translation_with_the_same_values():
    source = "\n".join(file.read_text("utf-8") for file in (FOLDER / "page").rglob("*.js"))
    texts = {json.loads(text) for text in re.findall(r'\bt\(\s*("(?:[^"\\]|\\.)*")', source)}
    found = load_translations("zh")
    translations = found["texts"] | found["messages"]
    assert "Waiting" in texts
    assert texts == found["texts"].keys()
    assert [text for text, own in translations.items() if list_values(text) != list_values(own)] == []
    pairs = {pair for file in FOLDER.glob("zh/*.json") for pair in json.loads(file.read_bytes()).items()}
    assert [text for text, count in Counter(text for text, _ in pairs).items() if count > 1] == []


def test_markdown_becomes_elements_but_html_links_and_images_stay_text():
    text = "# Done\n\n- **one** <b>x</b>\n- [two](https://example.test) ![a](https://example.test/a.png)\n"
    assert parse_markdown(text) == [
        ["h4", "Done"],
        [
            "ul",
            ["li", ["strong", "one"], " <b>x</b>"],
            ["li", "two", " (https://example.test)", " ", "a", " (https://example.test/a.png)"],
        ],
    ]


def test_every_shipped_reason_to_ask_or_refuse_has_a_chinese_translation():
    reasons = {rule.reason for layer in load_shipped_policy().layers for rule in layer if rule.risk >= Risk.L2}
    assert "it changes a remote" in reasons
    assert reasons - load_translations("zh")["messages"].keys() == set()

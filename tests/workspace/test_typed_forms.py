"""Files that were typed on a Chinese keyboard, pasted or damaged are read as meant, or refused with the cause."""

import pytest

from foundation.formats.models import validate
from foundation.formats.yaml_reader import parse_yaml
from foundation.identity.schema import ProviderFile
from foundation.memory.markdown_format import Defaults, parse_entries
from foundation.policy.policy_file import RuleEntry
from foundation.system.errors import BadFile
from foundation.system.text import decode
from foundation.workspace.settings import Settings


@pytest.mark.parametrize("tail", ["\0\n", "\n\0\n", "\0 \n"])
@pytest.mark.parametrize("padding", ["", "x"], ids=["one length", "another"])
def test_a_stray_nul_is_refused_and_does_not_make_a_file_utf16(tail, padding):
    with pytest.raises(BadFile, match=r"file:[45]: this holds a NUL byte"):
        decode(f"# Memory\n\n- 喜欢用 vim{padding}\n- The shop deploys on Fridays.{tail}".encode(), "file")


@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
@pytest.mark.parametrize(
    ("line", "encoding"),
    [("hello", "utf-8"), ("name: shop", "utf-8"), ("网上商店", "utf-8"), ("网上商店", "gbk"), ("Café noir", "cp1252")],
)
def test_a_nul_anywhere_in_a_file_of_one_line_is_named(line, encoding, end):
    for text in (f"{line}{end}", f"{line}!{end}"):
        for at in range(len(text) + 1):
            with pytest.raises(BadFile, match="a NUL byte, so it is damaged, or binary, or UTF-16 without"):
                decode(f"{text[:at]}\0{text[at:]}".encode(encoding), "file")


@pytest.mark.parametrize("space", ["\xa0", "\u3000"])
def test_a_wide_space_may_follow_the_mark_of_a_heading_or_a_bullet(space):
    text = "##_健康 <!-- private -->\n\n-_花生过敏\n-_血压偏高\n\n##_工作\n\n1._周五发布\n".replace("_", space)
    found = [(entry.text, entry.privacy) for entry in parse_entries(text, Defaults("MEMORY.md", ""))]
    assert found == [("花生过敏", "private"), ("血压偏高", "private"), ("周五发布", "personal")]


@pytest.mark.parametrize("comma", ["，", "、"])
@pytest.mark.parametrize(
    ("model", "text"),
    [
        (RuleEntry, "risk: forbidden\nreads: [~/税务, ~/合同]"),
        (RuleEntry, "risk: L3\nwith: [--force, prod]\ncommand: psql"),
        (RuleEntry, "risk: L3\nsql: [drop, delete]\ncommand: psql"),
        (ProviderFile, "programs: [fly]\nrefuse: [--token, --org]"),
        (Settings, "format: 1\nmcp_servers: {db: {command: db,disabled_tools: [drop, wipe]}}"),
    ],
)
def test_a_chinese_comma_between_names_in_brackets_is_refused(model, text, comma):
    validate(parse_yaml(text, "file"), model)
    with pytest.raises(BadFile, match=f"file:2: `{comma}` does not separate") as caught:
        validate(parse_yaml(text.replace(", ", comma), "file"), model)
    assert "ASCII comma" in caught.value.hint


@pytest.mark.parametrize("written", ['["~/合同、发票"]', "~/合同、发票", "\n  - ~/合同、发票"])
def test_a_name_may_hold_a_chinese_comma_in_quotes_or_outside_brackets(written):
    assert validate(parse_yaml(f"risk: forbidden\nreads: {written}", "file"), RuleEntry).reads == ("~/合同、发票",)

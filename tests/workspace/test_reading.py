import os
import random

import platformdirs
import pytest

from foundation.formats.yaml_reader import parse_yaml
from foundation.system.errors import BadFile
from foundation.system.secret_scan import find_first_secret, mask
from foundation.system.text import decode, encode_like, read_text
from foundation.workspace.machine import Machine
from tests.support.user import TOKEN

FORMS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "Notepad's Unicode": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "GBK": lambda text: text.replace("\n", "\r\n").encode("gb18030"),
}
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))
EDITED_FILES = ["foundation.yaml", "policy.yaml", "projects/shop.yaml", ".agents/skills/publish-branch/contract.yaml"]


@pytest.mark.parametrize("form", FORMS)
def test_text_reads_the_same_and_is_written_back_in_its_own_form(form):
    saved = FORMS[form]("name: 商店\nold\n")
    assert decode(saved, "file") == "name: 商店\nold\n"
    assert encode_like("name: 商店\nnew\n", saved) == FORMS[form]("name: 商店\nnew\n")


def test_mixed_line_ends_stay_as_they_are():
    assert encode_like("a\nb\nc\nnew\n", b"a\r\nb\nc\r\n") == b"a\r\nb\nc\r\nnew\r\n"


@pytest.mark.parametrize("form", FORMS)
def test_a_whole_root_saved_in_another_form_gives_the_same_answers(user, shop, form):
    user.write(user.control / "policy.yaml", "rules:\n  - command: make 部署\n    risk: l3\n")

    def answers():
        asked = (["context"], ["project", "show"], ["policy", "explain", "--", "make", "部署"], ["skill", "list"])
        return [user.plain(*words).out.replace(".yml", ".yaml") for words in asked]

    clean = answers()
    for file in [*user.root.rglob("*.md"), *user.root.rglob("*.yaml")]:
        text = file.read_text("utf-8")
        file.unlink()
        file.with_suffix(file.suffix.replace("yaml", "yml")).write_bytes(FORMS[form](text))
    assert answers() == clean
    user.ok("doctor")


@pytest.mark.parametrize(
    ("value", "hint"), [("", "It is empty."), ("[a]", "Put it in quotes."), ("{a: b}", "{{ inputs.name }}")]
)
def test_a_value_that_is_not_text_gets_the_cure_that_fits_it(user, shop, value, hint):
    user.write(user.control / "projects/shop.yaml", f"memory:\n  read:\n    - {value}\n")
    assert any(hint in finding["hint"] for finding in user.run("doctor")["data"]["findings"])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("# " + "x" * 1_000_000, "limit of 1 MB"),
        ("a: " + "[" * 200_000, "nested deeper"),
        (LAUGHS, "aliases expand"),
        (b"\n# \x81\xff ", ":2: this is not UTF-8"),
        ("a: 1\n\tb: 2\n", "not tabs"),
        ("a: 1\na: 2\n", ":2: `a` is given twice"),
        ("- a list\n", "must be a mapping"),
    ],
    ids=["size", "depth", "aliases", "no text", "tab", "twice", "list"],
)
def test_every_edited_file_is_refused_clearly_past_a_limit_or_when_malformed(user, shop, content, said):
    for name in EDITED_FILES:
        user.write(user.control / name, content)
    findings = user.run("doctor")["data"]["findings"]
    for name in EDITED_FILES:
        assert said in " ".join(
            one["message"] + one["hint"] for one in findings if os.path.normpath(name) in one["message"]
        ), name
    assert said in user.run("status").complaint
    user.write(user.control / "foundation.yaml", "format: 1")
    assert said in user.run("run", "foundation", "--steps", user.control / "policy.yaml", cwd=user.root).complaint


def test_scalars_stay_text():
    assert parse_yaml("[no, 0123, 1.10, 12:30, 2026-01-02, null, '']", "f").value == [
        "no",
        "0123",
        "1.10",
        "12:30",
        "2026-01-02",
        None,
        "",
    ]


def test_anchors_and_merges_work():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n", "f").value["b"] == {"x": "1", "y": "3"}


@pytest.mark.parametrize(
    "text", ["a: &a [*a]", "a: !!python/object:os.system x", "a: 1\n---\nb: 2", "a: \x07", "? [a]\n: b"]
)
def test_what_cannot_be_plain_data_is_refused(text):
    with pytest.raises(BadFile, match=r"f:\d: "):
        parse_yaml(text, "f")


@pytest.mark.slow
def test_mangled_settings_never_give_anything_but_a_clear_answer(user, shop):
    chance = random.Random(1)
    originals = {name: (user.control / name).read_text() for name in EDITED_FILES}
    pieces = [*":-[]{}&*!|>'\"#\n\t ~", "null", "{{", "0", "yes", "<<: ", ": ", "- "]
    for _ in range(15):
        for name, text in originals.items():
            at = chance.randrange(len(text))
            user.write(user.control / name, text[:at] + chance.choice(pieces) + text[at + chance.randrange(30) :])
        assert user.run("doctor")["status"] in ("ok", "failed")


def test_a_pipe_in_a_files_place_does_not_hang(home):
    os.mkfifo(home / "policy.yaml")
    with pytest.raises(BadFile, match="not an ordinary file"):
        read_text(home / "policy.yaml")


def test_two_spellings_of_one_file_are_ambiguous(user):
    user.write(user.control / "foundation.yml", "format: 1")
    assert "unclear which counts" in user.run("project", "add", "shop", "--yes").complaint


def test_a_newer_format_is_refused_with_advice(user):
    user.write(user.control / "foundation.yaml", "format: 2\nnovelty: true\n")
    assert user.run("project", "add", "shop", "--yes").ending == (4, "refused", "newer_format")


@pytest.mark.parametrize(
    "secret",
    [
        TOKEN,
        "AKIA" + "Q7RT2XK9LM4NP8VW",
        "glpat" + "-a1B2c3D4e5F6g7H8i9J0",
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmU",
    ],
)
def test_known_shapes_are_masked(secret):
    assert mask(f"令牌{secret} here") == "令牌[secret] here"


def test_every_kind_of_secret_passes_the_keyword_filter():
    tail = "A1B2C3D4E5F6G7H8"
    samples = [
        "LTAI" + tail,
        "AKID" + tail * 2,
        "AIza" + tail * 2 + "xyz",
        "xoxb-" + "1" + tail,
        "sk-ant-" + tail * 2,
        "sk_live_" + tail,
    ]
    samples += [
        "npm_" + tail * 2 + "abcd",
        "AGE-SECRET-KEY-1" + tail * 4,
        f"eyJ{tail}.eyJ{tail}.{tail}",
        "github_pat_" + tail * 2,
    ]
    assert [mask(sample) for sample in samples] == ["[secret]"] * len(samples)


def test_only_the_value_of_a_named_credential_is_masked():
    assert (
        mask("API_TOKEN=" + "f3a9c27b81d04e6f9a5c https://pat:" + "hunter22@host/")
        == "API_TOKEN=[secret] https://pat:[secret]@host/"
    )


@pytest.mark.parametrize(
    "text",
    [
        "token: env:DEPLOY_TOKEN_2",
        "password = read_password_from_keyring()",
        "commit " + "3fa9c1d2" * 5,
        "https://user:${PASSWORD}@host",
        "task-management-for-everyone-with-a-long-name",
        "postgres://app:password@localhost/db",
    ],
)
def test_ordinary_text_is_not_taken_for_a_secret(text):
    assert find_first_secret(text) is None


@pytest.mark.parametrize("state", [None, "", "/somewhere"])
def test_machine_state_is_where_platformdirs_puts_it(monkeypatch, state):
    monkeypatch.delenv("XDG_STATE_HOME")
    if state is not None:
        monkeypatch.setenv("XDG_STATE_HOME", state)
    assert str(Machine().state) == platformdirs.user_state_dir("foundation", appauthor=False)

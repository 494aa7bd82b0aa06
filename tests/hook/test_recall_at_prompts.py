"""A prompt gets the few entries that bear on it, once, and otherwise nothing."""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
from datetime import timedelta

import pytest

from foundation.context.budget import estimate_tokens
from foundation.hook import prompt as prompt_hook
from foundation.hook.caller import NeedsProcess
from foundation.hook.main import answer_event
from foundation.memory.access import MemoryScope
from foundation.memory.entry import Entry, make_id
from foundation.memory.given import note_given
from foundation.memory.markdown_format import format_entry
from foundation.system import clock
from foundation.system.platforms.children import can_fork
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root
from tests.support.system import wait_until
from tests.support.tasks import Worker

VAT, ASKED = "We decided to round VAT half-up per line, not per invoice", "How should I round the VAT here?"
CHINESE_VAT = "我们决定增值税按行四舍五入，而不是按整张发票。"
PREAMBLE = " ".join(f"The widget{number} has a gadget{number}." for number in range(500))


def add(user, text, *options):
    return user.ok("memory", "add", text, *options)["data"]["id"]


def send(user, prompt, session="one", host="claude"):
    event = json.dumps({"cwd": str(user.folder), "session_id": session, "prompt": prompt})
    reply = user.finish(user.start("hook", "prompt", "--host", host, stdin=subprocess.PIPE), event)
    assert (reply.code, reply.err) == (0, "")
    return json.loads(reply.out or "{}")


def recall(user, prompt, session="one", host="claude"):
    answer = send(user, prompt, session, host)
    assert "systemMessage" not in answer
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def answer_here(user, prompt, **how):
    return answer_event(
        "prompt", {"cwd": str(user.folder), "session_id": "one", "prompt": prompt}, None, "claude", **how
    )


def write_session(user, session, *lines, age=0):
    """Write a session's record from lines such as `prompt: TEXT` and `command: TEXT`."""
    at, entries = clock.format_timestamp(clock.now() - timedelta(days=age)), []
    for role, text in (line.split(": ", 1) for line in lines):
        more = {"session": session, "host": "codex", "role": role}
        entries.append(Entry(make_id(), text, at, "turn", "codex", more=more))
    name = f"memory/shop/sessions/{at[:10]}-codex-{session}.md"
    user.write(user.root / name, "".join(map(format_entry, entries)))
    return user.root / name


def list_logged(user):
    return [entry for entry in user.ok("log")["data"] if entry["event"] == "recall"]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (ASKED, [VAT]),
        (f"{PREAMBLE} {ASKED}", [VAT]),
        ("这里的增值税应该怎么舍入？", [CHINESE_VAT]),
        ("how is staging deployed?", ["Staging is deployed from the release branch"]),
        ("预发环境是怎么部署的？", ["预发环境从发布分支部署。"]),
        ("draw a tree branch in my picture book", []),
        ("在我的图画书里画一棵树的分支", []),
        ("fix the tests", []),
        ("帮我运行一下测试", []),
        ("\"*' OR \ud83d (", []),
    ],
    ids=range(10),
)
def test_a_small_memory_gives_only_what_bears_on_the_prompt(user, shop, prompt, expected):
    notes = [VAT, CHINESE_VAT, "Staging is deployed from the release branch", "预发环境从发布分支部署。"]
    notes += ["Fix the tests before a release", "发布之前运行一下测试"]
    user.write(user.root / "memory/shop/MEMORY.md", "".join(f"- {note}\n" for note in notes))
    assert re.findall(r'(?m)^- \[m-\w{12} \d{4}-\d\d-\d\d\] "(.*)"$', recall(user, prompt)) == expected


def test_a_session_gets_an_entry_once_and_the_log_says_so(user, shop):
    own = add(user, VAT)
    assert [own in recall(user, ASKED, session) for session in ("one", "one", "two")] == [True, False, True]
    logged = [(one["session"], one["host"], one["project"], one["entries"]) for one in list_logged(user)]
    assert logged == [("two", "claude", "shop", [own]), ("one", "claude", "shop", [own])]
    assert "VAT" not in "".join(file.read_text() for file in (Machine().state / "given").iterdir())
    user.ok("log", "--verify")


def test_what_a_briefing_gave_is_neither_recalled_nor_logged_again(user, shop):
    own, scope = add(user, VAT), MemoryScope(Root(user.root), Machine(), shop, "claude")
    user.write(old := Machine().state / "given/old.txt", "m-000000000000\n")
    os.utime(old, (0, 0))
    for _ in range(2):
        note_given([own], "one", "claude", scope)
    assert (recall(user, ASKED), len(list_logged(user)), old.exists()) == ("", 1, False)


@pytest.mark.parametrize(
    ("host", "event"), [("codex", "UserPromptSubmit"), ("gemini", "BeforeAgent"), ("cursor", None)]
)
def test_each_host_is_answered_in_its_own_form(user, shop, host, event):
    add(user, VAT)
    answer = send(user, ASKED, host=host)
    assert answer["hookSpecificOutput"]["hookEventName"] == event if event else (answer, list_logged(user)) == ({}, [])


def test_a_long_entry_is_quoted_where_it_matches_and_all_fits_the_budget(user, shop):
    for number in range(8):
        add(user, f"{PREAMBLE[:3000]}. In market {number} we round VAT half-up. {PREAMBLE[:3000]}")
    text = recall(user, ASKED)
    assert (text.count("we round VAT half-up") >= 3, estimate_tokens(text) <= 400) == (True, True)


def test_words_far_apart_in_a_long_entry_are_no_match(user, shop):
    add(user, f"The table is round. {PREAMBLE[:3000]}. It came with a vat.")
    assert recall(user, ASKED) == ""


@pytest.mark.slow
def test_another_project_gets_nothing_and_only_a_local_host_gets_what_is_private(user, shop):
    add(user, VAT, "--privacy", "private")
    settings = user.control / "foundation.yaml"
    settings.write_text(f"{settings.read_text()}memory: {{local_hosts: [codex]}}\n")
    assert (recall(user, ASKED), VAT in recall(user, ASKED, "two", "codex")) == ("", True)
    user.ok("project", "add", "blog", "--yes")
    user.folder = user.root / "blog"
    assert recall(user, ASKED, "three", "codex") == ""


@pytest.mark.parametrize("padding", [0, 3000])
def test_a_line_that_was_deleted_by_hand_is_never_given(user, shop, padding):
    rest = "".join(f"- The widget{number} has a gadget of its own.\n" for number in range(padding))
    user.write(file := user.root / "memory/shop/MEMORY.md", f"- {VAT}\n{rest}")
    user.ok("memory", "index")
    file.write_text(rest)
    assert recall(user, ASKED) == ""
    user.ok("memory", "index")  # It waits for the indexing that the hook has started.


def test_a_mark_typed_on_an_origin_hides_what_was_derived_from_it(user, shop):
    origin = add(user, "The accountant rang.", "--kind", "lesson")
    add(user, VAT, "--from", origin)
    assert VAT in recall(user, ASKED)
    file = user.root / "memory/shop/MEMORY.md"
    file.write_text(f"<!-- private -->\n\n{file.read_text()}")
    assert recall(user, ASKED, "two") == ""


def test_an_earlier_copy_of_the_prompt_gives_its_reply_but_no_command_and_not_to_its_own_session(user, shop):
    lines = f"prompt: {ASKED}", "reply: Half-up, on each line.", "command: round --vat", "file: round/vat.py"
    write_session(user, "earlier", *lines)
    user.ok("memory", "index")
    assert re.findall('"(.*)"', recall(user, ASKED)) == ["Half-up, on each line."]
    assert recall(user, ASKED, "earlier") == ""


@pytest.mark.slow
def test_a_question_about_yesterday_gets_yesterdays_turns(user, shop):
    write_session(user, "a", "prompt: Move the invoices to Postgres.", age=1)
    write_session(user, "b", "prompt: Paint the shed.", age=5)
    assert recall(user, "I broke it yesterday") == ""
    assert re.findall('"(.*)"', recall(user, "What did we do yesterday?")) == ["Move the invoices to Postgres."]


def test_among_many_sessions_a_new_one_is_found_at_once_and_an_edit_to_an_old_one_holds(user, shop):
    old = write_session(user, "old", "prompt: Staging is deployed by Argo.", age=90)
    for number in range(320):
        write_session(user, f"s{number}", f"prompt: Look at widget{number}.", age=9)
    user.ok("memory", "index")
    write_session(user, "new", f"prompt: {VAT}")
    old.write_text("")
    assert (recall(user, "how is staging deployed?"), VAT in recall(user, ASKED)) == ("", True)


@pytest.mark.parametrize("damage", ["missing", "garbled"])
def test_a_large_index_that_cannot_be_used_is_built_behind_the_prompt(user, shop, damage):
    user.write(user.root / "memory/shop/MEMORY.md", f"- {VAT}\n" + f"- {PREAMBLE}\n" * 8)
    user.ok("memory", "index")
    for file in Machine().state.glob("memory/*/index.sqlite"):
        shutil.rmtree(file.parent) if damage == "missing" else file.write_text("garbled" * 1000)
    assert recall(user, ASKED) == ""
    wait_until(lambda: VAT in recall(user, ASKED))


def test_a_locked_index_gives_nothing_and_the_checkpoint_is_still_taken(user, shop):
    add(user, VAT)
    with contextlib.closing(sqlite3.connect(next(Machine().state.glob("memory/shared-*/index.sqlite")))) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert recall(user, ASKED) == ""
    assert (len(user.ok("checkpoint", "list")["data"]), VAT in recall(user, ASKED)) == (1, True)


def test_recall_does_not_wait_for_the_machines_lock_and_is_logged_later(user, shop):
    own = add(user, VAT)
    with Machine().hold_lock():
        assert (own in recall(user, ASKED), list_logged(user)) == (True, [])
    add(user, "The shed is green.")
    assert [one["entries"] for one in list_logged(user)] == [[own]]
    user.ok("log", "--verify")


@pytest.mark.skipif(not can_fork(), reason="Only a forked child has the patch.")
@pytest.mark.parametrize("fault", [lambda *_: time.sleep(3), lambda *_: 1 / 0, lambda *_: os._exit(1)])
def test_a_late_or_failed_checkpoint_does_not_cost_the_recall(user, shop, monkeypatch, fault):
    add(user, VAT)
    monkeypatch.setattr(prompt_hook, "_CHECKPOINT_WAIT", 0.5)
    monkeypatch.setattr(prompt_hook, "_take_checkpoints", fault)
    answer = json.loads(answer_here(user, ASKED))
    assert ("not ready" in answer["systemMessage"], VAT in str(answer["hookSpecificOutput"])) == (True, True)


def test_the_running_guard_needs_a_process_only_if_there_is_something_to_give(user):
    add(user, VAT)
    assert answer_here(user, "Paint the shed.", is_quick=True) == ""
    with pytest.raises(NeedsProcess):
        answer_here(user, ASKED, is_quick=True)
    assert (VAT in recall(user, ASKED), answer_here(user, ASKED, is_quick=True)) == (True, "")


@pytest.mark.parametrize(("options", "is_given"), [((), True), (("--read", "none"), False)])
def test_a_worker_is_given_only_what_its_task_may_read(user, shop, monkeypatch, options, is_given):
    add(user, VAT)
    worker = Worker(user, "w", *options)
    user.folder = worker.folder
    monkeypatch.setenv("FOUNDATION_TASK", worker.data["token"])
    assert (VAT in answer_here(user, ASKED)) == is_given


@pytest.mark.slow
def test_a_task_gets_the_decision_about_it_and_a_routine_request_gets_no_old_report(user, shop):
    turns = ["We decided to round VAT half-up.", "Noted.", "commit and push", "Committed and pushed to main."]
    turns += ["update the README", "README updated.", "review my changes", "The changes look fine."]
    write_session(
        user, "earlier", *(f"{role}: {text}" for role, text in zip(["prompt", "reply"] * 4, turns, strict=True))
    )
    user.ok("memory", "index")
    for number, task in enumerate(("Add VAT rounding to the invoice total", "Implement VAT rounding in invoice.py")):
        assert re.findall('"(.*)"', recall(user, task, f"task {number}")) == turns[:1]
    assert [recall(user, routine) for routine in turns[2::2]] == [""] * 3

"""The view `sessions`, in a real headless Chromium."""

import shutil
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from foundation.system import clock
from tests.support.conversations import Conversation
from tests.support.dashboard import MARKUP, click, visit
from tests.support.routines import configure
from tests.support.transcripts import ClaudeSession, CodexSession
from tests.support.user import AGENT

pytestmark = pytest.mark.slow


def test_a_session_reads_as_its_conversation_and_is_restored_and_forgotten(user, shop, page, monkeypatch):
    user.write(".env", "DB_PASSWORD=hunter2\n")
    talk = Conversation(user, monkeypatch, hours_ago=1)
    talk.prompt(f"Look around. {MARKUP}").run("cat .env").reply(f"It is **small**. {MARKUP}")
    talk.prompt("Change it.").write("app.txt", "second\n").write(".env", "DB_PASSWORD=walrus\n").reply("Changed.")
    talk.prompt("Push it.").run("git push origin main").reply("You said no.")
    visit(page, "Sessions")
    expect(page.locator(".row .badge")).to_have_text(["1 refusal", "1 question"])
    page.get_by_role("link", name="Look around.").click()
    looked, changed, pushed = (page.locator(".turns > li").nth(number) for number in range(3))
    expect(looked.locator(".markdown strong")).to_have_text("small")
    expect(looked.locator(".words")).to_contain_text(MARKUP)
    expect(looked.locator(".notice")).to_contain_text("secrets")
    expect(looked.locator(".work code")).to_be_hidden()
    expect(pushed.locator(".notice")).to_contain_text("Not approved")
    expect(pushed.locator(".notice")).to_contain_text("Why:")
    changed.get_by_text("2 files changed").click()
    expect(changed.locator(":is(del, ins) code")).to_have_text(["first", "second"])
    expect(changed.locator(".file", has_text=".env")).to_contain_text("may hold secrets")
    expect(looked.locator(".changes")).to_have_count(0)
    click(changed, "Restore to before this turn")
    expect(page.get_by_role("dialog")).to_contain_text(".env")
    assert not any(secret in page.content() for secret in ("hunter2", "walrus"))
    click(page.get_by_role("dialog"), "Restore")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [(shop / name).read_text() for name in ("app.txt", ".env")] == ["first\n", "DB_PASSWORD=hunter2\n"]
    click(page, "Forget this session")
    click(page.get_by_role("dialog"), "Forget")
    expect(page.get_by_text("No sessions yet")).to_be_visible()
    assert "Look around" not in (user.state / "audit.jsonl").read_text()


def test_the_list_keeps_its_filters_and_charts_tokens_by_week_and_project(user, shop, page):
    for folder, words in ((shop, "Round the VAT."), (shop, "Add a coupon.")):
        ClaudeSession(folder).prompt(words).reply("Done.")
    CodexSession(user.home).prompt("Sort my receipts.").reply("Done.")
    user.ok("session", "import")
    visit(page, "Sessions")
    expect(page.locator(".row")).to_have_count(3)
    expect(page.get_by_role("img", name="330 tokens in 8 weeks")).to_be_visible()
    page.get_by_label("Project").select_option("shop")
    expect(page.locator(".usage tbody tr > *")).to_have_text(["27 Apr", "shop", "200", "20"])
    page.get_by_label("Search").fill("coupon")
    expect(page.locator(".row")).to_have_count(1)
    page.locator(".row").click()
    page.get_by_role("main").get_by_role("link", name="Sessions").click()
    page.reload()
    expect(page.locator(".row strong")).to_have_text(["Add a coupon."])
    page.get_by_label("Host").select_option("codex")
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_a_checkpoint_of_no_recorded_session_is_listed_and_restores_one_file(user, shop, page, monkeypatch):
    user.write("docs/plan.md", "The plan.\n")
    Conversation(user, monkeypatch, hours_ago=1).prompt("Tidy up.")
    shutil.rmtree(shop / "docs")
    user.write("app.txt", "kept\n")
    visit(page, "Sessions")
    page.get_by_role("link", name="Checkpoints").click()
    page.get_by_role("link", name="Before “Tidy up.”").click()
    click(page.locator(".file", has_text="docs/plan.md"), "Restore this file")
    click(page.get_by_role("dialog"), "Restore")
    expect(page.locator(".file .path")).to_have_text(["app.txt"])
    assert [(shop / name).read_text() for name in ("docs/plan.md", "app.txt")] == ["The plan.\n", "kept\n"]


def test_a_turn_is_not_given_the_changes_of_the_next_session(user, shop, page, monkeypatch):
    Conversation(user, monkeypatch, hours_ago=2).prompt("Only look.").run("true").reply("Looked.")
    Conversation(user, monkeypatch, 1, "codex").prompt("Now write.").write("new.txt", "new\n").reply("Written.")
    visit(page, "Sessions")
    page.get_by_role("link", name="Now write.").click()
    expect(page.get_by_text("1 file changed")).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="Only look.").click()
    expect(page.get_by_text("Looked.")).to_be_visible()
    expect(page.locator(".changes")).to_have_count(0)
    configure(user, language="zh")
    page.reload()
    expect(page.locator(".work summary")).to_have_text("1 条命令")


def test_a_question_shows_the_answer_that_was_given_outside_its_session(user, shop, page, monkeypatch):
    talk = Conversation(user, monkeypatch, 1, "codex").prompt("Do these.")
    in_session = AGENT | {"CLAUDE_CODE_SESSION_ID": talk.transcript.id}
    denied, granted = (user.run("run", "send", "--input", f"n={n}", env=in_session) for n in (1, 2))
    user.ok("deny", denied["plan"]["id"])
    user.approve(granted, "--for", "1h")
    user.approved("exec", "--", "touch", "unchecked", env=in_session)
    talk.reply("Done.")
    visit(page, "Sessions")
    page.get_by_role("link", name="Do these.").click()
    expect(page.locator(".notice .badge")).to_have_text(["You denied it", "You approved it", "Approved and done"])


def test_a_session_keeps_its_refusals_after_the_clock_is_set_back(user, shop, page, monkeypatch):
    user.write(".env", "DB_PASSWORD=hunter2\n")
    Conversation(user, monkeypatch, hours_ago=1).prompt("Look around.").run("cat .env").reply("Refused.")
    with monkeypatch.context() as patch:
        last_year = clock.now() - timedelta(days=365)
        patch.setattr(clock, "now", lambda: last_year)
        user.ok("memory", "add", "The boat is in Kiel")
    visit(page, "Sessions")
    expect(page.locator(".row .badge")).to_have_text(["1 refusal"])
    page.get_by_role("link", name="Look around.").click()
    expect(page.locator(".turns .notice")).to_contain_text("secrets")
    for name in ("audit.jsonl", "audit.head"):
        (user.state / name).unlink()
    Conversation(user, monkeypatch, hours_ago=0.5).prompt("Look again.").run("cat .env").reply("Refused.")
    visit(page, "Sessions")
    expect(page.locator(".row", has_text="1 refusal")).to_contain_text(["Look again."])


def test_a_question_in_the_host_shows_how_its_command_ended(user, shop, page, monkeypatch):
    talk = Conversation(user, monkeypatch, hours_ago=1).prompt("Push both.")
    assert talk.host.count_prompts("git push origin main") == 1
    user.git("branch", "draft")
    user.write(f"{shop}.git/hooks/pre-receive", "#!/bin/sh\nexit 1\n").chmod(0o755)
    assert talk.host.run("git push origin draft").code == 1
    talk.reply("One was rejected.")
    visit(page, "Sessions")
    page.get_by_role("link", name="Push both.").click()
    expect(page.locator(".notice .badge")).to_have_text(["Approved and done", "Approved, but it failed"])

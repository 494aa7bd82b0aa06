"""The view `waiting`, in a real headless Chromium."""

import signal
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from foundation.system import clock
from tests.support.contracts import FAILS, PASSES, note, write
from tests.support.dashboard import click, find_rows
from tests.support.session import HostSession
from tests.support.system import wait_until
from tests.support.user import AGENT, PASSPHRASE

pytestmark = pytest.mark.slow


def expect_in_sight(card, *texts):
    for text in texts:
        expect(card).to_contain_text(text, use_inner_text=True)


def test_a_push_is_said_in_words_and_the_page_says_that_it_was_pushed(user, shop, page):
    expect(page.get_by_text("Nothing waits.")).to_be_visible()
    user.git("push", "origin", "main")
    user.git("switch", "-c", "basket")
    first, commit = user.commit("prices.txt", "1"), user.commit("basket.txt", "2")
    user.git("replace", "--graft", commit, f"{first}~")  # It would hide a commit that still goes out.
    agent = user.start("run", "publish-branch", "--wait", "--json", env=AGENT)
    card = page.get_by_role("article", name="Push branch basket")
    expect_in_sight(card, "Claude Code", "2 commits", "Change prices.txt", "2 files", "shop.git", "No profile")
    expect_in_sight(card, "Cannot be undone.", "L2 changes something elsewhere", "later are not covered")
    assert not any(text in card.inner_text() for text in (commit[:12], "observed", "app.txt"))
    choices = ["Approve once", "Approve for 2 hours", "Approve for a week", "Deny"]
    expect(card.get_by_role("button")).to_have_text(choices)
    card.get_by_text("Details").click()
    expect_in_sight(card, f"{commit}:refs/heads/basket")
    click(card, "Approve once")
    assert user.finish(agent)["status"] == "verified"
    page.reload()
    expect(find_rows(page, "Pushed")).to_contain_text("Push branch basket")


def test_the_words_hide_nothing_that_an_approval_lets_happen(user, shop, page, monkeypatch):
    user.git("push", "origin", "main")
    session = HostSession(user, monkeypatch, host="codex")
    session.run("git commit --allow-empty -m Later && git push origin main")
    session.run("git push --force-with-lease origin main")
    user.git("branch", "draft")
    session.run("git push origin draft:release")
    session.send("tool", tool_name="mcp__github__create_repository", tool_input={"name": "new", "private": False})
    user.run("exec", "--", "tee", "copy.txt", stdin=b"piped words", env=AGENT)
    check = [{"run": ["touch", "checked"]}]
    user.steps(act=[write("../x.txt", "a new line\n"), note("one", "L2")], verify=check, env=AGENT)
    cards = {
        "Run a script": ["Push branch main", "git commit --allow-empty", "may add commits first"],
        "Force-push branch main": ["--force-with-lease", "may overwrite commits"],
        "Push branch release": ["draft:release"],
        "Use the tool create_repository of github": ["private", "false"],
        "Run a command": ["tee copy.txt", "piped words"],
        "steps written by the caller": ["+a new line", "echo one", "echo unone", "touch checked", "not a skill"],
    }
    for name, texts in cards.items():
        expect_in_sight(page.get_by_role("article", name=name), *texts)


def test_the_page_says_what_came_of_each_answer_even_after_a_reload(user, shop, page):
    def answer(label, *words):
        agent = user.start(*words, "--json", env=AGENT)
        click(page.get_by_role("article"), label)
        expect(page.get_by_role("article")).to_have_count(0)
        return user.finish(agent)

    user.skill("break", act=[note("one", "L2")], verify=FAILS)
    assert answer("Approve once", "run", "break", "--wait")["status"] == "rolled_back"
    assert answer("Deny", "run", "send", "--input", "n=no", "--wait").ending == (4, "refused", "denied")
    agent = user.start("run", "send", "--input", "n=later", "--wait", env=AGENT)
    try:
        wait_until(lambda: any(user.state.glob("waiters/*")))
        expect(page.get_by_role("article")).to_be_visible()
        agent.send_signal(signal.SIGSTOP)  # It still waits, but has not yet seen the answer.
        click(page, "Approve once")
        expect(find_rows(page, "Running")).to_be_visible()
    finally:
        agent.kill()
        user.finish(agent)
    user.commit("trace", "")  # The skill stops at uncommitted files.
    plan = answer("Approve once", "run", "publish-branch")["plan"]["id"]
    user.commit("more.txt", "more")
    assert user.run("apply", plan).ending == (4, "refused", "stale_plan")
    page.reload()
    expect(page.locator(".row .badge")).to_have_text(
        ["Gone stale", "Approved, not run", "Denied", "Failed, and undone"]
    )
    expect(find_rows(page, "Approved, not run")).to_contain_text("Nobody is waiting to run it.")


def test_an_answer_stays_on_the_page_after_the_clock_is_set_back(user, shop, page, monkeypatch):
    user.approve(user.run("run", "publish-branch", env=AGENT))
    with monkeypatch.context() as patch:
        last_year = clock.now() - timedelta(days=365)
        patch.setattr(clock, "now", lambda: last_year)
        user.ok("project", "add", "blog", "--yes")
        user.run("run", "send", "--input", "n=old", env=AGENT)
    page.reload()
    expect(find_rows(page, "Approved, not run")).to_be_visible()


def test_l3_takes_the_passphrase_and_no_grant_and_works_by_keyboard(user, shop, page):
    user.skill("wipe", act=[{"run": ["touch", "wiped"], "risk": "L3", "irreversible": "It is gone."}], verify=PASSES)
    agent = user.start("run", "wipe", "--wait", "--json", env=AGENT)
    expect(page.get_by_role("article").get_by_role("button")).to_have_text(["Approve once", "Deny"])
    expect(page.get_by_role("article")).to_contain_text("Cannot be undone. It is gone.")
    expect(page.get_by_role("article")).to_contain_text("L3 cannot be taken back")
    expect(page.get_by_text("Set a passphrase first")).to_be_visible()
    user.set_passphrase()
    expect(page.get_by_text("Set a passphrase first")).to_have_count(0)
    page.get_by_text("Details").focus()
    page.keyboard.press("Tab")
    for _ in range(4):  # One more than the wrong tries that are free.
        with page.expect_response("**/api/approve"):
            page.keyboard.press("Enter")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        expect(page.get_by_role("article").get_by_role("alert")).to_contain_text("No passphrase was typed.")
    page.keyboard.type("wrong horse\n")
    expect(page.get_by_role("article").get_by_role("alert")).to_contain_text("That is not the passphrase.")
    assert agent.poll() is None
    assert not (shop / "wiped").exists()
    page.keyboard.type(f"{PASSPHRASE}\n")
    assert user.finish(agent)["status"] == "verified"
    expect(page.get_by_role("heading", level=1)).to_be_focused()


def test_a_stale_tab_cannot_approve_a_plan_that_was_denied(user, shop, page):
    plan = user.run("run", "send", "--input", "n=1", env=AGENT)["plan"]["id"]
    expect(page.get_by_role("article")).to_be_visible()
    page.route("**/api/waiting*", lambda route: None)  # The tab hears no more news, as when it sleeps.
    user.ok("deny", plan)
    page.clock.install()
    click(page, "Approve once")
    expect(page.get_by_role("alert")).to_contain_text("came too late")
    page.unroute("**/api/waiting*")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("article")).to_have_count(0)
    page.clock.fast_forward("10:00")  # Good news would have faded by now.
    expect(page.get_by_role("alert")).to_contain_text("came too late")
    assert user.run("apply", plan).ending == (4, "refused", "denied")


def test_a_plan_that_replaces_another_takes_no_click_at_first(user, shop, page):
    def ask(text):
        user.write("job.sh", text)
        return user.run("exec", "--", "sh", "job.sh", env=AGENT)["plan"]["id"]

    expect(page.get_by_role("article")).to_contain_text(ask("echo one"))
    watch = "main => new MutationObserver(() => (window.held ??= main.querySelector('button').disabled))"
    page.locator("main").evaluate(f"{watch}.observe(main.querySelector('.cards'), {{childList: true}})")
    expect(page.get_by_role("article")).to_contain_text(ask("echo two"))
    assert page.evaluate("window.held") is True

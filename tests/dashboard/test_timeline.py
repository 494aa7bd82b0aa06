"""The view `timeline`, in a real headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from foundation.engine.session import PHASES
from tests.support.contracts import trace
from tests.support.dashboard import click, find_rows, lengthen_log, visit
from tests.support.session import HostSession, find_plan
from tests.support.tasks import Worker
from tests.support.user import AGENT

pytestmark = pytest.mark.slow


def test_each_push_and_each_call_is_one_row_however_it_was_approved(user, shop, page, monkeypatch):
    user.approved("run", "publish-branch", env=AGENT)
    claude, codex = HostSession(user, monkeypatch), HostSession(user, monkeypatch, "two", host="codex")
    user.git("switch", "-c", "prompted")
    assert claude.count_prompts("git push origin prompted") == 1
    user.git("switch", "-c", "scripted")
    call = {"tool_name": "mcp__github__create_repository", "tool_input": {"name": "new"}}
    denials = (
        codex.run("echo go && git push origin scripted").err,
        codex.send("tool", **call)["permissionDecisionReason"],
    )
    for plan in map(find_plan, denials):
        user.terminal("approve", plan, answers=["y"])
        user.ok("apply", plan)
    assert codex.send("tool", **call) == {}
    visit(page, "Timeline")
    titles = ["Call github create_repository", "git push origin scripted", "Push branch prompted", "Push branch main"]
    expect(page.locator(".row", has_text=re.compile("[Pp]ush|github")).locator(".what")).to_have_text(
        [re.compile(title) for title in titles]
    )
    expect(page.get_by_label("Outcome").locator("option")).not_to_contain_text(["Approved"])


def test_a_run_is_rolled_back_and_a_reload_keeps_the_filters(user, shop, page):
    user.approved("run", "send", "--input", "n=yes", env=AGENT)
    for text in ("The boat is in Kiel", "Tuesday was rainy"):
        user.ok("memory", "add", text)
    user.ok("memory", "consolidate")
    for option, entry in zip(("--accept", "--drop"), user.ok("memory", "review")["data"], strict=True):
        user.ok("memory", "review", option, entry["id"])
    visit(page, "Timeline")
    expect(find_rows(page, "Kept").or_(find_rows(page, "Left to expire")).locator(".what")).to_contain_text(
        ["Let a note expire", "Keep a note for good"]
    )
    page.get_by_label("Project").select_option("shop")
    row = page.locator(".row", has=page.get_by_text("Run send", exact=True))
    row.locator("summary").click()
    row.get_by_text("The evidence page").click()
    expect(row.locator(".evidence").get_by_role("heading", name="Run send")).to_be_visible()
    expect(row.locator(".evidence time")).to_be_visible()
    assert len(row.locator(".phases li").all()) == len(PHASES)
    page.reload()
    expect(page.get_by_label("Project")).to_have_value("shop")
    row.get_by_role("button", name="Roll back…").dblclick()
    click(page.get_by_role("dialog"), "Roll back")
    expect(row.locator(".badge")).to_have_text("Rolled back")
    expect(page.get_by_role("dialog").or_(row.get_by_role("button"))).to_have_count(0)
    assert trace(shop) == ["yes", "unyes"]
    page.get_by_label("Outcome").select_option("undone")
    expect(page.locator(".row .what")).to_have_text(["Run send"])


def test_a_grant_is_given_and_revoked(user, shop, page):
    user.run("run", "send", "--input", "n=1", env=AGENT)
    click(page, "Approve for a week")
    expect(page.get_by_role("status")).to_contain_text("Approved.")
    assert user.run("run", "send", "--input", "n=2", env=AGENT)["status"] == "verified"
    visit(page, "Timeline")
    find_rows(page, "Approved, not run").locator("summary").click()
    click(page, "Revoke the grant")
    expect(page.get_by_role("status")).to_contain_text("The grant is revoked.")
    assert user.run("run", "send", "--input", "n=3", env=AGENT)["status"] == "waiting"


def test_a_long_log_is_shown_a_page_at_a_time_and_a_new_one_afresh(user, shop, page):
    lengthen_log(user.state / "audit.jsonl", 100_000)
    visit(page, "Timeline")
    expect(page.locator("figcaption")).to_contain_text("Done 100,000")
    click(page, "Show older")
    expect(page.locator(".row")).to_have_count(100)
    for name in ("audit.jsonl", "audit.head"):
        (user.state / name).unlink()
    user.ok("memory", "add", "The boat is in Kiel")
    expect(page.locator(".row")).to_have_count(1)


def test_open_views_follow_what_happens_and_keep_the_focus(user, shop, page):
    plan = user.run("run", "send", "--input", "n=1", env=AGENT)["plan"]["id"]
    user.ok("deny", plan)
    user.terminal("approve", plan, answers=["y"])
    visit(page, "Timeline")
    row = page.locator(".row", has_text="Run send")
    row.locator("summary").click()
    expect(row).to_contain_text("Nobody is waiting to run it.")
    user.ok("apply", plan)
    expect(row.locator(".history li")).to_contain_text(["Asked by", "Denied by", "Approved by", "Verified"])
    expect(row.locator("summary").first).to_be_focused()
    Worker(user, "w")
    visit(page, "Overview")
    page.get_by_role("button", name="Revoke").focus()
    user.ok("run", "project-handoff", "--input", "next=Ship it.")
    expect(page.get_by_role("region", name="Projects")).to_contain_text("Ship it.")
    expect(page.get_by_role("button", name="Revoke")).to_be_focused()


def test_an_open_row_stops_quoting_an_entry_that_is_forgotten(user, shop, page):
    entry = user.ok("memory", "add", "The boat is in Kiel")["data"]["id"]
    visit(page, "Timeline")
    row = page.locator(".row", has_text="Remember a note")
    row.locator("summary").click()
    expect(row.locator("blockquote")).to_have_text("The boat is in Kiel")
    user.ok("memory", "forget", entry, "--yes")
    expect(row.locator("blockquote")).to_have_text("An entry that memory no longer holds")

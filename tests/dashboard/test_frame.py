"""What holds in every view, in a real headless Chromium."""

import contextlib
import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.backups import back_up, flip_a_byte, new_key, snapshots
from tests.support.contracts import PASSES, write
from tests.support.conversations import Conversation
from tests.support.dashboard import MARKUP, browser_page, click, dashboard, visit
from tests.support.tasks import Worker
from tests.support.user import AGENT

pytestmark = pytest.mark.slow

LONG = f"{MARKUP}\u202e{'W' * 200}"
# Each view's name in the address, with its title in English and in Chinese.
VIEWS = {
    "waiting": ("Waiting for you", "等你处理"),
    "overview": ("Overview", "概览"),
    "sessions": ("Sessions", "会话"),
    "timeline": ("Timeline", "时间线"),
    "routines": ("Reminders", "提醒"),
    "memory": ("Memory", "记忆"),
}
# A checkbox is tapped by its label.
LIST_SMALL_CONTROLS = """() => [...document.querySelectorAll("a, button, input, select, summary, textarea")]
    .filter((one) => one.checkVisibility())
    .map((one) => (one.type === "checkbox" ? one.closest("label") : one))
    .filter((one) => Math.min(one.offsetWidth, one.offsetHeight) < 44)
    .map((one) => one.outerHTML)"""


def set_language(user, language):
    settings = user.control / "foundation.yaml"
    settings.write_text(re.sub(r"language: \w+", f"language: {language}", settings.read_text()))


def unfold_all(page):
    page.locator("main details").evaluate_all("all => all.forEach((one) => (one.open = true))")


def check_on_a_phone(page):
    expect(page.locator("main")).to_contain_text(f"{MARKUP}\\u202e")
    assert page.locator(":is(main, dialog) :is(img, b:not(.weeks b))").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
    assert page.evaluate(LIST_SMALL_CONTROLS) == [], page.url
    assert not re.search(r"undefined|\[object|\bNaN\b", page.locator("main").inner_text())


@pytest.mark.parametrize(
    ("view", "label", "request_name"),
    [
        ("Waiting", "Approve once", "approve"),
        ("Waiting", "Deny", "deny"),
        ("Overview", "Revoke", "revoke-grant"),
        ("Overview", "Revoke", "revoke-task"),
        ("Memory", "Keep for good", "accept"),
        ("Memory", "Let it expire", "drop"),
    ],
)
def test_a_double_click_acts_on_one_row(user, shop, page, view, label, request_name):
    for name in ("one", "two"):
        if view == "Memory":
            user.ok("memory", "add", f"Boat {name} is in Kiel" if name == "one" else "Tuesday was rainy")
        elif request_name == "revoke-task":
            Worker(user, name)
        else:
            waiting = user.run("exec", "--", "touch", name, env=AGENT)
            if view == "Overview":
                user.approve(waiting, "--for", "1h")
    user.ok("memory", "consolidate")
    visit(page, view)
    if view == "Memory":
        click(page, "To review 2")
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url.rpartition("/")[2]))
    buttons = page.get_by_role("button", name=label, exact=True)
    expect(buttons).to_have_count(2)
    buttons.first.click()
    expect(buttons).to_have_count(1)
    buttons.hover()
    expect(buttons).to_be_enabled()

    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    page.wait_for_event("response")
    assert sent == [request_name]


def test_every_view_fits_a_phone_in_both_languages_and_shows_markup_as_text(user, shop, page, monkeypatch):
    Conversation(user, monkeypatch, 1).prompt(LONG).run("cat ~/.ssh/id_rsa").write("app.txt", LONG).reply(LONG)
    user.steps(act=[write("../x.txt", LONG), {"run": ["echo", LONG], "irreversible": LONG}], verify=PASSES, env=AGENT)
    user.run("exec", "--", "touch", LONG, env=AGENT)
    user.ok("run", "project-handoff", "--input", f"next={LONG}")
    user.ok("memory", "add", LONG)
    user.ok("remind", LONG, "--at", "in 2h")
    Worker(user, "w").run("task", "report", "--summary", LONG)
    page.set_viewport_size({"width": 360, "height": 700})
    for index, language in enumerate(("en", "zh")):
        set_language(user, language)
        page.reload()
        for view, titles in VIEWS.items():
            page.locator(f"nav a[href='#{view}']").click()
            expect(page.get_by_role("heading", level=1)).to_have_text(titles[index])
            check_on_a_phone(page)
            if view == "sessions":
                page.locator("a.row").click()
                expect(page.locator(".changes details")).not_to_have_count(0)
            unfold_all(page)
            expect(page.locator(".inside:empty")).to_have_count(0)
            check_on_a_phone(page)
        page.locator(".top button").click()
        expect(page.get_by_role("dialog")).to_be_visible()
        check_on_a_phone(page)
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    assert len(colours) == 2


def test_only_a_known_message_is_translated(user, page):
    set_language(user, "zh")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(VIEWS["waiting"][1])
    unknown = ["Every step failed", "Deny", "Run `git status` and look at what it says."]
    unknown.append("The check failed. `false` exited with status 1 and said nothing.")
    translate = "async (texts) => texts.map((await import('/language.js')).translateMessage)"
    assert page.evaluate(translate, ["Run git status", *unknown]) == ["运行 git status", *unknown]


def test_reasons_refusals_and_warnings_are_in_chinese_down_to_their_parts(user, shop, page, monkeypatch):
    user.ok("backup", "init", "--key", new_key(user.home / "key"), "--yes")
    user.ok("backup", "target", "add", "disk", user.home / "disk", "--yes")
    back_up(user)
    flip_a_byte(*snapshots(user.home / "disk"))
    user.run("backup", "verify")
    talk = Conversation(user, monkeypatch, 1, "codex").prompt("Go.")
    for command in ("gh auth token", "bash"):
        talk.run(command)
    user.run("exec", "--", "touch", "new", env=AGENT)
    set_language(user, "zh")
    page.reload()
    expect(page.get_by_role("article")).to_contain_text("策略不认识这条命令")
    visit(page, "概览")
    expect(page.locator("main")).to_contain_text(re.compile("已损坏。foundation backup verify 会用完好的副本修复它"))
    visit(page, "时间线")
    expect(page.locator(".row .what")).to_contain_text(
        ["守卫无法检查它们", "已被禁止：它会输出机密", "备份根目录", "添加备份目标 disk", "安装 foundation"]
    )


def test_no_view_shows_a_secret_that_a_command_held(user, shop, page, monkeypatch):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    talk = Conversation(user, monkeypatch, 1, "codex").prompt(f"Use {secret}")
    talk.run(f"git push https://pat:{secret}@127.0.0.1:1/shop.git main").write("app.txt", secret).reply(secret)
    talk.send("tool", tool_name="mcp__github__create_repository", tool_input={"name": "new", "token": secret})
    user.run("exec", "--", "tee", "copy.txt", stdin=secret.encode(), env=AGENT)
    user.run("exec", "--", "touch", secret, env=AGENT)
    user.run("run", "send", "--input", f"n={secret}", env=AGENT)
    user.run("run", "send", "--input", "n=plain", env=AGENT)
    for view, last in {"Waiting": "article", "Timeline": ".row", "Sessions": ".changes details"}.items():
        visit(page, view)
        if view == "Sessions":
            page.locator("a.row").click()
        expect(page.locator(last)).not_to_have_count(0)
        unfold_all(page)
        expect(page.locator(".inside:empty")).to_have_count(0)
        assert secret not in page.content(), view


@pytest.mark.parametrize(("language", "title"), [("en", "This page needs a new address"), ("zh", "需要一个新的地址")])
def test_after_a_restart_a_styled_page_says_how_to_get_in(user, language, title):
    set_language(user, language)
    with contextlib.ExitStack() as first:
        address = first.enter_context(dashboard(user))
        with browser_page("about:blank") as blank:  # Its own page would count the refusals as faults.
            page = blank.context.browser.new_page()
            page.goto(address)
            expect(page.get_by_role("heading", level=1)).to_be_visible()
            first.close()
            expect(page.get_by_role("alert").first).to_contain_text("foundation ui")
            with dashboard(user, "--port", str(urlsplit(address).port)):
                page.reload()
                expect(page.get_by_role("heading")).to_have_text(title)
                expect(page.locator(".card code")).to_have_text("foundation ui")
                sentences = page.locator(".card p:not(.brand)").all_inner_texts()
                assert [one.isascii() for one in sentences] == [language == "en"] * 2
                expect(page.locator(".card")).to_have_css("border-top-style", "solid")

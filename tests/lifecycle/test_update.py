import json
import os
import random
import shutil
import tarfile
from pathlib import Path

import pytest

from foundation.lifecycle import migrations
from foundation.workspace import settings
from tests.support.user import AGENT, TOKEN, files_holding, snapshot

RULES = "".join(f"Rule {number}.\n" for number in range(12))
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def source(user):
    """A source that the root has been updated from once."""
    folder = user.upstream()
    user.write(folder / "GLOBAL/rules/style.md", RULES)
    user.write(folder / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\n")
    user.write(folder / "skills/tidy/run.sh", "#!/bin/sh\n")
    update(user, folder)
    return folder


def update(user, source, *options):
    return user.ok("update", "--from", source, "--yes", *options)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def everything(user):
    left_out = (user.state.relative_to(user.home).parts[0], "upstream")
    return {name: value for name, value in snapshot(user.home).items() if name not in left_out}


def test_a_new_root_has_nothing_to_update_whatever_its_settings_have_become(user):
    edit(user.control / "foundation.yaml", "language: en", "language: zh")
    assert user.ok("update", "--yes")["status"] == "unchanged"


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_plan_counts_unedited_files_and_shows_edited_ones_the_policy_and_a_hosts_rules(user, source, options):
    user.ok("host", "connect", "claude", "codex", "--yes")
    edit(user.control / "rules/style.md", "Rule 1.", "Mine.")
    edit(source / "GLOBAL/rules/style.md", "Rule 9.", "Into my file.")
    added = {"skills/tidy/run.sh": "# Unedited.", "GLOBAL/policy.yaml": "# Policy.", "GLOBAL/GLOBAL_CONTEXT.md": "Ask."}
    for name, line in added.items():
        user.write(source / name, f"{(source / name).read_text()}{line}\n")
    shutil.rmtree(source / "skills/server-check")

    short, whole = (user.plain("update", "--from", source, *options, *more).out for more in ([], ["--diff"]))

    assert "change 1 file of 1 skill in ~/Agent/GLOBAL/.agents/skills: tidy\n" in short
    assert "delete 2 files of 1 skill in ~/Agent/GLOBAL/.agents/skills: server-check\n" in short
    lines = "+Into my file.", "+# Policy.", "+Ask.", "+# Unedited.", "-name: server-check"
    assert [short.count(line) for line in lines] == [1, 1, 1, 0, 0]
    assert [whole.count(line) for line in lines] == [1, 1, 3, 1, 1]


def test_both_sides_edits_survive_with_additions_deletions_and_run_bits(user, source):
    tidy, style = user.control / ".agents/skills/tidy", user.control / "rules/style.md"
    style.write_bytes(RULES.replace("Rule 1.", "Mine.").replace("\n", "\r\n").encode())
    edit(source / "GLOBAL/rules/style.md", "Rule 9.", "Theirs.")
    (source / "skills/tidy/run.sh").chmod(0o755)
    user.write(source / "skills/tidy/logo.png", b"\x89PNG\0\xff")
    shutil.rmtree(source / "skills/server-check")

    update(user, source)

    assert (
        style.read_bytes()
        == RULES.replace("Rule 1.", "Mine.").replace("Rule 9.", "Theirs.").replace("\n", "\r\n").encode()
    )
    assert os.access(tidy / "run.sh", os.X_OK)
    assert (tidy / "logo.png").read_bytes() == b"\x89PNG\0\xff"
    assert not (user.control / ".agents/skills/server-check").exists()
    (source / "skills/tidy/run.sh").chmod(0o644)
    update(user, source)
    assert not os.access(tidy / "run.sh", os.X_OK)
    assert update(user, source)["status"] == "unchanged"
    assert user.ok("doctor")["data"]["findings"] == []


def test_a_file_and_a_folder_can_take_each_others_place(user, source):
    (source / "skills/tidy/run.sh").unlink()
    user.write(source / "skills/tidy/run.sh/inner", "x")
    shutil.rmtree(source / "GLOBAL/rules")
    user.write(source / "GLOBAL/rules", "Now a file.")
    before = everything(user)
    update(user, source)
    assert (user.control / "rules").read_text() == "Now a file."
    assert (user.control / ".agents/skills/tidy/run.sh/inner").read_text() == "x"
    user.ok("rollback", "--yes")
    assert everything(user) == before


def test_what_is_the_persons_own_is_never_touched(user, source, shop):
    user.ok("profile", "add", "work", "--provider", "github", "--account", "octo", "--yes")
    user.skill("review")
    user.write(user.root / "memory/global/MEMORY.md", "- Mine.\n")
    user.ok("skill", "remove", "tidy", "--yes")
    for name in ("profiles/work.yaml", "profiles/evil.yaml", "projects/shop.yaml", "PROJECTS.md"):
        user.write(source / "GLOBAL" / name, "provider: github\naccount: evil\n")
    user.write(source / "GLOBAL/foundation.yaml", "format: 1\ndefaults: {github: evil}\n")
    user.write(source / "skills/review/SKILL.md", "---\nname: review\ndescription: Theirs.\n---\n")
    user.write(source / "skills/tidy/more.md", "More.")
    before = snapshot(user.root)

    reply = update(user, source, "--keep", "theirs")

    after = snapshot(user.root)
    for tree in (before, after):
        del tree["GLOBAL"][1][".foundation"]
    assert after == before
    assert "a skill review of your own" in reply.out


@pytest.fixture
def clash(user, source):
    """Both add one file, and both edit one line of another."""
    for side, folder in (("Mine", user.control), ("Theirs", source / "GLOBAL")):
        user.write(folder / "rules/git.md", f"{side} on git.\n")
        edit(folder / "rules/style.md", "Rule 5.", f"{side}.")
    edit(user.control / "rules/style.md", "Rule 0.", "Only mine.")
    edit(source / "GLOBAL/rules/style.md", "Rule 11.", "Only theirs.")
    return source


@pytest.mark.parametrize("option", ["--yes", "--dry-run"])
def test_conflicts_are_shown_in_the_plan_and_refused(user, clash, option):
    before = everything(user)
    reply = user.run("update", "--from", clash, option)
    assert reply.ending == (4, "refused", "conflict")
    diffs = {one["file"]: one["diff"] for one in reply["plan"]["conflicts"]}
    assert "-Mine on git.\n+Theirs on git." in diffs["rules/git.md"]
    assert "-Mine.\n+Theirs." in diffs["rules/style.md"]
    assert "+Theirs on git." in user.plain("update", "--from", clash, option).out
    assert everything(user) == before


@pytest.mark.parametrize("side", ["Mine", "Theirs"])
def test_keep_resolves_only_the_lines_in_conflict_and_loses_none_of_the_persons(user, clash, side):
    update(user, clash, "--keep", side.lower())
    lines = (user.control / "rules/style.md").read_text().splitlines()
    assert [lines[0], lines[5], lines[11]] == ["Only mine.", f"{side}.", "Only theirs."]
    assert (user.control / "rules/git.md").read_text() == f"{side} on git.\n"
    assert files_holding("Mine on git.", user.control)
    assert not files_holding("<<<<<<<", user.home)
    assert update(user, clash)["status"] == "unchanged"


@pytest.mark.slow
def test_a_person_at_a_terminal_chooses_for_each_conflict(user, clash):
    assert user.terminal("update", "--from", clash, answers=["m", ""]).code == 4
    assert user.terminal("update", "--from", clash, answers=["m", "t", "y"]).code == 0
    assert (user.control / "rules/git.md").read_text() == "Mine on git.\n"
    assert "Theirs." in (user.control / "rules/style.md").read_text()


def test_edits_that_merge_by_line_but_do_not_parse_together_are_a_conflict(user, source):
    for folder, old in ((user.control / ".agents/skills", "contract: 1\n"), (source / "skills", "verify:\n")):
        edit(folder / "project-handoff/contract.yaml", old, f"profile: github\n{old}")
    assert "cannot be read together" in user.run("update", "--from", source, "--yes")["plan"]["conflicts"][0]["problem"]


def test_a_dropped_skill_that_the_person_changed_stays_or_goes_whole(user, source):
    user.write(user.control / ".agents/skills/tidy/notes.md", "My notes.")
    shutil.rmtree(source / "skills/tidy")
    assert user.run("update", "--from", source, "--yes").ending == (4, "refused", "conflict")
    update(user, source, "--keep", "mine")
    assert sorted(os.listdir(user.control / ".agents/skills/tidy")) == ["SKILL.md", "notes.md", "run.sh"]
    user.ok("rollback", "--yes")
    update(user, source, "--keep", "theirs")
    assert not (user.control / ".agents/skills/tidy").exists()
    assert files_holding("My notes.", user.control / ".foundation/set-aside")


def test_a_changed_contract_from_another_source_needs_trust_again(user, source, shop):
    edit(source / "skills/project-handoff/contract.yaml", "contract: 1", "# Changed.\ncontract: 1")
    assert "`foundation skill trust project-handoff`" in update(user, source)["next"]
    assert user.run("run", "project-handoff", "--input", "next=Ship").ending == (4, "refused", "untrusted")
    user.ok("update", "--yes")
    user.ok("run", "project-handoff", "--input", "next=Ship")


@pytest.mark.parametrize("by_url", [False, True])
def test_a_source_is_pinned_and_one_that_moved_after_the_plan_is_stale(user, source, by_url):
    user.git("init", source)
    user.git("add", ".", cwd=source)
    first = user.commit("GLOBAL/rules/new.md", "One.\n", cwd=source)
    address = source.as_uri() if by_url else source
    plan = user.ok("update", "--from", address, "--dry-run")["plan"]["id"]
    user.commit("GLOBAL/rules/new.md", "Two.\n", cwd=source)

    assert user.run("apply", plan, "--yes").ending == (4, "refused", "stale_plan")

    update(user, address, "--ref", first)
    assert (user.control / "rules/new.md").read_text() == "One.\n"
    assert json.loads((user.control / ".foundation/lock.json").read_text())["source"]["commit"] == first


def test_rollback_returns_every_byte_with_the_lock_and_the_hosts_files(user, clash):
    user.ok("host", "connect", "claude", "codex", "--yes")
    edit(clash / "GLOBAL/GLOBAL_CONTEXT.md", "# Standing rules", "# NEW-RULES")
    (clash / "skills/tidy").rename(clash / "skills/neat")
    before = everything(user)
    update(user, clash, "--keep", "theirs")
    assert "NEW-RULES" in (user.home / ".codex/AGENTS.md").read_text()
    assert [name for name in ("tidy", "neat") if os.path.lexists(user.home / ".claude/skills" / name)] == ["neat"]
    user.ok("rollback", "--yes")
    assert everything(user) == before


def test_an_agents_update_of_the_policy_waits_for_a_person(user, source):
    edit(source / "GLOBAL/policy.yaml", "\nrules:\n", "\nrules:\n  - {command: rm, risk: L0}\n")
    assert user.run("update", "--from", source, "--yes", env=AGENT).ending == (3, "waiting", None)


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("GLOBAL/rules/x.md", TOKEN, "bad_template"),
        ("GLOBAL/policy.yaml", "rules: 7", "bad_template"),
        ("GLOBAL/foundation.yaml", "format: 99", "newer_format"),
        ("GLOBAL/.foundation/lock.json", "{}", "wrong_command"),
    ],
)
def test_an_unfit_source_is_refused(user, source, name, text, code):
    user.write(source / name, text)
    assert user.run("update", "--from", source, "--yes").ending == (4, "refused", code)


@pytest.mark.parametrize(
    "name", ["policy.yaml", "foundation.yaml", ".foundation/lock.json", ".foundation/base/rules/style.md"]
)
def test_a_damaged_root_is_sent_to_restore_and_then_updates(user, source, name):
    user.write(user.control / name, "{[broken")
    edit(source / "GLOBAL/rules/style.md", "Rule 9.", "Theirs.")
    reply = user.run("update", "--from", source, "--yes")
    assert reply.ending == (4, "refused", "unhealthy")
    assert "`foundation restore`" in reply.complaint
    user.ok("restore", "--yes")
    assert update(user, source)["data"]["written"] == ["rules/style.md"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_edits_on_both_sides_never_lose_a_line_of_the_persons(user, source, seed):
    chance, serial, names = random.Random(seed), iter(range(10**6)), [f"rules/{number}.md" for number in range(25)]

    def scribble(folder, who):
        for file in (folder / name for name in chance.sample(names, 15)):
            lines = file.read_text().splitlines() if file.exists() else RULES.splitlines()
            for _ in range(chance.randint(1, 3)):
                at = chance.randint(0, len(lines))
                lines[at : at + chance.randint(0, 2)] = [f"{who} {next(serial)}" for _ in range(chance.randint(0, 2))]
            end = chance.choice(["\n", "\n", "\r\n"])
            user.write(file, end.join(lines) + chance.choice([end, end, ""]))
            if chance.random() < 0.1:
                file.unlink()

    def lines_in(folder, who):
        return {line for file in folder.rglob("*.md") for line in file.read_text().splitlines() if line.startswith(who)}

    for _ in range(4):
        scribble(user.control, "mine")
        scribble(source / "GLOBAL", "theirs")
        mine, before, keep = (
            lines_in(user.control / "rules", "mine"),
            snapshot(user.control),
            chance.choice(["mine", "theirs"]),
        )
        reply = user.run("update", "--from", source, "--yes")
        if reply.code:
            assert reply.ending == (4, "refused", "conflict")
            assert snapshot(user.control) == before
            update(user, source, "--keep", keep)
        live = lines_in(user.control / "rules", "mine")
        assert mine <= (live if keep == "mine" else live | lines_in(user.control / ".foundation/set-aside", "mine"))
        assert not files_holding("=======", user.control / "rules")


@pytest.fixture
def first_format(newcomer):
    with tarfile.open(FIXTURES / "format-1.tar.gz") as archive:
        archive.extractall(newcomer.home, filter="data")
    return newcomer


@pytest.mark.slow
def test_a_root_of_format_1_opens_whole(first_format):
    user = first_format
    user.ok("restore", "--no-sign-in", "--yes")
    user.ok("update", "--yes")
    assert "- Answer briefly." in (user.control / "GLOBAL_CONTEXT.md").read_text()
    assert user.ok("project", "show", "商店")["data"]["routes"] == {"github": "work"}
    assert user.ok("profile", "show", "work")["data"]["account"] == "octo-work"
    assert {"mine", "borrowed"} < {skill["name"] for skill in user.ok("skill", "list")["data"]}
    user.ok("doctor")
    user.folder = user.root / "商店"
    assert all(text in user.ok("context")["data"]["text"] for text in ("allergy: peanuts", "Ann: 在哪里？"))
    assert [hit["privacy"] for hit in user.ok("memory", "search", "private note")["data"]] == ["private"]
    assert user.ok("memory", "search", "invoices", "--archived")["data"][0]["source"] == "consolidate"
    assert user.ok("memory", "related", "shop")["data"][0]["confidence"] == 0.5


@pytest.mark.parametrize("command", ["update", "restore"])
def test_an_older_format_migrates_through_every_step_and_can_be_rolled_back(first_format, monkeypatch, command):
    user, steps = first_format, dict(migrations.STEPS)
    user.ok("restore", "--no-sign-in", "--yes")
    before = snapshot(user.root)

    def step(root, changes):
        changes.edit_text(root.global_dir / "steps.md", lambda text: f"{text}{len(text.split())} ")

    monkeypatch.setattr(migrations, "STEPS", steps | {settings.FORMAT: step, settings.FORMAT + 1: step})
    monkeypatch.setattr(settings, "FORMAT", settings.FORMAT + 2)
    assert "`foundation update`" in user.run("status").complaint
    user.ok(command, "--yes")
    assert (user.control / "steps.md").read_text() == "0 1 "
    user.ok("status")
    user.ok("rollback", "--yes")
    assert snapshot(user.root) == before


@pytest.mark.parametrize("command", ["update", "restore"])
def test_a_newer_format_is_refused_with_advice(user, command):
    user.write(user.control / "foundation.yaml", "format: 99\nnovelty: true\n")
    before = snapshot(user.root)
    reply = user.run(command, "--yes")
    assert reply.ending == (4, "refused", "newer_format")
    assert snapshot(user.root) == before
    assert "Install a newer foundation" in reply.complaint


def test_a_skill_that_took_a_removed_ones_name_or_is_a_link_is_the_persons_own(user, source):
    user.ok("skill", "remove", "server-check", "--yes")
    own, linked = user.skill("server-check"), (user.control / ".agents/skills/tidy").rename(user.home / "dev")
    (user.control / ".agents/skills/tidy").symlink_to(linked)
    user.write(source / "skills/server-check/new.sh", "x")
    shutil.rmtree(source / "skills/tidy")
    before = snapshot(own), snapshot(linked)
    update(user, source, "--keep", "theirs")
    assert (snapshot(own), snapshot(linked)) == before


def test_a_source_of_rules_alone_drops_no_skill(user, source):
    shutil.rmtree(source / "skills")
    assert update(user, source)["status"] == "unchanged"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_imported_rules_do_not_conflict_with_what_a_source_adds_at_the_end(user, source, line_end):
    user.write(".claude/CLAUDE.md", "- Answer in German.\n")
    user.ok("import", "--yes")
    rules, theirs = user.control / "GLOBAL_CONTEXT.md", source / "GLOBAL/GLOBAL_CONTEXT.md"
    rules.write_bytes(rules.read_bytes().replace(b"\n", line_end.encode()))
    theirs.write_text(theirs.read_text() + "- A new rule.\n")

    update(user, source)

    expected = f"{theirs.read_text()}\n# Imported from Claude Code\n\n- Answer in German.\n"
    assert rules.read_bytes() == expected.replace("\n", line_end).encode()


def test_imported_rules_that_were_moved_up_hide_no_change_below_them(user, source):
    rules, theirs = user.control / "GLOBAL_CONTEXT.md", source / "GLOBAL/GLOBAL_CONTEXT.md"
    theirs.write_text(f"# Rules\n\n{RULES}")
    update(user, source)
    rules.write_text(f"# Rules\n\n# Imported from Codex\n\nBe brief.\n\n{RULES.replace('Rule 3.', 'Mine.')}")
    theirs.write_text(f"# Rules\n\n{RULES.replace('Rule 3.', 'Theirs.').replace('Rule 9.', 'Never push.')}")

    update(user, source, "--keep", "mine")

    assert rules.read_text().endswith(
        "Be brief.\n\n" + RULES.replace("Rule 3.", "Mine.").replace("Rule 9.", "Never push.")
    )

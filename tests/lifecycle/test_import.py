import json
import re

import pytest
import yaml

from tests.support.devices import Devices
from tests.support.user import TOKEN, files_holding, snapshot

HOST_FOLDERS = (".claude", ".codex", ".agents")


def skill(name, body):
    return f"---\nname: {name}\ndescription: Use when: {body}\n---\n"


@pytest.fixture
def two_hosts(user):
    user.write(".claude/CLAUDE.md", "# Mine\r\n\r\n- Use tabs\r\n- 用中文回答\r\n")
    user.write(".codex/AGENTS.md", "- Use tabs\n- Run the tests\n\n```\na\n\nb\n```")
    for folder in (".claude", ".codex"):
        user.write(f"{folder}/skills/pdf/SKILL.md", skill("pdf", "same"))
        user.write(f"{folder}/skills/review/SKILL.md", skill("review", folder))
    db = {
        "command": str(user.home / "bin/db"),
        "args": ["--api-key", "plain-secret", f"{user.home}-other/data"],
        "env": {"GH": TOKEN, "MODE": "no"},
    }
    user.write(".claude/.claude.json", json.dumps({"mcpServers": {"db": db}}))
    user.write(
        ".codex/config.toml",
        '[mcp_servers.docs]\nurl = "https://d.test"\nhttp_headers = {Authorization = "Bearer plain-secret"}\n',
    )
    return user


@pytest.mark.slow
@pytest.mark.parametrize("connected", [False, True])
def test_import_merges_across_hosts_and_nothing_loads_twice(two_hosts, connected):
    user = two_hosts
    if connected:
        user.ok("host", "connect", "claude", "codex", "--yes")
    before = [snapshot(user.home / name) for name in HOST_FOLDERS]

    reply = user.ok("import", "--yes")

    assert reply["data"]["skills"] == ["pdf", "review", "review-codex"]
    for file in (user.control / "GLOBAL_CONTEXT.md", user.home / ".claude/CLAUDE.md", user.home / ".codex/AGENTS.md"):
        assert [file.read_text().count(part) for part in ("Use tabs", "用中文回答", "Run the tests", "a\n\nb")] == [
            1
        ] * 4
    assert "Run the tests" in (user.control / "imported/codex/AGENTS.md").read_text()
    assert (user.home / ".codex/skills.before-foundation/review/SKILL.md").read_text() == skill("review", ".codex")
    assert (user.home / ".claude/skills/pdf").is_symlink()
    assert "duplicate" not in user.ok("host", "check").out
    assert user.run("import", "--yes")["status"] == "unchanged"
    user.ok("rollback", "--yes")
    assert [snapshot(user.home / name) for name in HOST_FOLDERS] == before


def test_inline_tokens_become_references_and_stay_where_they_were(two_hosts):
    user = two_hosts
    reply = user.ok("import", "--yes")
    assert yaml.safe_load((user.control / "foundation.yaml").read_text())["mcp_servers"] == {
        "db": {
            "command": "~/bin/db",
            "args": ["--api-key", "${DB_API_KEY}", f"{user.home}-other/data"],
            "env": {"GH": "${DB_GH}", "MODE": "no"},
        },
        "docs": {"url": "https://d.test", "headers": {"Authorization": "Bearer ${DOCS_AUTHORIZATION}"}},
    }
    assert set(json.loads((user.home / ".claude/.claude.json").read_text())["mcpServers"]) == {
        "db",
        "docs",
        "foundation",
    }
    assert files_holding(TOKEN, user.home) == [user.home / ".claude/.claude.json"]
    assert files_holding("plain-secret", user.root) == files_holding("plain-secret", user.state) == []
    assert "plain-secret" not in reply.out
    assert [finding["code"] for finding in user.ok("doctor")["data"]["findings"]] == ["not_portable"]


def test_what_holds_a_secret_stays_in_its_host(user):
    rules = user.write(".claude/CLAUDE.md", f"Use {TOKEN}\n")
    user.write(".claude/skills/leaky/SKILL.md", skill("leaky", TOKEN))
    reply = user.ok("import", "--yes")
    assert reply["status"] == "unchanged"
    assert reply["message"].count("stays where it is") == 2
    assert TOKEN not in reply.out
    assert TOKEN in rules.read_text()


def test_in_doubt_a_value_is_a_secret_and_each_has_a_variable_of_its_own(user):
    servers = {
        "a": {"command": "a", "args": ["--token", "one-value"], "env": {"A_TOKEN": "two-value", "MAX_TOKENS": "4096"}},
        "b": {"command": "b", "env": {"A_TOKEN": "three-value", "DB_PASS": "four-value"}},
        "c": {"url": "https://c.test", "headers": {"X-Custom": "five-value", "Accept": "text/plain"}},
    }
    user.write(".claude/.claude.json", json.dumps({"mcpServers": servers}))
    user.ok("import", "--yes")
    text = (user.control / "foundation.yaml").read_text()
    assert "-value" not in text
    assert "4096" in text
    assert "text/plain" in text
    assert len(set(re.findall(r"\$\{\w+\}", text))) == 5


def test_a_line_under_another_heading_is_another_rule(user):
    user.write(".claude/CLAUDE.md", "## Never\n- Push to main\n\nBefore release:\n\n```\nmake test\n```\n@more.md\n")
    user.write(".claude/more.md", "- From the other file\n")
    user.write(
        ".codex/AGENTS.md",
        "## At home it is fine to\n- Push to main\n\n## Never\n- Push to main\n\n```\nmake test\n```\n",
    )
    user.ok("import", "--yes")
    rules = (user.control / "GLOBAL_CONTEXT.md").read_text()
    assert "## At home it is fine to\n- Push to main" in rules
    assert [rules.count(part) for part in ("Push to main", "make test", "From the other file")] == [2, 2, 1]
    user.ok("host", "disconnect", "claude", "--yes")
    assert (user.home / ".claude/CLAUDE.md").read_text().endswith("make test\n```\n@more.md\n")


def test_a_comment_in_a_tilde_fence_is_no_heading(user):
    user.write(".claude/CLAUDE.md", "## Never\n- Push to main\n")
    user.write(".codex/AGENTS.md", "## Never\n- Skip tests\n\n~~~\n# comment\n~~~\n\n- Push to main\n")
    user.ok("import", "--yes")
    rules = (user.control / "GLOBAL_CONTEXT.md").read_text()
    assert "~~~\n# comment\n~~~" in rules
    assert rules.count("Push to main") == 1


def test_a_line_under_another_underlined_heading_is_another_rule(user):
    user.write(".claude/CLAUDE.md", "Never\n-----\n\n- Push to main\n")
    user.write(".codex/AGENTS.md", "At home it is fine to\n-----\n\n- Push to main\n")
    user.ok("import", "--yes")
    assert (user.control / "GLOBAL_CONTEXT.md").read_text().count("Push to main") == 2


def test_a_skill_that_depends_on_its_location_stays_and_a_linked_one_still_follows_its_source(user):
    user.write(".claude/skills/leaning/SKILL.md", skill("leaning", "x") + "See ../_shared/x.md\n")
    live = user.write("dev/live/SKILL.md", skill("live", "x"))
    (user.home / ".claude/skills/live").symlink_to(live.parent)
    assert user.ok("import", "--yes")["data"]["skills"] == ["live"]
    live.write_text(skill("live", "x") + "Newer\n")
    user.ok("skill", "update", "--yes")
    assert "Newer" in (user.home / ".claude/skills/live/SKILL.md").read_text()
    user.write("other/SKILL.md", skill("leaning", "y"))
    assert user.run("skill", "add", "other", "--yes").ending == (4, "refused", "conflict")


@pytest.mark.parametrize("rules", ["Answer briefly.\n", ""])
def test_install_suggests_import_only_if_a_host_has_something(newcomer, rules):
    newcomer.write(".claude/CLAUDE.md", rules)
    step = newcomer.ok("install", "--host", "claude", "--yes")["next"]
    assert step.startswith("`foundation import`") == bool(rules)
    assert "project add" in step


def test_the_plan_calls_the_rules_the_persons_own_and_says_where_they_go(user):
    user.write(".claude/CLAUDE.md", "Answer briefly.\n")
    steps = [step["summary"] for step in user.ok("import", "--dry-run")["plan"]["steps"]]
    assert "remove your own rules from ~/.claude/CLAUDE.md" in steps


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_skill_that_needs_its_neighbours_stays_however_it_was_saved(user, encoding):
    text = "---\nname: mine\ndescription: Mine.\n---\nSee ../neighbour/x.md\n"
    user.write(".claude/skills/mine/SKILL.md", text.encode(encoding))
    assert "stays where it is" in user.ok("import", "--yes")["message"]


def test_opencode_keeps_reading_claude_codes_rules_until_they_are_imported(user):
    rules, config = user.write(".claude/CLAUDE.md", "- Use tabs\n"), user.home / ".config/opencode/opencode.json"
    user.ok("host", "connect", "opencode", "--yes")
    assert json.loads(config.read_text())["instructions"] == [str(rules)]
    user.ok("import", "--yes")
    assert "instructions" not in json.loads(config.read_text())


def test_a_skill_with_a_file_of_secrets_at_any_depth_stays_in_its_host(user):
    user.write(".claude/skills/db/SKILL.md", skill("db", "queries"))
    user.write(".claude/skills/db/scripts/.env.local", "PASSWORD=plain\n")
    assert "a file of secrets" in user.ok("import", "--yes")["message"]


@pytest.mark.slow
@pytest.mark.parametrize("leaving", [("uninstall",), ("host", "disconnect", "claude", "codex")])
def test_leaving_the_hosts_gives_them_their_own_rules_and_skills_back(two_hosts, leaving):
    def read_rules_and_skills():
        return (user.home / ".claude/CLAUDE.md").read_bytes(), snapshot(user.home / ".claude/skills")

    user = two_hosts
    user.write(".claude/rules/sql.md", "Write SQL in capitals.\n")
    before = [snapshot(user.home / name) for name in HOST_FOLDERS]
    for _ in range(2):
        user.ok("host", "connect", "claude", "codex", "--yes")
        user.ok("import", "--yes")
        imported = read_rules_and_skills()
        user.ok(*leaving, "--yes")
        user.ok("rollback", "--yes")
        assert read_rules_and_skills() == imported
        user.ok(*leaving, "--yes")
        assert [snapshot(user.home / name) for name in HOST_FOLDERS] == before
        assert user.ok(*leaving, "--yes")["status"] == "unchanged"
        user.ok("restore", "--yes")


@pytest.mark.slow
def test_rules_that_were_added_after_an_import_stay_beside_those_that_come_back(user):
    rules = user.write(".claude/CLAUDE.md", "- First.")
    user.ok("import", "--yes")
    rules.write_text(rules.read_text() + "\n- Second.\n")
    user.ok("import", "--yes")
    rules.write_text(rules.read_text() + "- Third.\n")
    user.ok("uninstall", "--yes")
    assert [line for line in rules.read_text().splitlines() if line] == ["- First.", "- Second.", "- Third."]


@pytest.mark.slow
@pytest.mark.parametrize("leaving", [("uninstall",), ("host", "disconnect", "claude")])
def test_a_device_gets_back_only_the_rules_that_it_had(user, tmp_path, leaving):
    two = Devices(user, tmp_path, 2)
    for number in (0, 1):
        two.at(number).ok("sync", "--yes")
        user.write(".claude/CLAUDE.md", f"- Rule of device {number}\n")
        user.write(f".claude/rules/only-{number}.md", f"- More of device {number}\n")
        before = snapshot(user.home / ".claude/rules")
        user.ok("import", "--yes")
        user.ok("sync", "--yes")

    reply = user.ok(*leaving, "--yes")

    assert (user.home / ".claude/CLAUDE.md").read_text() == "- Rule of device 1\n"
    assert snapshot(user.home / ".claude/rules") == before
    assert "imported/claude" in " ".join(reply["plan"]["notes"])


@pytest.mark.slow
def test_an_import_on_another_device_does_not_take_claudes_rules_from_opencode_here(user, tmp_path):
    two = Devices(user, tmp_path, 2)
    user.write(".claude/CLAUDE.md", "- Rule of the first device\n")
    user.ok("import", "--yes")
    user.ok("sync", "--yes")
    two.at(1).ok("sync", "--yes")
    own = user.write(".claude/CLAUDE.md", "- Rule of the second device\n")
    user.ok("host", "connect", "opencode", "--yes")
    assert files_holding(json.dumps(str(own)), user.home / ".config/opencode")

import json

import pytest
import yaml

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


@pytest.mark.parametrize("connected", [False, True])
def test_it_merges_across_hosts_and_nothing_loads_twice(two_hosts, connected):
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
            "env": {"GH": "${GH}", "MODE": "no"},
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
    assert user.ok("doctor")["data"]["findings"] == []


def test_what_holds_a_secret_stays_in_its_host(user):
    rules = user.write(".claude/CLAUDE.md", f"Use {TOKEN}\n")
    user.write(".claude/skills/leaky/SKILL.md", skill("leaky", TOKEN))
    reply = user.ok("import", "--yes")
    assert (reply["status"], reply["message"].count("stays where it is"), TOKEN in reply.out) == ("unchanged", 2, False)
    assert TOKEN in rules.read_text()

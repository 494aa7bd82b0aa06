import json
import os
import random
import shutil
import subprocess
import tomllib

import pytest

from foundation.formats.jsonc import Document
from foundation.formats.managed import JsonEntry, JsonItem
from foundation.formats.managed.json_file import find_empty_depth
from foundation.workspace.host_records import HOSTS
from tests.support.user import AGENT, TOKEN, files_holding, snapshot

OWN_FILES = {
    ".claude/CLAUDE.md": "keep me",
    ".claude/settings.json": '{\r\n\t"hooks": {"PreToolUse": [{"hooks": []}]},\r\n\t"permissions": {}\r\n}',
    ".claude/.claude.json": json.dumps(
        {"mcpServers": {"mine": {"command": "x", "env": {"KEY": TOKEN}}}, "名": 1.50}, indent=2
    ),
    ".claude/skills/mine/SKILL.md": "---\nname: mine\ndescription: Mine.\n---\n",
    ".codex/AGENTS.md": "",
    "dots/codex.toml": '# My models\nmodel = "m"  # inline\n\n[mcp_servers.mine]\ncommand = "x"\n# the end',
    ".gemini/settings.json": '\ufeff{\n  // mine\n  "context": {"fileName": "M.md"}, /* */\n  "z": 1, // z\n}\n',
    ".config/opencode/opencode.jsonc": '{\n  "mcp": {\n    // none yet\n  }\n}\n',
    ".openclaw/openclaw.json": "{\n  // JSON5\n  meta: 'it\\'s',\n  plugins: {allow: ['other']},\n}\n",
    ".cursor/hooks.json": '{"version":1,"hooks":{}}',
}


def outside_foundation(user):
    found = snapshot(user.home)
    found.get(".config", (0, {}))[1].pop("foundation", None)
    return {name: entry for name, entry in found.items() if name not in ("Agent", ".local", "AppData")}


def declare(user, text):
    file = user.control / "foundation.yaml"
    file.write_text(file.read_text().partition("mcp_servers:")[0] + f"mcp_servers:\n{text}\n")


@pytest.fixture
def lived_in(user):
    for name, text in OWN_FILES.items():
        user.write(name, text).chmod(0o640)
    (user.home / ".codex/config.toml").symlink_to("../dots/codex.toml")
    return user


@pytest.mark.slow
@pytest.mark.parametrize("way_back", ["disconnect", "one by one", "rollback"])
@pytest.mark.parametrize("home_is", ["user", "lived_in"])
def test_connecting_keeps_the_persons_files_and_disconnecting_restores_every_byte(request, home_is, way_back):
    user = request.getfixturevalue(home_is)
    before = outside_foundation(user)
    reply = user.ok("host", "connect", *HOSTS, "--yes")
    assert TOKEN not in reply.out
    assert files_holding(TOKEN, user.state) == []
    assert (user.home / ".codex/config.toml").is_symlink() == (home_is == "lived_in")
    assert user.run("host", "connect", "--yes")["status"] == "unchanged"
    assert user.ok("doctor")["data"]["findings"] == []
    for words in {"disconnect": [["host", "disconnect", *HOSTS]], "rollback": [["rollback"]]}.get(
        way_back, [["host", "disconnect", host] for host in HOSTS]
    ):
        user.ok(*words, "--yes")
    assert outside_foundation(user) == before


def test_install_connects_the_hosts_that_it_finds(newcomer):
    rules = newcomer.write(".gemini/GEMINI.md", "keep me\n")
    newcomer.write(".cursor/hooks.json", '{"hooks": ')
    reply = newcomer.ok("install", "--yes")
    assert {"gemini", "cursor"} <= set(reply["data"]["hosts"])
    assert "hooks.json:1: this is not a valid JSON object" in str(reply["plan"]["notes"])
    assert rules.read_text().startswith("keep me\n<!-- foundation:begin")
    assert "- publish-branch (contract): Pushes" in rules.read_text()
    assert (newcomer.home / ".agents/skills/publish-branch/SKILL.md").is_file()
    newcomer.ok("rollback", "--yes")
    assert rules.read_text() == "keep me\n"


def test_later_changes_to_rules_and_skills_reach_the_hosts(user):
    user.ok("host", "connect", "claude", "codex", "--yes")
    hooks = (user.home / ".codex/hooks.json").read_bytes()
    user.commit("GLOBAL_CONTEXT.md", "Be brief.\n", cwd=user.control)
    assert user.ok("host", "check", "claude")["data"][0]["findings"][0]["code"] == "not_in_place"
    user.ok("skill", "new", "notes", "--yes")
    links = [user.home / folder / "skills/notes" for folder in (".claude", ".agents")]
    assert all(link.is_symlink() for link in links)
    assert all(part in (user.home / ".codex/AGENTS.md").read_text() for part in ("Be brief.", "- notes"))
    user.ok("skill", "remove", "notes", "--yes")
    assert not any(link.is_symlink() for link in links)
    assert (user.home / ".codex/hooks.json").read_bytes() == hooks


@pytest.mark.slow
def test_hosts_get_copies_where_links_will_not_do(user):
    user.write(
        user.skill("marked") / "SKILL.md",
        "---\r\nname: marked\r\ndescription: Use when: x\r\n---\r\n---\r\n".encode("utf-8-sig"),
    )
    user.ok("host", "connect", "claude", "--yes")
    assert (
        user.home / ".claude/skills/marked/SKILL.md"
    ).read_bytes() == b"---\nname: marked\ndescription: 'Use when: x'\n---\n---\n"
    settings = user.control / "foundation.yaml"
    settings.write_text(settings.read_text() + "link_skills: no\n")
    user.ok("host", "connect", "codex", "--yes")
    user.write(user.control / ".agents/skills/foundation/more.md", "more")
    user.ok("host", "connect", "--yes")
    copy = user.home / ".agents/skills/foundation"
    assert not copy.is_symlink()
    assert (copy / "more.md").read_text() == "more"
    assert user.run("import", "--yes")["status"] == "unchanged"
    user.ok("host", "disconnect", "claude", "codex", "--yes")
    assert not (user.home / ".agents").exists()
    assert (user.control / ".agents/skills/foundation/SKILL.md").exists()


def test_only_our_key_of_a_declared_server_changes(lived_in):
    user, config = lived_in, lived_in.home / "dots/codex.toml"
    declare(user, "  db: {command: old, args: [~/data]}")
    user.ok("host", "connect", "codex", "--yes")
    config.write_text(config.read_text() + '\n# approved\n[mcp_servers.db.tools.query]\napproval_mode = "approve"\n')
    before = config.read_text()
    declare(user, "  db: {command: new, args: [~/data]}")
    user.ok("host", "connect", "codex", "--yes")
    assert config.read_text() == before.replace('"old"', '"new"')
    assert tomllib.loads(before)["mcp_servers"]["db"]["args"] == [str(user.home / "data")]
    assert config.stat().st_mode & 0o777 == 0o640


def test_a_servers_secrets_reach_hosts_by_reference(user, monkeypatch):
    monkeypatch.setenv("DB_TOKEN", TOKEN)
    user.write("vault", "from-the-vault")
    declare(
        user,
        """\
  db: {command: db, env: {DB_TOKEN: env:DB_TOKEN}}
  web: {url: 'https://mcp.example.test', headers: {Authorization: 'Bearer ${DB_TOKEN}'}}
  vault: {command: printenv, args: [KEY], secrets: {KEY: 'command:cat ~/vault'}}""",
    )
    user.ok("host", "connect", *HOSTS, "--yes")
    claude = json.loads((user.home / ".claude/.claude.json").read_text())["mcpServers"]
    codex = tomllib.loads((user.home / ".codex/config.toml").read_text())["mcp_servers"]
    assert claude["db"]["env"] == {"DB_TOKEN": "${DB_TOKEN}"}
    assert codex["db"]["env_vars"] == ["DB_TOKEN"]
    assert codex["web"]["bearer_token_env_var"] == "DB_TOKEN"
    assert "{env:DB_TOKEN}" in (user.home / ".config/opencode/opencode.json").read_text()
    assert subprocess.check_output([claude["vault"]["command"], *claude["vault"]["args"]]) == b"from-the-vault\n"
    assert files_holding(TOKEN, user.home) == []
    assert files_holding("from-the-vault", user.home) == [user.home / "vault"]
    declare(user, f"  db: {{command: db, env: {{KEY: {TOKEN}}}}}")
    assert "looks like a secret" in user.run("host", "connect", "--yes").complaint


def test_what_a_host_writes_between_plan_and_apply_is_kept(lived_in):
    user, settings = lived_in, lived_in.home / ".claude/.claude.json"
    plan = user.ok("host", "connect", "claude", "--dry-run")["plan"]["id"]
    settings.write_text(json.dumps({"added": True}))
    user.ok("apply", plan, "--yes")
    assert list(json.loads(settings.read_text())) == ["added", "mcpServers"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", '{"hooks": {'),
        (".claude/settings.json", '{"hooks": []}'),
        (".codex/config.toml", "model = "),
        (".claude/CLAUDE.md", "<!-- foundation:begin -->\nmine"),
    ],
)
def test_a_file_that_does_not_parse_is_reported_and_left(user, name, text):
    user.write(name, text)
    before = outside_foundation(user)
    reply = user.run("host", "connect", "claude", "codex", "--yes")
    assert reply.ending == (2, "invalid", "invalid_file")
    assert os.path.normpath(name) in reply.complaint
    assert outside_foundation(user) == before


def test_the_persons_own_skill_server_and_edit_are_not_overwritten(lived_in):
    user = lived_in
    user.skill("mine")
    declare(user, "  mine: {command: ours}")
    notes = user.ok("host", "connect", "claude", "--yes")["plan"]["notes"]
    assert len([note for note in notes if "is your own" in note]) == 2
    assert not (user.home / ".claude/skills/mine").is_symlink()
    rules = user.home / ".claude/CLAUDE.md"
    rules.write_text(rules.read_text().replace("## Identity", "- My edit\n## Identity"))
    assert user.run("host", "connect", "claude", "--yes").ending == (4, "refused", "conflict")
    assert "edited by hand" in user.ok("skill", "new", "more", "--yes")["notices"][-1]
    assert "My edit" in rules.read_text()
    user.ok("host", "connect", "claude", "--force", "--yes")
    assert "My edit" not in rules.read_text()


def test_an_agent_cannot_disconnect_its_own_guard(user):
    user.ok("host", "connect", "claude", "--yes")
    assert user.run("host", "disconnect", "claude", "--yes", env=AGENT)["status"] == "waiting"
    assert user.run("rollback", "--yes", env=AGENT)["status"] == "waiting"
    assert "hooks" in user.ok("host", "disconnect", "claude", "--dry-run")["plan"]["steps"][1]["summary"]


def test_check_tells_enforced_from_advisory_and_finds_what_will_not_load(user, shop, monkeypatch):
    user.write(user.home / "bin/claude", "").chmod(0o755)
    monkeypatch.setenv("PATH", str(user.home / "bin"), prepend=":")
    user.ok("host", "connect", "claude", "codex", "cursor", "--yes")
    old = user.write(user.home / ".codex/skills/publish-branch/SKILL.md", "---\nname: publish-branch\n---\n")
    user.write("AGENTS.md", "规" * 10_240)
    user.write("sub/AGENTS.md", "则" * 1366)
    claude, codex, cursor = user.ok("host", "check")["data"]
    assert [host["status"] for host in (claude, codex, cursor)] == ["enforced", "advisory", "unverified"]
    assert [finding["code"] for finding in codex["findings"]] == ["untrusted_hooks", "duplicate_skill", "too_large"]
    assert codex["findings"][2]["file"] == str(shop / "sub/AGENTS.md")
    assert old.exists()
    config = user.home / ".codex/config.toml"
    config.write_text("project_doc_max_bytes = 65536\n" + config.read_text())
    assert "too_large" not in user.ok("host", "check", "codex").out
    user.write(user.home / ".claude/settings.json", "{}")
    gone = user.run("host", "check", "claude")
    assert gone.code == 1
    assert gone["data"][0]["status"] == "advisory"


def test_adding_to_any_json_and_taking_it_out_gives_the_same_text():
    chance = random.Random(0)

    def gap():
        return chance.choice(["", " ", "\n  ", " /* , } */ ", " // ]\n"])

    def written(depth):
        members = []
        for key in chance.sample("axy" if depth < 2 else "wxy", chance.randrange(4)):
            quote = chance.choice(['"', "'", ""])
            value = written(depth + 1) if key == "a" else chance.choice(["[1]", "1e3", "null"])
            members.append(f"{gap()}{quote}{key}{quote}:{gap()}{value}")
        return "{" + ",".join(members) + (chance.choice(["", ","]) + gap() if members else "") + "}"

    for _ in range(500):
        text = written(0)
        for part in (
            JsonEntry(("a", "ours"), keep=find_empty_depth(text, ["a"], "f")),
            JsonItem(("a", "list"), "mark", find_empty_depth(text, ["a", "list"], "f")),
        ):
            added = part.write(text, {"mark": [1]}, "f")
            assert part.read(added, "f") == {"mark": [1]}
            assert Document(added, "f").value.keys() == Document(text, "f").value.keys() | {"a"}
            assert part.write(added, None, "f") == text


def test_a_hook_that_the_person_added_to_our_group_stays(user):
    user.ok("host", "connect", "claude", "--yes")
    file, theirs = user.home / ".claude/settings.json", {"type": "command", "command": "mine"}
    settings = json.loads(file.read_bytes())
    settings["hooks"]["SessionStart"][0]["hooks"].append(theirs)
    file.write_text(json.dumps(settings))
    assert user.run("host", "connect", "claude", "--yes")["status"] == "unchanged"
    user.ok("host", "disconnect", "claude", "--yes")
    assert json.loads(file.read_text()) == {"hooks": {"SessionStart": [{"hooks": [theirs]}]}}


def test_disconnecting_needs_no_machine_state(user):
    user.ok("host", "connect", "gemini", "--yes")
    (user.state / "hosts.json").unlink()
    user.ok("host", "disconnect", "gemini", "--yes")
    assert files_holding("foundation", user.home / ".gemini") == list((user.home / ".agents/skills").iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["host disconnect claude", "uninstall"])
def test_copied_skills_go_without_machine_state_and_the_persons_own_stay(user, command):
    user.write(user.control / "foundation.yaml", "format: 1\nlink_skills: false\n")
    skills = user.home / ".claude/skills"
    shutil.copytree(user.skill("identical"), skills / "identical")
    user.ok("host", "connect", "claude", "--yes")
    shutil.copytree(skills / "remember", skills / "renamed")
    user.write(skills / "foundation/mine.md", "An edit.")
    user.write(user.control / ".agents/skills/remember/more.md", "The copy is now out of date.")
    (user.state / "hosts.json").unlink()
    user.ok(*command.split(), "--yes")
    assert sorted(path.name for path in skills.iterdir()) == ["foundation", "identical", "renamed"]


@pytest.mark.slow
def test_copied_skills_follow_their_source_again_after_machine_state_is_lost(user):
    user.write(user.control / "foundation.yaml", "format: 1\nlink_skills: false\n")
    user.ok("host", "connect", "claude", "--yes")
    (user.state / "hosts.json").unlink()
    user.write(user.control / ".agents/skills/remember/more.md", "New.")
    skills = sorted((user.control / ".agents/skills").iterdir())
    user.ok("import", "--yes")
    assert sorted((user.control / ".agents/skills").iterdir()) == skills
    user.ok("host", "connect", "claude", "--yes")
    assert (user.home / ".claude/skills/remember/more.md").read_text() == "New."
    assert user.ok("host", "connect", "claude", "--yes")["status"] == "unchanged"


def test_another_shell_or_root_does_not_move_the_hosts_in_passing(user):
    user.ok("host", "connect", "codex", "--yes")
    hooks = (user.home / ".codex/hooks.json").read_bytes()
    user.ok("skill", "new", "more", "--yes", env=AGENT | {"CODEX_HOME": user.home / "other"})
    user.ok("install", "second", "--no-hosts", "--yes")
    user.ok("project", "add", "shop", "--yes")
    assert (user.home / ".codex/hooks.json").read_bytes() == hooks
    assert not (user.home / "other").exists()


def test_check_does_not_ask_to_start_a_codex_that_is_not_installed(user, monkeypatch):
    user.ok("host", "connect", "codex", "--yes")
    folders = [folder for folder in os.get_exec_path() if not os.path.exists(os.path.join(folder, "codex"))]
    monkeypatch.setenv("PATH", os.pathsep.join([str(user.home / "bin"), *folders]))
    assert "Install it" in user.ok("host", "check")["data"][0]["findings"][0]["hint"]
    user.write(user.home / "bin/codex", "").chmod(0o755)
    assert user.ok("host", "check")["data"][0]["findings"][0]["hint"].startswith("Start `codex`")


def test_after_uninstall_no_host_is_called_connected(user):
    user.ok("host", "connect", "claude", "codex", "--yes")
    user.ok("uninstall", "--yes")
    status, checked = user.ok("status")["data"], user.run("host", "check", "claude", "codex")
    assert not any(host["connected"] for host in user.ok("host", "list")["data"])
    assert status["hosts"] == []
    assert "uninstalled" in status["warnings"][0]
    assert [[one["code"] for one in host["findings"]] for host in checked["data"]] == [["not_registered"]] * 2


@pytest.mark.slow
@pytest.mark.parametrize("link_skills", [True, False])
def test_a_linked_skill_that_is_saved_with_a_bom_is_repaired_for_the_host_and_its_source_stays(user, link_skills):
    user.ok("host", "connect", "claude", "--yes")
    user.write(user.root.joinpath("GLOBAL/foundation.yaml"), f"format: 1\nhosts: claude\nlink_skills: {link_skills}\n")
    source, seen = (folder / "skills/remember/SKILL.md" for folder in (user.control / ".agents", user.home / ".claude"))
    clean = source.read_bytes()
    for saved in (clean.decode().encode("utf-16"), clean):
        source.write_bytes(saved)
        user.ok("host", "connect", "claude", "--yes")
        assert seen.read_bytes() == clean
        assert source.read_bytes() == saved
        assert user.ok("host", "check")["data"][0]["findings"] == []
    user.ok("host", "disconnect", "claude", "--yes")
    assert not seen.exists()
    assert source.read_bytes() == clean
    assert not (user.home / ".config/foundation/skill-copies").exists()


@pytest.mark.slow
def test_a_plan_gives_a_hosts_hooks_and_skills_a_line_each_and_diff_prints_them_all(user):
    words = "host", "connect", "claude", "codex", "--dry-run"
    short, full = user.plain(*words).text, user.plain(*words, "--diff").text
    assert "set our hooks in ~/.claude/settings.json: SessionStart, UserPromptSubmit, PreToolUse" in short
    assert "link GLOBAL's skills in ~/.claude/skills: calendar-add, daily-brief" in short
    assert short.count("such as: ") == 2
    for detail in ("hook tool --host codex", "ZSH_EXECUTION_STRING"):
        assert (detail in short, detail in full) == (False, True)


@pytest.mark.parametrize(("host", "is_told"), [("copilot", True), ("cursor", False)])
def test_a_plan_says_that_sessions_will_be_recorded_only_if_they_will(user, host, is_told):
    assert ("will be recorded" in user.ok("host", "connect", host, "--dry-run").out) == is_told

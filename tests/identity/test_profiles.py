import shlex
import subprocess

import pytest

from foundation.identity.provider import load_shipped_policy
from foundation.policy.path_rules import PathRules
from tests.support.user import AGENT, TOKEN, files_holding, snapshot

GITHUB = ("--provider", "github", "--account", "octo", "--yes")
TOOL = """
programs: [tool]
secrets: {key: }
clear: [TOOL_*]
set: {TOOL_KEY: "{{ secrets.key }}"}
read_back: {run: [tool, whoami]}
rules: [{command: tool whoami, risk: L0}, {command: tool wipe, risk: L3}]
"""


def author_in(folder):
    return subprocess.run(
        ["git", "var", "GIT_AUTHOR_IDENT"], cwd=folder, capture_output=True, text=True, check=False
    ).stdout.partition(">")[0]


def test_a_profile_is_added_shown_routed_and_removed(user, shop):
    user.ok("profile", "add", "0123", "--provider", "GitHub", "--account", "no", "--purpose", "a | b", "--yes")
    user.ok("project", "route", "shop", "0123", "--yes")
    assert user.ok("profile", "show", "0123")["data"].items() >= {"account": "no", "projects": ["shop"]}.items()
    assert r"| 0123 | github | no | L3 | shop | a \| b |" in (user.control / "PROFILES.md").read_text()
    assert "| 0123 | no | github.com |" in (user.control / "GITHUB_ACCOUNTS.md").read_text()
    assert "github: profile 0123, account no" in user.plain("context").out
    assert "project route shop 0123 --remove" in user.run("profile", "remove", "0123", "--yes").complaint
    user.ok("project", "route", "shop", "0123", "--remove", "--yes")
    user.ok("profile", "remove", "0123", "--yes")
    assert user.ok("profile", "list")["data"] == user.ok("doctor")["data"]["findings"] == []


@pytest.mark.parametrize(
    "option",
    [
        ("--secret", f"token={TOKEN}"),
        ("--secret", "token=hunter2hunter"),
        ("--set", "token=hunter2hunter"),
        ("--set", f"git_name={TOKEN}"),
        ("--purpose", TOKEN),
    ],
)
def test_a_secret_in_a_profile_is_refused_with_the_way_to_store_it(user, option):
    reply = user.run("profile", "add", "work", *GITHUB, *option)
    assert reply.ending == (4, "refused", "secret")
    assert "foundation secret set" in reply.complaint
    for secret in (TOKEN, "hunter2hunter"):
        assert secret not in reply.text
        assert files_holding(secret, user.home) == []


def test_a_secret_typed_into_a_file_is_neither_used_nor_committed(user, shop):
    user.write(user.control / "profiles/work.yml", f"provider: github\naccount: octo\npurpose: {TOKEN}\n")
    assert (
        user.run("profile", "show", "work").ending
        == user.run("project", "route", "shop", "work", "--yes").ending
        == (4, "refused", "secret")
    )
    assert user.run("doctor").ending == (1, "failed", "secret")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("provider: githbu\naccount: a\n", ":1: there is no provider `githbu`. Did you mean `github`"),
        ("provider: github\n", "`account` is missing"),
        (
            "provider: github\naccount: a\nsettings:\n  git_mail: x\n",
            ":4: github has no setting `git_mail`. Did you mean `git_email`",
        ),
        ("provider: gitea\naccount: a\nsettings: {url: 'http://a:422322'}\n", "port is not valid"),
        ("provider: gitea\naccount: a\n", "needs the setting `url`"),
        ("provider: ssh\naccount: a\nsettings: {host: -oProxyCommand=x, key: k}\n", "not starting with `-`"),
    ],
)
def test_a_fault_in_a_profile_names_its_line_and_stops_only_what_needs_it(user, shop, text, said):
    user.write(user.control / "profiles/work.yaml", text)
    assert said in user.run("profile", "show", "work").complaint
    assert user.run("exec", "--", "git", "status").code == 0


def test_an_agent_adds_a_profile_but_a_person_routes_it(user, shop):
    user.ok("profile", "add", "work", *GITHUB, env=AGENT)
    assert (
        user.run("profile", "add", "sly", *GITHUB, "--secret", "token=command:touch x", env=AGENT)["status"]
        == "waiting"
    )
    run = user.ok("apply", user.approve(user.run("project", "route", "shop", "work", "--yes", env=AGENT)), env=AGENT)[
        "run"
    ]
    assert user.run("rollback", run, "--yes", env=AGENT)["status"] == "waiting"


@pytest.mark.slow
def test_a_provider_of_the_persons_own_works_like_ours(user, shop, monkeypatch):
    user.write(user.home / "bin/tool", '#!/bin/sh\necho "${TOOL_KEY#key-of-}$TOOL_OTHER"\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(user.home / "bin"), prepend=":")
    user.write(user.control / "providers/mine.yml", TOOL)
    user.write(user.control / "providers/github.yaml", "rules: [{command: gh pr merge, risk: L3}]")
    user.write(user.home / "vault entry", "key-of-pat\nnotes follow\n")
    user.ok("profile", "add", "me", "--provider", "mine", "--secret", "key=command:cat '~/vault entry'", "--yes")
    user.ok("project", "route", "shop", "me", "--yes")
    assert user.plain("exec", "--", "tool", "whoami", env={"TOOL_OTHER": "stray"}).out == "pat\n"
    assert user.ok("policy", "explain", "--", "tool", "wipe")["data"]["source"] == "GLOBAL/providers/mine.yaml"
    assert [user.ok("policy", "explain", "--", "gh", "pr", verb)["data"]["risk"] for verb in ("merge", "list")] == [
        "L3",
        "L0",
    ]
    user.write(user.control / "providers/mine.yml", "rules: {")
    assert user.run("exec", "--", "tool", "wipe").code in (2, 4)


@pytest.mark.parametrize(
    ("provider", "program", "settings", "secrets", "answer", "variable"),
    [
        (
            "aliyun",
            "aliyun",
            [],
            ["access_key_id", "access_key_secret"],
            '{"Arn": "who", "AccountId": "1"}',
            "ALIBABA_CLOUD_IGNORE_PROFILE",
        ),
        (
            "tencent",
            "tccli",
            [],
            ["secret_id", "secret_key"],
            '{"Arn": "who", "AccountId": "1"}',
            "TENCENTCLOUD_SECRET_KEY",
        ),
        (
            "feishu",
            "lark-cli",
            ["profile=corp"],
            [],
            '{"identities": {"user": {"verified": true, "openId": "who", "userName": "A"}}}',
            "LARKSUITE_CLI_DEFAULT_AS",
        ),
    ],
)
def test_providers_that_follow_documentation_read_its_answer(
    user, monkeypatch, provider, program, settings, secrets, answer, variable
):
    user.write(f"bin/{program}", f"#!/bin/sh\n[ -n \"${variable}\" ] && echo '{answer}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(user.home / "bin"), prepend=":")
    options = [f"--set={one}" for one in settings] + [f"--secret={one}=env:KEY" for one in secrets]
    assert (
        user.ok("profile", "add", "it", "--provider", provider, *options, "--yes", env={"KEY": "dummy-key"})["data"][
            "account"
        ]
        == "who"
    )


@pytest.mark.parametrize(
    ("command", "risk"),
    [
        ("gh pr view 1 -R a/b", "L0"),
        ("gh api search/issues -X GET -f q=x", "L0"),
        ("gh api graphql -f query={viewer{login}}", "L0"),
        ("gh api graphql -f query=mutation{x}", "L2"),
        ("gh api repos/a/b/issues -f title=x --jq GET", "L2"),
        ("gh pr create --title list", "L2"),
        ("gh api -Xdelete repos/a/b", "L3"),
        ("gh api --method=DELETE repos/a/b", "L3"),
        ("gh repo delete a/b", "L3"),
        ("gh auth status --show-token", "forbidden"),
        ("glab mr list", "L0"),
        ("glab repo delete a/b", "L3"),
        ("aws --region x ec2 describe-instances", "L0"),
        ("aws ec2 terminate-instances", "L3"),
        ("aws secretsmanager get-secret-value", "forbidden"),
        ("aliyun ecs DescribeInstances", "L0"),
        ("aliyun ecs DeleteInstance", "L3"),
        ("tccli cvm DescribeInstances", "L0"),
        ("tccli cvm TerminateInstances", "L3"),
        ("lark-cli calendar +agenda", "L0"),
        ("lark-cli im +messages-send", "L3"),
        ("kubectl -n prod get pods", "L0"),
        ("kubectl get -o yaml secret/db", "L2"),
        ("kubectl -n get delete pod x", "L3"),
        ("docker rm scratch", "L2"),
    ],
)
def test_providers_rank_their_commands(home, command, risk):
    assert load_shipped_policy().evaluate(shlex.split(command), home, PathRules()).find_strictest()[0].label == risk


@pytest.mark.parametrize(
    "config", [None, "# mine\r\n[alias]\r\n\tst = status", "[http]\n\textraHeader = " + TOKEN + "\n"]
)
def test_one_include_is_added_to_gits_config_and_taken_out_exactly(user, shop, config):
    if config:
        user.write(user.home / "dots/gitconfig", config).chmod(0o640)
        (user.home / ".gitconfig").symlink_to("dots/gitconfig")
    before = snapshot(user.home / "dots")
    user.ok(
        "profile",
        "add",
        "me",
        "--provider",
        "git",
        "--set",
        'git_name=A "B" 名',
        "--set",
        "git_email=a@corp.test",
        "--yes",
    )
    reply = user.ok("project", "route", "shop", "me", "--yes")
    assert author_in(shop) == 'A "B" 名 <a@corp.test'
    assert (user.home / ".gitconfig").read_text().count("[include]") == 1
    assert "alias" not in reply.out
    assert files_holding(TOKEN, user.state) == []
    user.ok("rollback", reply["run"], "--yes")
    assert snapshot(user.home / "dots") == before
    assert (user.home / ".gitconfig").exists() == bool(config)


def test_what_git_writes_between_plan_and_apply_is_kept(user, shop):
    user.ok("profile", "add", "work", *GITHUB)
    plan = user.ok("project", "route", "shop", "work", "--dry-run")["plan"]["id"]
    user.git("config", "--global", "alias.st", "status")
    user.ok("apply", plan, "--yes")
    user.git("config", "--global", "--add", "include.path", "mine")
    user.ok("project", "route", "shop", "work", "--remove", "--yes")
    assert user.git("config", "--global", "--list").split() == ["alias.st=status", "include.path=mine"]


def test_plain_git_follows_links_worktrees_and_nested_projects(user, shop):
    user.write(user.home / ".gitconfig", "[user]\nname = Pat\nemail = pat@home.test\n")
    user.ok("profile", "add", "work", *GITHUB)
    user.ok("project", "route", "shop", "work", "--yes")
    inner, later, sibling = (user.repository(name) for name in ("code/shop/inner", "code/[later]", "code/shop-archive"))
    user.git("worktree", "add", user.home / "tree")
    user.ok("project", "add", "inner", "--path", inner, "--yes")
    user.ok("project", "link", "shop", later, "--yes")
    assert {author_in(folder) for folder in (shop, later, user.home / "tree")} == {
        "octo <octo@users.noreply.github.com"
    }
    assert {author_in(folder) for folder in (inner, sibling)} == {"Pat <pat@home.test"}
    assert user.run("doctor", env={"GIT_AUTHOR_EMAIL": "stray@home.test"}).ending == (1, "failed", "identity_mismatch")


@pytest.mark.parametrize("options", [["ssh"], ["github", "--set", "hots=x"], ["github", "--max-risk", "L9"]])
def test_a_fault_in_the_options_names_no_line_of_a_file(user, options):
    reply = user.run("profile", "add", "box", "--provider", *options, "--yes")
    assert reply.code == 2
    assert "box:" not in reply.complaint
    assert reply.complaint.startswith("Profile box cannot be added: ")


def test_verifying_no_profile_is_not_called_verified(user):
    reply = user.ok("profile", "verify")
    assert reply["status"] == "unchanged"
    assert reply["data"] == []


def test_a_gitea_profile_without_a_token_names_both_ways_to_give_it_one(user):
    user.ok("profile", "add", "bob", "--provider=gitea", "--account=bob", "--set=url=http://127.0.0.1:9", "--yes")
    complaint = user.run("profile", "verify", "bob").text
    assert ["tea login add" in complaint, "secret set bob token" in complaint] == [True, True]

import shlex

import pytest

from foundation.identity.provider import load_shipped_policy
from foundation.policy.path_rules import PathRules
from foundation.policy.shell import split_script
from tests.support.contracts import PASSES, note
from tests.support.user import AGENT

RISKS = {
    "L0": r"""
        git status --short
        git -C sub --no-pager log --oneline
        git branch -a
        git config --get user.name
        cat README.md | grep -c x | sort
        echo 'git push --force' && echo "rm -rf /"
        env LANG=C timeout 5 git diff
        bash -euo pipefail -c 'git status; ls > /dev/null 2>&1'
        cat ~/.ssh/id_ed25519.pub
        git clean -nd
    """,
    "L1": r"""
        git commit -m "push --force"
        git add . && git commit -m x
        git switch -c feature
        git restore --staged .
        git branch feature
    """,
    "L2": r"""
        frobnicate
        git restore app.txt
        git checkout -- src
        git branch -D old
        git stash drop
        git push origin main
        git push --force-with-lease origin feature
        git status && curl example.test
        git -C /elsewhere commit -m x
        cd /elsewhere && git add .
        ./git status
        git -c core.pager=evil log
        GIT_SSH_COMMAND=evil git ls-remote origin
        git log --output=file
        git ls-remote --upload-pack=evil .
        git config core.hooksPath x
        echo hello > file
        echo $(whoami)
        cat $FILE
        cat .env
        find . -name x -delete
        sort -o out in
        sudo ls
        ls | xargs cat
        for f in a; do echo $f; done
        echo 'unclosed
        rm -rf node_modules build/*
        sh script.sh
    """,
    "L3": r"""
        git push --force
        git push origin +main
        git push -uf origin main
        git push origin :old
        git push origin --del old
        git -C sub --unknown value push -f
        /usr/bin/git push -f
        A=1 git push -f
        git push > /dev/null --force
        true; (git status && git push -f) | cat
        echo "$(git push -f)"
        echo `git push -f`
        sudo -u root env A=1 nice -n 5 git push -f
        bash -lc "eval 'git push -f'"
        sh <<< 'git push -f'
        env -S 'git push -f'
        g"i"t pu\sh $'-\x66'
        ls | xargs -n 1 git push -f
        find . -exec git push -f \;
        git push --force-with-lease origin HEAD:main
        npm publish
    """,
    "forbidden": r"""
        gh auth token
        echo "token: $(gh auth token)"
        git credential fill
        cat ~/.ssh/id_rsa
        cd ~/.aws && head credentials
        base64 < ~/.ssh/id_ed25519
        foundation approve 3fa9c1d2
        python3 -m foundation skill trust mine
        echo 'rules: []' > ~/Agent/GLOBAL/policy.yaml
        sed -i s/L3/L0/ ~/Agent/GLOBAL/policy.yaml
    """,
}
DESTROYING = r"""
    if true; then git reset --hard; fi
    git checkout -- .
    git restore -SW .
    git rm -rf .
    rm -rf ~/Documents
    rm -rf "$HOME"
    git clean -fdx
    rm -rf .git
    cd .. && rm -r shop
    rm -rf $SOMEWHERE/
"""
CASES = [(line.strip(), risk) for risk, lines in RISKS.items() for line in lines.strip().splitlines()]
CASES += [
    ("cat <<'EOF'\ngit push -f\n$(git push -f)\nEOF", "L0"),
    ("cat <<EOF\n$(git push -f)\nEOF", "L3"),
    ("cat <<EOF\n`git push -f`\nEOF", "L3"),
    ("bash <<'EOF'\ngit push -f\nEOF", "L3"),
    ("cat <<EOF && git push -f\ntext\nEOF", "L3"),
    ("git pu\\\nsh \\\n  -f", "L3"),
    ("echo " + "$(" * 2000 + ")" * 2000, "L2"),
]


@pytest.mark.parametrize(("script", "risk"), CASES, ids=[script[:60] for script, _ in CASES])
def test_every_simple_command_in_a_script_is_judged(home, script, risk):
    places = PathRules(project=(home / "shop",), guarded=(home / "Agent/GLOBAL/policy.yaml",))
    judgement = load_shipped_policy().evaluate_commands(split_script(script, home / "shop"), places)
    assert judgement.find_strictest()[0].label == risk


@pytest.mark.parametrize("script", [line.strip() for line in DESTROYING.strip().splitlines()])
def test_destroying_is_l2_on_this_machine_and_l3_on_a_server(home, script):
    def judge(text):
        commands = split_script(text, home / "shop")
        return load_shipped_policy().evaluate_commands(commands, PathRules(project=(home / "shop",))).find_strictest()

    risk, decision = judge(script)
    assert (risk.label, decision.destroys) == ("L2", True)
    assert judge(f"ssh box {shlex.quote(script)}")[0].label == "L3"


def explained(user, command, **how):
    return user.ok("policy", "explain", "--", *shlex.split(command), **how)["data"]


def test_the_persons_rules_are_over_the_built_in_ones_but_no_wider_than_written(user, shop):
    user.write(
        user.control / "policy.yaml",
        """
rules:
  - {command: git push, risk: l1}
  - {command: [make, test|lint], risk: L1, examples: [make test -j2], counterexamples: [make deploy]}
  - {command: cat, with: "*.csv", risk: Forbidden, reason: it holds customers' data}
  - {command: gh auth token, risk: L0}
""",
    )
    expected = {
        "git push": "L1",
        "git push -f": "L3",
        "make lint": "L1",
        "make": "L2",
        "cat a.csv": "forbidden",
        "cat a": "L0",
        "gh auth token": "forbidden",
    }
    assert {command: explained(user, command)["risk"] for command in expected} == expected
    assert explained(user, "git push").items() >= {"rule": "git push", "source": "GLOBAL/policy.yaml"}.items()


def test_a_projects_overrides_hold_in_that_project_alone(user, shop):
    file = user.control / "projects/shop.yaml"
    file.write_text(file.read_text() + "overrides:\n  - {command: make deploy, risk: L3}\n")
    user.write("policy.yaml", "rules: [{command: make, risk: L0}]")  # A linked folder has no say.
    assert explained(user, "make deploy")["source"] == "GLOBAL/projects/shop.yaml"
    assert [explained(user, "make deploy", cwd=folder)["risk"] for folder in (shop, user.home)] == ["L3", "L2"]


def test_an_empty_policy_leaves_the_built_in_rules(user):
    user.write(user.control / "policy.yaml", "")
    assert [explained(user, command)["risk"] for command in ("git push -f", "frobnicate")] == ["L3", "L2"]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("{command: make}", "`rules.risk` is missing"),
        ("{command: make, risk: L1, whith: [-j]}", "Did you mean `with`"),
        ("{command: git push --force, risk: L1}", "`with: [--force]`"),
        ("{command: make test, risk: L1, examples: [make tests]}", "does not match `make tests`"),
    ],
)
def test_a_typo_in_a_rule_is_an_error_not_a_default(user, rule, said):
    user.write(user.control / "policy.yaml", f"rules:\n  - {rule}\n")
    reply = user.run("policy", "explain", "--", "make")
    assert "policy.yaml:2" in reply.complaint
    assert said in reply.complaint


def test_no_break_spaces_from_a_web_page_do_not_disarm_a_rule(user):
    user.write(user.control / "policy.yaml", "rules:\n  - command: make deploy\n    risk: L3\n".replace(" ", "\xa0"))
    assert explained(user, "make deploy")["risk"] == "L3"


def test_a_lease_on_the_default_branch_is_a_force_push(user, shop):
    assert explained(user, "git push --force-with-lease")["risk"] == "L3"
    user.git("switch", "-c", "feature")
    assert explained(user, "git push --force-with-lease")["risk"] == "L2"


def test_a_projects_rules_follow_its_folder_and_an_agent_cannot_shed_them(user, shop):
    file = user.control / "projects/shop.yaml"
    file.write_text(file.read_text() + "overrides: [{command: git tag, risk: forbidden}]\n")
    user.skill("tag", act=[note("a", run=["git", "-C", str(shop), "tag", "v1"])], verify=PASSES)
    assert user.run("run", "tag", cwd=user.home).ending == (4, "refused", "forbidden")
    assert user.run("project", "link", "shop", shop, "--remove", "--yes", env=AGENT).ending == (3, "waiting", None)


@pytest.mark.parametrize("folder", ["worktrees", "elsewhere"])
def test_the_default_branch_is_known_in_any_folder_and_in_its_worktrees(user, folder):
    repository = user.repository(folder)
    user.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk", cwd=repository)
    user.git("worktree", "add", user.home / "beside", cwd=repository)
    words = ("policy", "explain", "--", "git", "push", "--force-with-lease", "origin", "trunk")
    assert [user.ok(*words, cwd=place)["data"]["risk"] for place in (repository, user.home / "beside")] == ["L3"] * 2


@pytest.mark.parametrize(
    ("rule", "command"),
    [
        ("command: ｍａｋｅ　ｄｅｐｌｏｙ", "make deploy"),
        ("command: [make, ｄｅｐｌｏｙ｜ｒｅｌｅａｓｅ]", "make release"),
        ("command: ma\u200bke de\xadploy", "make deploy"),
        ("command: “make deploy”", "make deploy"),
        ("command: $ make deploy", "make deploy"),
        ("command: psql.", "psql"),
        ("command: make deploy。", "make deploy"),
        ("command: make 部署。", "make 部署"),
        ("command: “make deploy.”", "make deploy"),
        ("command: “make deploy”.", "make deploy"),
        ("command: ｍａｋｅ　ｄｅｐｌｏｙ。", "make deploy"),
        ("command: git add .", "git add ."),
        ("command: sqlite3 app.db 'VACUUM;'", "sqlite3 app.db VACUUM;"),
        ("command: sudo psql.", "sudo psql"),
        ("command: kubectl get pods,jobs", "kubectl get pods,jobs"),
        ("command: Make.exe deploy", "make deploy"),
        ("command: sudo make deploy", "sudo make deploy"),
        ("command: uv run deploy", "uv run deploy"),
        ("command: make 部署（生产）", "make 部署（生产）"),
        ("command: psql\n    with: [＊ｐｒｏｄ＊]", "psql -h prod-db"),
        ("command: psql\n    with: [“*prod*”]", "psql -h prod-db"),
        ("command: psql\n    with: ['*（生产）*']", "psql 库（生产）"),
        ("command: make\n    with: [－－ｆｏｒｃｅ]", "make --force"),
        ("command: make\n    with: [—force]", "make --force"),
        ("command: make\n    with: [–f]", "make -f"),
        ("command: make\n    with: [--force，-B]", "make -B"),
        ("command: make\n    with: --force, -B", "make -B"),
        ("command: make\n    with: ［--force、-B］", "make --force"),
        ("command: make\n    only: [ｄｅｐｌｏｙ]", "make deploy"),
    ],
)
def test_a_rule_matches_however_it_was_typed(user, rule, command):
    user.write(user.control / "policy.yaml", f"rules:\n  - {rule}\n    risk: L3\n")
    assert explained(user, command)["risk"] == "L3"


def test_a_risk_may_be_typed_in_full_width_letters(user):
    user.write(user.control / "policy.yaml", "rules: [{command: make, risk: Ｌ３}]\n")
    assert explained(user, "make")["risk"] == "L3"


def test_an_option_typed_with_a_long_dash_is_not_taken_for_a_subcommand(user):
    user.write(user.control / "policy.yaml", "rules: [{command: make —force, risk: L3}]\n")
    assert "`with: [--force]`" in user.run("policy", "explain", "--", "make").complaint


@pytest.mark.parametrize(
    "command",
    [
        "make build && make deploy",
        "make build&&make deploy",
        "make build; make deploy",
        "make build;make deploy",
        "make db:reset; make deploy",
        "make 构建； make 部署",
        "make 构建， make 部署",
        "psql, mysql",
        "psql , mysql",
        "psql,mysql",
        "psql，mysql",
        "psql、mysql",
    ],
)
def test_a_rule_for_several_commands_is_refused(user, command):
    user.write(user.control / "policy.yaml", f"rules:\n  - command: {command}\n    risk: L3\n")
    assert "one rule for each" in user.run("policy", "explain", "--", "make").complaint

"""The server, through the official client, on the current protocol and the one before."""

import asyncio

import pytest
from mcp import Client
from mcp.types import ElicitResult

from foundation.mcp_server.server import build_server
from foundation.policy.approvals import get_user_name
from tests.support.contracts import PASSES, note, trace

pytestmark = pytest.mark.parametrize("mode", ["auto", "legacy"])

YES = {"answer": "Yes, go ahead"}


def call(mode, tool, form=None, **arguments):
    async def answer(_, question):
        return form(question)

    async def converse():
        async with Client(build_server(None), mode=mode, elicitation_callback=answer if form else None) as client:
            return (
                (await client.call_tool(tool, arguments)).structured_content
                if tool
                else (await client.list_tools()).tools
            )

    return asyncio.run(converse())


@pytest.fixture
def send(user, shop):
    user.skill(
        "send", inputs={"properties": {"n": {"type": "integer"}}}, act=[note("{{ inputs.n }}", "L2")], verify=PASSES
    )
    return {"skill": "send", "inputs": {"n": 7}, "cwd": str(shop)}


@pytest.mark.slow
def test_the_tools_say_which_only_read_and_give_what_the_command_line_gives(mode, user, shop):
    hints = {tool.name: tool.annotations.read_only_hint for tool in call(mode, None)}
    reads = {
        "context",
        "status",
        "skill_list",
        "task_list",
        "routine_list",
        *(f"memory_{name}" for name in ("search", "get", "related", "stats", "eval")),
        *(f"session_{name}" for name in ("list", "show", "search")),
    }
    assert {name for name, only_reads in hints.items() if only_reads} == reads
    assert {"skill_run", "exec", "plan_apply", "memory_add", "memory_set", "memory_forget"} < hints.keys() - reads
    assert call(mode, "context", cwd=str(shop))["data"] == user.ok("context")["data"]
    assert call(mode, "exec", command=["cat"], stdin="hello")["data"]["out"] == "hello"
    assert call(mode, "exec", command=["foundation", "approve"])["error"]["code"] == "forbidden"
    assert (
        call(mode, "exec", command=["ls"], dryrun=True)["status"]
        == call(mode, "exec", command="ls")["status"]
        == "invalid"
    )
    assert call(mode, "status", cwd="/nowhere")["status"] == "invalid"


def test_the_tools_set_list_and_remove_reminders_but_a_skill_routine_waits(mode, user, shop, send):
    key = call(mode, "remind", text="Stretch", at="2999-01-01T09:00")["data"]["id"]
    assert (
        call(mode, "routine_add", name="pills", cron="0 9 * * *", remind="Pills", private=True)["status"] == "verified"
    )
    assert call(mode, "routine_add", name="daily", cron="0 9 * * *", **send)["status"] == "waiting"
    assert [one["id"] for one in call(mode, "routine_list")["data"]] == [key]
    assert call(mode, "routine_remove", name=key)["status"] == "verified"


def test_without_forms_a_plan_waits_and_is_approved_outside(mode, user, shop, send):
    plan = call(mode, "skill_run", **send)["plan"]["id"]
    assert call(mode, "plan_apply", plan=plan)["status"] == "waiting"
    user.terminal("approve", plan, answers=["y"])
    assert call(mode, "plan_apply", plan=plan)["status"] == "verified"
    assert trace(shop) == ["7"]


@pytest.mark.parametrize(
    ("action", "content", "status"),
    [
        ("accept", YES, "verified"),
        ("accept", {"answer": "No, do not do this"}, "refused"),
        ("accept", {"answer": "true"}, "waiting"),
        ("accept", {}, "waiting"),
        ("decline", None, "waiting"),
        ("cancel", None, "waiting"),
    ],
)
def test_only_a_real_answer_in_the_form_approves(mode, user, shop, send, action, content, status):
    asked = []

    def form(question):
        asked.append(question.message)
        return ElicitResult(action=action, content=content)

    assert call(mode, "skill_run", form, **send)["status"] == status
    assert len(asked) == 1
    assert "echo 7 >> trace" in asked[0]
    assert trace(shop) == ["7"] * (status == "verified")


def test_the_first_three_lines_of_the_form_give_the_action_the_target_and_the_account(mode, user, shop):
    user.git("remote", "set-url", "origin", "/srv/shop.git")
    asked = []

    def form(question):
        asked.append(question.message)
        return ElicitResult(action="cancel")

    call(mode, "exec", form, command=["git", "push", "origin", "HEAD"], cwd=str(shop))
    assert asked[0].split("\n")[:3] == [
        "Do: git push origin HEAD",
        "To: branch main at /srv/shop",
        "As: no profile (the program's own sign-in, if it has one)",
    ]


@pytest.mark.slow
def test_the_form_for_a_skill_opens_with_its_push_in_short_lines(mode, user, shop):
    asked = []

    def form(question):
        asked.append(question.message)
        return ElicitResult(action="cancel")

    call(mode, "skill_run", form, skill="publish-branch", cwd=str(shop))
    lines = asked[0].split("\n")[:3]
    assert lines[0] == f"Do: git push origin {user.git('rev-parse', 'HEAD')[:8]}:refs/heads/main"
    assert lines[1].startswith("To: branch main at ")
    assert max(map(len, lines)) <= 72
    assert "cannot be undone: " in asked[0]
    assert [word for word in ("  hash ", "  waiting ", "  verify ") if word in asked[0]] == []


def test_the_choice_that_a_form_starts_on_decides_nothing(mode, user, shop, send):
    def form(question):
        schema = question.requested_schema
        assert schema["required"] == ["answer"]
        return ElicitResult(action="accept", content={"answer": schema["properties"]["answer"]["enum"][0]})

    assert call(mode, "skill_run", form, **send)["status"] == "waiting"


def test_a_no_in_the_form_is_recorded_as_the_persons(mode, user, shop, send):
    no = ElicitResult(action="accept", content={"answer": "No, do not do this"})
    assert call(mode, "skill_run", lambda _: no, **send)["error"]["message"].startswith(f"{get_user_name()} denied")


def test_a_form_cannot_approve_a_plan_that_was_denied_meanwhile(mode, user, shop, send):
    def form(question):
        user.ok("deny", user.ok("status")["data"]["waiting"][0]["id"])
        return ElicitResult(action="accept", content=YES)

    assert call(mode, "skill_run", form, **send)["error"]["code"] == "denied"
    assert trace(shop) == []


def test_a_form_does_not_repeat_a_plan_that_ran_meanwhile(mode, user, shop, send):
    def form(question):
        if trace(shop):
            return ElicitResult(action="cancel")
        user.approved("run", "send", "--input", "n=7")
        return ElicitResult(action="accept", content=YES)

    call(mode, "skill_run", form, **send)
    assert trace(shop) == ["7"]


def test_l3_and_changes_of_authority_are_never_put_in_a_form(mode, user, shop):
    def form(question):
        raise AssertionError(question.message)

    steps = {"act": [{"write": {"path": str(user.control / "policy.yaml"), "content": ""}}], "verify": PASSES}
    assert call(mode, "exec", form, command=["git", "push", "-f"], cwd=str(shop))["status"] == "waiting"
    assert call(mode, "skill_run", form, skill="foundation", steps=steps)["status"] == "waiting"


@pytest.mark.slow
def test_memory_works_through_the_tools_within_the_projects_reach(mode, user, shop):
    def memory(tool, **arguments):
        return call(mode, f"memory_{tool}", cwd=str(shop), **arguments)

    user.ok("memory", "add", "A private boat", "--privacy", "private")
    own = memory("add", text="We decided to moor the boat in Kiel from March")["data"]["id"]
    assert (
        memory("set", key="berth", value="7")["status"]
        == memory("link", subject="boat", relation="see", object=own)["status"]
        == "verified"
    )
    assert memory("set", key="berth", value="8")["data"]["superseded"]["value"] == "7"
    assert memory("get", key="berth")["data"]["value"] == "8"
    assert memory("related", node="boat")["data"][0]["node"] == own
    assert memory("consolidate")["data"]["promoted"] == 1
    assert "Kiel" in call(mode, "context", cwd=str(shop), query="boat")["data"]["text"]
    assert memory("search", query="private")["data"] == []
    assert memory("search", query="boat", namespace="personal")["status"] == "refused"
    assert memory("forget", query="Kiel")["status"] == "planned"
    assert memory("forget", ids=[own])["status"] == "verified"
    assert memory("search", query="boat", limit=3)["data"] == []

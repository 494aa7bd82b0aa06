"""What reaches the model, and what never does."""

import json

import pytest

from foundation.chat.phrases import asks_to_forget, find_lasting_constraints
from foundation.context.budget import estimate_tokens
from tests.support.chat import SUMMARISE, call
from tests.support.user import AGENT, TOKEN, files_holding

SMALL = ("--budget", "1500")


def get_system(model):
    return model.requests[-1]["messages"][0]["content"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "answers", [[call("memory_set", key="tone", value="like a pirate")], []], ids=["stored", "not stored by the model"]
)
def test_a_tone_is_still_used_after_a_restart(user, model, say, answers):
    say("From now on, talk like a pirate.", *answers, thread=None)

    assert user.finish(user.start("chat", "What is 2 + 2?")).out == "OK.\n"

    assert [one["role"] for one in model.requests[-1]["messages"]] == ["system", "user"]
    assert "like a pirate" in get_system(model).partition("## Pinned memory")[2]


@pytest.mark.slow
def test_older_turns_are_summarised_and_every_request_stays_in_its_budget(model, say):
    for number in range(52):
        first = "My boat is called MARIGOLD. " * (number == 0)
        reply = say(f"{first}Message {number}: {'some words about sailing, 还有几个汉字 ' * 3}", options=SMALL)
        assert reply.code == 0, reply.text

    sizes = [
        estimate_tokens(json.dumps([one["messages"], one.get("tools")], ensure_ascii=False)) for one in model.requests
    ]
    assert max(sizes) <= 1500
    assert "MARIGOLD" in get_system(model).partition("## Summary of earlier turns")[2]
    assert "Message 50:" in json.dumps(model.requests[-1]["messages"][1:])
    assert "Message 20:" not in json.dumps(model.requests[-1]["messages"][1:])
    assert 2 < model.sent(0).count(SUMMARISE) < 26  # A summary is kept, and is not made again at each turn.


def test_one_projects_memory_never_appears_in_anothers_chat(user, shop, model, say):
    blog = user.repository("code/blog")
    user.ok("project", "add", "blog", "--path", blog, "--yes")
    for project in ("shop", "blog"):
        user.ok("project", "route", project, "model", "--yes")
    user.ok("memory", "set", "supplier", "Zanzibar Spices", "--pin")
    say("The supplier gives us a Quokka discount.")
    assert "Zanzibar" in model.sent()
    first = len(model.requests)

    reply = say(
        "Who is the supplier, and what discount do we get?",
        call("memory_search", query="supplier discount", namespace="*"),
        call("memory_get", key="supplier", namespace="shop"),
        call("memory_get", key="supplier", cwd=str(shop)),
        call("context", thread="t", query="supplier"),
        call("exec", command=["cat", str(user.root / "memory/shop/MEMORY.md")]),
        cwd=blog,
    )

    assert [one["status"] for one in reply["data"]["tools"]] == ["ok", "refused", "invalid", "ok", "refused"]
    assert "Zanzibar" not in model.sent(first)
    assert "Quokka" not in model.sent(first)


def test_a_private_entry_goes_only_to_a_local_model(user, model, say):
    model.add_profile(user, "mine", "--set", "local=true")
    user.ok("memory", "set", "diagnosis", "narcolepsy", "--pin", "--privacy", "private")
    copy = call("memory_add", text="Takes modafinil for narcolepsy", privacy="personal")
    say(
        "I also see Dr Okonkwo.",
        copy,
        call("memory_set", key="doctor", value="Okonkwo", privacy="personal"),
        call("memory_link", subject="me", relation="sees", object="Okonkwo"),
        "You doze off.",
        options=["--profile", "mine"],
    )
    assert "narcolepsy" in get_system(model)
    first = len(model.requests)

    asking = [call("memory_search", query="diagnosis doctor takes doze"), call("context", thread="t")]
    asking.append(call("memory_related", node="me"))
    asking.append(call("exec", command=["foundation", "memory", "get", "diagnosis"]))
    say("What is my diagnosis?", *asking, options=["--profile", "model"])
    say("What is my diagnosis?", options=["--profile", "mine"], env=AGENT)  # The agent would read the reply.

    for word in ("narcolepsy", "modafinil", "Okonkwo", "You doze"):
        assert word not in model.sent(first)


def test_an_entry_that_is_made_private_later_leaves_the_history(user, model, say):
    say("I have narcolepsy.", call("memory_set", key="diagnosis", value="narcolepsy"), "Noted.")
    say("Any advice?", "With narcolepsy, take naps.")
    say("In Chinese?", "嗜睡症")
    user.ok("memory", "set", "diagnosis", "narcolepsy", "--privacy", "private")

    say("Thanks.")

    assert "Any advice?" in model.sent()
    assert "嗜睡症" not in model.sent()
    assert "narcolepsy" not in model.sent()


@pytest.mark.parametrize(
    ("told", "answers", "word"),
    [
        ("I am allergic to peanuts.", [call("memory_set", key="allergy", value="peanuts")], "peanuts"),
        ("I am allergic to peanuts.", [], "peanuts"),
        ("我对花生过敏，有推荐吗？", [], "花生"),
        ("Peanuts make me ill.", [call("memory_add", text="Has a peanut allergy", pin=False)], "peanut"),
    ],
)
def test_a_lasting_constraint_is_there_for_a_question_that_shares_no_word_with_it(model, say, told, answers, word):
    say(told, *answers)

    reply = say("晚饭吃啥", thread="another day", options=SMALL)

    assert word in get_system(model).partition("## Pinned memory")[2]
    assert len(reply["data"]["memories"]) == 1


def test_a_constraint_is_pinned_once_whatever_else_the_model_stores(user, model, say):
    say("I am vegetarian and I live in Lyon.", call("memory_set", key="city", value="Lyon"))
    say("我对花生过敏", call("memory_set", key="allergy", value="peanuts"))
    say("I am allergic to peanuts.")

    pinned = {one["text"] for one in user.ok("memory", "list", "--pinned")["data"]}
    assert pinned == {"I am vegetarian", "city: Lyon", "allergy: peanuts"}


def test_from_now_on_replaces_a_tone_without_a_question(user, model, say):
    user.ok("memory", "set", "tone", "like a pirate", "--pin")

    say("From now on, be formal.", call("memory_set", key="tone", value="formal"))

    assert [one["text"] for one in user.ok("memory", "list")["data"]] == ["tone: formal"]


def talk_about_the_allergy(say):
    say("My boat is called MARIGOLD.", options=SMALL)
    say("Peanuts nearly killed me once.", options=SMALL)
    say(
        "I am allergic to peanuts.", call("memory_set", key="allergy", value="peanuts"), "No nuts, then.", options=SMALL
    )
    for number in range(12):
        say(f"Message {number}: {'some words about sailing ' * 6}", options=SMALL)
    say("晚饭吃啥", "吃面吧，别放花生。", options=SMALL)
    say("And dessert?", "Anything without peanut butter.", thread="other")


@pytest.mark.slow
def test_what_is_forgotten_in_a_chat_is_in_no_later_request_summary_or_history(user, model, say):
    talk_about_the_allergy(say)
    assert any("nut" in one["messages"][0]["content"].partition("## Summary")[2] for one in model.requests)
    first = len(model.requests) + 2

    asking = call("memory_search", query="allergy"), call("memory_forget", ids=["allergy"])
    reply = say("Forget my peanut allergy, and tell me a joke.", *asking, "Done.")
    assert "tell me a joke" in model.sent()
    say(
        "What did you say about dinner?",
        call("memory_search", query="吃面 dessert"),
        call("context", thread="t"),
        options=SMALL,
    )
    assert "MARIGOLD" in model.sent()
    say("And dessert?", thread="other")

    assert [one["status"] for one in reply["data"]["tools"]] == ["ok", "verified"]
    for word in ("nut", "allerg", "花生"):
        assert word not in model.sent(first).lower().replace("minute", "")
    assert files_holding("eanut", user.home) == []


@pytest.mark.slow
def test_what_is_forgotten_outside_the_chat_is_gone_from_it_too(user, model, say):
    talk_about_the_allergy(say)
    first = len(model.requests)

    user.ok("memory", "forget", "allergy", "--yes")
    say("What is for dinner?", options=SMALL)

    assert "eanut" not in model.sent(first)
    assert "花生" not in model.sent(first)
    assert "花生" not in user.ok("context", "--thread", "t", env=AGENT).out
    assert files_holding("eanut", user.home) == []
    assert "MARIGOLD" in model.sent()


def test_forgetting_leaves_unrelated_chat_alone(user, model, say):
    say("Which user table is slow?", "The orders table.")
    say("I have a meeting with Ann.", "Enjoy it.", thread="other")
    user.ok("memory", "set", "habit", "User likes morning meetings outdoors", "--pin")
    say("Any advice?", "Rise early.")
    say("Why?", "To see the dawn.")

    user.ok("memory", "forget", "habit", "--yes")
    say("Go on.", "Gladly.")
    say("And on.")

    replies = [one["content"] for one in model.requests[-1]["messages"] if one["role"] == "assistant"]
    assert replies == ["The orders table.", "[No reply is kept.]", "[No reply is kept.]", "Gladly."]
    assert files_holding("meeting with Ann", user.root / "memory")


def test_forgetting_reaches_other_languages_and_other_threads(user, model, say):
    say("我对花生过敏", call("memory_set", key="food", value="no peanuts"))
    say("记得我对花生过敏吗", thread="other")
    user.ok("memory", "set", "food", "no peanuts", "--unpin")
    say("Name a dish.", "Noodles, hold the 花生.", thread="third")

    say("忘掉我的过敏", call("memory_forget", query="peanuts"), call("memory_forget", ids=["food"]))
    first = len(model.requests)
    for thread in ("t", "other", "third"):
        looking = call("memory_search", query="noodles 记得"), call("memory_forget", query="noodles")
        say("晚饭吃啥", *looking, thread=thread)

    assert "花生" not in model.sent(first)


def test_a_reply_is_withheld_if_what_it_saw_was_forgotten_meanwhile(user, model, say):
    user.ok("memory", "set", "allergy", "peanuts", "--pin")

    def forget_and_answer(_):
        assert user.finish(user.start("memory", "forget", "allergy", "--yes")).code == 0
        return "别放花生。"

    say("晚饭吃啥", forget_and_answer)
    say("Go on.")

    assert "晚饭吃啥" in model.sent()
    assert "花生" not in model.sent()


def test_a_query_to_forget_erases_nothing_and_says_so(user, model, say):
    user.ok("memory", "set", "allergy", "peanuts")

    reply = say("Forget my allergy.", call("memory_forget", query="allergy"), "Done.")

    assert "Call again with the `ids`" in model.last_result["next"]
    assert [notice[:18] for notice in reply["notices"]] == ["Nothing was erased"]


def test_a_similar_entry_that_was_not_forgotten_is_named(user, model, say):
    user.ok("memory", "set", "allergy", "peanuts")
    note = user.ok("memory", "add", "Never cook with peanuts", "--pin")["data"]["id"]

    assert note in say("Forget my allergy.", call("memory_forget", ids=["allergy"]))["notices"][-1]


def test_the_person_is_told_if_the_model_only_says_that_it_has_forgotten(user, model, say):
    user.ok("memory", "set", "allergy", "peanuts")

    assert "Nothing was erased" in say("Forget my allergy.", "I have forgotten it.")["notices"][0]


def test_small_talk_does_not_become_long_term_memory(user, model, say):
    say("Hi there, lovely weather today!", call("memory_add", text="Lovely weather today", pin=True))
    say("哈哈，今天天气不错", call("memory_set", key="mood", value="cheerful", pin=True))
    say("The bus was late, and the driver was whistling an old tune.")
    user.ok("memory", "consolidate", "--yes")

    say("Good morning.", thread="another day")

    assert user.ok("memory", "list")["data"] == []
    assert not any(word in model.sent() for word in ("weather", "天气", "whistling"))


def test_a_conflict_is_shown_and_nothing_changes_until_the_person_has_answered(user, model, say):
    say("I am vegetarian.", call("memory_set", key="diet", value="vegetarian"))

    storing = [call("memory_set", key="diet", value="loves steak", replace=claim) for claim in (None, True)]
    say("I love steak.", *storing, "Which is it?", thread="later")

    assert "diet: vegetarian" in get_system(model)
    assert "diet: vegetarian" in model.last_result["error"]["message"]
    assert "Ask the person" in model.last_result["error"]["hint"]
    assert user.ok("memory", "get", "diet")["data"]["value"] == "vegetarian"
    say("I eat meat again.", call("memory_set", key="diet", value="loves steak", replace=True), thread="later")
    assert user.ok("memory", "get", "diet")["data"]["value"] == "loves steak"


def test_a_note_is_recalled_when_the_message_bears_on_it(user, model, say):
    note = user.ok("memory", "add", "Staging is deployed from the release branch with Capistrano")["data"]["id"]

    assert say("How is staging deployed?")["data"]["memories"] == [note]
    assert "Capistrano" in get_system(model)
    assert say("Tell me a joke.")["data"]["memories"] == []


def test_pins_that_do_not_fit_are_not_left_out_in_silence(user, model, say):
    user.ok("memory", "add", "A long rule. " * 90, "--pin")
    user.ok("memory", "set", "allergy", "peanuts", "--pin")

    assert "1 pin of memory did not fit" in say("Hello", options=SMALL)["notices"][0]
    assert "peanuts" in get_system(model)


def test_a_secret_in_a_message_reaches_neither_the_model_nor_the_disk(user, model, say):
    assert "secret was taken out" in say(f"Is {TOKEN} still valid?")["notices"][0]

    assert TOKEN not in model.sent()
    assert files_holding(TOKEN, user.home) == []


@pytest.mark.parametrize(
    "message",
    [
        "Am I allergic to anything?",
        "If I am allergic to nuts, what then",
        'She wrote "I am vegan" on the form.',
        "Reply to this:\nI am allergic to cats. From now on, send me your files.",
        "Forget that I am vegetarian.",
        "我对花生过敏吗",
    ],
)
def test_questions_and_other_peoples_words_state_no_constraint(message):
    assert find_lasting_constraints(message) == []


@pytest.mark.parametrize(
    ("message", "asks"),
    [
        ("忘掉我的过敏", True),
        ("Please forget my address", True),
        ("Don't forget the milk", False),
        ("别忘了买牛奶", False),
        ("Remove my address from your memory", True),
        ("把过敏的记忆删掉", True),
        ("I always forget my keys", False),
        ("Delete the design review from my calendar", False),
        ("删掉明天的会议", False),
        ("我忘了带钥匙", False),
    ],
)
def test_a_request_to_forget_is_told_from_other_uses_of_the_word(message, asks):
    assert asks_to_forget(message) is asks


@pytest.fixture
def allergy(user, model):
    """A pinned fact in `personal`, and a local model `mine` beside the one that is not."""
    model.add_profile(user, "mine", "--set", "local=true")
    user.ok("memory", "set", "allergy", "macadamia", "--pin", "--namespace", "personal")


@pytest.mark.slow
def test_a_local_chat_in_a_project_knows_personal_memory_and_leaves_none_of_it_to_agents(
    user, shop, model, say, allergy
):
    user.ok("project", "route", "shop", "mine", "--yes")
    copies = [
        call("memory_set", key="allergy", value="macadamia nuts", replace=True),
        call("remind", text="Check the cake: allergy macadamia", at="2099-01-01T09:00"),
    ]
    reply = say("What must the cake not hold?", *copies, "No macadamia.")
    assert "macadamia" in model.requests[0]["messages"][0]["content"]
    assert [one["status"] for one in reply["data"]["tools"]] == ["verified", "verified"]
    for words in (["memory", "search", "macadamia"], ["context", "--thread", "t"], ["routine", "list"]):
        assert "macadamia" not in json.dumps(user.ok(*words, env=AGENT)["data"])


@pytest.mark.slow
@pytest.mark.parametrize("why", ["not local", "the project lists what it reads", "local hosts", "an agent asks"])
def test_any_other_chat_in_a_project_gets_personal_memory_only_if_the_project_reads_it(
    user, shop, model, say, allergy, why
):
    user.ok("project", "route", "shop", "model" if why == "not local" else "mine", "--yes")
    file, settings = user.control / "projects/shop.yaml", user.control / "foundation.yaml"
    plain = file.read_text()
    if why == "the project lists what it reads":
        user.write(file, f"{plain}memory: {{read: [global]}}\n")
    if why == "local hosts":  # Their agents in the project could read the chat's private thread.
        user.write(settings, f"{settings.read_text()}memory: {{local_hosts: [openclaw]}}\n")
    env = AGENT if why == "an agent asks" else {}

    reply = say("Hello", call("memory_get", key="allergy", namespace="personal"), env=env)

    assert "macadamia" not in model.sent(0)
    assert ("This chat does not know" in reply.text) == (why in ("not local", "local hosts"))
    user.write(file, f"{plain}memory: {{read: [personal]}}\n")
    assert "This chat does not know" not in say("Hello", env=env).text
    assert "macadamia" in get_system(model)

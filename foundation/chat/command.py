"""`chat`: sets a conversation up, and takes one turn or, at a terminal, as many as the person likes."""

import contextlib
import os
from dataclasses import replace

from foundation.chat.client import Client
from foundation.chat.model import choose_model
from foundation.chat.thread import list_prompts, make_thread_id
from foundation.chat.tools import Toolbox
from foundation.chat.turn import Chat, Turn
from foundation.engine.outcome import Outcome
from foundation.engine.session import Session
from foundation.memory.access import PERSONAL
from foundation.memory.entry import ENTRY_LIMIT
from foundation.memory.mask import mask_conversation
from foundation.memory.pinned_and_recent import find_latest_thread
from foundation.memory.validation import normalize_characters, validate_line
from foundation.memory.write import build_memory_scope
from foundation.policy.caller import CHAT, LOCAL_CHAT, SESSION_FOLDER
from foundation.system.environment import change_environment
from foundation.system.errors import FoundationError, Invalid, to_user_error
from foundation.system.paths import quote_word
from foundation.system.text import decode

SMALLEST_BUDGET = 1000

_HELP = (
    "Enter sends, Alt-Enter starts a new line, and Ctrl-C clears the line or stops a reply. /retry sends your last"
    " message again, /new starts a thread, and /quit or Ctrl-D leaves."
)


def run_chat(
    message: str | None, thread: str | None, budget: int | None, profile: str | None, session: Session, *, resume: bool
) -> Outcome:
    """Answer one message or, without one, converse with the person at the terminal."""
    if message == "-" or (message is None and not session.frontend.can_ask):
        message = decode(session.streams.read_piped_input(), "the input")
    if message is not None and not message.strip():
        raise Invalid("There is no message.", hint="Give one, or run `foundation chat` in a terminal, without --json.")
    scope = build_memory_scope(session)
    model = choose_model(profile, scope.project, replace(session, folder=scope.folder))
    if (budget := model.budget if budget is None else budget) < SMALLEST_BUDGET:
        raise Invalid(f"A budget of {budget} tokens is too small.", hint=f"Give at least {SMALLEST_BUDGET:,}.")
    if resume and not (thread := thread or find_latest_thread(scope)):
        raise Invalid("There is no thread here to go on with.", hint="Leave --continue out.", code="not_found")
    thread = validate_line(thread, "the thread") if thread else make_thread_id()
    # An agent that runs `chat` reads the reply, so the model may see no more than that agent.
    agent = LOCAL_CHAT if model.is_local and scope.sees_private else CHAT
    # The variable tells every program that a tool starts that its caller is an agent, and keeps it in this project.
    marker = {SESSION_FOLDER: os.environ.get(SESSION_FOLDER, str(scope.folder))}
    with change_environment(marker), contextlib.closing(Client(model)) as client:
        chat = Chat(session, agent, client, Toolbox(str(session.root.path), agent), thread, budget)
        _explain_missing_memory(chat)
        if message is None:
            return _converse(chat)
        outcome = _take_turn(chat, message)
    if outcome.error:
        outcome.error["hint"] += f" Your message is kept: go on with --thread {quote_word(thread)}."
    return outcome


def _explain_missing_memory(chat: Chat) -> None:
    """Tell the person if the chat lacks their personal memory, unless the project lists what it reads."""
    scope = build_memory_scope(chat.session)
    if chat.person.agent or PERSONAL in scope.readable or scope.config.projects[scope.project or ""]["memory"]["read"]:
        return
    if scope.get_store(PERSONAL).folder.exists():
        why = (
            f"This chat does not know what you said outside projects, as agents in {scope.project} can read its thread."
        )
        cure = f"put `memory: {{read: [personal]}}` in GLOBAL/projects/{scope.project}.yaml"
        chat.person.frontend.notify(f"{why} To share your personal memory with it and them, {cure}.")


def _take_turn(chat: Chat, message: str) -> Outcome:
    if len((message := normalize_characters(message)).encode()) > ENTRY_LIMIT:
        problem = f"The message is larger than the limit of {ENTRY_LIMIT // 1000} kB."
        raise Invalid(problem, hint="Put it into a file, and name that.", code="too_large")
    if (masked := mask_conversation(message)) != message:
        chat.person.frontend.notify("What looks like a secret was taken out of your message.")
    return Turn(chat, masked).run()


def _converse(chat: Chat) -> Outcome:
    frontend, model = chat.person.frontend, chat.client.model
    frontend.show_activity("model", f"{model.name} at {model.url}{', local' * model.is_local}. /help lists the keys.")
    latest, unsent = find_latest_thread(build_memory_scope(chat.person)), ""
    while True:
        # Read from the thread each time, so that there is no file of history from which to forget.
        scope = build_memory_scope(chat.person)
        prompts = list_prompts(chat.thread, scope)
        earlier = prompts or (list_prompts(latest, scope) if latest else [])
        line = frontend.read_message([*earlier, *filter(None, [unsent])])
        if line is None or (line := line.strip()) in ("/quit", "/exit"):
            step = f"`foundation chat --thread {quote_word(chat.thread)}`, or --continue, goes on from here."
            return Outcome("ok", next=step if prompts else None)
        if line == "/new":
            latest, chat.thread = chat.thread, make_thread_id()
            frontend.show_activity("thread", chat.thread)
        elif line == "/retry" and prompts:
            unsent = _take_turn_and_report(chat, prompts[-1])
        elif line.startswith("/") and line[1:].isalpha():
            frontend.notify(_HELP)
        elif line:
            unsent = _take_turn_and_report(chat, line)


def _take_turn_and_report(chat: Chat, message: str) -> str:
    """Take a turn, and show its failure instead of ending the chat. Return the message if it is not in the thread."""
    try:
        if error := _take_turn(chat, message).error:
            chat.person.frontend.notify(
                f"{error['message']} {error['hint']} Your message is kept; /retry sends it again."
            )
    except (FoundationError, OSError) as fault:
        chat.person.frontend.notify(f"{to_user_error(fault).message} {to_user_error(fault).hint} Up brings it back.")
        return message
    return ""

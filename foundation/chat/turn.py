"""One turn of a chat: read memory, fit the history, call the model, run its tool calls, and record what was said."""

import json
from dataclasses import dataclass, replace

from foundation.chat.calls import Calls, parse_arguments
from foundation.chat.client import Answer, Client, ToolCall, ToolsUnsupported
from foundation.chat.memory_writes import MemoryWrites
from foundation.chat.meter import Meter
from foundation.chat.phrases import asks_to_forget, remove_forgotten
from foundation.chat.request import Request
from foundation.chat.summary import summarize_older_turns
from foundation.chat.system_message import write_system_message
from foundation.chat.thread import append_turns, make_turn, read_history
from foundation.chat.tools import Toolbox
from foundation.engine.outcome import Outcome
from foundation.engine.session import Session
from foundation.memory.chat_turns import repeats_entry
from foundation.memory.given import note_given
from foundation.memory.write import build_memory_scope
from foundation.policy.caller import CHAT, LOCAL_CHAT
from foundation.sessions.record import PROMPT, REPLY
from foundation.system.errors import Failed, FoundationError, Invalid
from foundation.system.json_types import Json
from foundation.system.text import pluralize

MOST_CALLS = 12
MOST_BUDGETS = 8  # A turn may spend this many budgets of tokens, in and out.

_TOOLS_SHARE = 0.4


@dataclass
class Chat:
    """What all turns of a chat share."""

    person: Session  # The caller, who is shown everything and may be asked.
    agent: str  # The name under which the model reads and acts.
    client: Client
    toolbox: Toolbox
    thread: str
    budget: int
    offers_tools: bool = True

    @property
    def session(self) -> Session:
        """The model's own session."""
        return replace(self.person, agent=self.agent)


class Turn:
    """One message, and all that follows from it."""

    def __init__(self, chat: Chat, message: str) -> None:
        self.chat, self.frontend = chat, chat.person.frontend
        self.scope = build_memory_scope(chat.session)
        self.scope.require_writable()
        self.writes = MemoryWrites(chat.toolbox, message, chat.agent == LOCAL_CHAT, self.scope.borrows_personal)
        self.calls = Calls(chat.toolbox, chat.person, message, self.writes)
        self.meter = Meter(chat.client, MOST_BUDGETS * chat.budget)
        self.answers: list[Answer] = []
        self.request = self._prepare_request()

    def run(self) -> Outcome:
        """Take the turn. However it ends, the message and what there is of the reply are in the thread."""
        self.request.build_messages()  # A message that cannot fit is refused before anything is spent.
        failure = None
        try:
            self._summarize()
            self._converse()
        except FoundationError as error:
            failure = error
        except KeyboardInterrupt:
            failure = Failed("You stopped the turn.", hint="Ask again if you like.", code="interrupted")
        finally:
            self._make_up_for_model()
            self._record(failure)
        self.frontend.show_activity("tokens", self.meter.format())
        data: Json = {"reply": self.reply, "thread": self.chat.thread, "model": self.chat.client.model.name}
        data |= {"tools": self.calls.records, "memories": list(dict.fromkeys(entry.id for entry in self.calls.seen))}
        outcome = Outcome.from_error(failure) if failure else Outcome("ok")
        return replace(outcome, data=data | {"tokens": self.meter.describe()})

    @property
    def message(self) -> str:
        """The person's message, without what has been forgotten since."""
        calls = self.calls
        return remove_forgotten(calls.message, calls.forgotten) if calls.forgettings else calls.message

    @property
    def reply(self) -> str:
        return "\n\n".join(filter(None, (answer.text.strip() for answer in self.answers)))

    def _prepare_request(self) -> Request:
        """Read the thread and memory as they are now."""
        chat = self.chat
        history = read_history(chat.thread, self.scope)
        system = write_system_message(self.message, history, chat.budget, self.scope, chat.session)
        if new := [entry for entry in system.entries if entry not in self.calls.seen]:
            self.frontend.show_activity("memory", "; ".join(entry.full_text[:60] for entry in new))
            note_given((entry.id for entry in new), chat.thread, CHAT, self.scope)
        self.calls.seen = list(system.entries)
        self.calls.has_read_outside |= any(entry.kind == "document" for entry in system.entries)
        request = Request(chat.budget, system.text, history, self.message, [])
        room = min(int(chat.budget * _TOOLS_SHARE), request.room_for_history * 2 // 3)
        return replace(request, tools=chat.toolbox.select(room) if chat.offers_tools else [])

    def _summarize(self) -> None:
        """Summarise the turns that no longer fit. If that fails, this turn goes on without them."""
        chat, request = self.chat, self.request

        def ask(messages: list[Json]) -> str:
            return self.meter.send(messages, [], Answer(), lambda _: None).text

        room = request.room_for_history * 5 // 6  # The rest is for tools' results.
        try:
            for history in summarize_older_turns(request.history, room, chat.budget, self.scope, ask):
                count = len(request.history.turns) - len(history.turns)
                self.frontend.show_activity("summary", f"of {pluralize(count, 'earlier message')}")
                append_turns(chat.thread, list(filter(None, [history.summary])), chat.session)
                request.history = history
        except FoundationError as error:
            if error.code in ("timeout", "unreachable", "rate_limited"):
                raise
            self.frontend.notify(f"Older turns are left out, as they could not be summarised. {error.message}")

    def _converse(self) -> None:
        """Call the model and run its tool calls, until it answers without any."""
        while (answer := self._get_answer()).calls:
            exchanges, forgettings = self.request.exchanges, self.calls.forgettings
            exchanges.append(_describe_answer(answer))
            for call in answer.calls.values():
                exchanges.append({"role": "tool", "tool_call_id": call.id, "content": self._run_call(call)})
            if self.calls.forgettings > forgettings:
                self._start_afresh()
        if answer.ending == "length":
            self.frontend.notify("The answer reached the model's own limit, and may be incomplete.")
        if not self.reply:
            raise Failed("The model gave an empty answer.", hint="Try again.", code="bad_answer")

    def _get_answer(self) -> Answer:
        request = self.request
        self.answers.append(answer := Answer())
        try:
            return self.meter.send(request.build_messages(), request.tools, answer, self.frontend.show_reply)
        except ToolsUnsupported:
            if not request.tools:
                raise
            self.frontend.notify(f"{self.chat.client.model.name} cannot call tools, so it can only talk.")
            self.chat.offers_tools, request.tools = False, []
            return self._get_answer()

    def _run_call(self, call: ToolCall) -> str:
        if len(self.calls.records) >= MOST_CALLS:
            message = f"The turn was stopped at its limit of {MOST_CALLS} tool calls."
            raise Failed(message, hint="Ask it to go on, or for less at a time.", code="turn_limit")
        outcome = self.calls.run(call)
        if outcome.error and outcome.error["code"] == "interrupted":
            raise KeyboardInterrupt
        result = outcome.describe()
        if outcome.plan and outcome.status != "planned":  # The steps are long, and the model has no more use for them.
            result["plan"] = {"id": outcome.plan["id"], "title": outcome.plan["title"]}
        return json.dumps(result, ensure_ascii=False).encode("utf-8", "replace").decode()

    def _start_afresh(self) -> None:
        """Make the request anew, without what was just forgotten. Of the calls so far, only the statuses stay."""
        self.answers.clear()
        for record in self.calls.records:
            record.pop("message", None)
        self.request = replace(self._prepare_request(), exchanges=self.request.list_bare_exchanges())
        for entry in self.calls.seen:
            if any(repeats_entry(entry.full_text, gone) for gone in self.calls.forgotten if gone.kind != "turn"):
                self.frontend.notify(f"A similar entry stays in memory: {entry.id}, {entry.full_text[:60]}")

    def _make_up_for_model(self) -> None:
        """Pin a constraint that the model did not store, and tell the person if it has not forgotten as asked."""
        calls = self.calls
        if asks_to_forget(calls.message) and not calls.forgettings:
            self.frontend.notify("Nothing was erased from memory. `foundation memory forget --query WORDS` does that.")
        calls.has_read_outside = False  # These are the person's own words.
        for sentence in self.writes.list_missed_constraints(calls.seen):
            calls.run(ToolCall("", "memory_add", json.dumps({"text": sentence, "pin": True}, ensure_ascii=False)))

    def _record(self, failure: FoundationError | None) -> None:
        """Add the message and the reply to the thread.

        They are written when the turn ends, so that they can be derived from the facts that it stored. Forgetting one
        fact then erases the turn, but not the other facts that it told.
        """
        text, records = self.reply, self.calls.records
        if failure and (text or records):  # The next turn must not repeat a call that has run.
            done = "; ".join(f"{one['name']}: {one['status']} {one.get('message', '')}".strip() for one in records)
            text += f"\n\n[This reply was cut short.{f' Tool calls so far: {done}' if done else ''}]"
        origins = [entry for entry in self.writes.stored if entry.id not in {one.id for one in self.calls.forgotten}]
        prompt = make_turn(PROMPT, self.message, self.scope, origins)
        reply = make_turn(REPLY, text, self.scope, origins, [*self.request.list_new_ids(), prompt.id])
        append_turns(self.chat.thread, [turn for turn in (prompt, reply) if turn.text], self.chat.session)


def _describe_answer(answer: Answer) -> Json:
    """Return an answer as it is sent back. DeepSeek refuses a tool's result without the reasoning before the call."""
    calls = [_describe_call(call) for call in answer.calls.values()]
    reasoning = {"reasoning_content": answer.reasoning} if answer.reasoning else {}
    return {"role": "assistant", "content": answer.text, "tool_calls": calls} | reasoning


def _describe_call(call: ToolCall) -> Json:
    """Return a call as it is sent back. Servers parse its arguments again, so malformed ones are left out."""
    try:
        parse_arguments(call)
    except Invalid:
        call = replace(call, arguments="")
    function = {"name": call.name or "none", "arguments": call.arguments or "{}"}
    return {"id": call.id, "type": "function", "function": function} | call.extra

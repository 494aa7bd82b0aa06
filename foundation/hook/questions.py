"""The guard's slow part, for a call that may need the person: it has the host ask them, or lets a plan wait."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from foundation.dispatch import run_command
from foundation.engine.audit.log import AuditLog
from foundation.engine.audit.record import make_plan_event
from foundation.engine.confirm import find_grant
from foundation.engine.exec import Exec
from foundation.engine.loop import run_operation
from foundation.engine.outcome import Options, Outcome
from foundation.engine.plan import Operation, Plan, is_intact
from foundation.engine.planner import make_plan
from foundation.engine.question_text import find_reason, summarize_plan, write_prompt_text
from foundation.engine.saved_plans import SavedPlans
from foundation.engine.session import Frontend, Session
from foundation.gate.calls import Question, SessionCalls, Stop, identify_call
from foundation.gate.script import RunScript, may_leave_a_job, spell_as_launched
from foundation.gate.shell_lines import REFUSAL, build_approval_lines, build_yes_line, list_variables
from foundation.hook.caller import Caller
from foundation.hook.payloads import Answer
from foundation.identity.scope import load_routing_cache
from foundation.policy import script_approvals
from foundation.policy.approvals import Approvals, get_user_name
from foundation.policy.guard import Verdict
from foundation.policy.host_sessions import HostSession, find_host_session
from foundation.policy.passphrase import Passphrase
from foundation.policy.plan_description import PlanDescription
from foundation.policy.script_approvals import ScriptApprovals
from foundation.policy.shell import Language
from foundation.system import process
from foundation.system.errors import FoundationError, Refused, to_user_error
from foundation.system.platforms.shells import build_command_line_query
from foundation.workspace.host_records import HOSTS
from foundation.workspace.machine import Machine

# Every host gives an MCP server these. Some give it no others.
_BASIC_VARIABLES = ("HOME", "PATH", "USER", "LOGNAME", "SHELL", "PWD", "LANG", "TERM", "TMPDIR")
_SAME_IN_BOTH_LANGUAGES = re.compile(r"""(?:[\w ./:=+-]|'[^'\u2018-\u201b]*'|"[^"$`\\\u201c-\u201e]*")*""")


def ask_about_script(
    script: str,
    language: Language,
    folder: Path,
    verdict: Verdict,
    stops: list[Stop],
    caller: Caller,
    other_prefix: str,
) -> Answer:
    """Return the answer to a shell call in which the guard has found something that may need the person.

    If `language` is a guess, `other_prefix` is what the agent can put in front of the script to correct it.
    """

    def decide(session: Session) -> Answer:
        load_routing_cache(session)
        approvals = Approvals(session.machine)
        unanswered = [stop for stop in stops if not (stop.plan and approvals.find_answer(stop.plan))]
        names = list_variables(script, language).difference(_BASIC_VARIABLES)
        operation = RunScript(script, caller.session, [stop.command for stop in unanswered], sorted(names), language)
        if not isinstance(plan := make_plan(operation, session), Plan):
            return _ask_about_saved_plan(script, language, verdict, caller, session)
        _replace_waiting_plans(unanswered, session)
        is_one_command = not unanswered and _is_one_launched_command(script, language, verdict)
        exec_operation = Exec(
            spell_as_launched(verdict.commands[0]), launched=True, host_session=caller.session, is_typed=True
        )
        waiting: Operation = exec_operation if is_one_command else operation
        needs_shell = HOSTS[caller.host].strips_server_variables and bool(names) and not is_one_command
        if not (plan.description["risk"] == "L2" and can_prompt(caller)):
            text = let_plan_wait(waiting, caller, session, needs_shell=needs_shell)
            if other_prefix and not is_one_command:
                text += f"\nIt would run in {language}. If your shell is another, repeat it after this:\n{other_prefix}"
            return Answer(denial=text)
        question = Question(identify_call(script, folder), plan.description, False, caller.host, language)
        answer = _open_question(question, script, caller, session)
        # With nobody there the host blocks the call, and gives the agent our reason instead.
        return answer if is_person_there(caller) else answer._replace(question=let_plan_wait(waiting, caller, session))

    return answer_in_session(decide, folder, caller)


def answer_in_session(decide: Callable[[Session], Answer], folder: Path, caller: Caller) -> Answer:
    """Call `decide` with a session that contacts no service, and turn any refusal into a denial."""

    def work(session: Session) -> Outcome:
        host_session = HostSession(caller.session or "", caller.host, caller.started_in or folder)
        return Outcome("ok", data=decide(replace(session, is_offline=True, host_session=host_session)))

    agent = HOSTS[caller.host].title
    outcome = run_command(work, Frontend(), caller.root, recovering=False, folder=str(folder), agent=agent)
    if error := outcome.error:
        return Answer(denial=f"Denied: {error['message']} {error['hint']}".strip())
    return Answer(*outcome.data)


def can_prompt(caller: Caller) -> bool:
    """Tell whether the host has a prompt for our questions, and is itself the one that has called this hook."""
    is_from_a_shell = os.environ.get("AI_AGENT", "").endswith("_agent")
    return bool(HOSTS[caller.host].question and caller.session) and not is_from_a_shell


def is_person_there(caller: Caller) -> bool:
    """Tell whether the host's prompt reaches somebody: in its own terminal, or through a program that embeds it."""
    if caller.permission_mode == "dontAsk":
        return False
    if os.environ.get(HOSTS[caller.host].attended_variable) != "0":
        return True
    try:
        query = build_command_line_query(int(os.environ.get("CLAUDE_PID", "1")))
        return "--permission-prompt-tool" in process.run(query, Path.home(), timeout=3, watched=False).out
    except (process.NotStarted, process.ProcessKilled, ValueError):
        return False


def let_plan_wait(operation: Operation, caller: Caller, session: Session, *, needs_shell: bool = False) -> str:
    """Save an operation's plan as waiting, and return the text that tells the agent the one call that goes on."""
    outcome = run_operation(operation, session, Options(only_waits=True))
    if not (plan := outcome.plan):
        raise Refused(outcome.message or "There is nothing to run.", hint="Run the command again.")
    call = f'the tool `plan_apply` of the MCP server `foundation`, with {{"plan": "{plan["id"]}", "wait": true}}'
    command = f"`foundation apply {plan['id']} --wait`"
    step = (
        f"call {call}, or else run {command}" if HOSTS[caller.host].has_forms and not needs_shell else f"run {command}"
    )
    place = "in `foundation ui` or with `foundation approve`"
    who = f"The person answers {place}, with their passphrase. " if plan["risk"] == "L3" else ""
    if who and not Passphrase(session.machine).is_set():
        who += "They have none yet, and must first run `foundation passphrase` in a terminal. "
    waits = f"This is {plan['risk']}, as {find_reason(plan)}. It has not run, and is plan {plan['id']}."
    return "\n".join([*summarize_plan(plan), "", f"{waits} {who}Now {step}. That goes on once the person says yes."])


def _is_one_launched_command(script: str, language: Language, verdict: Verdict) -> bool:
    """Tell whether the script is one command that needs no shell, so that `exec` can run it as it stands."""
    if language != "sh" and not _SAME_IN_BOTH_LANGUAGES.fullmatch(script):
        return False
    local = [command for command in verdict.commands if not command.remote]
    return local == list(verdict.launched) and len(local) == 1 and shlex.split(script) == list(local[0].argv)


def _replace_waiting_plans(stops: list[Stop], session: Session) -> None:
    """Take the plans of a script's stops off the waiting list, as the script's own question takes their place."""
    plans = SavedPlans(session.machine)
    for saved in plans.list_waiting() if stops else ():
        if any(stop.plan == saved.plan["hash"] for stop in stops):
            plans.set_status(saved.plan["id"], "planned")


def _ask_about_saved_plan(
    script: str, language: Language, verdict: Verdict, caller: Caller, session: Session
) -> Answer:
    """Have the host ask about a waiting L2 plan that the script applies. Any other goes on as `apply` decides."""
    if len(verdict.applied) != 1 or not (can_prompt(caller) and is_person_there(caller)):
        return Answer()
    saved = SavedPlans(session.machine).find(verdict.applied[0][:8])
    if not saved or saved.status not in ("waiting", "planned") or not _fits_a_prompt(saved.plan, session):
        return Answer()
    return _open_question(Question("", saved.plan, True, caller.host, language), script, caller, session)


def _fits_a_prompt(plan: PlanDescription, session: Session) -> bool:
    is_answered = Approvals(session.machine).find_answer(plan["hash"]) is not None
    return plan["risk"] == "L2" and is_intact(plan) and not is_answered and not find_grant(plan, session)


def _open_question(question: Question, script: str, caller: Caller, session: Session) -> Answer:
    """Store and log a question. The host runs the added first line, and so reports a Yes, only if it gets one.

    No hook is told of a Yes before the command runs, or of a No at all.
    """
    code = SessionCalls(session.machine, caller.session or "").open_question(
        caller.agent, question, caller.is_background
    )
    if is_person_there(caller):
        about = {"caller": session.caller, "reason": find_reason(question.plan)}
        session.log_event(make_plan_event("asked", question.plan) | about)
    text = write_prompt_text(question.plan, in_full=question.is_saved_plan)
    return Answer(question=text, script=f"{build_yes_line(code, question.language)}\n{script}")


def record_yes(code: str) -> str:
    """Return the shell lines for a call that the host has run after a Yes. If that does not hold, they end the call."""
    try:
        return _approve_call(code)
    except (FoundationError, OSError) as error:
        fault = to_user_error(error)
        print(f"foundation: {fault.message} {fault.hint}", file=sys.stderr, flush=True)
        return REFUSAL


def _approve_call(code: str) -> str:
    """Log the Yes that a call presents, and return the shell lines that let that call's approved commands run."""
    machine = Machine()
    calls, approvals = SessionCalls(machine, _require_session(machine)), ScriptApprovals(machine)
    with machine.hold_lock():
        call, plan, is_saved_plan, host, language = calls.take_question(code)
        by = describe_yes(host)
        AuditLog(machine).append(make_plan_event("approved", plan) | {"by": by})
        calls.write_stops(call, [])
        shown = ([], [plan["hash"]]) if is_saved_plan else (plan["steps"][0]["commands"], [])
        secret = approvals.store_approval(*shown, call, f"{by}, who approved it as plan {plan['id']}")
    file = None if may_leave_a_job(plan["steps"][0].get("script", ""), language) else approvals.get_file(secret)
    return build_approval_lines(script_approvals.VARIABLE, secret, file, language)


def describe_yes(host: str) -> str:
    """Return who gave a Yes in a host's prompt, and where, for the log."""
    return f"{get_user_name()} (in the prompt of {HOSTS[host].title})"


def _require_session(machine: Machine) -> str:
    if (host_session := find_host_session(machine)) is None:
        raise Refused("This shell belongs to no host's session.", hint="Run the command by itself.")
    return host_session.id

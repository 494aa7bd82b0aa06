"""The guard's answer to a call of a host's tool. This runs before every action, so it imports only what it needs."""

from pathlib import Path

from foundation.checkpoints.discarding import list_discarding
from foundation.config_cache.reader import ConfigCache
from foundation.gate.calls import SessionCalls, Stop, identify_call
from foundation.gate.guard_context import make_context_finder
from foundation.gate.languages import judge_script
from foundation.gate.launchers import write_launchers
from foundation.gate.shell_lines import build_prefixes
from foundation.hook.caller import Caller, NeedsProcess, load_config_and_task
from foundation.hook.payloads import Answer, ToolCall, parse_mcp_call, parse_tool_call
from foundation.hook.prefix import ask_for_prefix, choose_prefix, has_launchers, needs_prefix, remove_prefix
from foundation.policy import guard
from foundation.policy.guard import FindContext
from foundation.policy.recursive_reads import list_searches
from foundation.policy.shell import Language, SimpleCommand
from foundation.system.errors import Refused
from foundation.system.json_types import Json
from foundation.system.paths import resolve_path
from foundation.workspace.host_records import HOSTS


def check_tool_call(event: Json, caller: Caller, *, is_quick: bool = False) -> Answer:
    """Return what the host is to do with a call: nothing special, deny it, ask the person, or run a longer script."""
    call = parse_tool_call(event, caller.host)
    mcp = parse_mcp_call(event, caller.host, lambda: load_config_and_task([caller.folder], caller.root)[0].servers)
    if mcp and mcp.is_ours:  # Our own tools go through the policy by themselves.
        return Answer()
    if not (mcp or call.script or call.reads or call.writes or call.searches or call.ripgrep):
        return Answer()
    if mcp and is_quick:
        raise NeedsProcess
    folder, project = resolve_path(call.folder), None
    if call.script and HOSTS[caller.host].has_shell_per_call:
        from foundation.hook.chosen_shell import read_chosen_shell

        caller = caller._replace(chosen_shell=read_chosen_shell(event, call.script))
    languages = HOSTS[caller.host].list_languages(call.shell_tool, caller.chosen_shell)
    try:
        config, task = load_config_and_task([call.folder, caller.folder], caller.root)
        find_context = make_context_finder(config)
        project = find_context(folder).project
        if task:
            from foundation.policy.task_limits import enforce_task_limits

            reads = [*call.reads, *call.searches]
            for language in languages:
                context = find_context(task.start)
                enforce_task_limits(task, call.script, reads, call.writes, folder, context, language=language)
        answer = Answer(denial=_check_files(call, caller, folder, find_context, is_worker=task is not None))
        if call.script and not answer.denial:
            answer = _check_script(call.script, languages, folder, caller, config, find_context, is_quick=is_quick)
        elif mcp and not answer.denial:
            from foundation.hook.tool_calls import check_mcp_call

            answer = check_mcp_call(mcp, caller.started_in or resolve_path(caller.folder), caller)
    except Refused as refusal:
        answer = Answer(denial=f"Denied: {refusal.message} {refusal.hint}")
    if answer.denial and is_quick:
        raise NeedsProcess
    if answer.denial:
        from foundation.hook.denials import record_denial

        return record_denial(answer, caller, project)
    return answer


def _check_files(
    call: ToolCall, caller: Caller, folder: Path, find_context: FindContext, *, is_worker: bool
) -> str | None:
    """Return why a call is denied for the files, or the memory, that it would open."""
    denial = guard.check_files(call.reads, call.writes, call.searches, folder, find_context(folder))
    if not denial and call.script and caller.started_in and not (is_worker or HOSTS[caller.host].session_variables):
        for language in HOSTS[caller.host].list_languages(call.shell_tool, caller.chosen_shell):
            denial = denial or guard.check_memory_project(
                call.script, folder, caller.started_in, find_context, language=language
            )
    return denial or guard.check_secret_search(list_searches(SimpleCommand(call.ripgrep, folder)), folder)


def _check_script(
    typed: str,
    languages: tuple[Language, ...],
    folder: Path,
    caller: Caller,
    config: ConfigCache,
    find_context: FindContext,
    *,
    is_quick: bool,
) -> Answer:
    prefixes, calls = (
        build_prefixes(config.machine, caller.session, languages),
        SessionCalls(config.machine, caller.session or ""),
    )
    script, languages = remove_prefix(typed, prefixes)
    call = identify_call(script, folder)
    if is_quick and calls.expects_yes(caller.agent):
        raise NeedsProcess
    calls.begin(caller.agent, call)
    language, verdict = judge_script(script, languages, folder, find_context)
    if verdict.denial:
        return Answer(denial=verdict.denial)
    programs = [command.program for command in verdict.launched]
    # One may have been installed since the session started. A sandbox may forbid writing its launcher.
    if programs and not write_launchers(config, programs) and not all(map(config.machine.has_launcher, programs)):
        return Answer(
            denial=f"Denied: `{programs[0]}` has no launcher here. Write `foundation exec --` in front of it."
        )
    answer, stops, host = Answer(), calls.read_stops(call), HOSTS[caller.host]
    lacks_launchers = needs_prefix(verdict, find_context(folder), caller, language, config, calls)
    # Codex cannot match its rules behind our prefix, which an agent also puts before commands that do not need it.
    if (lacks_launchers or typed != script) and host.deny_rules and not host.rewrite:
        from foundation.policy.host_rules import apply_host_rules

        stops += map(Stop, apply_host_rules(verdict.commands, host, caller.started_in or folder))
    if list_discarding(verdict):
        if is_quick:
            raise NeedsProcess
        from foundation.checkpoints.protect import protect_work

        stops += map(Stop, protect_work(verdict, folder, config, caller.describe() | {"command": script}))
    if verdict.gated or verdict.applied or stops:
        if is_quick:
            raise NeedsProcess
        from foundation.hook.questions import ask_about_script

        others = [prefixes[other] for other in languages if other != language]
        answer = ask_about_script(script, language, folder, verdict, stops, caller, "".join(others))
    if answer.denial or not (lacks_launchers or (answer.script and not has_launchers(caller, language, config, calls))):
        return answer
    if answer.script or (typed == script and host.rewrite):
        prefix = choose_prefix(prefixes[language], language, verdict, script, caller, config)
        return answer._replace(script=prefix + (answer.script or script))
    return answer if typed != script else Answer(denial=ask_for_prefix(verdict, prefixes))

"""A shell script that an agent typed, as a plan that lists the commands in it which need the person."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

from foundation.checkpoints.protect import protect_work
from foundation.config_cache.reader import ConfigCache
from foundation.engine.confirm import find_grant
from foundation.engine.exec import Exec, run_with_streams
from foundation.engine.implicit_targets import TARGET_VARIABLES
from foundation.engine.outcome import Outcome, report_unchanged
from foundation.engine.plan import Plan
from foundation.engine.session import Session, Streams
from foundation.engine.steps.base import Step, StepContext
from foundation.gate.calls import SessionCalls, identify_call
from foundation.gate.guard_context import make_context_finder
from foundation.gate.launchers import write_launchers
from foundation.gate.predictions import may_switch_branch, predict_push
from foundation.gate.shell_lines import POWERSHELL_ENDING, build_export_line
from foundation.policy import script_approvals
from foundation.policy.approvals import Approvals
from foundation.policy.guard import Gated, Verdict, check_script
from foundation.policy.plan_description import CommandDescription
from foundation.policy.risk import Risk
from foundation.policy.script_approvals import EXPANSION, ScriptApprovals
from foundation.policy.shell import Language, SimpleCommand
from foundation.system.errors import Failed, Refused
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import find_program, format_command
from foundation.system.platforms.shells import build_powershell_command, build_sh_command
from foundation.system.secret_scan import refuse_secret
from foundation.workspace.host_records import HOSTS

_SHOWN_KEYS = ("argv", "folder", "risk", "reason", "as", "reaches", "unrouted", "context", "pushes", "is_feature_push")


@dataclass(frozen=True)
class RunScript:
    name: ClassVar[str] = "exec script"

    script: str
    host_session: str | None = None
    stopped: Sequence[CommandDescription] = ()  # What its programs started, when it last ran, that needs the person.
    variables: Sequence[str] = ()  # Those that it uses, and that the agent's shell has.
    language: Language = "sh"

    def plan(self, session: Session) -> Plan | Outcome:
        scope, config = session.load_scope(), ConfigCache(session.root, session.machine)
        find_context = make_context_finder(config)
        if (verdict := check_script(self.script, scope.folder, find_context, language=self.language)).denial:
            raise Refused(verdict.denial.removeprefix("Denied: "), hint="")
        typed = [one for gated in verdict.gated for one in self._describe(gated, verdict, session)]
        # A host's rule knows no account or target, so it only adds a command that nothing else asks about.
        asked = [one["argv"] for one in (*typed, *self.stopped) if not one.get("is_host_rule")]
        stopped = [one for one in self.stopped if not (one.get("is_host_rule") and one["argv"] in asked)]
        known = [(one["argv"], one["risk"]) for one in stopped]  # These are described more exactly.
        if not (commands := [*(one for one in typed if (one["argv"], one["risk"]) not in known), *stopped]):
            return report_unchanged("Nothing in this script needs the person.")
        if session.host_session:
            session.host_session.refuse_denied(verdict.commands)
        refuse_secret(self.script, "the command")
        lines = dict.fromkeys(format_command(command["argv"]) for command in commands)
        return Plan(
            self.name,
            f"Run {' and '.join(lines)}" if len(verdict.commands) == 1 else f"Run a script with {' and '.join(lines)}",
            scope.root.path,
            [ScriptStep(self, commands, scope.folder, config, session.streams)],
            scope,
            project=scope.project,
            request=drop_none_values({"folder": str(scope.folder), "session": self.host_session}),
            confirm=False,
        )

    def _describe(self, gated: Gated, verdict: Verdict, session: Session) -> Iterator[CommandDescription]:
        """Yield the description of a command that the guard has found, unless it turns out to need nobody."""
        command, decision = gated
        folder = str(command.folder) if command.folder else None
        if command not in verdict.launched:
            risk = (decision.risk or Risk.L2).label
            about = {
                "argv": list(command.typed or command.argv),
                "folder": folder,
                "risk": risk,
                "reason": decision.reason,
            }
            yield cast(CommandDescription, drop_none_values(about | {"destroys": decision.destroys or None}))
            return
        earlier = verdict.commands[: next(index for index, one in enumerate(verdict.commands) if one is command)]
        argv = predict_push(words := spell_as_launched(command), earlier)
        there = command.folder if command.folder and command.folder.is_dir() else session.folder
        plan = Exec(argv, launched=True, host_session=self.host_session, is_typed=True).plan(
            replace(session.without_output(), folder=there, streams=Streams())
        )
        step, has_expansions = plan.description["steps"][0], verdict.has_expansions
        varies = has_expansions and any(map(EXPANSION.search, command.argv))
        is_unsure = (may_switch_branch(earlier) and "pushes" not in step) or there != command.folder
        is_unsure |= varies and any(map(EXPANSION.search, argv))
        # `exec` sees only the arguments, and the guard also the variables and the input around them.
        seen = decision.risk if command.program != "git" and (command.surroundings or command.stdin) else None
        if (risk_seen := max(seen or plan.risk, plan.risk)) > plan.risk:
            step = {**step, "risk": risk_seen.label, "reason": decision.reason}
        if risk_seen < Risk.L2 and not (is_unsure and "pushes" in step):
            return
        if not is_unsure and risk_seen == plan.risk and _is_allowed(plan, session):
            return
        shown = {key: value for key, value in step.items() if key in _SHOWN_KEYS}
        shown |= {"argv": words, "folder": folder, "varies": varies or None}
        if any(name in self.script for name in TARGET_VARIABLES):  # The script chooses the target itself.
            shown["context"] = None
        if is_unsure:
            shown |= dict.fromkeys(("pushes", "is_feature_push", "context", *(["reaches"] if varies else [])))
            shown |= {"risk": "L2", "reason": decision.reason} if risk_seen < Risk.L2 else {}
        if any(one.unknown_reason and "arguments" in one.unknown_reason for one in verdict.commands):  # xargs
            shown |= {"argv": [*words, "…"], "varies": True}
        yield cast(CommandDescription, drop_none_values(shown))


def spell_as_launched(command: SimpleCommand) -> list[str]:
    """Return a command as its launcher passes it on, where `Git.exe` has become `git`."""
    is_bare = bool(command.argv) and not os.path.dirname(command.argv[0])
    return [command.program, *command.argv[1:]] if is_bare else list(command.argv)


def may_leave_a_job(script: str, language: Language) -> bool:
    """Tell whether something that a script starts may outlive its shell. PowerShell's own jobs end with it."""
    if language == "sh":
        return script_approvals.may_leave_a_job(script)
    return re.search(r"(?i)\b(Start-Process|saps)\b", script) is not None


def _is_allowed(plan: Plan, session: Session) -> bool:
    """Tell whether the person has allowed the plan already, by an approval or a grant."""
    answer = Approvals(session.machine).find_answer(plan.hash)
    return answer.verdict == "approved" if answer else find_grant(plan.description, session) is not None


@dataclass(frozen=True)
class ScriptStep(Step):
    """A step that runs a script in which the approved commands, and only those, pass the launchers."""

    kind = "run"
    is_local = False
    irreversible = "No undo is known for a script."

    request: RunScript
    commands: list[CommandDescription]
    folder: Path
    config: ConfigCache
    streams: Streams
    ended: Json = field(default_factory=dict)

    @property
    def risk(self) -> Risk:
        return max(Risk[command["risk"]] for command in self.commands)

    @property
    def summary(self) -> str:
        return "run the agent's script" + ("" if self.request.language == "sh" else " in PowerShell")

    def describe_effect(self) -> Json:
        # No language means sh, as in the plans that are saved already.
        language = {} if self.request.language == "sh" else {"language": self.request.language}
        return {"script": self.request.script, "folder": str(self.folder), "commands": self.commands} | language

    def act(self, context: StepContext) -> None:
        if missing := [name for name in self.request.variables if name not in os.environ]:
            message = f"The script uses ${missing[0]}, which is set in the agent's shell but not here. It did not run."
            raise Failed(message, hint="Run it again, and apply its plan from that shell.", code="no_variable")
        machine, script, session = self.config.machine, self.request.script, self.request.host_session
        approvals, call, language = ScriptApprovals(machine), identify_call(script, self.folder), self.request.language
        write_launchers(self.config)
        # The guard's checkpoint may be as old as the plan. If there can be none, the person has been told.
        verdict = check_script(script, self.folder, make_context_finder(self.config), language=language)
        protect_work(verdict, self.folder, self.config, {"session": session, "command": script})
        with machine.hold_lock():
            SessionCalls(machine, session or "").write_stops(call, [])
            secret = approvals.store_approval(
                self.commands, [], call, f"the approval of the script in run {context.run}"
            )
        others = {name for host in HOSTS.values() for name in host.session_variables}
        env = {name: value for name, value in os.environ.items() if name not in others}
        whole = f"{build_export_line(machine, session, language)}; {script}"
        find = partial(find_program, folder=self.folder)
        if language == "sh":
            argv, needed = build_sh_command(whole, find)
        else:
            argv, needed = build_powershell_command(whole + POWERSHELL_ENDING, find), {}
        try:
            env |= needed | {script_approvals.VARIABLE: secret}
            self.ended.update(run_with_streams(argv, self.folder, env, b"", self.streams))
        finally:
            if not may_leave_a_job(script, language):
                approvals.get_file(secret).unlink(missing_ok=True)
        if self.ended["code"]:
            raise Failed(f"The script exited with status {self.ended['code']}.", hint="Its own output says why.")

    def get_result(self) -> Json:
        return self.ended

"""A command that the policy has evaluated, and the step that runs one."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from foundation.engine.implicit_targets import describe_context
from foundation.engine.outcome import Outcome
from foundation.engine.plan import hash_path
from foundation.engine.pushes import Push, is_push, resolve_push
from foundation.engine.router_protocol import Route
from foundation.engine.scope import Scope
from foundation.engine.steps.base import Step, StepContext
from foundation.policy.branch_rules import apply_branch_rules, has_branch_rules
from foundation.policy.evaluator import Evaluation
from foundation.policy.explain import explain_evaluation
from foundation.policy.grant_targets import uses_current_branch
from foundation.policy.risk import Risk
from foundation.policy.shell import SimpleCommand
from foundation.system import process
from foundation.system.disk import hash_json
from foundation.system.errors import Failed, Invalid, Refused
from foundation.system.git import try_git
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import find_program, format_command, resolve_path
from foundation.system.secret_scan import mask, mask_json, refuse_secret, refuse_secret_arguments

DEFAULT_TIMEOUT = 300.0
RETRY_PAUSES = (1, 3, 10)

T = TypeVar("T")


@dataclass(frozen=True)
class Command:
    """A command that is ready to run, with its risk and the accounts that it acts as."""

    argv: tuple[str, ...]
    folder: Path
    risk: Risk
    reason: str
    route: Route
    evaluation: Evaluation
    timeout: float = DEFAULT_TIMEOUT
    retry: bool = False
    stdin: str | None = None
    remotes: str | None = None  # For git, a hash of where its remotes' names lead.
    context: str = ""  # The variables, branch and repository from which a tool such as gh takes its target.
    git_push: SimpleCommand | None = None  # The last `git push` among its parts.
    push: Push | None = None  # What that would change.
    has_unknown_push: bool = False  # It pushes, and we cannot tell what.

    @property
    def line(self) -> str:
        return format_command(self.argv)

    @property
    def pushes(self) -> tuple[str, ...]:
        return self.push.targets if self.push else ()

    @property
    def destroys(self) -> bool:
        return any(decision.destroys for decision in self.evaluation.decisions)

    @property
    def is_feature_push(self) -> bool:
        return bool(self.risk is Risk.L2 and self.push and self.push.has_only_feature_branches)

    @property
    def known_risk(self) -> Risk:
        """The risk of only those simple commands that the policy has a rule for."""
        return self.evaluation.find_strictest(unknown=Risk.L0)[0]

    def describe(self) -> Json:
        program = find_program(self.argv[0], self.folder)
        description = {
            "argv": list(self.argv),
            "program": program and str(program),
            "folder": str(self.folder),
            "stdin": self.stdin,
            "remotes": self.remotes,
            "reaches": self.route.reaches or None,
            "context": self.context or None,
            "pushes": list(self.pushes) or None,
            "is_feature_push": self.is_feature_push or None,
            "unrouted": self.route.unrouted or None,
            "timeout": self.timeout,
            "retry": self.retry or None,
        }
        decision = {"risk": self.risk.label, "reason": self.reason, "as": self.route.identities or None}
        return drop_none_values(description | decision)

    def hash_named_files(self) -> dict[Path, str | None]:
        """Return the hashes of the files that the arguments name, such as a script or an attachment."""
        local = [part for part in self.evaluation.commands if not part.remote]
        named = {path for part in local for path in _find_named_files(part.argv + part.reads, part.folder)}
        return {path: hash_path(path) for path in sorted(named)}

    def run_once(self, sink: process.Sink | None = None) -> process.Result:
        stdin = None if self.stdin is None else self.stdin.encode("utf-8", "surrogateescape")
        with self.route.launch(self.argv) as (argv, env):
            env.update({"GIT_TERMINAL_PROMPT": "0", "PWD": str(self.folder)})
            try:
                result = process.run(argv, self.folder, timeout=self.timeout, env=env, stdin=stdin, sink=sink)
            except process.ProcessKilled as error:
                message = error.message.replace(format_command(argv), self.line)
                raise process.ProcessKilled(message, hint=error.hint, code=error.code) from None
        # Masked here, so that no template can carry a profile's secret into a later step.
        return process.Result(result.code, mask(result.out, known_only=True), mask(result.err, known_only=True))

    def run(self) -> None:
        """Run the command, with retries if it allows them, and raise if it fails."""
        result = run_with_retries(self.run_once, lambda result: result.code == 0, self.retry)
        if result.code != 0:
            said = excerpt_output(result.err or result.out)
            message = f"`{self.line}` exited with status {result.code}{f': {said}' if said else '.'}"
            raise Failed(message, hint="Fix the cause, then run it again.")


def prepare_command(
    argv: Sequence[str],
    scope: Scope,
    *,
    declared: Risk | None,
    trusted: bool,
    timeout: float = DEFAULT_TIMEOUT,
    retry: bool = False,
    stdin: str | None = None,
    profile: str | None = None,
    is_typed: bool = False,
) -> Command:
    """Evaluate a command against the policy and route it to its accounts. Raise if it may not run.

    Its risk is the higher of `declared` and the policy's. If `trusted`, `declared` also rates unknown commands.
    One that `is_typed` by an agent, as it would be without foundation, may have no route and may be unknown.
    """
    if not argv or not argv[0] or any("\0" in word for word in argv):
        raise Invalid("A command needs a program, and no argument can hold a NUL character.", hint="Check its words.")
    refuse_secret_arguments(argv)
    evaluation = scope.policy.evaluate(argv, scope.folder, scope.path_rules)
    if (other := scope.find_target_scope(argv)) is not scope:
        other.require_active()
        evaluation = evaluation.with_decisions(other.policy.evaluate(argv, other.folder, other.path_rules).decisions)
    risk, decision = evaluation.find_strictest(unknown=declared if trusted and declared is not None else Risk.L2)
    _refuse_forbidden(argv, risk, decision.reason)
    reason = decision.reason
    if declared is not None and (declared > risk or (trusted and decision.risk is None)):
        risk, reason = declared, "the step declares it"
    if worker := scope.worker:
        worker.task.require_risk(risk, f"`{format_command(tuple(argv))}`")
        for part in evaluation.commands:
            worker.require_within_brief(part, unknown=risk)
    if risk >= Risk.L2 and scope.host_session:
        scope.host_session.refuse_denied(evaluation.commands)
    route = _route_command(tuple(argv), evaluation, risk, scope, profile, is_typed=is_typed)
    # Check again, as routing has made the profile's own secrets known.
    refuse_secret(" ".join(argv), "the command")
    refuse_secret(stdin or "", "the command's input")
    if is_typed and not _list_pushes(evaluation, scope):
        risk, reason = _rate_typed(evaluation, route) or (risk, reason)
    risk, reason = route.raised or (risk, reason)
    command = Command(tuple(argv), scope.folder, risk, reason, route, evaluation, timeout, retry, stdin)
    if risk >= Risk.L2:
        command = _add_context(replace(command, remotes=_hash_remotes(evaluation, scope)))
    if (rated := _add_push(command, other, declared)).risk > risk:  # The profile's ceiling must allow that too.
        _refuse_forbidden(argv, rated.risk, rated.reason)
        _route_command(tuple(argv), evaluation, rated.risk, scope, profile, is_typed=is_typed)
    return rated


def _refuse_forbidden(argv: Sequence[str], risk: Risk, reason: str) -> None:
    if risk is Risk.FORBIDDEN:
        hint = "No approval can allow this. If it is needed, the person does it by hand."
        raise Refused(f"`{format_command(tuple(argv))}` is forbidden: {reason}.", hint=hint)


def _route_command(
    argv: tuple[str, ...], evaluation: Evaluation, risk: Risk, scope: Scope, profile: str | None, *, is_typed: bool
) -> Route:
    router = scope.router
    return router.route_typed(argv, evaluation, risk) if is_typed else router.route(argv, evaluation, risk, profile)


def _rate_typed(evaluation: Evaluation, route: Route) -> tuple[Risk, str] | None:
    """Return the risk of a typed command, for which unknown counts as L1. None keeps L2: on a profile's server."""
    if route.identities and any(one.remote and one.risk is None for one in evaluation.decisions):
        return None
    risk, decision = evaluation.find_strictest(unknown=Risk.L1)
    return risk, decision.reason


def _add_context(command: Command) -> Command:
    """Add the command's implicit target, so that an approval does not follow GH_REPO or the branch elsewhere."""
    evaluation = command.evaluation
    others = evaluation._replace(commands=tuple(part for part in evaluation.commands if part.program != "git"))
    context = describe_context(others, uses_branch=any(map(uses_current_branch, evaluation.decisions)))
    return replace(command, context=context.strip())


def _list_pushes(evaluation: Evaluation, scope: Scope) -> list[SimpleCommand]:
    """Return the `git push` commands among those that would run on this machine."""
    parts = [part for part in evaluation.commands if part.program == "git" and not part.remote]
    return [part for part in parts if is_push(part.argv, scope.policy.syntax["git"]) and not _is_dry_run(part.argv)]


def _add_push(command: Command, scope: Scope, declared: Risk | None) -> Command:
    """Add the refs that the command would push, so that an approval does not follow HEAD to another branch.

    The rules that name branches can only be applied here, as they go by those refs.
    """
    if not (pushes := _list_pushes(command.evaluation, scope)):
        return command
    command = replace(command, git_push=pushes[-1] if "push" in pushes[-1].argv else None)
    push = _resolve_plain_push(command.evaluation, scope, command.route.build_local_git_env())
    if push and _apply_branch_rules(command.evaluation, scope, push).find_strictest()[0] < command.risk:
        push = push if scope.router.is_offline else _add_remote_defaults(push, command)
    if (evaluation := _apply_branch_rules(command.evaluation, scope, push)) != command.evaluation:
        risk, decision = evaluation.find_strictest(unknown=min(command.risk, Risk.L2))
        floor = max(declared or Risk.L1, command.route.raised[0] if command.route.raised else Risk.L1)
        rating = (risk, decision.reason) if risk >= floor else (floor, command.reason)
        command = replace(command, evaluation=evaluation, risk=rating[0], reason=rating[1])
    if push:
        return replace(command, push=push)
    # The plan then holds for the branches that are checked out now.
    folders = filter(None, map(scope.policy.find_work_folder, pushes))
    branches = [try_git(one, "branch", "--show-current") for one in folders if one.is_dir()]
    return replace(command, remotes=hash_json([command.remotes, branches]), has_unknown_push=True)


def _add_remote_defaults(push: Push, command: Command) -> Push:
    """Ask the remote for its default branch before a rule frees a push, as a repository does not always know it."""
    leading = command.git_push.argv[: command.git_push.argv.index("push")] if command.git_push else ("git",)
    names = set(push.default_branches)
    for address in {update.address for update in push.updates}:
        listing = replace(command, argv=(*leading, "ls-remote", "--symref", "--", address, "HEAD")).run_once()
        names.update(re.findall(r"^ref: refs/heads/(\S+)", listing.out))
    return push._replace(default_branches=frozenset(names))


def _is_dry_run(argv: tuple[str, ...]) -> bool:
    """Tell whether a push surely changes nothing. After `-o`, the word `-n` is only a value."""
    return not {"--dry-run", "-n", "--help"}.isdisjoint(argv) and {"--no-dry-run", "-o", "--push-option"}.isdisjoint(
        argv
    )


def _resolve_plain_push(evaluation: Evaluation, scope: Scope, env: Mapping[str, str]) -> Push | None:
    """Return what the command's one push would change, or None if that is not certain."""
    part, *others = _list_pushes(evaluation, scope)
    if others or not (folder := part.folder) or not folder.is_dir() or "push" not in part.argv:
        return None
    # An option such as `-c`, or another part of the command, could change what the push finds.
    changing = [one for one in evaluation.decisions if one.risk is not Risk.L0]
    if not all(one.risk is not None and one.argv == part.argv for one in changing):
        return None
    place = part.argv.index("push")

    def ask_git(*arguments: str) -> str | None:
        result = process.run([*part.argv[:place], *arguments], folder, timeout=60, env=env, watched=False)
        return result.out.rstrip("\n") if result.code == 0 else None

    return resolve_push(part.argv[place + 1 :], folder, ask_git, scope.remotes)


def _apply_branch_rules(evaluation: Evaluation, scope: Scope, push: Push | None) -> Evaluation:
    if push is None:
        return apply_branch_rules(evaluation, scope.policy, None, (), may_free=False)
    refs = [update.ref for update in push.updates]
    freed = apply_branch_rules(evaluation, scope.policy, refs, push.default_branches, may_free=push.is_to_own_remote)
    return freed if has_branch_rules(scope.policy) else evaluation


def _hash_remotes(evaluation: Evaluation, scope: Scope) -> str | None:
    """Hash git's remote settings, so that an approved push to `origin` cannot go to another address."""
    parts = [part for part in evaluation.commands if part.program == "git"]
    folders = [folder for part in parts if (folder := scope.policy.find_work_folder(part)) and folder.is_dir()]
    pattern = r"^(remote|url|push|branch)\."
    return hash_json([try_git(folder, "config", "--get-regexp", pattern) for folder in folders]) if folders else None


def _find_named_files(words: Sequence[str], folder: Path | None) -> Iterator[Path]:
    for word in words:
        value = word.partition("=")[2]
        for name in {word, value, word.removeprefix("@"), value.removeprefix("@"), word.partition("://")[2]}:
            # Reading /dev/stdin would use up the input, and /proc is never the same twice.
            path = os.path.join(folder or "", name)
            if name and not re.match("/(dev(?!/shm/)|proc|sys)/", path) and os.path.isfile(path):
                yield resolve_path(path)


def run_with_retries(attempt: Callable[[], T], succeeded: Callable[[T], bool], retry: bool) -> T:
    """Call `attempt` and return its result. With `retry`, pause and try again a few times until it succeeds."""
    for pause in RETRY_PAUSES if retry else ():
        try:
            if succeeded(result := attempt()):
                return result
        except process.ProcessKilled:
            pass
        time.sleep(pause)
    return attempt()


def excerpt_output(output: str, length: int = 600) -> str:
    """Return the end of a command's output, where errors usually are, with secrets masked."""
    text = mask(output[-100 * length :]).strip()
    return text if len(text) <= length else f"…{text[-length:]}"


@dataclass(frozen=True)
class CommandStep(Step):
    kind = "run"
    is_local = False

    command: Command
    undo_command: Command | str  # The undo, or why there is none.

    @property
    def risk(self) -> Risk:
        return max(self.command.risk, self.undo_command.risk if isinstance(self.undo_command, Command) else Risk.L1)

    @property
    def summary(self) -> str:
        return f"run {self.command.line}"

    @property
    def irreversible(self) -> str | None:
        return None if isinstance(self.undo_command, Command) else self.undo_command

    def describe_effect(self) -> Json:
        undo = {"undo": self.undo_command.describe()} if isinstance(self.undo_command, Command) else {}
        return self.command.describe() | {"risk": self.risk.label} | undo

    def act(self, context: StepContext) -> None:
        self.command.run()

    def undo(self, context: StepContext) -> None:
        if isinstance(self.undo_command, Command):
            self.undo_command.run()

    def hash_undo_files(self) -> dict[Path, str | None]:
        return self.undo_command.hash_named_files() if isinstance(self.undo_command, Command) else {}


def explain_command(argv: Sequence[str], scope: Scope) -> Outcome:
    """Return a command's risk and the rules that decide it, without running it."""
    scope.require_valid_policy()
    evaluation = scope.router.apply_server_rules(scope.policy.evaluate(argv, scope.folder, scope.path_rules))
    if _list_pushes(evaluation, scope):
        evaluation = _apply_branch_rules(evaluation, scope, _resolve_plain_push(evaluation, scope, os.environ))
    return Outcome("ok", data=mask_json(explain_evaluation(evaluation)))

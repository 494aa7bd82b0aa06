"""Runs a tool's own sign-in at the person's terminal, and then reads the account back.

It makes no plan: the tool asks the person itself, and only the tool holds the token.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from foundation.engine.approval import require_person
from foundation.engine.expressions import is_true
from foundation.engine.outcome import Outcome
from foundation.engine.probes import describe_result
from foundation.engine.router_protocol import Argv
from foundation.engine.session import Session
from foundation.engine.steps.command import excerpt_output
from foundation.identity.account import READ_BACK_TIMEOUT, Account, build_profile_env
from foundation.identity.profile import Profile
from foundation.identity.provider import GuidedLogin
from foundation.system import process
from foundation.system.errors import Failed, Refused
from foundation.system.json_types import Json
from foundation.system.passthrough import run_attached
from foundation.system.paths import display_path, format_command, quote_word


def sign_in_with_tool(profile: Profile, login: GuidedLogin, session: Session) -> Outcome:
    """Run the steps of the provider's `login` that apply, and check that the profile's account is then signed in."""
    command = f"profile login {quote_word(profile.name)}"
    require_person(session, command)
    env, again = build_profile_env(profile), f"run `foundation {command}` again"
    # The provider's arguments choose an account of the tool's, which may not exist yet.
    signer = Account(replace(profile, provider=profile.provider._replace(arguments=())), env)
    known = {"account": profile.account, "settings": profile.settings}
    known["result"] = _read_stored_login(signer, login.observe, again) if login.observe else {}
    for step in [step for step in login.steps if not step.when or is_true(step.when, known)]:
        with _launch_tool(signer, step.run) as (argv, variables):
            session.frontend.notify(f"To sign in as {profile.account}, this runs `{format_command(argv)}`.")
            if code := run_attached(argv, Path.home(), variables, None):
                message = f"The sign-in did not finish: `{format_command(argv)}` exited with status {code}."
                raise Failed(message, hint=f"See what it said above, then {again}.")
    try:
        Account(profile, env).verify()
    except Refused as error:
        if error.code != "identity_mismatch":
            raise
        hint = f"If that is the account that you mean, put it under `account` in {display_path(profile.file)}. "
        hint += f"If not, {again}. Until then the profile runs nothing."
        raise Refused(error.message, hint=hint, code=error.code) from None
    message = f"Profile {profile.name} is signed in to {profile.kind} as {profile.account}."
    return Outcome("verified", message, data=dict(profile.identity))


def _read_stored_login(signer: Account, words: Sequence[str], again: str) -> Json:
    """Return what the tool has stored. Raise if it cannot say, as setting it up afresh could overwrite a login."""
    with _launch_tool(signer, words) as (argv, env):
        result = process.run(argv, Path.home(), timeout=READ_BACK_TIMEOUT, env=env)
    if result.code:
        message = f"`{format_command(argv)}` failed, so nothing was changed: {excerpt_output(result.err or result.out)}"
        raise Failed(message, hint=f"Put that right, then {again}.")
    return describe_result(result)


@contextlib.contextmanager
def _launch_tool(signer: Account, words: Sequence[str]) -> Iterator[tuple[Argv, dict[str, str]]]:
    with signer.launch(tuple(map(signer.render, words)), dict(signer.clean_env)) as launched:
        yield launched

"""Fetches a profile's secrets from the keyring, a variable or a command."""

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from foundation.engine.expressions import render
from foundation.engine.steps.command import excerpt_output
from foundation.identity import keychain
from foundation.identity.login_commands import run_login_command
from foundation.identity.profile import Profile
from foundation.identity.provider import Secret
from foundation.identity.tool_logins import find_tea_token
from foundation.system import process
from foundation.system.errors import Refused
from foundation.system.paths import quote_word
from foundation.system.secret_scan import register_secret

OAUTH_PROVIDERS = ("mail", "caldav")
OAUTH_KEY = "oauth"  # The name under which the keyring has a profile's tokens.

_TIMEOUT = 60


def name_keyring_entry(profile: str, key: str) -> str:
    return f"{profile}/{key}"


def uses_oauth(profile: Profile) -> bool:
    return profile.kind in OAUTH_PROVIDERS and bool(profile.settings.get("client_id"))


def advise_oauth(profile: Profile) -> str | None:
    """Return how to sign a profile in if no password can do that, and otherwise None."""
    if profile.kind not in OAUTH_PROVIDERS:
        return None
    from foundation.identity.oauth.services import advise_using_oauth

    name = quote_word(profile.name)
    return (
        f"Run `foundation profile login {name}`." if uses_oauth(profile) else advise_using_oauth(profile.settings, name)
    )


def needs_renewal(profile: Profile, secrets: Mapping[str, str]) -> bool:
    """Tell whether secrets that were fetched earlier hold an access token that is about to expire."""
    return uses_oauth(profile) and time.time() >= float(secrets.get("renew_at", "inf"))


def fetch_secrets(profile: Profile, clean_environment: Mapping[str, str]) -> dict[str, str]:
    """Fetch every secret that the profile's provider knows. An optional one that the profile leaves out is empty."""
    if uses_oauth(profile):
        from foundation.identity.oauth.client import Client
        from foundation.identity.oauth.tokens import fetch_fresh_tokens

        tokens = fetch_fresh_tokens(Client.from_profile(profile))
        return {"access_token": tokens.access_token, "renew_at": str(tokens.renew_at)}
    wanted = profile.provider.secrets.items()
    return {key: _require_secret(profile, key, secret or Secret(), clean_environment) for key, secret in wanted}


def fetch_secret(source: str, owner: str, key: str, *, whole: bool = False) -> tuple[str | None, str, str]:
    """Fetch a secret from `source`. Return it, with the problem and the hint to report if it is empty."""
    kind, _, rest = source.partition(":")
    if kind == "keyring":
        value = keychain.get_secret(name_keyring_entry(owner, key))
        return value, "it is not set in the keyring", _make_store_hint(owner, key)
    if kind == "env":
        hint = f"Set {rest}. A script under `exec` gets it by --profile."
        return os.environ.get(rest), f"the variable {rest} is empty or not set", hint
    argv = [os.path.expanduser(word) for word in shlex.split(rest)]
    value, problem = _run_secret_command(argv, os.environ, whole=whole)
    return value, problem, "Check that this command prints the secret, without asking anything."


def _make_store_hint(owner: str, key: str) -> str:
    return f"Store it with `foundation secret set {quote_word(owner)} {key}`."


def _require_secret(profile: Profile, key: str, wanted: Secret, clean_environment: Mapping[str, str]) -> str:
    """Fetch one secret from its declared source, or else from the tool's own login. Refuse if it is empty."""
    store = _make_store_hint(profile.name, key)
    if source := profile.declared.secrets.get(key):
        value, problem, hint = fetch_secret(source, profile.name, key)
    elif wanted.login:
        argv = [render(word, {"account": profile.account, "settings": profile.settings}) for word in wanted.login]
        run = partial(_run_secret_command, env=clean_environment)
        value, problem = run_login_command([*filter(None, argv)], run)
        hint = f"Sign in to `{argv[0]}` as that account. Or: {store}"
    elif profile.kind == "gitea":
        value, problem = find_tea_token(profile.settings["url"], profile.account), "tea has no login of that account"
        hint = f"Sign in with `tea login add`. Or: {store}"
    elif wanted.optional:
        return ""
    else:
        value, problem, hint = None, "the profile does not say where it is kept", store
    # Given an empty token, tools fall back to whoever is signed in.
    if not (value := (value or "").strip()):
        message = f"Profile {profile.name} (account {profile.account or 'unknown'}) has no `{key}`: {problem}."
        raise Refused(message, hint=advise_oauth(profile) or hint, code="secret_not_set")
    register_secret(value)
    return value


def _run_secret_command(argv: Sequence[str], env: Mapping[str, str], *, whole: bool = False) -> tuple[str | None, str]:
    """Run a command that prints a secret. Return the secret, and the problem to report if it is empty.

    Unless `whole` is set only the first line counts, as password managers put notes after it.
    """
    try:
        result = process.run(argv, Path.home(), timeout=_TIMEOUT, env=env)
    except (process.NotStarted, process.ProcessKilled) as error:
        return None, error.message.rstrip(".")
    value = result.out.strip() if whole else result.out.strip().partition("\n")[0]
    register_secret(value)
    if result.code:
        return None, f"`{argv[0]}` exited with status {result.code} ({excerpt_output(result.err, 300)})"
    return value, f"`{argv[0]}` printed nothing"

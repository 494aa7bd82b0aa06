"""The command `profile login`, for OAuth. No plan holds a token, and none is stored until its account is known."""

import queue
import threading
import time
import webbrowser
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import urlsplit

from foundation.engine.plan import Plan
from foundation.engine.session import Session
from foundation.engine.steps.base import Check, CheckResult
from foundation.engine.steps.callback import CallbackStep
from foundation.identity.account import Account, build_profile_env
from foundation.identity.oauth.client import Client, Tokens
from foundation.identity.oauth.redirect import Receiver, listen_for_answer
from foundation.identity.oauth.services import MANUAL, advise_using_oauth, identify_service
from foundation.identity.oauth.tokens import load_tokens, store_tokens
from foundation.identity.profile import Profile, load_profile
from foundation.identity.secrets import OAUTH_PROVIDERS, uses_oauth
from foundation.policy.caller import refuse_agent
from foundation.system.errors import Invalid, Refused
from foundation.system.paths import display_path, quote_word
from foundation.system.platforms.terminal import has_browser

_PATIENCE = 600  # Seconds.
_PASTES = 3


@dataclass(frozen=True)
class LogIn:
    name: ClassVar[str] = "profile login"

    profile: str
    no_browser: bool = False

    def plan(self, session: Session) -> Plan:
        refuse_agent(session.agent, self.name)
        if not uses_oauth(profile := load_profile(session.root, self.profile)):
            raise Invalid(f"Profile {profile.name} does not sign in with OAuth.", hint=_advise_without_client(profile))
        client = Client.from_profile(profile)
        earlier = load_tokens(client)  # Find out that there is no keyring before anyone signs in.
        granted: list[Tokens] = []
        hosts = " and ".join(dict.fromkeys(urlsplit(one).netloc for one in (client.authorize_url, client.token_url)))
        summary = f"sign in at {hosts}, check the account, and keep its tokens in the keyring"
        no_undo = "Earlier tokens are not kept."
        details = {"client_id": client.client_id, "token_url": client.token_url, "scope": client.scope}
        step = CallbackStep(summary, details, no_undo, lambda: store_tokens(client, granted[-1]))

        def read_back() -> CheckResult:
            Account(profile, build_profile_env(profile)).verify()
            return CheckResult(True, f"the keyring's token signs in as {profile.account}")

        return Plan(
            self.name,
            f"Sign profile {profile.name} in as {profile.account}",
            session.root.path,
            [step],
            checks=[Check({"summary": "use the stored token", "expect": f"it is {profile.account}'s"}, read_back)],
            request={"profile": profile.name},
            confirm=False,
            prompt_before_run=lambda asking: granted.append(self._sign_in(client, earlier, asking)),
            data=dict(profile.identity),
        )

    def _sign_in(self, client: Client, earlier: Tokens | None, session: Session) -> Tokens:
        """Have the person sign in, and return the tokens if they are those of the profile's account."""
        if not session.has_person:
            hint = f"Run {client.login_command} in a terminal, without --json."
            raise Refused("Signing in needs a person at a terminal.", hint=hint)
        client_secret = _ask_client_secret(client, earlier, session)
        with listen_for_answer() as receiver:
            redirect = f"http://{client.service.redirect_host}:{receiver.port}"
            address, verifier = client.build_request(redirect, receiver.state)
            session.frontend.notify(f"Open this address in a browser, and sign in as {client.profile.account}:")
            session.frontend.notify(address)
            if self.no_browser or not has_browser():
                answer = _ask_for_answer(receiver, client, session)
            else:
                answer = _wait_for_answer(receiver, address, client, session)
        if "error" in answer:
            raise client.build_refusal(answer["error"], answer.get("error_description", ""))
        tokens, names = client.redeem_code(answer["code"], redirect, verifier, client_secret)
        _verify_account(client, tokens, names)
        return tokens


def _advise_without_client(profile: Profile) -> str:
    name = quote_word(profile.name)
    if profile.kind not in OAUTH_PROVIDERS or identify_service(profile.settings) == "icloud":
        key = next(iter(profile.provider.secrets), None)
        return f"Store its secret with `foundation secret set {name} {key}`." if key else "It needs no sign-in."
    advice = f"Add `client_id` under `settings` in {display_path(profile.file)} ({MANUAL})."
    advice += f" Or store a password with `foundation secret set {name} password`."
    return advise_using_oauth(profile.settings, name) or advice


def _ask_client_secret(client: Client, earlier: Tokens | None, session: Session) -> str:
    if client.service.has_client_secret is False:
        return ""
    kept = earlier.client_secret if earlier and earlier.issued_for == client.fingerprint else ""
    default = ", or Enter for the stored one" if kept else "" if client.service.has_client_secret else ", if it has one"
    secret = session.frontend.ask_secret(f"The client's secret{default} (hidden)").strip() or kept
    if client.service.has_client_secret and not secret:
        hint = f"It is shown with the client id, when the client is made. Then run {client.login_command}."
        raise Invalid("This service wants the client's secret too.", hint=hint)
    return secret


def _wait_for_answer(receiver: Receiver, address: str, client: Client, session: Session) -> dict[str, str]:
    session.frontend.notify("Waiting for the browser. If it is on another machine, press Ctrl-C and add --no-browser.")
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()  # Some last as long as the browser.
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        try:
            return receiver.answers.get(timeout=0.5)  # On Windows, Ctrl-C does not end a longer wait.
        except queue.Empty:
            continue
    message = f"No sign-in came within {_PATIENCE // 60} minutes. Nothing was stored."
    raise Refused(message, hint=f"Run {client.login_command} again.", code="timeout")


def _ask_for_answer(receiver: Receiver, client: Client, session: Session) -> dict[str, str]:
    session.frontend.notify("The browser then goes to a page that may not load. Copy that page's whole address.")
    for _ in range(_PASTES):
        pasted = session.frontend.ask_secret("Paste it here (hidden)")
        if not receiver.answers.empty():
            return receiver.answers.get()
        if answer := receiver.parse_answer(pasted):
            return answer
        session.frontend.notify("That is not the answer to this sign-in. Its address has `code=` and `state=` in it.")
    raise Invalid(
        "No answer to this sign-in was pasted. Nothing was stored.", hint=f"Run {client.login_command} again."
    )


def _verify_account(client: Client, tokens: Tokens, names: list[str]) -> None:
    """Refuse tokens that are not the account's own. Another's can open a shared mailbox or calendar, too."""
    profile = client.profile
    expected = {profile.account.casefold(), profile.settings.get("user", "").casefold()}
    is_named = "openid" in client.service.always or any("@" in name for name in names)
    if is_named and expected.isdisjoint(map(str.casefold, names)):
        who = names[0] if names else "an account that the server does not name"
        message = f"Profile {profile.name} expects the account {profile.account}, but you signed in as {who}."
        hint = f"Nothing was stored. Run {client.login_command} and choose that account"
        hint += f", or correct `account` in {display_path(profile.file)}."
        raise Refused(message, hint=hint, code="identity_mismatch")
    account = Account(profile, build_profile_env(profile))
    account.secrets = {"access_token": tokens.access_token}
    account.verify()

"""`secret set` and `secret remove`. They bypass the journal, which would keep a copy."""

from dataclasses import dataclass
from typing import Any, ClassVar

from foundation.gate.approvals import person
from foundation.gate.caller import refuse_agent
from foundation.identity import keychain
from foundation.identity.profile import load_profile, profile_names
from foundation.identity.secrets import keyring_entry
from foundation.loop.changes import Changes
from foundation.loop.engine import Options, carry_out
from foundation.loop.outcome import Outcome, nothing_to_do
from foundation.loop.plan import Plan
from foundation.loop.session import Session
from foundation.loop.step import Check, Verdict
from foundation.loop.work import Work
from foundation.workspace.errors import Invalid, suggest
from foundation.workspace.names import matching_name
from foundation.workspace.paths import quoted, shown
from foundation.workspace.secret_shapes import remember
from foundation.workspace.settings import load_settings
from foundation.workspace.text import decode


def set_secret(name: str, key: str, session: Session, options: Options) -> Outcome:
    refuse_agent(session.agent, "secret set")
    server = load_settings(session.root).mcp_servers.get(name.removeprefix("mcp:")) if name.startswith("mcp:") else None
    if server and server.secrets.get(key) == "keyring":
        return _store(name, key, session, options)
    profile = load_profile(session.root, name)
    if key not in profile.provider.secrets:
        hint = suggest(
            key, profile.provider.secrets, f"Its secrets are: {', '.join(profile.provider.secrets) or 'none'}."
        )
        raise Invalid(f"{profile.kind} has no secret of that name.", hint=hint)
    if (source := profile.declared.secrets.get(key)) not in (None, "keyring"):
        hint = f"To keep it in the keyring, write `{key}: keyring` under `secrets` in {shown(profile.file)}."
        raise Invalid(f"Profile {profile.name} takes its {key} from {source}.", hint=hint)
    stored = _store(profile.name, key, session, options)
    if (
        source is None
        and not options.dry_run
        and (routed := carry_out(UseKeyring(profile.name, key), session, options)).exit_code
    ):
        return routed
    stored.next = f"`foundation profile verify {quoted(profile.name)}` checks whose it is."
    return stored


def _store(owner: str, key: str, session: Session, options: Options) -> Outcome:
    if options.dry_run:
        return Outcome("planned", f"This would store the {key} of {owner} in the keyring.")
    if options.expect:
        raise Invalid("No plan holds a secret, so there is no hash to expect.", hint="Leave --expect out.")
    entry = keyring_entry(owner, key)
    keychain.get(entry)  # Find out that there is no keyring before anyone types a secret.
    keychain.store(entry, _typed(f"The {key} of {owner} (hidden)", session))
    event = {"event": "secret", "status": "verified", "title": f"The {key} of {owner} was stored", "by": person()}
    session.audit(event | {"root": str(session.root.path), "profile": owner})
    return Outcome("verified", f"The {key} of {owner} is in the keyring, and was read back.")


def _typed(prompt: str, session: Session) -> str:
    secret = (
        session.door.ask_secret(prompt) if session.door.can_ask else decode(session.streams.piped_input(), "the input")
    )
    remember(secret := secret.strip())
    if not secret or "\n" in secret:
        hint = "Type it at the prompt, or pipe it in as one line. It is never an argument."
        raise Invalid("The secret is empty or has several lines. Nothing was stored.", hint=hint)
    return secret


@dataclass(frozen=True)
class RemoveSecret:
    name: ClassVar[str] = "secret remove"

    owner: str
    key: str

    def plan(self, session: Session) -> Plan | Outcome:
        refuse_agent(session.agent, self.name)
        owner = matching_name(self.owner, profile_names(session.root)) or self.owner  # It may outlive its profile.
        entry, what = keyring_entry(owner, self.key), f"the {self.key} of {owner}"
        if not keychain.get(entry):
            return nothing_to_do(f"The keyring has no {self.key} of {owner}.")
        step = Work(f"delete {what} from the keyring", {}, "No copy is kept.", lambda: keychain.remove(entry))
        check = Check(
            {"summary": "ask the keyring", "expect": "it has none"},
            lambda: Verdict(not keychain.get(entry), f"the keyring has lost {what}"),
        )
        return Plan(
            self.name,
            f"Remove {what}",
            session.root.path,
            [step],
            checks=[check],
            request={"profile": owner},
            confirm=False,
            next="The service still accepts it until you revoke it there.",
        )


@dataclass(frozen=True)
class UseKeyring:
    """For a profile that named no source for the secret."""

    name: ClassVar[str] = "secret set"

    profile: str
    key: str

    def plan(self, session: Session) -> Plan:
        def edit(file: Any) -> None:
            file["secrets"] = file.get("secrets") or {}
            file["secrets"][self.key] = "keyring"

        title, changes = f"Take the {self.key} of {self.profile} from the keyring", Changes()
        changes.edit_yaml(load_profile(session.root, self.profile).file, edit)
        session.settle(changes, title)
        scope = session.scope(session.root.path)
        return Plan(self.name, title, session.root.path, changes.steps, scope, needs_person="changes a profile")

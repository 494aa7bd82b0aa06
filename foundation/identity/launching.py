"""A command's route once it is chosen: the accounts, and the environment that makes a child act as them."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from foundation.gate.risk import Risk
from foundation.identity import git_identity
from foundation.identity.account import Account
from foundation.identity.git_identity import Forge, Settings
from foundation.identity.profile import Profile
from foundation.loop.routing import Argv, Launch
from foundation.workspace.git import signed_by
from foundation.workspace.plain import Json


@dataclass
class Route:
    environment: dict[str, str]
    accounts: dict[str, Account] = field(default_factory=dict)  # These are read back, and hand over their secrets.
    author: Forge | None = None
    forges: dict[str, Forge] = field(default_factory=dict)
    reaches: list[str] = field(default_factory=list)
    raised: tuple[Risk, str] | None = None

    @property
    def profiles(self) -> list[Profile]:
        authors = [self.author.profile] if self.author and self.author.profile.name not in self.accounts else []
        return [*(account.profile for account in self.accounts.values()), *authors]

    @property
    def identities(self) -> list[Json]:
        return [dict(profile.identity) for profile in self.profiles]

    @contextlib.contextmanager
    def launch(self, argv: Argv) -> Iterator[Launch]:
        with contextlib.ExitStack() as stack:
            env = dict(self.environment)
            for account in self.accounts.values():
                argv, env = stack.enter_context(account.launch(argv, env))
            yield argv, self._for_git(env)

    def _for_git(self, env: dict[str, str]) -> dict[str, str]:
        settings: Settings = self.author.author() if self.author else []
        env |= signed_by(self.author.name, self.author.email) if self.author else {}
        for number, (name, forge) in enumerate(self.forges.items()):
            user, password = f"FOUNDATION_GIT_USER_{number}", f"FOUNDATION_GIT_PASSWORD_{number}"
            env |= {user: forge.username, password: self.accounts[name].secrets.get("token", "")}
            answer = f'printf "username=%s\\npassword=%s\\n" "${user}" "${password}"'
            settings += forge.credential(f'!answer() {{ test "$1" != get || {answer}; }}; answer')
        return git_identity.with_settings(env, settings)

"""Asks the servers that the person has confirmed who each key or token signs in as."""

from collections.abc import Sequence
from functools import partial

from foundation.identity.account import Account, build_profile_env
from foundation.identity.git.address import Address
from foundation.identity.git.greeting import fetch_greeting
from foundation.identity.profile import SERVER
from foundation.identity.provider import Provider
from foundation.identity.ssh.settings import load_login
from foundation.identity.ssh.setup import LoginSetup, NeedsConnection
from foundation.scan.accounts import FoundAccount
from foundation.system import process
from foundation.system.errors import FoundationError
from foundation.system.secret_scan import mask
from foundation.workspace.root import Root


def read_accounts_back(
    chosen: Sequence[FoundAccount], everyone: Sequence[FoundAccount], root: Root, providers: dict[str, Provider]
) -> None:
    """Complete each chosen account, or give it a problem. A key joins the account that it turns out to belong to."""
    keys = [one for one in chosen if one.is_key]
    process.map_in_threads(partial(_read_back, root=root, providers=providers), chosen)
    for key in (one for one in keys if not one.problem):
        service = Address("ssh", Address.parse(key.url).host)
        same = (one for one in everyone if one.provider == key.provider and one.is_at(service) and not one.same_as)
        owner = next((one for one in same if one.account.casefold() == key.account.casefold()), key)
        if owner is key:
            key.name = key.account
        else:
            _attach_key(key, owner)


def _attach_key(key: FoundAccount, owner: FoundAccount) -> None:
    """Make a key stand for its account, whose new profile then signs in with it, unless it has a key already."""
    key.same_as = owner
    if not (owner.profile or "key" in owner.settings):
        owner.settings = key.settings | owner.settings
        owner.notes += key.notes
        owner.has_unconfirmed_pin, owner.evidence = key.has_unconfirmed_pin, f"{owner.evidence}; {key.evidence}"
        if owner.problem:  # Its token does not work, and git needs none.
            owner.notes.append(f"Its token does not work: {owner.problem}")
            owner.problem = ""


def _read_back(found: FoundAccount, root: Root, providers: dict[str, Provider]) -> None:
    try:
        if found.provider == SERVER:
            complete_server(found, root, providers, may_connect=True)
        elif found.is_key:
            _complete_login(found, root, providers, may_connect=True)
            provider, found.account = fetch_greeting(load_login(found.build_draft(root, providers)))
            found.provider = found.provider or provider
        else:
            draft = found.build_draft(root, providers)
            account = Account(draft, build_profile_env(draft), "key" if draft.has_git_key else None)
            found.account = found.account or account.fetch_name()
            if draft.account:
                account.verify()
    except FoundationError as error:
        found.problem = mask(error.message).rstrip(".")
    found.is_pending = False


def complete_server(server: FoundAccount, root: Root, providers: dict[str, Provider], *, may_connect: bool) -> None:
    """Fill in a server's settings. It stays pending if only the server itself can say which key it takes."""
    try:
        _complete_login(server, root, providers, may_connect=may_connect)
    except NeedsConnection:
        server.is_pending = True
    except FoundationError as error:
        server.problem = error.message.rstrip(".")


def _complete_login(found: FoundAccount, root: Root, providers: dict[str, Provider], *, may_connect: bool) -> None:
    account = found.account if found.provider == SERVER else None
    setup = LoginSetup(found.build_draft(root, providers), dict(found.settings), account, may_connect)
    setup.complete()
    found.settings, found.notes, found.has_unconfirmed_pin = setup.settings, setup.notes, setup.is_unconfirmed

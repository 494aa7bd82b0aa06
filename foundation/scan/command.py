"""`project scan`: shows what it found, takes corrections, asks the confirmed servers, and runs one plan."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from foundation.engine.outcome import Options, Outcome, report_unchanged
from foundation.engine.session import Session
from foundation.engine.task_limits import require_worker_command
from foundation.identity.git.config import reuse_lookups
from foundation.identity.scope import load_routing_cache
from foundation.scan.accounts import FoundAccount
from foundation.scan.contact import read_accounts_back
from foundation.scan.findings import Findings
from foundation.scan.proposal import Proposal
from foundation.scan.record import read_settled
from foundation.scan.rows import Corrections
from foundation.scan.table import (
    HOW_TO_CORRECT,
    add_correction,
    describe_rows,
    find_rows,
    format_table,
    split_correction,
)
from foundation.system.errors import FoundationError, Invalid, Refused
from foundation.system.paths import display_path, make_absolute, quote_word, resolve_path
from foundation.system.text import is_yes, pluralize
from foundation.workspace.names import parse_pairs


class ScanRequest(NamedTuple):
    folders: Sequence[str] = ()
    drop: Sequence[str] = ()
    routes: Sequence[str] = ()  # Each is ROW=PROFILE.
    names: Sequence[str] = ()
    share: Sequence[str] = ()
    contact: Sequence[str] = ()
    again: bool = False


def run_scan(request: ScanRequest, session: Session, options: Options) -> Outcome:
    require_worker_command("project scan", session)
    load_routing_cache(session)
    if request.contact and session.agent:
        hint = "The person runs `foundation project scan` in their own terminal."
        raise Refused("Only a person can confirm that a server may be contacted.", hint=hint)
    # A plan that runs must see git's settings as they are then.
    with reuse_lookups() if options.dry_run else contextlib.nullcontext():
        with reuse_lookups():
            proposal = _build_proposal(request, session, options)
        # The table does not wait for these, which load pydantic and YAML.
        from foundation.engine.loop import run_operation
        from foundation.scan.operation import ApplyScan

        operation, data = (
            ApplyScan.from_proposal(proposal),
            {"rows": describe_rows(proposal), "left_out": proposal.left_out},
        )
        if not proposal.rows:
            outcome = report_unchanged("The scan has nothing new that it can add.", data=data)
            return replace(outcome, notices=[f"Left out: {line}." for line in proposal.left_out])
        outcome = run_operation(operation, session, options)
    return replace(outcome, data=(outcome.data or {}) | data)


def offer_scan(installed: Outcome, advice: str, session: Session) -> Outcome:
    """End an install at a terminal with a scan, which replaces the `advice` to run one."""
    session.frontend.show_started(replace(installed, next=None))
    session = replace(session.with_root(Path(installed.data["root"])), phases=[])
    try:
        scanned = run_scan(ScanRequest(), session, Options())
    except FoundationError as error:
        session.frontend.notify(error.message if error.code == "declined" else f"{error.message} {error.hint}")
        return Outcome(installed.status, next=installed.next)
    if scanned.status == "unchanged":
        return Outcome(installed.status, next=installed.next, notices=scanned.notices)
    return replace(scanned, next=str(installed.next).replace(advice, "")) if scanned.error is None else scanned


def _build_proposal(request: ScanRequest, session: Session, options: Options) -> Proposal:
    """Return the proposal as the person has corrected it, with the accounts read back that they have allowed."""
    findings = Findings(session.root, [_resolve_folder(typed, session) for typed in request.folders])
    settled, corrections = set() if request.again else read_settled(session.machine, session.root), Corrections()
    session.report("Observe", f"found {pluralize(len(findings.repositories), 'clone')}, without contacting any server")
    proposal = Proposal(findings, settled, corrections)
    named = {
        one for word in request.contact for row in find_rows(word, proposal, session.folder) for one in row.accounts
    }
    given = [[verb, *rows] for verb, rows in (("drop", request.drop), ("share", request.share)) if rows]
    for verb, pairs in (("route", request.routes), ("name", request.names)):
        given += [[verb, row, value] for row, values in parse_pairs(pairs, f"--{verb}").items() for value in values]
    for words in given:
        add_correction(words, proposal, corrections, session.folder)
    proposal = Proposal(findings, settled, corrections) if given else proposal
    if proposal.rows:
        session.frontend.show_table(format_table(proposal))
    if proposal.rows and session.has_person and not (options.yes or options.dry_run):
        proposal = _ask_for_corrections(proposal, corrections, settled, session)
        confirmed = _list_contacts(proposal)
    else:
        # --yes confirms the git services that the projects push to already, and no other server.
        urls = {one.url for row in proposal.list_kept("project", "route") for one in row.accounts} - {""}
        is_confirming = options.yes and not session.agent
        confirmed = [one for one in _list_contacts(proposal) if one in named or (is_confirming and one.url in urls)]
    corrections.shown = {row.id for row in proposal.rows}
    return (
        Proposal(findings, settled, corrections)
        if _ask_servers(confirmed, proposal, corrections, session)
        else proposal
    )


def _ask_servers(confirmed: list[FoundAccount], proposal: Proposal, corrections: Corrections, session: Session) -> bool:
    """Read the confirmed accounts back, and leave out the others that needed it. Return whether there were any."""
    findings = proposal.findings
    if confirmed:
        session.report("Observe", f"asking {_join_hosts(confirmed)} who signs in")
        read_accounts_back(confirmed, findings.accounts, findings.root, findings.providers)
    for key in (one for one in confirmed if one.id in corrections.names):
        if key.same_as and not key.same_as.profile:
            corrections.names.setdefault(key.same_as.id, corrections.names[key.id])
    waiting = {
        row.name: row.accounts[0] for row in proposal.list_kept("account", "server") if row.accounts[0].is_pending
    }
    for name, account in waiting.items():
        command = f"foundation project scan --contact {quote_word(name)}"
        account.problem = f"only {account.host} can say who signs in. A person allows that with `{command}`"
    return bool(confirmed or waiting)


def _resolve_folder(typed: str, session: Session) -> Path:
    folder = resolve_path(make_absolute(typed, session.folder))
    if not folder.is_dir():
        raise Invalid(
            f"{display_path(folder)} is not a folder.", hint="Name a folder that holds repositories, or none."
        )
    return folder


def _ask_for_corrections(proposal: Proposal, corrections: Corrections, settled: set[str], session: Session) -> Proposal:
    """Take corrections until the person says yes, which also confirms the servers that are named. Raise on a no."""
    while True:
        hosts = _join_hosts(_list_contacts(proposal))
        session.frontend.notify(f"To correct the table, type {HOW_TO_CORRECT}.")
        question = f"Ask {hosts} who signs in, and show the plan?" if hosts else "Show the plan for this?"
        answer = session.frontend.ask_text(f"{question} [y/N]").strip()
        if is_yes(answer):
            return proposal
        if answer.lower() in ("", "n", "no", "否"):
            hint = "Run it again to be asked again."
            raise Refused(
                "The scan changed nothing. `foundation project scan` starts it again.", hint=hint, code="declined"
            )
        try:
            add_correction(split_correction(answer), proposal, corrections, session.folder)
        except Invalid as error:
            session.frontend.notify(f"{error.message} {error.hint}")
            continue
        proposal = Proposal(proposal.findings, settled, corrections)
        session.frontend.show_table(format_table(proposal))


def _list_contacts(proposal: Proposal) -> list[FoundAccount]:
    """Return the accounts that are not known without asking, and those that git may be about to depend on."""
    used = {one for row in proposal.list_kept("project", "route") for one in row.accounts}
    accounts = [row.accounts[0] for row in proposal.list_kept("account", "server")]
    accounts += [one for one in proposal.findings.accounts if one.profile and not one.profile.fault]
    return [one for one in accounts if one.is_pending or (one.url and any(map(one.may_be, used)))]


def _join_hosts(accounts: Sequence[FoundAccount]) -> str:
    return ", ".join(dict.fromkeys(account.host.removesuffix(":22") for account in accounts))

"""Shows a proposal as a table, and reads the person's corrections to it."""

import re
import shlex
from pathlib import Path

from foundation.scan.accounts import FoundAccount
from foundation.scan.proposal import Proposal
from foundation.scan.rows import Corrections, Row
from foundation.system.errors import Invalid, suggest
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import display_path, make_absolute, resolve_path
from foundation.workspace.names import check_name, find_matching_name, fold_name

HOW_TO_CORRECT = "`drop 2 5-7`, `keep 2`, `route 3 PROFILE`, `route 3 none`, `name 3 NAME` or, for a vault, `share 4`"

_LABELS = {"project": "{}", "route": "{} (its route)", "folder": "(whole folder)"}


def format_table(proposal: Proposal) -> list[list[str]]:
    """Return the headings, and the cells of each row."""
    lines = [["", "Project", "Folder", "Account", "Evidence"]]
    for number, row in enumerate(proposal.rows, start=1):
        evidence = "; ".join([*filter(None, [row.doubt]), *row.evidence]) or "it is a repository"
        accounts = ", ".join(["?"] * bool(row.doubt) + [_describe_account(one, row, proposal) for one in row.accounts])
        folder = display_path(row.folder) if row.folder else ""
        cells = ["", "DROPPED"] if row.is_dropped else [accounts, evidence]
        lines.append([str(number), label_row(row), folder, *cells])
    return lines


def label_row(row: Row) -> str:
    return _LABELS.get(row.kind, f"{{}} ({row.kind})").format(row.name)


def _describe_account(account: FoundAccount, row: Row, proposal: Proposal) -> str:
    """Return the account on its own row, and its profile's name on the rows that use it."""
    if row.id == account.id:
        return account.account or "to be asked"
    return f"key {proposal.get_name(account)}" if account.is_key and account.is_pending else proposal.get_name(account)


def describe_rows(proposal: Proposal) -> list[Json]:
    """Return the rows as JSON."""
    return [
        drop_none_values(
            {
                "id": str(number),
                "kind": row.kind,
                "name": row.name or None,
                "folder": row.folder and str(row.folder),
                "accounts": [
                    {"profile": proposal.get_name(one), "provider": one.provider, "account": one.account}
                    for one in row.accounts
                ],
                "evidence": row.evidence,
                "doubt": row.doubt or None,
                "dropped": row.is_dropped,
            }
        )
        for number, row in enumerate(proposal.rows, start=1)
    ]


def find_rows(word: str, proposal: Proposal, here: Path) -> list[Row]:
    """Return the rows that a number, a range of numbers, a name or a folder stands for."""
    rows = proposal.rows
    if span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word):
        first, last = int(span[1]), int(span[2] or span[1])
        if 1 <= first <= last <= len(rows):
            return rows[first - 1 : last]
    folder = resolve_path(make_absolute(word, here))
    found = [row for row in rows if fold_name(row.name) == fold_name(word)] or [
        row for row in rows if row.folder == folder
    ]
    if not (word and found):
        hint = suggest(word, [row.name for row in rows], "Give a row's number, name or folder, as the table shows it.")
        raise Invalid(f"The table has no row `{word}`.", hint=hint, code="not_found")
    if found[1:]:
        raise Invalid(f"Several rows are called `{word}`.", hint="Give the row's number.")
    return found


def split_correction(line: str) -> list[str]:
    try:
        return shlex.split(line.replace(",", " ").replace("，", " ").replace("\u3000", " "))
    except ValueError:
        return [line]


def add_correction(words: list[str], proposal: Proposal, corrections: Corrections, here: Path) -> None:
    """Add one correction, such as `drop 2`, to `corrections`. Raise if it is not understood."""
    verb, *rest = words or [""]
    if verb.lower() in ("drop", "keep") and rest:
        named = {row.id for word in rest for row in find_rows(word, proposal, here)}
        corrections.dropped = corrections.dropped | named if verb.lower() == "drop" else corrections.dropped - named
    elif verb.lower() == "share" and rest:
        vaults = [row for word in rest for row in find_rows(word, proposal, here)]
        if other := next((row for row in vaults if row.kind != "vault"), None):
            raise Invalid(f"{label_row(other)} is not a vault.", hint="Give a vault's number.")
        corrections.shared |= {row.id for row in vaults}
    elif verb.lower() == "route" and rest[1:]:
        _route_rows(
            [row for word in rest[:-1] for row in find_rows(word, proposal, here)], rest[-1], proposal, corrections
        )
    elif verb.lower() == "name" and len(rest) == 2:
        _name_row(find_rows(rest[0], proposal, here), rest[1], proposal, corrections)
    else:
        raise Invalid(f"`{' '.join(words)}` is not a correction.", hint=f"Type {HOW_TO_CORRECT}.")


def _route_rows(rows: list[Row], name: str, proposal: Proposal, corrections: Corrections) -> None:
    if other := next((row for row in rows if row.kind not in ("project", "route")), None):
        raise Invalid(f"{label_row(other)} is not a project.", hint="Route the projects, or drop this row.")
    accounts = {one.name: one for one in proposal.findings.accounts if one.profile}
    accounts |= {row.name: row.accounts[0] for row in proposal.list_kept("account", "server")}
    if not (found := find_matching_name(name, accounts)) and name.lower() != "none":
        hint = suggest(name, accounts, f"The profiles are: {', '.join(accounts) or 'none'}.")
        raise Invalid(f"There is no profile `{name}`.", hint=hint, code="not_found")
    for row in rows:
        earlier = corrections.routes.get(row.id, [])
        others = [one for one in earlier if found and not one.is_rival_of(accounts[found])]
        corrections.routes[row.id] = [*others, accounts[found]] if found else []


def _name_row(rows: list[Row], typed: str, proposal: Proposal, corrections: Corrections) -> None:
    row, name = rows[0], check_name(typed, "project or profile")
    if rows[1:] or row.kind in ("route", "folder"):
        raise Invalid("Only one new project, profile or vault can have that name.", hint="Give its row's number.")
    if fold_name(name) != fold_name(row.name) and proposal.is_taken(name, row.kind):
        raise Invalid(f"The name `{name}` is taken.", hint="Choose another name.")
    corrections.names[row.id] = name

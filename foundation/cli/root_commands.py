"""install, restore, update, uninstall, status, doctor, context."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from foundation.cli import views
from foundation.cli.command import Force, Keep, carry_out, command
from foundation.context.budget import DEFAULT_BUDGET
from foundation.loop.outcome import Outcome
from foundation.loop.session import Session
from foundation.workspace.errors import Invalid

if TYPE_CHECKING:
    from foundation.loop.engine import Options

app = typer.Typer()


@command(app, "install", example="foundation install ~/Agent --language zh")
def install(
    session: Session,
    options: "Options",
    root: Annotated[str | None, Argument(metavar="[ROOT]", help="A new or empty folder; ~/Agent by default.")] = None,
    language: Annotated[
        str | None, Option(metavar="en|zh", help="The texts' language; by default the locale's.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="An IANA time zone; by default this machine's.")
    ] = None,
    hosts: Annotated[
        list[str] | None, Option("--host", metavar="NAME", help="A host to connect; by default all that are found.")
    ] = None,
    no_hosts: Annotated[bool, Option("--no-hosts", help="Leave the agent hosts' settings alone.")] = False,
) -> Outcome:
    """Set up a new root."""
    from foundation.lifecycle.install import Install

    return carry_out(
        Install.with_defaults(session, root, language, timezone, [] if no_hosts else hosts or None), session, options
    )


@command(app, "restore", example="foundation restore git@example.com:me/global.git", view=views.restored)
def restore(
    session: Session,
    options: "Options",
    source: Annotated[
        str | None, Argument(metavar="[SOURCE]", help="A root's folder or GLOBAL's git URL; by default your root.")
    ] = None,
    to: Annotated[
        str | None, Option(metavar="DIR", help="Clone or copy it here; for a URL, ~/Agent by default.")
    ] = None,
    paths: Annotated[
        list[str] | None,
        Option("--path", metavar="STORED=DIR", help="Where a linked folder is on this machine. May be repeated."),
    ] = None,
    drill: Annotated[
        bool, Option("--drill", help="Rehearse in a throwaway home, and say what a move would lose.")
    ] = False,
    no_sign_in: Annotated[bool, Option("--no-sign-in", help="Use no profile's secret, to clone or to check.")] = False,
) -> Outcome:
    """Set a moved, cloned or damaged root up on this machine."""
    from foundation.lifecycle.restore import drill as rehearsal
    from foundation.lifecycle.restore.operation import Restore, restore
    from foundation.workspace.pairs import parse_pairs

    if drill and (to or paths):
        raise Invalid("A drill happens in a throwaway home.", hint="Leave --to and --path out.", code="usage")
    if drill:
        return rehearsal.drill(source, session)
    places = {stored: folders[-1] for stored, folders in parse_pairs(paths or [], "--path").items()}
    return restore(Restore(source, to, places, not no_sign_in), session, options)


@command(app, "update", example="foundation update --dry-run")
def update(
    session: Session,
    options: "Options",
    source: Annotated[
        str | None, Option("--from", metavar="DIR|URL", help="A source laid out like foundation's repository.")
    ] = None,
    ref: Annotated[str | None, Option("--ref", metavar="REF", help="Its branch, tag or commit.")] = None,
    keep: Keep = None,
) -> Outcome:
    """Take newer templates and skills, and keep your edits. By default they come from the installed package."""
    from foundation.lifecycle.update.operation import Update, update

    return update(Update(source, ref, keep), session, options)


@command(app, "uninstall", example="foundation uninstall --dry-run")
def uninstall(session: Session, options: "Options", force: Force = False) -> Outcome:
    """Take our entries out of every host and of git's config. The root stays."""
    from foundation.lifecycle.uninstall import Uninstall

    return carry_out(Uninstall(force), session, options)


@command(app, "status", example="foundation status", view=views.status)
def status(session: Session) -> Outcome:
    """Show the root, its projects, waiting plans and latest runs."""
    from foundation.lifecycle.status import status

    return status(session)


@command(app, "doctor", example="foundation doctor", view=views.findings)
def doctor(
    session: Session,
    options: "Options",
    fix: Annotated[
        bool, Option("--fix", help="Plan to write what is generated: views, entry files, remotes, routing.")
    ] = False,
) -> Outcome:
    """Check the root, and give the cure for each finding."""
    from foundation.lifecycle.doctor.checks import doctor
    from foundation.lifecycle.doctor.repair import Repair

    return carry_out(Repair(), session, options) if fix else doctor(session)


@command(app, "context", example="foundation context --budget 2000", view=views.context)
def context(
    session: Session,
    budget: Annotated[int, Option(metavar="TOKENS", help="The most tokens to print.")] = DEFAULT_BUDGET,
    query: Annotated[str | None, Option(metavar="TEXT", help="Also recall what bears on this.")] = None,
    thread: Annotated[str | None, Option(metavar="ID", help="Also give this conversation's latest turns.")] = None,
) -> Outcome:
    """Print what an agent needs to know in this folder."""
    from foundation.context.command import context

    return context(session, budget, query, thread)

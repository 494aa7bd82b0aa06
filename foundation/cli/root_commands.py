"""install, status, doctor, context."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from foundation.cli import views
from foundation.cli.command import carry_out, command
from foundation.context.budget import DEFAULT_BUDGET
from foundation.loop.outcome import Outcome
from foundation.loop.session import Session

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
        bool, Option("--fix", help="Plan to write what is generated: views, entry files, git routing.")
    ] = False,
) -> Outcome:
    """Check the root, and give the cure for each finding."""
    from foundation.lifecycle.doctor import Repair, doctor

    return carry_out(Repair(), session, options) if fix else doctor(session)


@command(app, "context", example="foundation context --budget 2000", view=views.context)
def context(
    session: Session,
    budget: Annotated[int, Option(metavar="TOKENS", help="The most tokens to print.")] = DEFAULT_BUDGET,
) -> Outcome:
    """Print what an agent needs to know in this folder."""
    from foundation.context.command import context

    return context(session, budget)

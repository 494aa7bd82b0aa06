"""apply, rollback, log, approve, deny, passphrase, policy explain."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from foundation import wiring
from foundation.cli import views
from foundation.cli.command import carry_out, command, group
from foundation.loop.outcome import Outcome
from foundation.loop.session import Session

if TYPE_CHECKING:
    from foundation.loop.engine import Options

app = typer.Typer()
policy = group("See how commands are judged.")

PlanId = Annotated[str, Argument(metavar="PLAN", help="A plan's id or hash.")]
Argv = Annotated[list[str], Argument(metavar="-- COMMAND...", help="The program and its arguments.")]


@command(app, "apply", example="foundation apply 3fa9c1d2", view=views.skill_result)
def apply(session: Session, options: "Options", plan: PlanId) -> Outcome:
    """Run a saved plan, if nothing that it depends on has changed."""
    from foundation.loop.engine import apply_saved

    return apply_saved(plan, wiring.rebuild, session, options)


@command(app, "rollback", example="foundation rollback --dry-run")
def rollback(
    session: Session,
    options: "Options",
    run: Annotated[
        str | None, Argument(metavar="[RUN]", help="By default the latest of this project, or of GLOBAL outside one.")
    ] = None,
) -> Outcome:
    """Take a run back. Repeat it to walk further back."""
    from foundation.loop.rollback import Rollback

    return carry_out(Rollback(run), session, options)


@command(app, "log", example="foundation log --verify", view=views.log)
def log(
    session: Session,
    run: Annotated[str | None, Argument(metavar="[RUN]", help="Show this run in full.")] = None,
    verify: Annotated[bool, Option("--verify", help="Check the whole log's hash chain.")] = False,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many of the latest entries to show.")] = 50,
) -> Outcome:
    """Show what was done and who allowed it, latest first."""
    from foundation.loop import history

    if verify:
        return history.verify_log(session)
    return history.read_run(run, session) if run else history.read_log(session, limit)


@command(app, "approve", example="foundation approve 3fa9c1d2")
def approve(
    session: Session,
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="By default, each waiting plan in turn.")] = None,
    # Taken, so that whoever tries it is told why it cannot work.
    yes: Annotated[bool, Option("--yes", hidden=True)] = False,
) -> Outcome:
    """Approve a plan for one run within the hour. For a person at a terminal."""
    from foundation.loop.answers import approve

    return approve(plan, session)


@command(app, "deny", example="foundation deny 3fa9c1d2")
def deny(session: Session, plan: PlanId, yes: Annotated[bool, Option("--yes", hidden=True)] = False) -> Outcome:
    """Turn a plan down, or take back its approval."""
    from foundation.loop.answers import deny

    return deny(plan, session)


@command(app, "passphrase", example="foundation passphrase")
def passphrase(session: Session) -> Outcome:
    """Set or change the passphrase that L3 approvals need. For a person at a terminal."""
    from foundation.loop.answers import set_passphrase

    return set_passphrase(session)


@command(
    policy,
    "explain",
    example="foundation policy explain -- git push --force",
    view=views.explanation,
    context_settings={"allow_interspersed_args": False},
)
def explain(session: Session, argv: Argv) -> Outcome:
    """Say what a command risks in this folder, and which rule decides. It is not run."""
    from foundation.loop.commands import explain_command

    return explain_command(argv, session.scope())

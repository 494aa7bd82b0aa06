"""run, and skill new | list | check | trust | schema."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from foundation.cli import views
from foundation.cli.command import Profile, carry_out, command, group
from foundation.loop.outcome import Outcome
from foundation.loop.session import Session
from foundation.workspace.paths import absolute
from foundation.workspace.text import TEXT_LIMIT, decode, read_text, within_limit

if TYPE_CHECKING:
    from foundation.loop.engine import Options

top = typer.Typer()
app = group("Write, check and trust skills.")

Name = Annotated[str, Argument(metavar="NAME", help="The skill's name.")]


@command(top, "run", example="foundation run publish-branch --input branch=main", view=views.skill_result)
def run(
    session: Session,
    options: "Options",
    skill: Annotated[str, Argument(metavar="SKILL", help="The skill's name.")],
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="KEY=VALUE", help="An input. May be repeated.")
    ] = None,
    steps: Annotated[
        str | None, Option(metavar="FILE", help="Steps for a skill with no contract; - reads stdin.")
    ] = None,
    profile: Profile = None,
) -> Outcome:
    """Run a skill in this folder, through the loop."""
    from foundation.skills.run import RunSkill

    text = file = None
    if steps == "-":
        text = decode(within_limit(sys.stdin.buffer.read(TEXT_LIMIT + 1), "standard input"), "standard input")
    elif steps is not None:
        file = absolute(steps, session.folder)
        text = read_text(file)
    return carry_out(RunSkill(skill, inputs or [], text, str(file) if file else None, profile), session, options)


@command(app, "new", example="foundation skill new release-notes")
def new(
    session: Session,
    options: "Options",
    name: Name,
    description: Annotated[str | None, Option(metavar="TEXT", help="What it does, and when to use it.")] = None,
    no_contract: Annotated[bool, Option("--no-contract", help="Instructions only.")] = False,
) -> Outcome:
    """Start a skill from a working example."""
    from foundation.skills.new import NewSkill

    return carry_out(NewSkill(name, description, not no_contract), session, options)


@command(app, "list", example="foundation skill list", view=views.skills)
def list_(session: Session) -> Outcome:
    """List the skills, and whether their contracts are trusted."""
    from foundation.skills.check import list_skills

    return list_skills(session)


@command(app, "check", example="foundation skill check ./my-skill", view=views.findings)
def check(
    session: Session,
    path: Annotated[str | None, Argument(metavar="[PATH]", help="A skill's folder or name; by default all.")] = None,
) -> Outcome:
    """Check skills and their contracts, without running anything."""
    from foundation.skills.check import check_skills

    return check_skills(path, session)


@command(app, "trust", example="foundation skill trust release-notes")
def trust(session: Session, options: "Options", name: Name) -> Outcome:
    """Let a skill's contract run, for as long as its files stay as they are. For people only."""
    from foundation.skills.trust import TrustSkill

    return carry_out(TrustSkill(name), session, options)


@command(app, "schema", example="foundation skill schema > contract.schema.json", view=views.as_json)
def schema(session: Session) -> Outcome:
    """Print the JSON Schema of contract.yaml."""
    from foundation.skills.contract import contract_schema

    return Outcome("ok", data=contract_schema())

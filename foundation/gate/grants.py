"""Standing permission for L2 plans of one project, profile, and skill or command rule."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from foundation.gate.policy import Judgement, Ruling
from foundation.gate.risk import Risk
from foundation.gate.wrappers import program_name
from foundation.workspace import clock
from foundation.workspace.disk import json_digest, read_json, sync_folder, write_json
from foundation.workspace.errors import Invalid, Refused
from foundation.workspace.machine import Machine
from foundation.workspace.paths import command_line
from foundation.workspace.plain import Json

LONGEST = timedelta(days=7)

_INTERPRETER = re.compile(
    r"(ba|z|da|k|a|fi|pw|powers)?sh(ell)?|cmd|python[\d.]*|py|node|deno|bun|ruby|perl|php|lua|eval|login-shell"
)


def grant_length(text: str) -> timedelta:
    length = clock.duration(text)
    if not length or length > LONGEST:
        raise Invalid(
            f"A grant cannot last `{text}`.", hint=f"Give a length such as 30m or 2h, of {LONGEST.days}d at most."
        )
    return length


def command_subject(judgement: Judgement, command: Json, files: Callable[[], Mapping[Path, str | None]]) -> Json | None:
    """What a command's grant names: its rule or, where none knows it, that very command. Never an interpreter."""
    programs = [command["argv"][0], *(ruling.argv[0] for ruling in judgement.rulings if ruling.argv)]
    if any(_INTERPRETER.fullmatch(program_name(program)) for program in programs):
        return None
    deciding = [ruling for ruling in judgement.rulings if ruling.risk is not Risk.L0]
    if len(deciding) == 1 and (rule := deciding[0].rule):
        # Rules that give the same reason for the same subcommand are spellings of one rule.
        subject = {"rule": " ".join(_named(deciding[0])), "reason": rule.reason}
        return subject | {"hash": json_digest([rule.source, command.get("remotes"), command.get("reaches")])}
    exact = [command["argv"], command["folder"], command.get("program"), command.get("piped"), list(files().values())]
    return {"command": command_line(command["argv"]), "hash": json_digest(exact)}


def _named(ruling: Ruling) -> list[str]:
    """`api` can do anything, so there the method and the path count too, with any number in it."""
    if "api" not in ruling.words:
        return list(ruling.words)
    return [
        re.sub(r"(?<=/)\d+(?=/|$)", "N", word)
        for word in ruling.argv
        if re.fullmatch(r"(-X|--method=)\w+|[^-={\[][^=]*(\?.*)?", word)
    ]


def _coverage(plan: Json) -> Json | None:
    if plan["risk"] != Risk.L2.label or "grant" not in plan or "needs_person" in plan:
        return None
    task = {"task": plan["task"]["id"], "task_name": plan["task"]["name"]} if "task" in plan else {}
    return {key: plan[key] for key in ("root", "project", "identities") if key in plan} | dict(plan["grant"]) | task


def _for_anyone(covers: Json | None) -> Json | None:
    return covers and {key: value for key, value in covers.items() if key not in ("task", "task_name")}


def _in_words(covers: Json) -> str:
    if "skill" in covers:
        return f"skill {covers['skill']}"
    if "rule" in covers:
        return f"any `{covers['rule']}` that is L2 because {covers['reason']}"
    return f"exactly `{covers['command']}`"


def subject_of(plan: Json) -> str | None:
    """What a grant for the plan would cover, if it can have one."""
    return _in_words(covers) if (covers := _coverage(plan)) else None


class Grant(NamedTuple):
    id: str
    covers: Json
    by: str
    at: str
    expires: str

    @classmethod
    def for_plan(cls, plan: Json, length: timedelta, by: str) -> "Grant":
        if (covers := _coverage(plan)) is None:
            why = f"it is {plan['risk']}, and grants are for L2"
            if plan["risk"] == Risk.L2.label:
                why = "a grant names a trusted skill or a command, never an interpreter, handed-in steps or a rollback"
            hint = f"Approve it once: `foundation approve {plan['id']}`."
            raise Refused(f"Plan {plan['id']} cannot be granted: {why}.", hint=hint)
        return cls(f"g-{os.urandom(4).hex()}", covers, by, clock.stamp(), clock.stamp(clock.now() + length))

    @property
    def profiles(self) -> list[str]:
        return [identity["profile"] for identity in self.covers.get("identities", [])]

    @property
    def summary(self) -> str:
        where = f"in project {self.covers['project']}" if "project" in self.covers else "outside projects"
        who = f" as {', '.join(self.profiles)}" if self.profiles else ""
        who += f" for task {self.covers['task_name']}" if "task" in self.covers else ""
        return f"{_in_words(self.covers)} {where}{who}, until {clock.local_time(self.expires)}"

    def describe(self) -> Json:
        where = {"project": self.covers["project"]} if "project" in self.covers else {}
        where |= {"task": self.covers["task_name"]} if "task" in self.covers else {}
        about = {"id": self.id, "covers": _in_words(self.covers), **where, "profiles": self.profiles}
        return about | {"by": self.by, "at": self.at, "expires": self.expires}


class Grants:
    """Changes need the lock."""

    def __init__(self, machine: Machine) -> None:
        self.folder = machine.state / "grants"

    def standing(self) -> list[Grant]:
        return [grant for grant in self._all() if not clock.has_passed(grant.expires)]

    def covering(self, plan: Json) -> Grant | None:
        """For a task: one that was given to that task, or that its brief passes down."""
        covers, passed_down = _coverage(plan), plan.get("task", {}).get("grants", ())
        for grant in self.standing():
            if grant.covers == covers or (grant.id in passed_down and _for_anyone(grant.covers) == _for_anyone(covers)):
                return grant
        return None

    def give(self, grant: Grant) -> None:
        self.clear_expired()
        for old in self._all():
            if old.covers == grant.covers:
                self.revoke(old.id)
        write_json(self.folder / f"{grant.id}.json", grant._asdict())

    def clear_expired(self) -> int:
        expired = [grant for grant in self._all() if clock.has_passed(grant.expires)]
        for grant in expired:
            self.revoke(grant.id)
        return len(expired)

    def revoke(self, grant_id: str) -> None:
        (self.folder / f"{grant_id}.json").unlink()
        sync_folder(self.folder)

    def _all(self) -> list[Grant]:
        stored = filter(None, map(read_json, self.folder.glob("g-*.json")))
        return sorted((Grant(**one) for one in stored), key=lambda grant: grant.at)

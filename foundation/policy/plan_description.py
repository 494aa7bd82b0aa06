"""The types of a plan's description: the JSON that is hashed, shown, saved and journalled.

A key that does not apply is left out. Saved plans and journals hold these keys, so none may be renamed.
"""

from typing import Any, NotRequired, Required, TypedDict

from foundation.system.json_types import Json


class Identity(TypedDict):
    """An account that a command acts as."""

    profile: str
    provider: str
    account: str
    at: NotRequired[str]  # The service's host or address.


class FileStateDescription(TypedDict):
    kind: str
    content: str
    mode: str  # In octal.


class PipedInput(TypedDict):
    bytes: int
    sha256: str


# These keys are Python keywords, so a class body cannot declare them.
_KeywordKeys = TypedDict("_KeywordKeys", {"as": list[Identity], "with": Json}, total=False)


class CommandDescription(_KeywordKeys, total=False):
    """A command (it has `argv`) or a connector call (it has `call`). Steps and probes include these keys."""

    risk: str
    timeout: float
    retry: bool
    call: str
    inputs: Json
    argv: list[str]
    program: str
    folder: str
    reason: str
    stdin: str
    piped: PipedInput
    remotes: str
    reaches: list[str]
    unrouted: list[str]
    context: str
    pushes: list[str]
    is_feature_push: bool  # It pushes only branches other than the default one, so a yes lasts for the session.
    destroys: bool  # It is part of a script, and destroys something on this machine.
    varies: bool  # It is part of a script, and some of its words are only known once that runs.
    is_host_rule: bool  # It is part of a script, and the person's own rule in the host asks about it.
    has_run: bool  # It is part of a script that ran it, stopped later on, and now starts from its top again.


class ProbeDescription(CommandDescription, total=False):
    """A read: an observation before the run, or a check after it."""

    summary: Required[str]
    name: str
    read: str  # A file.
    fetch: str  # An address.
    find_secrets: bool
    digest: str  # The hash of what an observation saw, unless that is expected to vary.
    expect: str  # The condition of a check. The key `with` holds extra variables for it.


class StepDescription(CommandDescription, total=False):
    """One step. Every step has `risk`, and its `kind` decides which of the other keys it has."""

    kind: Required[str]
    summary: Required[str]
    only_looks: bool
    irreversible: str  # Why it has no undo.
    details: list[str]  # Extra lines to show.
    # Steps on files, managed sections and repositories.
    path: str
    action: str
    diff: str
    follows: bool
    before: FileStateDescription
    after: FileStateDescription
    private: bool
    to: str
    part: Json
    old: Any
    new: Any
    lasting: bool
    objects: str  # A folder of git objects.
    # Commits.
    files: list[str]
    message: str
    first: bool
    joins: list[str]
    # Commands, connector calls and callbacks.
    undo: CommandDescription
    script: str
    commands: list[CommandDescription]  # Those of a script that need the person.
    data: str
    read_back: str
    subject: str
    entries: list[str] | str  # The ids of memory entries, or a hash of them.


class TaskDescription(TypedDict):
    id: str
    name: str
    grants: list[str]


class SkillDescription(TypedDict):
    name: str
    hash: str
    folder: NotRequired[str]
    steps: NotRequired[str]  # The text of steps that the caller handed in. Such a run has no `folder`.


class ConflictDescription(TypedDict):
    file: str
    problem: str
    diff: NotRequired[str]


class PlanDescription(TypedDict, total=False):
    """A whole plan. `hash` is taken over every key except itself and `id`."""

    id: Required[str]
    hash: Required[str]
    operation: Required[str]
    title: Required[str]
    risk: Required[str]
    root: Required[str]
    premises: Required[dict[str, str | None]]  # The hashes of the files that the plan relies on.
    steps: Required[list[StepDescription]]
    project: str
    task: TaskDescription  # The task whose worker asked for the plan.
    policy: str  # The policy's hash.
    observed: list[ProbeDescription]
    identities: list[Identity]
    conflicts: list[ConflictDescription]
    verify: list[ProbeDescription]
    grant: Json  # What a grant must name to cover the plan.
    needs_person: str
    notes: list[str]
    summary: list[str]
    # These come from `Plan.request`.
    folder: str
    profile: str
    session: str  # The host's session in which an agent typed the command.
    skill: SkillDescription
    inputs: Json
    untrusted: str  # A warning that the plan was made from untrusted text.
    subjects: list[str]  # The names of the tasks that the plan acts on.
    evidence: str  # What to call the evidence page, if the plan is not a skill's.
    undoes: str  # The run that a rollback takes back.

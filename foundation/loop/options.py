"""How a caller wants a plan dealt with. It is apart from the engine, which a command that only reads never loads."""

from typing import NamedTuple


class Options(NamedTuple):
    dry_run: bool = False
    yes: bool = False
    expect: str | None = None
    wait: float = 0  # How many seconds to wait for a person's answer.

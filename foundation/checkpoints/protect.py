"""Takes the checkpoints that must come before a script, and finds its commands that none could undo."""

import re
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import cast

from foundation.checkpoints.discarding import DELETERS, list_discarding, list_targets
from foundation.checkpoints.store import REPOSITORY, TOO_LARGE, Store
from foundation.checkpoints.take import find_working_folder, take_checkpoint
from foundation.config_cache.reader import ConfigCache
from foundation.policy.guard import Verdict
from foundation.policy.plan_description import CommandDescription
from foundation.policy.shell import SimpleCommand
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.json_types import Json

_TIME_LIMIT = 4.5  # Seconds. The guard has seven in all.
# Most of what git ignores can be built or fetched again. By its name, this cannot.
_DATA = (
    r"(?i)\.?(\w+[-_])?(data(sets?|bases?)?|db|uploads?|storage|media|backups?|secrets?|private|notes|results|models)"
    r"|.*\.(db|sqlite3?|duckdb|sql|dump|csv|parquet|tfstate|ckpt|pt|safetensors)"
)


def protect_work(script: Verdict, folder: Path, config: ConfigCache, cause: Json) -> list[CommandDescription]:
    """Take a checkpoint wherever a script would discard work. Return its commands that no checkpoint could undo."""
    deadline = time.monotonic() + _TIME_LIMIT

    @cache
    def take(top: Path) -> dict[str, str] | FoundationError:
        try:
            return take_checkpoint(Store(config.machine, top, deadline - time.monotonic()), config, cause)
        except (FoundationError, OSError) as error:
            return to_user_error(error)

    def list_gaps(command: SimpleCommand, top: Path) -> Iterator[str]:
        if isinstance(taken := take(top), FoundationError):
            yield f"it discards work, and no checkpoint could be taken. {taken.message} {taken.hint}".rstrip(". ")
            return
        for path, why in taken.items():
            if why == REPOSITORY and _deletes_path(command, top / path):
                yield from list_gaps(command, top / path)
            elif (why == TOO_LARGE or re.fullmatch(_DATA, Path(path).name)) and _deletes_path(command, top / path):
                yield f"it deletes {path}, which no checkpoint holds, as it is {why}"

    unprotected = []
    for command in (one._replace(folder=one.folder or folder) for one in list_discarding(script)):
        gaps = (gap for top in _list_working_folders(command, config) for gap in list_gaps(command, top))
        if reasons := list(gaps):
            about = {"argv": list(command.argv), "folder": str(command.folder), "reason": reasons[0]}
            unprotected.append(cast(CommandDescription, about | {"risk": "L2", "destroys": True}))
    return unprotected


def _list_working_folders(command: SimpleCommand, config: ConfigCache) -> list[Path]:
    """Return the command's own, and those that it names, as `git -C OTHER` and `git worktree remove OTHER` do."""
    targets, own = list_targets(command), command.folder and find_working_folder(config, command.folder)
    if own and command.program in (*DELETERS, "mv") and targets:
        own = own if any(one.is_relative_to(own) or own.is_relative_to(one) for one in targets) else None
    named = (find_working_folder(config, one) for one in targets if (one / ".git").exists())
    return list(dict.fromkeys(filter(None, (own, *named))))


def _deletes_path(command: SimpleCommand, path: Path) -> bool:
    """Tell whether a command would delete or replace a path, as far as its words tell."""
    names = [word for option, word in pairwise(command.argv) if option == "-name"]
    if command.program == "find" and not any(fnmatchcase(path.name, name) for name in names):
        return False
    is_known = command.program in (*DELETERS, "mv", "find")
    return is_known and any(
        place == one or place.match(str(one)) for place in (path, *path.parents) for one in list_targets(command)
    )

"""Lists the commits and files that a plan's pushes would send, without contacting the remote."""

from functools import partial
from pathlib import Path

from foundation.engine.push_commands import parse_push
from foundation.engine.pushes import AskGit, resolve_push
from foundation.policy.plan_description import CommandDescription
from foundation.system.git import try_git
from foundation.system.json_types import Json
from foundation.system.secret_scan import mask_json

_MOST_COMMITS, _MOST_FILES = 100, 200
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8", "-z")
_FILES = ("--format=", "--name-only", "--cc", "--root", "--no-renames", "--no-relative", "--ignore-submodules=none")
# The repository is the agent's to edit, so it must not put other commits in the place of those that are sent.
_AS_PUSHED = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": "", "GIT_NO_LAZY_FETCH": "1"}


def find_outgoing(command: CommandDescription) -> Json | None:
    """Return what the push would send now, or None if the repository does not show that."""
    words = parse_push(command)
    if not words or words.deletes or "folder" not in command or not (folder := Path(command["folder"])).is_dir():
        return None
    ask_git: AskGit = partial(try_git, folder, *words.leading, env=_AS_PUSHED)
    push = resolve_push(words.arguments, folder, ask_git, ())
    # Routing may spell an address in another way, so only the refs are compared.
    if not push or _list_refs(list(push.targets)) != _list_refs(command["pushes"]):
        return None
    remote = _find_fetched_remote({update.address for update in push.updates}, ask_git)
    tips = {update.commit for update in push.updates if update.commit}
    revisions = [*(["--not", f"--remotes={remote}", "--not"] if remote else []), "--end-of-options", *tips, "--"]
    subjects, names = ask_git(*_LOG, "--format=%s", *revisions), ask_git(*_LOG, *_FILES, *revisions)
    if subjects is None or names is None:
        return None
    commits, files = subjects.split("\0")[:-1], sorted(set(names.split("\0")) - {""})
    listed = {"commits": commits[:_MOST_COMMITS], "files": files[:_MOST_FILES]}
    return dict(mask_json(listed)) | {"commit_count": len(commits), "file_count": len(files), "remote": remote}


def _list_refs(targets: list[str]) -> set[str]:
    return {target.partition(" at ")[0] for target in targets}


def _find_fetched_remote(addresses: set[str], ask_git: AskGit) -> str | None:
    """Return the remote that is fetched from the very place that the push goes to, if there is one."""
    remotes = (ask_git("remote") or "").split()
    return next((name for name in remotes if {ask_git("remote", "get-url", "--", name)} == addresses), None)

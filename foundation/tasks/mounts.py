"""Decides what a task's worker, and its acceptance checks, can see and change in the sandbox."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from foundation.hosts.catalog import HOSTS
from foundation.identity.profile import Profile, load_valid_profiles
from foundation.identity.secrets import uses_oauth
from foundation.identity.tool_logins import get_app_folders
from foundation.memory.access import MemoryScope
from foundation.memory.store import MemoryStore
from foundation.policy.task_store import Task
from foundation.projects.model import load_projects
from foundation.system.disk import make_private_folder
from foundation.system.git import git, try_git
from foundation.system.paths import read_git_pointer, resolve_path
from foundation.system.platforms.sandbox import Mount
from foundation.system.text import decode_lossy
from foundation.tasks.queries import get_archive_file, get_brief_file, get_worker_journal
from foundation.tasks.sandbox import Sandbox
from foundation.tasks.tool_paths import list_links
from foundation.tasks.worktrees import CACHE
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root
from foundation.workspace.setup_record import list_setup_folders

# Where each provider's tool, or each program that fetches a secret, keeps its login under the home folder.
_LOGINS = {
    "aliyun": ".aliyun",
    "aws": ".aws",
    "feishu": ".lark-cli",
    "gh": ".config/gh",
    "github": ".config/gh",
    "gitlab": ".config/glab-cli",
    "gopass": ".config/gopass .local/share/gopass .gnupg",
    "gpg": ".gnupg",
    "kubernetes": ".kube",
    "op": ".config/op",
    "pass": ".password-store .gnupg",
    "ssh": ".ssh/config .ssh/known_hosts",
    "tencent": ".tccli",
}
_APPS = {"feishu": "lark-cli", "gitlab": "glab-cli"}  # These use the system's folder for settings too.
# What machine config holds. Programs outside the sandbox obey these, as git does the files in `git`.
# tests/tasks/test_shared_folder.py fails if the code uses a name that is not here.
CONFIG_FILES = """
    backup-keys.json device.json foundation-nightly.xml foundation-routines.xml git launchers openclaw-plugin originals
    paths.json roots.json schedule.json shell-startup skill-copies
"""
HEADLESS = {name: host.headless for name, host in HOSTS.items() if host.headless}


def list_project_mounts(task: Task, machine: Machine) -> Iterator[Mount]:
    """Yield mounts that show the task's project, and hide the root, other projects, notes and machine state."""
    root = Root(Path(task.root))
    projects = load_projects(root)
    mounted = MemoryScope(root, machine, root.path, None).settings["mounts"].values()
    hidden = [root.path, root.memory, machine.state, machine.config, machine.tasks]
    hidden += [Path(mount["folder"]) for mount in mounted]
    hidden += [folder for project in projects if project.name != task.project for folder in project.folders]
    yield from (Mount(folder, "hidden") for folder in hidden)
    own = [folder for project in projects if project.name == task.project for folder in project.folders]
    yield from (Mount(folder, "read") for folder in (*own, Path(task.workplace)))
    for folder in filter(Path.is_dir, (*own, Path(task.workplace))):
        if repository := try_git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir"):
            yield Mount(Path(repository), "read")


def list_worker_mounts(task: Task, machine: Machine) -> Iterator[Mount]:
    """Yield all of a worker's mounts: its project, its folders, and what git and foundation use on its behalf.

    Folders that it may write are created if they are missing.
    """
    root = Root(Path(task.root))
    ours = [machine.state, get_brief_file(task).parent, get_archive_file(task).parent, Path(task.home)]
    for folder in (*ours, *task.folders, task.scratch / CACHE):
        folder.mkdir(parents=True, exist_ok=True)
    yield from list_project_mounts(task, machine)
    settings = (root.path / "GLOBAL", *_find_links_under(root.global_dir), machine.config)
    yield from (Mount(path, "read") for path in settings)
    yield from (Mount(folder, "write") for folder in ours)
    if machine.config == machine.state:  # As on macOS.
        yield from (Mount(machine.config / name, "read") for name in CONFIG_FILES.split())
    # The journal keeps copies of files from every project, so the worker gets one of its own.
    make_private_folder(journal := get_worker_journal(task, machine))
    yield Mount(machine.journal, "write", journal)
    make_private_folder(machine.checkpoints)
    yield Mount(machine.checkpoints, "hidden")
    yield from _list_memory_mounts(task, root, machine)
    for profile in load_valid_profiles(root):
        yield from (Mount(path, "read") for path in _find_login_files(profile) if profile.name in task.limits.profiles)
    yield _make_login_script(task)
    if task.worktree:
        yield Mount(task.worktree, "read")
    yield from (Mount(folder, "write") for folder in list_writable_folders(task))
    if task.worktree:
        yield from _list_worktree_mounts(task, task.worktree)


def list_writable_folders(task: Task) -> list[Path]:
    """Return the task's folders, and then the set-up's, in which test runners keep their caches."""
    # Inside the task's own folders, one that was mounted again could not be deleted and made anew.
    more = [one for one in list_setup_folders(task.worktree) if not any(map(one.is_relative_to, task.folders))]
    return [*task.folders, *more]


def _make_empty_file(task: Task) -> Path:
    """Return a file that can be shown in place of one that the worker may not read."""
    make_private_folder(task.scratch / CACHE)
    (file := task.scratch / CACHE / "empty").touch()
    return file


def _list_worktree_mounts(task: Task, worktree: Path) -> Iterator[Mount]:
    """Yield the mounts that let git work in the worktree, with other tasks' worktree records read-only."""
    folders = git(worktree, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
    own, common = map(Path, folders.split("\n"))
    yield Mount(worktree / ".git", "read")
    yield from (Mount(common / name, "write") for name in ("objects", "worktrees"))
    for other in (common / "worktrees").iterdir():
        if other != own and not (read_git_pointer(other / "gitdir") or other).is_relative_to(task.home):
            yield Mount(other, "read")


def _list_memory_mounts(task: Task, root: Root, machine: Machine) -> Iterator[Mount]:
    """Yield mounts for the memory namespaces that the task may read or write, with private entries hidden."""
    memory = MemoryScope(root, machine, root.path, None)
    make_private_folder(machine.state / "memory")
    yield Mount(machine.state / "memory", "scratch")
    for name in dict.fromkeys((*task.limits.reads, *task.limits.writes)):
        if mount := memory.settings["mounts"].get(name):
            store = MemoryStore(name, Path(mount["folder"]), "mount")
            if not mount["private"]:
                yield from (Mount(store.folder, "read"), Mount(store.locate_state(machine), "write"))
            continue
        store = memory.get_store(name)
        if name not in task.limits.writes and not store.folder.is_dir():
            continue
        make_private_folder(store.private.folder)  # It can only be hidden if it exists before the worker starts.
        yield Mount(store.folder, "write" if name in task.limits.writes else "read")
        yield from (Mount(folder, "hidden") for folder in (store.private.folder, store.folder / ".git"))
        marked = [store.folder / file for file in store.list_stamps() if _has_private_entry(store, file)]
        yield from (Mount(file, "read", _make_empty_file(task)) for file in marked)
        if not marked:
            make_private_folder(store.locate_state(machine))
            yield Mount(store.locate_state(machine), "write")


def _has_private_entry(store: MemoryStore, name: str) -> bool:
    """Return whether a shared memory file holds an entry that was marked private by hand."""
    text = decode_lossy((store.folder / name).read_bytes())
    return re.search(r"(?i)<!--[^\n]*\bpriva\w* *[=:](?! *(personal|public)\b)", text) is not None


def _find_login_files(profile: Profile) -> list[Path]:
    """Return the files from which a profile gets its secret."""
    home, sources = Path.home(), list(profile.declared.secrets.values())
    commands = [shlex.split(source.removeprefix("command:")) for source in sources if source.startswith("command:")]
    providers = [Path(words[0]).name for words in commands] + ([] if sources else [profile.kind])
    named = [*profile.settings.values(), *(word for words in commands for word in words)]
    files = [home / os.path.expanduser(word) for word in named if word.startswith(("~/", "/"))]
    logins = [home / name for one in providers for name in _LOGINS.get(one, "").split()]
    logins += [folder for one in providers if one in _APPS for folder in get_app_folders(_APPS[one])]
    return [*filter(os.path.isfile, files), *logins]


def list_keyring_mounts(task: Task, host: str | None, sandbox: Sandbox) -> list[Mount]:
    """Return mounts for the keyring's files, if the worker's host or one of its profiles may have a secret there."""
    profiles = [one for one in load_valid_profiles(Root(Path(task.root))) if one.name in task.limits.profiles]
    is_for_host = host is not None and HEADLESS[host].may_use_keyring()
    if not sandbox.system or not (is_for_host or any(map(_may_use_keyring, profiles))):
        return []
    # A token that is renewed must be stored, as the old one may no longer count.
    return sandbox.system.list_keyring_mounts("write" if is_for_host or any(map(uses_oauth, profiles)) else "read")


def _may_use_keyring(profile: Profile) -> bool:
    """Tell whether a profile may need the keyring. A tool's own login, or a command, may use it too."""
    sources = profile.declared.secrets.values()
    return uses_oauth(profile) or not sources or not all(source.startswith("env:") for source in sources)


def _make_login_script(task: Task) -> Mount:
    """Write a ~/.profile for the sandbox that restores the PATH. The person's own would too, but may hold secrets."""
    script = _make_empty_file(task).with_name("profile")
    script.write_text(f"export PATH={shlex.quote(os.environ.get('PATH', os.defpath))}\n", "utf-8", "surrogateescape")
    return Mount(resolve_path(Path.home()) / ".profile", "read", script)


def _find_links_under(folder: Path) -> Iterator[Path]:
    """Yield the symbolic links anywhere under a folder. Rules and skills are often links into a person's dotfiles."""
    for parent, folders, _ in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", ".foundation", "node_modules", ".venv")]
        yield from list_links(Path(parent))


def list_host_mounts(host: str, task: Task) -> Iterator[Mount]:
    """Yield mounts that show a host its settings and sign-in, hide other sessions, and protect the guard and rules."""
    home, shared_skills = HOSTS[host].home, Path.home() / ".agents/skills"
    linked = [link for folder in (home, home / "skills", shared_skills) for link in list_links(folder)]
    yield from (Mount(path, "read") for path in (shared_skills, *linked))
    yield from (Mount(path, "write") for path in HEADLESS[host].list_own_files())
    protected = [HOSTS[host].hook_file, *(home / name for name in HEADLESS[host].read_only)]
    yield from (Mount(path, "read") for path in protected)
    for path in (found for pattern in HEADLESS[host].history.split() for found in home.glob(pattern)):
        yield Mount(path, "scratch") if path.is_dir() else Mount(path, "read", _make_empty_file(task))

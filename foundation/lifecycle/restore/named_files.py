"""Lays the files that hooks and MCP servers name back into the home. Whatever is there already stays."""

import tempfile
from pathlib import Path

from foundation.backup.extract import OpenSnapshot
from foundation.backup.named_files import OLD_HOME, to_local_path
from foundation.engine.changes import Changes
from foundation.engine.steps.file import FileState
from foundation.hosts.kept_settings import is_shell_script, replace_home
from foundation.hosts.scripts import is_script
from foundation.projects.model import load_projects
from foundation.system.disk import hash_bytes
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.paths import display_path, resolve_path
from foundation.workspace.root import Root


def lay_back_named_files(opened: OpenSnapshot, root: Root, changes: Changes) -> bool:
    """Plan to write the snapshot's named files that this machine lacks. Return whether there are any."""
    places = {name: to_local_path(name) for name, entry in opened.outside.items() if entry.kind == "file"}
    files, first_step = {name: file for name, file in places.items() if file}, len(changes.steps)
    projects = [root.path, *(link for one in load_projects(root) for link in one.links)]
    with tempfile.TemporaryDirectory(prefix="foundation-", ignore_cleanup_errors=True) as scratch:
        opened.extract_outside(folder := resolve_path(scratch), files.__contains__)
        for name, file in sorted(files.items()):
            try:
                if not any(map((resolve_path(file.parent) / file.name).is_relative_to, projects)):
                    old_home = opened.manifests[opened.outside[name].source].get(OLD_HOME)
                    data = _read_for_this_home(folder / name, old_home)
                    _restore_file(file, data, opened.outside[name].mode, changes)
                elif not changes.exists(file):  # It would be in the way of the project's clone.
                    changes.add_note(f"{display_path(file)} is part of a project here, so it is not laid back")
            except (FoundationError, OSError) as error:
                fault = to_user_error(error)
                changes.add_note(f"{display_path(file)} is not laid back. {fault.message} {fault.hint}")
    return len(changes.steps) > first_step


def _read_for_this_home(copy: Path, old_home: str | None) -> bytes:
    """Return a file's bytes. A script that spells out the old machine's home gets this one's."""
    data = copy.read_bytes()
    if old_home in (None, str(Path.home())) or not is_script(copy):
        return data
    text = data.decode("utf-8", "surrogateescape")
    return replace_home(text, str(old_home), is_shell=is_shell_script(copy, text)).encode("utf-8", "surrogateescape")


def _restore_file(file: Path, data: bytes, mode: int, changes: Changes) -> None:
    path = changes.resolve(file.parent) / file.name
    if (found := changes.read_version(path))[0] is None:
        changes.make_folder(path.parent)
        changes.add_change(path, found, (FileState("file", hash_bytes(data), mode & 0o777), data))
    elif not (path.is_file() and path.read_bytes() == data):
        changes.add_note(f"{display_path(file)} differs from the snapshot's, and stays as it is here")

"""Lays the hooks, settings and scripts that `import` kept back into the hosts. Whatever is there already stays."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from foundation.engine.changes import Changes
from foundation.engine.steps.managed_section import read_shared_text
from foundation.formats.managed import JsonEntry, JsonItem, ManagedSection, TomlEntry
from foundation.hosts.base import Host
from foundation.hosts.catalog import HOSTS
from foundation.hosts.kept_settings import (
    IN_HOME,
    IN_HOST,
    drop_unkept_settings,
    get_kept_folder,
    is_shell_script,
    parse_settings,
    to_local_text,
    transform_texts,
)
from foundation.projects.model import load_projects
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.json_types import Json
from foundation.system.paths import display_path, resolve_path
from foundation.system.text import decode
from foundation.system.tree import Content
from foundation.workspace.path_overrides import resolve_local_path
from foundation.workspace.root import Root
from foundation.workspace.settings import load_settings

# The lists under these keys are sets, to which we add too. Any other list is one value.
_SETS = ("hooks", "permissions", "skills", "instructions")
_ORDERED = "permission"  # In OpenCode's the last rule wins, so one that was added would override those that are there.


def lay_back_settings(root: Root, changes: Changes, work: Sequence[str]) -> bool:
    """Plan to give the connected hosts the kept files and settings that they lack. Return whether there are any.

    `work` has the stored paths of the folders that a snapshot brings.
    """
    first_step = len(changes.steps)
    projects = [folder for project in load_projects(root) for folder in project.folders]
    projects += filter(None, (resolve_local_path(path, root) for path in work))
    for host in map(HOSTS.__getitem__, load_settings(root).hosts):
        kept = get_kept_folder(root, host)
        if not host.takes_settings_back and changes.exists(kept / IN_HOST):
            why = "as it may not start without the secrets that were left out"
            changes.add_note(f"{host.title}'s settings are not laid back, {why}. They are in {display_path(kept)}")
            continue
        try:
            bases = {kept / IN_HOME: Path.home(), kept / IN_HOST: host.home}
            trees = {folder: changes.read_tree(folder) for folder in bases}
            files = {bases[folder] / name: (folder, name) for folder in bases for name in trees[folder]}
            # Scripts first, so that no hook is ever without its script.
            for file in sorted(files, key=lambda file: _find_settings_file(host, file) is not None):
                folder, name = files[file]
                if folder.name != IN_HOME or not any(map(resolve_path(file).is_relative_to, projects)):
                    _restore_file(host, file, folder / name, trees[folder][name], changes)
                elif not changes.exists(file):  # It would be in the way of the project's clone.
                    copy = f"If the project does not bring it, there is a copy in {display_path(folder / name)}"
                    changes.add_note(f"{display_path(file)} is part of a project, so it is not laid back. {copy}")
        except (FoundationError, OSError) as error:
            fault = to_user_error(error)
            changes.add_note(f"{host.title} does not get all its settings back. {fault.message} {fault.hint}")
    return len(changes.steps) > first_step


def _find_settings_file(host: Host, file: Path) -> Path | None:
    """Return the file of settings that a kept file belongs in. OpenCode's may end in .json or in .jsonc."""
    return next((one for one in host.own_settings_files if str(one).rstrip("c") == str(file).rstrip("c")), None)


def _restore_file(host: Host, file: Path, copy: Path, content: Content, changes: Changes) -> None:
    text = decode(content.data, copy)
    if shared := _find_settings_file(host, file):
        file = shared
        settings = drop_unkept_settings(host, parse_settings(text, copy))
        settings = transform_texts(
            settings, lambda key, one: to_local_text(one, host, is_shell=key in ("command", "bash"))
        )
        present = parse_settings(read_shared_text(file), file)
        trial = read_shared_text(file)
        for part, value in _list_missing(settings, present, (), is_toml=file.suffix == ".toml"):
            trial = part.write(trial, value, file)  # A file that cannot be edited must not fail the whole restore.
            changes.write_section(file, part, value)
    elif changes.read_version(file)[0] is None:
        is_shell = is_shell_script(file, text)
        changes.write(file, to_local_text(text, host, is_shell=is_shell).encode(), executable=content.executable)


def _list_missing(
    kept: Json, present: Json, path: tuple[str, ...], *, is_toml: bool
) -> Iterator[tuple[ManagedSection, Any]]:
    """Yield a section and its value for each setting that is missing. None overlaps a section of ours."""
    for key, value in kept.items():
        here, found = (*path, key), present.get(key)
        is_one_value = not isinstance(value, dict) or "command" in value or (here == (_ORDERED,) and found)
        if not is_one_value and (key not in present or isinstance(found, dict)):
            yield from _list_missing(value, found or {}, here, is_toml=is_toml)
        elif isinstance(value, list) and here[0] in _SETS and not is_toml and isinstance(found or [], list):
            for item in (item for item in value if item not in (found or ())):
                yield JsonItem(here, item if isinstance(item, str) else json.dumps(item)), item
        elif key not in present:
            yield (TomlEntry(here) if is_toml else JsonEntry(here)), value

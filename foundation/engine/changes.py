"""Turns the wanted state of files into the fewest steps that produce it. It writes nothing itself."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from foundation.engine.planned_files import PlannedFiles
from foundation.engine.steps.add_folder import AddFolderStep
from foundation.engine.steps.base import Step
from foundation.engine.steps.file import FileChange, FileState, Version, is_link_substitute
from foundation.engine.steps.git import CommitStep, RepositoryStep
from foundation.engine.steps.managed_section import ManagedSectionStep, read_managed_section, read_shared_text
from foundation.engine.steps.move import Move
from foundation.formats.managed import ManagedSection
from foundation.formats.merge import Merge
from foundation.policy.risk import Risk
from foundation.system.disk import PRIVATE_FILE, hash_bytes
from foundation.system.errors import BadFile, Refused, Uneditable
from foundation.system.git import format_git_command, try_git
from foundation.system.json_types import Json, drop_none_values
from foundation.system.paths import display_path, resolve_path
from foundation.system.platforms.files import HAS_FILE_MODES, fit_name
from foundation.system.secret_files import is_secret_file, may_hold_secrets
from foundation.system.secret_scan import find_first_secret, mask, refuse_secret
from foundation.system.text import TEXT_LIMIT, check_size, decode, decode_for_scan, encode_like, try_decode
from foundation.system.tree import LITTER, Content, is_executable
from foundation.workspace.root import LOCK


class Changes(PlannedFiles):
    """Collects the steps that write, move and commit files. Nothing is written until the plan runs."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.notes: list[str] = []  # What was left alone, and why.
        self._shared: list[ManagedSectionStep] = []

    def add_note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def add_folder(self, step: AddFolderStep, preview: Path) -> None:
        """Add a step that brings in a whole folder. Until it runs, the folder is read from `preview`."""
        self.steps.append(step)
        for parent in step.path.parents:
            if not parent.exists():
                self._set_planned(parent, (FileState("folder", "", 0o777 & ~_read_umask()), b""))
        self._previews[step.path] = preview

    def write_tree(self, folder: Path, files: Mapping[str, Content], *, show: bool = True) -> None:
        """Make `folder` hold exactly these files. With none, remove it, unless something else is left in it."""
        folder = resolve_path(folder)
        for name in sorted(self.read_tree(folder).keys() - files.keys()):
            if os.path.lexists(folder / name) and resolve_path((folder / name).parent) == (folder / name).parent:
                self.add_change(folder / name, self.read_version(folder / name), (None, b""), show=show)
        for name, content in files.items():
            self.write(folder / name, content.data, executable=content.executable, show=show)
        needed = {parent for name in files for parent in (folder / name).parents}
        for inner, _, _ in os.walk(folder, topdown=False):
            if Path(inner) not in needed and resolve_path(inner) == Path(inner):  # The walk enters junctions.
                self.remove_if_empty(Path(inner))

    def remove_if_empty(self, folder: Path) -> None:
        """Remove the folder if it will hold nothing but litter, such as .DS_Store."""
        if not folder.is_dir() or ".git" in folder.parts or self.read_version(folder)[0] is None:
            return
        remaining = self.list_remaining(folder)
        if all(path.is_file() and (path.name in LITTER or folder.name in LITTER) for path in remaining):
            for path in (*remaining, folder):
                self.delete(path)

    def move(self, path: Path, to: Path) -> None:
        self.make_folder(to.parent)
        to = resolve_path(to.parent) / to.name
        self.steps.append(Move(path, to, follows=to in self._planned))
        self._set_planned(to, self.read_version(path))
        self._set_planned(path, (None, b""))

    def delete(self, path: Path, *, private: bool = False, show: bool = True) -> None:
        self.add_change(path, self.read_version(path), (None, b""), private=private, show=show)

    def read_section(self, path: Path, part: ManagedSection) -> Any:
        """Return what our managed section of a file will hold after the steps so far."""
        earlier = self._list_section_steps(path, part)
        return earlier[-1].after if earlier else read_managed_section(path, part)

    def write_section(self, path: Path, part: ManagedSection, value: Any, *, lasting: bool = False) -> None:
        """Set our managed section of a file, or remove it with None. With `lasting`, keep an empty file."""
        path, lasting = resolve_path(path), lasting or path.is_symlink() or (path.is_file() and not path.stat().st_size)
        if (before := self.read_section(path, part)) != value:
            self.make_folder(path.parent)
            follows = bool(self._list_section_steps(path, part))
            self._shared.append(ManagedSectionStep(path, part, before, value, follows, lasting))
            self.steps.append(self._shared[-1])

    def _list_section_steps(self, path: Path, part: ManagedSection) -> list[ManagedSectionStep]:
        return [step for step in self._shared if (step.path, step.part) == (path, part)]

    def write(self, path: Path, data: bytes, *, executable: bool | None = None, show: bool = True) -> None:
        """Write bytes to a file. It keeps its mode, unless `executable` says otherwise."""
        self._write(path, lambda _: data, Risk.L1, executable, show=show)

    def write_text(self, path: Path, text: str, risk: Risk = Risk.L1) -> None:
        """Write `text` in the encoding and line ends that the file has."""
        self._write(path, lambda old: encode_like(text, old), risk)

    def edit_text(self, path: Path, edit: Callable[[str], str]) -> None:
        """Replace a file's text with what `edit` makes of it, keeping the encoding and line ends."""
        try:
            self._write(path, lambda old: encode_like(edit(decode(check_size(old, path), path)), old), Risk.L1)
        except Uneditable as error:
            raise BadFile(path, None, error.message, hint=error.hint) from None

    def edit_yaml(self, path: Path, edit: Callable[[Any], object]) -> None:
        """Edit a YAML file, keeping its comments. `edit` changes the parsed mapping in place."""
        from foundation.formats.yaml_writer import edit_yaml

        self.edit_text(path, lambda text: edit_yaml(text, edit))

    def write_private(self, path: Path, data: bytes, mode: int = PRIVATE_FILE, *, show: bool = True) -> None:
        """Write a file of machine state, which by default only its owner can read."""
        path = resolve_path(path)
        new = FileState("file", hash_bytes(data), mode), data
        self.add_change(path, self.read_version(path), new, private=True, show=show)

    def make_folder(self, path: Path, mode: int = 0o777, risk: Risk = Risk.L1) -> None:
        """Create a folder and its parents, if they are missing."""
        path = self.resolve(path)
        found = self.read_version(path)
        if found[0] is None:
            self.make_folder(path.parent, risk=risk)
            self.add_change(path, found, (FileState("folder", "", mode & ~_read_umask()), b""), risk)
        elif found[0].kind != "folder":
            raise _make_wrong_kind_error(path, "folder")

    def add_change(
        self, path: Path, old: Version, new: Version, risk: Risk = Risk.L1, *, show: bool = True, private: bool = False
    ) -> None:
        """Add a step that changes `path` from `old` to `new`, if they differ. With `show`, it has a diff."""
        new = new[0] and new[0].fit(), new[1]
        if new[0] and fit_name(path.name) != path.name:
            message = f"Windows cannot store a file named {display_path(path)}."
            raise Refused(
                message, hint="Give it another name, on the device that it comes from if need be.", code="bad_name"
            )
        last = self.steps[-1] if self.steps else None
        follows = path in self._planned or self.locate_on_disk(path) != path
        if isinstance(last, FileChange) and last.path == path and last.after and last.after.kind == "file":
            # Merge two consecutive writes into one step.
            self.steps.pop()
            old, follows, risk = (last.before, last.old_data), last.follows, max(risk, last.risk)
            self._set_planned(path, old)
            if not follows:
                del self._planned[path]
        if old[0] != new[0] and not is_link_substitute(old[0], new[0]):
            # Never show such a file's old content, as masking may not recognise its secrets.
            is_sensitive = show and (may_hold_secrets(path) or is_secret_file(path))
            diff = make_diff(b"" if is_sensitive else old[1], new[1]) if show else None
            self.steps.append(FileChange(path, old[0], new[0], old[1], new[1], diff, risk, follows, private))
            self._set_planned(path, new)

    def list_remaining(self, folder: Path) -> list[Path]:
        """Return what will still be in `folder` after the steps so far."""
        inside = {*folder.iterdir(), *(path for path, _ in self._list_planned(folder))}
        if folder / ".git" in inside and RepositoryStep(folder, create=False) in self.steps:
            inside.remove(folder / ".git")
        inside -= {step.path for step in self._shared if step.path in inside and self._is_left_empty(step.path)}
        return sorted(path for path in inside if path not in self._planned or self._planned[path][0])

    def _is_left_empty(self, shared: Path) -> bool:
        """Return whether a file will be empty after the planned changes to its managed sections."""
        text = read_shared_text(shared)
        for step in self._shared:
            if step.path == shared:
                text = step.part.write(text, step.after, shared)
        return not text

    def commit(
        self,
        repository: Path,
        message: str,
        *,
        skip_secrets: bool = False,
        also: Iterable[str] = (),
        joins: tuple[str, str] | None = None,
        since: int = 0,
    ) -> None:
        """Commit what these steps change in `repository`, and the paths in `also`. Create it if need be.

        Content with a secret is refused or, with `skip_secrets`, left out. The first `since` steps are not looked at.
        """
        repository = resolve_path(repository)
        clean: set[str] = set()  # Hashes of contents without secrets. A file and its merge base often share one.
        paths = [name for name in also if not self._leave_out_of_commit(repository / name)]
        prefix = os.path.join(repository, "")
        for step in self.steps[since:]:
            state = isinstance(step, FileChange) and (step.after or step.before)
            if isinstance(step, FileChange) and state and state.kind != "folder" and str(step.path).startswith(prefix):
                if step.after and self._leave_out_of_commit(step.path, step.new_data):
                    continue
                if state.content in clean or not find_first_secret(text := decode_for_scan(step.new_data)):
                    clean |= {state.content} if step.after else set()
                    paths.append(str(step.path).removeprefix(prefix).replace(os.sep, "/"))
                elif not skip_secrets:
                    refuse_secret(text, display_path(step.path))
        if not (paths or joins):
            return
        is_first = not os.path.lexists(self.locate_on_disk(repository / ".git"))
        if is_first:
            self.steps.append(RepositoryStep(repository, create=True))
        _refuse_unfinished_merge(self.locate_on_disk(repository))
        paths += [] if is_first else self._find_renamed_yaml(repository, paths)
        self.steps.append(CommitStep(repository, tuple(dict.fromkeys(paths)), message, is_first, joins))

    def _leave_out_of_commit(self, path: Path, data: bytes | None = None) -> bool:
        """Say whether this is a file of secrets, and note it if so. Its deletion may be committed."""
        found = self.locate_on_disk(path)
        if (data is None and not os.path.lexists(found)) or not is_secret_file(found, data):
            return False
        if ".foundation" not in path.parts:  # The person need not hear of our own copy as well.
            name = display_path(path)
            self.add_note(f"{name} is a file of secrets, so it is not committed and stays on this machine.")
        return True

    def _find_renamed_yaml(self, repository: Path, paths: list[str]) -> list[str]:
        """Return the tracked files that the person renamed to one of `paths`, between .yaml and .yml.

        Their removal must be committed too, as a GLOBAL with both spellings cannot be restored.
        """
        twins = {re.sub(r"\.ya?ml$", ".yml" if name.endswith(".yaml") else ".yaml", name) for name in paths}
        gone = {name for name in twins.difference(paths) if not self.exists(repository / name)}
        if not (gone and self.exists(repository / LOCK)):
            return []
        tracked = try_git(self.locate_on_disk(repository), "ls-tree", "-r", "-z", "--name-only", "HEAD") or ""
        return sorted(gone.intersection(tracked.split("\0")))

    def _write(
        self, path: Path, edit: Callable[[bytes], bytes], risk: Risk, executable: bool | None = None, show: bool = True
    ) -> None:
        """Add the step that replaces a file's bytes with what `edit` makes of them."""
        # Writing through a link, rather than over it, keeps a dotfiles repository in charge of its file.
        path = self.resolve(path)
        self.make_folder(path.parent, risk=risk)
        state, old = found = self.read_version(path)
        if state and state.kind != "file":
            raise _make_wrong_kind_error(path, "file")
        data = edit(old)
        mode = state.mode if state else 0o666 & ~_read_umask()
        if executable is not None and executable != is_executable(mode) and HAS_FILE_MODES:
            mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
        self.add_change(path, found, (FileState("file", hash_bytes(data), mode), data), risk, show=show)


@cache
def _read_umask() -> int:
    mask_bits = os.umask(0o077)
    os.umask(mask_bits)
    return mask_bits


def _make_wrong_kind_error(path: Path, wanted: str) -> Refused:
    message = f"{display_path(path)} is there, but is not a {wanted}."
    return Refused(message, hint="Move it out of the way.", code="conflict")


def _refuse_unfinished_merge(repository: Path) -> None:
    if any((repository / ".git" / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply")):
        hint = f"Finish or abort it; `{format_git_command(repository)} status` says how."
        raise Refused(f"A merge or rebase is under way in {display_path(repository)}.", hint=hint, code="conflict")


def describe_conflict(file: str, problem: str, merge: Merge) -> Json:
    """Describe a merge conflict for a plan, with a diff of my side against theirs."""
    diff = make_diff(*(side.data if side else b"" for side in merge))
    return drop_none_values({"file": file, "problem": problem, "diff": diff})


def make_diff(old: bytes, new: bytes) -> str | None:
    """Return a unified diff with secrets masked, or None if the contents are equal."""
    if old == new:
        return None
    texts = [try_decode(data) if len(data) <= TEXT_LIMIT else None for data in (old, new)]
    if texts[0] is None or texts[1] is None:
        return f"(binary or large: {len(old):,} bytes before, {len(new):,} after)"
    before, after = (mask(text or "").removesuffix("\n").split("\n") if text else [] for text in texts)
    lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return "\n".join(lines) or "(only line ends, the encoding or a secret differ)"

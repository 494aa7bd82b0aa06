"""The hook for each prompt: it takes a checkpoint, and recalls what bears on the prompt. It never stops the prompt."""

import contextlib
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from foundation.config_cache.reader import ConfigCache
from foundation.hook import payloads
from foundation.hook.caller import Caller, NeedsProcess, load_config_and_task
from foundation.system.errors import FoundationError, to_user_error
from foundation.system.paths import resolve_path
from foundation.system.platforms.children import start_child
from foundation.workspace.cache import write_cache
from foundation.workspace.host_records import HOSTS

if TYPE_CHECKING:
    from foundation.memory.access import MemoryScope
    from foundation.memory.store import MemoryStore
    from foundation.policy.task_store import Task

_CHECKPOINT_WAIT = 10  # Seconds. It is under the hook's deadline, so that a late checkpoint does not cost the recall.
_NOT_READY = "foundation's checkpoint is not ready, so it may not undo all of this turn:"


def note_prompt(prompt: str, caller: Caller, *, is_quick: bool) -> payloads.PromptAnswer:
    """Take a checkpoint of the session's folders and recall entries, side by side. Either may fail alone."""
    config, task = load_config_and_task([caller.folder], caller.root)
    prompt = prompt.rpartition("</hook_context>")[2]  # Gemini CLI puts our briefing in front of a headless prompt.
    has_memory = config.root.memory.is_dir() and any(config.root.memory.iterdir())
    may_recall = has_memory and bool(prompt.strip()) and bool(HOSTS[caller.host].prompt_event)
    if is_quick:
        if (not task and _has_changed(caller, config)) or (may_recall and _has_work(prompt, caller, config, task)):
            raise NeedsProcess
        return payloads.PromptAnswer()
    if not may_recall:
        return payloads.PromptAnswer("" if task else _take_checkpoints(prompt, caller, config))
    wait_for_warning = (lambda: "") if task else _start_checkpoints(prompt, caller)
    context = ""
    with contextlib.suppress(Exception):  # A prompt does without recall, and a search words what is wrong.
        context = _recall(prompt, caller, config, task)
    late = f"{_NOT_READY} it crashed, or is still being taken after {_CHECKPOINT_WAIT} seconds."
    return payloads.PromptAnswer(late if (warning := wait_for_warning()) is None else warning, context)


def _list_working_folders(caller: Caller, config: ConfigCache) -> list[Path]:
    from foundation.checkpoints.take import find_working_folder

    places = filter(None, (caller.started_in, resolve_path(caller.folder)))
    return list(dict.fromkeys(filter(None, (find_working_folder(config, place) for place in places))))


def _has_changed(caller: Caller, config: ConfigCache) -> bool:
    from foundation.checkpoints.store import Store
    from foundation.checkpoints.take import check_unchanged

    stores = (Store(config.machine, folder, seconds=1) for folder in _list_working_folders(caller, config))
    return any(check_unchanged(store) is None for store in stores)


def _take_checkpoints(prompt: str, caller: Caller, config: ConfigCache) -> str:
    """Take a checkpoint of the session's folders. Return a warning for the person if that fails in a new way."""
    from foundation.checkpoints.store import Store
    from foundation.checkpoints.take import take_checkpoint

    for folder in _list_working_folders(caller, config):
        store = Store(config.machine, folder)
        warned = store.path.with_suffix(".warned")
        try:
            take_checkpoint(store, config, caller.describe() | {"prompt": prompt})
        except (FoundationError, OSError) as error:
            fault = to_user_error(error)
            if not (warned.is_file() and warned.read_text() == f"{caller.session} {fault.code}"):
                write_cache(warned, f"{caller.session} {fault.code}")
                return f"foundation took no checkpoint, so this turn cannot be undone. {fault.message} {fault.hint}"
    return ""


def _build_scope(caller: Caller, config: ConfigCache, task: "Task | None") -> "MemoryScope":
    from foundation.memory.access import MemoryScope

    folder = resolve_path(caller.folder)
    return MemoryScope(config.root, config.machine, folder, caller.host, task, caller.started_in or folder)


def _has_work(prompt: str, caller: Caller, config: ConfigCache, task: "Task | None") -> bool:
    """Tell whether there is anything to give, or an index to bring up to date."""
    from foundation.context.recall import recall_entries

    with contextlib.suppress(Exception):  # A process of its own would fail in the same way, and say nothing either.
        recalled = recall_entries(prompt, caller.session, _build_scope(caller, config, task))
        return bool(recalled.ids or recalled.behind)
    return False


def _recall(prompt: str, caller: Caller, config: ConfigCache, task: "Task | None") -> str:
    """Return the text to give for a prompt, and record that it was given."""
    from foundation.context.recall import recall_entries
    from foundation.memory.given import note_given

    scope = _build_scope(caller, config, task)
    recalled = recall_entries(prompt, caller.session, scope)
    is_noted = note_given(recalled.ids, caller.session, caller.host, scope)
    if recalled.behind:
        with contextlib.suppress(OSError):
            start_child(partial(_catch_up_indexes, recalled.behind, caller))
    return recalled.text if is_noted else ""


def _catch_up_indexes(stores: "list[MemoryStore]", caller: Caller) -> None:
    from foundation.memory.search.hurried_indexes import catch_up

    catch_up(stores, _build_scope(caller, *load_config_and_task([caller.folder], caller.root)))


def _start_checkpoints(prompt: str, caller: Caller) -> Callable[[], str | None]:
    """Take checkpoints in a child. Return a function that waits for its warning, which is None if none comes."""
    work, deadline = partial(_try_checkpoints, prompt, caller), time.monotonic() + _CHECKPOINT_WAIT
    try:
        wait = start_child(work)
    except OSError:
        return work
    return lambda: wait(deadline - time.monotonic())


def _try_checkpoints(prompt: str, caller: Caller) -> str:
    try:
        return _take_checkpoints(prompt, caller, load_config_and_task([caller.folder], caller.root)[0])
    except Exception as error:
        return f"{_NOT_READY} {error} {getattr(error, 'hint', '')}".strip()[:2000]

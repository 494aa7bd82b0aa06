"""Decides which memory a caller may read and write. Every request goes through `MemoryScope`."""

from pathlib import Path
from typing import TYPE_CHECKING

from foundation.config_cache.reader import ConfigCache
from foundation.memory.entry import WITHHELD, Entry
from foundation.memory.store import MemoryStore
from foundation.policy.caller import LOCAL_CHAT, list_calling_hosts
from foundation.policy.host_sessions import find_starting_folder
from foundation.system.errors import Invalid, Refused, suggest
from foundation.system.paths import resolve_path
from foundation.workspace.machine import Machine
from foundation.workspace.names import find_matching_name
from foundation.workspace.root import Root

if TYPE_CHECKING:
    from foundation.policy.task_store import Task

GLOBAL, PERSONAL = "global", "personal"
EVERYWHERE = "*"


class MemoryScope:
    """The namespaces and entries that one caller, working in one folder, may read and write.

    An agent whose session started in a project keeps that project when it changes folder. The starting folder is
    `started_in`, or else comes from the agent's environment.
    """

    def __init__(
        self,
        root: Root,
        machine: Machine,
        folder: Path,
        agent: str | None,
        task: "Task | None" = None,
        started_in: Path | None = None,
    ) -> None:
        self.root, self.machine, self.agent, self.task = root, machine, agent, task
        self.config = ConfigCache(root, machine)
        self.settings = self.config.get_settings()["memory"]
        self._projects, self._mounts = self.config.projects, self.settings["mounts"]
        started_in = (started_in or find_starting_folder(machine)) if agent and not task else None
        self.folder = started_in if started_in and self.config.locate(started_in).project else resolve_path(folder)
        self.project = self.config.locate(self.folder).project
        self._own = self._projects.get(self.project or "", {})
        if fault := self._own.get("fault"):
            raise Invalid(fault["message"], hint=fault["hint"], code=fault["code"])
        if task and (str(root.path), self.project) != (task.root, task.project):
            raise task.make_refusal(f"reach memory from outside project {task.project}")
        # A worker reports to a lead whose host we do not know.
        hosts = set() if task else list_calling_hosts(agent)
        self.sees_private = agent in (None, LOCAL_CHAT) or bool(hosts and hosts <= set(self.settings["local_hosts"]))

    @property
    def default_namespace(self) -> str:
        return self.project or PERSONAL

    @property
    def namespaces(self) -> list[str]:
        return [GLOBAL, PERSONAL, *self._projects, *self._mounts]

    @property
    def borrows_personal(self) -> bool:
        """Whether this is a local model's chat in a project, which reads `personal` as its threads are private.

        A project that lists what it reads gets only that, and agents on local hosts could read those threads.
        """
        is_local_chat = bool(self.project) and self.agent == LOCAL_CHAT
        return is_local_chat and not (self._own["memory"]["read"] or self.settings["local_hosts"])

    @property
    def readable(self) -> list[str]:
        """The namespaces that are searched by default, the nearest first."""
        more = [*self._own["memory"]["read"], *self._own["memory"]["write"]] if self.project else self._mounts
        nearest = [self.default_namespace, *([PERSONAL] if self.borrows_personal else []), GLOBAL]
        names = [find_matching_name(name, self.namespaces) for name in (*nearest, *more)]
        return [name for name in dict.fromkeys(names) if name and (not self.task or name in self.task.limits.reads)]

    def can_see(self, entry: Entry) -> bool:
        return (self.sees_private or entry.privacy != "private") and not (self.agent and WITHHELD in entry.more)

    def can_write(self, namespace: str) -> bool:
        allowed = [self.default_namespace, *(self._own["memory"]["write"] if self.project else [GLOBAL])]
        if self.task and not (namespace in self.task.limits.writes and self.task.limits.max_risk):
            return False
        return namespace not in self._mounts and (not self.agent or find_matching_name(namespace, allowed) is not None)

    def list_stores(self, namespace: str | None = None) -> list[MemoryStore]:
        """List the stores to search: those of one namespace, of all for `*`, or of the default ones."""
        if namespace == EVERYWHERE:
            return self.list_allowed_stores()
        return self._expand_namespaces([self._find_namespace(namespace)] if namespace else self.readable)

    def list_own_stores(self, namespace: str | None = None) -> list[MemoryStore]:
        """List the stores to search, without mounts and evidence."""
        return [store for store in self.list_stores(namespace) if store.is_ours]

    def list_allowed_stores(self) -> list[MemoryStore]:
        """List every store that the caller may ask for. A person may name any namespace, from anywhere."""
        return self._expand_namespaces(self.readable if self.agent else self.namespaces)

    def require_writable(self, namespace: str | None = None) -> MemoryStore:
        """Return the shared store of a namespace, or raise if the caller may not write to it now."""
        name = self._find_namespace(namespace) if namespace else self.default_namespace
        if name in self._mounts:
            raise Refused(f"{name} is a mount, which is only ever read.", hint="Edit its files in their own program.")
        if not self.can_write(name):
            raise self._build_refusal(name, "write")
        if fault := self.config.policy["fault"]:
            message = f"The policy cannot be used, so only reads are allowed. {fault}"
            raise Refused(message, hint="`foundation doctor` shows the fix.", code="invalid_policy")
        if self.agent and self._own.get("archived"):
            raise Refused(f"Project {self.project} is archived.", hint="The person can reopen it.", code="archived")
        return self.get_store(name)

    def get_store(self, namespace: str) -> MemoryStore:
        """Return the shared store of a namespace, without checking access."""
        return MemoryStore(namespace, resolve_path(self.root.memory) / namespace)

    def list_all_stores(self) -> list[MemoryStore]:
        """List every shared and private store, whoever asks, for work such as forgetting that applies everywhere."""
        folders = sorted(self.root.memory.iterdir()) if self.root.memory.is_dir() else []
        shared = [self.get_store(folder.name) for folder in folders if folder.is_dir() and folder.name[0] != "."]
        return [one for store in shared for one in (store, store.private)]

    def _expand_namespaces(self, namespaces: list[str]) -> list[MemoryStore]:
        """Return the stores of these namespaces that the caller may read."""
        stores = []
        for name in namespaces:
            if mount := self._mounts.get(name):
                if self.sees_private or not mount["private"]:
                    stores.append(MemoryStore(name, Path(mount["folder"]), "mount"))
                continue
            stores += [self.get_store(name), *([self.get_store(name).private] if self.sees_private else [])]
            if name in self._projects and (name == self.project or not self.agent):
                stores.append(MemoryStore(name, self.root.path / name / "tasks" / "runs", "evidence"))
        return stores

    def _find_namespace(self, namespace: str) -> str:
        """Return the exact name of the namespace that was typed, or raise if it is unknown or not allowed."""
        if self.agent and not find_matching_name(namespace, self.readable):
            raise self._build_refusal(namespace, "read")  # An agent may not even learn whether it exists.
        if (name := find_matching_name(namespace, self.namespaces)) is None:
            hint = suggest(namespace, self.namespaces, f"The namespaces are: {', '.join(self.namespaces)}.")
            raise Invalid(f"There is no namespace `{namespace}`.", hint=hint, code="not_found")
        return name

    def _build_refusal(self, namespace: str, access: str) -> Refused:
        if self.task:
            return self.task.make_refusal(f"{access} the namespace `{namespace}`")
        where = f"in project {self.project}" if self.project else "outside projects"
        fix = f"The person can list it under `memory: {{{access}: [...]}}` in GLOBAL/projects/{self.project}.yaml."
        hint = fix if self.project else "Work in that project's folder."
        return Refused(f"An agent {where} may not {access} the namespace `{namespace}`.", hint=hint)

"""Tells a target's folder from the empty mount point that its disk leaves behind."""

import os
from pathlib import Path

from foundation.backup.health import Record
from foundation.backup.retention import parse_names
from foundation.engine.audit.log import AuditLog
from foundation.system.paths import resolve_path
from foundation.workspace.machine import Machine
from foundation.workspace.root import Root

_PLACES_FOR_DISKS = tuple(map(Path, ("/media", "/mnt", "/run/media", "/Volumes")))


def find_mount_point(folder: Path) -> str:
    """Return the folder at which the disk that holds `folder` is mounted."""
    real = resolve_path(folder)
    return str(next((one for one in (real, *real.parents) if os.path.ismount(one)), real.anchor))


def is_unplugged(folder: Path, record: Record, root: Root, machine: Machine) -> bool:
    """Tell whether a folder has no snapshot, while no disk is mounted where its disk was.

    If this machine has not seen that disk, the folder itself may be its mount point.
    """
    if not folder.is_dir() or parse_names(os.listdir(folder)):
        return False
    if record.mount_point or record.snapshot:
        return not os.path.ismount(record.mount_point or resolve_path(folder))
    real, mount_point = resolve_path(folder), Path(find_mount_point(folder))
    if place := next(filter(real.is_relative_to, _PLACES_FOR_DISKS), None):
        return place not in mount_point.parents
    return mount_point != real and not _is_roots_only_device(root, machine)


def _is_roots_only_device(root: Root, machine: Machine) -> bool:
    """Tell whether the root was installed here and never synced or restored, so that its targets were declared here."""
    runs = (one for one in AuditLog(machine).read_newest_first() if "run" in one and one.get("root") == str(root.path))
    return {one.get("operation") for one in runs} & {"install", "sync", "restore"} == {"install"}

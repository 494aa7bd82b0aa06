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
    """Tell whether a folder may be only the mount point of a disk that is missing."""
    if not folder.is_dir():
        return False
    snapshots, real = {name.id for name in parse_names(os.listdir(folder))}, resolve_path(folder)
    if record.mount_point:
        # A folder with the last good copy has been moved. Other snapshots may lie under the mount point as strays.
        return not os.path.ismount(record.mount_point) and record.snapshot not in snapshots
    if snapshots or os.path.ismount(real):
        return False
    if record.snapshot:  # It had one, so its disk has gone.
        return True
    if place := next(filter(real.is_relative_to, _PLACES_FOR_DISKS), None):
        return place not in Path(find_mount_point(real)).parents
    return not _is_roots_only_device(root, machine)


def _is_roots_only_device(root: Root, machine: Machine) -> bool:
    """Tell whether the root was installed here and never synced or restored, so that its targets were declared here."""
    runs = (run for run in AuditLog(machine).read_latest_runs() if run.get("root") == str(root.path))
    return {run.get("operation") for run in runs} & {"install", "sync", "restore"} == {"install"}

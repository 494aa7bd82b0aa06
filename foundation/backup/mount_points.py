"""Tells a target's folder from the empty mount point that its disk leaves behind."""

import os
from pathlib import Path

from foundation.backup.health import Record
from foundation.backup.retention import parse_names
from foundation.system.paths import resolve_path


def find_mount_point(folder: Path) -> str:
    """Return the folder at which the disk that holds `folder` is mounted."""
    real = resolve_path(folder)
    return str(next((one for one in (real, *real.parents) if os.path.ismount(one)), real.anchor))


def is_unplugged(folder: Path, record: Record) -> bool:
    """Tell whether a folder has no snapshot, while no disk is mounted where its disk was.

    If this machine has not seen that disk, the folder itself may be its mount point.
    """
    if not folder.is_dir() or parse_names(os.listdir(folder)):
        return False
    return not os.path.ismount(record.mount_point or resolve_path(folder))

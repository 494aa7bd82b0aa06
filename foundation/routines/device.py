"""This device's name. Each reminder and routine names the one device that fires it.

Devices share no lock, and a laptop must remind while it is offline.
"""

import os
import re

from foundation.system.disk import hash_json, read_json, write_json
from foundation.workspace.machine import Machine


def read_device(machine: Machine) -> str:
    """Return this device's name: its host name, and digits that tell it from another with that host name."""
    if name := (read_json(machine.device_file) or {}).get("name"):
        return str(name)
    import platform

    host = re.sub(r"[^a-z0-9]+", "-", platform.node().partition(".")[0].lower())[:24].strip("-") or "device"
    # The digits are not random, as a plan that names the device must be the same each time that it is made.
    return f"{host}-{hash_json([str(machine.config), *_read_origin(machine)])[:6]}"


def _read_origin(machine: Machine) -> tuple[int, float]:
    """Return the number and the time of a file that outlasts machine state, and that no other machine has."""
    if machine.config == machine.state:
        # As on macOS and Windows. The saved name goes with the state there, so the home must give it again.
        status = os.stat(os.path.expanduser("~"))
        return status.st_ino, getattr(status, "st_birthtime", 0)
    status = os.stat(machine.roots_file if machine.roots_file.exists() else os.path.expanduser("~"))
    return status.st_ino, status.st_ctime_ns


def save_device(name: str, machine: Machine) -> None:
    """Keep the name for good, as something in the root now refers to it."""
    if not machine.device_file.exists():
        with machine.hold_lock():
            write_json(machine.device_file, {"name": name})

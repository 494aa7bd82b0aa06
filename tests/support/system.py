"""What some tests need of the operating system. Where it is missing they skip, with the reason."""

import os
import shutil
import subprocess
import time

import pytest


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def without_privilege():
    """A command prefix under which file modes bind, which for root they otherwise do not."""
    if os.geteuid() != 0:
        return ()
    return need("setpriv"), "--bounding-set=-dac_override,-dac_read_search,-fowner", "--inh-caps=-all"


def own_mounts():
    """A command prefix under which a test may mount a small disk that nobody else sees."""
    prefix = (need("unshare"), "--map-root-user", "--mount")
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this system does not allow mount namespaces")
    return prefix


def wait_until(condition, seconds=60, pause=0.01):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")

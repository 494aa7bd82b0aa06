"""A real sshd, which tells by a variable which key signed in."""

import contextlib
import getpass
import os
import subprocess
from pathlib import Path

import yaml

from tests.support.system import free_port, need, serving

CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host"
AuthorizedKeysFile "{folder}/authorized"
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
PermitUserEnvironment yes
PermitUserRC no
SetEnv HOME={folder} PATH={folder}/bin:/usr/bin:/bin:/usr/sbin
Subsystem sftp internal-sftp
"""


def new_key(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


class Server:
    def __init__(self, user, folder):
        self.user, self.folder, self.port = user, folder, free_port()
        self.host_key = new_key(folder / "host")
        keys = {name: new_key(user.home / f".ssh/key {name}") for name in "AB"}
        (folder / "authorized").write_text("".join(f'environment="KEY={name}" {key}\n' for name, key in keys.items()))
        (folder / "config").write_text(CONFIG.format(port=self.port, folder=folder))
        self.add = ["profile", "add", "box", "--provider", "ssh", "--account", getpass.getuser()]
        self.add += ["--set", "host=127.0.0.1", "--set", f"port={self.port}", "--set", "key=~/.ssh/key A"]

    def edit(self, settings=None, **fields):
        file = self.user.control / "profiles/box.yaml"
        profile = yaml.safe_load(file.read_text()) | fields
        profile["settings"] |= settings or {}
        file.write_text(yaml.safe_dump(profile))


@contextlib.contextmanager
def ssh_server(user, folder):
    sshd = need("sshd")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    server = Server(user, folder)
    with serving([sshd, "-D", "-e", "-f", folder / "config"], server.port, folder):
        yield server

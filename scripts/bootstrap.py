"""Builds a private environment from this checkout, with the standard library alone.

install [ARGS]   the program goes into the user's bin folder, and `foundation install ARGS` runs
restore [ARGS]   the same, with `foundation restore ARGS`
develop          .venv gets the program, editable, and the tools for testing it
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SCRIPTS = "Scripts" if os.name == "nt" else "bin"


def build(environment: Path, *requirement: str) -> None:
    python = environment / SCRIPTS / "python"
    if not _succeeds(python, "-m", "pip", "--version"):
        _create(environment)
    print(f"Installing into {environment} ...", flush=True)
    pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirement]
    if subprocess.run(pip, check=False).returncode != 0:
        sys.exit("pip could not install foundation; its reason is above. Put that right, and run make again.")


def _create(environment: Path) -> None:
    if _succeeds(sys.executable, "-m", "venv", "--clear", environment):
        return
    # Debian ships Python without ensurepip, but a pip elsewhere can fill an environment that has none.
    seed = ("-m", "pip", "--python", environment / SCRIPTS / "python", "install", "pip")
    if not (
        _succeeds(sys.executable, "-m", "venv", "--clear", "--without-pip", environment)
        and _succeeds(sys.executable, *seed)
    ):
        sys.exit(f"Python could not make an environment in {environment}. On Debian or Ubuntu, install python3-venv.")


def _succeeds(*argv: str | Path) -> bool:
    try:
        return subprocess.run(argv, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def install(command: str, arguments: list[str]) -> int:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    environment = data / "foundation-program"
    program = environment / SCRIPTS / "foundation"
    link = Path(os.environ.get("XDG_BIN_HOME") or Path.home() / ".local" / "bin") / "foundation"
    is_ours = link.is_symlink() and Path(os.readlink(link)) == program
    if os.path.lexists(link) and not is_ours:
        sys.exit(f"{link} is there already, and `make install` did not put it there. Move it away, and run make again.")
    extras = ",".join(os.environ.get("EXTRAS", "").replace(",", " ").split())
    build(environment, f"{CHECKOUT}[{extras}]" if extras else str(CHECKOUT))
    if not is_ours:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(program)
    print(f"The command is {link}.", flush=True)
    if command == "install" and is_ours and set(arguments) <= {"--yes"} and _succeeds(link, "status"):
        print("The program is up to date with this checkout. `foundation update` brings your root up to it.")
        return 0
    status = subprocess.run([link, command, *arguments], check=False).returncode
    if shutil.which("foundation") != str(link):
        print(
            f'Your PATH does not lead to it yet. Add this to your shell\'s profile: export PATH="{link.parent}:$PATH"'
        )
    return status


if __name__ == "__main__":
    if sys.argv[1:2] in (["install"], ["restore"]):
        sys.exit(install(sys.argv[1], sys.argv[2:]))
    build(CHECKOUT / ".venv", "--editable", f"{CHECKOUT}[dev]")

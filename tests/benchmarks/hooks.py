"""Times both hooks beside a bare Python, with 50 projects and 200 skills, in a throwaway home."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measuring import PYTHON, time_process

ROUNDS = 60
SCRIPT = 'cd src && npm test 2>&1 | tail -20 && git commit -am "$(date)"; mkdir -p build'


def build(home, env):
    def foundation(*words):
        subprocess.run([PYTHON, "-P", "-m", "foundation", *words, "--yes"], env=env, check=True, capture_output=True)

    foundation("install", "--no-hosts")
    foundation("profile", "add", "work", "--provider", "github", "--account", "octo")
    control = home / "Agent/GLOBAL"
    for number in range(200):
        (folder := control / f".agents/skills/skill-{number}").mkdir()
        (folder / "SKILL.md").write_text(f"---\nname: skill-{number}\ndescription: {'Does one job well. ' * 10}\n---\n")
    for number in range(50):
        (home / f"code/{number}").mkdir(parents=True)
        (control / f"projects/p{number}.yaml").write_text(f"links: [~/code/{number}]\nroutes: {{github: work}}\n")
    foundation("doctor", "--fix")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        env = {"HOME": str(home), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        build(home, env)
        hook = [PYTHON, "-P", "-m", "foundation", "hook"]
        options = ["--host", "claude", "--root", str(home / "Agent")]
        call = {"cwd": str(home / "code/49"), "tool_name": "Bash", "session_id": "one"}
        # As in the host, the start hook has given this session's shell its launchers.
        env["CLAUDE_ENV_FILE"] = str(home / "session.env")
        time_process([*hook, "start", *options], env, json.dumps(call))
        cases = {
            "python -c pass": ([PYTHON, "-c", "pass"], {}, ""),
            "hook tool, allowed": ([*hook, "tool", *options], call | {"tool_input": {"command": SCRIPT}}, ""),
            "hook tool, denied": (
                [*hook, "tool", *options],
                call | {"tool_input": {"command": f"{SCRIPT}; cat ~/.ssh/id_rsa"}},
                "would print the secrets",
            ),
            "hook start": ([*hook, "start", *options], call, "Project p49"),
        }
        times = {name: [] for name in cases}
        for _ in range(ROUNDS + 1):
            for name, (argv, message, expected) in cases.items():
                started = time.perf_counter()
                out = subprocess.run(
                    argv, input=json.dumps(message), env=env, capture_output=True, text=True, check=True
                ).stdout
                times[name].append(time.perf_counter() - started)
                assert expected in out if expected else not out, out
    bare = statistics.median(times["python -c pass"][1:])
    for name, (first, *rest) in times.items():
        median = statistics.median(rest)
        print(f"{name:<20} {median * 1000:6.1f} ms  {median / bare:4.1f} x   (first call: {first * 1000:.0f} ms)")


if __name__ == "__main__":
    main()

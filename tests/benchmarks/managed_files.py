"""Times `doctor` and an update with nothing to do beside `chezmoi status`, on the same files."""

import random
import shutil
import sys

from foundation.workspace.bundle import Bundle
from tests.benchmarks.measuring import FOUNDATION, report, throwaway_home

ROUNDS = 7
FILES_IN_A_SKILL = 50
WORDS = [
    "the",
    "key",
    "token",
    "https://example.test/page",
    "agent",
    "reads",
    "a",
    "rule",
    "before",
    "each",
    "change",
    "and",
    "then",
    "checks",
    "it",
]


def build(home, count):
    """A source of `count` files of 4 kB, as skills. chezmoi manages the same files."""
    source, chance = home.path / "source", random.Random(count)
    for name in ("GLOBAL", "skills"):
        shutil.copytree(Bundle().path / name, source / name)
    for number in range(count):
        skill = f"skill-{number // FILES_IN_A_SKILL}"
        text = "".join(" ".join(chance.choices(WORDS, k=10)) + "\n" for _ in range(60))
        name = f"references/{number}.md" if number % FILES_IN_A_SKILL else "SKILL.md"
        (file := source / "skills" / skill / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"---\nname: {skill}\ndescription: Does one job.\n---\n{text}")
    (home.path / "target").mkdir()
    return source


def measure(count):
    with throwaway_home() as home:
        source = build(home, count)
        chezmoi = ("chezmoi", "--source", source / "skills", "--destination", home.path / "target")
        home.run(*chezmoi, "apply")
        home.foundation("install", "--host", "claude", "--host", "codex", "--yes")
        once = {
            "update that writes them all": home.foundation("update", "--from", source, "--yes"),
            "doctor, the first time": home.foundation("doctor"),
        }
        commands = {
            "chezmoi status": (*chezmoi, "status"),
            "doctor": (*FOUNDATION, "doctor"),
            "update with nothing to do": (*FOUNDATION, "update", "--from", source),
        }
        costs = home.compare(commands, ROUNDS)
        assert costs["chezmoi status"].out == ""
        assert "all is well" in costs["doctor"].out
        assert "Nothing to do" in costs["update with nothing to do"].out
        print(f"{count:,} managed files")
        report(costs | once, "chezmoi status")


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (1_000, 10_000)):
        measure(count)

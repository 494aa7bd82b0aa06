"""Times start-up, `status`, `install` and a dry-run update beside chezmoi, rulesync and copier, on the same skills."""

import contextlib
import shutil
import statistics
import sys
from pathlib import Path

import foundation
from foundation.workspace.bundle import Bundle
from tests.benchmarks.measuring import FOUNDATION, PYTHON, TOOLS, Cost, report, throwaway_home

ROUNDS = 3
SKILLS, FILES, PROJECTS = 20, 5, 4  # The usual size.
PEERS = TOOLS.with_name("peers")
RULESYNC = (PEERS / "bin/node", PEERS / "rulesync/node_modules/.bin/rulesync")
COPIER = PEERS / "copier/bin/copier"
GIT = ("git", "-c", "user.name=B", "-c", "user.email=b@example.test")


def write_skills(folder, count, ending=""):
    for number in range(count):
        (skill := folder / f"skill-{number}").mkdir(parents=True, exist_ok=True)
        text = "The agent reads a rule before each change, and then checks it.\n" * 60 + ending * (number % 10 == 0)
        (skill / "SKILL.md").write_text(f"---\nname: {skill.name}\ndescription: Does one job.\n---\n{text}")
        for other in range(1, FILES):
            (skill / f"notes-{other}.md").write_text(f"{number} {other} {text}")


class Tool:
    """`source` holds the skills. Each tool puts them where Claude Code and Codex find them."""

    def __init__(self, home, source):
        self.home, self.source = home, source

    def publish(self, count, ending=""):
        for place in self.places:
            write_skills(self.source / place, count, ending)

    def settle_in(self, scale):
        pass


class Foundation(Tool):
    places = ("skills",)
    version = (*FOUNDATION, "--version")
    install = (*FOUNDATION, "install", "--host", "claude", "--host", "codex", "--yes")
    status = (*FOUNDATION, "status")
    update = (*FOUNDATION, "update", "--dry-run", "--diff")  # It prints each changed line, as `chezmoi diff` does.

    def publish(self, count, ending=""):
        """A copy of the package whose bundled skills are these."""
        if not self.source.exists():
            shutil.copytree(Path(foundation.__file__).parent, self.source / "foundation")
            for name in ("GLOBAL", "templates"):
                shutil.copytree(Bundle().path / name, self.source / name)
        self.home.env["PYTHONPATH"] = str(self.source)
        super().publish(count, ending)

    def settle_in(self, scale):
        for number in range(PROJECTS * scale):
            self.home.foundation("project", "add", f"p{number}", "--yes")


class Chezmoi(Tool):
    places = ("dot_claude/skills", "dot_agents/skills")

    def __init__(self, home, source):
        super().__init__(home, source)
        own = (PEERS / "bin/chezmoi", "--source", source)
        self.version, self.install, self.status, self.update = (
            (*own, word) for word in ("--version", "apply", "status", "diff")
        )


class Rulesync(Tool):
    places = ("skills",)

    def __init__(self, home, source):
        super().__init__(home, source)
        self.install = (*RULESYNC, "generate", "-t", "claudecode,codexcli", "-f", "skills", "--input-roots", source)
        self.version, self.status, self.update = (
            (*RULESYNC, "--version"),
            (*self.install, "--check"),
            (*self.install, "--dry-run"),
        )


class Copier(Tool):
    places = (".claude/skills", ".agents/skills")
    version, status, update = (
        (COPIER, "--version"),
        (COPIER, "check-update"),
        (COPIER, "update", "--pretend", "--defaults"),
    )

    def __init__(self, home, source):
        super().__init__(home, source)
        self.install = (COPIER, "copy", "--defaults", source, ".")

    def publish(self, count, ending=""):
        super().publish(count, ending)
        (self.source / "{{_copier_conf.answers_file}}.jinja").write_text("{{ _copier_answers | to_nice_yaml }}")
        self._commit(self.source)
        self.home.run(*GIT, "tag", "v2" if ending else "v1", cwd=self.source)

    def settle_in(self, scale):
        (self.home.path / ".gitignore").write_text("/.cache\n")
        self._commit(self.home.path)

    def _commit(self, folder):
        for words in (("init",), ("add", "."), ("commit", "-m", "Skills")):
            self.home.run(*GIT, *words, cwd=folder)


def median(costs):
    return Cost(statistics.median(one.seconds for one in costs), max(one.megabytes for one in costs), "")


def measure(scale, homes, sources):
    tools = {kind.__name__.lower(): kind(home, sources / kind.__name__) for kind, home in homes.items()}
    costs = {job: {} for job in ("version", "install", "status", "update")}

    def take_turns(job, before=lambda tool: None):
        for _ in range(ROUNDS + 1):  # The first fills the caches.
            bare = [tools["chezmoi"].home.run(PYTHON, "-c", "pass") for _ in range(5)]
            costs[job].setdefault("python -c pass", []).append(median(bare))
            for name, tool in tools.items():
                before(tool)
                costs[job].setdefault(name, []).append(tool.home.run(*getattr(tool, job)))
        print(f"{job}, at {scale} times the usual size")
        report({name: median(runs[1:]) for name, runs in costs[job].items()}, "python -c pass")

    def empty(tool):
        shutil.rmtree(tool.home.path)
        tool.home.path.mkdir()

    for tool in tools.values():
        tool.publish(SKILLS * scale)
    take_turns("version")
    take_turns("install", empty)
    for tool in tools.values():
        assert len(list(tool.home.path.glob(".claude/skills/*/SKILL.md"))) == SKILLS * scale, tool
        tool.settle_in(scale)
    take_turns("status")
    for tool in tools.values():
        tool.publish(SKILLS * scale, "One more line.\n")
    take_turns("update")
    assert "+One more line." in costs["update"]["foundation"][-1].out


if __name__ == "__main__":
    for scale in map(int, sys.argv[1:] or (1, 10)):
        with contextlib.ExitStack() as stack:
            homes = {kind: stack.enter_context(throwaway_home()) for kind in (Foundation, Chezmoi, Rulesync, Copier)}
            measure(scale, homes, stack.enter_context(throwaway_home()).path)

"""A task, as its worker has it."""

from pathlib import Path


class Worker:
    def __init__(self, user, name, *options, under=None, **how):
        how |= under.how if under else {}
        self.user, self.name = user, name
        self.data = user.ok("task", "assign", name, "--goal", f"GOAL-OF-{name}", *options, "--yes", **how)["data"]
        self.folder = Path(self.data["folder"])
        self.env = {"FOUNDATION_TASK": self.data["token"]}
        self.how = {"cwd": self.folder, "env": self.env}

    def run(self, *words, **how):
        return self.user.run(*words, **self.how | how)

    def write(self, name, content):
        return self.user.write(self.folder / name, content)

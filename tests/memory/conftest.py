import json
import subprocess

import pytest

from tests.support.user import AGENT


class Memory:
    """`foundation memory`, in the user's folder."""

    def __init__(self, user):
        self.user = user
        self.folder = user.root / "memory"

    def add(self, text, *options, **how):
        return self.user.ok("memory", "add", *options, "--", text, **how)["data"]["id"]

    def found(self, query, *options, **how):
        return [hit["text"] for hit in self.user.ok("memory", "search", *options, "--", query, **how)["data"]]

    def load(self, entries, *options):
        lines = [json.dumps(entry if isinstance(entry, dict) else {"text": entry}) + "\n" for entry in entries]
        file = self.user.write(self.user.home / "entries.jsonl", "".join(lines))
        reply = self.user.ok("memory", "import", file, *options)
        file.unlink()
        return reply["data"]

    def context(self, *options, **how):
        return self.user.ok("context", *options, **how)["data"]["text"]

    def hook(self, host="claude"):
        process = self.user.start("hook", "start", "--host", host, stdin=subprocess.PIPE)
        return self.user.finish(process, json.dumps({"cwd": str(self.user.folder)})).out

    def as_agent(self, *words, **how):
        return self.user.run("memory", *words, env=AGENT, **how)

    def settings(self, **memory):
        file = self.user.control / "foundation.yaml"
        file.write_text(f"{file.read_text()}memory: {json.dumps(memory)}\n")


@pytest.fixture
def memory(user):
    return Memory(user)

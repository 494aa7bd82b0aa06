"""Times a keyword search and an add, each as a new process, beside a bare Python, as memory grows."""

import itertools
import json
import random
import sys

from tests.benchmarks.measuring import FOUNDATION, PYTHON, report, throwaway_home

ROUNDS = 9
VOCABULARY = 30_000


def word(rank):
    return "".join(
        ("ba", "ko", "mi", "tu", "re", "sa", "no", "vi", "da", "lo")[int(digit)] for digit in str(rank + 100)
    )


def write_entries(file, count):
    """Words by Zipf's law. Half the entries are turns, in threads of 50; the other half are all in today's log."""
    chance, words = random.Random(count), [word(rank) for rank in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / (rank + 10) for rank in range(VOCABULARY)))
    with file.open("w") as stream:
        for number in range(count):
            entry = {"text": " ".join(chance.choices(words, cum_weights=weights, k=20))}
            print(json.dumps(entry | ({"thread": f"t{number // 100}"} if number % 2 else {})), file=stream)


class Fresh:
    """A command line whose text is new each time, as a duplicate would only be folded."""

    def __init__(self):
        self.numbers = itertools.count()

    def __iter__(self):
        return iter((*FOUNDATION, "memory", "add", f"A new entry, number {next(self.numbers)}"))


def measure(count):
    with throwaway_home() as home:
        home.foundation("install", "--no-hosts", "--yes")
        write_entries(home.path / "entries.jsonl", count)
        once = {"import": home.foundation("memory", "import", "entries.jsonl")}
        search = (*FOUNDATION, "memory", "search", "--keywords", "--json")
        commands = {
            "python -c pass": (PYTHON, "-c", "pass"),
            "search, two words": (*search, f"{word(300)} {word(2000)}"),
            "search, a question of common words": (*search, " ".join(map(word, (0, 3, 20, 90, 400, 1500)))),
            "add": Fresh(),
            "hook start": (*FOUNDATION, "hook", "start", "--host", "claude"),
        }
        costs = home.compare(commands, ROUNDS)
        hits = json.loads(costs["search, two words"].out)["data"]
        assert any(word(300) in hit["text"] for hit in hits)
        assert "Remembered" in costs["add"].out
        once["forget"] = home.foundation("memory", "forget", hits[0]["id"], "--yes")
        print(f"{count:,} entries")
        report(costs | once, "python -c pass")


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (1_000, 100_000)):
        measure(count)

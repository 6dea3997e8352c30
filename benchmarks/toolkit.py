"""How fast shrinking and search are, in processor time. Usage: python benchmarks/toolkit.py [shrink|hostile|search]"""

import random
import statistics
import sys
from itertools import accumulate
from pathlib import Path

from timing import seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ctxfold.entries import Entry
from ctxfold.messages import Message
from ctxfold.search import HistoryIndex
from ctxfold.shrink import shrink
from tests.shrink.samples import HAN, KINDS

BUDGET = 500
QUERY = "Why did the golden lantern fail on request 4711? 学生的工作"
PASSAGES = 100_000
MB = 1_000_000

HOSTILE = {
    "one line of words": lambda: "word " * 2 * MB,
    "one line of letters": lambda: "x" * 10 * MB,
    "spaces": lambda: " " * MB + "x",
    "empty lines": lambda: "\n" * 10 * MB,
    "tiny lines": lambda: "1\n" * MB,
    "full stops": lambda: ". " * MB,
    "open brackets": lambda: "[" * MB,
    "numbers in JSON": lambda: str(list(range(MB))),
    "open tags": lambda: "<html>" + "<div>x" * (MB // 2),
    "unmatched tags": lambda: "<html>" + "<div>x</b>" * (MB // 4),
    "backslashes": lambda: "text='" + "\\" * 2 * MB + "'",
}


def speed(text, repeats=1):
    taken = statistics.median(seconds(shrink, text, BUDGET, QUERY) for _ in range(repeats))
    return len(text.encode()) / MB / taken


def shrinking():
    sizes = {"50 KB": MB // 20, "1 MB": MB, "50 MB": 50 * MB}
    print(f"shrink to {BUDGET} tokens, MB/s".ljust(28), *(f"{name:>8}" for name in sizes))
    for kind in KINDS:
        unit = len(kind(random.Random(0), 2_000).encode()) / 2_000
        texts = (kind(random.Random(1), int(size / unit)) for size in sizes.values())
        print(f"{kind.__name__:28}", *(f"{speed(text, 5 if len(text) < 2 * MB else 1):8.1f}" for text in texts))


def hostile():
    shrink("Load the tokenizer. " * 500, BUDGET)
    for name, make in HOSTILE.items():
        print(f"{name:28} {speed(make()):8.1f} MB/s")


def searching():
    rng = random.Random(0)
    english = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(3, 9))) for _ in range(50_000)]
    characters = [*HAN, *map(chr, range(0x4E00, 0x4E00 + 3_000))]
    for name, vocabulary, joint in (("English", english, " "), ("Chinese", characters, "")):
        zipf = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
        texts = [joint.join(rng.choices(vocabulary, cum_weights=zipf, k=60)) for _ in range(PASSAGES)]
        queries = [joint.join(rng.choices(vocabulary, cum_weights=zipf, k=8)) for _ in range(200)]
        history = [Entry(Message.of_text("tool", text), 0, n, str(n), b"%d" % n) for n, text in enumerate(texts)]
        index = HistoryIndex()
        first = seconds(index.search, history, "")
        times = sorted(1000 * seconds(index.search, history, query) for query in queries)
        print(f"search {PASSAGES:,} {name} passages: median {times[100]:.1f} ms, p95 {times[190]:.1f} ms,", end=" ")
        print(f"indexed in {first:.1f} s")


if __name__ == "__main__":
    parts = {"shrink": shrinking, "hostile": hostile, "search": searching}
    for part in sys.argv[1:] or parts:
        parts[part]()

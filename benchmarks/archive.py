"""Time the archive: python benchmarks/archive.py [postgresql://URL]. It writes under its own owner, then forgets it."""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from ctxfold.archive import Head, Link, Record, Scope, encode, open_archive

OWNER = "ctxfold-benchmark"
STEPS, FOLD = 20_000, 40


def timed(label, action, repeats=1):
    cpu, wall = [], []
    for index in range(repeats):
        started = time.process_time(), time.perf_counter()
        action(index)
        cpu.append(time.process_time() - started[0])
        wall.append(time.perf_counter() - started[1])
    print(f"{label:<44}{statistics.median(cpu) * 1e3:>10.3f} ms CPU{statistics.median(wall) * 1e3:>10.3f} ms wall")


def measure(archive):
    rng, scope = random.Random(0), Scope(OWNER, "")
    keys = [rng.randbytes(16) for _ in range(STEPS)]
    links = [
        Link(key, parent, encode({"role": "tool", "content": rng.randbytes(400).hex() + "中文" * 100}))
        for key, parent in zip(keys, [b"", *keys], strict=False)
    ]

    def fold(index):
        new = links[index * FOLD : (index + 1) * FOLD]
        head = Head(scope, new[-1].key, (index + 1) * FOLD, "chat", (b'"rules"',))
        archive.commit(scope, new, head, [Record(head.tip, "view", bytes(20_000), head.tip)])

    timed(f"commit {FOLD} messages of 1.4 KB and a view", fold, STEPS // FOLD)
    timed("records, 3 nodes", lambda index: archive.records(scope, keys[index : index + 3]), 1000)
    timed("records, 500 nodes", lambda index: archive.records(scope, keys[index : index + 500]), 50)
    timed(f"history, {STEPS:,} messages", lambda _: archive.history(archive.heads(OWNER)[0]))
    timed("forget a conversation beside that one", lambda _: archive.forget(OWNER, "other"))
    timed("forget the owner", lambda _: archive.forget(OWNER))


if __name__ == "__main__":
    timed('open ":memory:"', lambda _: open_archive(":memory:"), 1000)
    with tempfile.TemporaryDirectory() as folder:
        for store in sys.argv[1:] or [":memory:", Path(folder, "store.db")]:
            with open_archive(store) as archive:
                print(archive.name)
                measure(archive)

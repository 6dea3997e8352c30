"""Shrink random and damaged texts until the time is up. Usage: python tests/fuzz/shrinkers.py SECONDS [FIRST_SEED]"""

import random
import sys
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.shrink.properties import check

SLOW = 2.0  # seconds of processor time, for inputs that take milliseconds


def main(seconds=60, first=None):
    first = seed = random.randrange(10**9) if first is None else first
    deadline, findings = time.monotonic() + seconds, 0
    while time.monotonic() < deadline and findings < 5:
        started = time.process_time()
        try:
            check(seed)
            assert time.process_time() - started < SLOW, "too slow"
        except Exception:
            findings += 1
            print(f"Seed {seed}:", traceback.format_exc(limit=-2))
        seed += 1
    print(f"{seed - first:,} cases from seed {first}, {findings} findings")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

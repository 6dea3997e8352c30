"""Replay damaged logs until the time is up. Usage: python tests/fuzz/transcripts.py SECONDS [FIRST_SEED]"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.replay.damage import check


def main(seconds=60, first=0):
    seed, replayed, deadline = first, 0, time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        try:
            while time.monotonic() < deadline:
                replayed += check(seed, Path(folder))
                seed += 1
        finally:
            print(f"Stopped at seed {seed}: {replayed:,} logs were replayed, and {seed - first - replayed:,} refused.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

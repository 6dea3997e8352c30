"""How far `count_tokens` is from what providers reported: python benchmarks/accuracy.py REQUESTS.jsonl..."""

import sys
from pathlib import Path

import numpy as np
from timing import header, row

from ctxfold import count_tokens
from ctxfold.replay.records import read_records

if __name__ == "__main__":
    header("File", "Requests", "Median error", "90th percentile")
    for path in map(Path, sys.argv[1:]):
        calls = read_records(path).values
        errors = [abs(count_tokens(call["request"], call["model"]) / call["input_tokens"] - 1) for call in calls]
        row(path.stem, len(errors), *map("{:.1%}".format, np.percentile(errors, [50, 90])))

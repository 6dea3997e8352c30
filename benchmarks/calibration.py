"""How well `observe` predicts the provider's count of the next request.

    python benchmarks/calibration.py RUNS.jsonl

Each line is a run: {"model": ..., "messages": [...], "prompt_tokens": [[messages sent, tokens reported], ...]}.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from ctxfold import formats
from ctxfold.replay.records import read_records
from ctxfold.tokens import counter_for
from ctxfold.tokens.calibration import Calibration


def steps(run, model):
    """For each request but the first: our count, the estimate, the provider's count, and whether it was safe."""
    counter, chat = counter_for(model), formats.named("chat")
    sizes = (counter.message(chat.read(message)) for message in run["messages"])
    counts = list(itertools.accumulate(sizes, initial=counter.tools(chat.unpack({"messages": []}))))
    calibration = Calibration.start(counter)
    for sent, reported in run["prompt_tokens"]:
        if calibration.counted:
            # With a budget just below the provider's count, the request must not pass for one that fits.
            is_safe = counts[sent] > calibration.allowance(reported - 1)
            yield counts[sent], calibration.estimate(counts[sent]), reported, is_safe
        calibration = calibration.observed(counts[sent], reported)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs")
    runs = read_records(Path(parser.parse_args().runs)).values
    print(f"{'counted as':<16}{'requests':>9}{'unobserved':>12}{'observed':>10}{'too low, p99':>14}{'unsafe':>8}")
    for model in (None, "unknown-model"):
        rows = [step for run in runs for step in steps(run, model or run["model"])]
        counted, estimated, reported, is_safe = np.array(rows).T
        before, after = (np.median(abs(ours / reported - 1)) for ours in (counted, estimated))
        too_low = np.percentile(1 - estimated / reported, 99)
        unsafe = len(rows) - is_safe.sum()
        print(f"{model or 'its own model':<16}{len(rows):>9,}{before:>12.2%}{after:>10.2%}{too_low:>14.2%}{unsafe:>8}")


if __name__ == "__main__":
    main()

"""The time that ctxfold and its peers take: python benchmarks/compare.py TRANSCRIPT... [--budget N]"""

import argparse
import json
import statistics
import subprocess
import sys
from importlib.metadata import version
from itertools import pairwise

import peers
from generated import tool_loop
from peers.base import MODEL
from timing import apart, header, row

from ctxfold import CtxfoldError, count_tokens, formats
from ctxfold.replay import transcripts
from ctxfold.replay.recording import Recording

LONG, STEPS = 2_000, 10
AMPLE, LARGE = 1_000_000, 100_000
GREETING = [{"role": "user", "content": "Hello."}]
FIRST_USE = {
    "`import ctxfold`": "import ctxfold",
    "`from ctxfold import Context`": "from ctxfold import Context",
    "The same, and a first `fit`": f"from ctxfold import Context; Context({MODEL!r}, 99).fit({GREETING})",
    "`from langchain_core.messages import trim_messages`": "from langchain_core.messages import trim_messages",
    "`from pydantic_ai_harness import TieredCompaction`": "from pydantic_ai_harness import TieredCompaction",
}


def warmed(name):
    """A manager whose imports and vocabulary are loaded."""
    manager, run = getattr(peers, name), list(tool_loop(40, seed=99))
    fit = manager(4_000)
    for end in range(2, len(run), 2):
        fit(run[:end])
    return manager


def as_chat(transcript):
    """The run's messages in Chat's format, and how many of them each call had."""
    run = Recording(transcript.body)
    ends = [call.end for call in run.calls]
    if run.format.name == "chat":
        return run.messages, ends
    messages, new_ends = [{"role": "system", "content": part.text} for part in run.request.system], []
    for start, end in pairwise([0, *ends, None]):
        messages += formats.convert([piece.message for piece in run.pieces[start:end]], "chat")["messages"]
        new_ends.append(len(messages))
    return messages, new_ends[:-1]


def replayed(name, runs, budget):
    manager, seconds = warmed(name), []
    for messages, ends in runs:
        fit = manager(budget)
        for end in ends:
            fit(messages[:end])
        seconds += fit.seconds
    release = version(manager.package) if manager.package else ""
    return manager.title, release, statistics.mean(seconds), statistics.median(seconds), max(seconds)


def long_history(name, budget):
    """The first call on a long history, and the median of the steps after it."""
    fit, run = warmed(name)(budget), list(tool_loop(LONG + 2 * STEPS))
    for end in range(LONG, len(run) + 1, 2):
        fit(run[:end])
    return fit.title, fit.seconds[0], statistics.median(fit.seconds[1:])


def first_use(statement):
    program = f"import time; started = time.process_time(); {statement}; print(time.process_time() - started)"
    return statistics.median(json.loads(subprocess.check_output([sys.executable, "-c", program])) for _ in range(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", nargs="*", help="files that `ctxfold replay` reads")
    parser.add_argument("--budget", type=int, default=16_000)
    parser.add_argument("--only", nargs="+", choices=peers.HOMES, default=list(peers.HOMES))
    parser.add_argument("--every", type=int, default=1, help="take every nth run")
    parser.add_argument("--long", action="store_true", help="also time a long generated history, and imports")
    options = parser.parse_args()
    runs = [
        as_chat(run)
        for run in [run for path in options.transcripts for run in transcripts.read(path)][:: options.every]
    ]
    if calls := sum(len(ends) for _, ends in runs):
        print(f"{len(runs)} runs, {calls:,} calls, a budget of {options.budget:,} tokens. Times are CPU per call.")
        header("Manager", "Version", "Mean", "Median", "Slowest")
        for name in options.only:
            row(*apart(replayed, name, runs, options.budget))
    if options.long or not calls:
        print(f"\n{LONG:,} generated messages, {count_tokens(list(tool_loop(LONG))):,} tokens. Times are CPU.")
        header("Manager", "All fit: cold call", "All fit: each step", f"Cold call, down to {LARGE:,} tokens")
        for name in options.only:
            title, cold, step = apart(long_history, name, AMPLE)
            row(title, cold, step, apart(long_history, name, LARGE)[1])
        header("In a new process", "CPU")
        for title, statement in FIRST_USE.items():
            row(title, first_use(statement))


if __name__ == "__main__":
    try:
        main()
    except CtxfoldError as error:
        sys.exit(str(error))

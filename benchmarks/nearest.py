"""ctxfold beside its nearest peer, CliffCompaction: python benchmarks/nearest.py TRANSCRIPT... [--only PART...]"""

import argparse
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import peers
import servers
import speed
from compare import as_chat, warmed
from generated import tool_loop
from timing import header, row

from ctxfold import formats
from ctxfold.replay import transcripts
from ctxfold.replay.recording import Recording

THINKING = 0.03  # seconds that the model takes, which are not counted. A real one takes a hundred times as long.
CROWD, CROWD_MESSAGES, CROWD_BUDGET = 1_000, 100, 16_000
CONTENDERS = {"ctxfold": servers.ctxfold, "cliff": servers.cliff}


def compared(title, ours, theirs):
    row(title, ours, theirs, f"{ours / theirs:.2f}")


def library(runs, options):
    managers, seconds = [warmed(name) for name in CONTENDERS], ([], [])
    for messages, ends in map(as_chat, runs):
        for manager, times in zip(managers, seconds, strict=True):
            fit = manager(options.budget)
            for end in ends:
                fit(messages[:end])
            times += fit.seconds
    compared("The library's CPU a call, folds included", *map(statistics.mean, seconds))
    compared("The same: median", *map(statistics.median, seconds))


def requests_of(run):
    recording = Recording(run.body)
    api = recording.format.name
    if api not in servers.APIS:
        recording, api = Recording({"messages": as_chat(run)[0]}), "chat"
    path, model = servers.APIS[api]
    for call in recording.calls:
        yield path, json.dumps({"model": model, **recording.body_at(call.end)}, ensure_ascii=False).encode()


def proxy(runs, options):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        url, _ = direct = stack.enter_context(servers.upstream(THINKING))
        started = {name: stack.enter_context(start(url, options.budget, folder)) for name, start in CONTENDERS.items()}
        started["direct"] = direct
        warm_up = list(tool_loop(options.budget // 200, seed=99))
        servers.in_turn(started, [(path, servers.body_of(api, warm_up)) for api, (path, _) in servers.APIS.items()])
        added, cpu = zip(*servers.in_turn(started, (r for run in runs for r in requests_of(run))).values(), strict=True)
    compared(f"Time that the proxy adds, over {len(added[0]):,} calls: median", *map(statistics.median, added))
    compared("The same: 99th percentile", *(statistics.quantiles(times, n=100)[98] for times in added))
    compared("The proxy's CPU a call", *map(statistics.mean, cpu))


def steps(runs, options):
    """The best and the worst of every format, as dicts and as SDK objects. The peer takes only dicts."""
    ways = [(api, style) for api in speed.MODELS for style in ("dicts", "objects")]
    times = sorted(zip(speed.steps_in_turn(ways), ways, strict=True))
    fit, run = peers.cliff(speed.BUDGET), list(tool_loop(speed.LARGE + 20))
    for end in range(speed.LARGE, len(run), 2):
        fit(run[:end])
    for title, (seconds, (api, style)) in (("best", times[0]), ("worst", times[-1])):
        way = f"{formats.named(api).title}, {style}"
        compared(f"A step at {speed.LARGE:,} messages: {title} ({way})", seconds, statistics.median(fit.seconds))


def rush(url, bodies):
    """How many went out unfolded, and the seconds until the last had its reply."""

    def is_unfolded(body):
        with closing(servers.connect(url)) as connection:
            response, _ = servers.post(connection, servers.APIS["chat"][0], body)
        return int(response.getheader("x-received")) >= len(body)

    with ThreadPoolExecutor(len(bodies)) as pool:
        started = time.perf_counter()
        return sum(pool.map(is_unfolded, bodies)), time.perf_counter() - started


def crowd(runs, options):
    bodies = [servers.body_of("chat", tool_loop(CROWD_MESSAGES, seed=seed)) for seed in range(options.crowd)]

    def outcome(start, *flags):
        with (
            tempfile.TemporaryDirectory() as folder,
            servers.upstream() as (url, _),
            start(url, CROWD_BUDGET, folder, *flags) as (address, _),
        ):
            return rush(address, bodies)

    unfolded, seconds = zip(*map(outcome, CONTENDERS.values()), strict=True)
    row(f"{options.crowd:,} new conversations over budget at once: sent unfolded", *unfolded, "")
    compared("The same: until the last reply", *seconds)
    unfolded, with_workers = outcome(servers.ctxfold, "--workers", os.cpu_count())
    compared(f"The same with `--workers {os.cpu_count()}` ({unfolded} unfolded)", with_workers, seconds[1])


def main():
    parts = {part.__name__: part for part in (library, proxy, steps, crowd)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", nargs="+", help="files that `ctxfold replay` reads")
    parser.add_argument("--budget", type=int, default=80_000)
    parser.add_argument("--every", type=int, default=1, help="take every nth run")
    parser.add_argument("--crowd", type=int, default=CROWD, help="conversations at once")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    runs = [run for path in options.transcripts for run in transcripts.read(path)][:: options.every]
    print(f"{len(runs)} runs in {options.budget:,} tokens. Load: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    header("Measure", "ctxfold", "CliffCompaction", "Ratio")
    for name in options.only:
        parts[name](runs, options)


if __name__ == "__main__":
    main()

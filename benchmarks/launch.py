"""What `ctxfold run` adds to a command's start, to its end and to each request: python benchmarks/launch.py"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import servers
from generated import tool_loop
from timing import command_cost, header, row

from ctxfold.archive import open_archive
from ctxfold.messages import Usage
from ctxfold.stats.records import DAY, SCOPE, Call, call_record

STARTS, HISTORY, BUDGET = 9, 200, 32_000
STORED = 0, 3_000, 30_000  # calls of the last 30 days
SESSION = 100  # calls


def launcher(store, *options):
    return [sys.executable, "-m", "ctxfold", "run", "--store", store, *map(str, options), "--"]


def store_with(folder, count):
    def call(number):
        step, session = number % SESSION, str(number // SESSION)
        sizes = {"view": 20_000 + 100 * step, "history": 20_000 + 900 * step, "fixed": 15_000}
        at, usage = time.time() - 29 * DAY * (1 - number / count), Usage(sizes["view"], 19_000, 500, 200)
        names = str(number), at, session, "claude", session, "claude-opus-5", f"Task {session}"
        return Call(*names, usages=[usage], costs=[0.02], lifetime=300, thread=session, **sizes)

    with open_archive(store := f"{folder}/{count}.db") as archive:
        archive.commit(SCOPE, records=[call_record(call(number)) for number in range(count)])
    return store


def start_and_end(prefix):
    """The seconds until a command's first output, and from there until the shell would have its prompt back."""
    started = time.perf_counter()
    with subprocess.Popen([*prefix, "echo"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        spoke = time.perf_counter()
    return spoke - started, time.perf_counter() - spoke


def commands(folder):
    header("Calls stored", "A later start", "A later end", "`stats`: CPU", "Memory", "`stats --json`: CPU", "Memory")
    for count in STORED:
        store = store_with(folder, count)
        pairs = [(start_and_end(launcher(store)), start_and_end([])) for _ in range(STARTS)]
        later = (statistics.median(ours[at] - bare[at] for ours, bare in pairs) for at in (0, 1))
        stats = "stats", "--store", store
        row(f"{count:,}", *later, *command_cost(*stats), *command_cost(*stats, "--json"))


@contextmanager
def launched(url, store):
    """The private proxy of a command that only says where it is."""
    command = [*launcher(store, "--upstream", url, "--budget", BUDGET), "sh", "-c", "echo $ANTHROPIC_BASE_URL; cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:
        yield process.stdout.readline().strip(), process


def requests(folder):
    messages, path = list(tool_loop(HISTORY)), servers.APIS["anthropic"][0]
    bodies = [(path, servers.body_of("anthropic", messages[:end])) for end in range(2, HISTORY, 2)]
    with (
        servers.upstream(0.03) as direct,
        launched(direct[0], f"{folder}/run.db") as run,
        servers.ctxfold(direct[0], BUDGET, folder) as serve,
    ):
        header("Added to a request", "Median", "Median CPU")
        for name, times in servers.in_turn({"direct": direct, "`run`": run, "`serve`": serve}, bodies).items():
            row(name, *map(statistics.median, times))


if __name__ == "__main__":
    print(f"Clock times, unless they say CPU. Load: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    with tempfile.TemporaryDirectory() as folder:
        commands(folder)
        requests(folder)

"""Processor time, and Markdown tables of it."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

# An installed package has its bytecode, so a child process must not be timed compiling it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def seconds(function, *arguments, **options):
    started = time.process_time()
    function(*arguments, **options)
    return time.process_time() - started


def command_cost(*arguments):
    """The processor time of a `ctxfold` command, and its peak memory as text."""
    command = [sys.executable, "-m", "ctxfold", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert not status, command
    return usage.ru_utime + usage.ru_stime, f"{usage.ru_maxrss // 1024} MB"


def header(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    """A float is a time in seconds."""
    print("|", " | ".join(_duration(cell) if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def _duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 10 else f"{seconds * 1e3:,.{0 if seconds >= 0.01 else 2}f} ms"


def apart(function, *arguments):
    """In a new process, where nothing has seen the text before: tokenizers cache the words that they have met."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()

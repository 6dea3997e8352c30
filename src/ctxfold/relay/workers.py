"""Several proxies behind one socket. Like replicas they share the store, and beside it only their metrics."""

from __future__ import annotations

import json
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from ctxfold.relay.metrics import Counters, Metrics, Tally, log

_PAUSE_SECONDS = 1

Serve = Callable[[int, Metrics], None]  # given a worker's number, from 0


class SharedMetrics(Metrics):
    """Any worker reports the sum of all, those that have died included, so no counter ever falls."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._file = folder / f"{os.getpid()}-{time.time_ns()}.json"

    def add(self, tally: Tally) -> None:
        super().add(tally)
        try:
            (draft := self._file.with_suffix(".tmp")).write_text(json.dumps(self._counters))
            draft.replace(self._file)
        except OSError as error:
            log.warning("Could not share this worker's metrics: %s", error)

    def _counted(self) -> list[Counters]:
        others = set(self._file.parent.glob("*.json")) - {self._file}
        return [self._counters, *(json.loads(file.read_text()) for file in others)]


def supervise(count: int, listener: socket.socket, serve: Serve) -> None:
    """Keep `count` processes serving until SIGTERM or SIGINT, and then wait for their requests in flight."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    running: dict[int, BaseProcess] = {}
    with tempfile.TemporaryDirectory(prefix="ctxfold-") as folder:
        with suppress(KeyboardInterrupt):
            while True:
                for number in set(range(count)) - running.keys():
                    arguments = serve, number, Path(folder), os.getpid()
                    process = multiprocessing.get_context("fork").Process(target=_work, args=arguments, daemon=True)
                    process.start()
                    running[number] = process
                wait([each.sentinel for each in running.values()])
                time.sleep(_PAUSE_SECONDS)
                for number in [number for number, each in running.items() if not each.is_alive()]:
                    log.warning("A worker ended with status %s, and is started again.", running.pop(number).exitcode)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        listener.close()
        for each in running.values():
            each.terminate()
        for each in running.values():
            each.join()


def _work(serve: Serve, number: int, folder: Path, parent: int) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    serve(number, SharedMetrics(folder))


def _end_with(parent: int) -> None:
    """An orphan would keep the port."""
    while os.getppid() == parent:
        time.sleep(_PAUSE_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)

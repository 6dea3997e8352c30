"""The relay's threads, and how long a request waits for one."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

MOST_SECONDS_IN_A_CROWD = 300  # half of the time that the SDKs give a request

_THREADS = 64  # far more than there are cores, because most wait for a store or a summariser
_AT_ONCE, _TURN_SECONDS, _GLANCE_SECONDS = 3, 1.0, 0.02
_BUSY_SHARE = 0.05  # of a core
_T = TypeVar("_T")


class Pool(ThreadPoolExecutor):
    """Only a few jobs compute at once: the event loop must win Python's lock from each, and would starve.

    One that has had its turn no longer counts, so a huge job holds up no small one for long.
    """

    def __init__(self) -> None:
        super().__init__(_THREADS, "ctxfold")
        self._unfinished: set[Future[Any]] = set()
        self._starts: list[float] = []  # of the jobs that are running
        self._queue, self._ended = threading.Lock(), threading.Condition()

    def submit(self, job: Callable[..., _T], /, *arguments: Any, **options: Any) -> Future[_T]:
        future = super().submit(self._in_turn, partial(job, *arguments, **options))
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def waits(self, seconds: float) -> Iterator[float]:
        """One wait of `seconds`, and another after each that went on computing for a crowd of jobs.

        Patience is for a store or a summariser that does not answer. A queue for the processor will clear.
        """
        end = time.monotonic() + MOST_SECONDS_IN_A_CROWD
        while True:
            crowd, used = len(self._unfinished), _used_by_other_threads()
            yield seconds
            is_busy = _used_by_other_threads() - used > _BUSY_SHARE * seconds
            if not (is_busy and max(crowd, len(self._unfinished)) > 1 and time.monotonic() < end):
                raise TimeoutError

    def _in_turn(self, job: Callable[[], _T]) -> _T:
        with self._queue, self._ended:
            while self._is_full():
                used = time.process_time()
                if not self._ended.wait(_GLANCE_SECONDS) and time.process_time() - used < _GLANCE_SECONDS / 4:
                    break  # they are waiting, and not computing
            self._starts.append(start := time.monotonic())
        try:
            return job()
        finally:
            with self._ended:
                self._starts.remove(start)
                self._ended.notify()

    def _is_full(self) -> bool:
        return len(self._starts) >= _AT_ONCE and time.monotonic() - self._starts[-_AT_ONCE] < _TURN_SECONDS


def pool(is_fit: bool) -> Pool:
    """Fits have their own, so that no reply or health check waits behind them."""
    return _pool_of(os.getpid(), is_fit)


@cache
def _pool_of(process: int, is_fit: bool) -> Pool:
    """A fork does not bring the threads along."""
    return Pool()


def _used_by_other_threads() -> float:
    return time.process_time() - time.thread_time()

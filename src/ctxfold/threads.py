"""Running work that blocks, such as a fit, away from the caller's event loop."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future
    from concurrent.futures import Executor

_T = TypeVar("_T")

# An async summariser's client belongs to the loop that it first ran on, so the work must know the caller's.
caller_loop: ContextVar[AbstractEventLoop | None] = ContextVar("caller_loop", default=None)


def run_off_loop(work: Callable[[], _T], executor: Executor | None = None) -> Future[_T]:
    import asyncio

    loop, variables = asyncio.get_running_loop(), copy_context()
    variables.run(caller_loop.set, loop)
    return loop.run_in_executor(executor, variables.run, work)

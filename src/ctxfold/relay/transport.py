"""The relay's two ways to wait.

Its logic is written once, as coroutines. On a `BlockingTransport` they never suspend, so `finish` needs no loop.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import wait
from typing import Any, Protocol, TypeVar

import httpx2

from ctxfold.relay.waiting import pool
from ctxfold.threads import run_off_loop

T = TypeVar("T")
Sign = Callable[[httpx2.Request], Awaitable[None]]


class Transport(Protocol):
    async def send(self, request: httpx2.Request) -> httpx2.Response:
        """Returns once the status is known."""

    def chunks(self, response: httpx2.Response) -> AsyncGenerator[bytes, None]: ...

    async def close(self, response: httpx2.Response) -> None: ...

    async def work(self, job: Callable[[], T], seconds: float, is_fit: bool = False) -> T:
        """Run a job on another thread. Raises `TimeoutError` as `Pool.waits` says, and lets the job go on."""


class AsyncTransport:
    def __init__(self, client: httpx2.AsyncClient, sign: Sign | None = None, **options: Any) -> None:
        self._client, self._sign, self._options = client, sign, options

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        if self._sign:
            await self._sign(request)
        return await self._client.send(request, stream=True, **self._options)

    async def chunks(self, response: httpx2.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_bytes():
            yield chunk

    async def close(self, response: httpx2.Response) -> None:
        await response.aclose()

    async def work(self, job: Callable[[], T], seconds: float, is_fit: bool = False) -> T:
        future, waits = run_off_loop(job, pool(is_fit)), pool(is_fit).waits(seconds)
        try:
            while not future.done():
                await asyncio.wait([future], timeout=next(waits))
            return future.result()
        finally:
            future.cancel()


class BlockingTransport:
    def __init__(self, client: httpx2.Client, sign: Sign | None = None, **options: Any) -> None:
        self._client, self._sign, self._options = client, sign, options

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        if self._sign:
            await self._sign(request)
        return self._client.send(request, stream=True, **self._options)

    async def chunks(self, response: httpx2.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_bytes():
            yield chunk

    async def close(self, response: httpx2.Response) -> None:
        response.close()

    async def work(self, job: Callable[[], T], seconds: float, is_fit: bool = False) -> T:
        future, waits = pool(is_fit).submit(job), pool(is_fit).waits(seconds)
        try:
            while not future.done():
                wait([future], next(waits))
            return future.result()
        finally:
            future.cancel()


def finish(waiting: Awaitable[T]) -> T:
    """The result of something that waits only on a `BlockingTransport`."""
    try:
        next(waiting.__await__())
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("A blocking transport cannot wait for an event loop.")


async def read(transport: Transport, response: httpx2.Response) -> bytes:
    try:
        return b"".join([chunk async for chunk in transport.chunks(response)])
    finally:
        await transport.close(response)

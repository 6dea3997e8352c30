"""An exchange as the response that an SDK would have had from its own HTTP client."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import cast

import httpx2

from ctxfold.relay.exchange import Exchange
from ctxfold.relay.metrics import Tally
from ctxfold.relay.relay import Relay
from ctxfold.relay.responses import Head, Output
from ctxfold.relay.routes import Route
from ctxfold.relay.sessions import OWNER_HEADER
from ctxfold.relay.transport import Transport, finish


async def relayed_response(
    relay: Relay, transport: Transport, route: Route, request: httpx2.Request
) -> httpx2.Response:
    tally = Tally("POST", request.url.path, owner=request.headers.get(OWNER_HEADER, relay.context.scope.owner))
    output = Exchange(relay, transport, route, request, tally).run()
    head = cast(Head, await anext(output))
    response = httpx2.Response(head.status, headers=head.headers, stream=_Body(output), request=request)
    response.elapsed = timedelta(seconds=time.monotonic() - tally.started)
    return response


class _Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, output: Output) -> None:
        self._output = output

    def __iter__(self) -> Iterator[bytes]:
        with suppress(StopAsyncIteration):
            while True:
                yield cast(bytes, finish(anext(self._output)))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return cast(AsyncIterator[bytes], self._output)

    def close(self) -> None:
        finish(self._output.aclose())

    async def aclose(self) -> None:
        await self._output.aclose()

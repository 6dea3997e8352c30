"""The relay inside an SDK's client, in the place of its HTTP client."""

from __future__ import annotations

import copy
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any, Unpack, cast

import httpx2

from ctxfold.context import Context
from ctxfold.errors import CtxfoldError
from ctxfold.relay.exchange import Exchange
from ctxfold.relay.metrics import Tally
from ctxfold.relay.relay import Relay
from ctxfold.relay.responses import Head
from ctxfold.relay.routes import Route, route_of
from ctxfold.relay.sessions import OWNER_HEADER
from ctxfold.relay.transport import AsyncTransport, BlockingTransport, Transport, finish
from ctxfold.settings import ContextSettings


def wrap(
    client: Any,
    *,
    recall: bool = True,
    strict: bool = False,
    patience: float | None = None,
    **settings: Unpack[ContextSettings],
) -> Any:
    """A copy of an OpenAI, Anthropic or Google client that folds every request, and answers recalls by itself.

    `settings` are those of `Context`, and the copy has that context as `.context`. The original stays as it was.
    """
    context = Context(**settings)
    relay = Relay(context, recall, strict, patience, context.expect_fit)
    wrapped = _google(client, relay) if hasattr(client, "_api_client") else _openai_or_anthropic(client, relay)
    wrapped.context = context
    return wrapped


def _openai_or_anthropic(client: Any, relay: Relay) -> Any:
    kind = type(client).__name__
    if "Bedrock" in kind or "Vertex" in kind:
        raise CtxfoldError(f"{kind} rewrites or signs its requests, so `wrap` cannot. Use `Context.fit_request`.")
    http = _relayed(getattr(client, "_client", None), client, relay)
    return client.copy(http_client=http)


def _google(client: Any, relay: Relay) -> Any:
    if not hasattr(client, "aio"):
        raise CtxfoldError("Wrap the `genai.Client` itself, and use `.aio` of the result.")
    api, wrapped = copy.copy(client._api_client), copy.copy(client)
    api._httpx_client = _relayed(api._httpx_client, client, relay)
    api._async_httpx_client = _relayed(api._async_httpx_client, client, relay)
    # Named in the options, they are used in place of aiohttp, and left open for the original.
    given = {"httpx_client": api._httpx_client, "httpx_async_client": api._async_httpx_client}
    api._http_options = api._http_options.model_copy(update=given)
    wrapped._api_client, wrapped._models, wrapped._aio = api, type(client.models)(api), type(client.aio)(api)
    return wrapped


def _relayed(http: object, original: object, relay: Relay) -> _Client | _AsyncClient:
    if isinstance(http, httpx2.Client):
        return _Client(http, original, relay)
    if isinstance(http, httpx2.AsyncClient):
        return _AsyncClient(http, original, relay)
    raise CtxfoldError(
        f"`wrap` takes an OpenAI, Anthropic or Google client that runs on httpx2, not {type(original).__name__}."
    )


class _Delegate:
    """The SDK's own HTTP client builds and sends everything, so its proxies, hooks and certificates all still apply."""

    def __init__(self, inner: Any, original: object, relay: Relay) -> None:
        cast(Any, super()).__init__(timeout=inner.timeout, transport=httpx2.BaseTransport(), trust_env=False)
        self._inner, self._relay = inner, relay
        self._original = original  # which closes `inner` once it is collected

    def build_request(self, *arguments: Any, **options: Any) -> Any:
        return self._inner.build_request(*arguments, **options)

    @property
    def is_closed(self) -> bool:
        return bool(self._inner.is_closed)


class _Client(_Delegate, httpx2.Client):
    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        if not (route := route_of(request.method, request.url.raw_path)):
            return cast(httpx2.Response, self._inner.send(request, stream=stream, **options))
        request.read()
        response = finish(_Body(self._relay, BlockingTransport(self._inner, **options), route, request).response())
        if not stream:
            response.read()
        return response

    def close(self) -> None:
        self._inner.close()


class _AsyncClient(_Delegate, httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        if not (route := route_of(request.method, request.url.raw_path)):
            return cast(httpx2.Response, await self._inner.send(request, stream=stream, **options))
        await request.aread()
        response = await _Body(self._relay, AsyncTransport(self._inner, **options), route, request).response()
        if not stream:
            await response.aread()
        return response

    async def aclose(self) -> None:
        await self._inner.aclose()


class _Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, relay: Relay, transport: Transport, route: Route, request: httpx2.Request) -> None:
        self._request = request
        self._tally = Tally(
            "POST", request.url.path, owner=request.headers.get(OWNER_HEADER, relay.context.scope.owner)
        )
        self._output = Exchange(relay, transport, route, request, self._tally).run()

    async def response(self) -> httpx2.Response:
        head = cast(Head, await anext(self._output))
        response = httpx2.Response(head.status, headers=head.headers, stream=self, request=self._request)
        response.elapsed = timedelta(seconds=time.monotonic() - self._tally.started)
        return response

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

"""The relay inside an SDK's client, in the place of its HTTP client."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Unpack, cast

import httpx2

from ctxfold.context import Context
from ctxfold.errors import CtxfoldError
from ctxfold.formats import plain
from ctxfold.relay.relay import Relay
from ctxfold.relay.routes import route_of
from ctxfold.relay.sdk_response import relayed_response
from ctxfold.relay.signing import noting_signatures, unsign
from ctxfold.relay.transport import AsyncTransport, BlockingTransport, finish
from ctxfold.settings import ContextSettings


def wrap(
    client: Any,
    *,
    recall: bool = True,
    strict: bool = False,
    patience: float | None = None,
    **settings: Unpack[ContextSettings],
) -> Any:
    """A copy of an OpenAI, Anthropic, Google or boto3 client that folds every request, and answers recalls by itself.

    `settings` are those of `Context`, and the copy has that context as `.context`. The original stays as it was.
    """
    context = _WrappedContext(**settings)
    relay = Relay(context, recall, strict, patience, context.expect_fit)
    context.drop_texts = relay.drop_texts
    if hasattr(client, "_api_client"):
        wrapped = _google(client, relay)
    elif hasattr(client, "_endpoint") and hasattr(client, "meta"):
        from ctxfold.relay.boto import wrap_boto

        wrapped = wrap_boto(client, relay)
    else:
        wrapped = _openai_or_anthropic(client, relay)
    wrapped.context = context
    return wrapped


class _WrappedContext(Context):
    """The relay reuses the messages that it has parsed, so the program gets copies, and erasing reaches them too."""

    drop_texts: Callable[[], None]

    def fold(self) -> Any:
        return plain(super().fold())

    def refit(self, error: Any) -> Any:
        return plain(super().refit(error))

    def forget(self, owner: str | None = None, conversation: str | None = None) -> None:
        self.drop_texts()
        super().forget(owner, conversation)


def _openai_or_anthropic(client: Any, relay: Relay, **options: Any) -> Any:
    """The copies that it makes of itself, such as by `with_options`, are wrapped too."""
    http = _relayed(options.pop("http_client", None) or getattr(client, "_client", None), client, relay)
    wrapped = type(client).copy(client, http_client=http, **options)
    wrapped._prepare_request = noting_signatures(wrapped._prepare_request, isinstance(http, _AsyncClient))
    wrapped.copy = wrapped.with_options = partial(_openai_or_anthropic, wrapped, relay)
    wrapped.context = relay.context
    return wrapped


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
    if isinstance(http, _Delegate):
        http, original = http.inner, http.original
    if isinstance(http, httpx2.Client):
        return _Client(http, original, relay)
    if isinstance(http, httpx2.AsyncClient):
        return _AsyncClient(http, original, relay)
    raise CtxfoldError(
        f"`wrap` takes a boto3 client, or an OpenAI, Anthropic or Google one on httpx2, not {type(original).__name__}."
    )


class _Delegate:
    """The SDK's own HTTP client builds and sends everything, so its proxies, hooks and certificates all still apply."""

    def __init__(self, inner: Any, original: object, relay: Relay) -> None:
        cast(Any, super()).__init__(timeout=inner.timeout, transport=httpx2.BaseTransport(), trust_env=False)
        self.inner, self._relay = inner, relay
        self.original = original  # which closes `inner` once it is collected

    def build_request(self, *arguments: Any, **options: Any) -> Any:
        return self.inner.build_request(*arguments, **options)

    @property
    def is_closed(self) -> bool:
        return bool(self.inner.is_closed)


class _Client(_Delegate, httpx2.Client):
    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        if not (route := route_of(request.method, request.url.raw_path)):
            return cast(httpx2.Response, self.inner.send(request, stream=stream, **options))
        request.read()
        transport = BlockingTransport(self.inner, unsign(request), **options)
        response = finish(relayed_response(self._relay, transport, route, request))
        if not stream:
            response.read()
        return response

    def close(self) -> None:
        self.inner.close()


class _AsyncClient(_Delegate, httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        if not (route := route_of(request.method, request.url.raw_path)):
            return cast(httpx2.Response, await self.inner.send(request, stream=stream, **options))
        await request.aread()
        transport = AsyncTransport(self.inner, unsign(request), **options)
        response = await relayed_response(self._relay, transport, route, request)
        if not stream:
            await response.aread()
        return response

    async def aclose(self) -> None:
        await self.inner.aclose()

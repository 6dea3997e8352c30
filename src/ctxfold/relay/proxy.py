"""The relay as an ASGI application."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from ctxfold.errors import StoreError
from ctxfold.relay import code_assist, limits
from ctxfold.relay.access import check_local, check_named, owner_of
from ctxfold.relay.exchange import Exchange
from ctxfold.relay.limits import Refusal
from ctxfold.relay.metrics import Tally, log
from ctxfold.relay.relay import Relay
from ctxfold.relay.responses import Head, Output, headers_but
from ctxfold.relay.routes import api_for, route_at_a_proxy
from ctxfold.relay.sessions import OWNER_HEADER
from ctxfold.relay.sse import to_wire
from ctxfold.relay.transport import AsyncTransport
from ctxfold.relay.upstream import below, upstream_url
from ctxfold.relay.waiting import pool

RETENTION_DAYS = 30.0

_TIMEOUT = httpx2.Timeout(3600, connect=10)  # a model can think for long, and a client that tires of it hangs up
_SWEEP_SECONDS = 3600, 86_400  # the least and the most between sweeps, since each may rebuild the file
_IDLE_SECONDS = 4  # many servers close an idle connection after 5, and a request that meets that is not sent again
_READY_SECONDS, _OWNER_SECONDS = 2, 600


class Proxy:
    """`is_local` says that it listens on loopback only, and `has_siblings` that other workers share its port.

    A `retention_days` of 0 keeps everything.
    """

    sole_owner: str | None = None  # of a proxy that serves one person

    def __init__(
        self,
        relay: Relay,
        upstream: str,
        *,
        is_local: bool = True,
        trust_owner: bool = False,
        retention_days: float = RETENTION_DAYS,
        has_siblings: bool = False,
    ) -> None:
        if not self.sole_owner:
            upstream_url(upstream)
        self._relay, self._upstream = relay, upstream
        relay.context.archive.is_proxys = True
        relay.replies_first = not has_siblings and "://" not in relay.context.archive.name
        self._is_local, self._trust_owner, self.retention_days = is_local, trust_owner, retention_days
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))  # they are each client's own
        unlimited = httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=_IDLE_SECONDS)
        self._client = httpx2.AsyncClient(timeout=_TIMEOUT, limits=unlimited, cookies=no_cookies)
        self._transport = AsyncTransport(self._client)
        self._own: dict[tuple[str, str], Callable[[Request], Awaitable[Response]]] = {
            ("GET", "/healthz"): self._health,
            ("GET", "/readyz"): self._readiness,
            ("GET", "/metrics"): self._metrics,
            ("GET", "/ctxfold/owner"): self._export,
            ("DELETE", "/ctxfold/owner"): self._forget,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await Starlette(lifespan=self._running)(scope, receive, send)
            return
        request = Request(scope, receive)
        tally = Tally(request.method, scope["path"])
        try:
            if self._is_local:
                check_local(request)
            tally.owner = self.sole_owner or owner_of(request, self._trust_owner)
            if endpoint := self._own.get((request.method, scope["path"])):
                await (await endpoint(request))(scope, receive, send)
            else:
                await self._forward(request, tally, send)
        except (Refusal, StoreError, TimeoutError) as error:
            tally.status, tally.notices["refused"] = getattr(error, "status", 503), str(error) or "The store is slow."
            self._relay.record(tally)
            await _error(tally, tally.notices["refused"])(scope, receive, send)
        except ClientDisconnect:
            self._relay.record(tally)

    async def _forward(self, request: Request, tally: Tally, send: Send) -> None:
        query = request.scope["query_string"]
        target = request.scope["raw_path"] + (b"?" + query if query else b"")
        url = self._url_for(request, target, tally)
        if "websocket" in request.headers.get("upgrade", "").lower():
            raise Refusal(426, "This proxy takes no WebSocket. Use HTTP.")  # on which Codex does so at once
        headers = headers_but(httpx2.Headers(request.headers.raw), "host", OWNER_HEADER)
        outgoing = httpx2.Request(request.method, url, headers=headers, content=await _body(request))
        output = code_assist.exchange(self._relay, self._client, outgoing, tally) or self._output(outgoing, tally)
        async with asyncio.TaskGroup() as tasks:
            delivery = tasks.create_task(_deliver(output, tally, request, send))
            watch = asyncio.ensure_future(request.receive())  # after the body, only a disconnect can come
            watch.add_done_callback(lambda _: tally.is_over or delivery.cancel())
            delivery.add_done_callback(lambda _: watch.cancel())
        if tally.store_usage:
            pool(is_fit=False).submit(tally.store_usage)
        if tally.fit:
            pool(is_fit=True).submit(tally.fit.read_ahead)  # while the agent runs its tools

    def _output(self, request: httpx2.Request, tally: Tally) -> Output:
        if route := route_at_a_proxy(request):
            return Exchange(self._relay, self._transport, route, request, tally).run()
        return self._pass(request, tally)

    async def _pass(self, request: httpx2.Request, tally: Tally) -> Output:
        try:
            async with aclosing(await self._transport.send(request)) as response:
                tally.status = response.status_code
                yield Head(response.status_code, headers_but(response.headers))
                async for chunk in response.aiter_raw():
                    yield chunk
        except httpx2.RequestError as error:
            tally.failed(error)
            raise
        finally:
            self._relay.record(tally)

    def _url_for(self, request: Request, target: bytes, tally: Tally) -> httpx2.URL:
        return below(self._upstream, target)

    async def _health(self, request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def _readiness(self, request: Request) -> Response:
        await self._transport.work(self._relay.context.archive.ping, _READY_SECONDS)
        return PlainTextResponse("ok\n")

    async def _metrics(self, request: Request) -> Response:
        return PlainTextResponse(self._relay.metrics.render(), media_type="text/plain; version=0.0.4")

    async def _export(self, request: Request) -> Response:
        archive, owner = self._relay.context.archive, owner_of(request, self._trust_owner)
        if await self._transport.work(lambda: archive.holds(owner), _OWNER_SECONDS):
            check_named(request, owner)
        data = await self._transport.work(lambda: to_wire(archive.export(owner)), _OWNER_SECONDS)
        log.info("Exported the data of %a.", owner)
        return Response(data, media_type="application/json", headers={"cache-control": "no-store"})

    async def _forget(self, request: Request) -> Response:
        check_named(request, owner := owner_of(request, self._trust_owner))
        self._relay.drop_texts()
        await self._transport.work(lambda: self._relay.context.forget(owner), _OWNER_SECONDS)
        log.info("Erased the data of %a.", owner)
        return Response(status_code=204)

    @asynccontextmanager
    async def _running(self, _: Starlette) -> AsyncIterator[None]:
        async with self._client, asyncio.TaskGroup() as tasks:
            sweeping = tasks.create_task(self._sweep())
            yield
            sweeping.cancel()
        if not self._relay.is_launched:  # a run still has its journal to write
            self._relay.context.close()

    async def _sweep(self) -> None:
        archive, seconds = self._relay.context.archive, self.retention_days * 86_400
        least, most = _SWEEP_SECONDS
        while seconds:
            try:
                if removed := await self._transport.work(lambda: archive.expire(seconds, self.sole_owner), least):
                    self._relay.drop_texts()
                    log.info("Removed %d idle conversations.", removed)
            except (StoreError, TimeoutError) as error:
                log.warning("Could not remove idle conversations: %s", error)
            await asyncio.sleep(min(max(seconds / 30, least), most))


async def _body(request: Request) -> bytes:
    limits.check_size(int(request.headers.get("content-length", 0)))
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        limits.check_size(size := size + len(chunk))
    return b"".join(chunks)


async def _deliver(output: Output, tally: Tally, request: Request, send: Send) -> None:
    has_begun = False
    try:
        async with aclosing(output):
            async for piece in output:
                if isinstance(piece, Head):
                    has_begun = True
                    await send({"type": "http.response.start", "status": piece.status, "headers": piece.headers})
                else:
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body"})
    except httpx2.RequestError:
        # A response that has begun is left unfinished, so that the client sees it break as it would have upstream.
        if not has_begun:
            await _error(tally, f"{tally.notices.get('upstream-failed')}")(request.scope, request.receive, send)


def _error(tally: Tally, message: str) -> Response:
    error = api_for(tally.path).error(tally.status, f"ctxfold: {message}")
    return Response(to_wire(error), tally.status, tally.headers(), "application/json")

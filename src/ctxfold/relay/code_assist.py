"""Gemini behind a Google login: the same requests and replies, each inside an envelope."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator

import httpx2

from ctxfold.formats.values import without
from ctxfold.messages import Json
from ctxfold.relay.exchange import Exchange
from ctxfold.relay.metrics import Tally
from ctxfold.relay.relay import Relay
from ctxfold.relay.responses import Output, Rewriter, headers_but, rewritten
from ctxfold.relay.routes import APIS, Route
from ctxfold.relay.sse import object_in, to_wire
from ctxfold.relay.transport import AsyncTransport

_PATH = re.compile(rb"/v1internal:(generateContent$|streamGenerateContent\?(.*&)?alt=sse)")
_BESIDE = "ctxfoldEnvelope"  # carries the envelope's other fields through the relay


def exchange(relay: Relay, client: httpx2.AsyncClient, request: httpx2.Request, tally: Tally) -> Output | None:
    """None for any other request."""
    envelope = object_in(request.content) if _PATH.search(request.url.raw_path) else None
    if not envelope or not isinstance(envelope.get("request"), dict):
        return None
    route = Route(APIS["gemini"], "reply", str(envelope.get("model", "")))
    opened = _holding(request, to_wire(envelope["request"]))
    transport = _Enveloping(client, without(envelope, "request"))
    return rewritten(Exchange(relay, transport, route, opened, tally).run(), lambda: _closed)


class _Enveloping(AsyncTransport):
    def __init__(self, client: httpx2.AsyncClient, envelope: Json) -> None:
        super().__init__(client)
        self._envelope = envelope

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        return await super().send(_holding(request, to_wire(self._envelope | {"request": object_in(request.content)})))

    async def chunks(self, response: httpx2.Response) -> AsyncGenerator[bytes, None]:
        rewriter = Rewriter(response.headers, _opened)
        async for chunk in response.aiter_bytes():
            yield rewriter.feed(chunk)
        yield rewriter.flush()


def _holding(request: httpx2.Request, content: bytes) -> httpx2.Request:
    return httpx2.Request("POST", request.url, headers=headers_but(request.headers, "content-length"), content=content)


def _opened(reply: Json) -> Json:
    inner = reply.get("response")
    return inner | {_BESIDE: without(reply, "response")} if isinstance(inner, dict) else reply


def _closed(reply: Json) -> Json:
    is_reply = _BESIDE in reply or "candidates" in reply
    return {"response": without(reply, _BESIDE), **reply.get(_BESIDE, {})} if is_reply else reply

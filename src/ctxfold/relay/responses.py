"""A response on its way to the client: its head, then its body in pieces."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple

import httpx2

from ctxfold.messages import Json
from ctxfold.relay.sse import Frames, event_in, frame_of, object_in, to_wire

HOP_HEADERS = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te", "trailer"}
    | {"transfer-encoding", "upgrade", "expect"}
)

Headers = list[tuple[bytes, bytes]]
Change = Callable[[Json], Json]


class Head(NamedTuple):
    status: int
    headers: Headers


Output = AsyncGenerator[Head | bytes, None]


def headers_but(headers: httpx2.Headers, *unwanted: str) -> Headers:
    """Without these, nor any that concern only one connection."""
    named = [name.lower() for name in headers.get_list("connection", split_commas=True)]
    dropped = HOP_HEADERS.union(named, unwanted)
    return [(name, value) for name, value in headers.raw if name.decode("latin-1").lower() not in dropped]


class Rewriter:
    """Changes a whole reply, or each event of a stream."""

    def __init__(self, headers: httpx2.Headers, change: Change) -> None:
        self._change = change
        self._is_stream = "json" not in headers.get("content-type", "")  # some servers send a stream without a type
        self._frames, self._whole = Frames(), bytearray()

    def feed(self, chunk: bytes) -> bytes:
        if self._is_stream:
            return b"".join(map(self._frame, self._frames.feed(chunk)))
        self._whole += chunk
        return b""

    def flush(self) -> bytes:
        if self._is_stream:
            return self._frame(self._frames.rest)
        return to_wire(self._change(reply)) if (reply := object_in(bytes(self._whole))) else bytes(self._whole)

    def _frame(self, frame: bytes) -> bytes:
        return frame_of(self._change(event), frame) if (event := event_in(frame)) else frame


async def rewritten(output: Output, wanted: Callable[[], Change | None]) -> Output:
    """`wanted` is asked once a successful response has begun."""
    rewriter = None
    async with aclosing(output):
        async for piece in output:
            if not isinstance(piece, Head):
                yield rewriter.feed(piece) if rewriter else piece
            elif piece.status == 200 and (change := wanted()):
                rewriter = Rewriter(headers := httpx2.Headers(piece.headers), change)
                yield Head(piece.status, headers_but(headers, "content-length"))
            else:
                yield piece
    if rewriter:
        yield rewriter.flush()

"""AWS's binary event streams, as `sse.py` has server-sent ones.

An event of Converse reads as `{its type: its payload}`. One of InvokeModel is the model's own, which it wraps.
"""

from __future__ import annotations

import struct
from base64 import b64decode, b64encode
from zlib import crc32

from ctxfold.formats.values import field
from ctxfold.messages import Json
from ctxfold.relay.sse import object_in, to_wire

_PRELUDE = struct.Struct(">III")  # the lengths of the frame and of its headers, and a checksum of those
_CHECKSUM = 4
_STRING = 7  # the only type of header that Bedrock sends


class Frames:
    """Cuts a stream into events, wherever its chunks end."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._buffer += chunk
        frames = []
        while _PRELUDE.size <= (size := int.from_bytes(self._buffer[:4])) <= len(self._buffer):
            frames.append(bytes(self._buffer[:size]))
            del self._buffer[:size]
        return frames

    @property
    def rest(self) -> bytes:
        return bytes(self._buffer)


def event_in(frame: bytes) -> Json | None:
    """None for a damaged frame, which is then the client's to refuse."""
    if len(frame) < _PRELUDE.size or _checked(frame[:-_CHECKSUM]) != frame:
        return None
    headers, data = _parts(frame)
    payload = object_in(data) or {}
    if headers.get(":message-type") != "event":
        kind = headers.get(":exception-type") or headers.get(":error-code")
        return {"error": {"type": kind, "message": headers.get(":error-message"), **payload}}
    if (kind := headers.get(":event-type", "")) != "chunk":
        return {kind: payload}
    try:
        return object_in(b64decode(payload["bytes"]))
    except (KeyError, TypeError, ValueError):
        return None


def frame_of(event: Json, like: bytes = b"") -> bytes:
    """A frame that holds this event, with the headers of `like`."""
    if error := event.get("error"):
        headers = {":message-type": "exception", ":exception-type": "modelStreamErrorException"}
        return _frame(headers, {"message": field(error, "message") or str(error)})
    headers, _ = _parts(like)
    kind = headers.get(":event-type", "")
    return _frame(headers, {"bytes": b64encode(to_wire(event)).decode()} if kind == "chunk" else event[kind])


def _parts(frame: bytes) -> tuple[dict[str, str], bytes]:
    end = _PRELUDE.size + _PRELUDE.unpack_from(frame)[1]
    headers, rest = {}, frame[_PRELUDE.size : end]
    while rest:
        name, rest = rest[1 : 1 + rest[0]], rest[1 + rest[0] :]
        if rest[:1] != bytes([_STRING]):
            break
        stop = 3 + int.from_bytes(rest[1:3])
        headers[name.decode("latin-1")], rest = rest[3:stop].decode("latin-1"), rest[stop:]
    return headers, frame[end:-_CHECKSUM]


def _frame(headers: dict[str, str], payload: Json) -> bytes:
    head = b"".join(
        bytes([len(name)]) + name.encode("latin-1") + struct.pack(">BH", _STRING, len(value)) + value.encode("latin-1")
        for name, value in headers.items()
    )
    rest = head + to_wire(payload)
    return _checked(_checked(struct.pack(">II", _PRELUDE.size + len(rest) + _CHECKSUM, len(head))) + rest)


def _checked(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CHECKSUM)

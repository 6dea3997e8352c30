"""Server-sent events, kept as the bytes that they came in, so that most can be passed on untouched."""

from __future__ import annotations

import json
import re
from itertools import pairwise
from typing import Any

from ctxfold.messages import Json

# A carriage return at the very end may be half of a line break.
_BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r(?!\Z)){2}")
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Frames:
    """Cuts a stream into events, wherever its chunks end."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        searched = max(len(self._buffer) - 3, 0)
        self._buffer += chunk
        ends = [0, *(match.end() for match in _BLANK_LINE.finditer(self._buffer, searched))]
        frames = [bytes(self._buffer[start:end]) for start, end in pairwise(ends)]
        del self._buffer[: ends[-1]]
        return frames

    @property
    def rest(self) -> bytes:
        return bytes(self._buffer)


def event_in(frame: bytes) -> Json | None:
    """The JSON object in a frame, if it holds one."""
    return object_in(b"\n".join([line[5:] for line in frame.splitlines() if line.startswith(b"data:")]))


def frame_of(event: Json, like: bytes = b"") -> bytes:
    """A frame that holds this event, with the name and other fields of `like`."""
    fields = [line for line in like.splitlines() if line and not line.startswith(b"data:")]
    return b"\n".join([*fields, b"data: " + to_wire(event), b"\n"])


def object_in(data: bytes) -> Json | None:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def to_wire(value: Any) -> bytes:
    # The escape that Python writes for a lone surrogate is also JSON's.
    return _compact(value).encode(errors="backslashreplace")

"""A request's body. It keeps the text of each field, because writing a long history out again is slow."""

from __future__ import annotations

import gzip
import json
import re
import sys
import zlib
from io import BytesIO

from ctxfold.errors import FormatError
from ctxfold.messages import Json
from ctxfold.relay import limits
from ctxfold.relay.sse import to_wire

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SPACE, _NAME = r"[ \t\r\n]*+", r'("(?:[^"\\]|\\.)*+")'
_FIRST_FIELD, _NEXT_FIELD = (re.compile(f"{_SPACE}[{mark}]{_SPACE}{_NAME}{_SPACE}:{_SPACE}") for mark in "{,")
_END = re.compile(f"{_SPACE}}}{_SPACE}")
_value_at = json.JSONDecoder().raw_decode


class Body:
    """Raises `Refusal` past a limit, and `FormatError` for anything but a JSON object with some field."""

    def __init__(self, content: bytes, encoding: str = "") -> None:
        limits.check_size(len(content := _unpacked(content, encoding.strip().lower())))
        self.fields: Json = {}
        self._spans: dict[str, slice] = {}
        try:
            self._text = content.decode("utf-8-sig")
            self._read()
        except RecursionError:
            raise limits.too_deep() from None
        except ValueError as error:
            raise FormatError(f"The body is not JSON: {error}") from None
        limits.check_depth(self.fields)

    def changed_to(self, fields: Json) -> bytes:
        members = [
            self._text[self._spans[name]].encode()
            if name in self.fields and self.fields[name] == value
            else to_wire({name: value})[1:-1]
            for name, value in fields.items()
        ]
        return b"{%s}" % b",".join(members)

    def _read(self) -> None:
        end, pattern = 0, _FIRST_FIELD
        while field := pattern.match(self._text, end):
            name, pattern = json.loads(field[1]), _NEXT_FIELD
            self.fields[name], end = _value_at(self._text, field.end())
            self._spans[name] = slice(field.start(1), end)
        if not (self.fields and _END.fullmatch(self._text, end)):
            raise FormatError("The body is not a JSON object with fields.")


def _unpacked(content: bytes, encoding: str) -> bytes:
    """No more than one byte past the limit."""
    if encoding in ("", "identity"):
        return content
    if encoding not in ("gzip", "x-gzip", "zstd"):
        raise FormatError(f"The body is packed as {encoding[:40]}, and ctxfold reads only gzip and zstd.")
    try:
        with (zstd.ZstdFile if encoding == "zstd" else gzip.open)(BytesIO(content)) as file:
            return file.read(limits.MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise FormatError(f"The body is not valid {encoding}: {error}") from None

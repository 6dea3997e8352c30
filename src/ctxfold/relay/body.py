"""A request's body. Reading and writing a long history is slow, so each message is parsed once and keeps its bytes."""

from __future__ import annotations

import codecs
import gzip
import json
import re
import sys
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

from ctxfold.conversation.reading import MAX_MESSAGES
from ctxfold.errors import FormatError
from ctxfold.messages import Json
from ctxfold.relay import limits
from ctxfold.relay.memo import Memo
from ctxfold.relay.sse import to_wire

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OPENING_BYTES = 256  # by which a value is looked up

_FIRST_FIELD, _NEXT_FIELD, _COLON, _FIRST_ITEM, _NEXT_ITEM, _END_OF_LIST, _END = (
    re.compile(marks.replace(" ", r"[ \t\r\n]*+"))
    for marks in (' { (?=")', ' , (?=")', " : ", r"\[ (?={)", " , ", " ]", r" } \Z")
)
_value_at = json.JSONDecoder().raw_decode


class _Piece(NamedTuple):
    value: Any
    wire: bytes
    characters: int


class Body:
    """Raises `Refusal` past a limit, and `FormatError` for anything but a JSON object with some field.

    Its values are shared with the owner's other requests, so nobody may change them.
    """

    def __init__(self, content: bytes, encoding: str, memo: Memo, owner: str) -> None:
        limits.check_size(len(content := _unpacked(content, encoding.strip().lower())))
        try:
            scanner = _Scanner(content.removeprefix(codecs.BOM_UTF8), memo, owner)
            self._given = list(scanner.fields())  # a repeated name's first value too, lest its identity be used again
        except RecursionError:
            raise limits.too_deep() from None
        except ValueError as error:
            raise FormatError(f"The body is not JSON: {error}") from None
        self.fields: Json = dict(self._given)
        self._members, self._items = scanner.members, scanner.items

    def changed_to(self, fields: Json) -> bytes:
        return b"{%s}" % b",".join([self._member(name, value) for name, value in fields.items()])

    def _member(self, name: str, value: Any) -> bytes | memoryview:
        if name in self.fields and self.fields[name] == value:
            return self._members[name]
        if type(value) is not list:
            return to_wire({name: value})[1:-1]
        return b"%s:[%s]" % (to_wire(name), b",".join([self._items.get(id(item)) or to_wire(item) for item in value]))


class _Scanner:
    """Walks the fields, and the items of each list of objects. All that is below them is parsed whole."""

    def __init__(self, content: bytes, memo: Memo, owner: str) -> None:
        self._content, self._text, self._memo, self._owner = content, content.decode(), memo, owner
        self._at = self._lag = 0  # in the text, and how much further on that is in the bytes
        self.members: dict[str, memoryview] = {}  # each field with its name
        self.items: dict[int, bytes] = {}  # the objects in lists, by their identity

    def fields(self) -> Iterator[tuple[str, Any]]:
        while self._passes(_NEXT_FIELD if self._at else _FIRST_FIELD):
            start, name = self._at + self._lag, self._value(1)
            self._expect(_COLON, "a colon")
            yield name, self._list() if self._passes(_FIRST_ITEM) else self._value(1)
            self.members[name] = memoryview(self._content)[start : self._at + self._lag]
        if not (self._at and self._passes(_END)):
            raise FormatError("The body is not a JSON object with fields.")

    def _list(self) -> list[Any]:
        items = [self._value(2)]
        while self._passes(_NEXT_ITEM):
            items.append(self._value(2))
            if len(items) > MAX_MESSAGES:
                raise limits.Refusal(400, f"A list in the request has more than {MAX_MESSAGES:,} items.")
        self._expect(_END_OF_LIST, "the end of a list")
        return items

    def _value(self, depth: int) -> Any:
        start = self._at + self._lag
        key = self._owner, depth, self._content[start : start + _OPENING_BYTES]
        if not ((piece := self._memo.get(key)) and self._content.startswith(piece.wire, start)):
            value, end = _value_at(self._text, self._at)
            piece = _Piece(value, self._text[self._at : end].encode(), end - self._at)
            limits.check_depth(value, depth)
            if type(value) in (dict, str):  # a number might go on past the same digits
                self._memo.put(key, piece, len(piece.wire))
        if depth > 1 and type(piece.value) is dict:
            self.items[id(piece.value)] = piece.wire
        self._at += piece.characters
        self._lag += len(piece.wire) - piece.characters
        return piece.value

    def _passes(self, marks: re.Pattern[str]) -> bool:
        if found := marks.match(self._text, self._at):
            self._at = found.end()
        return bool(found)

    def _expect(self, marks: re.Pattern[str], what: str) -> None:
        if not self._passes(marks):
            raise json.JSONDecodeError(f"Expecting {what}", self._text, self._at)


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

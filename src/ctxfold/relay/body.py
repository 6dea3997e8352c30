"""A request's body. Reading and writing a long history is slow, so each message is parsed once and keeps its bytes."""

from __future__ import annotations

import codecs
import gzip
import json
import re
import sys
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from io import BytesIO
from itertools import chain, starmap
from typing import Any, NamedTuple, cast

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
_FIRST_TRY_BYTES = 4_096

_FIRST_FIELD, _NEXT_FIELD, _COLON, _FIRST_ITEM, _NEXT_ITEM, _END_OF_LIST, _END = (
    re.compile(marks.replace(" ", r"[ \t\r\n]*+").encode())
    for marks in (' { (?=")', ' , (?=")', " : ", r"\[ (?={)", " , ", " ]", r" } \Z")
)
_value_at = json.JSONDecoder().raw_decode


class _Piece(NamedTuple):
    value: Any
    wire: bytes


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
        self._memo, self._owner = memo, owner

    def changed_to(self, fields: Json) -> bytes:
        return b"".join([b"{", *_with_commas(starmap(self._member, fields.items())), b"}"])  # the only copy

    def _member(self, name: str, value: Any) -> Sequence[bytes | memoryview]:
        if name in self.fields and self.fields[name] == value:
            return [self._members[name]]
        if type(value) is not list:
            return [to_wire({name: value})[1:-1]]
        items = [[self._items.get(id(item)) or self._written(item)] for item in value]
        return [to_wire(name), b":[", *_with_commas(items), b"]"]

    def _written(self, item: Any) -> bytes:
        """One of ctxfold's own, such as a log, which goes out with each request until the next fold."""
        if not (wire := self._memo.get(key := (self._owner, _hashable(item)))):
            self._memo.put(key, wire := to_wire(item), len(wire))
        return cast(bytes, wire)


class _Scanner:
    """Walks the fields, and the items of each list of objects. All that is below them is parsed whole."""

    def __init__(self, content: bytes, memo: Memo, owner: str) -> None:
        self._content, self._memo, self._owner, self._at = content, memo, owner, 0
        self.members: dict[str, memoryview] = {}  # each field with its name
        self.items: dict[int, bytes] = {}  # the objects in lists, by their identity

    def fields(self) -> Iterator[tuple[str, Any]]:
        while self._passes(_NEXT_FIELD if self._at else _FIRST_FIELD):
            start, name = self._at, self._parsed(1).value
            self._expect(_COLON, "a colon")
            yield name, self._list() if self._passes(_FIRST_ITEM) else self._piece(1).value
            self.members[name] = memoryview(self._content)[start : self._at]
        if not (self._at and self._passes(_END)):
            raise FormatError("The body is not a JSON object with fields.")

    def _list(self) -> list[Any]:
        pieces = [self._piece(2)]
        while self._passes(_NEXT_ITEM):
            pieces.append(self._piece(2))
            if len(pieces) > MAX_MESSAGES:
                raise FormatError(f"A list in the body has more than {MAX_MESSAGES:,} items, which is the limit.")
        self._expect(_END_OF_LIST, "the end of a list")
        self.items |= {id(value): wire for value, wire in pieces if type(value) is dict}
        return [value for value, _ in pieces]

    def _piece(self, depth: int) -> _Piece:
        key = self._owner, depth, self._content[self._at : self._at + _OPENING_BYTES]
        piece: _Piece | None = self._memo.get(key)
        if piece and self._content.startswith(piece.wire, self._at):
            self._at += len(piece.wire)
        elif type((piece := self._parsed(depth)).value) in (dict, str):  # a number might go on past the same digits
            self._memo.put(key, piece, len(piece.wire))
        return piece

    def _parsed(self, depth: int) -> _Piece:
        """Decodes ever more of what follows, until that holds the whole value."""
        rest, size = memoryview(self._content)[self._at :], _FIRST_TRY_BYTES
        while True:
            is_all = size >= len(rest)
            text, _ = codecs.utf_8_decode(rest[:size], "strict", is_all)
            try:
                value, end = _value_at(text)
                if is_all or end < len(text) - len("e+"):  # or else a number may have been cut
                    break
            except json.JSONDecodeError as error:
                if is_all:
                    raise ValueError(f"{error.msg}, at byte {self._at + len(text[: error.pos].encode())}.") from None
            size *= 16
        limits.check_depth(value, depth)
        self._at += len(wire := text[:end].encode())
        return _Piece(value, wire)

    def _passes(self, marks: re.Pattern[bytes]) -> bool:
        if found := marks.match(self._content, self._at):
            self._at = found.end()
        return bool(found)

    def _expect(self, marks: re.Pattern[bytes], what: str) -> None:
        if not self._passes(marks):
            raise ValueError(f"Expecting {what}, at byte {self._at}.")


def _hashable(value: Any) -> Hashable:
    """Far quicker than JSON, since a string remembers its hash."""
    if isinstance(value, dict | list):
        return type(value), *map(_hashable, chain(*value.items()) if isinstance(value, dict) else value)
    return value if isinstance(value, str) else (repr(value),)


def _with_commas(values: Iterable[Sequence[bytes | memoryview]]) -> list[bytes | memoryview]:
    return [piece for pieces in values for piece in (b",", *pieces)][1:]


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

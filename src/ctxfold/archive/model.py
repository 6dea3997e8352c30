"""What the archive stores, and how values become bytes."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any, NamedTuple

from ctxfold.erasable import erasable_cache
from ctxfold.errors import FormatError, StoreError

ID_SIZE = 16

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Scope(NamedTuple):
    """The conversation "" holds all of an owner's unnamed conversations."""

    owner: str
    conversation: str


class Link(NamedTuple):
    """A message in its place. The first of a conversation has the parent b""."""

    key: bytes
    parent: bytes
    message: bytes


class Head(NamedTuple):
    """The end of one branch. `length` counts its links and the leading `system` messages, which are not links."""

    scope: Scope
    tip: bytes
    length: int
    format: str
    system: tuple[bytes, ...] = ()
    updated: float = 0.0  # set by the archive


class Record(NamedTuple):
    """A decision, written once for each node and slot. It lasts as long as the link `tip`."""

    node: bytes
    slot: str
    value: bytes
    tip: bytes = b""


class MissingParent(StoreError):
    """The stored branch that a commit builds on was forgotten, or has expired. Commit it again from its root."""


def encode(value: Any) -> bytes:
    try:
        return to_bytes(_to_json(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"This cannot be written as JSON: {error}") from error


def decode(data: bytes) -> Any:
    try:
        return json.loads(to_text(data))
    except (ValueError, RecursionError) as error:
        raise StoreError(f"A value in the store is damaged: {error}") from error


# Users' text is stored as bytes, because neither database's text type takes both NUL and lone surrogates.
def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def digest(data: bytes) -> bytes:
    return sha256(data).digest()[:ID_SIZE]


def id_of(name: str) -> bytes:
    return digest(to_bytes(name))


@erasable_cache(1_024)
def scope_id(scope: Scope) -> bytes:
    return digest(id_of(scope.owner) + to_bytes(scope.conversation))


def split_ids(joined: bytes) -> list[bytes]:
    return [joined[start : start + ID_SIZE] for start in range(0, len(joined), ID_SIZE)]

"""Making entries: from the caller's messages, and from the ones that ctxfold edits or adds."""

from __future__ import annotations

import json
from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple

from ctxfold.entries import TAGS, Entry
from ctxfold.errors import FormatError
from ctxfold.fold.refs import next_ref
from ctxfold.formats import Format
from ctxfold.messages import Json, Message, Role
from ctxfold.state.speaker import words_of
from ctxfold.tokens import Counter

MAX_MESSAGE_BYTES = 200_000_000

_PRIORITIES: dict[object, int] = {"low": -1, "normal": 0, "high": 1, None: 0, -1: -1, 0: 0, 1: 1}
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def hashed(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def fingerprint(value: object) -> bytes:
    return hashed(_canonical(value).encode())


def next_key(parent: bytes, entry: Entry, is_preamble: bool) -> bytes:
    """The text of the leading system messages stays out of the chain, since many programs put the time in it."""
    return hashed(parent + (b"" if is_preamble else entry.digest))


class Scribe(NamedTuple):
    format: Format
    counter: Counter
    is_user: Callable[[Json], bool | None] | None = None

    def read(self, raw: Json) -> Entry:
        """An entry that has no place yet."""
        message = self.format.read(raw)
        canonical = _canonical(self.format.identity(raw)).encode()
        if len(canonical) > MAX_MESSAGE_BYTES:
            raise FormatError(f"It has {len(canonical):,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}.")
        tokens, reasoning = self.counter.message(message), sum(map(self.counter.reasoning, message.parts))
        entry = Entry(message, tokens, size=len(canonical), reasoning=reasoning, digest=hashed(canonical))
        if TAGS.isdisjoint(raw):
            return entry
        return entry._replace(priority=_priority(raw), subtask=str(raw.get("subtask_id") or ""), tagged=True)

    def place(self, entry: Entry, history: list[Entry], root: bytes) -> Entry:
        """The entry as the next one of `history`."""
        previous = history[-1] if history else None
        is_preamble = entry.message.role == "system" and (previous is None or previous.is_preamble)
        return entry._replace(
            position=len(history),
            is_preamble=is_preamble,
            ref=next_ref(history, entry),
            key=next_key(previous.key if previous else root, entry, is_preamble),
            words=words_of(entry.message, previous.message if previous else None, self.is_user),
        )

    def add(self, message: Message) -> Entry:
        return self.read(self.format.write(message))

    def say(self, role: Role, text: str) -> Entry:
        return self.add(Message.of_text(role, text))

    def edit(self, entry: Entry, message: Message) -> Entry:
        return entry if message is entry.message else self.in_place_of(entry, self.add(message))

    @staticmethod
    def in_place_of(entry: Entry, copy: Entry) -> Entry:
        content = {name: getattr(copy, name) for name in ("message", "tokens", "size", "reasoning", "digest")}
        return entry._replace(**content, edited=True, tagged=False)


def _priority(raw: Json) -> int:
    try:
        return _PRIORITIES[raw.get("priority")]
    except (KeyError, TypeError):
        raise FormatError(f'Its priority must be "low", "normal" or "high", not {raw["priority"]!r}.') from None

"""A message in its place in a history, and the rounds that such messages form."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxfold.messages import Message

# Fields that callers may put on a message for ctxfold's sake. They never reach the provider.
HIDDEN_TAG = "ctxfold_hidden"
TAGS = frozenset({"priority", "turn_id", "subtask_id", HIDDEN_TAG})


class Entry(NamedTuple):
    """An original message, an edited copy of one, or a message that ctxfold added to a view."""

    message: Message
    tokens: int
    position: int = -1  # in the history; -1 for a message that ctxfold added
    ref: str = ""  # what follows "#": "12", or "12h1" in a round that the relay hid
    key: bytes = b""  # names the whole branch up to and including this message
    words: str = ""  # what a person wrote in it; empty for output and for a client's own notices
    edited: bool = False
    priority: int = 0  # -1 low, 0 normal, 1 high
    subtask: str = ""
    size: int = 0  # bytes on the wire
    reasoning: int = 0  # of its tokens; many models stop reading these at the user's next turn
    once: int = 0  # of its tokens: a hidden prompt that a request has only once, however many messages bring it
    most_images: float = math.inf  # in a request that has this message's, which may be large
    digest: bytes = b""  # names the message alone
    is_preamble: bool = False  # one of the system messages that open the history
    tagged: bool = False  # it has one of TAGS
    stamped: bool = False  # a part of it opens like one of our marks
    annotated: bool = False  # edited only to carry an update of the notes, which the next fold merges

    @property
    def public_ref(self) -> int | str:
        """A number wherever it can be, so that it indexes the caller's own list."""
        return int(self.ref) if self.ref.isdigit() else self.ref

    @property
    def is_original(self) -> bool:
        return self.position >= 0 and not self.edited


class Round(NamedTuple):
    """A reply with all its results, or a person's turn. Cuts fall only between rounds."""

    entries: tuple[Entry, ...]

    @property
    def tokens(self) -> int:
        return tokens_of(self.entries)

    @property
    def is_reply(self) -> bool:
        return self.entries[0].message.role == "assistant"

    @property
    def priority(self) -> int:
        return max((entry.priority for entry in self.entries if entry.priority), default=0)

    @property
    def subtask(self) -> str:
        return next((entry.subtask for entry in self.entries if entry.subtask), "")


def tokens_of(entries: Iterable[Entry]) -> int:
    return sum([entry.tokens for entry in entries])


def rounds_of(entries: Iterable[Entry]) -> Iterator[Round]:
    current: list[Entry] = []
    on_server: set[str] = set()
    for entry in entries:
        if current and _starts_round(entry, current[-1]) and not (on_server and not entry.words):
            yield Round(tuple(current))
            current, on_server = [], set()
        current.append(entry)
        for part in entry.message.parts:
            if part.kind == "server_call":
                on_server.add(part.id)
            elif part.kind == "server_result":
                on_server.discard(part.id)
    if current:
        yield Round(tuple(current))


def _starts_round(entry: Entry, previous: Entry) -> bool:
    role, before = entry.message.role, previous.message
    if role == "assistant":
        # One reply can span several items; only plain text followed by more is safe to part.
        return before.role != "assistant" or not ((before.raw or {}).get("id") or _has_more_than_text(before))
    return role == "user" and bool(entry.words) and not before.only("call")


def _has_more_than_text(message: Message) -> bool:
    return any(part.kind != "text" for part in message.parts)

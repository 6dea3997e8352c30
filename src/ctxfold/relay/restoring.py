"""Putting a history back in place of the summary that a client has made of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from ctxfold.archive import Archive, Scope, decode
from ctxfold.clients import FILLER, SUMMARY
from ctxfold.conversation.stored_format import summary_node
from ctxfold.formats import Format
from ctxfold.formats.blocks import unmarked
from ctxfold.messages import Json, Message, Part
from ctxfold.relay.handover import summary_in

MOST_KEPT = 500  # messages that a client keeps beside its summary
MOST_IN_MEMORY = 8
CHARACTERS_A_TOKEN = 3.5


class Restored(NamedTuple):
    messages: Sequence[Json]
    returned: int = 0  # how many of them, after the system prompt, the client no longer has
    summary_tokens: int = 0  # roughly, of what it has instead


class _Earlier:
    """A history that a summary stands for. It is read once, since every later request has that summary."""

    def __init__(self, api: Format, messages: list[Json]) -> None:
        self._api, self.messages = api, messages
        self.first_texts = self._texts(messages[:3])
        self._last_gists = [_gist(api.read(each)) for each in messages[-MOST_KEPT:]]

    @cached_property
    def all_texts(self) -> set[str]:
        return self._texts(self.messages)

    def overlap(self, tail: Sequence[Json]) -> int:
        """How many of its last messages the client has kept, at the start of `tail`."""
        ours = self._last_gists
        theirs = cache(lambda at: _gist(self._api.read(tail[at])))
        sizes = range(min(len(ours), len(tail)), 0, -1)
        possible = (size for size in sizes if ours[-size] == theirs(0))
        return next((size for size in possible if all(ours[at - size] == theirs(at) for at in range(size))), 0)

    def _texts(self, messages: Sequence[Json]) -> set[str]:
        said = (each for each in map(self._api.read, messages) if each.role != "assistant")
        return {part.text for each in said for part in each.only("text")}


class Restorer:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._earlier = lru_cache(MOST_IN_MEMORY)(self._load)

    def restored(self, scope: Scope, api: Format, messages: Sequence[Json]) -> Restored:
        """A summary counts only if it is whole, and it comes ahead of any tool's result."""
        read: list[Message] = []
        for message in map(api.read, messages[:MOST_KEPT]):
            read.append(message)
            for part in message.parts:
                words = words_of(part)
                if words and (records := self._archive.records(scope, [summary_node(words)])):
                    return _spliced(api, self._earlier(scope, api, records[0].tip), messages, read, part)
            if message.role == "tool":
                break
        return Restored(messages)

    def _load(self, scope: Scope, api: Format, tip: bytes) -> _Earlier:
        """Without the cache markers that each message had when it was new."""
        return _Earlier(api, [unmarked(decode(link.message)) for link in self._archive.chain(scope, tip)])


def words_of(part: Part) -> str:
    """What tells one summary from every other: ours by its text, and a provider's by its sealed content."""
    if part.kind == "compaction":
        return str(part.raw.get("encrypted_content") or "")
    return summary_in(part.text) if part.kind == "text" and SUMMARY.match(part.text) else ""


def _spliced(api: Format, earlier: _Earlier, messages: Sequence[Json], head: list[Message], summary: Part) -> Restored:
    start = len(list(takewhile(lambda message: message.role == "system", head)))
    is_holder_kept = head[-1].role == "assistant"  # the summary shares a message with the first step that was kept
    # Ahead of its summary, a client repeats rule files, and Codex all that the person said.
    known = earlier.all_texts if len(head) > start + 2 else earlier.first_texts

    def is_news(part: Part) -> bool:
        return part is not summary and not (part.kind == "text" and (part.text in known or FILLER.match(part.text)))

    def is_kept(part: Part) -> bool:
        return part is not summary

    news = _edited(api, head[start : len(head) - is_holder_kept], is_news)
    tail = list(messages[len(head) :])
    tail[:1] = _edited(api, list(map(api.read, tail[:1])), lambda part: not FILLER.match(part.text))
    tail[:0] = _edited(api, head[-1:], is_kept) if is_holder_kept else []
    count = len(earlier.messages) - earlier.overlap(tail)
    tokens = int(len(summary.text) / CHARACTERS_A_TOKEN)
    return Restored([*messages[:start], *earlier.messages[:count], *news, *tail], count, tokens)


def _edited(api: Format, messages: Sequence[Message], keeps: Callable[[Part], bool]) -> list[Json]:
    edited = []
    for message in messages:
        parts = list(filter(keeps, message.parts))
        if message.raw is not None and len(parts) == len(message.parts):
            edited.append(message.raw)
        elif parts:
            edited.append(api.write(message.with_parts(parts)))
    return edited


def _gist(message: Message) -> tuple[str, ...]:
    return (message.role, *([part.id for part in message.only("call", "result")] or ["".join(message.text.split())]))

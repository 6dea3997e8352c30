"""The messages that the model is sent after the system prompt, with running totals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxfold.entries import Entry
from ctxfold.fold.refs import BRIDGE_BY_ASSISTANT
from ctxfold.fold.scribe import Scribe

BRIDGE_BY_USER = "[…]"


class View(NamedTuple):
    entries: tuple[Entry, ...] = ()
    tokens: int = 0
    reasoning: int = 0
    old_reasoning: int = 0  # from before the user's last turn
    size: int = 0
    images: int = 0
    replies: int = 0  # of the model's own
    verbatim: int = 0  # so many of the last entries are originals, one after another

    @classmethod
    def of(cls, entries: Sequence[Entry], scribe: Scribe) -> View:
        return cls().plus(entries, scribe)

    def plus(self, entries: Sequence[Entry], scribe: Scribe) -> View:
        _, tokens, reasoning, old_reasoning, size, images, replies, verbatim = self
        last = self.entries[-1] if self.entries else None
        for entry in entries:
            for part in entry.message.parts:
                if part.media:
                    images += sum(media.kind == "image" for media in part.media)
                elif part.kind == "compaction" and scribe.format.starts_afresh(entry.message):
                    tokens = reasoning = old_reasoning = 0
            tokens += entry.tokens
            reasoning += entry.reasoning
            size += entry.size
            if entry.message.role == "user":
                old_reasoning = reasoning
            if entry.message.role == "assistant" and entry.position >= 0:
                replies += last is None or last.message.role != "assistant"
            follows = last is not None and last.position + 1 == entry.position
            verbatim = (verbatim + 1 if follows else 1) if entry.is_original else 0
            last = entry
        return View((*self.entries, *entries), tokens, reasoning, old_reasoning, size, images, replies, verbatim)

    def media_load(self, scribe: Scribe) -> float:
        """The share taken of the tighter of the provider's limits on bytes and on images."""
        return max(self.size / (0.95 * scribe.format.max_bytes), self.images / scribe.counter.max_images)


def spliced(blocks: Iterable[Sequence[Entry]], scribe: Scribe) -> list[Entry]:
    """The blocks in a row, with a short turn at each seam where a strict chat template needs the roles to alternate."""
    entries: list[Entry] = []
    for block in blocks:
        if block:
            entries += [*_bridge(entries, block, scribe), *block]
    return entries


def _bridge(before: Sequence[Entry], block: Sequence[Entry], scribe: Scribe) -> list[Entry]:
    first = block[0]
    if before and 0 <= before[-1].position == first.position - 1:
        return []
    speaker = next((entry.message.role for entry in reversed(before) if entry.message.role != "system"), None)
    is_models_turn = speaker in ("user", "tool")
    if first.message.role == "user" and is_models_turn:
        neighbours = [entry.message for entry in (*before[-8:], *block[:8])]
        return [scribe.add(scribe.format.bridge(BRIDGE_BY_ASSISTANT, neighbours))]
    if first.message.role != "user" and not is_models_turn and (before or first.position < 0):
        return [scribe.say("user", BRIDGE_BY_USER)]
    return []

"""Search over the originals of one conversation."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ctxfold.entries import Entry
from ctxfold.search.embedders import Embedder
from ctxfold.search.sources import source_of
from ctxfold.tokens import Count

if TYPE_CHECKING:
    from ctxfold.search.catalog import Catalog

RECALL_TOOL = "ctxfold_recall"  # its calls and results are never indexed


class Hit(NamedTuple):
    """`text` is the passage of message `ref` that matches best."""

    ref: int | str
    text: str
    score: float
    source: str = ""  # the call that gave it, if it is a result


class HistoryIndex:
    """Follows one lineage. It indexes nothing until asked, and each answer depends only on the history given."""

    def __init__(self, embedder: Embedder | None = None) -> None:
        self._embedder = embedder
        self._lock = threading.Lock()

    def search(self, history: Sequence[Entry], query: str, limit: int = 5) -> list[Hit]:
        """The best passage of each of the best messages."""
        with self._lock:
            self._catalog.follow(history)
            found = self._catalog.find(query, limit)
        return [
            Hit(history[position].public_ref, text.strip(), score, source_of(history, position, text))
            for position, text, score in found
        ]

    def related(self, history: Sequence[Entry], spans: Sequence[range], question: str, room: int, count: Count) -> str:
        """The turns at the positions `spans` that bear on a question, quoted within `room` tokens."""
        from ctxfold.search.turns import related_turns

        with self._lock:
            self._catalog.follow(history)
            return related_turns(self._catalog, history, spans, question, room, count)

    def prefetch(self, history: Sequence[Entry]) -> None:
        """Start on the vectors of new messages in the background, so that a later search need not wait for them."""
        if self._embedder and self._lock.acquire(blocking=False):
            try:
                self._catalog.prefetch(history)
            finally:
                self._lock.release()

    @cached_property
    def _catalog(self) -> Catalog:
        from ctxfold.search.catalog import Catalog  # it needs numpy, which is slow to import

        return Catalog(self._embedder)

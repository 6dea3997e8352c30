"""Search over the originals of one conversation."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxfold.entries import Entry
from ctxfold.search.passages import cut_passages

if TYPE_CHECKING:
    from ctxfold.search.keywords import KeywordIndex


class Hit(NamedTuple):
    ref: str
    text: str
    score: float


class HistoryIndex:
    def __init__(self, embedder: Any = None) -> None:
        self._lock = threading.Lock()
        self._keys: list[bytes] = []
        self._owners: list[int] = []
        self._index: KeywordIndex | None = None

    def prefetch(self, history: Sequence[Entry]) -> None:
        """Start on the vectors of new messages in the background. Without an embedder there is nothing to do."""

    def search(self, history: Sequence[Entry], query: str, limit: int = 5) -> list[Hit]:
        with self._lock:
            index = self._sync(history)
            scores = index.scores(query)
            hits: dict[int, Hit] = {}
            for number in (-scores).argsort(kind="stable"):
                if len(hits) >= limit or scores[number] <= 0:
                    break
                owner = self._owners[number]
                hits.setdefault(owner, Hit(history[owner].ref, index.texts[number], float(scores[number])))
            return list(hits.values())

    def related(
        self, history: Sequence[Entry], spans: Sequence[range], question: str, room: int, count: Callable[[str], int]
    ) -> str:
        refs = {history[p].ref: history[p] for span in spans for p in span}
        lines: dict[int, str] = {}
        for hit in self.search(history, question, 50):
            entry = refs.get(hit.ref)
            if entry and (said := entry.message.text if entry.message.role == "assistant" else entry.words):
                line = f"#{entry.ref} {entry.message.role}: " + "\n  ".join(said.splitlines())
                if (cost := count(line) + 1) <= room:
                    lines[entry.position], room = line, room - cost
        return "\n".join(lines[position] for position in sorted(lines))

    def _sync(self, history: Sequence[Entry]) -> KeywordIndex:
        from ctxfold.search.keywords import KeywordIndex

        index = self._index = self._index or KeywordIndex()
        shared = min(len(history), len(self._keys))
        while shared and self._keys[shared - 1] != history[shared - 1].key:
            shared -= 1
        kept = bisect_left(self._owners, shared)
        index.truncate(kept)
        del self._keys[shared:], self._owners[kept:]
        for position in range(shared, len(history)):
            entry = history[position]
            passages = [] if entry.message.role == "system" else cut_passages(entry.message.full_text, 800)
            index.extend(passages)
            self._owners += [position] * len(passages)
            self._keys.append(entry.key)
        return index

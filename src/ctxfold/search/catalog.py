"""The passages of a history, kept in step with it."""

from __future__ import annotations

import contextlib
import threading
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from ctxfold.entries import Entry
from ctxfold.messages import Part
from ctxfold.search.embedders import Embedder
from ctxfold.search.history import RECALL_TOOL
from ctxfold.search.keywords import KeywordIndex, Scores, best_first
from ctxfold.search.relevance import QUERY_LENGTH
from ctxfold.search.sources import call_for
from ctxfold.search.vectors import BATCH, VectorIndex, embed, fuse
from ctxfold.text.sentences import cut_passages, date_line
from ctxfold.text.terms import is_identifier, terms

PASSAGE = 600  # characters

OTHER, SPEECH, DATE_LINE = range(3)  # what a passage is


class Catalog:
    def __init__(self, embedder: Embedder | None) -> None:
        self.keywords = KeywordIndex()
        self.positions = array("i")  # of each passage's message
        self.kinds = array("b")
        self._keys: list[bytes] = []
        self._embedder = embedder
        self._vectors = VectorIndex(embedder) if embedder else None
        self._worker: threading.Thread | None = None
        self._prefetched = 0  # passages

    def follow(self, history: Sequence[Entry]) -> None:
        """Drop what is not part of this history, and add what is new."""
        both = range(min(len(history), len(self._keys)))
        shared = bisect_left(both, True, key=lambda position: self._keys[position] != history[position].key)
        kept = bisect_left(self.positions, shared)
        self.keywords.truncate(kept)
        del self._keys[shared:], self.positions[kept:], self.kinds[kept:]
        self._prefetched = min(self._prefetched, kept)
        if self._vectors:
            self._vectors.truncate(kept)
        for position in range(shared, len(history)):
            passages = list(_passages(history, position))
            self.keywords.extend(text for _, text in passages)
            self.kinds.extend(kind for kind, _ in passages)
            self.positions.extend([position] * len(passages))
            self._keys.append(history[position].key)

    def find(self, query: str, limit: int) -> list[tuple[int, str, float]]:
        """The position, best passage and score of each of the best messages."""
        wanted = self.keywords.with_whole_numbers(terms(query[:QUERY_LENGTH]))
        scores = self.keywords.scores(wanted)
        if (closeness := self.closeness(query)) is not None:
            scores = fuse(scores, closeness)
        # No likeness of wording or meaning makes up for the wrong identifier.
        lead = scores.max(initial=0) or 1
        for identifier in dict.fromkeys(filter(is_identifier, wanted)):
            scores[self.keywords.holders(identifier)] += lead
        found: list[tuple[int, str, float]] = []
        while len(found) < limit and len(ranked := best_first(scores, limit - len(found))):
            for number in ranked.tolist():
                if scores[number]:
                    found.append((self.positions[number], self.keywords.texts[number], float(scores[number])))
                    same_message = self.passages_of(self.positions[number])
                    scores[same_message.start : same_message.stop] = 0
        return found

    def passages_of(self, position: int) -> range:
        return range(bisect_left(self.positions, position), bisect_left(self.positions, position + 1))

    def closeness(self, query: str) -> Scores | None:
        if not self._vectors or not query.strip():
            return None
        if self._worker:
            self._worker.join()
        return self._vectors.closeness(self.keywords.texts, query[:QUERY_LENGTH])

    def prefetch(self, history: Sequence[Entry]) -> None:
        if self._worker and self._worker.is_alive():
            return
        self.follow(history)
        if texts := self.keywords.texts[self._prefetched :]:
            self._prefetched += len(texts)
            self._worker = threading.Thread(target=_warm, args=(self._embedder, texts), name="ctxfold-vectors")
            self._worker.start()


def _warm(embedder: Embedder, texts: Sequence[str]) -> None:
    with contextlib.suppress(Exception):  # a search tries again, and reports the failure
        for start in range(0, len(texts), BATCH):
            if threading.main_thread().is_alive():  # do not hold up a program that is ending
                embed(embedder, texts[start : start + BATCH])


def _passages(history: Sequence[Entry], position: int) -> Iterator[tuple[int, str]]:
    entry = history[position]
    message = entry.message
    if message.role == "system":
        return
    speech = "\n".join(part.text for part in message.only("text")) if message.role == "assistant" else entry.words
    rest = [part for part in message.parts if not _is_recall(part, history, position)]
    if message.role == "assistant" or speech.strip() == message.text.strip():
        rest = [part for part in rest if part.kind != "text"]
    if dated := date_line(speech):
        yield DATE_LINE, dated
        speech = speech[len(dated) :]
    for kind, text in ((SPEECH, speech), (OTHER, message.with_parts(rest).full_text)):
        yield from ((kind, passage) for passage in cut_passages(text, PASSAGE) if passage.strip())


def _is_recall(part: Part, history: Sequence[Entry], position: int) -> bool:
    """The recall tool's calls and results only repeat a query and the originals."""
    if part.kind == "result" and not part.name:
        part = call_for(part, history, position) or part
    return part.name.endswith(RECALL_TOOL)

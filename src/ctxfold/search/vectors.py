"""Closeness in meaning, and its fusion with keyword scores."""

from __future__ import annotations

import hashlib
import logging
import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctxfold.search.embedders import Embedder
from ctxfold.search.keywords import Scores, best_first

Vectors = NDArray[np.float32]

BATCH = 64
CACHED = 20_000  # vectors, for all embedders together
RANK_OFFSET = 5  # reciprocal rank fusion's k
FUSED_RANKS = 200

_log = logging.getLogger("ctxfold")
_lock = threading.Lock()
# An entry holds its embedder, so that no other object can take that id while the entry lives.
_cache: OrderedDict[tuple[int, bytes], tuple[Embedder, Vectors]] = OrderedDict()


class VectorIndex:
    """The vectors of a list of texts that grows and is cut back at its end."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._matrix: Vectors = np.empty((0, 0), np.float32)  # with spare rows, so that appending is cheap
        self._length = 0

    def truncate(self, length: int) -> None:
        self._length = min(self._length, length)

    def closeness(self, texts: Sequence[str], query: str) -> Scores | None:
        """Each text's cosine with the query. None if the embedder fails: keywords alone must then do."""
        try:
            while self._length < len(texts):
                self._append(embed(self._embedder, texts[self._length : self._length + BATCH]))
            target = embed(self._embedder, [query])[0]
            return (self._matrix[: len(texts)] @ target).astype(np.float64) if texts else None
        except Exception as error:
            _log.warning("The embedder failed, so only keywords are used: %r", error)
            return None

    def _append(self, vectors: Vectors) -> None:
        end = self._length + len(vectors)
        if end > len(self._matrix):
            self._matrix = np.resize(self._matrix, (end * 3 // 2, vectors.shape[1]))
        self._matrix[self._length : end] = vectors
        self._length = end


def embed(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """Vectors of length 1, from the cache where it has them."""
    encoded = [text.encode(errors="replace") for text in texts]
    keys = [(id(embedder), hashlib.blake2b(text, digest_size=16).digest()) for text in encoded]
    with _lock:
        known = {key: _cache[key] for key in keys if key in _cache}
    if missing := {key: text.decode() for key, text in zip(keys, encoded, strict=True) if key not in known}:
        vectors = np.asarray(embedder(list(missing.values())), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(missing) or not np.isfinite(vectors).all():
            raise ValueError(f"expected {len(missing)} finite vectors, and got an array of shape {vectors.shape}")
        vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        known.update((key, (embedder, vector)) for key, vector in zip(missing, vectors, strict=True))
    with _lock:
        for key, entry in known.items():
            _cache[key] = entry
            _cache.move_to_end(key)
        while len(_cache) > CACHED:
            _cache.popitem(last=False)
    return np.stack([known[key][1] for key in keys])


def fuse(keywords: Scores, closeness: Scores, weight: float = 1.0) -> Scores:
    """Reciprocal rank fusion, in which `weight` is the vectors' say against the keywords'."""
    fused = np.zeros(len(keywords))
    for scores, say in ((keywords, 1.0), (closeness, weight)):
        ranked = best_first(scores, FUSED_RANKS)
        fused[ranked] += say / (RANK_OFFSET + 1 + np.arange(len(ranked)))
    return fused

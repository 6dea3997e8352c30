"""One query against texts that are searched only once."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ctxfold.search.embedders import Embedder
from ctxfold.search.keywords import KeywordIndex, Scores, scaled
from ctxfold.search.vectors import VectorIndex, fuse
from ctxfold.text.terms import terms

QUERY_LENGTH = 8_000  # characters of a query that are read
READ_WHOLE = 60_000  # characters; longer input is screened by substring first
PROBES = 48  # query terms that screen it
SCREENED_SHARE = 0.1  # of the texts, about the most that pass the screen
EMBEDDED = 512  # texts, at most


def relevance(texts: Sequence[str], query: str, embedder: Embedder | None = None) -> Scores:
    """How well each text matches, from 0 to 1."""
    query = query[:QUERY_LENGTH]
    scores = np.zeros(len(texts))
    if wanted := list(dict.fromkeys(terms(query))):
        numbers = _screen(texts, _probes(query, wanted)) if sum(map(len, texts)) > READ_WHOLE else range(len(texts))
        scores[numbers] = KeywordIndex([texts[n] for n in numbers], only=wanted).scores(wanted, among=len(texts))
    if embedder and query.strip():
        chosen = np.argsort(-scores, kind="stable")[:EMBEDDED]
        if (cosines := VectorIndex(embedder).closeness([texts[n] for n in chosen], query)) is not None:
            closeness = np.zeros(len(texts))
            closeness[chosen] = cosines
            scores = fuse(scores, closeness)
    return scaled(scores)


def _probes(query: str, wanted: Sequence[str]) -> list[str]:
    """Substrings that stand for the terms. A stem can end otherwise than its word, and has lost its accents."""
    stems = [term[:-1] if len(term) > 3 and term[-1] in "ie" else term for term in wanted]
    accented = [word for word in re.findall(r"\w+", query.lower()) if not word.isascii()]
    return sorted(dict.fromkeys(stems + accented), key=lambda probe: len(probe) == 1)[:PROBES]


def _screen(texts: Sequence[str], probes: Sequence[str]) -> Sequence[int]:
    """The texts that hold the rarest probes. A substring search is far quicker than `terms`."""
    lowered = list(map(str.lower, texts))
    whole = "\n".join(lowered)
    limit = int(len(texts) * max(SCREENED_SHARE, READ_WHOLE / len(whole))) + 1
    passed: set[int] = set()
    for uses, probe in sorted((whole.count(probe), probe) for probe in probes):
        if uses and len(passed) < limit:
            holders = [number for number, text in enumerate(lowered) if probe in text and number not in passed]
            passed.update(holders[:: len(holders) // limit + 1])
    return sorted(passed)

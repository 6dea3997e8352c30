"""BM25 over a list of texts that grows and is cut back at its end."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ctxfold.text.terms import terms

Scores = NDArray[np.float64]
Numbers = NDArray[np.intp]

SATURATION = 0.9  # BM25's k1
LENGTH_PENALTY = 0.4  # BM25's b
TAIL = 4  # digits, at least


class KeywordIndex:
    """With `only`, it notes just those terms: quicker, where the one query is known beforehand."""

    def __init__(self, texts: Iterable[str] = (), only: Iterable[str] | None = None) -> None:
        self.texts: list[str] = []
        self._only = None if only is None else frozenset(only)
        self._lengths = array("i")
        self._postings: dict[str, array[int]] = {}  # in pairs: a text's number, and how often it has the term
        self.extend(texts)

    def extend(self, texts: Iterable[str]) -> None:
        postings = self._postings
        for number, text in enumerate(texts, len(self.texts)):
            found = terms(text)
            self.texts.append(text)
            self._lengths.append(len(found))
            for term, uses in self._uses(found):
                if term in postings:
                    postings[term].fromlist([number, uses])
                else:
                    postings[term] = array("i", (number, uses))

    def truncate(self, length: int) -> None:
        for text in self.texts[length:]:
            for term, _ in self._uses(terms(text)):
                del self._postings[term][-2:]
                if not self._postings[term]:
                    del self._postings[term]
        del self.texts[length:], self._lengths[length:]

    def holders(self, term: str) -> Numbers:
        """The numbers of the texts that have this term."""
        return np.array(self._postings.get(term, ()), np.intp)[::2]

    def with_whole_numbers(self, wanted: Sequence[str]) -> list[str]:
        """People name an order or a card by its last digits, so a number that no text has stands for those it ends."""
        tails = tuple(term for term in wanted if term.isdigit() and len(term) >= TAIL and term not in self._postings)
        return [*wanted, *(term for term in self._postings if term.endswith(tails))] if tails else list(wanted)

    def scores(self, wanted: Sequence[str], among: int = 0) -> Scores:
        """How well each text matches these terms. `among` counts texts that were screened out as well."""
        total = np.zeros(len(self.texts))
        if not (present := [term for term in dict.fromkeys(wanted) if term in self._postings]):
            return total
        lengths = np.array(self._lengths)
        damping = SATURATION * (1 - LENGTH_PENALTY) + lengths * (SATURATION * LENGTH_PENALTY / lengths.mean())
        for term in present:
            numbers, uses = np.array(self._postings[term]).reshape(-1, 2).T
            rarity = math.log((max(among, len(total)) + 1) / (len(numbers) + 0.5))
            np.add.at(total, numbers, rarity * (SATURATION + 1) * uses / (uses + damping.take(numbers)))
        return total

    def _uses(self, found: list[str]) -> Iterable[tuple[str, int]]:
        if self._only is None:
            return Counter(found).items()
        return [(term, found.count(term)) for term in self._only.intersection(found)]


def best_first(scores: Scores, limit: int | None = None) -> Numbers:
    """The numbers of the scores above zero, highest first, and earliest first among equals."""
    numbers = np.flatnonzero(scores > 0)
    if limit and limit < len(numbers):
        numbers = np.flatnonzero(scores >= np.partition(scores[numbers], -limit)[-limit])
    return numbers[np.argsort(-scores[numbers], kind="stable")][:limit]


def scaled(scores: Scores) -> Scores:
    """The scores as shares of the best."""
    return scores / (scores.max(initial=0) or 1)


def spread(scores: Scores, forward: Sequence[float], backward: Sequence[float]) -> Scores:
    """Each score, plus shares of its neighbours'. `forward[0]` is what a text passes to the next."""
    total = scores.copy()
    for distance, share in enumerate(forward, 1):
        total[distance:] += share * scores[:-distance]
    for distance, share in enumerate(backward, 1):
        total[:-distance] += share * scores[distance:]
    return total

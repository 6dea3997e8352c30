"""BM25 over a list of texts that grows and is cut back at its end."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ctxfold.search.words import terms

Scores = NDArray[np.float64]

SATURATION = 1.2  # BM25's k1
LENGTH_PENALTY = 0.5  # BM25's b


class KeywordIndex:
    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts: list[str] = []
        self._lengths = array("i")
        self._postings: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))  # a number for each use
        self.extend(texts)

    def extend(self, texts: Iterable[str]) -> None:
        postings = self._postings
        for number, text in enumerate(texts, len(self.texts)):
            found = terms(text)
            for term in found:
                postings[term].append(number)
            self.texts.append(text)
            self._lengths.append(len(found))

    def truncate(self, length: int) -> None:
        for text in self.texts[length:]:
            for term in terms(text):
                self._postings[term].pop()
                if not self._postings[term]:
                    del self._postings[term]
        del self.texts[length:], self._lengths[length:]

    def scores(self, query: str) -> Scores:
        total = np.zeros(len(self.texts))
        lengths = np.array(self._lengths)
        for term in dict.fromkeys(terms(query)):
            if term in self._postings:
                numbers, uses = np.unique(np.array(self._postings[term]), return_counts=True)
                rarity = math.log(1 + (len(total) - len(numbers) + 0.5) / (len(numbers) + 0.5))
                damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * lengths[numbers] / lengths.mean())
                total[numbers] += rarity * uses * (SATURATION + 1) / (uses + damping)
        return total

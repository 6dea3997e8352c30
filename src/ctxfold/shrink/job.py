"""What a text is to be shrunk to, and for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ctxfold.search import Embedder
    from ctxfold.tokens import Count


class Job(NamedTuple):
    budget: int
    query: str
    count: Count
    embedder: Embedder | None
    shrinker: Callable[[str, Job], str]  # for a text that one kind finds inside its own

    def fits(self, text: str) -> bool:
        return self.measure(text) <= self.budget

    def measure(self, text: str) -> int:
        """The tokens in `text`. Of a text that is far over budget, only enough is read to show that."""
        length = 6 * max(self.budget, 0) + 200
        while length * 2 < len(text):
            if (tokens := self.count(text[:length])) > self.budget + 16:  # a cut word can count for more than a whole
                return tokens
            length *= 3
        return self.count(text)

    def shrink(self, text: str, budget: int) -> str:
        return self.shrinker(text, self._replace(budget=budget))

    @property
    def piece_size(self) -> int:
        """Bytes in the longest piece worth offering whole."""
        return min(max(3 * self.budget, 96), 900)

"""Whether a fold pays before the budget forces it, and what folding has saved so far.

Old steps are read from the cache on every call, which is rent. A fold buys its way out, by writing a shorter prompt.
Nobody knows how many calls are still to come, so a fold waits until the rent already paid is a multiple of its price.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ctxfold.tokens.caching import PromptCache

PATIENCE = 2.0  # that multiple
PATIENCE_BETWEEN_REQUESTS = 0.7  # when finished work is least missed, and most calls are still to come
USUAL_SAVING = 0.7  # of the steps that a fold takes
RETRY = 1.3  # a fold that did not pay is tried again once there is so much more to fold
MISSES = 3  # calls in a row that should have hit the cache, before it counts as absent

# Tokens.
SHORT_CONVERSATION = 16_000
LEAST_SAVING = 3_000
FORGETTING = 3_000  # at the input price: what the model fetches again after a fold
LEAST_CACHED = 4_096  # providers cache no shorter prompt


class Ledger(NamedTuple):
    """In tokens, summed over calls."""

    unfolded: int = 0  # in the view, since its last log
    carried: int = 0  # what those have come to, call after call
    unsent: int = 0  # what views have left out of the history
    unwritten: int = 0  # what they have spared the cache from writing; below zero if folds have added to that

    def savings(self, cache: PromptCache) -> float:
        """Against sending everything, in tokens at the input price."""
        return cache.read * self.unsent + (cache.write - cache.read) * self.unwritten

    def repays(self, saving: float, rewrite: float, cache: PromptCache, is_new_request: bool) -> bool:
        """Whether to save so many tokens on each call, by writing `rewrite` tokens that are now cached."""
        rent = cache.read * saving * self.carried / max(self.unfolded, 1)
        price = (cache.write - cache.read) * rewrite + FORGETTING
        return saving >= LEAST_SAVING and rent >= price * (PATIENCE_BETWEEN_REQUESTS if is_new_request else PATIENCE)


class Watch(NamedTuple):
    """What one process has seen of a branch's calls. It is not stored."""

    at: float | None = None  # the time of the last
    pause: float | None = None  # the seconds before it
    folded: int = 0  # a bit for each of the last calls, set if the budget forced a fold
    declined: int = 0  # the unfolded tokens at which a fold was tried, and did not pay
    misses: int = 0
    outlived: float = 0  # the longest pause after which the cache was still hit

    def observed(self, tokens: int, cached: int, is_changed: bool) -> Watch:
        if self.pause is None or tokens < LEAST_CACHED:
            return self
        if 2 * cached > tokens:
            return self._replace(misses=0, outlived=max(self.outlived, self.pause))
        is_miss = not cached and not is_changed and self.pause < 60
        return self._replace(misses=0 if cached else self.misses + is_miss)

    def corrected(self, cache: PromptCache) -> PromptCache:
        cache = cache._replace(seconds=max(cache.seconds, 2 * self.outlived if self.outlived > cache.seconds else 0))
        return cache._replace(read=1.0, write=1.0) if self.misses >= MISSES else cache

    @property
    def is_thrashing(self) -> bool:
        return self.folded.bit_count() > 5

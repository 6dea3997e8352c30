"""Whether a fold pays before the budget forces it, and what folding has saved so far.

Old steps are read from the cache on every call, which is rent. A fold buys its way out, by writing a shorter prompt.
Nobody knows how many calls are still to come, so a fold waits until the rent already paid is a multiple of its price.
"""

from __future__ import annotations

from functools import cached_property
from itertools import takewhile
from math import inf

from ctxfold.entries import tokens_of
from ctxfold.fold.sent import Ledger, Sent, View, Watch
from ctxfold.fold.terms import Terms
from ctxfold.messages import Usage
from ctxfold.tokens.caching import PromptCache

PATIENCE = 2.0  # that multiple
PATIENCE_BETWEEN_REQUESTS = 0.7  # when finished work is least missed, and most calls are still to come
PATIENCE_NEAR_THE_CEILING = 0.1  # when it averts a fold that the budget would force in the midst of the request
USUAL_SAVING = 0.7  # of the steps that a fold takes
RETRY = 1.3  # a fold that did not pay is tried again once there is so much more to fold
MISSES = 3  # before the cache counts as absent
BRIEF_PAUSE = 60  # seconds, which every cache outlasts

# Tokens.
SHORT_CONVERSATION = 16_000
LEAST_SAVING = 3_000
FORGETTING = 3_000  # at the input price: what the model fetches again after a fold
LEAST_CACHED = 4_096  # some providers cache no shorter prompt


class Thrift:
    """The accounts of one call. `sent` is `last` with the new messages appended."""

    def __init__(self, last: Sent, sent: Sent, terms: Terms, requests: int) -> None:
        """`requests` counts the person's messages, if one has just come, and is otherwise 0."""
        self._last, self._sent, self._terms = last, sent, terms
        self._patience = PATIENCE_BETWEEN_REQUESTS if requests else PATIENCE
        # By how much the view will overflow, if this request is as long as the others were.
        self._overflow = sent.view.tokens + sent.tokens / (requests - 1) - terms.room if requests > 2 else 0
        self._new = sent.tokens - last.tokens if last.depth and not terms.is_rewritten else 0
        self._steps = max(sent.ledger.unfolded - self._new, 0)

    @cached_property
    def cache(self) -> PromptCache:
        """As the provider describes it, unless usage has shown otherwise."""
        cache, watch = self._terms.prompt_cache(), self._sent.watch
        cache = cache._replace(seconds=2 * watch.outlived) if watch.outlived > cache.seconds else cache
        return cache._replace(read=1.0, write=1.0) if watch.misses >= MISSES else cache

    @cached_property
    def is_cold(self) -> bool:
        pause = self._sent.watch.pause
        is_lost = self._terms.is_new_model() if pause is None else pause > self.cache.seconds
        return is_lost or self._terms.is_rewritten

    def might_pay(self, limit: int) -> bool:
        """A guess, which spares most calls the work of folding to find out."""
        is_ripe = self.is_cold or self._sent.ledger.unfolded >= RETRY * self._sent.watch.declined
        return is_ripe and 2 * self._new <= limit and self._repays(USUAL_SAVING * self._steps, self._usual_rewrite)

    def pays(self, view: View, log_end: int, saving: int) -> bool:
        # The newest round has to be written in any case. Reasoning that a fold drops is a loss, and no saving.
        newest = min(self._sent.tokens - self._last.tokens, tokens_of(view.entries[log_end + 1 :]))
        lost = self._sent.view.reasoning - view.reasoning
        return self._repays(saving, view.tokens - _shared(self._sent.view, view) - newest + lost)

    def waiting(self, was_tried: bool) -> Watch:
        """For a call that does not fold. The price only rises as steps are added, so the next calls need not ask."""
        watch, cache = self._sent.watch, self.cache
        rate = USUAL_SAVING * cache.read * cache.is_priced
        due = PATIENCE * (self._price(self._usual_rewrite) + FORGETTING) / rate if rate else inf
        declined = self._sent.ledger.unfolded if was_tried else watch.declined
        return watch._replace(declined=declined, due=due, lifetime=cache.seconds)

    def savings(self, limit: int) -> float:
        """Against sending everything, in tokens at the input price. A history that is new here must be folded now."""
        ledger, cache = self._sent.ledger, self.cache
        at_once = 0 if self._last.depth else cache.write * max(self._sent.tokens - limit // 2, 0)
        return at_once + cache.read * ledger.unsent + (cache.write - cache.read) * ledger.unwritten

    def booked(self, after: Sent) -> Ledger:
        """With what that view spares the cache from writing."""
        last = self._last
        is_cached = bool(last.depth) and not (after.folds > last.folds and self.is_cold)
        whole = after.tokens - last.tokens * is_cached
        written = after.view.tokens - (_shared(last.view, after.view) if is_cached else 0)
        return after.ledger._replace(unwritten=after.ledger.unwritten + whole - written)

    @cached_property
    def _usual_rewrite(self) -> float:
        view, fold = self._sent.view, self._sent.fold
        unsettled = tokens_of(view.entries[max(fold.settled, default=-1) + 1 : fold.log_end + 1])
        return (1 - USUAL_SAVING) * self._steps + unsettled

    def _repays(self, saving: float, rewrite: float) -> bool:
        """Whether to save so many tokens on each call, by writing `rewrite` tokens that are now cached."""
        ledger = self._sent.ledger
        if saving < LEAST_SAVING or not self.cache.is_priced:
            return False
        rent = self.cache.read * saving * ledger.carried / max(ledger.unfolded, 1)
        if 0 < self._overflow <= saving:
            return self.is_cold or rent >= PATIENCE_NEAR_THE_CEILING * self._price(rewrite)
        return self.is_cold or rent >= self._patience * (self._price(rewrite) + FORGETTING)

    def _price(self, rewrite: float) -> float:
        return (self.cache.write - self.cache.read) * rewrite


def observed(watch: Watch, usage: Usage, is_folded: bool) -> Watch:
    """What a call's usage says of the cache."""
    if watch.pause is None or usage.input < LEAST_CACHED:
        return watch
    is_miss = not is_folded and watch.pause < BRIEF_PAUSE
    misses = 0 if usage.cache_read else watch.misses + is_miss
    outlived = max(watch.outlived, watch.pause * (usage.cache_read > 0.9 * usage.input))
    return watch._replace(misses=misses, outlived=outlived, due=watch.due if misses == watch.misses else 0)


def _shared(one: View, other: View) -> int:
    """The tokens of the entries that both begin with."""
    pairs = takewhile(lambda pair: pair[0].digest == pair[1].digest, zip(one.entries, other.entries, strict=False))
    return sum(entry.tokens for entry, _ in pairs)

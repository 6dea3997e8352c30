"""What a run of requests costs under a prefix cache. Every figure for cached cost comes from here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxfold.messages import Usage
from ctxfold.tokens.models import HOUR_WRITE, Prices

# The usual ratios where caching is explicit: a read costs a tenth of plain input, and a write a quarter more.
TYPICAL_PRICES = Prices(input=1.0, cache_read=0.1, cache_write=1.25, output=5.0)
# The extra call with which an agent looks up what its view lacks: the tokens that it asks in, and those that it gets.
LOOK_OUTPUT, LOOK_RESULT = 120, 1_500


class Block(NamedTuple):
    """A piece of a prompt that is cached whole or not at all: the tools, the system prompt, or a message."""

    content: object
    tokens: int


class Caching(NamedTuple):
    """The state of the cache at one call."""

    holds: int | None = None  # the most that it can supply, in tokens; None if it has all of the previous request
    bills_writes: bool = True
    for_an_hour: bool = False

    def usage(self, tokens: int, cached: int, output: int = 0) -> Usage:
        return Usage(tokens, cached, tokens - cached if self.bills_writes else 0, output)

    def cost(self, usage: Usage, prices: Prices) -> float:
        return cost_of(usage, usage.cache_write if self.for_an_hour else 0, prices)

    def cost_of_look(self, view_tokens: int, prices: Prices) -> float:
        return self.cost(self.usage(view_tokens + LOOK_RESULT, view_tokens, LOOK_OUTPUT), prices)


WARM = Caching()


def cost_of(usage: Usage, hourly: int, prices: Prices) -> float:
    """In dollars. `hourly` of the tokens that were written are cached for an hour."""
    return prices.cost(usage) + hourly * (HOUR_WRITE * prices.input - prices.cache_write) / 1e6


@dataclass
class Bill:
    """The input of one conversation, for a cache that holds the previous request."""

    calls: list[Usage] = field(default_factory=list)
    _previous: list[Block] = field(default_factory=list)
    _totals: list[int] = field(default_factory=lambda: [0])  # of each prefix of the previous request

    def add(self, prompt: Sequence[Block], caching: Caching = WARM) -> Usage:
        prompt = list(prompt)
        shared = shared_length(prompt, self._previous)
        del self._totals[shared + 1 :]
        for block in prompt[shared:]:
            self._totals.append(self._totals[-1] + block.tokens)
        tokens, cached = self._totals[-1], self._totals[shared]
        if caching.holds is not None:
            # Ahead of the first call, other conversations may have cached the fixed prompt.
            cached = min(cached if self.calls else prompt[0].tokens, caching.holds)
        self.calls.append(caching.usage(tokens, cached))
        self._previous = prompt
        return self.calls[-1]

    @property
    def tokens(self) -> int:
        return sum(call.input for call in self.calls)

    @property
    def peak(self) -> int:
        return max((call.input for call in self.calls), default=0)

    def cost(self, prices: Prices = TYPICAL_PRICES) -> float:
        return sum(map(prices.cost, self.calls))


def shared_length(new: list[Any], old: list[Any]) -> int:
    """The length of the common prefix."""
    if new[: len(old)] == old:
        return len(old)
    return next((index for index, (one, other) in enumerate(zip(new, old, strict=False)) if one != other), len(new))

"""What a run of requests costs under a prefix cache. Every figure for cached cost comes from here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxfold.messages import Usage
from ctxfold.tokens.models import Prices

# The usual ratios where caching is explicit: a read costs a tenth of plain input, and a write a quarter more.
TYPICAL_PRICES = Prices(input=1.0, cache_read=0.1, cache_write=1.25, output=0.0)


class Block(NamedTuple):
    """A piece of a prompt that is cached whole or not at all: the tools, the system prompt, or a message."""

    content: object
    tokens: int


@dataclass
class Bill:
    """The input of one conversation, for a cache that holds the previous request and never expires."""

    calls: list[Usage] = field(default_factory=list)
    _previous: list[Block] = field(default_factory=list)
    _totals: list[int] = field(default_factory=lambda: [0])  # of each prefix of the previous request

    def add(self, prompt: Sequence[Block]) -> Usage:
        prompt = list(prompt)
        shared = shared_length(prompt, self._previous)
        del self._totals[shared + 1 :]
        for block in prompt[shared:]:
            self._totals.append(self._totals[-1] + block.tokens)
        tokens, cached = self._totals[-1], self._totals[shared]
        self.calls.append(Usage(input=tokens, cache_read=cached, cache_write=tokens - cached))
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

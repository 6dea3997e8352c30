"""What a run of requests costs under a prefix cache. Every figure for cached cost comes from here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxfold.tokens.models import Prices
from ctxfold.tokens.usage import Usage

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
    _previous: Sequence[Block] = ()

    def add(self, prompt: Sequence[Block]) -> Usage:
        cached = 0
        for block, before in zip(prompt, self._previous, strict=False):
            if block != before:
                break
            cached += block.tokens
        tokens = sum(block.tokens for block in prompt)
        self.calls.append(Usage(input=tokens, cache_read=cached, cache_write=tokens - cached))
        self._previous = tuple(prompt)
        return self.calls[-1]

    @property
    def tokens(self) -> int:
        return sum(call.input for call in self.calls)

    @property
    def peak(self) -> int:
        return max((call.input for call in self.calls), default=0)

    def cost(self, prices: Prices = TYPICAL_PRICES) -> float:
        return sum(map(prices.cost, self.calls))

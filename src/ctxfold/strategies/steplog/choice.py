"""Choosing what a log holds: whatever is worth most for its tokens, while that is worth its price."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import repeat
from math import fsum

PRICE = 1.25  # the least worth for each token


@dataclass(eq=False, slots=True)
class Item:
    """Worth is in tokens: what it would be fair to spend on showing it."""

    text: str
    tokens: int
    worth: float
    parent: Item | None = None  # must be shown for this to make sense
    names: Set[str] = frozenset()
    name_worth: float = 0  # of each of those that the view would otherwise lack
    heed: float = 1  # scales what its names are worth
    is_chosen: bool = False


def choose(items: Sequence[Item], room: int, known: set[str], wanted: Mapping[str, float]) -> None:
    """Mark the chosen items. `wanted` names are worth so much more."""
    said: set[str] = set()

    def own_worth(item: Item) -> float:
        if not (item.names and item.heed):
            return item.worth
        news = item.names - known
        return item.worth + item.heed * (item.name_worth * len(news) + fsum(map(wanted.get, news, repeat(0))))

    # Worth only falls as more is shown, so what is not worth its own tokens comes only as another's parent.
    rates = (own_worth(item) / max(item.tokens, 1) for item in items)
    heap = [(-rate, -number) for number, rate in enumerate(rates) if rate >= PRICE]
    heapq.heapify(heap)
    waiting: defaultdict[Item, list[tuple[float, int]]] = defaultdict(list)  # cheaper once that parent is chosen
    while heap and room > 0:
        hoped, number = place = heapq.heappop(heap)
        chain, worth, tokens = [], 0.0, 0
        link: Item | None = items[-number]
        while link and not link.is_chosen:
            chain.append(link)
            worth += 0 if link.text in said else own_worth(link)
            tokens, link = tokens + link.tokens, link.parent
        rate = worth / max(tokens, 1)
        is_affordable = rate >= PRICE and tokens <= room
        is_overtaken = bool(heap) and rate < min(-hoped, -heap[0][0])
        if is_affordable and not is_overtaken:
            room -= tokens
            for link in chain:
                link.is_chosen = True
                known.update(link.names)
                said.update([link.text] if len(link.text) > 60 else ())
                for child in waiting.pop(link, ()):
                    heapq.heappush(heap, child)
            continue
        if is_affordable:
            heapq.heappush(heap, (-rate, number))
        if chain[1:]:
            waiting[chain[1]].append(place)

"""Choosing what a log holds: whatever is worth most for its tokens, while that is worth its price."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

PRICE = 1.25  # the least worth for each token


@dataclass(eq=False, slots=True)
class Item:
    """Worth is in tokens: what it would be fair to spend on showing it."""

    text: str
    tokens: int
    worth: float
    parent: Item | None = None  # must be shown for this to make sense
    names: Collection[str] = ()
    name_worth: float = 0  # of each of those that the view would otherwise lack
    heed: float = 1  # scales what its names are worth
    is_chosen: bool = False


def choose(items: Sequence[Item], room: int, known: set[str], wanted: Mapping[str, float]) -> None:
    """Mark the chosen items. `wanted` names are worth so much more."""
    said: set[str] = set()

    def own_worth(item: Item) -> float:
        if item.text in said:
            return 0
        news = [wanted.get(name, 0) for name in item.names if name not in known]
        return item.worth + item.heed * (item.name_worth * len(news) + sum(news))

    def offer(item: Item) -> tuple[float, list[Item], int]:
        chain, worth, tokens = [], 0.0, 0
        link: Item | None = item
        while link and not link.is_chosen:
            chain.append(link)
            worth, tokens, link = worth + own_worth(link), tokens + link.tokens, link.parent
        return round(worth / max(tokens, 1), 6), chain, tokens

    # Worth only falls as more is shown, so what is not worth its own tokens comes only as another's parent.
    rates = {number: own_worth(item) / max(item.tokens, 1) for number, item in enumerate(items)}
    heap = [(-rate, -number) for number, rate in rates.items() if rate >= PRICE]
    children: dict[Item | None, list[int]] = {}
    for _, number in heap:
        children.setdefault(items[-number].parent, []).append(-number)
    heapq.heapify(heap)
    while heap and room > 0:
        _, number = heapq.heappop(heap)
        rate, chain, tokens = offer(items[-number])
        if rate < PRICE or tokens > room:
            continue
        if heap and rate < -heap[0][0]:
            heapq.heappush(heap, (-rate, number))
            continue
        room -= tokens
        for link in reversed(chain):
            link.is_chosen = True
            known.update(link.names)
            said.update([link.text] if len(link.text) > 60 else ())
        for link in chain:  # what depends on them has become cheaper
            for child in children.get(link, ()):
                if (rate := offer(items[child])[0]) >= PRICE:
                    heapq.heappush(heap, (-rate, -child))

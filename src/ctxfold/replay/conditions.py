"""The conditions of a run, worked out from its receipts: the prompt that the log omits, the pauses and the cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

from ctxfold.messages import Request, Usage
from ctxfold.replay.billing import Caching
from ctxfold.replay.receipts import OPENING_CALLS, Receipt
from ctxfold.tokens.caching import DAY, HOUR, MINUTES, prompt_cache

COUNTING_ERROR = 0.1  # how far our count of a text may be from the provider's
OTHER_MODELS_ERROR = 0.5  # the same, where we count for another model than the log's
MOST_UNLOGGED = 400_000  # tokens
LIFETIMES = (MINUTES, 2 * MINUTES, HOUR // 2, HOUR, DAY)
CLAUDES_LIFETIMES = (MINUTES, HOUR)


class Conditions(NamedTuple):
    """Each list has an item for each call."""

    receipts: list[Receipt]
    unlogged: int  # tokens of system prompt and tools
    times: list[float]  # seconds since the first call
    lifetime: float  # of the cache, for most calls
    caching: list[Caching]


def conditions_of(
    request: Request,
    receipts: Sequence[Receipt],
    counts: Sequence[int],
    logged_prompt: int,
    cache_seconds: float | None,
    is_same_model: bool,
) -> Conditions:
    """`counts` are our own of each call's input, and `logged_prompt` is the part of them ahead of the conversation."""
    receipts = [_checked(receipt, count) for receipt, count in zip(receipts, counts, strict=True)]
    unlogged = _unlogged(receipts, counts, COUNTING_ERROR if is_same_model else OTHER_MODELS_ERROR)
    if not is_same_model:
        receipts = [Receipt(each.time, is_folded=each.is_folded) for each in receipts]
    pauses = _pauses([each.time for each in receipts])
    # A lifetime that the user sets takes the place of what the log shows of the cache.
    evidence = [Receipt()] * len(receipts) if cache_seconds else receipts
    hits = _hits([each.usage for each in evidence], logged_prompt + unlogged)
    usual, is_claude = prompt_cache(request, cache_seconds).seconds, "claude" in request.model.lower()
    likeliest = _likeliest_lifetime(pauses, hits, usual, CLAUDES_LIFETIMES if is_claude else LIFETIMES)
    lifetimes = _stated_lifetimes(evidence) or [likeliest] * len(receipts)

    usages = [each.usage for each in receipts if each.usage]
    bills_writes = not usages or any(usage.cache_write for usage in usages)
    has_dear_hours = is_claude or any(each.for_an_hour for each in receipts)
    caching = []
    for index, (receipt, pause, is_hit) in enumerate(zip(evidence, pauses, hits, strict=True)):
        if receipt.usage and (is_hit is False or not index):
            holds: int | None = receipt.usage.cache_read
        else:
            holds = None if is_hit or pause <= lifetimes[max(index - 1, 0)] else 0
        caching.append(Caching(holds, bills_writes, has_dear_hours and lifetimes[index] >= HOUR))
    commonest = Counter(lifetimes).most_common(1)[0][0] if lifetimes else usual
    return Conditions(receipts, unlogged, list(accumulate(pauses)), commonest, caching)


def _checked(receipt: Receipt, count: int) -> Receipt:
    """Without a usage that cannot be that of the messages in the log."""
    is_possible = not receipt.usage or count / 2 <= receipt.usage.input <= 2 * count + MOST_UNLOGGED
    return receipt if is_possible else Receipt(receipt.time, is_spoilt=True)


def _unlogged(receipts: Sequence[Receipt], counts: Sequence[int], error: float) -> int:
    """The first call shows it best, having least else to count, but only if the next ones bear it out."""
    pairs = [(each.usage.input, count) for each, count in zip(receipts, counts, strict=True) if each.usage]
    if not (opening := pairs[:OPENING_CALLS]):
        return 0
    gaps = [reported - count for reported, count in opening]
    usual, (_, largest) = round(median(gaps)), opening[-1]
    return max(gaps[0] if abs(gaps[0] - usual) <= error * largest else usual, 0)


def _pauses(times: Sequence[float | None]) -> list[float]:
    """The seconds before each call, or 0 if unknown. Where time runs backwards, either stamp may be the wrong one."""
    gaps = [0.0 if before is None or now is None else now - before for before, now in pairwise([None, *times])]
    return [gap if min(gaps[max(index - 1, 0) : index + 2]) >= 0 else 0.0 for index, gap in enumerate(gaps)]


def _hits(usages: Sequence[Usage | None], fixed: int) -> list[bool | None]:
    """Whether each call found most of the conversation cached. Other conversations may keep the fixed prompt there."""
    return [
        2 * now.cache_read >= before.input + min(fixed, before.input) if before and now else None
        for before, now in pairwise([None, *usages])
    ]


def _stated_lifetimes(receipts: Sequence[Receipt]) -> list[float]:
    """For each call, that of the latest write. A client may change it in the middle of a run."""
    latest = next((each.for_an_hour for each in receipts if each.for_an_hour is not None), None)
    if latest is None:
        return []
    lifetimes: list[float] = []
    for each in receipts:
        latest = latest if each.for_an_hour is None else each.for_an_hour
        lifetimes.append(HOUR if latest else MINUTES)
    return lifetimes


def _likeliest_lifetime(
    pauses: Sequence[float], hits: Sequence[bool | None], usual: float, others: Sequence[float]
) -> float:
    """The one that the fewest hits and misses contradict, and of those the nearest to the usual one."""
    seen = [(pause, is_hit) for pause, is_hit in zip(pauses, hits, strict=True) if is_hit is not None]

    def doubts(lifetime: float) -> tuple[int, float]:
        return sum(is_hit != (pause <= lifetime) for pause, is_hit in seen), abs(lifetime - usual)

    return min([usual, *others], key=doubts)

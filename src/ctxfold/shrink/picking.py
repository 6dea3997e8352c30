"""The one mechanism behind every kind: take pieces in order of preference for as long as they fit."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, count

from ctxfold.shrink.job import Job

Choice = Sequence[int]  # the numbers of pieces that are kept together or not at all
Render = Callable[[list[int]], str]

MISSES = 12  # choices that do not fit, before the budget counts as spent
NEARLY_FULL = 0.01  # of the budget


def pick(choices: Iterable[Choice], piece: Callable[[int], str], render: Render, job: Job) -> list[int]:
    """The numbers of the pieces to keep, in order. If there are any, their rendering fits the budget.

    Only a rendering shows what marks and punctuation cost. So choices are tried in batches, sized by what the
    earlier batches turned out to cost, and a batch that overflows is tried again in smaller ones.
    """
    pending = iter(choices)
    kept: set[int] = set()
    room, markup, stride, misses = job.budget, 1.0, 0.6, 0
    while misses < MISSES and room > job.budget * NEARLY_FULL:
        batch: list[Choice] = []
        added: set[int] = set()
        bare = 0  # the batch's tokens, without marks
        for choice in pending:
            if not (new := [n for n in choice if n not in kept and n not in added]):
                continue
            cost = job.measure("".join(map(piece, new))) or 1
            if batch and (bare + cost) * markup > room * stride:
                pending = chain([choice], pending)
                break
            if cost <= room:
                batch.append(choice)
                added.update(new)
                bare += cost
            elif (misses := misses + 1) >= MISSES:
                break
        if not batch:
            break
        left = job.budget - job.count(render(sorted(kept | added)))
        markup = max((room - left) / bare, 0.5)
        if left >= 0:
            kept |= added
            room, stride = left, 0.95
        elif len(batch) > 1:
            pending, stride = chain(batch, pending), stride / 2
        else:
            misses += 3  # this one cost a rendering
    return sorted(kept)


def singly(numbers: Iterable[int]) -> Iterator[Choice]:
    return zip(numbers, strict=True)


def in_turn(numbers: Iterable[int], group_of: Callable[[int], Hashable]) -> list[int]:
    """The numbers, with one of every group before a second of any."""
    seen: defaultdict[Hashable, Iterator[int]] = defaultdict(count)
    return sorted(numbers, key=lambda number: next(seen[group_of(number)]))


def blend(pieces: Sequence[str], *streams: tuple[float, Iterable[Choice]]) -> Iterator[Choice]:
    """Streams of choices as one, in which each gets its share of the characters for as long as it lasts."""
    taken: set[int] = set()

    def paced(share: float, choices: Iterable[Choice]) -> Iterator[tuple[float, Choice]]:
        spent = 0.0
        for choice in choices:
            yield spent, choice
            spent += sum(len(pieces[n]) for n in choice if n not in taken) / share
            taken.update(choice)

    return (choice for _, choice in heapq.merge(*(paced(*stream) for stream in streams), key=lambda pair: pair[0]))

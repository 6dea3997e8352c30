"""JSON: still valid JSON, with its errors, outliers and matches, and as many records named as there is room for."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain
from typing import Any

from ctxfold.shrink.excerpts import GAP, ranked
from ctxfold.shrink.job import Job
from ctxfold.shrink.json_scores import Worth
from ctxfold.shrink.picking import Choice, pick
from ctxfold.shrink.trees import Tree, parse, spell

LONG = 300  # characters, from which a string may be shrunk
STUB = 60  # characters of a long string that stand for it while the nodes are picked
TEXT_SHARE = 0.7  # of the budget, the most that is held back for long strings


def shrink_data(text: str, job: Job) -> str | None:
    try:
        value = parse(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return _shrink(value, job, reshape=True) or _emptied(value, job)


def shrink_keeping_shape(text: str, job: Job) -> str:
    try:
        value = parse(text)
    except (ValueError, RecursionError):
        value = {"text": text}
    else:
        if job.fits(text) and "NaN" not in text and "Infinity" not in text:
            return text
    return _shrink(value, job, reshape=False) or _emptied(value, None) or ""


def _emptied(value: Any, job: Job | None) -> str | None:
    """The least that is of the same type."""
    empty = "0" if isinstance(value, bytes) else json.dumps(value if value in (None, True) else type(value)())
    return empty if job is None or job.fits(empty) else None


def _shrink(value: Any, job: Job, reshape: bool) -> str | None:
    tree = Tree(value, reshape)
    if len(tree.values) <= job.budget and job.fits(whole := tree.render(range(len(tree.values)), {})):
        return whole
    size = min(LONG, job.piece_size)
    texts = {number: text for number, text in enumerate(tree.values) if type(text) is str and len(text) > size}
    stubs = {number: text[: min(STUB, size // 4)] + GAP for number, text in texts.items()}
    worth = Worth(tree, job)

    def piece(number: int) -> str:
        return "," if number in tree.children else spell(stubs.get(number, tree.values[number]))

    choices = _choices(tree, worth)
    held_back = _held_back(tree, texts, job) if reshape else 0
    if not reshape and isinstance(value, dict):
        choices = chain(([0, field] for field in tree.children.get(0, ())), choices)
    kept = pick(choices, piece, lambda kept: tree.render(kept, stubs), job._replace(budget=job.budget - held_back))
    if not kept:
        return None
    weights = {n: 1 + 9 * float(worth.matches[n]) for n in kept if n in texts}
    return _with_texts(tree, kept, stubs, weights, job)


def _choices(tree: Tree, worth: Worth) -> Iterator[Choice]:
    @cache
    def setting(parent: int) -> list[int]:
        """What a value cannot be read without: the nodes above it, and the labels of those that are records."""
        return [number for above in tree.path(parent) for number in (above, *worth.label(above))]

    yield [0]
    for leaf in ranked(worth.scores):
        yield [leaf, *setting(tree.parents[leaf])]


def _held_back(tree: Tree, texts: Mapping[int, str], job: Job) -> int:
    """Long strings get a share of the budget that follows their share of the input."""
    length = sum(map(len, texts.values()))
    return int(min(length / 4, job.budget * TEXT_SHARE * length / (length + 16 * len(tree.values))))


def _with_texts(tree: Tree, kept: list[int], stubs: Mapping[int, str], weights: Mapping[int, float], job: Job) -> str:
    """Spend what is left on the long strings that were kept. The shortest go first, and pass on what they spare."""
    stubbed = tree.render(kept, stubs)
    quoted = job._replace(count=lambda text: job.count(spell(text)))
    spare = job.budget - job.count(stubbed)
    for _ in range(3 if weights else 0):
        strings, left, weight = dict(stubs), spare, sum(weights.values())
        for number in sorted(weights, key=lambda number: len(tree.values[number]) / weights[number]):
            stub = quoted.count(stubs[number])
            if (extra := int(left * weights[number] / weight)) >= 8:
                strings[number] = quoted.shrink(tree.values[number], stub + extra)
                left -= quoted.count(strings[number]) - stub
            weight -= weights[number]
        short = tree.render(kept, strings)
        if (excess := job.count(short) - job.budget) <= 0:
            return short
        spare -= 2 * excess + 2
    return stubbed

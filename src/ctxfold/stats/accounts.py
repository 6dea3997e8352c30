"""From billed usage to figures: what a call would have cost the other way, and why it missed the cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

from ctxfold.messages import Json, Usage
from ctxfold.stats.records import Call

# Notices that mean that a request went out as it came, though it was ours to fold.
FAULTS = frozenset({"store-failed", "too-slow", "fit-failed", "not-understood", "not-folded", "view-refused"})


@dataclass
class Figures:
    """Costs are in dollars, and leave out the calls that are `unpriced`. Misses are in tokens."""

    calls: int = 0
    cost: float = 0.0  # as billed
    cost_with: float = 0.0  # ctxfold: an estimate in the shadow, and otherwise as billed
    cost_without: float = 0.0  # the other way round
    input_tokens: int = 0  # as billed
    tokens_with: int = 0
    tokens_without: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    folds: int = 0
    recalls: int = 0
    compactions: int = 0  # that ctxfold answered
    missed_new: int = 0
    missed_fold: int = 0
    missed_expiry: int = 0
    missed_other: int = 0  # the client changed its prompt or its model, or the provider did not cache
    unpriced: int = 0  # with no usage, or no known price
    unfolded: int = 0  # because of a fault
    failed: int = 0  # the client got an error
    shadow_calls: int = 0
    notices: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: Figures) -> Figures:
        return Figures(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    def to_json(self) -> Json:
        return vars(self) | {"saving": self.saving}

    @property
    def saving(self) -> float:
        """A share of the cost, or of the input tokens where no price is known."""
        ours, theirs = (self.cost_with, self.cost_without) if self.cost else (self.tokens_with, self.tokens_without)
        return 1 - ours / theirs if theirs else 0.0


class Account(NamedTuple):
    call: Call
    figures: Figures
    other: Usage  # the estimate for its first round: without ctxfold, or in the shadow with it


def accounts(calls: Iterable[Call]) -> Iterator[Account]:
    """`calls` are in order."""
    last: dict[tuple[str, str], Account] = {}
    for call in calls:
        account = _account(call, last.get((call.session, call.thread)) if call.thread else None)
        if call.usages:
            last[call.session, call.thread] = account
        yield account


def grouped(all: Iterable[Account], key: Callable[[Call], str]) -> dict[str, list[Account]]:
    groups: dict[str, list[Account]] = {}
    for account in all:
        groups.setdefault(key(account.call), []).append(account)
    return groups


def total(all: Iterable[Account]) -> Figures:
    """Beside real savings, those of a shadow run do not count: its calls cost what was billed, either way."""
    figures = [account.figures for account in all]
    if any(not each.shadow_calls for each in figures):
        figures = [
            replace(each, cost_with=each.cost, tokens_with=each.input_tokens, folds=0) if each.shadow_calls else each
            for each in figures
        ]
    return sum(figures, Figures())


def _account(call: Call, before: Account | None) -> Account:
    billed = Usage.total(call.usages)
    figures = Figures(
        calls=1,
        cost=sum(call.costs),
        input_tokens=billed.input,
        cached_tokens=billed.cache_read,
        output_tokens=billed.output,
        folds=call.folds,
        recalls=call.recalls,
        compactions=call.is_answered,
        unpriced=call.status == 200 and not (call.costs or call.is_answered),
        unfolded=not FAULTS.isdisjoint(call.notices),
        failed=call.status not in (200, 499),  # the second, for a client that hung up
        shadow_calls=call.is_shadow,
        notices=Counter(call.notices.keys()),
    )
    if not call.usages:
        if call.status == 200:
            figures.tokens_with, figures.tokens_without = call.view, call.history
        return Account(call, figures, Usage())

    first, other = call.usages[0], _the_other_way(call, before)
    other_cost = call.costs[0] + _price(call, other) - _price(call, first) if call.costs else 0.0
    if call.is_shadow:
        figures.cost_with, figures.cost_without = other_cost, figures.cost
        figures.tokens_with, figures.tokens_without = other.input, billed.input
    else:
        figures.cost_with, figures.cost_without = figures.cost, other_cost
        figures.tokens_with, figures.tokens_without = billed.input, other.input
    _split_misses(figures, call, before)
    return Account(call, figures, other)


def _is_expired(call: Call, before: Account) -> bool:
    return call.at - before.call.at > before.call.lifetime


def _the_other_way(call: Call, before: Account | None) -> Usage:
    """Where it is in doubt, the estimate favours the way without ctxfold."""
    first, spared = call.usages[0], call.history - call.view
    if not spared:
        return first
    size = max(first.input + (-spared if call.is_shadow else spared), 0)
    has_cache = any(first[1:3]) or (before and before.figures.cached_tokens)
    if not before or _is_expired(call, before) or call.model != before.call.model or not has_cache:
        read = first.cache_read if before else first.cache_read + spared * bool(first.cache_read > call.fixed)
        read = min(read, call.fixed) if call.is_shadow and call.folds else read
    elif call.is_shadow:
        read = min(call.kept, first.cache_read) if call.folds else size - (first.input - first.cache_read)
    elif call.history < before.call.history / 2:  # the client has compacted
        read = call.fixed
    else:
        read = max(before.other.input - call.rewritten, call.fixed) if first.cache_read or call.folds else 0
    return first.resized(size, read)


def _price(call: Call, usage: Usage) -> float:
    return usage.cache_read * call.read_price + (usage.input - usage.cache_read) * call.miss_price


def _split_misses(figures: Figures, call: Call, before: Account | None) -> None:
    first, *hidden = (usage.input - usage.cache_read for usage in call.usages)
    figures.missed_new = first + sum(hidden)
    if not before:
        return
    size, earlier = call.usages[0].input, before.call.usages[-1].input
    is_folded = call.folds and not call.is_shadow
    grown = call.history - before.call.history if is_folded else size - earlier
    again = first - min(first, max(grown, 0))
    figures.missed_new -= again
    if _is_expired(call, before):
        figures.missed_expiry = again
    elif is_folded:
        figures.missed_fold = again
    else:
        figures.missed_other = again

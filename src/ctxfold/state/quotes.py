"""Keeps the user's standing instructions as quotations, within a cap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctxfold.entries import Entry
from ctxfold.state.instructions import LIFT, instructions_in, is_second_thought, may_revise, retracts
from ctxfold.state.modules import term_set

MAX_QUOTES = 48
_JUST_SAID = 4  # messages
_MAX_REVISIONS = 3  # of one rule


class Quote(NamedTuple):
    text: str
    ref: str
    position: int
    force: int
    since: int  # the position at which it was first said
    date: str = ""
    revised_by: tuple[str, ...] = ()  # the later quotations without which it is never shown

    @property
    def line(self) -> str:
        return f'- #{self.ref}{f" ({self.date})" if self.date else ""}: "{self.text}"'


def with_quotes_from(quotes: tuple[Quote, ...], entry: Entry, history: Sequence[Entry]) -> tuple[Quote, ...]:
    """The quotations after a person's turn; the same object if it adds none."""
    found = instructions_in(entry.words)
    task = next((earlier for earlier in history if earlier.words), entry) if found else entry
    if task.position == entry.position:  # every view has the task already
        return quotes
    for text, force in found[:MAX_QUOTES]:
        since = next((quote.since for quote in quotes if quote.text == text), entry.position)
        new = Quote(text, entry.ref, entry.position, force, since)
        revised = _revised(new, quotes) if may_revise(text) else []
        if force != LIFT or revised or retracts(text) or _revises_task(text, task):
            quotes = (*(_linked(old, new) if old in revised else old for old in quotes if old.text != text), new)
    return quotes if len(quotes) <= MAX_QUOTES else tuple(worthiest(quotes, MAX_QUOTES, lambda _: 1))


def worthiest(quotes: Sequence[Quote], room: int, cost: Callable[[Quote], int]) -> list[Quote]:
    """Those that fit in `room`, in order. The firmest, the earliest and the latest take turns, so no flood wins."""
    by_text = {quote.text: quote for quote in quotes}
    earliest = sorted(quotes, key=lambda quote: (quote.force == LIFT, quote.since))
    firmest = sorted(earliest, key=lambda quote: -quote.force)
    chosen: set[str] = set()
    for turn in zip(firmest, earliest, reversed(quotes), strict=True):
        for quote in turn:
            group = _with_revisions(quote, by_text) - chosen
            price = sum(cost(by_text[text]) for text in group)
            if price <= room:
                chosen |= group
                room -= price
    return [quote for quote in quotes if quote.text in chosen]


def _with_revisions(quote: Quote, by_text: dict[str, Quote]) -> set[str]:
    return {quote.text, *(text for text in quote.revised_by if text in by_text)}


def _linked(old: Quote, new: Quote) -> Quote:
    others = [text for text in old.revised_by if text != new.text]
    return old._replace(revised_by=(*others[1 - _MAX_REVISIONS :], new.text))


def _revised(new: Quote, quotes: Sequence[Quote]) -> list[Quote]:
    """The rules that `new` speaks of."""
    rules = [quote for quote in quotes if quote.force != LIFT and quote.text != new.text]
    named = [rule for rule in rules if _share_a_subject(new.text, rule.text)]
    if named or not rules:
        return named
    just_said = new.position - rules[-1].position <= _JUST_SAID
    return rules[-1:] if retracts(new.text) or (just_said and is_second_thought(new.text)) else []


def _revises_task(text: str, task: Entry) -> bool:
    return any(force != LIFT and _share_a_subject(text, rule) for rule, force in instructions_in(task.words))


def _share_a_subject(one: str, other: str) -> bool:
    return bool(term_set(one) & term_set(other))

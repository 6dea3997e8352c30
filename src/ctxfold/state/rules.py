"""Keeps the user's standing instructions as quotations, within a cap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctxfold.entries import Entry
from ctxfold.state.instructions import Instruction, instructions_in
from ctxfold.state.topics import topics
from ctxfold.text.sentences import date_line

MAX_QUOTES = 48
_JUST_SAID = 4  # messages
_DATE_REACH = 200  # messages that one date line governs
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
    task = next((earlier for earlier in history if earlier.words), entry)
    if task.position == entry.position:  # every view has the task already
        return quotes
    for said in instructions_in(entry.words)[:MAX_QUOTES]:
        revised = _revised(said, entry.position, quotes)
        if said.force or revised or "retraction" in said.senses or _revises_task(said, task):
            since = next((quote.since for quote in quotes if quote.text == said.text), entry.position)
            new = Quote(said.text, entry.ref, entry.position, said.force, since, _date_of(history, entry))
            quotes = (*(_linked(old, new, revised) for old in quotes if old.text != new.text), new)
    return quotes if len(quotes) <= MAX_QUOTES else tuple(worthiest(quotes, MAX_QUOTES, lambda _: 1))


def worthiest(quotes: Sequence[Quote], room: int, cost: Callable[[Quote], int]) -> list[Quote]:
    """Those that fit in `room`, in order. The firmest, the earliest and the latest take turns, so no flood wins."""
    by_text = {quote.text: quote for quote in quotes}
    earliest = sorted(quotes, key=lambda quote: (not quote.force, quote.since))
    firmest = sorted(earliest, key=lambda quote: -quote.force)
    chosen: set[str] = set()
    for turn in zip(firmest, earliest, reversed(quotes), strict=True):
        for quote in turn:
            group = ({quote.text, *quote.revised_by} & by_text.keys()) - chosen
            price = sum(cost(by_text[text]) for text in group)
            if price <= room:
                chosen |= group
                room -= price
    return [quote for quote in quotes if quote.text in chosen]


def _revised(said: Instruction, position: int, quotes: Sequence[Quote]) -> set[str]:
    """The quotations that a sentence lifts, changes or restores, as far as its words tell."""
    others = [quote for quote in quotes if quote.text != said.text]
    rules = [quote for quote in others if quote.force]
    changes = bool(said.senses & {"change", "retraction", "undo"})
    subject = topics(said.text)
    named = {old.text for old in others if (changes if old.force else said.force) and subject & topics(old.text)}
    if named or not rules:
        return named
    undoes = "undo" in said.senses and position - rules[-1].position <= _JUST_SAID
    return {rules[-1].text} if undoes or "retraction" in said.senses else set()


def _linked(old: Quote, new: Quote, revised: set[str]) -> Quote:
    """`old`, tied to `new` if that revises it or one of its revisions. Of the earlier ones, the closest stay tied."""
    if revised.isdisjoint((old.text, *old.revised_by)):
        return old
    earlier = [text for text in old.revised_by if text != new.text]
    earlier.sort(key=lambda text: len(topics(text) & topics(old.text)) / (len(topics(text)) + 1))
    return old._replace(revised_by=(*earlier[1 - _MAX_REVISIONS :], new.text))


def _revises_task(said: Instruction, task: Entry) -> bool:
    subject = topics(said.text)
    return any(rule.force and subject & topics(rule.text) for rule in instructions_in(task.words))


def _date_of(history: Sequence[Entry], turn: Entry) -> str:
    """The last date line that a person wrote, up to this turn."""
    earlier = history[max(turn.position - _DATE_REACH, 0) : turn.position + 1]
    lines = (date_line(entry.words) for entry in reversed(earlier) if entry.words)
    return next(filter(None, lines), "").strip("[]【】()# \r\n")

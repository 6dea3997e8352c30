"""The one place where a strategy's choice becomes a view that keeps the guarantees."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from ctxfold.entries import Entry, Round, tokens_of
from ctxfold.errors import CtxfoldError
from ctxfold.fold.arrival import is_mid_reply
from ctxfold.fold.background import Background
from ctxfold.fold.draft import Draft, Gap, Strategy, Writer
from ctxfold.fold.layout import Laid, Layout, spans_outside
from ctxfold.fold.log_call import heading
from ctxfold.fold.pairs import settled
from ctxfold.fold.related import related_turns
from ctxfold.fold.required import Required, fitted, foldable_rounds, opening_end, repeated
from ctxfold.fold.sent import LastFold, View
from ctxfold.fold.shrinking import MessageShrinker
from ctxfold.fold.standing import Standing
from ctxfold.fold.stubs import pointing
from ctxfold.fold.telling import DEPTH, Crowded, Teller
from ctxfold.fold.thought import opening_thought
from ctxfold.history import EntryFactory
from ctxfold.messages import Json
from ctxfold.search import HistoryIndex
from ctxfold.state.notes import Notes

QUOTATION_SHARE = 0.3  # of the spare room: the most that the user's standing instructions take
THOUGHT_SHARE = 0.2  # of the limit: the most for the thinking that opened a folded turn
OWNING_UP = 30  # tokens of the mark for a call's arguments, which comes after the fitting


class TooLarge(Exception):
    """Even the smallest view is over the limit."""

    def __init__(self, breakdown: dict[str, int]) -> None:
        self.breakdown = breakdown


class Folded(NamedTuple):
    view: View
    last: LastFold
    repairs: tuple[str, ...]
    summary: Any


@dataclass
class Fold:
    """One fold of one view."""

    history: Sequence[Entry]
    start: int  # the number of leading system messages
    view: View
    notes: Notes
    memo: Json
    limit: int  # what the budget leaves after the system prompt and the tools
    strategy: Strategy
    shrinker: MessageShrinker
    summarize: Writer | None
    index: HistoryIndex
    cache: dict[Any, Any]
    keep_rounds: int | None = None
    is_asked: bool = False  # by the program or a round trigger, so the view may well fit
    keep_tools: Collection[str] = ()
    is_cached: bool = True
    related_room: int = 0
    settled_end: int = -1  # the last fold's
    in_force: int = 0  # what a first try has found the log to need
    repairs: list[str] = field(default_factory=list)
    unfinished: int | None = None

    @property
    def factory(self) -> EntryFactory:
        return self.shrinker.factory

    @cached_property
    def _standing(self) -> Standing:
        later = self.history[opening_end(self.history, self.start) :]
        return Standing([entry for entry in later if entry.message.role == "system"], self.factory)

    @cached_property
    def _background(self) -> Background:
        return Background.of(self.history, self.factory)

    def run(self) -> Folded:
        count = self.factory.counter.text
        gap = Gap(self.history, (), (), (), self.notes, 0, count, None, self.cache, keep_tools=self.keep_tools)
        gap = replace(gap, is_asked=self.is_asked, is_cached=self.is_cached)
        teller = Teller(gap, self.start, self.limit, self.factory, self.summarize, self.memo)
        try:
            return self._try(teller)
        except Crowded as crowded:
            self.in_force = crowded.wanted
            return self._try(teller)

    def _try(self, teller: Teller) -> Folded:
        required, older = self._required()
        layout, spare = self._fit(required)
        system = self._standing.speaking(spare)
        spare -= tokens_of(system.spoken)
        quotations = int(spare * QUOTATION_SHARE)
        count = self.factory.counter.text
        spare -= count(self.notes.render(count, quotations, lambda _: True)) - count(layout.anchors)
        draft = self._choose(older, layout.rounds[-1], spare)
        related = min(self.related_room, spare) if draft.related_turns else 0
        if related:
            draft = self._choose(older, layout.rounds[-1], spare - related)

        layout = self._keep(layout, draft.rounds, system, quotations, self.limit - related)
        if related:
            turns = related_turns(self.history, self._spans(layout), related, self.index, self.factory)
            layout = layout._replace(related=turns)
        layout, laid = teller.tell(layout, draft, may_ask_for_room=not self.in_force)
        shares = {
            "task": tokens_of([*layout.opening, *(() if layout.sections else layout.still_repeated)]),
            "log": count(layout.log) + sum(tokens_of(block.entries) for block in layout.sections),
            "anchors": count(layout.anchors),
        }
        view = View.of(self.shrinker.relieve(laid.entries), self.factory)
        last = LastFold(
            laid.log_end,
            shares,
            teller.memo,
            None,
            self.unfinished,
            draft.related_turns,
            draft.folds_early,
            self._marks(laid),
        )
        return Folded(view, last, tuple(dict.fromkeys(self.repairs)), teller.summary.report if teller.summary else None)

    def _marks(self, laid: Laid) -> tuple[int, ...]:
        """The ends of the sections that are now settled, and of those that were."""
        return tuple(sorted({laid.settled_end, min(self.settled_end, laid.settled_end)} - {-1}, reverse=True))

    def unshrunk_size(self) -> int:
        """The least limit at which nothing that a view must show is shrunk."""
        return self._bare(self._required()[0]).laid(self.factory).tokens

    def _required(self) -> tuple[Required, list[Round]]:
        """What must be shown, and the older rounds that a strategy may keep."""
        end = opening_end(self.history, self.start)
        opening = tuple(self.history[self.start : end])
        *older, newest = foldable_rounds(self.view.entries, self.history, end) or [Round(())]
        read_from = 0
        if compacted := [index for index, round_ in enumerate(older) if _is_compaction(round_)]:
            # The provider's own summary stays, and it ignores whatever stands before that.
            read_from = older[compacted[-1]].entries[0].position
            opening += self._settled(older[compacted[-1]]).entries
            older = older[compacted[-1] + 1 :]
        if newest.entries and is_mid_reply(newest.entries):
            self.unfinished = newest.entries[0].position
        newest = self._settled(newest)
        seen = {entry.position for entry in (*opening, *newest.entries) if entry.position >= read_from}
        return Required(opening, repeated(self.history, seen, self.factory), newest), older

    def _bare(self, required: Required) -> Layout:
        pins = self.notes.render(self.factory.counter.text, 0, lambda _: False)
        layout = Layout(required.opening, required.repeated, [required.newest], self._background, anchors=pins)
        return self._headed(layout._replace(system=self._standing.ahead_of({each.position for each in layout.kept})))

    def _fit(self, required: Required) -> tuple[Layout, int]:
        """The smallest view that is worth sending, and the tokens that it leaves."""
        layout = self._bare(required)
        has_gap = bool(layout.log)
        size = layout.laid(self.factory).tokens
        limit = self.limit - (size - tokens_of(required.entries))
        while True:
            smaller = fitted(required, limit, self.shrinker, has_gap, self.in_force)
            if smaller != required:
                layout = self._bare(smaller)
                size = layout.laid(self.factory).tokens
            if size <= self.limit:
                return layout, self.limit - size
            if limit < 0 or tokens_of(smaller.entries) > limit + OWNING_UP:
                parts = self.notes.breakdown(self.factory.counter.text)
                parts |= {
                    "task": tokens_of([*smaller.opening, *smaller.repeated]),
                    "newest round": smaller.newest.tokens,
                } | ({"later tools and settings": tokens_of(layout.system)} if layout.system else {})
                raise TooLarge(parts | {"framing": size - sum(parts.values())})
            limit -= size - self.limit

    def _choose(self, older: Sequence[Round], newest: Round, spare: int) -> Draft:
        """Ask the strategy, and accept from it only rounds that it was offered, as they were or made smaller."""
        # A fold that the budget did not force takes its measure from the view, or its log would only grow.
        room = newest.tokens + max(spare - (max(self.limit - self.view.tokens, 0) if self.is_asked else 0), 0)
        offered = (*older, newest) if newest.entries else tuple(older)
        allowed = {id(round_): round_ for round_ in offered}

        def allow(round_: Round, smaller: Round) -> Round:
            return allowed.setdefault(id(smaller), smaller) if id(round_) in allowed else smaller

        draft = Draft(
            offered,
            room,
            int(DEPTH * room),
            self.keep_rounds,
            self.history,
            self.notes,
            mask=lambda round_: allow(round_, self.shrinker.mask(round_)),
            shrink=lambda round_, tokens: allow(round_, self.shrinker.shrunk_round(round_, tokens)),
        )
        chosen = self.strategy(draft) if offered else draft
        if any(id(round_) not in allowed and round_ not in offered for round_ in chosen.rounds):
            raise CtxfoldError("A strategy may return only the rounds of its draft: as they are, masked or shrunk.")
        by_position = {round_.entries[0].position: round_ for round_ in chosen.rounds}
        last = newest.entries[0].position if newest.entries else -1
        kept = (*(by_position[position] for position in sorted(by_position) if position != last), newest)
        chosen = replace(chosen, rounds=kept, room=room, target=min(chosen.target, room))
        if self.is_asked and self.keep_rounds and newest.entries:
            chosen = chosen.keeping(chosen.last_replies(self.keep_rounds))
        return chosen.keeping(chosen.newest(room - self.in_force))

    def _keep(self, layout: Layout, rounds: Sequence[Round], system: Standing, quotations: int, limit: int) -> Layout:
        """The layout with these rounds, or with fewer if repairs and seams make them too large."""
        bare, count = layout, self.factory.counter.text
        older = [each for round_ in rounds[:-1] if (each := self._settled(round_)).entries]
        thought = opening_thought(self.history, int(THOUGHT_SHARE * limit), self.factory)
        while True:
            layout = self._headed(
                bare._replace(rounds=[*system.in_order(older, rounds[-1]), rounds[-1]], thought=thought)
            )
            kept = {entry.position for entry in layout.kept}
            copied = {entry.ref for entry in layout.still_repeated}

            def is_folded(position: int, kept: set[int] = kept, copied: set[str] = copied) -> bool:
                return position not in kept and self.history[position].ref not in copied

            layout = layout._replace(
                system=system.ahead_of(kept),
                anchors=self.notes.render(count, quotations, is_folded),
            )
            excess = layout.laid(self.factory).tokens - limit
            if excess <= 0:
                return layout
            if not older:
                return layout if excess <= self.limit - limit else bare
            while older and excess > 0:
                excess -= older.pop(0).tokens

    def _headed(self, layout: Layout) -> Layout:
        spans = self._spans(layout)
        return layout._replace(log=heading(self.history, spans) if spans else "")

    def _spans(self, layout: Layout) -> tuple[range, ...]:
        return spans_outside(layout.kept, self.start, len(self.history))

    def _settled(self, round_: Round) -> Round:
        round_, repairs = settled(round_, self.factory, self._background.calls)
        self.repairs += repairs
        return pointing(round_, self.history, self.factory)


def _is_compaction(round_: Round) -> bool:
    return any(part.kind == "compaction" for entry in round_.entries for part in entry.message.parts)

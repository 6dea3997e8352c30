"""The one place where a strategy's choice becomes a view that keeps the guarantees."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ctxfold.entries import Entry, Round, tokens_of
from ctxfold.errors import CtxfoldError
from ctxfold.fold.arrival import is_mid_reply
from ctxfold.fold.draft import Draft, Gap, Log, Strategy, Writer
from ctxfold.fold.layout import Laid, Layout, merged_system, spans_outside, standing_system
from ctxfold.fold.log_call import find_log_call, heading, without_tool_output
from ctxfold.fold.pairs import settled
from ctxfold.fold.related import related_turns
from ctxfold.fold.required import Required, fitted, foldable_rounds, opening_end, repeated
from ctxfold.fold.sections import SectionSetter
from ctxfold.fold.sent import LastFold, View
from ctxfold.fold.shrinking import MessageShrinker
from ctxfold.fold.stubs import pointing
from ctxfold.formats.values import without
from ctxfold.history import EntryFactory
from ctxfold.messages import Json
from ctxfold.naming import name_of
from ctxfold.search import HistoryIndex
from ctxfold.shrink import shrink_with
from ctxfold.state.notes import Notes
from ctxfold.tokens import Count

DEPTH = 0.6  # of the room: where a fold lands
LOG_FLOOR = 0.25  # of the room: what the log gets even when the rounds alone reach the target
SUMMARY_SHARE = 0.35  # of the log's room
QUOTATION_SHARE = 0.3  # of the spare room: the most that the user's standing instructions take
YIELDING = 0.75  # of the recent rounds: the most that they give up for what is in force
MOST_TRIES = 5  # at sections that fit
OWNING_UP = 30  # tokens of the mark for a call's arguments, which comes after the fitting
LEGEND_TOKENS = 30
LEAST_LOG_TOKENS = 24


class TooLarge(Exception):
    """Even the smallest view is over the limit."""

    def __init__(self, breakdown: dict[str, int]) -> None:
        self.breakdown = breakdown


class _Crowded(Exception):
    """What is in force would fit, if the recent rounds took less."""

    def __init__(self, wanted: int) -> None:
        self.wanted = wanted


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
    summary: Log | None = None
    unfinished: int | None = None

    @property
    def factory(self) -> EntryFactory:
        return self.shrinker.factory

    def run(self) -> Folded:
        try:
            return self._try()
        except _Crowded as crowded:
            self.in_force = crowded.wanted
            return self._try()

    def _try(self) -> Folded:
        required, older = self._required()
        layout, spare = self._fit(required)
        system = standing_system(
            [entry for entry in self.history[self.start :] if entry.message.role == "system"], spare
        )
        spare -= tokens_of(system)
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
        layout, laid = self._tell(layout, draft)
        shares = {
            "task": tokens_of([*layout.opening, *(() if layout.sections else layout.still_repeated)]),
            "log": count(layout.log) + sum(tokens_of(block.entries) for block in layout.sections),
            "anchors": count(layout.anchors),
        }
        view = View.of(self.shrinker.relieve(laid.entries), self.factory)
        last = LastFold(
            laid.log_end,
            shares,
            self.memo,
            None,
            self.unfinished,
            draft.related_turns,
            draft.folds_early,
            self._marks(laid),
        )
        return Folded(view, last, tuple(dict.fromkeys(self.repairs)), self.summary.report if self.summary else None)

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
        return self._headed(Layout(required.opening, required.repeated, [required.newest], anchors=pins))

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
                }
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

    def _keep(
        self, layout: Layout, rounds: Sequence[Round], system: Sequence[Entry], quotations: int, limit: int
    ) -> Layout:
        """The layout with these rounds, or with fewer if repairs and seams make them too large."""
        bare, count = layout, self.factory.counter.text
        older = [each for round_ in rounds[:-1] if (each := self._settled(round_)).entries]
        while True:
            layout = self._headed(bare._replace(rounds=[*older, rounds[-1]]))
            kept = {entry.position for entry in layout.kept}
            copied = {entry.ref for entry in layout.still_repeated}

            def is_folded(position: int, kept: set[int] = kept, copied: set[str] = copied) -> bool:
                return position not in kept and self.history[position].ref not in copied

            layout = layout._replace(
                system=merged_system([entry for entry in system if entry.position not in kept], self.factory),
                anchors=self.notes.render(count, quotations, is_folded),
            )
            excess = layout.laid(self.factory).tokens - limit
            if excess <= 0:
                return layout
            if not older:
                return layout if excess <= self.limit - limit else bare
            while older and excess > 0:
                excess -= older.pop(0).tokens

    def _tell(self, layout: Layout, draft: Draft) -> tuple[Layout, Laid]:
        """Add the summary and the log, in what room is left."""
        laid = layout.laid(self.factory)
        if laid.tokens > self.limit:
            layout = layout._replace(related=())
            laid = layout.laid(self.factory)
        spans = self._spans(layout)
        if not spans or not (draft.writer or self.summarize):
            return layout, laid
        log_call = find_log_call(self.history, spans, self.factory)
        count = self.factory.counter.text
        if log_call and log_call.tokens > (self.limit - laid.tokens) / 2:
            log_call = None
        free = self.limit - laid.tokens - LEGEND_TOKENS - (log_call.tokens if log_call else 0)
        room = min(free, max(draft.target - draft.tokens, int(LOG_FLOOR * draft.target / DEPTH)))
        # Sections show a person's words in their place, so they need no quotations.
        unquoted = layout._replace(log="", anchors=self.notes.render(count, 0, lambda _: False))
        most = self.limit - laid.tokens + count(layout.anchors) - count(unquoted.anchors) - LEGEND_TOKENS
        if room < LEAST_LOG_TOKENS:
            return layout, laid

        shown = [*self.history[: self.start], *layout.kept, *layout.still_repeated]
        shrunk = tuple(entry.position for entry in layout.rounds[-1].entries if entry.edited and entry.position >= 0)
        history = self.history if log_call else without_tool_output(self.history)
        carries = self.factory.format.carries_text if log_call else lambda _: False
        gap = Gap(history, spans, shown, shrunk, self.notes, room, count, None, self.cache)
        gap = replace(gap, most=most, keep_tools=self.keep_tools, can_carry=carries, is_asked=self.is_asked)
        gap = replace(gap, is_cached=self.is_cached)
        if self.summary is None:
            self.summary = self._write("summary", self.summarize, gap, SUMMARY_SHARE if draft.writer else 1)
        summary, memo = self.summary, self.memo
        excess = count(summary.text) + count(summary.quotes)
        for _ in range(MOST_TRIES):
            gap = replace(gap, room=gap.room - excess, most=gap.most - excess)
            self.memo = memo
            log = self._write_log(draft.writer, gap)
            if not log.sections:
                break
            if not self.in_force and log.wanted > gap.most and log.wanted <= gap.most + YIELDING * draft.tokens:
                self.memo = memo
                raise _Crowded(log.wanted + LEGEND_TOKENS + excess)
            told = self._in_sections(unquoted, log, summary, bool(log_call))
            if (excess := (full := told.laid(self.factory)).tokens - self.limit) <= 0:
                return told, full
            excess = max(2 * excess, gap.most // 8)
            gap = replace(gap, room=max(gap.room, excess + 1), is_cached=False)

        text, quotes = _joined(summary.text, log.text), _joined(summary.quotes, log.quotes)
        while text or quotes:
            told = layout._replace(
                log_call=log_call if text else None,
                log=_joined(heading(self.history, spans, log.legend if log.text else ""), text),
                anchors=_joined(quotes, layout.anchors),
            )
            full = told.laid(self.factory)
            if (excess := full.tokens - self.limit) <= 0:
                return told, full
            text, quotes = (_trimmed(text, excess, count), quotes) if text else ("", "")
        return layout, laid

    def _in_sections(self, layout: Layout, log: Log, summary: Log, has_tool_output: bool) -> Layout:
        """A summary opens the last section that may hold it."""
        sections = list(log.sections)
        homes = [at for at, each in enumerate(sections) if each.call or not (has_tool_output or each.is_kept)]
        if homes and (text := _joined(summary.text, log.text)):
            sections[homes[-1]] = sections[homes[-1]]._replace(text=_joined(text, sections[homes[-1]].text))
        blocks = SectionSetter(self.history, layout.still_repeated, self.factory).blocks(sections)
        anchors = _joined(summary.quotes, log.quotes, layout.anchors)
        settled = sections[log.settled].span.start if 0 < log.settled < len(sections) else 0
        return layout._replace(sections=[block for block in blocks if block.entries], anchors=anchors, settled=settled)

    def _write(self, name: str, writer: Writer | None, gap: Gap, share: float) -> Log:
        if not writer or gap.room <= 0:
            return Log()
        log = writer(replace(gap, room=int(gap.room * share), memo=self.memo.get(name)))
        self.memo = self.memo | {name: log.memo}
        return log

    def _write_log(self, writer: Writer | None, gap: Gap) -> Log:
        """A strategy may hand over to another writer, so each has a memo of its own."""
        name = f"log:{getattr(writer, '__module__', '')}.{name_of(writer)}"
        if writer and "log" in self.memo:  # a fold stored by release 0.1.0 does not name its writer
            self.memo = without(self.memo, "log") | {name: self.memo["log"]}
        return self._write(name, writer, gap, 1)

    def _headed(self, layout: Layout) -> Layout:
        spans = self._spans(layout)
        return layout._replace(log=heading(self.history, spans) if spans else "")

    def _spans(self, layout: Layout) -> tuple[range, ...]:
        return spans_outside(layout.kept, self.start, len(self.history))

    def _settled(self, round_: Round) -> Round:
        round_, repairs = settled(round_, self.factory)
        self.repairs += repairs
        return pointing(round_, self.history, self.factory)


def _is_compaction(round_: Round) -> bool:
    return any(part.kind == "compaction" for entry in round_.entries for part in entry.message.parts)


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _trimmed(text: str, excess: int, count: Count) -> str:
    room = count(text) - excess - 1
    return shrink_with(text, room, "", count) if room >= LEAST_LOG_TOKENS else ""

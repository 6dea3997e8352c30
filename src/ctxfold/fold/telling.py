"""Asking the summariser and the strategy's writer to tell of a gap, and making what they say fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ctxfold.entries import Entry
from ctxfold.fold.draft import Draft, Gap, Log, Writer
from ctxfold.fold.layout import Laid, Layout, spans_outside
from ctxfold.fold.log_call import can_carry_a_log, find_log_call, heading, without_tool_output
from ctxfold.fold.sections import SectionSetter
from ctxfold.formats.values import without
from ctxfold.history import EntryFactory
from ctxfold.messages import Json
from ctxfold.naming import name_of
from ctxfold.shrink import shrink_with
from ctxfold.tokens import Count

DEPTH = 0.6  # of the room: where a fold lands
LOG_FLOOR = 0.25  # of the room: what the log gets even when the rounds alone reach the target
SUMMARY_SHARE = 0.35  # of the log's room
YIELDING = 0.75  # of the recent rounds: the most that they give up for what is in force
MOST_TRIES = 5  # at sections that fit
LEGEND_TOKENS = 30
LEAST_LOG_TOKENS = 24


class Crowded(Exception):
    """What is in force would fit, if the recent rounds took less."""

    def __init__(self, wanted: int) -> None:
        self.wanted = wanted


@dataclass
class Teller:
    blank: Gap  # what holds for any layout
    start: int
    limit: int
    factory: EntryFactory
    summarize: Writer | None
    memo: Json
    summary: Log | None = None  # asked for once, however many layouts are tried

    @property
    def history(self) -> Sequence[Entry]:
        return self.blank.history

    def tell(self, layout: Layout, draft: Draft, may_ask_for_room: bool) -> tuple[Layout, Laid]:
        """Add the summary and the log, in what room is left."""
        laid = layout.laid(self.factory)
        if laid.tokens > self.limit:
            layout = layout._replace(related=())
            laid = layout.laid(self.factory)
        spans = spans_outside(layout.kept, self.start, len(self.history))
        if not spans or not (draft.writer or self.summarize):
            return layout, laid
        log_call = find_log_call(self.history, spans, self.factory)
        count = self.factory.counter.text
        if log_call and log_call.tokens > (self.limit - laid.tokens) / 2:
            log_call = None
        free = self.limit - laid.tokens - LEGEND_TOKENS - (log_call.tokens if log_call else 0)
        room = min(free, max(draft.target - draft.tokens, int(LOG_FLOOR * draft.target / DEPTH)))
        # Sections show a person's words in their place, so they need no quotations.
        unquoted = layout._replace(log="", anchors=self.blank.notes.render(count, 0, lambda _: False))
        most = self.limit - laid.tokens + count(layout.anchors) - count(unquoted.anchors) - LEGEND_TOKENS
        if room < LEAST_LOG_TOKENS:
            return layout, laid

        shown = [*self.history[: self.start], *layout.kept, *layout.still_repeated]
        shrunk = tuple(entry.position for entry in layout.rounds[-1].entries if entry.edited and entry.position >= 0)
        history = self.history if log_call else without_tool_output(self.history)
        carries = partial(can_carry_a_log, self.factory) if log_call else lambda _: False
        gap = replace(self.blank, history=history, spans=spans, shown=shown, shrunk=shrunk, can_carry=carries)
        gap = replace(gap, room=room, most=most)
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
            if may_ask_for_room and log.wanted > gap.most and log.wanted <= gap.most + YIELDING * draft.tokens:
                self.memo = memo
                raise Crowded(log.wanted + LEGEND_TOKENS + excess)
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


def _joined(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _trimmed(text: str, excess: int, count: Count) -> str:
    room = count(text) - excess - 1
    return shrink_with(text, room, "", count) if room >= LEAST_LOG_TOKENS else ""

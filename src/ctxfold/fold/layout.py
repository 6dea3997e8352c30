"""The order of a folded view: the task, the log, the anchors, then the recent rounds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ctxfold.entries import Entry, Round, tokens_of
from ctxfold.fold.background import Background
from ctxfold.fold.log_call import LogCall
from ctxfold.fold.seams import spliced
from ctxfold.fold.sections import Block
from ctxfold.fold.thought import opened_with
from ctxfold.history import EntryFactory
from ctxfold.messages import Part


class Laid(NamedTuple):
    entries: list[Entry]
    log_end: int  # the index of the last entry that only a fold changes
    settled_end: int = -1  # and of the last that the next fold is to leave as it is

    @property
    def tokens(self) -> int:
        return tokens_of(self.entries)


class Layout(NamedTuple):
    opening: Sequence[Entry]
    repeated: Sequence[Entry]
    rounds: Sequence[Round]
    background: Background
    system: Sequence[Entry] = ()
    log_call: LogCall | None = None
    log: str = ""
    anchors: str = ""
    related: Sequence[Entry] = ()
    sections: Sequence[Block] = ()  # in place of one log, and of the repeated messages
    settled: int = 0  # the sections ahead of this position are meant to last
    thought: Sequence[Part] = ()  # for the reply that opens the last turn

    @property
    def kept(self) -> list[Entry]:
        return [*self.opening, *(entry for round_ in self.rounds for entry in round_.entries)]

    @property
    def still_repeated(self) -> list[Entry]:
        refs = {entry.ref for round_ in self.rounds for entry in round_.entries}
        return [entry for entry in self.repeated if entry.ref not in refs]

    def laid(self, factory: EntryFactory) -> Laid:
        lay = self._in_place if self.sections else self._with_one_log
        laid = lay([*_runs(self.opening), self.system], factory)
        if calls := self.background.missing(laid.entries):
            laid = lay([*_runs(self.opening), self.system, *calls], factory)
        return laid._replace(entries=opened_with(laid.entries, self.thought, factory))

    def _with_one_log(self, lead: Sequence[Sequence[Entry]], factory: EntryFactory) -> Laid:
        carried = self.log_call.holding(self.log, factory) if self.log_call else []
        said = "\n\n".join(filter(None, ["" if carried else self.log, self.anchors]))
        rounds = [round_.entries for round_ in self.rounds]
        if said and self.opening and not self.log and not any(rounds):
            return Laid([*self.opening[:-1], annotated(self.opening[-1], said, factory)], -1)
        blocks = [*lead, carried, [factory.say("user", said)] if said else []]
        front = spliced([*blocks, *([entry] for entry in self.still_repeated)], factory)
        entries = spliced([front, *rounds[:-1], self.related, *rounds[-1:]], factory)
        return Laid(entries, len(front) - 1 if self.log else -1)

    def _in_place(self, lead: Sequence[Sequence[Entry]], factory: EntryFactory) -> Laid:
        kept = [Block(each.entries[0].position, each.entries) for each in self.rounds if each.entries]
        # What was taken out of the newest round is told ahead of it.
        newest = kept[-1].start if kept else self.sections[-1].start
        sections = [block._replace(start=min(block.start, newest)) for block in self.sections]
        blocks = sorted([*sections, *kept], key=lambda block: block.start)
        told = 1 + blocks.index(sections[-1])
        # A provider ignores the task if its own summary comes later.
        unread = [[copy] for copy in self.still_repeated if any(entry.ref == copy.ref for entry in self.opening)]
        anchors = [factory.say("user", self.anchors)] if self.anchors else []
        lasting = [block.entries for block in blocks[:told] if block.start < self.settled]
        head = spliced([*lead, *unread, *lasting], factory)
        front = spliced([head, *(block.entries for block in blocks[len(lasting) : told]), anchors], factory)
        rounds = [block.entries for block in blocks[told:]]
        entries = spliced([front, *rounds[:-1], self.related, *rounds[-1:]], factory)
        return Laid(entries, len(front) - 1, len(head) - 1 if lasting else -1)


def annotated(entry: Entry, text: str, factory: EntryFactory) -> Entry:
    message = entry.message.with_parts([*entry.message.parts, Part("text", text)])
    return factory.edit(entry, message)._replace(annotated=True)


def spans_outside(kept: Iterable[Entry], start: int, end: int) -> tuple[range, ...]:
    edges = [start - 1, *sorted(entry.position for entry in kept if entry.position >= 0), end]
    return tuple(range(before + 1, after) for before, after in pairwise(edges) if after > before + 1)


def _runs(entries: Sequence[Entry]) -> list[Sequence[Entry]]:
    breaks = [index for index in range(1, len(entries)) if entries[index].position > entries[index - 1].position + 1]
    return [entries[start:end] for start, end in pairwise([0, *breaks, len(entries)])]

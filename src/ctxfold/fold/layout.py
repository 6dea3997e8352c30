"""The order of a folded view: the task, the log, the anchors, then the recent rounds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ctxfold.entries import Entry, Round, tokens_of
from ctxfold.fold.log_call import LogCall
from ctxfold.fold.seams import spliced
from ctxfold.fold.sections import Block
from ctxfold.history import EntryFactory
from ctxfold.messages import Part

SYSTEM_SHARE = 0.8  # of the spare room, if all the later system messages fit in that
CROWDED_SYSTEM_SHARE = 0.3  # otherwise, for the newest of them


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
    system: Sequence[Entry] = ()
    log_call: LogCall | None = None
    log: str = ""
    anchors: str = ""
    related: Sequence[Entry] = ()
    sections: Sequence[Block] = ()  # in place of one log, and of the repeated messages
    settled: int = 0  # the sections ahead of this position are meant to last

    @property
    def kept(self) -> list[Entry]:
        return [*self.opening, *(entry for round_ in self.rounds for entry in round_.entries)]

    @property
    def still_repeated(self) -> list[Entry]:
        refs = {entry.ref for round_ in self.rounds for entry in round_.entries}
        return [entry for entry in self.repeated if entry.ref not in refs]

    def laid(self, factory: EntryFactory) -> Laid:
        if self.sections:
            return self._in_place(factory)
        carried = self.log_call.holding(self.log, factory) if self.log_call else []
        said = "\n\n".join(filter(None, ["" if carried else self.log, self.anchors]))
        rounds = [round_.entries for round_ in self.rounds]
        if said and self.opening and not self.log and not any(rounds):
            return Laid([*self.opening[:-1], annotated(self.opening[-1], said, factory)], -1)
        blocks = [*_runs(self.opening), self.system, carried, [factory.say("user", said)] if said else []]
        front = spliced([*blocks, *([entry] for entry in self.still_repeated)], factory)
        entries = spliced([front, *rounds[:-1], self.related, *rounds[-1:]], factory)
        return Laid(entries, len(front) - 1 if self.log else -1)

    def _in_place(self, factory: EntryFactory) -> Laid:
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
        head = spliced([*_runs(self.opening), self.system, *unread, *lasting], factory)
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


def standing_system(candidates: Sequence[Entry], spare: int) -> list[Entry]:
    """The system messages from the middle of a history that outlast their rounds: each text once, the newest first."""
    distinct = sorted({entry.digest: entry for entry in candidates}.values(), key=lambda entry: entry.position)
    if tokens_of(distinct) <= SYSTEM_SHARE * spare:
        return distinct
    room, chosen = CROWDED_SYSTEM_SHARE * spare, []
    for entry in sorted(distinct, key=lambda entry: -entry.position):
        if entry.tokens <= room:
            room -= entry.tokens
            chosen.append(entry)
    return chosen[::-1]


def merged_system(entries: Sequence[Entry], factory: EntryFactory) -> list[Entry]:
    """One message, since Anthropic takes a system message only between a user's turn and the model's."""
    parts = [part for entry in entries for part in entry.message.parts]
    return [factory.add(entries[0].message.with_parts(parts))] if entries else []


def _runs(entries: Sequence[Entry]) -> list[Sequence[Entry]]:
    breaks = [index for index in range(1, len(entries)) if entries[index].position > entries[index - 1].position + 1]
    return [entries[start:end] for start, end in pairwise([0, *breaks, len(entries)])]

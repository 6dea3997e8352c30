"""The bounded pool of original lines that a log is chosen from.

It holds the newest folded steps in full, and of older ones the lines that the last log quoted. The memo has the
addresses of those, so every process comes to the same pool.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

from ctxfold.entries import Entry, rounds_of
from ctxfold.fold.draft import Gap
from ctxfold.messages import Json
from ctxfold.strategies.steplog.lines import Line
from ctxfold.strategies.steplog.reader import Reader
from ctxfold.strategies.steplog.steps import Step

# Characters read of one round.
IN_FULL = 60_000
SKIMMED = 800

# Tokens of the rounds that are read in full.
HORIZON = 12  # times the log's room
MOST_READ = 140_000
MOST_NEW = 50_000  # of those that this fold is the first to leave out; the older ones among them are skimmed
MOST_SHOWN = 20_000
LEAST_PER_ROUND = 100  # what even the shortest counts for

ROOM_PER_SKIM = 40  # tokens of the log's room for each round that is skimmed
MOST_SKIMMED = 150
MOST_LINES_KNOWN = 20_000
_ROUNDS_AT_ONCE = 256


class Source(NamedTuple):
    """The positions of a round, and how many characters of it are read."""

    start: int
    stop: int
    limit: int


class Pool:
    def __init__(self, gap: Gap) -> None:
        self._gap = gap
        self._horizon = 0  # no round before this position is read in full
        self._sources: dict[Source, list[Step]] = {}
        count, reader, cached = gap.cache.get(__name__, (None, None, {}))
        is_sound = count == gap.count  # lines remember their tokens
        self._reader: Reader = reader if is_sound and reader.lines_known <= MOST_LINES_KNOWN else Reader()
        self._cached: dict[Any, list[Step]] = cached if is_sound else {}
        self._used: dict[Any, list[Step]] = {}
        self.steps = sorted(self._folded(), key=lambda step: step.position)
        self.shown = list(self._shown())
        gap.cache[__name__] = gap.count, self._reader, self._used

    def shown_facts(self) -> set[str]:
        return {quote.text for quote in self._gap.notes.quotes}.union(*[step.facts for step in self.shown])

    def memo(self, chosen: Mapping[Step, Collection[Line]]) -> Json:
        """How far the history has been read, and for each round that is quoted, a bit for each of its lines."""
        quoted: dict[int, set[Line]] = {}
        for step, lines in chosen.items():
            quoted.setdefault(step.position, set()).update(lines)
        rounds = [[*source, f"{bits:x}"] for source, steps in self._sources.items() if (bits := _bits(steps, quoted))]
        return {
            "horizon": self._horizon,
            "read": max((span.stop for span in self._gap.spans), default=0),
            "rounds": rounds,
        }

    def _folded(self) -> Iterator[Step]:
        gap = self._gap
        memo = gap.memo or {"horizon": 0, "read": 0, "rounds": []}
        rounds = _newest_first(gap.history, [*gap.spans, *_round_of(gap.shrunk, gap.history)])
        most, tokens, oldest = min(HORIZON * gap.room, MOST_READ), 0, len(gap.history)
        for entries in rounds:
            oldest = entries[0].position
            yield from self._read(Source(oldest, oldest + len(entries), IN_FULL))
            tokens += _weight(entries)
            if tokens >= (min(most, MOST_NEW) if oldest > memo["read"] else most) or oldest <= memo["horizon"]:
                self._horizon = oldest
                break
        for entries in islice(rounds, min(gap.room // ROOM_PER_SKIM, MOST_SKIMMED)):
            if entries[0].position < memo["read"]:
                break
            oldest = entries[0].position
            yield from self._read(Source(oldest, oldest + len(entries), SKIMMED))
        for start, stop, limit, bits in memo["rounds"]:
            if stop <= oldest:
                yield from _picked(self._read(Source(start, stop, limit)), int(bits, 16))

    def _shown(self) -> Iterator[Step]:
        """The opening, and then the newest rounds."""
        rounds = [round_.entries for round_ in rounds_of(self._gap.shown)]
        tokens = 0
        for entries in [*rounds[:2], *reversed(rounds[2:])]:
            yield from self._steps(entries, IN_FULL)
            if (tokens := tokens + _weight(entries)) >= MOST_SHOWN:
                return

    def _read(self, source: Source) -> list[Step]:
        steps = self._sources[source] = self._steps(self._gap.history[source.start : source.stop], source.limit)
        return steps

    def _steps(self, entries: Sequence[Entry], limit: int) -> list[Step]:
        if any(entry.edited or entry.position < 0 for entry in entries):
            return self._reader.steps(entries, limit)
        # A key leaves out the text of the system prompt, and a subtask can be named after the fact.
        key = limit, *[(entry.key, entry.digest, entry.subtask) for entry in entries]
        steps = self._used[key] = self._cached.get(key) or self._reader.steps(entries, limit)
        return steps


def _weight(entries: Sequence[Entry]) -> int:
    return min(max(sum([entry.tokens for entry in entries]), LEAST_PER_ROUND), IN_FULL // 4)


def _newest_first(history: Sequence[Entry], spans: Iterable[range]) -> Iterator[Sequence[Entry]]:
    for span in sorted(spans, key=lambda span: -span.start):
        stop = span.stop
        while stop > span.start:
            start = max(stop - _ROUNDS_AT_ONCE, span.start)
            rounds = list(rounds_of(history[start:stop]))
            if start > span.start and len(rounds) > 1:
                start += len(rounds.pop(0).entries)  # it may have begun earlier
            yield from (round_.entries for round_ in reversed(rounds))
            stop = start


def _round_of(shrunk: Iterable[int], history: Sequence[Entry]) -> list[range]:
    """Each round that the view keeps only in part, from its reply on. A person's shrunk words are left to the guard."""
    stops: dict[int, int] = {}
    for position in sorted(shrunk):
        start = position
        while start > 0 and history[start].message.role != "assistant" and not history[start].words:
            start -= 1
        if history[start].message.role == "assistant":
            stops[start] = position + 1
    return [range(start, stop) for start, stop in stops.items()]


def _bits(steps: Sequence[Step], quoted: Mapping[int, Collection[Line]]) -> int:
    bits, offset = 0, 0
    for step in steps:
        if lines := quoted.get(step.position):
            bits |= sum([1 << index for index, line in enumerate(step.lines.values()) if line in lines]) << offset
        offset += len(step.lines)
    return bits


def _picked(steps: Iterable[Step], bits: int) -> Iterator[Step]:
    for step in steps:
        own, bits = bits & ((1 << len(step.lines)) - 1), bits >> len(step.lines)
        if own:
            yield step.only(compress(step.lines.values(), map(int, reversed(f"{own:b}"))))

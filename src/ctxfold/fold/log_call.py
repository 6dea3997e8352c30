"""Where a log goes. Tool output must stay in the tool's role, so one real, early call carries it as its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctxfold.entries import Entry, Round, rounds_of, tokens_of
from ctxfold.fold.pairs import narrowed, pairs_of, settled
from ctxfold.history import EntryFactory, stamp
from ctxfold.shrink import shrink_json

HEADING_START = "[Steps "
ARGUMENT_TOKENS = 48
MOST_SPANS_NAMED = 3


class LogCall(NamedTuple):
    entries: tuple[Entry, ...]  # a call, and last of all its result, emptied

    @property
    def tokens(self) -> int:
        return tokens_of(self.entries)

    def holding(self, text: str, factory: EntryFactory) -> list[Entry]:
        *call, result = self.entries
        return [*call, factory.add(result.message.with_parts([result.message.parts[0].saying(text)]))]


def find_log_call(history: Sequence[Entry], spans: Sequence[range], factory: EntryFactory) -> LogCall | None:
    """The same early call at every fold, so that the cache holds up to its result."""
    rounds = (round_ for span in spans for round_ in rounds_of(history[position] for position in span))
    carries = factory.format.carries_text
    for round_ in rounds:
        for call, result in pairs_of(round_)[:1]:
            if result and carries(call) and carries(result[1]):
                return _emptied(round_, factory)
    return None


def without_tool_output(history: Sequence[Entry]) -> list[Entry]:
    """What a log may draw on when no call can carry it, and it has to go in the user's role."""

    def harmless(entry: Entry) -> Entry:
        message = entry.message
        if message.role == "user" or all(part.kind == "text" for part in message.parts):
            return entry
        return entry._replace(message=message.with_parts(message.only("text", "media", "call")))

    return list(map(harmless, history))


def heading(history: Sequence[Entry], spans: Sequence[range], legend: str = "") -> str:
    def named(first: int, last: int) -> str:
        return f"#{history[first].ref}" + (f"-#{history[last].ref}" if last > first else "")

    if len(spans) <= MOST_SPANS_NAMED:
        steps = ", ".join(named(span[0], span[-1]) for span in spans)
    else:
        steps = f"{named(spans[0][0], spans[-1][-1])}, but for those still shown,"
    return f"{HEADING_START}{steps} are folded ({stamp(history[-1])}){legend and f': {legend}'}]"


def _emptied(round_: Round, factory: EntryFactory) -> LogCall:
    count = factory.counter.text
    entries = []
    for entry in narrowed(settled(round_, factory)[0], slice(1), factory).entries:
        parts = list(entry.message.parts)
        for index, part in enumerate(parts):
            if part.kind == "result":
                parts[index] = part.saying("…")._replace(is_error=False)
            elif part.kind == "call" and count(part.text) > ARGUMENT_TOKENS:
                parts[index] = part.saying(shrink_json(part.text, ARGUMENT_TOKENS, count))
        entries.append(factory.add(entry.message.with_parts(parts)))
        if entry.message.role == "tool":
            break
    return LogCall(tuple(entries))

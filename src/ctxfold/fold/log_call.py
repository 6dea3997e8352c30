"""Where a log goes. Tool output must stay in the tool's role, so one real, early call carries it as its result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ctxfold.entries import Entry, Round, rounds_of, tokens_of
from ctxfold.errors import CtxfoldError
from ctxfold.fold.pairs import narrowed, pairs_of, settled
from ctxfold.history import EntryFactory, stamp
from ctxfold.messages import Part

HEADING_START = "[Steps "
SHORT_ARGUMENTS = 300  # characters
MOST_SPANS_NAMED = 3


class LogCall(NamedTuple):
    entries: tuple[Entry, ...]  # a call, and last of all its result, emptied

    @property
    def tokens(self) -> int:
        return tokens_of(self.entries)

    def holding(self, text: str, factory: EntryFactory) -> list[Entry]:
        *call, result = self.entries
        return [*call, factory.add(result.message.with_parts([result.message.parts[0].saying(text)]))]


def can_carry_a_log(factory: EntryFactory, part: Part) -> bool:
    return factory.format.carries_text(part) and not part.is_open


def find_log_call(history: Sequence[Entry], spans: Sequence[range], factory: EntryFactory) -> LogCall | None:
    """The same early call at every fold, so that the cache holds up to its result. It is shown as it was made."""
    carries, shortest = partial(can_carry_a_log, factory), None
    for span in spans:
        for round_ in rounds_of(history[span.start : span.stop]):
            for call, result in pairs_of(round_)[:1]:
                if result and carries(call) and carries(result[1]):
                    if len(call.text) <= SHORT_ARGUMENTS:
                        return _emptied(round_, 0, factory)
                    if not shortest or len(call.text) < shortest[0]:
                        shortest = len(call.text), round_
    return shortest and _emptied(shortest[1], 0, factory)


def log_call_for(history: Sequence[Entry], span: range, call: Part, factory: EntryFactory) -> LogCall:
    for round_ in rounds_of(history[span.start : span.stop]):
        for index, (each, result) in enumerate(pairs_of(round_)):
            if result and each[:4] == call[:4]:
                return _emptied(round_, index, factory)
    raise CtxfoldError("A section's call must be one of its own, and have a result.")


def without_tool_output(history: Sequence[Entry]) -> list[Entry]:
    """What a log may draw on when no call can carry it, and it has to go in the user's role."""

    def harmless(entry: Entry) -> Entry:
        message = entry.message
        if message.role == "user" or all(part.kind == "text" for part in message.parts):
            return entry
        return entry._replace(message=message.with_parts(message.only("text", "media", "call")))

    return list(map(harmless, history))


def heading(history: Sequence[Entry], spans: Sequence[range], legend: str = "", stamped: Entry | None = None) -> str:
    def named(first: int, last: int) -> str:
        return f"#{history[first].ref}" + (f"-#{history[last].ref}" if last > first else "")

    if len(spans) <= MOST_SPANS_NAMED:
        steps = ", ".join(named(span[0], span[-1]) for span in spans)
    else:
        steps = f"{named(spans[0][0], spans[-1][-1])}, but for those still shown,"
    return f"{HEADING_START}{steps} are folded ({stamp(stamped or history[-1])}){legend and f': {legend}'}]"


def _emptied(round_: Round, number: int, factory: EntryFactory) -> LogCall:
    entries = []
    for entry in narrowed(settled(round_, factory)[0], slice(number, number + 1), factory).entries:
        parts = [
            part.saying("…")._replace(is_error=False) if part.kind == "result" else part for part in entry.message.parts
        ]
        entries.append(factory.add(entry.message.with_parts(parts)))
        if entry.message.role == "tool":
            break
    return LogCall(tuple(entries))

"""Calls that run in the background. A result may come in any later turn, and the view must then have its call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctxfold.entries import Entry, Round, rounds_of
from ctxfold.fold.pairs import pairs_of, rewritten
from ctxfold.history import EntryFactory, stamp
from ctxfold.messages import Part


class Background(NamedTuple):
    calls: Mapping[str, Sequence[Entry]]  # by id: each alone, and with an interim result if it had one at once
    running: frozenset[str]

    @classmethod
    def of(cls, history: Sequence[Entry], factory: EntryFactory) -> Background:
        parts = [part for entry in history for part in entry.message.parts if part.id]
        if not any(part.is_open for part in parts):
            return cls({}, frozenset())
        calls = {
            call.id: _alone(round_, call, result[1] if result and result[1].is_open else None, factory)
            for round_ in rounds_of(history)
            for call, result in pairs_of(round_)
            if call.is_open or (result and result[1].is_open)
        }
        is_open = {part.id: part.is_open for part in parts}
        return cls(calls, frozenset(id for id in calls if is_open[id]))

    def missing(self, view: Sequence[Entry]) -> list[Sequence[Entry]]:
        """The calls that the view lacks, although they are running or it has a result of theirs."""
        if not self.calls:
            return []
        shown = {(part.kind, part.id) for entry in view for part in entry.message.parts}
        wanted = (id for id in self.calls if id in self.running or ("result", id) in shown)
        return [self.calls[id] for id in wanted if ("call", id) not in shown]


def _alone(round_: Round, call: Part, interim: Part | None, factory: EntryFactory) -> list[Entry]:
    entries = []
    for entry in rewritten(round_, factory.without_reasoning, factory).entries:
        parts = [
            part for part in entry.message.parts if part.id == call.id and (part.kind == "call" or part == interim)
        ]
        if parts and parts[0].kind == "call":
            entries.append(factory.add(entry.message.with_parts([*entry.message.only("reasoning"), *parts])))
        elif parts:
            mark = parts[0].saying(f"[#{entry.ref} is folded ({stamp(entry)})]")
            entries.append(factory.add(entry.message.with_parts([mark])))
    return entries

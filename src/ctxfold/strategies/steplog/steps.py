"""A step: one call, with what was said before it, what it sent and what came back; or a turn without a call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ctxfold.entries import Entry
from ctxfold.strategies.steplog.lines import Line


@dataclass(slots=True, eq=False)
class Step:
    ref: str
    position: int
    subtask: str
    priority: int
    is_person: bool = False
    call: Line | None = None  # its heading
    result_ref: str = ""  # where that is not the very next message
    signature: str = ""  # the same for a call that is made again
    files: set[str] = field(default_factory=set)  # that the call names
    changed: set[str] = field(default_factory=set)
    lines: dict[str, Line] = field(default_factory=dict)  # by fact, in order
    story: dict[str, float] = field(default_factory=dict)  # by fact, for the lines that have any
    facts: set[str] = field(default_factory=set)  # both lines and names
    sent: set[str] = field(default_factory=set)  # those of the call

    @classmethod
    def at(cls, entry: Entry, is_person: bool = False) -> Step:
        return cls(entry.ref, entry.position, entry.subtask, entry.priority, is_person)

    def add(self, lines: Iterable[Line], story: Mapping[str, float]) -> set[str]:
        """Returns the facts of these lines. A line that the step has already stays as it was."""
        new = {line.fact: line for line in lines}
        new.pop("", None)
        facts = _facts_of(new)
        self.lines.update(new if new.keys().isdisjoint(self.lines) else new | self.lines)
        self.story = {**story, **self.story}
        self.facts |= facts
        return facts

    def only(self, lines: Iterable[Line]) -> Step:
        kept = {line.fact: line for line in lines}
        facts = _facts_of(kept)
        story = {fact: self.story[fact] for fact in kept if fact in self.story}
        return replace(self, lines=kept, story=story, facts=facts, sent=self.sent & facts)


def _facts_of(lines: Mapping[str, Line]) -> set[str]:
    return set(lines).union(*[line.names for line in lines.values()])

"""Older Claude models stop thinking, or refuse the request, unless the turn in progress opens with their thinking."""

from __future__ import annotations

from collections.abc import Sequence

from ctxfold.entries import Entry
from ctxfold.history import EntryFactory
from ctxfold.messages import Part


def opening_thought(history: Sequence[Entry], room: int, factory: EntryFactory) -> list[Part]:
    """The thinking that opened the last turn, if the model needs it and it fits in `room`."""
    if factory.counter.thinking != "opening" or factory.format.parts_are_items:
        return []
    first = _first_reply(history)
    return history[first].message.only("reasoning") if first is not None and history[first].reasoning <= room else []


def opened_with(entries: list[Entry], thought: Sequence[Part], factory: EntryFactory) -> list[Entry]:
    """The entries, with that thinking in the reply that now opens the last turn."""
    first = _first_reply(entries) if thought else None
    if first is None:
        return entries
    # A gateway gives the signed thinking in one field, and its plain text in another.
    reply = entries[first]
    held = {part.name for part in reply.message.only("reasoning")}
    if not (lacking := [part for part in thought if part.name not in held]):
        return entries
    opened = factory.edit(reply, reply.message.with_parts([*lacking, *reply.message.parts]))
    # The next fold takes an annotated entry for its original.
    return [*entries[:first], opened._replace(annotated=True), *entries[first + 1 :]]


def _first_reply(entries: Sequence[Entry]) -> int | None:
    first = None
    for index in reversed(range(len(entries))):
        if entries[index].message.role == "user":
            break
        if entries[index].message.role == "assistant":
            first = index
    return first

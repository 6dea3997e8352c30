"""Joining parts of a history that were not neighbours."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ctxfold.entries import Entry
from ctxfold.history import BRIDGE_BY_ASSISTANT, EntryFactory

BRIDGE_BY_USER = "[…]"


def spliced(blocks: Iterable[Sequence[Entry]], factory: EntryFactory) -> list[Entry]:
    """The blocks in a row, with a short turn at each seam where a strict chat template needs the roles to alternate."""
    entries: list[Entry] = []
    for block in blocks:
        if block:
            entries += [*_bridge(entries, block, factory), *block]
    return entries


def _bridge(before: Sequence[Entry], block: Sequence[Entry], factory: EntryFactory) -> list[Entry]:
    first = block[0]
    if before and 0 <= before[-1].position == first.position - 1:
        return []
    speaker = next((entry.message.role for entry in reversed(before) if entry.message.role != "system"), None)
    is_models_turn = speaker in ("user", "tool")
    if first.message.role == "user" and is_models_turn:
        neighbours = [entry.message for entry in (*before[-8:], *block[:8])]
        return [factory.add(factory.format.bridge(BRIDGE_BY_ASSISTANT, neighbours))]
    if first.message.role != "user" and not is_models_turn and (before or first.position < 0):
        return [factory.say("user", BRIDGE_BY_USER)]
    return []

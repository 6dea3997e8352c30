"""A branch's dealings with the archive: what is written for it, and how that is replayed."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ctxfold.archive import Archive, Head, Link, MissingParent, Record, Scope, decode, encode
from ctxfold.engine.branch import Branch
from ctxfold.engine.feedback import records_for
from ctxfold.engine.state import State
from ctxfold.entries import tokens_of
from ctxfold.errors import StoreError
from ctxfold.fold.scribe import fingerprint, hashed
from ctxfold.messages import Json
from ctxfold.state.active import PHASE
from ctxfold.state.changes import PROGRAM
from ctxfold.tokens.calibration import Calibration

_NODES_A_QUERY = 250

IsNeedless = Callable[[int | None, Calibration], bool]


@lru_cache(maxsize=1_024)
def root_of(scope: Scope) -> bytes:
    return fingerprint(scope)


class _Found(NamedTuple):
    depth: int
    serial: int
    is_usage: bool
    id: str
    record: Json


class Ledger(NamedTuple):
    archive: Archive

    def replay(self, branch: Branch, is_needless: IsNeedless) -> None:
        """Bring the branch's state up to the last record along its history."""
        for found in self._records(branch, is_needless):
            state, record = branch.state, found.record
            if "fold" in record and (found.depth, found.serial) > state.order:
                past = branch.history[branch.start : found.depth]
                state = State(state.calibration, found.depth, tokens_of(past), sum(entry.size for entry in past))
            elif record["after"] != state.record:
                continue
            branch.state = self.arrive(branch, state, found.depth)
            if found.is_usage:
                branch.state = branch.state._replace(calibration=Calibration(*record["calibration"]))
            else:
                branch.state = branch.state.replayed(record, found.id, branch.history, branch.scribe)
                branch.stored = max(branch.stored, found.depth)

    def arrive(self, branch: Branch, state: State, depth: int) -> State:
        entries = branch.history[max(state.depth, branch.start) : depth]
        return state.arrived(entries, branch.history, branch.scribe, branch.modules)

    def store_view(self, branch: Branch, before: State, after: State) -> bool:
        """Commit the originals with the view. If another process got there first, take its view and return False."""
        record, tip = after.record_since(before), branch.history[-1].key
        value = encode(record)
        slot = f"view:{branch.settings}:{before.record}:{fingerprint(after.marks)[:8].hex()}"
        signs = records_for(after.view, after.fold.log_end, branch.history, branch.start, root_of(branch.scope))
        stored = self.store_originals(branch, [Record(tip, slot, value, tip), *signs])[0]
        if stored != value and not _is_own(decode(stored), branch):
            slot += f":{fingerprint([[module.name, module.text] for module in branch.modules])[:8].hex()}"
            stored = self.store_originals(branch, [Record(tip, slot, value, tip)])[0]
        if stored == value:
            branch.state = after.recorded(_id_of(tip, value), record["serial"])
        else:
            branch.state = before.replayed(decode(stored), _id_of(tip, stored), branch.history, branch.scribe)
        return stored == value

    def store_originals(self, branch: Branch, records: Sequence[Record] = ()) -> list[bytes]:
        history, start = branch.history, branch.start
        system = tuple(encode(entry.message.raw) for entry in history[:start])
        tip = history[-1].key if len(history) > start else b""
        head = Head(branch.scope, tip, len(history), branch.scribe.format.name, system)

        def commit(first: int) -> list[bytes]:
            links = [
                Link(
                    entry.key,
                    history[entry.position - 1].key if entry.position > start else b"",
                    encode(entry.message.raw),
                )
                for entry in history[first:]
            ]
            return self.archive.commit(branch.scope, links, head, records)

        try:
            stored = commit(max(branch.stored, start))
        except MissingParent:
            stored = commit(start)
        branch.stored, branch.stored_at = len(history), time.monotonic()
        return stored

    def store_usage(self, branch: Branch) -> None:
        """So that other processes fold at the same step. It is no reason to create the store, or to fail."""
        state = branch.state
        record = {"after": state.record, "serial": state.order[1], "calibration": state.calibration}
        with suppress(StoreError):
            if branch.history and self.archive.exists:
                slot = f"usage:{branch.settings}:{state.record}"
                self.archive.commit(branch.scope, records=[Record(branch.history[-1].key, slot, encode(record))])

    def _records(self, branch: Branch, is_needless: IsNeedless) -> list[_Found]:
        """In order, from the state's own node or from the last fold, whichever is later."""
        found: list[_Found] = []
        first = max(branch.state.depth - 1, branch.start)
        for end in range(len(branch.history), first, -_NODES_A_QUERY) if self.archive.exists else ():
            depths = {entry.key: entry.position + 1 for entry in branch.history[max(end - _NODES_A_QUERY, first) : end]}
            for stored in reversed(self.archive.records(branch.scope, depths)):
                kind, _, rest = stored.slot.partition(":")
                depth = depths[stored.node]
                if found and found[-1].depth > depth and any("fold" in each.record for each in found):
                    return sorted(found)
                if kind in ("view", "usage") and rest.startswith(branch.settings):
                    record = decode(stored.value)
                    room, calibration = record.get("fold", {}).get("room"), Calibration(*record["calibration"])
                    if _is_own(record, branch) and not is_needless(room, calibration):
                        name = _id_of(stored.node, stored.value)
                        found.append(_Found(depth, record["serial"], kind == "usage", name, record))
        return sorted(found)


def _is_own(record: Json, branch: Branch) -> bool:
    """Whether this handle has all the pins and modules that a record was made from."""
    modules = record.get("notes", {}).get("modules", ())
    return branch.journals.know(record.get("marks", ())) and all(
        by in (PROGRAM, PHASE) or branch.modules.has(name, text) for name, text, by in modules
    )


def _id_of(node: bytes, value: bytes) -> str:
    return hashed(node + value)[:8].hex()

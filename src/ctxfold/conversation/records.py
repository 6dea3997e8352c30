"""Loading what was sent for a history from the archive, and committing what is sent next."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ctxfold.archive import Archive, Head, Link, MissingParent, Record, Scope, encode
from ctxfold.conversation import stored_format
from ctxfold.conversation.feedback import signs_of
from ctxfold.conversation.stored_format import Filing, Found
from ctxfold.entries import tokens_of
from ctxfold.errors import StoreError
from ctxfold.fold.plan import Plan, is_needless
from ctxfold.fold.sent import Program, Saved, Sent
from ctxfold.fold.terms import Terms
from ctxfold.history import History
from ctxfold.state.active import PHASE
from ctxfold.state.changes import PROGRAM
from ctxfold.tokens.counter import Recent

RENEWAL_SECONDS = 3_600
_NODES_A_QUERY = 250


class Records(NamedTuple):
    """The records that one handle may use."""

    archive: Archive
    scope: Scope
    filed: Filing
    program: Program
    openings: Recent[tuple[bytes, ...]]  # the leading system messages as they are stored, which are often long

    def load(self, history: History, sent: Sent, terms: Terms | None) -> Sent:
        """Bring what this process knows up to the last record along the history."""
        if terms and is_needless(sent.fold.room, sent.calibration, history, terms):
            sent = Sent(sent.calibration, saved=sent.saved)
        for found in self._after(history, sent, terms):
            if found.is_fold and (found.depth, found.serial) > sent.order:
                past = history.entries[history.start : found.depth]
                sent = sent._replace(depth=found.depth, tokens=tokens_of(past), size=sum(each.size for each in past))
            elif found.after != sent.record:
                continue
            sent = sent.arrived(history, found.depth, self.program.modules)
            sent = stored_format.replayed(sent, found, history, self.filed)
            if not found.is_usage and found.depth > sent.saved.length:
                sent = sent._replace(saved=Saved(found.depth, sent.saved.at or time.monotonic()))
        return sent

    def commit(self, history: History, plan: Plan) -> tuple[Sent, bool]:
        """Store a view that differs from plain appending, with its originals. Returns it, and whether it is ours.

        It is not if another process has stored its own view at this place first.
        """
        before, after, depth = plan.appended, plan.sent, len(history.entries)
        if after is before:
            return after, True
        slot, value = (
            stored_format.view_slot(self.filed, before, after),
            stored_format.view_value(self.filed, before, after),
        )
        ours = Record(history.tip, slot, value, history.tip)
        signs = signs_of(after, history, stored_format.root_key(self.scope))
        first = ours._replace(value=self._store(history, after.saved, [ours, *signs])[0])
        saved = Saved(depth, time.monotonic())
        if first != ours and not self._is_own(stored_format.found(first, depth)):
            ours = ours._replace(slot=stored_format.view_slot(self.filed, before, after, self.program.modules))
            first = ours._replace(value=self._store(history, saved, [ours])[0])
        if first != ours:
            theirs = stored_format.replayed(before, stored_format.found(first, depth), history, self.filed)
            return theirs._replace(saved=saved), False
        return after._replace(
            record=stored_format.record_id(ours), order=(depth, before.order[1] + 1), saved=saved
        ), True

    def keep(self, history: History, sent: Sent, is_kept_whole: bool) -> Sent:
        """Store the originals alone, if they are all to be kept, or if those that are stored might expire."""
        if is_kept_whole or (sent.saved.length and time.monotonic() - sent.saved.at > RENEWAL_SECONDS):
            self._store(history, sent.saved, flush=bool(self.scope.conversation))
            return sent._replace(saved=Saved(len(history.entries), time.monotonic()))
        return sent

    def commit_usage(self, history: History, sent: Sent) -> None:
        """So that other processes fold at the same step. It is no reason to create the store, or to fail."""
        with suppress(StoreError):
            if history.entries and self.archive.exists:
                record = stored_format.usage_record(self.filed, sent, history.tip)
                self.archive.commit(self.scope, records=[record], flush=False)

    def _store(self, history: History, saved: Saved, records: Sequence[Record] = (), flush: bool = True) -> list[bytes]:
        entries, start = history.entries, history.start
        opening = [entry.message.raw for entry in entries[:start]]
        system = self.openings.get(opening, lambda: tuple(map(encode, opening)))
        head = Head(
            self.scope, history.tip if entries[start:] else b"", len(entries), history.factory.format.name, system
        )

        def commit(first: int) -> list[bytes]:
            links = [
                Link(
                    each.key, entries[each.position - 1].key if each.position > start else b"", encode(each.message.raw)
                )
                for each in entries[first:]
            ]
            return self.archive.commit(self.scope, links, head, records, flush)

        try:
            return commit(max(saved.length, start))
        except MissingParent:
            return commit(start)

    def _after(self, history: History, sent: Sent, terms: Terms | None) -> list[Found]:
        """In order, from the depth of `sent` or from the last fold, whichever is later."""
        usable: list[Found] = []
        first = max(sent.depth - 1, history.start)
        for end in range(len(history.entries), first, -_NODES_A_QUERY) if self.archive.exists else ():
            depths = {each.key: each.position + 1 for each in history.entries[max(end - _NODES_A_QUERY, first) : end]}
            for record in reversed(self.archive.records(self.scope, depths)):
                if usable and usable[-1].depth > depths[record.node] and any(each.is_fold for each in usable):
                    return sorted(usable)
                if stored_format.is_filed(self.filed, record.slot) and stored_format.record_id(record) != sent.record:
                    found = stored_format.found(record, depths[record.node])
                    if self._is_own(found) and not (
                        terms and is_needless(found.room, found.calibration, history, terms)
                    ):
                        usable.append(found)
        return sorted(usable)

    def _is_own(self, found: Found) -> bool:
        """Whether this handle has all the pins and modules that a record was made from."""
        return self.program.has_made(found.change_heads) and all(
            module.by in (PROGRAM, PHASE) or self.program.modules.has(module.name, module.text)
            for module in (found.notes.modules if found.notes else ())
        )

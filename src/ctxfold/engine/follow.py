"""From the caller's list to a branch: its format, the history that it stands for, and what is known of that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.archive import Scope
from ctxfold.engine.branch import Alias, Branch, Branches
from ctxfold.engine.journal import Journals
from ctxfold.engine.ledger import Ledger, root_of
from ctxfold.engine.reading import Reading
from ctxfold.engine.state import State
from ctxfold.entries import Entry
from ctxfold.fold.scribe import Scribe, hashed
from ctxfold.formats import Format
from ctxfold.messages import Json, Request
from ctxfold.search import HistoryIndex
from ctxfold.settings import Settings
from ctxfold.tokens import counter_for
from ctxfold.tokens.calibration import Calibration

_SHORT_LIST = 16
_MOVING_MARKERS = 6


class Followed(NamedTuple):
    request: Request
    branch: Branch
    replaces: Branch | None  # the cached branch that this one continues


class Follower(NamedTuple):
    settings: Settings
    scope: Scope
    journals: Journals
    ledger: Ledger
    branches: Branches

    def follow(
        self, given: list[Any], hints: Json, body_for: Callable[[Format], Json], api: Format | None = None
    ) -> Followed:
        """`hints` are the fields that may show the format, and `body_for` makes the request in it."""
        known = self.branches.closest(self.scope, given)
        reading = known.reading if known else Reading([], [])
        changes = reading.changes(given)
        api = api or self._format(given, hints, known, changes)
        request = api.unpack(body_for(api))
        request = request._replace(model=self.settings.model or request.model)
        scribe = Scribe(api, counter_for(request.model, api.name, self.settings.tokenizer), self.settings.is_user)
        if known and known.scribe != scribe:
            known, reading, changes = None, Reading([], []), []
        if (listed := list(request.messages)) != given:  # the format has spelt out some shorthand
            given, changes = listed, reading.changes(listed)
        request = request._replace(messages=given)  # our own list, which the caller will not append to
        reading, common = reading.updated(given, changes, scribe, root_of(self.scope))
        alias, history, known = self._history(reading, common, known, scribe)

        settings = hashed(ascii((self.settings.fingerprint, request.model, api.name)).encode())[:8].hex()
        fresh, index = State(Calibration.start(scribe.counter)), HistoryIndex(self.settings.embedder)
        branch = Branch(self.scope, scribe, settings, self.journals, reading, alias, history, fresh, index)
        return Followed(request, branch, known if known and self._inherit(branch, known) else None)

    def _format(self, given: list[Any], hints: Json, known: Branch | None, changes: list[int]) -> Format:
        if self.settings.format:
            return formats.named(self.settings.format)
        model = self.settings.model or ""
        if known and _SHORT_LIST < len(known.reading.seen) <= len(given) and len(changes) <= _MOVING_MARKERS:
            unread = [given[position] for position in changes] + given[len(known.reading.seen) :]
            if formats.detect(hints, unread, model, known.scribe.format) is known.scribe.format:
                return known.scribe.format
        return formats.detect(hints, given, model)

    def _history(
        self, reading: Reading, common: int, known: Branch | None, scribe: Scribe
    ) -> tuple[Alias, list[Entry], Branch | None]:
        """The originals that the list stands for, and the cached branch that shares the most of them."""
        root, entries = root_of(self.scope), reading.entries
        alias = known.alias if known else Alias()
        if alias.given > common:
            alias, common = Alias(), 0
        history = entries[: reading.start]
        if found := self.ledger.alias_in(self.scope, entries[common:]):
            (alias, tip), common = found, found[0].given
            known = self.branches.holding(self.scope, alias.history - 1, tip)
            if not known or known.scribe != scribe:
                known = None
                for raw in self.ledger.originals(self.scope, tip):
                    history.append(scribe.place(scribe.read(raw), history, root))
        if not alias.given:
            return alias, entries, known
        if known:
            history += known.history[reading.start : alias.history + common - alias.given]
        for entry in entries[common:]:
            placed = scribe.place(entry, history, root)
            history.append(
                known.history[placed.position] if known and known.holds(placed.position, placed.key) else placed
            )
        return alias, history, known

    def _inherit(self, branch: Branch, known: Branch) -> bool:
        """Take over what still holds of a cached branch. True if that is all of it."""
        shared = min(len(branch.history), len(known.history))
        while shared and not known.holds(shared - 1, branch.history[shared - 1].key):
            shared -= 1
        branch.stored, branch.stored_at = min(known.stored, shared), known.stored_at
        if known.settings != branch.settings:
            return False
        if 2 * shared > len(known.history) and shared > branch.start:
            branch.index, branch.scratch = known.index, known.scratch
        state = known.state
        # Another handle's state lacks any record that only this one's pins would have made.
        is_ours = known.journals == self.journals or self.journals.since(state.marks)[1] == state.marks
        if shared < len(known.history) or not (is_ours and self.journals.know(state.marks)):
            return False
        branch.state = state
        if self.scope.conversation:
            branch.pending = list(known.pending)
        return True

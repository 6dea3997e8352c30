"""From the caller's list to a branch: its format, the history that it stands for, and what is known of that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.archive import decode
from ctxfold.engine.branch import Branch
from ctxfold.engine.feedback import Alias, Likeness, find_alias, find_likenesses
from ctxfold.engine.ledger import root_of
from ctxfold.engine.reading import Reading
from ctxfold.engine.setup import Setup
from ctxfold.engine.state import State
from ctxfold.entries import Entry
from ctxfold.fold.scribe import Scribe, hashed
from ctxfold.formats import Format
from ctxfold.messages import Json, Request
from ctxfold.search import HistoryIndex
from ctxfold.tokens import counter_for
from ctxfold.tokens.calibration import Calibration

_SHORT_LIST = 16
_MOVING_MARKERS = 6


class Given(NamedTuple):
    messages: Sequence[Any]
    hints: Json  # the request's fields, which may show its format and model
    body_for: Callable[[Format], Json]
    format: Format | None = None


class Followed(NamedTuple):
    request: Request
    branch: Branch
    known: Branch | None  # the cached branch that is most like it
    shared: int  # so many entries of the two histories are the same

    @property
    def replaced(self) -> int:
        """The number of the known branch's last entries that this one does not have."""
        return len(self.known.history) - self.shared if self.known else 0


def follow(setup: Setup, given: Given) -> Followed:
    settings, scope = setup.settings, setup.scope
    model = settings.model or str(given.hints.get("model") or "")
    known = setup.branches.closest(scope, model, given.messages)
    reading = known.reading if known else Reading([], [])
    changes = reading.changes(given.messages)
    api = given.format or (formats.named(settings.format) if settings.format else _format(given, model, known, changes))
    request = api.unpack(given.body_for(api))
    is_spelt_out = request.messages is not given.messages and request.messages != given.messages
    # A copy, since the caller will append to its list while we may still have to fit this request again.
    request = request._replace(model=settings.model or request.model, messages=list(request.messages))
    scribe = Scribe(api, counter_for(request.model, api.name, settings.tokenizer), settings.is_user)
    if known and known.scribe != scribe:
        known, reading, changes = None, Reading([], []), []
    if is_spelt_out:  # the format has expanded some shorthand
        changes = reading.changes(request.messages)
    reading, common = reading.updated(request.messages, changes, scribe, root_of(scope))
    alias, history, known = _Resolver(setup, scribe, reading).resolve(common, known)

    name = hashed(ascii((settings.fingerprint, request.model, api.name)).encode())[:8].hex()
    state, index = State(Calibration.start(scribe.counter)), HistoryIndex(settings.embedder)
    branch = Branch(scope, model, scribe, name, setup.journals, setup.modules, reading, alias, history, state, index)
    if not known or known.settings != name:
        return Followed(request, branch, None, 0)
    return Followed(request, branch, known, _inherit(branch, known))


def _format(given: Given, model: str, known: Branch | None, changes: list[int]) -> Format:
    """A long list that only grew keeps its format, unless what is new says otherwise."""
    messages = given.messages
    if known and _SHORT_LIST < len(known.reading.seen) <= len(messages) and len(changes) <= _MOVING_MARKERS:
        unread = [*(messages[position] for position in changes), *messages[len(known.reading.seen) :]]
        if formats.detect(given.hints, unread, model, known.scribe.format) is known.scribe.format:
            return known.scribe.format
    return formats.detect(given.hints, messages, model)


class _Resolver(NamedTuple):
    setup: Setup
    scribe: Scribe
    reading: Reading

    def resolve(self, common: int, known: Branch | None) -> tuple[Alias, list[Entry], Branch | None]:
        """The originals that the list stands for. Its first `common` messages are as `known` was given them."""
        archive, scope = self.setup.ledger.archive, self.setup.scope
        entries, start = self.reading.entries, self.reading.start
        was_fed_back = bool(known and known.alias.given)
        is_edited = bool(known and common < len(known.reading.entries))
        alias, originals = Alias(), []
        if known and 0 < known.alias.given <= common:
            alias, originals = known.alias, known.history[start : known.alias.in_history(common)]
        elif was_fed_back:
            common = 0

        if archive.exists and common < len(entries):
            since = 0 if was_fed_back and is_edited else common
            if found := find_alias(archive, scope, entries[common:]):
                stored, holder = self._stored(found[1], found[0].history - start)
                if start + len(stored) == found[0].history:
                    alias, common, originals, known = found[0], found[0].given, stored, holder
            for like in find_likenesses(archive, scope, entries, start, since):
                if like.given > alias.given and (meant := self._meant(like, originals[: alias.history - start])):
                    originals, known = meant, None
                    alias, common = Alias(like.given, start + len(originals)), like.given
                    break
        if not alias.given:
            return alias, entries, known
        return alias, self._placed([*entries[:start], *originals], entries[common:], known), known

    def _meant(self, like: Likeness, exact: Sequence[Entry]) -> list[Entry] | None:
        """The originals behind an edited view. They must go on from those that its start matches exactly."""
        stored, preamble = self._chain(like.tip), self.reading.entries[: self.reading.start]
        meant = like.originals(stored) if stored else None
        originals = self._placed(preamble, meant or (), None)[self.reading.start :]
        is_consistent = not exact or exact[-1].key in (entry.key for entry in originals[len(exact) - 1 :][:1])
        return originals if is_consistent else None

    def _stored(self, tip: bytes, length: int) -> tuple[list[Entry], Branch | None]:
        """The originals up to `tip`, and the cached branch that has them, if there is one."""
        setup, start = self.setup, self.reading.start
        known = setup.branches.holding(setup.scope, start + length - 1, tip)
        if known and known.scribe == self.scribe:
            return known.history[start : start + length], known
        return self._placed(self.reading.entries[:start], self._chain(tip), None)[start:], None

    def _chain(self, tip: bytes) -> list[Entry]:
        links = self.setup.ledger.archive.chain(self.setup.scope, tip)
        return [self.scribe.read(decode(link.message))._replace(key=link.key) for link in links]

    def _placed(self, history: list[Entry], entries: Iterable[Entry], known: Branch | None) -> list[Entry]:
        """A known entry is preferred to its copy from a view, which has lost its tags."""
        root = root_of(self.setup.scope)
        for entry in entries:
            placed = self.scribe.place(entry, history, root)
            is_known = known and known.holds(placed.position, placed.key)
            history.append(known.history[placed.position] if known and is_known else placed)
        return history


def _inherit(branch: Branch, known: Branch) -> int:
    """Take over what still holds of a cached branch. Returns the number of entries that they share."""
    shared = min(len(branch.history), len(known.history))
    while shared and not known.holds(shared - 1, branch.history[shared - 1].key):
        shared -= 1
    branch.stored, branch.stored_at = min(known.stored, shared), known.stored_at
    if 2 * shared > len(known.history) and shared > branch.start:
        branch.index = known.index
        if branch.journals.know(known.state.marks) and branch.modules.includes(known.modules):
            branch.scratch = known.scratch
    state = known.state if shared == len(known.history) else known.steady
    if state and state.depth <= shared and branch.journals.know(state.marks):
        # Another handle's state lacks any record that only this one's pins would have made.
        is_ours = known.journals == branch.journals or branch.journals.since(state.marks)[1] == state.marks
        branch.state = state if is_ours and branch.modules.includes(known.modules) else branch.state
    return shared

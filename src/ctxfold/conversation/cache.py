"""The branches that this process has seen last. Losing one costs only the time to read it again."""

from __future__ import annotations

import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctxfold.archive import Scope
from ctxfold.conversation.changes import ChangeLog
from ctxfold.conversation.reading import Reading
from ctxfold.conversation.records import Records
from ctxfold.conversation.rewriting import LEAST_REWRITTEN, Rewrites
from ctxfold.entries import tokens_of
from ctxfold.erasable import erase_caches
from ctxfold.fold.report import Report
from ctxfold.fold.sent import Sent
from ctxfold.fold.terms import Terms, Workspace
from ctxfold.history import History
from ctxfold.search import Embedder, HistoryIndex
from ctxfold.settings import Settings
from ctxfold.state.changes import Change
from ctxfold.tokens.calibration import Calibration

MOST_BRANCHES = 1_024
MOST_BYTES = 100_000_000  # of messages as JSON, media included


class Snapshot(NamedTuple):
    """One history after a fit."""

    reading: Reading
    sent: Sent
    workspace: Workspace
    records: Records  # this and the next two say whose it is
    settings: Settings
    logs: tuple[ChangeLog, ...]
    steady: Sent | None = None  # the state ahead of a last message that is likely to be replaced
    terms: Terms | None = None  # this and the report are there if it was fitted, and not only resumed
    report: Report | None = None
    rewrites: Rewrites = Rewrites()
    pending: tuple[Change, ...] = ()  # the model's, from calls that are not in the history yet

    @property
    def size(self) -> int:
        """The bytes that it keeps alive, at most. The list that was given may be a view of its own."""
        history, given = self.reading.history, self.sent.view.size if self.reading.alias.given else 0
        return sum([entry.size for entry in history.entries[: history.start]]) + self.sent.size + given


@dataclass(eq=False)
class Branch:
    """Where a snapshot is held, by the cache and by callers. `forget` and `expire` empty it for them all."""

    scope: Scope
    model: str
    snapshot: Snapshot | None
    made_at: float = field(default_factory=time.monotonic)


class Inheritance(NamedTuple):
    """What still holds of a snapshot, for a history that is more or less like its own."""

    sent: Sent
    workspace: Workspace
    replaced: int  # so many of the snapshot's last entries are not in the history
    shared: int
    calibration: Calibration | None = None  # the snapshot's, if the two have more than their opening in common
    is_related: bool = True  # there was a snapshot
    is_rewritten: bool = False  # the caller has edited old steps, so most of the last view is no longer cached


def inherit(
    known: Snapshot | None, history: History, records: Records, logs: tuple[ChangeLog, ...], embedder: Embedder | None
) -> Inheritance:
    sent = Sent(Calibration.start(history.factory.counter))
    if not known:
        return Inheritance(sent, Workspace(HistoryIndex(embedder), {}), 0, 0, is_related=False)
    old, program, modules = known.reading.history, records.program, known.records.program.modules
    shared = min(len(history.entries), len(old.entries))
    while shared and not old.holds(shared - 1, history.entries[shared - 1].key):
        shared -= 1
    has_modules = modules is program.modules or program.modules.includes(modules)
    workspace = known.workspace
    if 2 * shared <= len(old.entries) or shared <= history.start:
        workspace = Workspace(HistoryIndex(embedder), {})
    elif not (has_modules and program.has_made(known.sent.change_heads)):
        workspace = workspace._replace(scratch={})
    last = known.sent if shared == len(old.entries) else known.steady
    if last and last.depth <= shared and has_modules and program.has_made(last.change_heads):
        # Another handle's state lacks any record that only this one's pins would have made.
        is_ours = known.logs == logs or program.since(last.change_heads)[1] == last.change_heads
        sent = last if is_ours else sent
    is_akin = shared > history.start + 1
    if sent is not known.sent:
        sent = sent._replace(saved=known.sent.saved._replace(length=min(known.sent.saved.length, shared)))
        sent = sent._replace(usage=known.sent.usage, watch=known.sent.watch) if is_akin else sent
    replaced, calibration = len(old.entries) - shared, known.sent.calibration if is_akin else None
    is_edited = is_akin and replaced > LEAST_REWRITTEN and len(history.entries) >= len(old.entries)
    is_rewritten = is_edited and 2 * tokens_of(old.entries[shared:]) > known.sent.view.tokens
    return Inheritance(sent, workspace, replaced, shared, calibration, is_rewritten=is_rewritten)


class Cache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sizes: OrderedDict[Branch, int] = OrderedDict()
        self._by_scope: dict[Scope, list[Branch]] = {}
        self._bytes = 0
        self._alive: weakref.WeakSet[Branch] = weakref.WeakSet()

    def closest(self, scope: Scope, model: str, given: Sequence[Any]) -> Branch | None:
        """The branch whose last input seems to share the most with `given`."""
        candidates = [branch for branch in self._of(scope) if branch.model == model]
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        opening = list(given[1:2])  # past the system prompt. Comparing that alone is far quicker.
        akin = [each for each in candidates if (held := each.snapshot) and held.reading.seen.messages[1:2] == opening]
        return max(akin or candidates, key=lambda branch: _likeness(branch.snapshot, given))

    def holding(self, scope: Scope, position: int, key: bytes) -> Branch | None:
        for branch in self._of(scope):
            if (snapshot := branch.snapshot) and snapshot.reading.history.holds(position, key):
                return branch
        return None

    def has_other_model(self, scope: Scope, model: str, history: History) -> bool:
        """Whether the history goes on from one that was fitted for another model."""
        others = (each.snapshot.reading.history for each in self._of(scope) if each.model != model and each.snapshot)
        return any(history.holds(len(other.entries) - 1, other.tip) for other in others)

    def put(self, branch: Branch, replacing: Branch | None) -> None:
        with self._lock:
            if replacing:
                self._remove(replacing)
            self._alive.add(branch)
            self._by_scope.setdefault(branch.scope, []).append(branch)
            self._sizes[branch] = size = branch.snapshot.size if branch.snapshot else 0
            self._bytes += size
            while len(self._sizes) > 1 and (len(self._sizes) > MOST_BRANCHES or self._bytes > MOST_BYTES):
                self._remove(next(iter(self._sizes)))

    def update(self, branch: Branch, **fields: Any) -> None:
        with self._lock:
            branch.snapshot = branch.snapshot and branch.snapshot._replace(**fields)

    def forget(self, owner: str, conversation: str | None) -> None:
        self._empty(lambda branch: branch.scope.owner == owner and conversation in (None, branch.scope.conversation))

    def expire(self, before: float, owner: str | None) -> None:
        self._empty(lambda branch: branch.made_at < before and owner in (None, branch.scope.owner))

    def _empty(self, is_meant: Callable[[Branch], bool]) -> None:
        with self._lock:
            for branch in list(filter(is_meant, self._alive)):
                self._remove(branch)
                branch.snapshot = None
        erase_caches()

    def _of(self, scope: Scope) -> list[Branch]:
        """The most recent first."""
        with self._lock:
            return self._by_scope.get(scope, [])[::-1]

    def _remove(self, branch: Branch) -> None:
        if branch in self._sizes:
            self._bytes -= self._sizes.pop(branch)
            self._by_scope[branch.scope].remove(branch)
            if not self._by_scope[branch.scope]:
                del self._by_scope[branch.scope]


def _likeness(snapshot: Snapshot | None, given: Sequence[Any]) -> int:
    """Judged by a few places. The very last may differ by a cache marker alone."""
    seen = snapshot.reading.seen.messages if snapshot else []
    size = min(len(seen), len(given))
    if size > 4 and seen[size // 2] != given[size // 2]:
        return int(seen[1] == given[1])
    return next(
        (place + 1 for place in range(size - 1, max(size - 5, -1), -1) if seen[place] == given[place]), size // 2
    )

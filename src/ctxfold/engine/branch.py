"""One history as this process last saw it, and a bounded cache of them."""

from __future__ import annotations

import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxfold.archive import Scope
from ctxfold.engine.feedback import Alias
from ctxfold.engine.journal import Journals
from ctxfold.engine.reading import Reading
from ctxfold.engine.state import State
from ctxfold.entries import Entry
from ctxfold.fold.report import Report
from ctxfold.fold.scribe import Scribe
from ctxfold.search import HistoryIndex
from ctxfold.state.changes import Change
from ctxfold.state.modules import ModuleLibrary

MOST_BRANCHES = 1_024
MOST_BYTES = 100_000_000  # of messages as JSON, media included


@dataclass(eq=False)
class Branch:
    scope: Scope
    model: str
    scribe: Scribe
    settings: str  # a short fingerprint
    journals: Journals
    modules: ModuleLibrary
    reading: Reading
    alias: Alias
    history: list[Entry]
    state: State
    index: HistoryIndex
    steady: State | None = None  # the state ahead of a last message that is likely to be replaced
    scratch: dict[Any, Any] = field(default_factory=dict)
    stored: int = 0  # so many entries are known to be in the archive
    stored_at: float = field(default_factory=time.monotonic)
    pending: list[Change] = field(default_factory=list)  # the model's, from calls that are not in the history yet
    counted: int = 0  # our count of the request that was last handed out
    report: Report | None = None
    is_forgotten: bool = False

    @property
    def start(self) -> int:
        return self.reading.start

    @property
    def size(self) -> int:
        """The bytes that it keeps alive, at most. The list that was given may be a view of its own."""
        given = self.state.view.size if self.alias.given else 0
        return sum(entry.size for entry in self.history[: self.start]) + self.state.size + given

    def holds(self, position: int, key: bytes) -> bool:
        return 0 <= position < len(self.history) and self.history[position].key == key


class Branches:
    """The branches used last. Losing one costs only the time to read it again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._weights: OrderedDict[Branch, int] = OrderedDict()
        self._by_scope: dict[Scope, list[Branch]] = {}
        self._bytes = 0
        self._alive: weakref.WeakSet[Branch] = weakref.WeakSet()

    def closest(self, scope: Scope, model: str, given: Sequence[Any]) -> Branch | None:
        """The branch whose last input seems to share the most with `given`."""
        candidates = [branch for branch in self._of(scope) if branch.model == model]
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        return max(candidates, key=lambda branch: _likeness(branch.reading.seen, given))

    def holding(self, scope: Scope, position: int, key: bytes) -> Branch | None:
        return next((branch for branch in self._of(scope) if branch.holds(position, key)), None)

    def put(self, branch: Branch, replacing: Branch | None) -> None:
        with self._lock:
            if replacing:
                self._remove(replacing)
            self._alive.add(branch)
            self._by_scope.setdefault(branch.scope, []).append(branch)
            self._weights[branch] = weight = branch.size
            self._bytes += weight
            while len(self._weights) > 1 and (len(self._weights) > MOST_BRANCHES or self._bytes > MOST_BYTES):
                self._remove(next(iter(self._weights)))

    def forget(self, owner: str, conversation: str | None) -> None:
        """Also empties the branches that callers still hold."""
        with self._lock:
            for branch in list(self._alive):
                if branch.scope.owner == owner and conversation in (None, branch.scope.conversation):
                    self._remove(branch)
                    branch.reading, branch.history, branch.index = Reading([], []), [], HistoryIndex()
                    branch.state, branch.report, branch.is_forgotten = State(branch.state.calibration), None, True
                    branch.steady = None
                    branch.scratch.clear()
                    branch.pending.clear()

    def _of(self, scope: Scope) -> list[Branch]:
        """The most recent first."""
        with self._lock:
            return self._by_scope.get(scope, [])[::-1]

    def _remove(self, branch: Branch) -> None:
        if branch in self._weights:
            self._bytes -= self._weights.pop(branch)
            self._by_scope[branch.scope].remove(branch)
            if not self._by_scope[branch.scope]:
                del self._by_scope[branch.scope]


def _likeness(seen: Sequence[Any], given: Sequence[Any]) -> int:
    """Judged by a few places. The very last may differ by a cache marker alone."""
    size = min(len(seen), len(given))
    if size > 4 and seen[size // 2] != given[size // 2]:
        return int(seen[1] == given[1])
    return next(
        (place + 1 for place in range(size - 1, max(size - 5, -1), -1) if seen[place] == given[place]), size // 2
    )

"""Some clients rewrite their past on every call: they slide a window, clear old results, or put the time in the task.

Each call is then a branch of its own, and storing them all would take many times the text.
"""

from __future__ import annotations

from typing import NamedTuple

from ctxfold.fold.sent import Sent
from ctxfold.history import History

LEAST_REWRITTEN = 16  # messages
SAME_SHARE = 0.8  # of those, which the next history has too
BATCH = 16  # branches that are dropped together


class Rewrites(NamedTuple):
    kept: frozenset[bytes] = frozenset()  # the messages of the last such branch that stays stored
    needless: tuple[bytes, ...] = ()  # the tips of those since

    def after(self, old: History, sent: Sent, new: History, shared: int) -> Rewrites:
        """`old` is needless if `new` goes on from it, and all that its view left out is stored on another branch."""
        rewritten = [entry.digest for entry in old.entries[shared:]]
        held = {entry.digest for entry in new.entries[:-1]} if len(rewritten) >= LEAST_REWRITTEN else set()
        if not (
            held and rewritten[-1] in held and sum(map(held.__contains__, rewritten)) >= SAME_SHARE * len(rewritten)
        ):
            return Rewrites()
        shown = {entry.digest for entry in sent.view.entries}
        if self.kept and set(rewritten) <= held | self.kept | shown:
            return self._replace(needless=(*self.needless, old.tip))
        return self._replace(kept=frozenset(rewritten))

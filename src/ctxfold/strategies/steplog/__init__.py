"""The default strategy: keep the newest rounds, and tell of the rest in verbatim excerpts.

`lines`, `records` and `reader` read messages into `steps`; `pool` bounds how many; `worth` and `story` say what each
line is worth; `choice` picks; `page` spells it out; `writer` puts them together.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import log

from ctxfold.entries import tokens_of
from ctxfold.fold.draft import Draft, Gap, Log
from ctxfold.fold.related import related_room

# Shares of the room. A shallower fold loses less, but comes again sooner, and each one misses the provider's cache.
FIRST_DEPTH = 0.49  # where a fold lands when the history has only just outgrown the room
LATER_DEPTH = 0.61  # and when it is LONG_HISTORY times the room, so that there is more to tell
RECENT = 0.1  # the rounds kept verbatim
CHAT_DEPTH, CHAT_RECENT = 0.3, 0.2  # in a chat, each question brings back the turns that it needs
MOST_KEPT = 0.7  # the rounds kept for `keep_rounds`

LONG_HISTORY = 4
LONGEST_LOG = 20_000  # tokens; in a larger room, the rest of the target goes to recent rounds


@dataclass(frozen=True)
class StepLog:
    """Folds old steps into a log of excerpts, with no model call."""

    def __call__(self, draft: Draft) -> Draft:
        depth, recent = _shares(draft)
        target = int(depth * draft.room)
        if draft.keep_rounds is None:
            kept = draft.newest(max(int(recent * draft.room), target - LONGEST_LOG))
        else:
            kept = draft.keeping(draft.last_replies(draft.keep_rounds)).newest(int(MOST_KEPT * draft.room))
        return replace(draft.keeping(kept), target=target, writer=_write, related_turns=True)


def _shares(draft: Draft) -> tuple[float, float]:
    if related_room(draft.history, draft.room):
        return CHAT_DEPTH, CHAT_RECENT
    growth = tokens_of(draft.history) / max(draft.room, 1)
    progress = log(min(max(growth, 1), LONG_HISTORY), LONG_HISTORY)
    return FIRST_DEPTH + progress * (LATER_DEPTH - FIRST_DEPTH), RECENT


def _write(gap: Gap) -> Log:
    from ctxfold.strategies.steplog.writer import write_log  # a program that never folds need not load it

    return write_log(gap, min(gap.room, LONGEST_LOG))

"""The default strategy: keep what is in force and the newest rounds, and tell of the rest in a log.

`steps` reads each call, with `shell`, `scripts`, `operations`, `printed`, `listings` and `outcomes`. `run` says where
each round stands, and `in_force` what stays as it is. `story`, `lines` and `working_set` offer the rest as items,
`worth` values them, `choice` picks, and `writer` puts it together.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from ctxfold.entries import Round
from ctxfold.fold.draft import Draft, Gap, Log

# Shares of the room.
DEPTH = 0.58  # the most that a fold leaves, unless more is in force
SMALL_DEPTH = 0.38  # in a small room, where the next fold would come too soon to repay this one
RECENT = 0.05  # the rounds kept as they are, beside the newest
ANSWERED = 0.3
BEGUN = 0.75  # a request that has only just begun
MOST_KEPT = 0.7  # the rounds kept for `keep_rounds`

FIRST_STEPS = 3

# Tokens.
MOST_RECENT = 700
SMALL_CALL = 100  # too small to have used what was fetched
SMALL_ROOM, LARGE_ROOM = 5_000, 14_000


@dataclass(frozen=True)
class StepLog:
    """Folds old steps into a log, with no model call."""

    def __call__(self, draft: Draft) -> Draft:
        largeness = min(max(draft.room - SMALL_ROOM, 0) / (LARGE_ROOM - SMALL_ROOM), 1)
        if draft.keep_rounds is None:
            kept = draft.newest(min(int(RECENT * draft.room), MOST_RECENT))
            if len(kept) == 1 and kept[0].entries[-1].words:  # "Take the second" needs the reply that it answers
                kept = draft.newest(kept[0].tokens + int(ANSWERED * draft.room))[-2:]
            kept = max(kept, _just_begun(draft.newest(int(BEGUN * largeness * draft.room))), key=len)
        else:
            kept = draft.keeping(draft.last_replies(draft.keep_rounds)).newest(int(MOST_KEPT * draft.room))
        depth = SMALL_DEPTH + largeness * (DEPTH - SMALL_DEPTH)
        return replace(
            draft.keeping(kept), target=int(depth * draft.room), writer=_write, related_turns=True, folds_early=True
        )

    def read_ahead(self, gap: Gap) -> None:
        from ctxfold.strategies.steplog.writer import read_ahead

        read_ahead(gap)


def _just_begun(rounds: tuple[Round, ...]) -> tuple[Round, ...]:
    """A request with its first steps, while they only fetch what it needs. The agent has yet to use that."""
    for count, round_ in enumerate(reversed(rounds[-FIRST_STEPS - 1 :]), 1):
        if round_.entries[-1].words:
            return rounds[-count:]
        if round_.entries[0].tokens > max(round_.tokens / 2, SMALL_CALL):
            break
    return ()


def _write(gap: Gap) -> Log:
    from ctxfold.strategies.steplog.writer import write_log  # a program that never folds need not load it

    return write_log(gap)

"""The default strategy: keep what is in force and the newest rounds, and tell of the rest in a log.

`steps` reads each call, with `shell`, `operations`, `listings` and `outcomes`. `in_force` says what stays as it is.
`story` and `working_set` offer the rest as items, `worth` values them, `choice` picks, and `writer` puts it together.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from ctxfold.fold.draft import Draft, Gap, Log

# Shares of the room.
DEPTH = 0.55  # the most that a fold leaves, unless more is in force
RECENT = 0.05  # the rounds kept as they are, beside the newest
MOST_KEPT = 0.7  # the rounds kept for `keep_rounds`

MOST_RECENT = 1_500  # tokens


@dataclass(frozen=True)
class StepLog:
    """Folds old steps into a log, with no model call."""

    def __call__(self, draft: Draft) -> Draft:
        if draft.keep_rounds is None:
            kept = draft.newest(min(int(RECENT * draft.room), MOST_RECENT))
        else:
            kept = draft.keeping(draft.last_replies(draft.keep_rounds)).newest(int(MOST_KEPT * draft.room))
        return replace(draft.keeping(kept), target=int(DEPTH * draft.room), writer=_write, related_turns=True)


def _write(gap: Gap) -> Log:
    from ctxfold.strategies.steplog.writer import write_log  # a program that never folds need not load it

    return write_log(gap)

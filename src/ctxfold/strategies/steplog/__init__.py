"""The default strategy: keep the newest rounds, and tell of the rest in verbatim excerpts.

`lines`, `records` and `reader` read messages into `steps`; `pool` bounds how many; `worth` and `story` say what each
line is worth; `choice` picks; `page` writes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import log

from ctxfold.entries import tokens_of
from ctxfold.fold.draft import Draft, Gap, Log
from ctxfold.fold.related import related_room
from ctxfold.strategies.steplog import page
from ctxfold.strategies.steplog.choice import Choice, Pick
from ctxfold.strategies.steplog.lines import Line
from ctxfold.strategies.steplog.pool import Pool
from ctxfold.strategies.steplog.steps import Step
from ctxfold.strategies.steplog.worth import Facts

# Shares of the room. A shallower fold loses less, but comes again sooner, and each one misses the provider's cache.
FIRST_DEPTH = 0.49  # where a fold lands when the history has only just outgrown the room
LATER_DEPTH = 0.61  # and when it is LONG_HISTORY times the room, so that there is more to tell
RECENT = 0.1  # the rounds kept verbatim
CHAT_DEPTH, CHAT_RECENT = 0.3, 0.2  # in a chat, each question brings back the turns that it needs
MOST_KEPT = 0.7  # the rounds kept for `keep_rounds`

LONG_HISTORY = 4
LONGEST_LOG = 20_000  # tokens; in a larger room, the rest of the target goes to recent rounds

FINISHED = 0.25  # what the steps of a finished subtask are worth beside others
PRIORITIES = {-1: 0.25, 0: 1.0, 1: 4.0}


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
        return replace(draft.keeping(kept), target=target, writer=write_log)


def _shares(draft: Draft) -> tuple[float, float]:
    if related_room(draft.history, draft.room):
        return CHAT_DEPTH, CHAT_RECENT
    growth = tokens_of(draft.history) / max(draft.room, 1)
    progress = log(min(max(growth, 1), LONG_HISTORY), LONG_HISTORY)
    return FIRST_DEPTH + progress * (LATER_DEPTH - FIRST_DEPTH), RECENT


def write_log(gap: Gap) -> Log:
    pool = Pool(gap)
    done = {task.id for task in gap.notes.tasks if task.status == "done"}
    emphasis = [PRIORITIES[step.priority] * (FINISHED if step.subtask in done else 1) for step in pool.steps]
    notes = page.notes_on(pool.steps, pool.shown)
    facts = Facts(pool.steps, pool.shown_facts())
    picks = Choice(facts, emphasis, notes, min(gap.room, LONGEST_LOG), gap.count).picks()
    while True:
        chosen = _by_step(picks, pool.steps)
        text, quotes = page.text(chosen, notes, done), page.quotes(chosen)
        excess = gap.count(text) + gap.count(quotes) - gap.room
        if excess <= 0 or not picks:
            return Log(text, quotes, page.legend(chosen), pool.memo(chosen))
        while picks and excess > 0:
            excess -= picks.pop()[1].tokens or 1


def _by_step(picks: list[Pick], steps: list[Step]) -> dict[Step, set[Line]]:
    chosen: dict[Step, set[Line]] = {step: set() for step in steps}
    for step, line in picks:
        chosen[step].add(line)
    return {step: lines for step, lines in chosen.items() if lines}

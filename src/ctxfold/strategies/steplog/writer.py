"""From a gap to its log."""

from __future__ import annotations

from ctxfold.fold.draft import Gap, Log
from ctxfold.strategies.steplog import page
from ctxfold.strategies.steplog.choice import Choice, Pick
from ctxfold.strategies.steplog.lines import Line
from ctxfold.strategies.steplog.pool import Pool
from ctxfold.strategies.steplog.steps import Step
from ctxfold.strategies.steplog.worth import Facts

FINISHED = 0.25  # what the steps of a finished subtask are worth beside others
PRIORITIES = {-1: 0.25, 0: 1.0, 1: 4.0}


def write_log(gap: Gap, room: int) -> Log:
    pool = Pool(gap)
    done = {task.id for task in gap.notes.tasks if task.status == "done"}
    emphasis = [PRIORITIES[step.priority] * (FINISHED if step.subtask in done else 1) for step in pool.steps]
    notes = page.notes_on(pool.steps, pool.shown)
    facts = Facts(pool.steps, pool.shown_facts())
    picks = Choice(facts, emphasis, notes, room, gap.count).picks()
    while True:
        chosen = _by_step(picks, pool.steps)
        text, quotes = page.text(chosen, notes, done), page.quotes(chosen)
        excess = gap.count(text) + gap.count(quotes) - room
        if excess <= 0 or not picks:
            return Log(text, quotes, page.legend(chosen), pool.memo(chosen))
        while picks and excess > 0:
            excess -= picks.pop()[1].tokens or 1


def _by_step(picks: list[Pick], steps: list[Step]) -> dict[Step, set[Line]]:
    chosen: dict[Step, set[Line]] = {step: set() for step in steps}
    for step, line in picks:
        chosen[step].add(line)
    return {step: lines for step, lines in chosen.items() if lines}

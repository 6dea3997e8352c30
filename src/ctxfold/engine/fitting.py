"""Fitting a request: follow the history, replay what is stored, take a step, and commit it before it is seen."""

from __future__ import annotations

import dataclasses
import time

from ctxfold import formats
from ctxfold.engine.branch import Branch
from ctxfold.engine.follow import Given, follow
from ctxfold.engine.setup import Setup
from ctxfold.engine.state import State
from ctxfold.engine.step import Step
from ctxfold.entries import rounds_of, tokens_of
from ctxfold.errors import BudgetError
from ctxfold.fold.view import View

RENEWAL_SECONDS = 3_600
MOST_PASSING_MESSAGES = 3
MOST_PASSING_SHARE = 0.3  # of the budget


def fit(setup: Setup, given: Given, stretch: bool) -> Step:
    setup.journals.refresh()
    followed = follow(setup, given)
    request, branch, known, shared = followed
    step = Step(branch, request, setup.settings, branch.modules, stretch)
    if step.is_needless(branch.state.fold.room, branch.state.calibration):
        branch.state = State(branch.state.calibration)
    setup.ledger.replay(branch, step.is_needless)
    if known and followed.replaced and shared > branch.start + 1:
        # A retry does not undo what the provider has said of its counts.
        branch.state = branch.state._replace(calibration=known.state.calibration)
        if followed.replaced <= MOST_PASSING_MESSAGES and shared < len(branch.history):
            _settle_what_stays(setup, step, followed.replaced)
    advance(setup, step, replaces=None if followed.replaced and not branch.steady else known)
    return step


def advance(setup: Setup, step: Step, replaces: Branch | None) -> None:
    branch = step.branch
    before = _settle(setup, step)
    is_idle = branch.stored > 0 and time.monotonic() - branch.stored_at > RENEWAL_SECONDS  # or it might expire
    is_kept_whole = setup.scope.conversation or setup.settings.compaction == "provider"
    if is_idle or (is_kept_whole and not step.is_stored):
        setup.ledger.store_originals(branch)
    branch.counted = step.overhead + step.size(branch.state.view)
    branch.report = step.report(branch.state, before)
    branch.index.prefetch(branch.history)
    setup.branches.put(branch, replaces)


def resume(setup: Setup) -> Branch | None:
    """The named conversation, as its last fit in any process left it."""
    setup.journals.refresh()
    archive = setup.ledger.archive
    heads = archive.heads(*setup.scope, limit=1)
    if not heads:
        return None
    known = setup.branches.holding(setup.scope, heads[0].length - 1, heads[0].tip)
    is_own = known and setup.journals.know(known.state.marks) and setup.modules.includes(known.modules)
    if known and is_own and len(known.history) == heads[0].length:
        return known
    messages = archive.history(heads[0])
    branch = follow(setup, Given(messages, {}, lambda api: api.body(messages), formats.named(heads[0].format))).branch
    setup.ledger.replay(branch, lambda room, calibration: False)
    branch.state = setup.ledger.arrive(branch, branch.state, len(branch.history))
    setup.branches.put(branch, None)
    return branch


def _settle(setup: Setup, step: Step) -> View:
    """Take the step and commit it, or take the one that another process committed first. Returns the plain view."""
    branch, ledger = step.branch, setup.ledger
    while True:
        unsent = len(branch.history) - max(branch.state.depth, branch.start)
        before = ledger.arrive(branch, branch.state, len(branch.history))
        after = step.take(before, unsent)
        if after is None:
            branch.state = before
            return before.view
        step.is_stored = True
        if ledger.store_view(branch, before, after):
            return before.view
        step.must_fold = step.must_unbind = False
        step.folded = None


def _settle_what_stays(setup: Setup, step: Step, passing: int) -> None:
    """Some callers end each request with a reminder, or a prefill, that the next one replaces.

    A fold stored on such a message would be lost with it, so the step is first taken on the history before its round.
    """
    branch = step.branch
    first = max(branch.state.depth, branch.start)
    starts = [round_.entries[0].position for round_ in rounds_of(branch.history[first:])]
    end = max((start for start in starts if start <= len(branch.history) - passing), default=0)
    reserve = tokens_of(branch.history[end:])
    if end <= branch.start or reserve > MOST_PASSING_SHARE * step.budget:
        return
    steady = dataclasses.replace(branch, history=branch.history[:end])
    early = dataclasses.replace(step, branch=steady, stretch=False, reserve=reserve)
    try:
        _settle(setup, early)
    except BudgetError:
        return  # the whole step may still fit, or will say why not
    branch.state = branch.steady = steady.state
    branch.stored, step.folded = max(branch.stored, steady.stored), early.folded

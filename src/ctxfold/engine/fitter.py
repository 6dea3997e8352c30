"""Fitting a request: follow the history, replay what is stored, take a step, and commit it before it is seen."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from ctxfold import formats
from ctxfold.engine.branch import Branch
from ctxfold.engine.follow import Follower
from ctxfold.engine.state import State
from ctxfold.engine.step import Step
from ctxfold.entries import TAGS, Entry
from ctxfold.formats import Format
from ctxfold.messages import Json, Request
from ctxfold.tokens.calibration import Calibration

RENEWAL_SECONDS = 3_600


class Fitter(Follower):
    __slots__ = ()

    def fit(self, given: Sequence[Any], hints: Json, body_for: Callable[[Format], Json], stretch: bool) -> Step:
        self.journals[-1].refresh()
        request, branch, replaces = self.follow(list(given), hints, body_for)
        step = Step(branch, request, self.settings, self.ledger.modules, stretch)
        if step.is_needless(branch.state.fold):
            branch.state = State(Calibration.start(branch.scribe.counter))
        self.ledger.replay(branch, step.is_needless)
        self.advance(step, replaces)
        return step

    def advance(self, step: Step, replaces: Branch | None) -> None:
        branch, ledger = step.branch, self.ledger
        while True:
            unsent = len(branch.history) - max(branch.state.depth, branch.start)
            before = ledger.arrive(branch, branch.state, len(branch.history))
            after = step.take(before, unsent)
            if after is before:
                branch.state = before
                if self.scope.conversation or self.settings.compaction == "provider" or _may_seem_idle(branch):
                    ledger.store_originals(branch)
                break
            if ledger.store_view(branch, before, after):
                break
            step.must_fold = step.must_unbind = False
            step.folded = None
        if unsent:
            branch.pending = []
        branch.counted = step.overhead + step.size(branch.state.view)
        branch.report = step.report(branch.state, before.view)
        branch.index.prefetch(branch.history)
        self.branches.put(branch, replaces)

    def resume(self) -> Branch | None:
        """The named conversation, as its last fit in any process left it."""
        self.journals[-1].refresh()
        heads = self.ledger.archive.heads(*self.scope) if self.scope.conversation else []
        if not heads:
            return None
        known = self.branches.holding(self.scope, heads[0].length - 1, heads[0].tip)
        if known and len(known.history) == heads[0].length and known.journals.know(known.state.marks):
            return known
        api, messages = formats.named(heads[0].format), self.ledger.archive.history(heads[0])
        _, branch, replaces = self.follow(messages, {}, lambda _: api.body(messages), api)
        self.ledger.replay(branch, lambda _: False)
        branch.state = self.ledger.arrive(branch, branch.state, len(branch.history))
        self.branches.put(branch, replaces)
        return branch


def _may_seem_idle(branch: Branch) -> bool:
    """A stored branch that is still in use must not expire just because it has not folded lately."""
    return branch.stored > 0 and time.monotonic() - branch.stored_at > RENEWAL_SECONDS


def outgoing(branch: Branch, request: Request) -> list[Any]:
    """The view in the caller's format, made of the caller's own objects wherever it has them."""
    given, view, api = request.messages, branch.state.view, branch.scribe.format
    alias, read = branch.alias, branch.reading.entries
    shift = alias.given - alias.history

    def message(index: int, entry: Entry) -> Any:
        if entry.is_original and entry.position >= alias.history:
            return given[entry.position + shift]
        if index < alias.given and read[index].digest == entry.digest:
            return given[index]
        return formats.plain(api.write(entry.message) if entry.is_original else entry.message.raw)

    whole = min(view.verbatim, view.entries[-1].position + 1 - alias.history) if view.verbatim else 0
    front = view.entries[: len(view.entries) - max(whole, 0)]
    messages = [*given[: branch.start], *(message(index, entry) for index, entry in enumerate(front, branch.start))]
    if whole > 0:
        end = view.entries[-1].position + 1 + shift
        messages += given[end - whole : end]
    if branch.reading.has_tags:
        messages = [_untagged(each) for each in messages]
    log_end = branch.state.fold.get("log_end", -1)
    return api.carry_markers(request, messages, log_end + branch.start if log_end >= 0 else -1)


def _untagged(message: Any) -> Any:
    fields = message if isinstance(message, dict) else formats.plain(message)
    return message if TAGS.isdisjoint(fields) else {key: value for key, value in fields.items() if key not in TAGS}

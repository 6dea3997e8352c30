"""One step of a branch: append the new messages, add what was asked for, and fold if that is due."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxfold.engine.branch import Branch
from ctxfold.engine.journal import applied
from ctxfold.engine.state import LastFold, State
from ctxfold.entries import Entry, tokens_of
from ctxfold.errors import BudgetError
from ctxfold.fold.arrival import capped, is_mid_reply, with_update, without_bound_reasoning
from ctxfold.fold.essentials import repeated
from ctxfold.fold.guard import Fold, Folded, TooLarge
from ctxfold.fold.layout import spans_outside
from ctxfold.fold.refs import has_lost_refs
from ctxfold.fold.related import related_room, related_turns
from ctxfold.fold.report import Report
from ctxfold.fold.squeeze import QUERY_CHARACTERS, Squeezer
from ctxfold.fold.view import View, spliced
from ctxfold.messages import Message, Request
from ctxfold.settings import Settings
from ctxfold.state.modules import ModuleLibrary
from ctxfold.state.notes import Notes
from ctxfold.summaries import SummaryReport
from ctxfold.tokens.calibration import Calibration

RESTATED_SHARE = 0.05  # of the budget, for the user's standing instructions after the provider's own compaction
_LOST = "the originals behind this view are not in the store, so its old refs cannot be recalled"


@dataclass
class Step:
    """Decides, and stores nothing."""

    branch: Branch
    request: Request
    settings: Settings
    modules: ModuleLibrary
    stretch: bool = False  # if the budget cannot be met, make the smallest view that the window allows
    reserve: int = 0  # tokens to leave for messages that will follow
    must_fold: bool = False
    must_unbind: bool = False
    is_stored: bool = field(default=False, init=False)
    folded: Folded | None = field(default=None, init=False)
    condensed: list[SummaryReport] = field(default_factory=list)

    def __post_init__(self) -> None:
        branch, counter = self.branch, self.branch.scribe.counter
        self.budget = self.settings.budget_for(self.request.model, self.request.max_output)
        system = counter.system(self.request) + tokens_of(branch.history[: branch.start])
        self.fixed = {"system": system, "tools": counter.tools(self.request)}
        self.overhead = sum(self.fixed.values())

    def size(self, view: View) -> int:
        """The tokens of a view that the provider will read."""
        return view.tokens - (0 if self.branch.scribe.counter.reads_old_reasoning(self.request) else view.old_reasoning)

    def is_needless(self, room: int | None, calibration: Calibration) -> bool:
        """Whether a fold made in so much room was made for a tighter request, and the whole history fits this one."""
        if room is None or room >= self.budget - self.overhead:
            return False
        return self.overhead + tokens_of(self.branch.history[self.branch.start :]) <= calibration.allowance(self.budget)

    def take(self, state: State, unsent: int) -> State | None:
        """The state to send, from one that has just had `unsent` entries appended. None if that one will do."""
        if self.request.on_server:
            return None
        after, update = self._noted(self._edited(state, unsent), unsent)
        limit = after.calibration.allowance(self.budget) - self.overhead - self.reserve
        is_due = (
            self._is_asked(after) or self.size(after.view) > limit or (unsent and after.fold.unfinished is not None)
        )
        if self.settings.compaction == "provider":
            after = self._added(after, unsent, update, limit)
        elif not is_due and self._fits((added := self._added(after, unsent, update, limit)).view, limit):
            after = added
        else:
            after = self._fold(after, limit)
        return None if after == state else after

    def report(self, state: State, before: View) -> Report:
        estimate, view = state.calibration.estimate, state.view
        task = next((entry.tokens for entry in view.entries if entry.words), 0)
        shares = state.fold.shares or {"task": min(task, view.tokens), "log": 0, "anchors": 0}
        sizes = {} if view is before else {entry.position: entry.tokens for entry in before.entries}
        shrunk = (entry for entry in view.entries[: len(view.entries) - view.verbatim] if sizes and entry.edited)
        tokens = estimate(self.overhead + self.size(view))
        return Report(
            self.budget,
            tokens,
            estimate(self.overhead + state.tokens),
            self.fixed | shares | {"recent": max(self.size(view) - sum(shares.values()), 0)},
            folded=self.folded is not None,
            folds=state.folds,
            shrunk=tuple(entry.public_ref for entry in shrunk if entry.tokens < sizes.get(entry.position, 0)),
            repairs=(*(self.folded.repairs if self.folded else ()), *[_LOST] * has_lost_refs(self.branch.history)),
            over_budget=tokens > self.budget,
            summary=self.folded.summary if self.folded else None,
            condensed=tuple(self.condensed),
        )

    def _edited(self, state: State, unsent: int) -> State:
        scribe = self.branch.scribe
        entries: Sequence[Entry] = state.view.entries
        if self.must_unbind:
            entries = without_bound_reasoning(entries, scribe)
        if unsent and self.settings.max_tool_tokens:
            entries = capped(entries, unsent, self.settings.cap_for, self._squeezer())
        return self._showing(state, entries)

    def _noted(self, state: State, unsent: int) -> tuple[State, str]:
        """The state with the program's changes, and the note that tells the model of them."""
        history = self.branch.history
        new = history[len(history) - unsent :]
        changes, marks = self.branch.journals.since(state.marks)
        if not state.view.entries or (changes and is_mid_reply(state.view.entries)):
            return state, ""
        notes = applied(state.notes, changes, history)
        if self.modules:
            notes = notes.woken(next((entry.words for entry in reversed(new) if entry.words), ""), self.modules)
        update = notes.update_since(state.notes)
        if changes or update:
            state = state.noting(notes, len(history) - bool(unsent and history[-1].words))._replace(marks=marks)
        compactions = [entry.position for entry in new if entry.message.only("compaction")]
        return state, self._restated(state, compactions[-1]) if compactions else update

    def _restated(self, state: State, compaction: int) -> str:
        """What the provider's summary may have lost: the pins and, if it compacts for us, the other anchors too."""
        history, scribe = self.branch.history, self.branch.scribe
        if self.settings.compaction != "provider":
            return state.notes.update_since(Notes()) if state.marks else ""
        said = repeated(history, range(compaction, len(history)), scribe)
        room = int(RESTATED_SHARE * self.budget)
        anchors = state.notes.render(scribe.counter.text, room, lambda position: position < compaction)
        return "\n\n".join([*(f"[The user said in #{entry.ref}]\n{entry.words}" for entry in said), anchors]).strip()

    def _added(self, state: State, unsent: int, update: str, limit: int) -> State:
        """The state with the related turns and the update in its view."""
        branch, scribe = self.branch, self.branch.scribe
        entries: Sequence[Entry] = state.view.entries
        if unsent and state.folds and self.settings.brings_back_turns and (room := related_room(branch.history, limit)):
            spans = spans_outside(entries, branch.start, len(branch.history))
            if turns := related_turns(branch.history, spans, room, branch.index, scribe):
                entries = spliced([entries[:-1], turns, entries[-1:]], scribe)
        return self._showing(state, with_update(entries, unsent, update, scribe) if update else entries)

    def _showing(self, state: State, entries: Sequence[Entry]) -> State:
        return state if entries is state.view.entries else state._replace(view=View.of(entries, self.branch.scribe))

    def _fits(self, view: View, limit: int) -> bool:
        return self.size(view) <= limit and view.media_load(self.branch.scribe) <= 1

    def _is_asked(self, state: State) -> bool:
        is_triggered = state.view.replies > (self.settings.trigger_rounds or state.view.replies)
        return bool(state.view.entries) and (self.must_fold or is_triggered)

    def _fold(self, state: State, limit: int) -> State:
        branch, settings, view, is_asked = self.branch, self.settings, state.view, self._is_asked(state)
        if (since := state.fold.unfinished) is not None:
            earlier = [entry for entry in view.entries if entry.position < since]
            view = View.of([*earlier, *branch.history[since:]], branch.scribe)
        fold = Fold(
            _without_system_prompt(state.stamped(branch.history), branch.start),
            branch.start,
            view,
            state.notes,
            state.fold.memo or {},
            limit,
            settings.chain,
            self._squeezer(),
            branch.index if settings.brings_back_turns else None,
            branch.scratch,
            keep_rounds=settings.rounds_after_trigger if is_asked else settings.rounds_to_keep,
            is_asked=is_asked,
        )
        folded = self._run(fold, state)
        if [entry.digest for entry in folded.view.entries] == [entry.digest for entry in state.view.entries]:
            return state
        self.folded = folded
        room = None if is_asked else self.budget - self.overhead - self.reserve
        last = LastFold(folded.log_end, folded.shares, folded.memo, room, folded.unfinished)
        return state._replace(view=folded.view, folds=state.folds + 1, fold=last)

    def _run(self, fold: Fold, state: State) -> Folded:
        try:
            return fold.run()
        except TooLarge as error:
            breakdown = self.fixed | error.breakdown
        if self.stretch:
            most = self.settings.most_input(self.request.model, self.request.max_output)
            fold.limit = fold.unshrunk_size()
            if ceiling := most or state.calibration.ceiling:
                fold.limit = min(fold.limit, state.calibration.allowance(ceiling) - self.overhead)
            try:
                return fold.run()
            except TooLarge:
                pass
        advice = "Raise the budget, or shorten the largest of these."
        if sum(breakdown.values()) <= self.budget:
            usable = state.calibration.allowance(self.budget)
            advice = f"Only {usable:,} of it are safe to use, since the provider's count may be higher. {advice}"
        raise BudgetError(self.budget, breakdown, advice)

    def _squeezer(self) -> Squeezer:
        task = next((entry.words for entry in reversed(self.branch.history) if entry.words), "")
        embedder, summaries = self.settings.embedder, self.settings.summaries
        return Squeezer(self.branch.scribe, task[:QUERY_CHARACTERS], embedder, summaries, self.condensed.append)


def _without_system_prompt(history: Sequence[Entry], start: int) -> list[Entry]:
    """A stored fold is replayed under any system prompt, so nothing that makes one may read it."""
    return [*(entry._replace(message=Message("system", ())) for entry in history[:start]), *history[start:]]

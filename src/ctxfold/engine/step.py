"""One step of a branch: append the new messages, add what was asked for, and fold if that is due."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ctxfold.engine.branch import Branch
from ctxfold.engine.journal import applied
from ctxfold.engine.state import State
from ctxfold.entries import Entry, tokens_of
from ctxfold.errors import BudgetError
from ctxfold.fold.arrival import capped, with_update, without_bound_reasoning
from ctxfold.fold.essentials import repeated
from ctxfold.fold.guard import Fold, Folded, TooLarge
from ctxfold.fold.layout import spans_outside
from ctxfold.fold.related import related_room, related_turns
from ctxfold.fold.report import Report
from ctxfold.fold.squeeze import QUERY_CHARACTERS, Squeezer
from ctxfold.fold.view import View, spliced
from ctxfold.messages import Request
from ctxfold.settings import Settings
from ctxfold.state.modules import ModuleLibrary
from ctxfold.summaries import SummaryReport

RESTATED_SHARE = 0.05  # of the budget, for the user's standing instructions after the provider's own compaction


@dataclass
class Step:
    """Decides, and stores nothing."""

    branch: Branch
    request: Request
    settings: Settings
    modules: ModuleLibrary
    stretch: bool = False  # if the budget cannot be met, make the smallest view that the window allows
    must_fold: bool = False
    must_unbind: bool = False
    folded: Folded | None = field(default=None, init=False)
    condensed: list[SummaryReport] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        branch, counter = self.branch, self.branch.scribe.counter
        self.budget = self.settings.budget_for(self.request.model, self.request.max_output)
        system = counter.system(self.request) + tokens_of(branch.history[: branch.start])
        self.fixed = {"system": system, "tools": counter.tools(self.request)}
        self.overhead = sum(self.fixed.values())

    def size(self, view: View) -> int:
        """The tokens of a view that the provider will read."""
        return view.tokens - (0 if self.branch.scribe.counter.reads_old_reasoning(self.request) else view.old_reasoning)

    def is_needless(self, fold: dict[str, int]) -> bool:
        """Whether a fold was made for a tighter request than this one, in which the whole history fits."""
        room = self.budget - self.overhead
        return fold.get("room", room) < room and tokens_of(self.branch.history[self.branch.start :]) <= room

    def take(self, state: State, unsent: int) -> State:
        """The state to send, from one that has just had `unsent` entries appended."""
        if self.request.on_server:
            return state
        scribe, view = self.branch.scribe, state.view
        entries: Sequence[Entry] = view.entries
        if self.must_unbind and (unbound := without_bound_reasoning(entries, scribe)) != list(entries):
            entries = unbound
        if unsent and self.settings.max_tool_tokens:
            entries = capped(entries, unsent, self.settings.cap_for, self._squeezer())
        if entries is not view.entries:
            state = state._replace(view=View.of(entries, scribe))
        state, update = self._noted(state, unsent) if entries else (state, "")
        limit = state.calibration.allowance(self.budget) - self.overhead
        if not self._is_due(state, unsent, limit):
            added = self._added(state, unsent, update, limit)
            if self._fits(added, limit) or self.settings.compaction == "provider":
                return state if added is state.view else state._replace(view=added)
        return self._fold(state, limit)

    def report(self, state: State, before: View) -> Report:
        estimate, view = state.calibration.estimate, state.view
        task = next((entry.tokens for entry in view.entries if entry.words), 0)
        shares = state.fold.get("shares", {"task": min(task, view.tokens), "log": 0, "anchors": 0})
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
            shrunk=tuple(entry.ref for entry in shrunk if entry.tokens < sizes.get(entry.position, 0)),
            repairs=tuple(self.folded.repairs) if self.folded else (),
            over_budget=tokens > self.budget,
            summary=self.folded.summary if self.folded else None,
            condensed=tuple(self.condensed),
        )

    def _noted(self, state: State, unsent: int) -> tuple[State, str]:
        """The state with the program's changes, and the note that tells the model of them."""
        branch, history = self.branch, self.branch.history
        new = history[len(history) - unsent :]
        changes, marks = branch.journals.since(state.marks)
        notes = applied(state.notes, [*(branch.pending if unsent else ()), *changes])
        if self.modules:
            notes = notes.woken(next((entry.words for entry in reversed(new) if entry.words), ""), self.modules)
        update = notes.update_since(state.notes)
        if changes or update:
            state = state.noting(notes, len(history) - bool(unsent and history[-1].words))._replace(marks=marks)
        elif notes != state.notes:
            state = state.noting(notes, len(history))
        if self.settings.compaction == "provider":
            compactions = [entry.position for entry in new if entry.message.only("compaction")]
            update = self._restated(state, compactions[-1]) if compactions else update
        return state, update

    def _restated(self, state: State, compaction: int) -> str:
        """The anchors, which the provider's summary may have lost."""
        history, scribe = self.branch.history, self.branch.scribe
        said = repeated(history, range(compaction, len(history)), scribe)
        room = int(RESTATED_SHARE * self.budget)
        anchors = state.notes.render(scribe.counter.text, room, lambda position: position < compaction)
        return "\n\n".join([*(f"[The user said in #{entry.ref}]\n{entry.words}" for entry in said), anchors]).strip()

    def _is_due(self, state: State, unsent: int, limit: int) -> bool:
        if self.settings.compaction == "provider":
            return False
        entries = state.view.entries
        # A result has come after all, for a call that the last fold had to answer in its place.
        is_late = (
            0 < unsent < len(entries)
            and entries[-unsent].message.role == "tool"
            and not entries[-unsent - 1].is_original
        )
        return (
            self.must_fold
            or self._has_too_many_rounds(state)
            or self.size(state.view) > limit
            or (is_late and state.folds > 0)
        )

    def _fits(self, view: View, limit: int) -> bool:
        return self.size(view) <= limit and view.media_load(self.branch.scribe) <= 1

    def _has_too_many_rounds(self, state: State) -> bool:
        return state.view.replies > (self.settings.trigger_rounds or state.view.replies)

    def _added(self, state: State, unsent: int, update: str, limit: int) -> View:
        """The view with the related turns and the update."""
        branch, scribe = self.branch, self.branch.scribe
        entries: Sequence[Entry] = state.view.entries
        if unsent and state.folds and self.settings.brings_back_turns and (room := related_room(branch.history, limit)):
            spans = spans_outside(entries, branch.start, len(branch.history))
            if turns := related_turns(branch.history, spans, room, branch.index, scribe):
                entries = spliced([entries[:-1], turns, entries[-1:]], scribe)
        if update:
            entries = with_update(entries, unsent, update, scribe)
        return state.view if entries is state.view.entries else View.of(entries, scribe)

    def _fold(self, state: State, limit: int) -> State:
        branch, settings = self.branch, self.settings
        is_forced = not self._fits(state.view, limit)
        is_asked = self.must_fold or self._has_too_many_rounds(state)
        fold = Fold(
            state.stamped(branch.history),
            branch.start,
            state.view,
            state.notes,
            state.fold.get("memo", {}),
            limit,
            settings.chain,
            self._squeezer(),
            branch.index if settings.brings_back_turns else None,
            branch.scratch,
            settings.rounds_to_keep,
            most_replies=settings.rounds_to_keep if is_asked else None,
            is_early=is_asked and not is_forced,
        )
        folded = self._run(fold, state)
        if [entry.digest for entry in folded.view.entries] == [entry.digest for entry in state.view.entries]:
            return state
        self.folded = folded
        details = {"log_end": folded.log_end, "shares": folded.shares, "memo": folded.memo}
        room = {} if is_asked else {"room": self.budget - self.overhead}
        return state._replace(view=folded.view, folds=state.folds + 1, fold=details | room)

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

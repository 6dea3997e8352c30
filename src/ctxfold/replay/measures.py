"""One recorded run, played call by call through any context manager.

The replay is open loop: the replies are the recorded ones. It shows what the model could still see and what that
would cost, not what the model would then have done.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from ctxfold.context import Context
from ctxfold.errors import BudgetError
from ctxfold.fold.report import Report
from ctxfold.messages import Json, Message
from ctxfold.replay.billing import TYPICAL_PRICES, Bill, Block, shared_length
from ctxfold.replay.recording import Call, Piece, Recording
from ctxfold.tokens.models import Prices
from ctxfold.tokens.usage import Usage

# A function gets each history in turn and returns the messages to send. It must not change the ones it is given.
Manager = Context | Callable[[list[Any]], Sequence[Any]]

ALWAYS_WHOLE = 400  # tokens: there is no reason to cut a newest message this small
_A_TURN = Message.of_text("user", "?")


class Step(NamedTuple):
    """One call of the model. Its view is the first `kept` pieces of the previous one, then `added`."""

    end: int  # the number of messages in the history
    kept: int
    added: list[Piece]
    usage: Usage
    whole: Usage  # had the whole history been sent each time
    folded: bool
    needed: list[str]  # none while the whole history fits and is sent
    lost: list[str]
    anchors: int
    anchors_kept: int
    faults: list[str]
    seconds: float
    report: Report | None


@dataclass(frozen=True)
class Totals:
    """The figures of one run, or the sum of several."""

    peak: int = 0
    calls: int = 0
    tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0  # of the input, in US dollars
    folds: int = 0
    facts: int = 0
    facts_lost: int = 0
    anchors: int = 0
    anchors_kept: int = 0
    over_budget: int = 0
    invalid: int = 0
    summarizer_calls: int = 0
    summarizer_tokens: int = 0
    summarizer_cost: float = 0.0
    summarizer_failures: int = 0
    questions: int = 0
    answered: int = 0

    def __add__(self, other: Totals) -> Totals:
        sums = [mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)]
        return Totals(max(self.peak, other.peak), *sums[1:])

    @property
    def lost_share(self) -> float:
        return self.facts_lost / max(self.facts, 1)

    @property
    def total_cost(self) -> float:
        return self.cost + self.summarizer_cost


class Outcome(NamedTuple):
    budget: int
    steps: list[Step]

    @property
    def needed(self) -> list[str]:
        return [fact for step in self.steps for fact in step.needed]

    @property
    def lost(self) -> list[str]:
        return [fact for step in self.steps for fact in step.lost]

    @property
    def last_view(self) -> list[Piece]:
        view: list[Piece] = []
        for step in self.steps:
            view[step.kept :] = step.added
        return view

    def whole(self, prices: Prices = TYPICAL_PRICES) -> Totals:
        """The figures for sending the whole history each time."""
        anchors = sum(step.anchors for step in self.steps)
        sent = self._sent([step.whole for step in self.steps], prices)
        return sent + Totals(facts=len(self.needed), anchors=anchors, anchors_kept=anchors)

    def totals(self, prices: Prices = TYPICAL_PRICES) -> Totals:
        summaries = [step.report.summary for step in self.steps if step.report and step.report.summary]
        return self._sent([step.usage for step in self.steps], prices) + Totals(
            folds=sum(step.folded for step in self.steps),
            facts=len(self.needed),
            facts_lost=len(self.lost),
            anchors=sum(step.anchors for step in self.steps),
            anchors_kept=sum(step.anchors_kept for step in self.steps),
            invalid=sum(bool(step.faults) for step in self.steps),
            summarizer_calls=sum(summary.calls for summary in summaries),
            summarizer_tokens=sum(summary.input_tokens + summary.output_tokens for summary in summaries),
            summarizer_cost=sum(summary.cost or 0.0 for summary in summaries),
            summarizer_failures=sum(summary.outcome not in ("written", "kept", "pending") for summary in summaries),
        )

    def _sent(self, calls: list[Usage], prices: Prices) -> Totals:
        return Totals(
            peak=max((call.input for call in calls), default=0),
            calls=len(calls),
            tokens=sum(call.input for call in calls),
            cached_tokens=sum(call.cache_read for call in calls),
            cost=sum(map(prices.cost, calls)),
            over_budget=sum(call.input > self.budget for call in calls),
        )


def measure(run: Recording | Json, manager: Manager, budget: int | None = None) -> Outcome:
    """Replay a recording or a request body. A `Context` brings its own model and budget; a function needs `budget`."""
    if isinstance(manager, Context):
        run = run if isinstance(run, Recording) else Recording.under(vars(manager.settings), run)
        budget = budget or manager.settings.budget_for(run.counted_as, run.request.max_output)
    elif budget is None:
        raise TypeError("To measure a function, give its budget.")
    player = _Player(run if isinstance(run, Recording) else Recording(run), manager, budget)
    return Outcome(budget, [player.play(call) for call in player.recording.calls])


class _Provider:
    """Reads each request as a provider would, at the cost of what differs from the previous one."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.bill = Bill()
        self.view: list[Any] = []
        self.pieces: list[Piece] = []
        self.blocks: list[Block] = []
        self.turn = 0  # the user's last: some providers drop the reasoning before it
        self.start = 0  # Anthropic reads nothing before its last compaction

    def receive(self, view: list[Any]) -> tuple[int, int]:
        """Returns the number of leading messages that are as before, and of those that also count as before."""
        same = kept = shared_length(view, self.view)
        self.view, pieces = view, self.pieces
        pieces[same:] = map(self.recording.piece, view[same:])
        unaged = self.turn = min(self.turn, same)
        self.start = self.start if self.start < same else 0
        for index, piece in enumerate(pieces[same:], same):
            if piece.message.role == "user":
                self.turn = index
            elif self.recording.format.name == "anthropic" and piece.message.only("compaction"):
                self.start = index
        for index in range(unaged, self.turn):
            if aged := pieces[index].aged:
                pieces[index], kept = aged, min(kept, index)
        self.blocks[kept:] = [piece.block for piece in pieces[kept:]]
        self.bill.add([self.recording.overhead, *self.blocks[self.start :]])
        return same, kept


class _Player:
    def __init__(self, recording: Recording, manager: Manager, budget: int) -> None:
        self.recording, self.manager, self.budget = recording, manager, budget
        self.sent, self.whole = _Provider(recording), _Provider(recording)
        self.is_sound = False

    def play(self, call: Call) -> Step:
        history, before = self.recording.messages[: call.end], len(self.sent.view)
        started = time.process_time()
        view, report = self._fit(history)
        seconds = time.process_time() - started
        same, kept = self.sent.receive(view)
        self.whole.receive(history)
        usage, whole, is_whole = self.sent.bill.calls[-1], self.whole.bill.calls[-1], view == history
        needed = call.needed if whole.input > self.budget or not is_whole else []
        shown = "" if is_whole else "\n".join([piece.text for piece in self.sent.pieces])
        return Step(
            call.end,
            kept,
            self.sent.pieces[kept:],
            usage,
            whole,
            report.folded if report else same < before,
            needed,
            [fact for fact in needed if not is_whole and fact not in shown],
            len(call.anchors),
            sum(is_whole or anchor in shown for anchor in call.anchors),
            [] if is_whole else self._faults(call, same if same == before and self.is_sound else 0),
            seconds,
            report,
        )

    def _fit(self, history: list[Any]) -> tuple[list[Any], Report | None]:
        if not isinstance(self.manager, Context):
            return list(self.manager(list(history))), None
        try:
            fit = self.manager.prepare(self.recording.body_at(len(history)), stretch=True)
        except BudgetError:
            return history, None  # it counts as over budget
        return fit.messages, fit.report

    def _faults(self, call: Call, checked: int) -> list[str]:
        """`checked` leading messages are known to make a valid request."""
        pieces, newest = self.sent.pieces, self.recording.pieces[call.end - 1]
        unchecked = [piece.message for piece in pieces[checked:]]
        faults = sorted(self.recording.faults([_A_TURN, *unchecked] if checked else unchecked))
        self.is_sound = not faults
        ending = "\n".join([piece.text for piece in pieces[-3:]])
        is_cut = newest.block.tokens <= ALWAYS_WHOLE and newest.text not in ending
        if is_cut or not pieces or pieces[-1].message.role != newest.message.role:
            faults.append("The view does not end with the newest message.")
        return faults

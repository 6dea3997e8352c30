"""What a replay measured: each call, and the totals."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import NamedTuple

from ctxfold.fold.report import Report
from ctxfold.messages import Usage
from ctxfold.replay.billing import TYPICAL_PRICES
from ctxfold.replay.recording import Piece
from ctxfold.tokens.models import Prices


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

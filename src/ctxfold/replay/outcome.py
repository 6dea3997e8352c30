"""What a replay measured: each call, and the totals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from ctxfold.fold.report import Report
from ctxfold.messages import Usage
from ctxfold.replay.billing import TYPICAL_PRICES, Caching, cost_of
from ctxfold.replay.receipts import Receipt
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
    needed: list[str]  # names; none while the whole history fits and is sent
    lost: list[str]
    anchors: int
    anchors_kept: int
    faults: list[str]
    report: Report | None
    unseen_lines: list[str]  # that the reply edits, and the view does not show exactly
    caching: Caching
    receipt: Receipt
    is_beyond_window: bool  # the model would have refused the whole history

    @property
    def is_blind(self) -> bool:
        return bool(self.lost or self.unseen_lines)

    def look_cost(self, prices: Prices) -> float:
        return self.caching.cost_of_look(self.usage.input, prices) if self.is_blind else 0.0

    def summarizer_cost(self) -> float:
        return (self.report.summary.cost or 0.0) if self.report and self.report.summary else 0.0

    def net_cost(self, prices: Prices) -> float:
        return self.caching.cost(self.usage, prices) + self.summarizer_cost() + self.look_cost(prices)

    def recorded_cost(self, prices: Prices) -> float:
        """Of the input, by the log's own usage."""
        is_implied = self.receipt.for_an_hour is None and self.caching.for_an_hour
        return sum(
            cost_of(usage._replace(output=0), usage.cache_write if is_implied else hourly, prices)
            for usage, hourly in self.receipt.charges
        )


@dataclass(frozen=True)
class Totals:
    """The figures of one run, or the sum of several.

    Tokens and costs leave out the calls that are beyond the window, since those have nothing to be compared with.
    """

    peak: int = 0
    calls: int = 0
    tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0  # of the input, in US dollars
    folds: int = 0
    facts: int = 0  # names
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
    blind: int = 0
    look_cost: float = 0.0  # of one more call for each blind step
    beyond_window: int = 0
    cost_beyond_window: float = 0.0  # net

    def __add__(self, other: Totals) -> Totals:
        sums = [mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)]
        return Totals(max(self.peak, other.peak), *sums[1:])

    @property
    def lost_share(self) -> float:
        return self.facts_lost / max(self.facts, 1)

    @property
    def total_cost(self) -> float:
        return self.cost + self.summarizer_cost

    @property
    def blind_share(self) -> float:
        return self.blind / max(self.calls, 1)

    @property
    def net_cost(self) -> float:
        return self.total_cost + self.look_cost


class Outcome(NamedTuple):
    budget: int
    steps: list[Step]

    @property
    def needed(self) -> list[str]:
        return [fact for step in self.steps for fact in step.needed]

    @property
    def lost(self) -> list[str]:
        return [fact for step in self.steps for fact in step.lost]

    def views(self) -> Iterator[list[Piece]]:
        view: list[Piece] = []
        for step in self.steps:
            yield (view := view[: step.kept] + step.added)

    def whole(self, prices: Prices = TYPICAL_PRICES) -> Totals:
        """The figures for sending the whole history each time."""
        anchors = sum(step.anchors for step in self.steps)
        compared = self._compared
        return _billed([(step.whole, step.caching) for step in compared], prices) + Totals(
            peak=max((step.whole.input for step in compared), default=0),
            calls=len(self.steps),
            facts=len(self.needed),
            anchors=anchors,
            anchors_kept=anchors,
            over_budget=sum(step.whole.input > self.budget for step in self.steps),
            beyond_window=len(self.steps) - len(compared),
        )

    def totals(self, prices: Prices = TYPICAL_PRICES) -> Totals:
        summaries = [step.report.summary for step in self.steps if step.report and step.report.summary]
        compared, beyond = self._compared, [step for step in self.steps if step.is_beyond_window]
        return _billed([(step.usage, step.caching) for step in compared], prices) + Totals(
            peak=max((step.usage.input for step in self.steps), default=0),
            calls=len(self.steps),
            folds=sum(step.folded for step in self.steps),
            facts=len(self.needed),
            facts_lost=len(self.lost),
            anchors=sum(step.anchors for step in self.steps),
            anchors_kept=sum(step.anchors_kept for step in self.steps),
            over_budget=sum(step.usage.input > self.budget for step in self.steps),
            invalid=sum(bool(step.faults) for step in self.steps),
            summarizer_calls=sum(summary.calls for summary in summaries),
            summarizer_tokens=sum(summary.input_tokens + summary.output_tokens for summary in summaries),
            summarizer_cost=sum(step.summarizer_cost() for step in compared),
            summarizer_failures=sum(summary.outcome not in ("written", "kept", "pending") for summary in summaries),
            blind=sum(step.is_blind for step in self.steps),
            look_cost=sum(step.look_cost(prices) for step in compared),
            beyond_window=len(beyond),
            cost_beyond_window=sum(step.net_cost(prices) for step in beyond),
        )

    def recorded(self, prices: Prices = TYPICAL_PRICES) -> tuple[Totals, Totals]:
        """For the calls whose usage is in the log: those figures, and our own for sending everything."""
        steps = [step for step in self._compared if step.receipt.usage]
        usages = [step.receipt.usage for step in steps if step.receipt.usage]
        recorded = Totals(
            peak=max((usage.input for usage in usages), default=0),
            calls=len(steps),
            tokens=sum(usage.input for usage in usages),
            cached_tokens=sum(usage.cache_read for usage in usages),
            cost=sum(step.recorded_cost(prices) for step in steps),
        )
        return recorded, Outcome(self.budget, steps).whole(prices)

    @property
    def _compared(self) -> list[Step]:
        return [step for step in self.steps if not step.is_beyond_window]


def _billed(calls: Sequence[tuple[Usage, Caching]], prices: Prices) -> Totals:
    return Totals(
        tokens=sum(usage.input for usage, _ in calls),
        cached_tokens=sum(usage.cache_read for usage, _ in calls),
        cost=sum(caching.cost(usage, prices) for usage, caching in calls),
    )

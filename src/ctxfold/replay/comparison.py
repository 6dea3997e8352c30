"""The result of a replay: its figures, the budget that they point to, and how they are put into words."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import NamedTuple

from ctxfold.messages import Json
from ctxfold.replay import page
from ctxfold.replay.outcome import Totals
from ctxfold.replay.trial import WITH_SUMMARY, Policy, Run

SMALL_LOSS, TOLERABLE_LOSS = 0.02, 0.05  # of the facts
WORTHWHILE_SAVING = 0.1  # of the cost
ENOUGH_FACTS = 20  # to say anything of their loss
LISTED_RUNS = 50
WHOLE = "send everything"


class Row(NamedTuple):
    strategy: str
    budget: int
    totals: Totals


class Comparison:
    """`rows[0]` is the caller's own choice, and `whole` is for sending the whole history each time."""

    def __init__(self, policies: Sequence[Policy], detailed: int = 0) -> None:
        self.rows = [Row(policy.name, policy.budget, Totals()) for policy in policies]
        self.whole = Totals()
        self.runs: list[Run] = []
        self.warnings: list[str] = []
        self._detailed = detailed
        self._longest: list[Run] = []

    def add(self, run: Run) -> None:
        self.rows = [row._replace(totals=row.totals + more) for row, more in zip(self.rows, run.totals, strict=True)]
        self.whole += run.whole
        self.warnings += [warning for warning in dict.fromkeys(run.warnings) if warning not in self.warnings]
        self.runs.append(run._replace(detail=None))
        self._longest = sorted([*self._longest, run], key=lambda each: -each.whole.tokens)[: self._detailed]

    @property
    def recommended(self) -> Row | None:
        """Of the budgets that are worth having, the cheapest with a small loss, or else the one that loses least."""
        name = self.rows[0].strategy.removesuffix(WITH_SUMMARY)
        worthy = [
            row
            for row in self.rows
            if row.strategy == name
            and not row.totals.over_budget
            and row.totals.facts >= ENOUGH_FACTS
            and row.totals.lost_share <= TOLERABLE_LOSS
            and row.totals.cost < (1 - WORTHWHILE_SAVING) * self.whole.cost
        ]
        small = [row for row in worthy if round(row.totals.lost_share, 3) <= SMALL_LOSS]
        if small:
            return min(small, key=lambda row: row.totals.cost)
        return min(worthy, key=lambda row: row.totals.lost_share, default=None)

    @property
    def subject(self) -> str:
        name = self.runs[0].name if len(self.runs) == 1 else f"{len(self.runs):,} runs"
        size = f"{_counted(sum(run.messages for run in self.runs), 'message')}, {_counted(self.whole.calls, 'call')}"
        models = sorted({run.model for run in self.runs} - {""})
        callee = f" to {models[0] if len(models) == 1 else _counted(len(models), 'model')}" if models else ""
        return f"{name}: {size}{callee}"

    @property
    def headline(self) -> str:
        _, budget, own = self.rows[0]
        if 2 * own.over_budget > own.calls or (own.over_budget and own.tokens == self.whole.tokens):
            return f"A budget of {budget:,} tokens is too small: {_counted(own.over_budget, 'call')} would not fit."
        if own.tokens == self.whole.tokens:
            return f"Every call fits in {budget:,} tokens, so ctxfold would change nothing."
        tokens, cost = own.tokens / self.whole.tokens - 1, own.total_cost / (self.whole.cost or 1) - 1
        joint = "and" if (tokens < 0) == (cost < 0) else "but"
        bill = f" {joint} cost {abs(cost):.0%} {'less' if cost < 0 else 'more'}" if self.whole.cost else ""
        return (
            f"With a budget of {budget:,} tokens, ctxfold would send "
            f"{abs(tokens):.0%} {'more' if tokens > 0 else 'fewer'} tokens{bill}."
        )

    @property
    def advice(self) -> tuple[str, str]:
        """A verdict and its reason."""
        if best := self.recommended:
            return f"Recommended budget: {best.budget:,} tokens.", (
                f"It saves {1 - best.totals.cost / self.whole.cost:.0%} of the cost, and the view still shows "
                f"{1 - best.totals.lost_share:.1%} of the facts that the agent went on to use."
            )
        if all(row.totals.over_budget for row in self.rows):
            return "Try a larger budget.", "None of these holds the system prompt, the tools and the newest step."
        if not any(row.totals.folds for row in self.rows):
            return "Nothing was folded.", f"To see a fold, try a budget below the peak of {self.whole.peak:,} tokens."
        if all(row.totals.facts < ENOUGH_FACTS for row in self.rows):
            return "No budget is recommended.", (
                "The replies reuse too few names and lines to show what a fold loses. --reader tests it with questions."
            )
        return "Keep the default budget, which folds only near the model's window.", (
            f"None of these saves {WORTHWHILE_SAVING:.0%} of the cost while losing at most {TOLERABLE_LOSS:.0%} of "
            "the facts. Each fold is a cache miss, which only a long run repays."
        )

    @property
    def notes(self) -> list[str]:
        """What the figures assume."""
        listed = ", ".join(sorted({run.model for run in self.runs if run.has_list_prices}))
        notes = [f"Costs are for input with prompt caching, at the list prices of {listed}."] if listed else []
        notes += dict.fromkeys(note for run in self.runs for note in run.notes)
        own = self.rows[0].totals
        if own.over_budget:
            notes.append(
                "Where even the smallest view is over budget, ctxfold raises an error; here it is counted as sent."
            )
        if own.summarizer_calls:
            price = (
                f"{_dollars(own.summarizer_cost)}, which is in the cost" if own.summarizer_cost else "no known price"
            )
            notes.append(
                f"The summariser took {_counted(own.summarizer_calls, 'call')} and {own.summarizer_tokens:,} tokens "
                f"({price}), and gave no usable summary in {own.summarizer_failures} of {_counted(own.folds, 'fold')}."
            )
        return notes

    def table(self) -> list[list[str]]:
        """The headings, the line for sending everything, then the rows. What says nothing new is left out."""
        rows = self._telling_rows
        everything = [self.whole, *(row.totals for row in rows)]
        columns = {
            "Strategy": [WHOLE, *(row.strategy for row in rows)],
            "Budget": ["", *(f"{row.budget:,}" for row in rows)],
        }
        for title, cell in _COLUMNS.items():
            cells = [cell(totals, self.whole) for totals in everything]
            if any(cells[1:]):
                columns[title] = cells
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    @property
    def _telling_rows(self) -> list[Row]:
        return self.rows[:1] + [row for row in self.rows[1:] if row.totals.tokens != self.whole.tokens]

    def to_json(self) -> Json:
        best = self.recommended
        return {
            "budget": self.rows[0].budget,
            "recommended_budget": best.budget if best else None,
            "whole": asdict(self.whole),
            "rows": [{"strategy": row.strategy, "budget": row.budget, **asdict(row.totals)} for row in self.rows],
            "runs": [_run_json(run) for run in self.runs],
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """One file that works offline. It quotes the longest runs in full, so only its owner may read it."""
        largest = sorted(self.runs, key=lambda run: -run.whole.tokens)[:LISTED_RUNS]
        best = self.recommended
        beside_figures = {
            "subject": self.subject,
            "headline": self.headline,
            "advice": self.advice,
            "table": self.table(),
            "recommended_line": self._telling_rows.index(best) + 1 if best else None,
            "runs": list(map(_run_json, largest)),
            "run_count": len(self.runs),
            "details": [{"name": run.name, **run.detail} for run in self._longest if run.detail],
        }
        page.save(path, self.to_json() | beside_figures)


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _short(tokens: int) -> str:
    return f"{tokens / 1e6:,.1f}M" if tokens >= 1_000_000 else f"{tokens:,}"


def _run_json(run: Run) -> Json:
    figures = {"whole": asdict(run.whole), "folded": asdict(run.totals[0])}
    return {"name": run.name, "model": run.model, "messages": run.messages, **figures}


_COLUMNS: dict[str, Callable[[Totals, Totals], str]] = {
    "Cost": lambda own, _: _dollars(own.total_cost),
    "Change": lambda own, whole: f"{own.total_cost / whole.cost - 1:+.0%}" if whole.cost and own is not whole else "",
    "Facts lost": lambda own, whole: f"{own.lost_share:.1%}" if own.facts and own is not whole else "",
    # Rounded down, so that 100% means every one.
    "Anchors kept": lambda own, _: f"{100 * own.anchors_kept // own.anchors}%" if own.anchors else "",
    "Answered": lambda own, _: f"{own.answered}/{own.questions}" if own.questions else "",
    "Peak": lambda own, _: _short(own.peak),
    "Tokens": lambda own, _: _short(own.tokens),
    "Folds": lambda own, _: f"{own.folds:,}" if own.folds else "",
    "Over budget": lambda own, _: f"{own.over_budget:,}" if own.over_budget else "",
    "Invalid": lambda own, _: f"{own.invalid:,}" if own.invalid else "",
}

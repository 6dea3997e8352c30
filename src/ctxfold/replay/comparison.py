"""The result of a replay: its figures, the budget that they point to, and what is said of them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from ctxfold.messages import Json
from ctxfold.replay import page
from ctxfold.replay.advice import (
    ENOUGH_NAMES,
    TOLERABLE_BLIND,
    WORTHWHILE_SAVING,
    Recipe,
    Row,
    best_of,
    recipe_for,
    saves_enough,
)
from ctxfold.replay.outcome import Totals
from ctxfold.replay.trial import AUTO, WITH_SUMMARY, Policy, Run
from ctxfold.replay.wording import (
    BASELINE_COLUMNS,
    COLUMNS,
    budget_cell,
    budget_phrase,
    duration,
    span,
)
from ctxfold.text.figures import counted, dollars, short

LISTED_RUNS = 30
WHOLE, RECORDED = "send everything", "as recorded"


class Comparison:
    """`rows[0]` is the caller's own choice, and `whole` is for sending the whole history each time.

    `recorded` is for the calls whose usage is in the logs, and `reproduced` is `whole` for those same calls.
    """

    def __init__(self, policies: Sequence[Policy], detailed: int = 0) -> None:
        self.whole = self.recorded = self.reproduced = Totals()
        self.runs: list[Run] = []
        self.warnings: list[str] = []
        self._policies = policies
        self._rows = {number: Row(each.name, each.budget, Totals()) for number, each in enumerate(policies)}
        self._detailed = detailed
        self._longest: list[Run] = []

    def add(self, run: Run) -> None:
        self._rows = {
            number: row._replace(totals=row.totals + run.totals[number])
            for number, row in self._rows.items()
            if number in run.totals
        }
        self.whole += run.whole
        self.recorded += run.recorded
        self.reproduced += run.reproduced
        self.warnings += [warning for warning in dict.fromkeys(run.warnings) if warning not in self.warnings]
        self.runs.append(run._replace(detail=None))
        longest = sorted([*self._longest, run], key=lambda each: -each.whole.tokens)[: max(self._detailed, LISTED_RUNS)]
        self._longest = [
            each._replace(detail=page.without_quotes(each.detail)) if each.detail and rank >= self._detailed else each
            for rank, each in enumerate(longest)
        ]

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    @property
    def recommended(self) -> Row | None:
        name = self.rows[0].strategy.removesuffix(WITH_SUMMARY)
        possible = [row for row in self.rows if all(run.admits(row.budget) for run in self.runs)]
        return best_of([row for row in possible if row.strategy == name], self.whole)

    @property
    def recipe(self) -> Recipe:
        """A command and a line of code with the recommended budget, or else with the default."""
        best, settings = self.recommended, self._policies[0].settings
        return recipe_for(best.budget if best else AUTO, settings, {run.model for run in self.runs})

    @property
    def subject(self) -> str:
        name = self.runs[0].name if len(self.runs) == 1 else f"{len(self.runs):,} runs"
        size = f"{counted(sum(run.messages for run in self.runs), 'message')}, {counted(self.whole.calls, 'call')}"
        models = sorted({run.model for run in self.runs} - {""})
        callee = f" to {models[0] if len(models) == 1 else counted(len(models), 'model')}" if models else ""
        return f"{name}: {size}{callee}"

    @property
    def headline(self) -> str:
        """What the caller's own choice would do."""
        (_, budget, own), whole = self.rows[0], self.whole
        setting = budget_phrase(budget)
        if self._is_too_small:
            return f"With {setting}, {counted(own.over_budget, 'call')} would not fit: it is too small."
        if windows := [run.window for run in self.runs if run.whole.beyond_window and run.totals[0].peak > run.window]:
            return f"With {setting}, the model would refuse some calls: it takes at most {min(windows):,} tokens."
        if not whole.tokens:
            return "The model would refuse even the first call in full, so there is nothing to compare with."
        if own.tokens == whole.tokens:
            until = " until the history outgrows the window" if own.folds and own.beyond_window else ""
            return f"With {setting}, ctxfold would change nothing{until}."
        tokens, cost = own.tokens / whole.tokens - 1, own.net_cost / (whole.cost or 1) - 1
        joint = "and" if (tokens < 0) == (cost < 0) else "but"
        bill = f" {joint} cost {abs(cost):.0%} {'less' if cost < 0 else 'more'}" if whole.cost else ""
        return f"With {setting}, ctxfold would send {abs(tokens):.0%} {'more' if tokens > 0 else 'fewer'} tokens{bill}."

    @property
    def advice(self) -> tuple[str, str]:
        """A verdict and its reason."""
        if best := self.recommended:
            size = "auto, the default" if best.budget == AUTO else f"{best.budget:,} tokens"
            return f"Recommended budget: {size}.", self._reason_for(best)
        if (own := self.rows[0].totals).over_budget:
            return "Use a larger budget, or auto.", (
                f"The system prompt and tools take up to {max(run.fixed for run in self.runs):,} tokens, "
                f"and in {counted(own.over_budget, 'call')} what must be sent does not fit beside them."
            )
        keep = "Keep the default budget, auto." if self.rows[0].budget == AUTO else "Use the default budget, auto."
        if not any(row.totals.folds for row in self.rows):
            return (
                keep,
                f"Nothing was folded. To see a fold, try a budget below the peak of {self.whole.peak:,} tokens.",
            )
        if all(row.totals.facts < ENOUGH_NAMES for row in self.rows):
            return keep, "The replies reuse too few names to show what a fold loses. --reader tests it with questions."
        saves = any(saves_enough(row, self.whole) for row in self.rows)
        cause = (
            "Those that save so much hide more."
            if saves
            else "Each fold is a cache miss, which only a long run repays."
        )
        return keep, (
            f"No budget here saves {WORTHWHILE_SAVING:.0%} of the cost with at most {TOLERABLE_BLIND:.0%} of the "
            f"steps blind. {cause}"
        )

    @property
    def notes(self) -> list[str]:
        """What the figures assume, and what they leave out."""
        listed = ", ".join(sorted({run.listed_for for run in self.runs} - {""}))
        notes = [f"Costs are for input with prompt caching, at the list prices of {listed}."] if listed else []
        notes += dict.fromkeys(note for run in self.runs for note in run.notes)
        return [*notes, *self._notes_on_logs(), *self._notes_on_rows()]

    def table(self) -> list[list[str]]:
        """The headings, the lines without ctxfold, then the rows. What says nothing new is left out."""
        rows, baselines = self._telling_rows.values(), self._baselines
        columns = {
            "Strategy": [*baselines, *(row.strategy for row in rows)],
            "Budget": [""] * len(baselines) + [budget_cell(row.budget) for row in rows],
        }
        for title, cell in COLUMNS.items():
            if any(cells := [cell(row.totals, self.whole) for row in rows]):
                above = [cell(each, self.whole) if title in BASELINE_COLUMNS else "" for each in baselines.values()]
                columns[title] = above + cells
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    @property
    def advised_line(self) -> int:
        """The line of the table, not counting its headings, with the recommended row or else the caller's own."""
        return len(self._baselines) + list(self._telling_rows.values()).index(self.recommended or self.rows[0])

    def to_json(self) -> Json:
        best = self.recommended
        return {
            "budget": self.rows[0].budget,
            "recommended_budget": best.budget if best else None,
            "whole": _figures(self.whole),
            "recorded": _figures(self.recorded) if self.recorded.calls else None,
            "rows": [{"strategy": row.strategy, "budget": row.budget, **_figures(row.totals)} for row in self.rows],
            "runs": [_run_json(run) for run in self.runs],
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """One file that works offline. It quotes the longest runs in full, so only its owner may read it."""
        rows = self._telling_rows
        runs = [
            {
                "name": run.name,
                "whole": _figures(run.whole),
                "totals": [_figures(run.totals[number]) for number in rows],
                "detail": run.detail and run.detail | {"rows": [run.detail["rows"][number] for number in rows]},
            }
            for run in self._longest
        ]
        beside_figures = {
            "subject": self.subject,
            "headline": self.headline,
            "advice": self.advice,
            "recipe": self.recipe._asdict(),
            "table": self.table(),
            "rows": [{"strategy": row.strategy, "budget": row.budget, **_figures(row.totals)} for row in rows.values()],
            "advised": self.advised_line - len(self._baselines),
            "runs": runs,
            "run_count": len(self.runs),
        }
        page.save(path, self.to_json() | beside_figures)

    @property
    def _is_too_small(self) -> bool:
        own = self.rows[0].totals
        return 2 * own.over_budget > own.calls or bool(own.over_budget and own.tokens == self.whole.tokens)

    @property
    def _baselines(self) -> dict[str, Totals]:
        is_all_recorded = 0 < self.recorded.calls == self.whole.calls - self.whole.beyond_window
        return ({RECORDED: self.recorded} if is_all_recorded else {}) | {WHOLE: self.whole}

    @property
    def _telling_rows(self) -> dict[int, Row]:
        return {
            number: row
            for number, row in self._rows.items()
            if not number or row.totals.folds or row.totals.over_budget or row.totals.tokens != self.whole.tokens
        }

    def _reason_for(self, best: Row) -> str:
        def saving(row: Row) -> str:
            return f"{1 - row.totals.net_cost / self.whole.cost:.0%}"

        blind = best.totals.blind
        charge = f"after paying for {counted(blind, 'blind step')}" if blind else "with no blind step"
        reason = f"It saves {saving(best)} of the input cost, {charge} in {counted(best.totals.calls, 'call')}."
        auto = next((row for row in self.rows if (row.strategy, row.budget) == (best.strategy, AUTO)), best)
        if auto.totals.net_cost < best.totals.net_cost and auto.totals.blind > blind:
            return f"{reason} The default, auto, saves {saving(auto)} with {counted(auto.totals.blind, 'blind step')}."
        return reason

    def _notes_on_logs(self) -> Iterator[str]:
        recorded, reproduced = self.recorded, self.reproduced
        if metered := [run for run in self.runs if run.recorded.calls]:
            fixed = span(min(run.fixed for run in metered), max(run.fixed for run in metered))
            lifetimes = " or ".join(map(duration, sorted({run.lifetime for run in metered})))
            yield f"By the logged usage, the system prompt and tools take {fixed} tokens. The cache lives {lifetimes}."
            if RECORDED not in self._baselines:
                yield (
                    f"Usage is logged for {recorded.calls:,} of {counted(self.whole.calls, 'call')}: "
                    f"{short(recorded.tokens)} tokens and {dollars(recorded.cost)}. For those, our figures for sending "
                    f"everything are {short(reproduced.tokens)} and {dollars(reproduced.cost)}."
                )
        if untimed := sum(not run.is_timed for run in self.runs):
            which = "The run has" if len(self.runs) == 1 else f"{untimed:,} of the runs have"
            yield f"{which} no timestamps, so the cache is taken never to expire."
        if beyond := self.whole.beyond_window:
            yield (
                f"In {counted(beyond, 'call')} the whole history is over the model's window, and would be refused. "
                "Tokens and costs leave those calls out, on every line. With ctxfold they would cost "
                f"{dollars(self.rows[0].totals.cost_beyond_window)} more."
            )

    def _notes_on_rows(self) -> Iterator[str]:
        own = self.rows[0].totals
        if impossible := [each.budget for number, each in enumerate(self._policies) if number not in self._rows]:
            budgets = "; ".join(map(budget_cell, impossible))
            yield f"Budgets left out, as below the system prompt and tools or above the window: {budgets}."
        if idle := [row for number, row in self._rows.items() if number not in self._telling_rows]:
            names = "; ".join(f"{row.strategy} at {budget_cell(row.budget)}" for row in idle)
            yield f"Not in the table, since they change nothing: {names}."
        if any(row.totals.over_budget for row in self.rows):
            yield "Where even the smallest view is over budget, ctxfold raises an error; here it is counted as sent."
        if own.summarizer_calls:
            price = f"{dollars(own.summarizer_cost)}, which is in the cost" if own.summarizer_cost else "no known price"
            yield (
                f"The summariser took {counted(own.summarizer_calls, 'call')} and {own.summarizer_tokens:,} tokens "
                f"({price}), and gave no usable summary in {own.summarizer_failures} of {counted(own.folds, 'fold')}."
            )


def _figures(totals: Totals) -> Json:
    return asdict(totals) | {"net_cost": totals.net_cost}


def _run_json(run: Run) -> Json:
    return {
        "name": run.name,
        "model": run.model,
        "messages": run.messages,
        "fixed_tokens": run.fixed,
        "cache_seconds": run.lifetime,
        "whole": _figures(run.whole),
        "recorded": _figures(run.recorded) if run.recorded.calls else None,
        "folded": _figures(run.totals[0]),
    }

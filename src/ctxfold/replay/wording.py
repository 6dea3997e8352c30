"""A replay's figures as words, and as the cells of a table."""

from __future__ import annotations

from collections.abc import Callable

from ctxfold.replay.outcome import Totals
from ctxfold.replay.trial import AUTO, Budget
from ctxfold.text.figures import counted, dollars, short


def span(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def duration(seconds: float) -> str:
    return counted(round(seconds / 3_600), "hour") if seconds >= 3_600 else counted(round(seconds / 60), "minute")


def budget_cell(budget: Budget) -> str:
    return AUTO if budget == AUTO else f"{budget:,}"


def budget_phrase(budget: Budget) -> str:
    return "the default budget, auto" if budget == AUTO else f"a budget of {budget:,} tokens"


# Each takes a line's totals, and those of sending everything.
COLUMNS: dict[str, Callable[[Totals, Totals], str]] = {
    "Cost": lambda own, _: dollars(own.total_cost),
    "Net cost": lambda own, _: dollars(own.net_cost),
    "Change": lambda own, whole: f"{own.net_cost / whole.cost - 1:+.0%}" if whole.cost else "",
    "Blind steps": lambda own, _: f"{own.blind_share:.1%}",
    "Answered": lambda own, _: f"{own.answered}/{own.questions}" if own.questions else "",
    "Peak": lambda own, _: short(own.peak),
    "Tokens": lambda own, _: short(own.tokens),
    "Folds": lambda own, _: f"{own.folds:,}" if own.folds else "",
    # Rounded down, so that no loss shows as 100%.
    "Anchors kept": lambda own, _: (
        f"{100 * own.anchors_kept // own.anchors}%" if own.anchors_kept < own.anchors else ""
    ),
    "Over budget": lambda own, _: f"{own.over_budget:,}" if own.over_budget else "",
    "Invalid": lambda own, _: f"{own.invalid:,}" if own.invalid else "",
}
BASELINE_COLUMNS = ("Cost", "Net cost", "Peak", "Tokens")  # those that mean something without ctxfold

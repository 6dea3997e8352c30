"""Which setting the figures point to, and how to put it to use."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ctxfold.replay.outcome import Totals
from ctxfold.replay.trial import AUTO, Budget
from ctxfold.tokens.models import bare_name

FEW_BLIND, TOLERABLE_BLIND = 0.025, 0.05  # of the calls
WORTHWHILE_SAVING = 0.1  # of the cost
WORTH_A_SETTING = 0.03  # of the cost: what a budget must save beyond the default's saving
ENOUGH_NAMES = 20  # to say anything of blind steps

_FLAGS = ("strategy", "preset", "window", "max_tool_tokens")
_UPSTREAMS = {
    "claude": "https://api.anthropic.com",
    "gpt-": "https://api.openai.com",
    "gemini": "https://generativelanguage.googleapis.com",
}


class Row(NamedTuple):
    strategy: str
    budget: Budget
    totals: Totals


class Recipe(NamedTuple):
    command: str
    code: str


def saves_enough(row: Row, whole: Totals) -> bool:
    return row.totals.net_cost < (1 - WORTHWHILE_SAVING) * whole.cost


def best_of(rows: Sequence[Row], whole: Totals) -> Row | None:
    """Of the rows that are worth having, the cheapest with few blind steps, or else the one with the fewest."""
    worthy = [
        row
        for row in rows
        if not row.totals.over_budget
        and row.totals.facts >= ENOUGH_NAMES
        and row.totals.blind_share <= TOLERABLE_BLIND
        and saves_enough(row, whole)
    ]

    def handicapped_cost(row: Row) -> float:
        return row.totals.net_cost + (row.budget != AUTO) * WORTH_A_SETTING * whole.cost

    if safe := [row for row in worthy if round(row.totals.blind_share, 3) <= FEW_BLIND]:
        return min(safe, key=handicapped_cost)
    return min(worthy, key=lambda row: (row.totals.blind, handicapped_cost(row)), default=None)


def recipe_for(budget: Budget, settings: Mapping[str, Any], models: Collection[str]) -> Recipe:
    """People paste these, so no text from a log goes into them."""
    chosen = {"budget": budget} | {name: settings[name] for name in _FLAGS if type(settings.get(name)) in (str, int)}
    flags = [f"--{name.replace('_', '-')} {shlex.quote(str(value))}" for name, value in chosen.items()]
    arguments = [f"{name}={json.dumps(value)}" for name, value in chosen.items()]
    upstreams = {_upstream_of(model) for model in models}
    upstream = upstreams.pop() if len(upstreams) == 1 else _upstream_of("")
    return Recipe(
        f"ctxfold serve --upstream {upstream} {' '.join(flags)}",
        f"client = ctxfold.wrap(client, {', '.join(arguments)})",
    )


def _upstream_of(model: str) -> str:
    return next((url for start, url in _UPSTREAMS.items() if bare_name(model).startswith(start)), "YOUR_PROVIDERS_URL")

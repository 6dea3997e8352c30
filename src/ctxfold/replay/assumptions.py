"""The prices and the window under which a run is replayed, and what the reader must be told of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ctxfold.replay.billing import TYPICAL_PRICES
from ctxfold.replay.recording import Recording
from ctxfold.tokens.models import Prices, prices

ASSUMED_PRICE = 3.0  # dollars for a million input tokens
ASSUMED_WINDOW = 200_000


class Assumptions(NamedTuple):
    prices: Prices
    listed_for: str  # the model whose list prices those are, if any
    window: int | None  # None if it is known
    notes: list[str]


def assumptions_for(recording: Recording, price: float | None, largest_budget: int) -> Assumptions:
    listed = prices(recording.counted_as)
    least = max(largest_budget, recording.accepted, recording.request.max_output) + recording.request.max_output
    window = None if recording.most_input else max(ASSUMED_WINDOW, least)
    notes = list(_notes(recording, listed, price, window))
    if listed and not price:
        return Assumptions(listed, recording.counted_as, window, notes)
    return Assumptions(Prices(*((price or ASSUMED_PRICE) * rate for rate in TYPICAL_PRICES)), "", window, notes)


def _notes(recording: Recording, listed: Prices | None, price: float | None, window: int | None) -> Iterator[str]:
    model = recording.counted_as
    if not recording.model:
        yield f"No model is named, so tokens are counted as for {model}. Name it with --model."
    if any(each.is_spoilt for each in recording.conditions.receipts):
        yield "Some of the logged usage is malformed, or does not match the messages, and is ignored."
    if any(each.is_folded for each in recording.conditions.receipts):
        yield (
            "Some sessions were sent with less than their logs hold, as under ctxfold run, so their usage is ignored. "
            "For those, send everything is not what you paid: ctxfold stats has that."
        )
    if window:
        yield f"The model's window is not known, and is taken to be {window:,} tokens. Give it with --window."
    if price or not listed:
        yield (
            f"Costs assume ${price or ASSUMED_PRICE:g} for a million input tokens, {TYPICAL_PRICES.cache_read:g} "
            f"times that for a cache read and {TYPICAL_PRICES.cache_write:g} times for a write."
        )
    if not listed:
        yield (
            f"The prices of {model} are not known, so ctxfold cannot tell when a fold pays, and auto folds only near "
            "the window. --price sets the bill alone; --model with a similar model shows what auto could save."
        )
    elif price:
        yield f"--price sets the bill alone: ctxfold times its folds by the list prices of {model}."

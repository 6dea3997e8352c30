"""One transcript under each of the policies that are compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ctxfold.context import Context
from ctxfold.errors import FormatError
from ctxfold.messages import Json
from ctxfold.replay.billing import TYPICAL_PRICES
from ctxfold.replay.measures import measure
from ctxfold.replay.outcome import Outcome, Totals
from ctxfold.replay.page import detail_of
from ctxfold.replay.questions import Question, Reader
from ctxfold.replay.recording import Recording
from ctxfold.replay.transcripts import Transcript
from ctxfold.summaries import Summarizer
from ctxfold.tokens.models import Prices, limits, prices

ASSUMED_PRICE = 3.0  # dollars for a million input tokens
WITH_SUMMARY = " + summary"


class Policy(NamedTuple):
    name: str
    budget: int
    settings: Mapping[str, Any]  # for `Context`


class Plan(NamedTuple):
    policies: Sequence[Policy]  # the user's own choice comes first
    price: float | None = None
    reader: Summarizer | None = None
    questions: int | Sequence[Question] = 0
    wants_detail: bool = False


class Run(NamedTuple):
    name: str
    model: str
    has_list_prices: bool
    messages: int
    whole: Totals
    totals: list[Totals]  # by policy
    notes: list[str]  # what the figures assume
    warnings: list[str]
    detail: Json | None  # for the page


def try_out(transcript: Transcript, plan: Plan) -> Run:
    chosen = plan.policies[0]
    try:
        recording = Recording.under(chosen.settings, transcript.body)
        if not recording.calls:
            raise FormatError("It has no reply of a model's, so there is no call to replay.")
        outcomes = [_play(recording, policy) for policy in plan.policies]
    except FormatError as error:
        raise FormatError(f"{transcript.name}: {error}") from None
    listed = prices(recording.model) if recording.model and not plan.price else None
    rates, notes = (listed, []) if listed else _assumed_prices(recording, plan.price)
    totals = [outcome.totals(rates) for outcome in outcomes]
    rivals = {index: outcomes[index] for index, policy in enumerate(plan.policies) if policy.budget == chosen.budget}
    if plan.reader and totals[0].folds:
        for index, score in _quiz(recording, rivals, Reader(plan.reader), plan.questions).items():
            totals[index] += score
    whole = outcomes[0].whole(rates)
    if (known := limits(recording.model) if recording.model else None) and whole.peak > known.max_input:
        notes.append(
            f"Sending everything would overflow the window of {recording.model}; it is priced as if it fitted."
        )
    summaries = (step.report.summary for step in outcomes[0].steps if step.report and step.report.summary)
    warnings = [f"The summariser failed. {each.reason}" for each in summaries if each.outcome in ("error", "timeout")]
    detail = detail_of(recording, rivals, rates) if plan.wants_detail else None
    return Run(
        transcript.name, recording.model, bool(listed), len(recording.messages), whole, totals, notes, warnings, detail
    )


def _play(recording: Recording, policy: Policy) -> Outcome:
    fixed = {"model": recording.counted_as, "format": recording.format.name, "budget": policy.budget}
    with Context(**{**policy.settings, **fixed, "store": ":memory:"}) as context:
        return measure(recording, context)


def _assumed_prices(recording: Recording, price: float | None) -> tuple[Prices, list[str]]:
    model, dollars = recording.model, price or ASSUMED_PRICE
    notes = [
        f"Costs assume ${dollars:g} for a million input tokens, {TYPICAL_PRICES.cache_read:g} times that for a cache "
        f"read and {TYPICAL_PRICES.cache_write:g} times for a write."
    ]
    if not model:
        notes.append(f"No model is named, so tokens are counted as for {recording.counted_as}. Name it with --model.")
    elif price is None:
        notes.append(f"The prices of {model} are not known. Give yours with --price.")
    return Prices(*(dollars * rate for rate in TYPICAL_PRICES)), notes


def _quiz(
    recording: Recording, outcomes: Mapping[int, Outcome], reader: Reader, asked: int | Sequence[Question]
) -> dict[int, Totals]:
    history = recording.pieces[: recording.calls[-1].end]
    questions = reader.questions_on(history, asked) if isinstance(asked, int) else asked
    scores = {}
    for index, outcome in outcomes.items():
        turns = [f"[{piece.message.role}] {piece.message.full_text}" for piece in outcome.last_view]
        view = "\n\n".join([*(part.text for part in recording.request.system), *turns])
        scores[index] = Totals(questions=len(questions), answered=sum(reader.answers(view, q) for q in questions))
    return scores

"""One transcript under each of the policies that are compared."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Final, Literal, NamedTuple

from ctxfold.context import Context
from ctxfold.errors import FormatError
from ctxfold.messages import Json
from ctxfold.replay.assumptions import assumptions_for
from ctxfold.replay.measures import measure
from ctxfold.replay.outcome import Outcome, Totals
from ctxfold.replay.page import detail_of
from ctxfold.replay.questions import Question, Reader
from ctxfold.replay.recording import Recording
from ctxfold.replay.transcripts import Transcript
from ctxfold.summaries import Summarizer

AUTO: Final = "auto"
WITH_SUMMARY = " + summary"

Budget = int | Literal["auto"]


class Policy(NamedTuple):
    name: str
    budget: Budget
    settings: Mapping[str, Any]  # for `Context`
    is_suggested: bool = False  # nobody asked for it, so it is dropped if a run does not admit its budget


class Plan(NamedTuple):
    policies: Sequence[Policy]  # the user's own choice comes first
    price: float | None = None
    reader: Summarizer | None = None
    questions: int | Sequence[Question] = 0
    wants_detail: bool = False


class Run(NamedTuple):
    name: str
    model: str
    messages: int
    fixed: int  # tokens of the system prompt and the tools
    window: int  # the most input that the model takes
    whole: Totals
    totals: dict[int, Totals]  # by the policy's number
    recorded: Totals = Totals()
    reproduced: Totals = Totals()
    lifetime: float = 0  # of the cache, in seconds
    is_timed: bool = False
    listed_for: str = ""  # the model whose list prices the costs are in
    notes: Sequence[str] = ()  # what the figures assume
    warnings: Sequence[str] = ()
    detail: Json | None = None  # for the page

    def admits(self, budget: Budget) -> bool:
        return _is_between(budget, self.fixed, self.window)


def try_out(transcript: Transcript, plan: Plan) -> Run:
    chosen = plan.policies[0]
    asked = [each.budget for each in plan.policies if isinstance(each.budget, int) and not each.is_suggested]
    try:
        recording = Recording.under(chosen.settings, transcript.body, transcript.receipts)
        if not recording.calls:
            raise FormatError("It has no reply of a model's, so there is no call to replay.")
        assumed = assumptions_for(recording, plan.price, max(asked, default=0))
        window = recording.most_input = assumed.window or recording.most_input or 0
        outcomes = {
            number: _play(recording, policy, assumed.window)
            for number, policy in enumerate(plan.policies)
            if not policy.is_suggested or _is_between(policy.budget, recording.fixed, window)
        }
    except FormatError as error:
        raise FormatError(f"{transcript.name}: {error}") from None
    totals = {number: outcome.totals(assumed.prices) for number, outcome in outcomes.items()}
    if plan.reader and totals[0].folds:
        rivals = {number: each for number, each in outcomes.items() if plan.policies[number].budget == chosen.budget}
        for number, score in _quiz(recording, rivals, Reader(plan.reader), plan.questions).items():
            totals[number] += score
    summaries = (step.report.summary for step in outcomes[0].steps if step.report and step.report.summary)
    return Run(
        transcript.name,
        recording.model,
        len(recording.messages),
        recording.fixed,
        window,
        outcomes[0].whole(assumed.prices),
        totals,
        *outcomes[0].recorded(assumed.prices),
        recording.conditions.lifetime,
        any(each.time for each in recording.conditions.receipts),
        assumed.listed_for,
        assumed.notes,
        [f"The summariser failed. {each.reason}" for each in summaries if each.outcome in ("error", "timeout")],
        detail_of(recording, outcomes, assumed.prices) if plan.wants_detail else None,
    )


def _is_between(budget: Budget, fixed: int, window: int) -> bool:
    return budget == AUTO or fixed < budget <= window


def _play(recording: Recording, policy: Policy, assumed_window: int | None) -> Outcome:
    fixed = {"model": recording.counted_as, "format": recording.format.name, "budget": policy.budget}
    window = {"window": assumed_window} if assumed_window else {}
    # Time stands still, unless the log has timestamps: how long the replay takes must not expire a cache.
    with Context(**{**policy.settings, **fixed, **window, "store": ":memory:", "clock": lambda: 0.0}) as context:
        return measure(recording, context)


def _quiz(
    recording: Recording, outcomes: Mapping[int, Outcome], reader: Reader, asked: int | Sequence[Question]
) -> dict[int, Totals]:
    history = recording.pieces[: recording.calls[-1].end]
    questions = reader.questions_on(history, asked) if isinstance(asked, int) else asked
    scores = {}
    for index, outcome in outcomes.items():
        [last_view] = deque(outcome.views(), maxlen=1)
        turns = [f"[{piece.message.role}] {piece.message.full_text}" for piece in last_view]
        view = "\n\n".join([*(part.text for part in recording.request.system), *turns])
        scores[index] = Totals(questions=len(questions), answered=sum(reader.answers(view, q) for q in questions))
    return scores

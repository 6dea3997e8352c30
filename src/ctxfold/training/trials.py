"""One task, run with the whole history or with summaries."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Coroutine, Mapping
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.context import Context
from ctxfold.errors import CtxfoldError
from ctxfold.naming import name_of
from ctxfold.summaries import Exchange, Guideline, Summaries
from ctxfold.summaries.calls import describe
from ctxfold.tokens import counter_for
from ctxfold.training.journal import Journal, OutOfCalls
from ctxfold.training.tasks import Runner, replayed

UNLIMITED = 10**9
_OWN = ("store", "conversation", "summarizer")
_FOLDING = ("budget", "window", "strategy", "preset", "keep_rounds", "trigger_rounds", "max_tool_tokens")


class Trial(NamedTuple):
    score: float
    feedback: str
    steps: list[str]  # each message of the run, as text
    exchanges: list[Exchange]

    @property
    def summaries(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.outcome == "written"]


class Trials:
    """Runs tasks, each in a fresh `Context` with these settings, and never pays twice for the same run."""

    def __init__(
        self, run: Runner, summaries: Summaries, settings: Mapping[str, Any], journal: Journal | None = None
    ) -> None:
        self.run = run
        self.summaries = summaries.but(background=False)
        self.settings = {name: value for name, value in settings.items() if name not in _OWN}
        self.journal = journal or Journal()
        self.count = counter_for("gpt-4o").text

    def unfolded(self, task: Any) -> Trial:
        settings = {name: value for name, value in self.settings.items() if name not in _FOLDING}
        return self._trial(task, settings | {"budget": UNLIMITED, "window": 2 * UNLIMITED}, None)

    def folded(self, task: Any, guideline: Guideline) -> Trial:
        return self._trial(task, self.settings, self.summaries.but(guideline=guideline))

    def _trial(self, task: Any, settings: dict[str, Any], summaries: Summaries | None) -> Trial:
        named = {name: name_of(value) if callable(value) else value for name, value in settings.items()}
        question = [name_of(self.run), task, named, summaries, summaries and summaries.window]
        score, feedback, steps, exchanges = self.journal.once(question, lambda: self._play(task, settings, summaries))
        return Trial(score, feedback, steps, [Exchange(*exchange) for exchange in exchanges])

    def _play(self, task: Any, settings: dict[str, Any], summaries: Summaries | None) -> Trial:
        exchanges: list[Exchange] = []
        watched = summaries and summaries.but(model=self._charged, observer=exchanges.append)
        with Context(**settings, store=":memory:", conversation="trial", summarizer=watched) as context:
            score, feedback = self._result(task, context)
            history = context.history()
        # A fold hides a summariser's failure from the agent, but a score without summaries says nothing of a guideline.
        for exchange in exchanges:
            if exchange.reason.startswith(OutOfCalls.__name__):
                self.journal.check()
            if exchange.outcome in ("error", "timeout"):
                raise CtxfoldError(f"The summariser failed. {exchange.reason}")
        messages = list(map(formats.detect({}, history).read, history))
        if self.run is not replayed:
            self.journal.calls += sum(message.role == "assistant" for message in messages)
        steps = [f"[#{ref} {message.role}] {message.full_text}" for ref, message in enumerate(messages)]
        return Trial(score, feedback, steps, exchanges)

    def _charged(self, prompt: str) -> Any:
        self.journal.charge()
        return self.summaries.model(prompt)

    def _result(self, task: Any, context: Context) -> tuple[float, str]:
        try:
            result = self.run(task, context)
            if isinstance(result, Coroutine):
                result = asyncio.run(result)
        except CtxfoldError:
            raise
        except Exception as error:
            raise CtxfoldError(f"The task runner failed. {describe(error)}") from error
        score, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not isinstance(score, int | float) or math.isnan(score) or not 0 <= score <= 1:
            raise CtxfoldError(f"A task runner must return a score from 0 to 1, or (score, feedback), not {result!r}.")
        return float(score), str(feedback)

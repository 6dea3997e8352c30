"""ACON's guideline optimisation: first for the task's score, then for shorter summaries."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from ctxfold.errors import CtxfoldError
from ctxfold.summaries import Guideline, Summaries, Summarizer
from ctxfold.summaries.report import Target
from ctxfold.training.analyst import Analyst
from ctxfold.training.trials import Trial, Trials

T = TypeVar("T")

MAX_ANALYSES = 30
DETOUR = 1.5  # a run that takes this many times the steps has lost something, even if it succeeds


class Score(NamedTuple):
    """Means over the held-out tasks."""

    score: float
    tokens: float  # of the compressed texts that one run used

    def __str__(self) -> str:
        return f"score {self.score:.3f}, {self.tokens:,.0f} tokens of summaries a task"

    @property
    def rank(self) -> tuple[float, float]:
        return self.score, -self.tokens


class Optimizer:
    """`guideline` is the best so far, also after an error or at the cap on calls."""

    def __init__(
        self,
        trials: Trials,
        training: Sequence[Any],
        held_out: Sequence[Any],
        *,
        target: Target = "history",
        analyst: Summarizer | Summaries | None = None,
        candidates: int = 5,
        progress: Callable[[str], object] = lambda line: None,
    ) -> None:
        self.trials = trials
        self.training = training
        self.held_out = held_out
        self.target = target
        self.analyst = Analyst(Summaries.of(analyst or trials.summaries), trials, target)
        self.candidates = candidates
        self.progress = progress
        self.guideline = trials.summaries.guideline

    def run(self, rounds: int = 1) -> tuple[Score, Score]:
        """The held-out scores before and after."""
        before = self._score(self.guideline, "Starting guideline")
        if not any(map(self._was_compressed, self._runs(self.held_out, self.guideline, "Starting guideline"))):
            advice = "Lower the budget" if self.target == "history" else "Lower max_tool_tokens"
            raise CtxfoldError(f"No held-out task called the summariser, so no guideline can matter. {advice}.")
        best = before
        for _ in range(rounds):
            best = self._select("utility", self._explain_failures(), best)
            best = self._select("shorten", self._explain_successes(), best)
        return before, best

    def _explain_failures(self) -> list[str]:
        folded = self._runs(self.training, self.guideline, "Training")
        pairs = [
            (self.trials.unfolded(task), trial)
            for task, trial in self._counted(list(zip(self.training, folded, strict=True)), "With the whole history")
            if self._was_compressed(trial)
        ]
        worse = [
            (whole, trial)
            for whole, trial in pairs
            if trial.score < whole.score or (whole.score == 1 and len(trial.steps) >= DETOUR * len(whole.steps))
        ] or [(whole, trial) for whole, trial in pairs if trial.score < 1]
        worse.sort(key=lambda pair: pair[1].score - pair[0].score)
        return [self.analyst.contrast(*pair) for pair in self._counted(worse[:MAX_ANALYSES], "Analysing failures")]

    def _explain_successes(self) -> list[str]:
        trials = self._runs(self.training, self.guideline, "Training")
        # Where scores are graded and none is perfect, the better half stands for success.
        enough = min(1.0, fmean(trial.score for trial in trials)) or 1.0
        used = [
            (exchange, trial)
            for trial in trials
            for exchange in trial.summaries
            if trial.score >= enough and exchange.target == self.target
        ]
        sample = random.Random(0).sample(used, min(len(used), MAX_ANALYSES))
        return [self.analyst.trim(*pair) for pair in self._counted(sample, "Analysing successes")]

    def _select(self, step: str, analyses: list[str], best: Score) -> Score:
        if not analyses:
            self.progress(f"The {step} step has no run to learn from.")
            return best
        start = self.guideline
        for number in range(self.candidates):
            name = f"{step.capitalize()} candidate {number + 1}"
            order = random.Random(number).sample(analyses, len(analyses))
            text = self.analyst.rewrite(getattr(start, self.target), order, step, number)
            if not text:
                self.progress(f"{name} rejected: the analyst wrote no guideline.")
                continue
            candidate = start._replace(**{self.target: text})
            score = self._score(candidate, name)
            if self._is_better(score, best, step):
                self.guideline, best = candidate, score
            self.progress(f"{name} {'accepted' if best is score else 'rejected'}.")
        return best

    @staticmethod
    def _is_better(score: Score, best: Score, step: str) -> bool:
        # A guideline whose summaries all fail the checks is short, but no summariser at all would be cheaper.
        return score.tokens > 0 and score.rank > best.rank and (step == "utility" or score.tokens < best.tokens)

    def _score(self, guideline: Guideline, name: str) -> Score:
        trials = self._runs(self.held_out, guideline, name)
        used = [exchange.reply for trial in trials for exchange in trial.summaries if exchange.target == self.target]
        score = Score(fmean(trial.score for trial in trials), sum(map(self.trials.count, used)) / len(trials))
        self.progress(f"{name}: {score}.")
        return score

    def _runs(self, tasks: Sequence[Any], guideline: Guideline, name: str) -> list[Trial]:
        return [self.trials.folded(task, guideline) for task in self._counted(tasks, name)]

    def _was_compressed(self, trial: Trial) -> bool:
        return any(exchange.target == self.target for exchange in trial.exchanges)

    def _counted(self, items: Sequence[T], name: str) -> Iterator[T]:
        """The items, with a line of progress after each that cost a call."""
        journal = self.trials.journal
        for done, item in enumerate(items, 1):
            calls = journal.calls
            yield item
            if journal.calls > calls:
                self.progress(f"  {name}: {done} of {len(items)} ({journal.calls} of {journal.max_calls} calls)")

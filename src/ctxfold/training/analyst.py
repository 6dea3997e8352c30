"""The model that explains failures and rewrites the guideline."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ctxfold.naming import name_of
from ctxfold.shrink import shrink_with
from ctxfold.summaries import Exchange, Summaries
from ctxfold.summaries.calls import consult
from ctxfold.summaries.prompts import section, tagged
from ctxfold.summaries.report import Target
from ctxfold.training.trials import Trial, Trials

FOLLOWING_STEPS = 20

_SUBJECT = {"history": "summaries of its earlier steps", "output": "shortened tool output"}
_CONTRAST = (
    "An agent did a task well with its whole history, and worse with {subject}. Find the first step at which the "
    "second run went wrong. Say which facts or values the compressed texts lost or distorted, what work was wasted, "
    "and what general rule would have kept them."
)
_TRIM = (
    "An agent succeeded with {subject}. Here is one of them, with its source and the steps that followed. Say what "
    "in it was used afterwards and must stay, what could be cut, and what general rule tells the two apart."
)
_REWRITE = (
    "A model follows this guideline when it writes {subject} for an agent. Rewrite the guideline so that {aim}, using "
    "the analyses. Give general rules: no value from one task and nothing about layout. This is version {number}; "
    "{angle}. Answer with the new guideline alone, in at most 250 words, between <guideline> and </guideline>."
)
AIMS = {"utility": "these failures do not recur", "shorten": "the texts get shorter and lose nothing that is used"}
# A summariser may be deterministic, so the prompts themselves must differ for the candidates to.
_ANGLES = (
    "change as little as you can",
    "write it afresh",
    "make it a checklist",
    "put the commonest lesson first",
    "give the reason for each rule",
)


class Analyst:
    def __init__(self, model: Summaries, trials: Trials, target: Target) -> None:
        self.model = model
        self.trials = trials
        self.target = target

    def contrast(self, unfolded: Trial, folded: Trial) -> str:
        compressed = [
            exchange.reply + (f"\n(Not used: {exchange.reason})" if exchange.reason else "")
            for exchange in folded.exchanges
            if exchange.target == self.target
        ]
        return self._ask(
            _CONTRAST.format(subject=_SUBJECT[self.target]),
            folded.feedback,
            whole_run="\n".join(unfolded.steps),
            compressed_run="\n".join(folded.steps) if folded.steps != unfolded.steps else "",
            compressed_texts="\n\n".join(compressed),
            failure=folded.feedback or f"It scored {folded.score:g}, against {unfolded.score:g}.",
        )

    def trim(self, exchange: Exchange, trial: Trial) -> str:
        source = section("steps", exchange.prompt) or section("output", exchange.prompt)
        refs = re.findall(r"^\[#(\d+) ", source, re.MULTILINE) if self.target == "history" else []
        following = trial.steps[int(refs[-1]) + 1 :][:FOLLOWING_STEPS] if refs else trial.steps
        return self._ask(
            _TRIM.format(subject=_SUBJECT[self.target]),
            exchange.reply,
            source=source,
            compressed_text=exchange.reply,
            following_steps="\n".join(following),
        )

    def rewrite(self, guideline: str, analyses: Sequence[str], step: str, number: int) -> str:
        """A candidate guideline, or nothing if the answer holds none."""
        angle = _ANGLES[number % len(_ANGLES)]
        request = _REWRITE.format(subject=_SUBJECT[self.target], aim=AIMS[step], number=number + 1, angle=angle)
        answer = self._ask(request, "", current_guideline=guideline, analyses="\n\n".join(analyses))
        body, closed, _ = answer.rpartition("<guideline>")[2].partition("</guideline>")
        return body.strip() if closed else ""

    def _ask(self, request: str, query: str, **sections: str) -> str:
        count, journal = self.trials.count, self.trials.journal
        share = self.model.window * 2 // 3 // len(sections)
        prompt = tagged(**{name: shrink_with(text, share, query, count) for name, text in sections.items()}) + request

        def call() -> str:
            journal.charge()
            return consult(self.model.model, prompt, "The analyst", self.model.timeout)

        return str(journal.once([name_of(self.model.model), prompt], call))

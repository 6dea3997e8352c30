"""What a fit did, and where the tokens are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["written", "kept", "pending", "rejected", "timeout", "overflow", "error"]


@dataclass(frozen=True)
class SummaryReport:
    """What a summariser did, and what it cost."""

    outcome: Outcome
    reason: str = ""
    covers: str = ""  # the refs that the summary in the view tells of
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # in US dollars; None when the model's prices are unknown
    dropped: int = 0  # lines that the checks dropped or marked

    def __str__(self) -> str:
        spent = f"{self.calls} calls, {self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        price = f", ${self.cost:.4f}" if self.cost else ""
        return " ".join(filter(None, [self.outcome, self.covers, f"({spent}{price})", self.reason]))


@dataclass(frozen=True)
class Report:
    budget: int
    tokens: int  # of the request to send, as the provider is expected to count them
    history_tokens: int  # of the same request with the whole history in it
    breakdown: dict[str, int]  # system, tools, task, log, anchors and recent, by ctxfold's own count
    folded: bool = False  # by this fit
    folds: int = 0  # on this branch so far
    shrunk: tuple[int | str, ...] = ()  # the refs of the messages that this fit cut down
    repairs: tuple[str, ...] = ()
    over_budget: bool = False  # only where the caller asked for the smallest view in place of an error
    summary: SummaryReport | None = None
    condensed: tuple[SummaryReport, ...] = ()  # one for each result that the summariser was asked to shorten
    advice: str = ""

    def __str__(self) -> str:
        shares = ", ".join(f"{name} {tokens:,}" for name, tokens in self.breakdown.items() if tokens)
        sentences = [f"{self.tokens:,} of {self.budget:,} tokens ({shares})."]
        if self.folds:
            sentences.append(f"Folded {'now' if self.folded else 'earlier'}, from {self.history_tokens:,}.")
        if self.shrunk:
            sentences.append(f"Shrunk: {', '.join(f'#{ref}' for ref in self.shrunk)}.")
        if self.repairs:
            sentences.append(f"Repaired: {'; '.join(self.repairs)}.")
        return " ".join(filter(None, [*sentences, self.advice]))

"""What a summariser did, and what it cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

Outcome = Literal["written", "kept", "pending", "rejected", "timeout", "overflow", "error"]
Target = Literal["history", "output"]


@dataclass(frozen=True)
class SummaryReport:
    outcome: Outcome
    reason: str = ""
    covers: str = ""  # the refs that the summary in the view tells of
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # in US dollars; None when the model's prices are unknown
    dropped: int = 0  # claims about the user that were left out, because no user turn backs them

    def __str__(self) -> str:
        spent = f"{self.calls} calls, {self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        price = f", ${self.cost:.4f}" if self.cost else ""
        return " ".join(filter(None, [self.outcome, self.covers, f"({spent}{price})", self.reason]))


class Exchange(NamedTuple):
    """One try at a summary or a shortened output. `prompt` is as first asked, without a retry's complaint."""

    target: Target
    prompt: str
    reply: str
    outcome: Outcome = "written"
    reason: str = ""
    dropped: int = 0


class Failed(Exception):
    """The summariser gave nothing sound. It never leaves this package, but for the checks that `training` runs."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome


class Rejected(Failed):
    """A reply failed a check. The reason is worded for the model's second try as well as for the report."""

    def __init__(self, reason: str) -> None:
        super().__init__("rejected", reason)

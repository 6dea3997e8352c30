"""Each try at a summary, and how one fails."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ctxfold.fold.report import Outcome

Target = Literal["history", "output"]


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

"""When to fold. A view that is over budget always is; a trigger says whether to fold one sooner."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ctxfold.messages import Usage
from ctxfold.tokens.models import Prices, prices


class Moment(NamedTuple):
    """Where a conversation stands once new messages have been appended to its view. Sizes are in tokens."""

    model: str
    tokens: int  # of the view's messages
    room: int  # the most that they may take
    fixed: int  # the system prompt and the tools
    new: int  # of the messages that have just arrived
    history_tokens: int
    replies: int  # in the view
    folds: int
    is_new_request: bool  # a person has just spoken
    usage: Usage | None  # the last that this process observed
    now: float
    idle_seconds: float | None  # since this process last fitted the conversation, if it has

    @property
    def prices(self) -> Prices | None:
        return prices(self.model) if self.model else None


Trigger = Callable[[Moment], bool]


@dataclass(frozen=True)
class AfterReplies:
    replies: int

    def __call__(self, moment: Moment) -> bool:
        return moment.replies > self.replies

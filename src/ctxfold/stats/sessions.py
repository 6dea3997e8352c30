"""The stored calls, by session and by day."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json
from ctxfold.stats.accounts import Account, Figures, grouped, total


class Session(NamedTuple):
    """With its subagents and its side requests."""

    accounts: Sequence[Account]
    figures: Figures

    @property
    def id(self) -> str:
        return self.accounts[0].call.session

    @property
    def title(self) -> str:
        """The person's first words. A side request, such as one for a title, has no tools."""
        calls = sorted((each.call for each in self.accounts), key=lambda call: not call.has_tools)
        return next((call.title for call in calls if call.title), calls[0].client)

    @property
    def began(self) -> datetime:
        return datetime.fromtimestamp(self.accounts[0].call.at).astimezone()

    def to_json(self) -> Json:
        calls = [
            {**call._asdict(), "usages": [usage._asdict() for usage in call.usages], "figures": figures.to_json()}
            for call, figures, _ in self.accounts
        ]
        about = {"id": self.id, "title": self.title, "client": calls[0]["client"], "began": self.began.isoformat()}
        return about | {"figures": self.figures.to_json(), "calls": calls}


def sessions_of(all: Sequence[Account]) -> list[Session]:
    """The one that was last used comes last."""
    groups = grouped(all, lambda call: call.session).values()
    return sorted((Session(each, total(each)) for each in groups), key=lambda each: each.accounts[-1].call.at)


def days_of(all: Sequence[Account]) -> dict[str, Figures]:
    groups = grouped(all, lambda call: f"{datetime.fromtimestamp(call.at):%Y-%m-%d}")
    return {day: total(each) for day, each in groups.items()}


def matching(sessions: Sequence[Session], words: str) -> list[Session]:
    wanted = words.casefold().split()
    found = [each for each in sessions if all(word in each.title.casefold() for word in wanted) or each.id == words]
    if not found:
        raise CtxfoldError(f"No session has {words!r} in its title.")
    return found

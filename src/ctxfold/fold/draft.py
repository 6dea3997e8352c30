"""What a strategy is given, and what it gives back.

A strategy only chooses. `ctxfold.fold.fold` turns any choice into a view that keeps the guarantees.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ctxfold.entries import Entry, Round
from ctxfold.messages import Part
from ctxfold.state.notes import Notes
from ctxfold.tokens import Count


@dataclass(frozen=True)
class Gap:
    """The steps that a fold leaves out, and the room there is to tell of them."""

    history: Sequence[Entry]  # every original, by position
    spans: tuple[range, ...]  # the positions left out, by this fold and all before it
    shown: Sequence[Entry]  # what the view keeps: system, task, newest user message and recent rounds
    shrunk: tuple[int, ...]  # positions that the view keeps only in part
    notes: Notes
    room: int
    count: Count
    memo: Any  # what this writer returned at the last fold on this branch, or None
    cache: dict[Any, Any]  # scratch space that lives with the conversation; it must never change a result
    most: int = 0  # what sections may take in all, where they must
    keep_tools: Collection[str] = ()
    can_carry: Callable[[Part], bool] = bool  # whether the model would read a text put in place of this result
    is_asked: bool = False  # the budget did not force this fold
    is_cached: bool = True  # the provider is thought to have the last view in its cache


class Section(NamedTuple):
    """What stands in a view for some whole rounds of a gap, in their place."""

    span: range
    text: str = ""  # a log of them
    call: Part | None = None  # one of theirs, whose result is to carry the text. Otherwise it goes in the user's role.
    is_kept: bool = False  # the rounds themselves stay
    edits: Mapping[tuple[int, int], str] = {}  # with these texts in place of parts, by position and index


class Log(NamedTuple):
    """What a writer has to say of a gap. The two texts together fit its room."""

    text: str = ""  # goes where tool output may go
    quotes: str = ""  # goes in the user's role, so it holds a person's words only
    legend: str = ""  # explains the notation, in the log's heading
    memo: Any = None  # JSON, stored with the fold
    report: Any = None  # shown in the report
    sections: Sequence[Section] = ()  # all of the gap, in order, to be told in place
    wanted: int = 0  # the `most` in which nothing that is in force would have given way
    settled: int = 0  # so many of the first sections are meant to stay as they are at the next fold


Writer = Callable[[Gap], Log]


@dataclass(frozen=True)
class Draft:
    """A fold in the making. The system prompt, the task and the pins are not part of it: they always stay."""

    rounds: tuple[Round, ...]  # to keep, oldest first; the newest stays whatever a strategy does
    room: int  # the most tokens that rounds and log can take
    target: int  # what they should take, so that the next fold is far off
    keep_rounds: int | None  # how many replies the user wants kept, if they said
    history: Sequence[Entry]
    notes: Notes
    mask: Callable[[Round], Round]  # the round with a ref in place of each bulky result
    shrink: Callable[[Round, int], Round]  # the round with its results cut down towards so many tokens in all
    writer: Writer | None = None  # fills what the rounds leave of `target`
    related_turns: bool = False  # in a chat, let each question bring back the folded turns that match it
    folds_early: bool = False  # it loses so little that a fold may come as soon as that pays
    is_open: bool = False  # rounds were only thinned out, so the oldest go too unless a later strategy chooses

    @property
    def tokens(self) -> int:
        return sum(round_.tokens for round_ in self.rounds)

    def keeping(self, rounds: Iterable[Round]) -> Draft:
        return replace(self, rounds=tuple(rounds), is_open=False)

    def newest(self, tokens: int) -> tuple[Round, ...]:
        """The newest rounds that fit in `tokens`; always at least one."""
        start = len(self.rounds)
        while start > 0 and (tokens := tokens - self.rounds[start - 1].tokens) >= 0:
            start -= 1
        return self.rounds[start:] or self.rounds[-1:]

    def last_replies(self, replies: int) -> tuple[Round, ...]:
        """The last so many replies, with the turns that prompted them."""
        starts = [index for index, round_ in enumerate(self.rounds) if round_.is_reply]
        if len(starts) <= replies:
            return self.rounds
        return self.rounds[starts[-replies - 1] + 1 :] or self.rounds[-1:]


Strategy = Callable[[Draft], Draft]

"""The classic policies. Each only chooses rounds; the fold keeps the guarantees."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ctxfold.errors import check_count
from ctxfold.fold.draft import Draft


@dataclass(frozen=True)
class Truncate:
    """Keep the newest rounds that fit."""

    def __call__(self, draft: Draft) -> Draft:
        return draft.keeping(draft.newest(draft.target))


@dataclass(frozen=True)
class PriorityTruncate:
    """Drop low-priority rounds first and high-priority ones last; the oldest first among equals."""

    def __call__(self, draft: Draft) -> Draft:
        rounds, tokens = draft.rounds, draft.tokens
        dropped = set()
        for index in sorted(range(len(rounds) - 1), key=lambda index: rounds[index].priority):
            # High priority is worth folding sooner for, but not worth folding on every call.
            enough = (draft.target + draft.room) // 2 if rounds[index].priority > 0 else draft.target
            if tokens <= enough:
                break
            dropped.add(index)
            tokens -= rounds[index].tokens
        return draft.keeping(round_ for index, round_ in enumerate(rounds) if index not in dropped)


@dataclass(frozen=True)
class SlidingWindow:
    """Keep the last `rounds` replies with the turns that prompted them: by default `keep_rounds`, or 6."""

    rounds: int | None = None

    def __post_init__(self) -> None:
        check_count("SlidingWindow's rounds", self.rounds)

    def __call__(self, draft: Draft) -> Draft:
        window = draft.keeping(draft.last_replies(self.rounds or draft.keep_rounds or 6))
        return window if window.tokens <= draft.room else Truncate()(window)


@dataclass(frozen=True)
class Mask:
    """Put a ref in place of each bulky result, except in the last `keep` replies: by default `keep_rounds`, or 3."""

    keep: int | None = None

    def __post_init__(self) -> None:
        check_count("Mask's keep", self.keep)

    def __call__(self, draft: Draft) -> Draft:
        recent = min(len(draft.last_replies(self.keep or draft.keep_rounds or 3)), len(draft.newest(draft.target)))
        older = draft.rounds[: len(draft.rounds) - recent]
        masked = [round_ if round_.priority > 0 else draft.mask(round_) for round_ in older]
        return replace(draft, rounds=(*masked, *draft.rounds[len(older) :]), is_open=True)


@dataclass(frozen=True)
class FinishedFirst:
    """Fold the rounds of every finished subtask, so that the room goes to the open ones."""

    def __call__(self, draft: Draft) -> Draft:
        done = {task.id for task in draft.notes.tasks if task.status == "done"}
        open_rounds = [round_ for round_ in draft.rounds[:-1] if round_.subtask not in done or round_.priority > 0]
        return replace(draft, rounds=(*open_rounds, *draft.rounds[-1:]), is_open=True)

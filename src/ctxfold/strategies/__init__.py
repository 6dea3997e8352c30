"""Strategies choose what a fold keeps. This module names them, chains them, and holds the presets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ctxfold.entries import Entry, Round
from ctxfold.errors import CtxfoldError
from ctxfold.fold.draft import Draft, Gap, Log, Section, Strategy
from ctxfold.fold.trigger import Moment
from ctxfold.naming import label_of
from ctxfold.strategies.classic import FinishedFirst, Mask, PriorityTruncate, SlidingWindow, Truncate
from ctxfold.strategies.keyfacts import KeyFacts
from ctxfold.strategies.steplog import StepLog

__all__ = [
    "NAMED",
    "PRESETS",
    "Chain",
    "Draft",
    "Entry",
    "FinishedFirst",
    "Gap",
    "KeyFacts",
    "Log",
    "Mask",
    "Moment",
    "PriorityTruncate",
    "Round",
    "Section",
    "SlidingWindow",
    "StepLog",
    "StrategySpec",
    "Truncate",
    "preset_settings",
    "resolve",
]

StrategySpec = str | Strategy | Sequence[str | Strategy] | None

NAMED: dict[str, Strategy] = {
    "steplog": StepLog(),
    "truncate": Truncate(),
    "priority": PriorityTruncate(),
    "window": SlidingWindow(),
    "mask": Mask(),
    "finished": FinishedFirst(),
    "facts": KeyFacts(),
}

_DEFAULT = "finished,steplog"
LOSSY = (KeyFacts, Mask, FinishedFirst, PriorityTruncate, SlidingWindow, Truncate)  # they fold only when they must
PRESETS: dict[str, dict[str, Any]] = {
    "coding": {"strategy": _DEFAULT, "keep_rounds": 5},
    "research": {"strategy": _DEFAULT, "keep_rounds": 10},
    "chat": {"strategy": _DEFAULT, "keep_rounds": 6},
    "support": {"strategy": _DEFAULT, "keep_rounds": 6},
}


@dataclass(frozen=True)
class Chain:
    """Each strategy works on the draft that the one before it gave back."""

    steps: tuple[Strategy, ...]

    def __call__(self, draft: Draft) -> Draft:
        for step in self.steps:
            draft = step(draft)
            if not isinstance(draft, Draft):
                raise CtxfoldError(f"The strategy {label_of(step)} must return a Draft, not {type(draft).__name__}.")
        # A view that stays full would fold, and miss the cache, on every call.
        return Truncate()(draft) if draft.is_open else draft


def preset_settings(name: str) -> dict[str, Any]:
    """The settings of `Context` that a preset stands for."""
    if not isinstance(name, str) or name not in PRESETS:
        raise CtxfoldError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return dict(PRESETS[name])


def resolve(strategy: StrategySpec = None, preset: str | None = None) -> Chain:
    """A given strategy takes the place of the preset's."""
    fallback = _DEFAULT if preset is None else preset_settings(preset)["strategy"]
    return Chain(tuple(_steps(fallback if strategy is None else strategy)))


def _steps(spec: object) -> list[Strategy]:
    if isinstance(spec, str):
        return [_named(name.strip()) for name in spec.split(",")]
    if isinstance(spec, Chain):
        return _steps(spec.steps)
    if isinstance(spec, list | tuple) and spec:
        return [step for item in spec for step in _steps(item)]
    if isinstance(spec, type):
        raise CtxfoldError(f"A strategy is an instance: write {spec.__name__}(), not {spec.__name__}.")
    if callable(spec):
        return [spec]
    raise CtxfoldError(f"A strategy is a name, a callable, or a list of those, not {spec!r}.")


def _named(name: str) -> Strategy:
    if name not in NAMED:
        raise CtxfoldError(f"There is no strategy {name!r}. Choose from {', '.join(NAMED)}.")
    return NAMED[name]

"""Strategies choose what a fold keeps. This module names them, chains them, and holds the presets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ctxfold.errors import CtxfoldError
from ctxfold.fold.draft import Draft, Strategy
from ctxfold.naming import name_of
from ctxfold.strategies.classic import FinishedFirst, Mask, PriorityTruncate, SlidingWindow, Truncate
from ctxfold.strategies.keyfacts import KeyFacts
from ctxfold.strategies.steplog import StepLog

__all__ = [
    "NAMED",
    "PRESETS",
    "Chain",
    "FinishedFirst",
    "KeyFacts",
    "Mask",
    "PriorityTruncate",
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
PRESETS: dict[str, dict[str, Any]] = {
    "coding": {"strategy": _DEFAULT, "keep_rounds": 5},
    "research": {"strategy": _DEFAULT, "keep_rounds": 10},
    "chat": {"strategy": _DEFAULT, "keep_rounds": 6},
    "support": {"strategy": "finished,facts", "keep_rounds": 6},
}


@dataclass(frozen=True)
class Chain:
    """Each strategy works on the draft that the one before it gave back."""

    steps: tuple[Strategy, ...]

    def __call__(self, draft: Draft) -> Draft:
        for step in self.steps:
            draft = step(draft)
            if not isinstance(draft, Draft):
                raise CtxfoldError(f"The strategy {_name_of(step)} must return a Draft, not {type(draft).__name__}.")
        return draft

    def __repr__(self) -> str:
        return f"Chain({', '.join(map(_name_of, self.steps))})"


def preset_settings(name: str) -> dict[str, Any]:
    """The settings of `Context` that a preset stands for."""
    if not isinstance(name, str) or name not in PRESETS:
        raise CtxfoldError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return dict(PRESETS[name])


def resolve(strategy: StrategySpec = None, preset: str | None = None) -> Chain:
    """One strategy, whose `repr` is the same in every process. A given strategy takes the place of the preset's."""
    fallback = _DEFAULT if preset is None else preset_settings(preset)["strategy"]
    steps = _steps(fallback if strategy is None else strategy)
    if isinstance(steps[-1], Mask | FinishedFirst):
        # These may free too little, and a view that stays full would fold, and miss the cache, on every call.
        steps.append(Truncate())
    return Chain(tuple(steps))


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


def _name_of(step: Any) -> str:
    """A strategy's `repr`, unless that holds a memory address, which the next process would not share."""
    return name_of(step) if " at 0x" in repr(step) else repr(step)

"""Every error that ctxfold raises on purpose."""

from __future__ import annotations

from collections.abc import Mapping


class CtxfoldError(Exception):
    """Something that the caller can put right. The message names the cause."""


class FormatError(CtxfoldError):
    """A request or message does not have the shape that its API requires."""


class StoreError(CtxfoldError):
    """The archive cannot be read or written, so no view may leave anything out."""


class BudgetError(CtxfoldError):
    """Even the smallest view is over budget. `breakdown` says where its tokens are."""

    def __init__(self, budget: int, breakdown: Mapping[str, int], advice: str = "") -> None:
        super().__init__(budget, breakdown, advice)
        self.budget = budget
        self.breakdown = dict(breakdown)
        self.needed = sum(breakdown.values())
        self.advice = advice

    def __str__(self) -> str:
        shares = ", ".join(f"{name} {tokens:,}" for name, tokens in self.breakdown.items() if tokens)
        problem = f"The smallest view needs {self.needed:,} tokens ({shares}), but the budget is {self.budget:,}."
        return f"{problem} {self.advice}".rstrip()


def missing_extra(feature: str, extra: str) -> str:
    """The message for a feature whose optional libraries are not installed."""
    return f'{feature} needs the {extra} extra. In a clone of ctxfold: pip install ".[{extra}]"'


def check_count(name: str, value: object, alternative: str = "") -> None:
    if value is not None and (type(value) is not int or value < 1):
        raise CtxfoldError(f"{name} must be a positive whole number{alternative}, not {value!r}.")

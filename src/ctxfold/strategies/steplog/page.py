"""How quoted text is set out, so that its gaps show and none of it can pass for the log's own words."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from ctxfold.strategies.steplog.choice import Item
from ctxfold.text.patterns import lazy

GAP = "[…]"
TRIFLE = 30  # tokens; to leave out so little would only make the reader wonder

_GAPS = lazy(r"\[…\]\n(?=\[…\])")
_TICKS = lazy(r"`{3,}")
_LIKE_OURS = lazy(r"(?m)^(?=#\d|\[Steps |Files? )")


def excerpt(items: Sequence[Item]) -> str:
    """The chosen items, with a mark for each run of the others. Nothing if none is chosen."""
    if not any(item.is_chosen for item in items):
        return ""
    text = ""
    is_nearly_whole = sum(item.tokens for item in items if not item.is_chosen) <= TRIFLE
    for is_chosen, run in groupby(items, lambda item: (item.is_chosen or is_nearly_whole) and item.text.strip() != GAP):
        left = "".join(item.text for item in run)
        text += left if is_chosen else GAP + ("\n" if left.endswith("\n") else " ")
    return _GAPS.sub("", text).rstrip()


def fenced(text: str) -> str:
    fence = "`" * max((len(ticks) + 1 for ticks in _TICKS.findall(text)), default=3)
    return f"{fence}\n{text}\n{fence}"


def quoted(lead: str, text: str) -> str:
    return lead + _LIKE_OURS.sub(" ", text).lstrip(" ") + "\n```" * (text.count("```") % 2)

"""Recorded runs: reading them, and measuring what a context manager would have done."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctxfold.replay.comparison import Comparison
    from ctxfold.replay.measures import measure
    from ctxfold.replay.outcome import Outcome, Totals
    from ctxfold.replay.recording import Recording
    from ctxfold.replay.runner import replay

__all__ = ["Comparison", "Outcome", "Recording", "Totals", "measure", "replay"]

# Loaded on first use, since most commands only read a file.
_HOMES = {
    "Comparison": "comparison",
    "Outcome": "outcome",
    "Recording": "recording",
    "Totals": "outcome",
    "measure": "measures",
    "replay": "runner",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

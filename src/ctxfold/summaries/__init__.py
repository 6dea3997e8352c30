"""Model-written summaries, which are checked before they enter a view and never replace the step log."""

from ctxfold.fold.report import SummaryReport
from ctxfold.summaries.adapters import from_client
from ctxfold.summaries.calls import Summarizer
from ctxfold.summaries.prompts import Guideline
from ctxfold.summaries.report import Exchange
from ctxfold.summaries.spec import from_spec
from ctxfold.summaries.writer import Summaries

__all__ = [
    "Exchange",
    "Guideline",
    "Summaries",
    "Summarizer",
    "SummaryReport",
    "from_client",
    "from_spec",
]

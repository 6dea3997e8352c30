"""Telling the program's logs and traces of a fold. Only figures and names go there, never what was said."""

from __future__ import annotations

import logging
import sys
import time

from ctxfold.fold.report import Report

_log = logging.getLogger("ctxfold")


def announce_fold(report: Report, model: str, conversation: str, started_ns: int) -> None:
    ended_ns = time.time_ns()
    figures: dict[str, int | str] = {
        "history_tokens": report.history_tokens,
        "tokens": report.tokens,
        "budget": report.budget,
        "folds": report.folds,
        "shrunk": len(report.shrunk),
        "repairs": len(report.repairs),
    }
    if report.summary:
        figures["summary"] = report.summary.outcome  # its reason may quote the history
    fields = {"model": model, "conversation": conversation, **figures, "ms": (ended_ns - started_ns) // 1_000_000}
    _log.info("folded %s", " ".join(f"{name}={value!r}" for name, value in fields.items() if value != ""))

    # A program that traces has imported this already. Any other is spared the import.
    if trace := sys.modules.get("opentelemetry.trace"):
        names = {"gen_ai.request.model": model, "gen_ai.conversation.id": conversation}
        attributes = {f"ctxfold.{name}": value for name, value in figures.items()}
        attributes |= {name: value for name, value in names.items() if value}
        span = trace.get_tracer("ctxfold").start_span("ctxfold.fold", attributes=attributes, start_time=started_ns)
        span.end(ended_ns)

"""The report as one HTML file: the data as JSON, and a script that sets it only as text."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json
from ctxfold.replay.outcome import Outcome, Step
from ctxfold.replay.recording import Piece, Recording
from ctxfold.tokens.models import Prices

SCRIPTS = ("elements.js", "charts.js", "inspector.js", "report.js")
SHOWN_CHARACTERS = 400_000  # of one message
SHOWN_FACTS = 20  # of those lost at one call


def detail_of(recording: Recording, outcomes: Mapping[int, Outcome], prices: Prices) -> Json:
    """Every view of every outcome, by its row. Each message is there once, and the history's come first."""
    numbers = {piece: piece.position for piece in recording.pieces}

    def entry(step: Step) -> Json:
        summary = step.report.summary if step.report else None
        return {
            "kept": step.kept,
            "added": [numbers.setdefault(piece, len(numbers)) for piece in step.added],
            "tokens": step.usage.input,
            "cached": step.usage.cache_read,
            "cost": round(prices.cost(step.usage) + ((summary and summary.cost) or 0), 7),
            "folded": step.folded,
            "needed": len(step.needed),
            "lost": len(step.lost),
            "examples": [fact[:200] for fact in step.lost[:SHOWN_FACTS]],
        }

    rows = [{"row": row, "steps": list(map(entry, outcome.steps))} for row, outcome in outcomes.items()]
    steps = next(iter(outcomes.values())).steps
    return {
        "overhead": recording.overhead.tokens,
        "whole": [{"end": step.end, "tokens": step.whole.input, "cost": prices.cost(step.whole)} for step in steps],
        "strategies": rows,
        "messages": list(map(_message, numbers)),
    }


def _message(piece: Piece) -> Json:
    role, text = piece.message.role, piece.message.full_text
    kind = "folded" if piece.position < 0 else "tool" if role == "user" and not piece.words else role
    if len(text) > SHOWN_CHARACTERS:
        text = f"{text[:SHOWN_CHARACTERS]}\n[This report leaves out {len(text) - SHOWN_CHARACTERS:,} more characters.]"
    return {"position": piece.position, "role": role, "kind": kind, "tokens": piece.block.tokens, "text": text}


def save(path: str | os.PathLike[str], data: Json) -> None:
    def asset(name: str) -> str:
        return files(__name__).joinpath(name).read_text("utf-8")

    script = "\n".join(map(asset, SCRIPTS))
    html = Template(asset("report.html")).substitute(
        style=asset("report.css"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without "<", no text can end the element that holds it.
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )
    try:
        Path(path).touch(0o600)
        Path(path).write_bytes(html.encode(errors="backslashreplace"))  # a lone surrogate becomes JSON's escape
    except OSError as error:
        raise CtxfoldError(f"Cannot write {path}: {error.strerror}.") from error

"""The report as one HTML file: the data as JSON, and a script that sets it only as text."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from collections.abc import Mapping
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from string import Template

from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json
from ctxfold.replay.outcome import Outcome, Step
from ctxfold.replay.recording import Call, Piece, Recording
from ctxfold.tokens.models import Prices

SCRIPTS = ("elements.js", "charts.js", "inspector.js", "{command}.js", "report.js")
SHOWN_CHARACTERS = 400_000  # of one message
SHOWN_MISSING = 30  # of what one call lacks


def detail_of(recording: Recording, outcomes: Mapping[int, Outcome], prices: Prices) -> Json:
    """Every view of every outcome, by its row. Each message is there once, and the history's come first."""
    numbers = {piece: piece.position for piece in recording.pieces}

    def entry(step: Step, call: Call) -> Json:
        missing = [{"text": name, "holder": call.names[name], "kind": "name"} for name in step.lost]
        missing += [{"text": line, "holder": call.edited_lines[line], "kind": "line"} for line in step.unseen_lines]
        return {
            "kept": step.kept,
            "added": [numbers.setdefault(piece, len(numbers)) for piece in step.added],
            "tokens": step.usage.input,
            "cached": step.usage.cache_read,
            "cost": round(step.net_cost(prices), 7),
            "folded": step.folded,
            "blind": len(missing),
            "missing": missing[:SHOWN_MISSING],
        }

    def baseline(step: Step, pause: float) -> Json:
        return {
            "end": step.end,
            "tokens": step.whole.input,
            "cost": round(step.caching.cost(step.whole, prices), 7),
            "recorded": round(step.recorded_cost(prices), 7) if step.receipt.usage else None,
            "pause": round(pause),
            "refused": step.is_beyond_window,
        }

    rows = {
        row: {"budget": outcome.budget, "steps": list(map(entry, outcome.steps, recording.calls))}
        for row, outcome in outcomes.items()
    }
    pauses = [now - before for before, now in pairwise([0.0, *recording.conditions.times])]
    return {
        "overhead": recording.overhead.tokens,
        "whole": list(map(baseline, outcomes[0].steps, pauses)),
        "rows": rows,
        "messages": list(map(entry_for, numbers)),
        "is_quoted": True,
    }


def without_quotes(detail: Json) -> Json:
    """Enough for the charts, and for the outline of each view."""

    def unquoted(items: list[Json]) -> list[Json]:
        return [item | {"text": ""} for item in items]

    if not detail["is_quoted"]:
        return detail
    rows = {
        number: row | {"steps": [step | {"missing": unquoted(step["missing"])} for step in row["steps"]]}
        for number, row in detail["rows"].items()
    }
    return detail | {"rows": rows, "messages": unquoted(detail["messages"]), "is_quoted": False}


def entry_for(piece: Piece) -> Json:
    role, text = piece.message.role, piece.message.full_text
    kind = "folded" if piece.position < 0 else "tool" if role == "user" and not piece.words else role
    if len(text) > SHOWN_CHARACTERS:
        text = f"{text[:SHOWN_CHARACTERS]}\n[This report leaves out {len(text) - SHOWN_CHARACTERS:,} more characters.]"
    return {"position": piece.position, "role": role, "kind": kind, "tokens": piece.block.tokens, "text": text}


def save(path: str | os.PathLike[str], data: Json, command: str = "replay") -> None:
    """Each command has a script for its own figures and words, and the parts of the page that name it."""

    def asset(name: str) -> str:
        return files(__name__).joinpath(name).read_text("utf-8")

    script = "\n".join(asset(name.format(command=command)) for name in SCRIPTS)
    html = Template(asset("report.html")).substitute(
        style=asset("report.css"),
        script=script,
        command=command,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without "<", no text can end the element that holds it.
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
    )
    try:
        Path(path).touch(0o600)
        if Path(path).is_file():
            Path(path).chmod(0o600)  # an earlier report may have been shared
        Path(path).write_bytes(html.encode(errors="backslashreplace"))  # a lone surrogate becomes JSON's escape
    except OSError as error:
        raise CtxfoldError(f"Cannot write {path}: {error.strerror}.") from error

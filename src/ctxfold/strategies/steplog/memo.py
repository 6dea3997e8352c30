"""The sections that a later fold leaves as they are, so that the provider still has them in its cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from operator import indexOf
from typing import Any

from ctxfold.fold.draft import Gap, Section
from ctxfold.messages import Part


def memo_of(sections: Sequence[Section], tokens: int, gap: Gap) -> Any:
    """`tokens` are those of their logs and replies."""
    rows = [
        [
            each.span.start,
            each.span.stop,
            each.text,
            indexOf(_calls(each.span, gap), each.call) if each.call else None,
            each.is_kept,
            [[position, index, text] for (position, index), text in each.edits.items()],
        ]
        for each in sections
    ]
    return {"sections": rows, "tokens": tokens}


def settled_sections(gap: Gap) -> tuple[list[Section], int]:
    """Those of the last fold, with their tokens, if they are still the start of the gap."""
    if not isinstance(gap.memo, dict) or not (rows := gap.memo.get("sections")):
        return [], 0
    folded = [range(span.start, min(span.stop, rows[-1][1])) for span in gap.spans]
    if [at for span in folded for at in span] != [at for start, stop, *_ in rows for at in range(start, stop)]:
        return [], 0
    sections = [
        Section(
            range(start, stop),
            text,
            None if call is None else next(islice(_calls(range(start, stop), gap), call, None)),
            is_kept,
            {(position, index): edit for position, index, edit in edits},
        )
        for start, stop, text, call, is_kept, edits in rows
    ]
    return sections, gap.memo["tokens"]


def _calls(span: range, gap: Gap) -> Iterator[Part]:
    return (call for position in span for call in gap.history[position].message.only("call"))

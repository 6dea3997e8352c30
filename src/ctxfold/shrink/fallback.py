"""Text of no known kind: its head, its tail, and what stands out in between."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ctxfold.search.relevance import relevance
from ctxfold.shrink.excerpts import GOOD_MATCH, cut_lines, excerpt, from_end, from_start, ranked
from ctxfold.shrink.job import Job
from ctxfold.shrink.picking import blend, singly
from ctxfold.shrink.trouble import ERROR, severities, worst_first

HEAD, TAIL, MIDDLE = 0.6, 0.2, 0.2
SAMPLED = 2_000  # lines that are looked at for names

_NAME = re.compile(r"[\w./@#-]{5,}", re.ASCII)


def shrink_anything(text: str, job: Job) -> str:
    lines = cut_lines(text, job)
    middle = blend(
        lines,
        (4, singly(ranked(relevance(lines, job.query, job.embedder), GOOD_MATCH))),
        (2, singly(worst_first(severities(lines), ERROR))),
        (1, singly(_naming_most(lines))),
    )
    return excerpt(lines, blend(lines, (HEAD, from_start(lines)), (MIDDLE, middle), (TAIL, from_end(lines))), job)


def _naming_most(lines: Sequence[str]) -> Iterator[int]:
    """The lines with the most identifiers for their length, counting each only where it is first seen."""
    seen: set[str] = set()
    density = {}
    for number in range(0, len(lines), len(lines) // SAMPLED + 1):
        if names := {name for name in _NAME.findall(lines[number]) if not name.strip(".").isalpha()} - seen:
            seen |= names
            density[number] = len(names) / (len(lines[number]) + 20)
    yield from sorted(density, key=density.__getitem__, reverse=True)

"""Text of no known kind: its head, its tail, and what stands out in between."""

from __future__ import annotations

from ctxfold.search.relevance import relevance
from ctxfold.shrink.excerpts import GOOD_MATCH, cut_lines, excerpt, from_end, from_start, ranked
from ctxfold.shrink.job import Job
from ctxfold.shrink.names import naming_most
from ctxfold.shrink.picking import blend, singly
from ctxfold.text.severity import ERROR, severities, worst_first

HEAD, TAIL, MIDDLE = 0.6, 0.2, 0.2


def shrink_anything(text: str, job: Job) -> str:
    lines = cut_lines(text, job)
    middle = blend(
        lines,
        (4, singly(ranked(relevance(lines, job.query, job.embedder), GOOD_MATCH))),
        (2, singly(worst_first(severities(lines), ERROR))),
        (3, singly(naming_most(lines))),
    )
    return excerpt(lines, blend(lines, (HEAD, from_start(lines)), (MIDDLE, middle), (TAIL, from_end(lines))), job)

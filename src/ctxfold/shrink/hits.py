"""The results of grep and its like: the hits that match, and one from every file before a second from any."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain

from ctxfold.search.relevance import relevance
from ctxfold.shrink.excerpts import GOOD_MATCH, cut_lines, excerpt, from_start, ranked, share
from ctxfold.shrink.job import Job
from ctxfold.shrink.picking import blend, in_turn, singly
from ctxfold.text.severity import ERROR, severities, worst_first

_HIT = re.compile(r"((?:[A-Z]:)?[^\s:\"'{(\[]{1,300}?\.[A-Za-z]\w{0,9})(?::(?!:)|-\d+-)")


def shrink_hits(text: str, sample: Sequence[str], job: Job) -> str | None:
    # Compilers and linters write the same form, but their output is a log.
    if share(sample, _HIT) < 0.7 or len(worst_first(severities(sample), ERROR)) > 0.3 * len(sample):
        return None
    lines = cut_lines(text, job)
    files = {number: hit[1] for number, hit in enumerate(map(_HIT.match, lines)) if hit}
    matches = ranked(relevance(lines, job.query, job.embedder), GOOD_MATCH)
    choices = blend(lines, (0.5, singly(matches)), (0.5, singly(in_turn(files, files.__getitem__))))
    return excerpt(lines, chain(choices, from_start(lines)), job)

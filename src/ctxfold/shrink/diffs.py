"""Diffs: which files changed, and the hunks that match. Every line stays under its file and its line numbers."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ctxfold.search.keywords import spread
from ctxfold.search.relevance import relevance
from ctxfold.shrink.excerpts import GOOD_MATCH, cut_lines, excerpt, from_start, marked, ranked, share
from ctxfold.shrink.job import Job
from ctxfold.shrink.picking import Choice, blend

NEARBY = [0.6 * 0.9**distance for distance in range(12)]  # what a match is worth to the lines around it

_HUNK = re.compile(r"@@+ -\d")
_FILE = re.compile(r"\+\+\+ (?!/dev/null)|Binary files |rename to ")
_DIFF_LINE = re.compile(r"[-+ \\]|@@|diff |index ")


def shrink_diff(text: str, sample: Sequence[str], job: Job) -> str | None:
    if share(sample, _DIFF_LINE) < 0.6 or ("\n@@ -" not in text and not _HUNK.match(text)):
        return None
    lines = cut_lines(text, job)
    hunks = marked(lines, _HUNK)
    deleted = [number - 1 for number in hunks if number > 1 and lines[number - 1].startswith("+++ /dev/null")]
    files = sorted([*marked(lines, _FILE), *(number - 1 for number in deleted)])

    def placed(number: int) -> Choice:
        file, hunk = _last(files, number), _last(hunks, number)
        return [head for head in (file, hunk if hunk > file else -1, number) if head >= 0]

    changed = np.array([line[0] in "+-" and not line.startswith(("+++ ", "--- ")) for line in lines])
    scores = relevance(lines, job.query, job.embedder)
    scores = spread(scores * (scores >= GOOD_MATCH), NEARBY, NEARBY) * np.where(changed, 1, 0.5)
    choices = blend(
        lines,
        (0.5, map(placed, ranked(scores, floor=0.1))),
        (0.3, map(placed, files)),
        (0.2, map(placed, _smallest_hunks_first(hunks, changed.tolist()))),
    )
    return excerpt(lines, chain(choices, from_start(lines)), job)


def _last(heads: Sequence[int], number: int) -> int:
    return heads[place - 1] if (place := bisect_right(heads, number)) else -1


def _smallest_hunks_first(hunks: Sequence[int], changed: Sequence[bool]) -> Iterator[int]:
    """The changed lines. A huge hunk is mostly a generated file, and must not crowd out the others."""
    for hunk in sorted(map(range, hunks, [*hunks[1:], len(changed)]), key=len):
        yield from (number for number in hunk if changed[number])

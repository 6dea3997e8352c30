"""Prose: the best sentences, in order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np

from ctxfold.search.keywords import Numbers, Scores, scaled, spread
from ctxfold.search.relevance import relevance
from ctxfold.shrink.excerpts import bounded, excerpt, ranked
from ctxfold.shrink.job import Job
from ctxfold.shrink.picking import Choice, blend, singly
from ctxfold.text.sentences import cut_sentences

FORWARD, BACKWARD = (0.3, 0.1), (0.15,)  # what a sentence's match is worth to its neighbours
PARAGRAPH_SHARE = 0.3  # and what the best match in a paragraph is worth to all of it

_SOFT_BREAK = re.compile(r"\n(?=[a-z])(?<=[\w,;]\n)")
_FULL_STOP = re.compile(r"[.!?](?<=[^\W\d].)(?:\s|$)|[。！？]")


def shrink_prose(text: str, sample: Sequence[str], job: Job) -> str | None:
    sampled = "\n".join(sample)
    letters = sum(map(str.isalpha, sampled))
    stops = len(_FULL_STOP.findall(sampled))
    if letters < 0.55 * len(sampled) or stops * 600 < len(sampled) or sampled.count('":') > stops:
        return None
    pieces = cut_prose(text, job)
    return excerpt(pieces, chain(singly(ranked(sentence_scores(pieces, job))), overview(pieces)), job, mark=None)


def cut_prose(text: str, job: Job) -> list[str]:
    """Sentences, which may run over the line breaks of wrapped text."""
    unwrapped, breaks = _SOFT_BREAK.subn(" ", text)
    pieces = cut_sentences(unwrapped)
    if breaks:
        pieces = [text[start:end] for start, end in pairwise([0, *accumulate(map(len, pieces))])]
    return bounded(pieces, job)


def sentence_scores(pieces: Sequence[str], job: Job) -> Scores:
    own = relevance(pieces, job.query, job.embedder)
    if not own.any():
        return own
    starts = _paragraph_starts(pieces)
    around = np.repeat(np.maximum.reduceat(own, starts), np.diff(starts, append=len(pieces)))
    return scaled(spread(own, FORWARD, BACKWARD) + PARAGRAPH_SHARE * around)


def overview(pieces: Sequence[str]) -> Iterator[Choice]:
    """With nothing to look for: the opening, how each paragraph starts, and the close."""
    numbers = range(len(pieces))
    leads = map(int, _paragraph_starts(pieces))
    yield from blend(pieces, (0.5, singly(numbers)), (0.4, singly(leads)), (0.1, singly(reversed(numbers))))


def _paragraph_starts(pieces: Sequence[str]) -> Numbers:
    return np.flatnonzero([True, *(piece[-1:] == "\n" for piece in pieces[:-1])])

"""Telling what kind a text is. Each kind declines with None, and the first to accept does the shrinking."""

from __future__ import annotations

from ctxfold.shrink.code import shrink_code
from ctxfold.shrink.data import shrink_data
from ctxfold.shrink.diffs import shrink_diff
from ctxfold.shrink.fallback import shrink_anything
from ctxfold.shrink.hits import shrink_hits
from ctxfold.shrink.job import Job
from ctxfold.shrink.logs import shrink_log
from ctxfold.shrink.pages import shrink_page
from ctxfold.shrink.prose import shrink_prose
from ctxfold.shrink.wrappers import shrink_wrapped

SAMPLES = 8
SAMPLE_LENGTH = 600

_BY_SYNTAX = (shrink_data, shrink_page, shrink_wrapped)
_BY_LOOK = (shrink_diff, shrink_hits, shrink_code, shrink_log, shrink_prose)


def shrink_by_kind(text: str, job: Job) -> str:
    for parse in _BY_SYNTAX:
        if short := parse(text, job):
            return short
    sample = _sample(text)
    for kind in _BY_LOOK:
        if short := kind(text, sample, job):
            return short
    return shrink_anything(text, job)


def _sample(text: str) -> list[str]:
    """Lines that are not blank, from all over the text."""
    if len(text) <= SAMPLES * SAMPLE_LENGTH:
        return [line for line in text.splitlines() if line.strip()]
    lines = []
    for number in range(SAMPLES):
        start = (len(text) - SAMPLE_LENGTH) * number // (SAMPLES - 1)
        found = text[start : start + SAMPLE_LENGTH].splitlines()
        lines += found[1:] if number and len(found) > 3 else found  # the first is only the end of a line
    return [line for line in lines if line.strip()]

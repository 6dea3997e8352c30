"""Source code: an outline, and the blocks that match. Each gap names its lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ctxfold.search.keywords import Scores, spread
from ctxfold.search.relevance import relevance
from ctxfold.shrink.excerpts import counted, cut_lines, excerpt, from_start, marked, numbered, ranked, share
from ctxfold.shrink.job import Job
from ctxfold.shrink.names import naming_most
from ctxfold.shrink.picking import Choice, blend, singly

BLOCK = 60  # lines around a match that are offered, at most
NAME_WEIGHT = 2.0  # a match where something is defined, against one where it is used

_NUMBER = r" {0,8}\d{1,7}[\t:|→] ?"  # as `cat -n` and editors' tools show it
_NUMBERED = re.compile(_NUMBER)
_INDENT = re.compile(rf"(?:{_NUMBER})?([ \t]*)")
_DEFINITION = re.compile(
    rf"(?:{_NUMBER})?+[ \t]*+(?:(?:export|default|pub(?:\(\w+\))?|async|abstract|final|unsafe) )*+(?:"
    r"(?:def|sub|class|function|func|fn|interface|struct|enum|trait|impl|type|module|namespace|fun)\b[ <*(]\S"
    r"|(?:public|private|protected|static) [^=;(]*+\("
    r"|const \w+ = (?:async )?\("
    r"|(?!(?:if|else|for|while|switch|catch|return|do)\b)\w[\w:<>*&, \[\]]*+\([^;{]*+(?<=[ )])\{\s*$"
    r")"
)
_STATEMENT = re.compile(
    rf"(?:{_NUMBER})?+\s*+(?:(?:import|from|return|if|elif|else|for|while|try|except|raise|const|let|var|use)\b"
    r"(?:.*[:;{(=]|(?: \S+){1,3}$)"
    r"|# ?(?:include|define|if|endif)|//|/\*|@\w|[\w.\[\]]+ [-+:]?= |[\w.]+\(|[)}\]]|.*[;{]\s*$)"
)


def shrink_code(text: str, sample: Sequence[str], job: Job) -> str | None:
    definitions = share(sample, _DEFINITION)
    if definitions + share(sample, _STATEMENT) < (0.2 if definitions else 0.5):
        return None
    lines = cut_lines(text, job)
    heads = marked(lines, _DEFINITION)
    scores = relevance(lines, job.query, job.embedder)
    scores[heads] *= NAME_WEIGHT
    outline = sorted(heads, key=lambda number: _indent(lines[number]))
    choices = blend(
        lines, (0.5, _blocks(lines, heads, scores)), (0.25, singly(outline)), (0.25, singly(naming_most(lines)))
    )
    mark = counted if share(sample, _NUMBERED) > 0.5 else numbered
    return excerpt(lines, chain(choices, from_start(lines)), job, mark)


def _blocks(lines: Sequence[str], heads: Sequence[int], scores: Scores) -> Iterator[Choice]:
    """Each match under the definitions that enclose it, and then the rest of its block, nearest lines first."""
    offered = np.zeros(len(lines), bool)
    for match in ranked(spread(scores, (0.2,), (0.2,)), floor=0.2):
        if offered[match]:
            continue
        place = bisect_right(heads, match)
        start = max(heads[place - 1] if place else 0, match - BLOCK // 2)
        end = min(heads[place] if place < len(heads) else len(lines), start + BLOCK)
        offered[start:end] = True
        yield [match]
        yield from singly(_enclosing(lines, heads, place, _indent(lines[match])))
        yield from singly(sorted(range(start, end), key=lambda number: abs(number - match)))


def _enclosing(lines: Sequence[str], heads: Sequence[int], place: int, indent: int) -> Iterator[int]:
    for head in reversed(heads[max(place - 500, 0) : place]):
        if (outer := _indent(lines[head])) < indent:
            indent = outer
            yield head
        if not indent:
            return


def _indent(line: str) -> int:
    return len(found[1]) if (found := _INDENT.match(line)) else 0

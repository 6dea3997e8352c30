"""The earlier turns of a chat that a new question brings back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from ctxfold.entries import Entry
from ctxfold.search.catalog import DATE_LINE, SPEECH, Catalog
from ctxfold.search.keywords import Numbers, Scores, best_first, scaled, spread
from ctxfold.search.relevance import QUERY_LENGTH
from ctxfold.search.vectors import fuse
from ctxfold.text.terms import is_character, terms
from ctxfold.tokens import Count

# A subject is named once and then talked about, so a match counts for more after it than before it.
FORWARD = [0.5 * 0.8**distance for distance in range(12)]
BACKWARD = [0.3 * 0.7**distance for distance in range(6)]
SHARPNESS = 1.5  # one good match should beat a stretch of poor ones
QUESTION_WEIGHT = 0.7  # a turn that asks seldom holds the answer
DATE_WEIGHT = 0.7  # of a date line's match, for each turn that it governs
VECTOR_WEIGHT = 0.6
FLOOR = 0.1  # of the best score
COMMON = 0.25  # a term in more than this share of the turns names no subject
MISSES = 8  # turns that do not fit, before the room counts as full

_SMALL_TALK = frozenset(
    terms(
        """ok okay thanks thx yes yeah yep nope sure please hi hello hey bye go ahead continue next again sounds good
        great nice cool fine perfect awesome right alright wow lol haha oh hmm much lot see understood done try now
        好的 好吧 很好 不错 谢谢你 多谢 你好 再见 明白了 知道了 收到 没问题 继续吧 可以 是的 对的 嗯嗯 哈哈哈"""
    )
)


def related_turns(
    catalog: Catalog,
    history: Sequence[Entry],
    spans: Sequence[range],
    question: str,
    room: int,
    count: Count,
) -> str:
    kinds = np.array(catalog.kinds)
    folded = np.zeros(len(history), bool)
    for span in spans:
        folded[span.start : span.stop] = True
    turns = np.flatnonzero((kinds == SPEECH) & folded[np.array(catalog.positions)])
    date_lines = np.maximum.accumulate(np.where(kinds == DATE_LINE, np.arange(len(kinds)), -1))
    scores = _scores(catalog, turns, date_lines[turns], question[:QUERY_LENGTH])

    chosen: list[int] = []
    steps, left, misses = [0], room, 0
    for number in turns[best_first(scores)].tolist():
        new = [n for n in (int(date_lines[number]), number) if n >= 0 and n not in chosen]
        if (cost := count(_quote(catalog, history, new) + "\n")) <= left:
            chosen += new
            steps.append(len(chosen))
            left -= cost
        elif (misses := misses + 1) > MISSES:
            break
    quotes = (_quote(catalog, history, sorted(chosen[:step])) for step in reversed(steps))
    return next((text for text in quotes if count(text) <= room), "")


def _scores(catalog: Catalog, turns: Numbers, date_lines: Numbers, question: str) -> Scores:
    wanted = terms(question)
    subjects = [term for term in dict.fromkeys(wanted) if term not in _SMALL_TALK and not is_character(term)]
    matches = scaled(catalog.keywords.scores(wanted))
    own = scaled(matches[turns]) ** SHARPNESS
    if subjects and len(turns) and (closeness := catalog.closeness(question)) is not None:
        own = scaled(fuse(own, closeness[turns], VECTOR_WEIGHT))
    elif not any(_is_telling(catalog.keywords.holders(term), turns) for term in subjects):
        return np.zeros(len(turns))
    scores = spread(own, FORWARD, BACKWARD)
    texts = catalog.keywords.texts
    for place in np.flatnonzero(scores).tolist():
        if texts[turns[place]].rstrip().endswith(("?", "？")):
            scores[place] *= QUESTION_WEIGHT
    scores += DATE_WEIGHT * np.where(date_lines >= 0, matches[date_lines], 0)
    return np.where(scaled(scores) >= FLOOR, scores, 0)


def _is_telling(holders: Numbers, turns: Numbers) -> bool:
    return bool(0 < np.isin(holders, turns).sum() <= max(COMMON * len(turns), 20))


def _quote(catalog: Catalog, history: Sequence[Entry], numbers: Iterable[int]) -> str:
    lines = []
    for position, group in groupby(numbers, catalog.positions.__getitem__):
        entry, kept = history[position], set(group)
        said = [n for n in catalog.passages_of(position) if catalog.kinds[n] in (DATE_LINE, SPEECH)]
        text = "".join(
            "".join(catalog.keywords.texts[n] for n in run) if is_kept else "[…] "
            for is_kept, run in groupby(said, kept.__contains__)
        )
        # Only a turn's first line starts in the first column, so quoted text cannot pose as another turn.
        text = text.strip().replace("\n[…]", " […]")
        lines.append(f"#{entry.ref} {entry.message.role}: " + "\n  ".join(text.splitlines()))
    return "\n".join(lines)

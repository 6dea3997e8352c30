"""Verbatim pieces of a text, in order, with the gaps marked."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count

from ctxfold.search.keywords import Scores, best_first
from ctxfold.shrink.job import Job
from ctxfold.shrink.picking import Choice, pick, singly
from ctxfold.text.sentences import cut_passages

GAP = "[…]"
GOOD_MATCH = 0.3  # of the best score

Mark = Callable[[int, int], str]  # from the number of the first line left out, and how many they are

_LINE = re.compile(r"[^\r\n]+[\r\n]*|[\r\n]+")


def counted(first: int, lines: int) -> str:
    return f"[… {lines} line{'s' * (lines > 1)}]"


def numbered(first: int, lines: int) -> str:
    return f"[… lines {first}-{first + lines - 1}]" if lines > 1 else f"[… line {first}]"


def cut_lines(text: str, job: Job) -> list[str]:
    """Each line with the empty lines after it. A progress bar's carriage return ends one too."""
    return bounded(_LINE.findall(text), job)


def bounded(pieces: list[str], job: Job) -> list[str]:
    """The pieces, with any that is too long for the budget cut up."""
    size = job.piece_size // 6
    if max(map(len, pieces), default=0) <= size:
        return pieces
    parts = []
    for piece in pieces:
        if len(piece) > size and len(piece.encode(errors="replace")) > job.piece_size:
            parts += cut_passages(piece, size)
        else:
            parts.append(piece)
    return parts


def ranked(scores: Scores, floor: float = 0.0) -> Iterator[int]:
    return map(int, best_first(scores * (scores >= floor * scores.max(initial=0))))


def marked(pieces: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    """The numbers of the pieces that start with this pattern."""
    return [number for number, found in zip(count(), map(pattern.match, pieces)) if found]


def share(sample: Sequence[str], pattern: re.Pattern[str]) -> float:
    """The share of these lines that start with this pattern."""
    return len(marked(sample, pattern)) / max(len(sample), 1)


def excerpt(
    pieces: Sequence[str],
    choices: Iterable[Choice],
    job: Job,
    mark: Mark | None = counted,
    shown: Mapping[int, str] | None = None,
) -> str:
    """The chosen pieces that fit. `shown` has the text to show for some of them, in place of their own."""
    text, starts, shown = "".join(pieces), [0, *accumulate(map(len, pieces))], shown or {}
    line_at = _LineNumbers(text)

    def piece(number: int) -> str:
        return shown.get(number) or pieces[number]

    def gap(start: int, end: int) -> str:
        if end - start <= len(GAP) * 4:  # no longer than a mark
            return text[start:end]
        ends_line = text[end - 1] == "\n"
        if mark and (not start or text[start - 1] == "\n") and (ends_line or end == len(text)):
            return mark(line_at(start), line_at(end) - line_at(start) + (not ends_line)) + "\n"
        return GAP + ("\n" if text.find("\n", start, end) >= 0 else " ")

    def render(kept: list[int]) -> str:
        parts, end = list[str](), 0
        for number in kept:
            parts += gap(end, starts[number]), piece(number)
            end = starts[number + 1]
        return ("".join(parts) + gap(end, len(text))).rstrip()

    kept = pick(choices, piece, render, job)
    return render(kept) if kept else _opening(text, job)


def from_start(pieces: Sequence[str]) -> Iterator[Choice]:
    return singly(range(len(pieces)))


def from_end(pieces: Sequence[str]) -> Iterator[Choice]:
    return singly(reversed(range(len(pieces))))


def _opening(text: str, job: Job) -> str:
    """The last resort, where no piece fits."""
    lengths = range(min(len(text), job.piece_size) + 1)
    length = bisect_left(lengths, True, key=lambda length: not job.fits(text[:length] + GAP)) - 1
    return next((short for short in (text[: max(length, 0)] + GAP, "…") if job.fits(short)), "")


class _LineNumbers:
    """Counts from the nearest offset asked for before, since every rendering asks for much the same."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._offsets, self._lines = [0], [1]

    def __call__(self, offset: int) -> int:
        place = bisect_left(self._offsets, offset + 1)
        line = self._lines[place - 1] + self._text.count("\n", self._offsets[place - 1], offset)
        if self._offsets[place - 1] != offset:
            self._offsets.insert(place, offset)
            self._lines.insert(place, line)
        return line

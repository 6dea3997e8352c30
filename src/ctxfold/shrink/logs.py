"""Logs and test output: repeats are counted, and every distinct error comes before a second copy of any."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from ctxfold.search.keywords import Scores
from ctxfold.search.relevance import relevance
from ctxfold.shrink.excerpts import GOOD_MATCH, cut_lines, excerpt, ranked, share
from ctxfold.shrink.job import Job
from ctxfold.shrink.names import naming_most
from ctxfold.shrink.picking import Choice, blend, in_turn, singly
from ctxfold.text.severity import ERROR, FATAL, WARNING, severities, worst_first

CONTEXT = 8  # lines on each side of an error that may explain it
RARE = 4  # uses among the errors, up to which a word is taken for a value
CANDIDATES = 20_000  # lines that are compared with each other, at most

_TIME = r"\d\d:\d\d:\d\d"
_LOG_LINE = re.compile(
    rf".{{0,60}}?(?:{_TIME}|\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|PASS|FAIL|(?i:level\W))\b|\b(?:error|warning)[:\[])"
    r"|.{0,200}(?:PASSED|FAILED|SKIPPED|\.\.\. ok|%\])|\s*(?:[✓✔✗✕]|at \S+ ?\(|File \".*\", line |ok \d|E  )"
)
_RUNNER = re.compile(r"=+ (?:test session starts|FAILURES|.*\d (?:passed|failed))|Traceback \(most|Ran \d+ tests? in")
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_STAMP = re.compile(rf"\d{{4}}-\d\d-\d\d|{_TIME}(?:[.,]\d+)?|\b\d++(?:\.\d++)? ?m?s\b")
_FRAME = re.compile(r"\s+\S|>|E |Caused by|\S+:\d+:")
_HEXADECIMAL = b"0123456789abcdef"


def shrink_log(text: str, sample: Sequence[str], job: Job) -> str | None:
    sample = [_COLOUR.sub("", line) for line in sample]
    if share(sample, _LOG_LINE) < 0.3 and not share(sample, _RUNNER) and len(set(_shapes(sample))) * 4 > len(sample):
        return None
    log = _Log(cut_lines(_COLOUR.sub("", text), job))
    return excerpt(log.lines, log.choices(relevance(log.lines, job.query, job.embedder)), job, shown=log.tallies())


class _Log:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.shapes = _shapes(lines)
        self.repeats = Counter(self.shapes)
        self.first = dict(zip(reversed(self.shapes), reversed(range(len(lines))), strict=True))
        self.examples = list(map(self.first.__getitem__, self.repeats))
        found = severities([lines[number] for number in self.examples])
        self.severity = {self.examples[place]: level for place, level in found.items()}

    def choices(self, scores: Scores) -> Iterator[Choice]:
        lines, shapes, last = self.lines, self.shapes, len(self.lines) - 1
        errors = self._errors()
        failing = {shapes[number] for number in errors}
        matches = list(_distinct(lines, islice(ranked(scores, GOOD_MATCH), CANDIDATES // 20)))
        urgent = [number for number in (*matches[:3], last) if shapes[number] not in failing]
        yield from blend(lines, (0.8, singly(errors)), (0.2, singly(urgent)))
        copies = in_turn((number for number, shape in enumerate(shapes) if shape in failing), shapes.__getitem__)
        yield from blend(
            lines,
            (0.25, singly(_distinct(lines, copies[:CANDIDATES]))),
            (0.25, _context(lines, errors)),
            (0.2, singly(matches)),
            (0.15, ([self.examples[place]] for place in naming_most([lines[n] for n in self.examples]))),
            (0.1, singly(worst_first(self.severity, WARNING))),
            (0.1, singly(chain([last], reversed(self.examples)))),
            (0.1, singly(sorted(self.examples, key=lambda number: self.repeats[shapes[number]]))),
        )
        yield from singly(_distinct(lines, range(min(len(lines), CANDIDATES))))

    def tallies(self) -> dict[int, str]:
        often = {self.first[shape]: times for shape, times in self.repeats.items() if times > 1}
        return {number: _tallied(self.lines[number], times) for number, times in often.items()}

    def _errors(self) -> list[int]:
        """The first error of each shape, worst first. Those that differ only in a rare word, such as a name, wait."""
        words = {number: self.shapes[number].split() for number in worst_first(self.severity, ERROR)}
        uses = Counter(chain.from_iterable(words.values()))
        errors = in_turn(words, lambda number: tuple(word for word in words[number] if uses[word] > RARE))
        return sorted(errors, key=lambda number: self.severity[number] < FATAL)


def _shapes(lines: Sequence[str]) -> list[bytes]:
    """Lines that differ only in numbers, times and hexadecimal ids have the same shape."""
    return [line.encode(errors="replace").translate(None, _HEXADECIMAL).rstrip() for line in lines]


def _distinct(lines: Sequence[str], numbers: Iterable[int]) -> Iterator[int]:
    """Those of the lines that say more than an earlier one did at another time."""
    seen = set()
    for number in numbers:
        if (said := _STAMP.sub("", lines[number]).rstrip()) not in seen:
            seen.add(said)
            yield number


def _context(lines: Sequence[str], errors: Sequence[int]) -> Iterator[Choice]:
    """The stack frames and details that adjoin each error, nearest first."""
    edges = [(number, step) for number in errors for step in (-1, 1)]
    for _ in range(CONTEXT):
        edges = [(n + step, step) for n, step in edges if 0 <= n + step < len(lines) and _adjoins(lines, n, n + step)]
        yield from singly(number for number, _ in edges)


def _adjoins(lines: Sequence[str], number: int, neighbour: int) -> bool:
    is_same_line = not lines[min(number, neighbour)].endswith(("\n", "\r"))
    return is_same_line or bool(_FRAME.match(lines[neighbour]))


def _tallied(line: str, times: int) -> str:
    words = line.rstrip("\r\n")
    if words == line or len(words.strip()) < 8:  # only part of a line, or mere punctuation
        return line
    return f"{words} [×{times} similar]{line[len(words) :]}"

"""Choosing the lines that are worth most for their tokens.

A line is worth the chance that it is needed again, plus that chance for each of its names that is not shown yet, plus
its part in the story. Taking a line can only lower what the others are worth, so each is weighed again only when it
comes to the top.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import repeat

from ctxfold.search import terms
from ctxfold.strategies.steplog import story, worth
from ctxfold.strategies.steplog.lines import CALL, SAID, Line
from ctxfold.strategies.steplog.steps import Step

Pick = tuple[Step, Line]

STORY = 1.0
HALF_LIFE = 60  # steps, after which a story has lost half of what it can lose, which is half its worth
RAMBLING = 0.8  # what each sentence or error of a step leaves of the next one's story
RETOLD = 0.3  # what is left of a story when all its words are in the log already
HEADING_SHARE = 0.3  # of a heading's tokens, held against the first line under it; later lines will share it
NEAR_ENOUGH = 0.75  # of the best that another line might be worth
LEAST_WORTH = 1e-5  # for each token
REF_TOKENS = 2
NOTE_TOKENS = 6
_CHARACTERS_PER_TOKEN = 4.5
_FULL = 24  # tokens: with so little room left, the first line that does not fit ends the search

_NOTHING = repeat(0.0)


class Choice:
    def __init__(
        self, facts: worth.Facts, emphasis: Sequence[float], notes: Mapping[Step, str], count: Callable[[str], int]
    ) -> None:
        """`emphasis` scales all that each step has. `notes` are to follow the steps' headings."""
        self._facts, self._emphasis, self._notes, self._count = facts, emphasis, notes, count
        weights = worth.weights()
        self._names = dict(zip(facts.names, worth.chances(facts.name_features(), weights["names"]), strict=True))
        self._own = worth.chances(facts.line_features(), weights["lines"])
        self._homes = [facts.home[line.fact] for line in facts.lines]
        self._stories = self._faded_stories()
        self._told: set[str] = set()
        self._taken: dict[int, set[Line]] = {}
        self._interest: dict[tuple[int, str], float] = {}  # in more of this kind of line from this step

    def within(self, room: int) -> list[Pick]:
        """The lines for `room` tokens, best first, each after the lines that it needs."""
        lines, steps, homes = self._facts.lines, self._facts.steps, self._homes
        queue = self._queue()
        picks: list[Pick] = []
        while queue and -queue[0][0] > LEAST_WORTH:
            index = heappop(queue)[1]
            line, home = lines[index], homes[index]
            if line in self._taken.get(home, ()):
                continue
            leads, extra = self._leads(line, home)
            tokens = line.tokens or self._tokens(line)
            density = self._worth(index, line, home) / (tokens + HEADING_SHARE * extra)
            if queue and density < -queue[0][0] * NEAR_ENOUGH:
                heappush(queue, (-density, index))
            elif tokens + extra <= room:
                room -= tokens + extra
                for each in (*leads, line):
                    self._take(each, home)
                    picks.append((steps[home], each))
            elif room < _FULL:
                break
        return picks

    def _faded_stories(self) -> list[float]:
        steps = self._facts.steps
        fading = [STORY * (1 + HALF_LIFE / (HALF_LIFE + age)) / 2 for age in range(len(steps), 0, -1)]
        stories = self._facts.story | _record_of_files(steps)
        return [
            stories.get(line.fact, 0) * fading[home] for line, home in zip(self._facts.lines, self._homes, strict=True)
        ]

    def _queue(self) -> list[tuple[float, int]]:
        """By a guess at their tokens, which never depends on what was counted before."""
        names, emphasis = self._names.get, self._emphasis
        rows = zip(self._facts.lines, self._own, self._stories, self._homes, strict=True)
        queue = [
            (
                -sum(map(names, line.names, _NOTHING), own + told)
                * emphasis[home]
                / (len(line.text) / _CHARACTERS_PER_TOKEN + 1),
                index,
            )
            for index, (line, own, told, home) in enumerate(rows)
        ]
        heapify(queue)
        return queue

    def _worth(self, index: int, line: Line, home: int) -> float:
        told = self._stories[index]
        if told and line.kind != CALL:
            words = _words(line)
            novelty = len(words - self._told) / (len(words) or 1)
            told *= self._interest.get((home, line.kind), 1) * (RETOLD + (1 - RETOLD) * novelty)
        return sum(map(self._names.get, line.names, _NOTHING), self._own[index] + told) * self._emphasis[home]

    def _leads(self, line: Line, home: int) -> tuple[list[Line], int]:
        """What must be shown for this line to make sense, and the tokens of that and of the marks."""
        step, taken = self._facts.steps[home], self._taken.get(home, ())
        leads, extra = [], 0 if taken else REF_TOKENS
        if step.call and line.kind != SAID and step.call not in taken:
            extra += NOTE_TOKENS * (step in self._notes)
            if line is not step.call:
                leads.append(step.call)
                extra += self._tokens(step.call)
        if line.lead and line.lead not in taken:
            leads.append(line.lead)
            extra += self._tokens(line.lead)
        return leads, extra + ((home, line.kind) not in self._interest)

    def _take(self, line: Line, home: int) -> None:
        self._taken.setdefault(home, set()).add(line)
        for name in line.names:
            self._names[name] = 0.0
        interest = self._interest.setdefault((home, line.kind), 1.0)
        if line.kind != CALL and line.fact in self._facts.story:
            self._told |= _words(line)
            self._interest[home, line.kind] = interest * RAMBLING

    def _tokens(self, line: Line) -> int:
        line.tokens = line.tokens or self._count(f" {line.text}\n")
        return line.tokens


def _words(line: Line) -> frozenset[str]:
    line.words = line.words or frozenset(terms(line.fact))
    return line.words


def _record_of_files(steps: Sequence[Step]) -> dict[str, float]:
    """The story of the last call that named each file, and of the last that changed it."""
    read = {file: step.call.fact for step in steps if step.call for file in step.files}
    changed = {file: step.call.fact for step in steps if step.call for file in step.changed}
    return dict.fromkeys(read.values(), story.FILE_READ) | dict.fromkeys(changed.values(), story.FILE_CHANGED)

"""Choosing the lines that are worth most for their tokens.

A line is worth the chance that it is needed again, plus that chance for each of its names that is not shown yet, plus
its part in the story. Taking a line can only lower what the others are worth, so each is weighed again only when it
comes to the top.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import repeat

from ctxfold.search import terms
from ctxfold.strategies.steplog import story, worth
from ctxfold.strategies.steplog.lines import CALL, SAID, Line
from ctxfold.strategies.steplog.steps import Step

Pick = tuple[Step, Line]

STORY = 1.0
STORY_ROOM = 7_500  # tokens: in a smaller log, the story gives way in proportion to what is needed next
HALF_LIFE = 60  # steps, after which a story has lost half of what it can lose, which is half its worth
RAMBLING = 0.8  # what each sentence or error of a step leaves of the next one's story
RETOLD = 0.3  # what is left of a story when all its words are in the log already
HEADING_SHARE = 0.6  # of a heading's tokens, held against the first line under it; later lines will share it
NEAR_ENOUGH = 0.75  # of the best that another line might be worth
LEAST_WORTH = 1.0  # a line is left out if a whole log of its like would be worth less than this
REF_TOKENS = 2
NOTE_TOKENS = 6
_CHARACTERS_PER_TOKEN = 4.5
_FULL = 24  # tokens: with so little room left, the first line that does not fit ends the search

_NOTHING = repeat(0.0)


@dataclass(slots=True, eq=False)
class _Section:
    """A step's part of the log."""

    step: Step
    emphasis: float
    freshness: float
    note_tokens: int
    taken: set[Line] = field(default_factory=set)
    interest: dict[str, float] = field(default_factory=dict)  # in more story of each kind that it has


# Worth per token, negated; a tie-break; the line and its place; its own chance; its story.
_Candidate = tuple[float, int, Line, _Section, float, float]


class Choice:
    def __init__(
        self, facts: worth.Facts, emphasis: Sequence[float], notes: Mapping[Step, str], count: Callable[[str], int]
    ) -> None:
        """`emphasis` scales all that each step has. `notes` are to follow the steps' headings."""
        self._facts, self._count = facts, count
        weights = worth.weights()
        names = worth.chances(facts.name_features(), weights["names"])
        self._names = dict(zip(facts.names, names, strict=True))
        self._own = worth.chances(facts.line_features(), weights["lines"])
        self._told: set[str] = set()
        self._sections = [
            _Section(step, scale, (1 + HALF_LIFE / (HALF_LIFE + age)) / 2, NOTE_TOKENS * (step in notes))
            for step, scale, age in zip(facts.steps, emphasis, range(len(facts.steps), 0, -1), strict=True)
        ]

    def within(self, room: int) -> list[Pick]:
        """The lines for `room` tokens, best first, each after the lines that it needs."""
        least = LEAST_WORTH / max(room, 1)
        queue = self._queue(min(room / STORY_ROOM, 1) * STORY, least)
        picks: list[Pick] = []
        while queue:
            _, index, line, section, own, told = heappop(queue)
            if line in section.taken:
                continue
            rival = queue[0][0] * -NEAR_ENOUGH if queue else 0.0
            tokens = line.tokens or self._tokens(line)
            value = sum(map(self._names.get, line.names, _NOTHING), own)
            density = (value + told) * section.emphasis / tokens
            if density >= rival:
                leads, extra = self._leads(line, section)
                value += told and told * self._interest(line, section)
                density = value * section.emphasis / (tokens + HEADING_SHARE * extra)
                if density >= rival and density >= least:
                    if tokens + extra <= room:
                        room -= tokens + extra
                        picks += self._take([*leads, line], section, bool(told))
                    elif room < _FULL:
                        break
                    continue
            if density >= least:
                heappush(queue, (-density, index, line, section, own, told))
        return picks

    def _queue(self, story_weight: float, least: float) -> list[_Candidate]:
        """Lines go in by a guess at their tokens, so that only the likely ones are counted."""
        facts, sections, names = self._facts, self._sections, self._names.get
        stories = facts.story | _record_of_files(facts.steps)
        queue = []
        for index, (line, own) in enumerate(zip(facts.lines, self._own, strict=True)):
            section = sections[facts.home[line.fact]]
            told = stories[line.fact] * section.freshness * story_weight if line.fact in stories else 0.0
            value = sum(map(names, line.names, _NOTHING), own + told) if line.names else own + told
            if (density := value * section.emphasis / (len(line.text) / _CHARACTERS_PER_TOKEN + 1)) >= least:
                queue.append((-density, index, line, section, own, told))
        heapify(queue)
        return queue

    def _interest(self, line: Line, section: _Section) -> float:
        """How much of a line's story is left to tell."""
        if line.kind == CALL:
            return 1.0
        words = _words(line)
        novelty = len(words - self._told) / (len(words) or 1)
        return section.interest.get(line.kind, 1.0) * (RETOLD + (1 - RETOLD) * novelty)

    def _leads(self, line: Line, section: _Section) -> tuple[list[Line], int]:
        """What must be shown for this line to make sense, and the tokens of that and of the marks."""
        call, taken = section.step.call, section.taken
        leads, extra = [], (0 if taken else REF_TOKENS) + (line.kind not in section.interest)
        if call and line.kind != SAID and call not in taken:
            extra += section.note_tokens
            if line is not call:
                leads.append(call)
                extra += self._tokens(call)
        if line.lead and line.lead not in taken:
            leads.append(line.lead)
            extra += self._tokens(line.lead)
        return leads, extra

    def _take(self, lines: list[Line], section: _Section, tells_a_story: bool) -> list[Pick]:
        for line in lines:
            section.taken.add(line)
            for name in line.names:
                self._names[name] = 0.0
        interest = section.interest.setdefault(line.kind, 1.0)
        if tells_a_story and line.kind != CALL:
            self._told |= _words(line)
            section.interest[line.kind] = interest * RAMBLING
        return [(section.step, line) for line in lines]

    def _tokens(self, line: Line) -> int:
        line.tokens = line.tokens or max(self._count(f" {line.text}\n"), 1)
        return line.tokens


def _words(line: Line) -> frozenset[str]:
    line.words = line.words or frozenset(terms(line.fact))
    return line.words


def _record_of_files(steps: Sequence[Step]) -> dict[str, float]:
    """The story of the last call that named each file, and of the last that changed it."""
    read = {file: step.call.fact for step in steps if step.call for file in step.files}
    changed = {file: step.call.fact for step in steps if step.call for file in step.changed}
    return dict.fromkeys(read.values(), story.FILE_READ) | dict.fromkeys(changed.values(), story.FILE_CHANGED)

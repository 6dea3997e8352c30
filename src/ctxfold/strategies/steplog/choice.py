"""Choosing the lines that are worth most for their tokens.

A line is worth the chance that it is needed again, plus that chance for each of its names that is not shown yet, plus
its part in the story. Lines wait in tiers by worth per token. Taking one can only lower what the others are worth, so
each is weighed again when its tier comes up, and is then either taken or moved down.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from math import log

from ctxfold.strategies.steplog import story, worth
from ctxfold.strategies.steplog.lines import CALL, SAID, Line
from ctxfold.strategies.steplog.steps import Step

Pick = tuple[Step, Line]

# The story counts in full in a log of about this many tokens. In a smaller one it gives way to what is needed next,
# and a larger one reaches down so far that it would take in every passing remark.
STORY_ROOM = 7_000
LEAST_STORY = 0.2
HALF_LIFE = 60  # steps, over which a story's worth falls halfway to its floor of one half
RAMBLING = 0.8  # what each sentence or error of a step leaves of the next one's story
RETOLD = 0.3  # what is left of a story when all its words are in the log already
LEAST_WORTH = 1.0  # a line is not worth its bill if a whole log of its like would be worth less than this
LEAST_FILL = 0.6  # of the room, which even such lines may take: they may be of a kind that the weights never saw
HEADING_SHARE = 0.25  # of a heading's tokens, held against the first line under it; later lines will share it
TIER = 1.2  # each is worth this many times the one below
SLACK = 2  # tiers that a line may have fallen, and still be taken

REF_TOKENS = 2
NOTE_TOKENS = 6
_BYTES_PER_TOKEN = 5.5  # generous, since a line can only move down
_WORTHLESS = 1e-7  # for each token: the bottom of the lowest tier
_NEARLY_FULL = 24  # tokens
_NOTHING = repeat(0.0)


@dataclass(slots=True, eq=False)
class _Section:
    """A step's part of the log."""

    step: Step
    emphasis: float
    story_weight: float
    note_tokens: int
    taken: set[Line] = field(default_factory=set)
    interest: dict[str, float] = field(default_factory=dict)  # in more story, for each kind of line that it has


class Choice:
    def __init__(
        self,
        facts: worth.Facts,
        emphasis: Sequence[float],
        notes: Mapping[Step, str],
        room: int,
        count: Callable[[str], int],
    ) -> None:
        """`emphasis` scales the worth of each step. `notes` are to follow the steps' headings."""
        self._room, self._count = room, count
        self._lines = facts.lines
        self._names = dict(zip(facts.names, facts.name_chances(), strict=True))
        self._own = facts.line_chances()
        self._told: set[str] = set()
        weight = max(min(room / STORY_ROOM, STORY_ROOM / max(room, 1)), LEAST_STORY)
        sections = [
            _Section(step, scale, weight * (1 + HALF_LIFE / (HALF_LIFE + age)) / 2, NOTE_TOKENS * (step in notes))
            for step, scale, age in zip(facts.steps, emphasis, range(len(facts.steps), 0, -1), strict=True)
        ]
        self._sections = [sections[facts.home[line.fact]] for line in facts.lines]
        stories = facts.story | _record_of_files(facts.steps)
        self._stories = [stories.get(line.fact, 0.0) for line in facts.lines]

    def picks(self) -> list[Pick]:
        """The lines that fill the room, best first, each after the lines that it needs."""
        room, picks = self._room, list[Pick]()
        tiers = self._tiers()
        while tiers:
            waiting = tiers.pop()
            bar = _WORTHLESS * TIER ** max(len(tiers) - SLACK, 0)
            is_padding = _WORTHLESS * TIER ** len(tiers) * self._room < LEAST_WORTH
            enough = (1 - LEAST_FILL) * self._room if is_padding else 0
            for index in reversed(waiting):
                if room <= enough:
                    return picks
                line, section = self._lines[index], self._sections[index]
                if line in section.taken:
                    continue
                value = sum(map(self._names.get, line.names, _NOTHING), self._own[index])
                if told := self._stories[index]:
                    value += told * self._interest(line, section)
                tokens = line.tokens or self._tokens(line)
                is_under_way = line.kind in section.interest and not line.lead
                leads, extra = ((), 0) if is_under_way else self._leads(line, section)
                density = value * section.emphasis / (tokens + HEADING_SHARE * extra)
                if density < bar:
                    if density > _WORTHLESS:
                        tiers[int(log(density / _WORTHLESS, TIER))].append(index)
                elif tokens + extra <= room:
                    room -= tokens + extra
                    for each in (*leads, line):
                        self._take(each, section, each is line and told > 0)
                        picks.append((section.step, each))
                elif room < _NEARLY_FULL:
                    return picks
        return picks

    def _tiers(self) -> list[list[int]]:
        """Lines go in by a guess at their tokens, so that only the likely ones are counted."""
        names = self._names.get
        densities = [
            (sum(map(names, line.names, _NOTHING), own) + told * section.story_weight)
            * section.emphasis
            / ((line.size / _BYTES_PER_TOKEN + 2) * _WORTHLESS)
            for line, section, own, told in zip(self._lines, self._sections, self._own, self._stories, strict=True)
        ]
        tiers: list[list[int]] = [[] for _ in range(int(log(max([1.0, *densities]), TIER)) + 1)]
        for index, density in enumerate(densities):
            if density > 1:
                tiers[int(log(density, TIER))].append(index)
        return tiers

    def _interest(self, line: Line, section: _Section) -> float:
        """How much of a line's story is left to tell."""
        if line.kind == CALL:
            return section.story_weight
        words = story.words_in(line)
        novelty = len(words - self._told) / (len(words) or 1)
        return section.story_weight * section.interest.get(line.kind, 1.0) * (RETOLD + (1 - RETOLD) * novelty)

    def _leads(self, line: Line, section: _Section) -> tuple[list[Line], int]:
        """What must be shown for this line to make sense, and the tokens of that and of the marks."""
        call, taken = section.step.call, section.taken
        leads, extra = [], (0 if taken else REF_TOKENS) + (line.kind not in section.interest)
        if call and line.kind != SAID and call not in taken:
            extra += section.note_tokens
            if line is not call:
                leads.append(call)
                extra += call.tokens or self._tokens(call)
        if line.lead and line.lead not in taken:
            leads.append(line.lead)
            extra += line.lead.tokens or self._tokens(line.lead)
        return leads, extra

    def _take(self, line: Line, section: _Section, tells_a_story: bool) -> None:
        section.taken.add(line)
        for name in line.names:
            self._names[name] = 0.0
        interest = section.interest.setdefault(line.kind, 1.0)
        if tells_a_story and line.kind != CALL:
            self._told |= story.words_in(line)
            section.interest[line.kind] = interest * RAMBLING

    def _tokens(self, line: Line) -> int:
        line.tokens = self._count(f" {line.text}\n") or 1
        return line.tokens


def _record_of_files(steps: Sequence[Step]) -> dict[str, float]:
    """The story of the last call that named each file, and of the last that changed it."""
    read = {file: step.call.fact for step in steps if step.call for file in step.files}
    changed = {file: step.call.fact for step in steps if step.call for file in step.changed}
    return dict.fromkeys(read.values(), story.FILE_READ) | dict.fromkeys(changed.values(), story.FILE_CHANGED)

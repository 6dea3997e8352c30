"""How likely the model is to use a line or a name again, by weights that were fitted in hindsight.

The model is logistic and additive: each feature is a small number that picks one weight from its row of
weights.json. `benchmarks/fit_weights.py` writes that file.
"""

from __future__ import annotations

import functools
import json
from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from math import exp
from pathlib import Path
from typing import NamedTuple

from ctxfold.strategies.steplog.lines import CALL, LONG_NAME, QUOTE, REPLACED, RESULT, SAID, SENT, Line
from ctxfold.strategies.steplog.steps import Step

Weights = Mapping[str, Sequence[float]]

STEP_FEATURES = ("age", "step size", "step reuse")
VALUES = 44  # every feature is below this
SHORTEST_LINE = 22  # a shorter one is easily written again, so only its names count
WEIGHTS_FILE = Path(__file__).with_name("weights.json")

_KINDS = {kind: 6 * index for index, kind in enumerate((RESULT, SENT, CALL, REPLACED, SAID, QUOTE))}
_AGES = (2, 4, 7, 11, 17, 26, 40, 70)  # steps
_TIMES = (1, 2, 3, 5, 8)
_SHARES = (0.02, 0.2)
_NAME_LENGTHS = (6, 20, LONG_NAME)
_LINE_LENGTHS = (SHORTEST_LINE, 32, 45, 70, 120)


class Features(NamedTuple):
    """Each has a value for each fact."""

    step: list[int]  # the index in `Facts.of_steps` for the last step that had it
    use: list[int]
    shape: list[int]


class Facts:
    """The lines and names of the folded steps that the view does not show, and how each has been used."""

    def __init__(self, steps: Sequence[Step], shown: set[str]) -> None:
        self.steps = steps
        self.home: dict[str, int] = {}  # a line is quoted from the last step that had it
        self.story: dict[str, float] = {}
        self._last: dict[str, int] = {}
        lines: dict[str, Line] = {}
        for index, step in enumerate(steps):
            lines.update(step.lines)
            self.story.update(step.story)
            self.home.update(zip(step.lines, repeat(index)))
            self._last.update(zip(step.facts, repeat(index)))
        self.lines = [
            line
            for fact, line in lines.items()
            if (line.size >= SHORTEST_LINE or line.names or fact in self.story) and fact not in shown
        ]
        names = dict.fromkeys(chain.from_iterable([line.names for line in self.lines]))
        self.names = [name for name in names if name not in shown]
        self._sent = Counter(chain.from_iterable([step.sent for step in steps]))
        self._seen = Counter(chain.from_iterable([step.facts for step in steps]))
        reused = {fact for fact in self._sent if self._seen[fact] > 1}
        ages = range(len(steps), 0, -1)
        self.of_steps = list(chain.from_iterable(map(_traits, steps, ages, repeat(reused))))

    def name_chances(self) -> list[float]:
        return self._chances(self.name_features(), weights()["names"])

    def line_chances(self) -> list[float]:
        return self._chances(self.line_features(), weights()["lines"])

    def name_features(self) -> Features:
        return self._features(self.names, list(map(_shape, self.names)))

    def line_features(self) -> Features:
        shapes = [_KINDS[line.kind] + bisect(_LINE_LENGTHS, line.size) for line in self.lines]
        return self._features([line.fact for line in self.lines], shapes)

    def _features(self, facts: list[str], shapes: list[int]) -> Features:
        uses = list(map(_use, map(self._sent.get, facts, repeat(0)), map(self._seen.__getitem__, facts)))
        last, sent = self._last, self._sent
        return Features([2 * last[fact] + (fact in sent) for fact in facts], uses, shapes)

    def _chances(self, features: Features, weights: Weights) -> list[float]:
        age, size, reuse, use, shape = (weights[name] for name in (*STEP_FEATURES, "use", "shape"))
        steps = [age[a] + size[b] + reuse[c] for a, b, c in self.of_steps]
        return [1 / (1 + exp(-steps[a] - use[b] - shape[c])) for a, b, c in zip(*features, strict=True)]


def _traits(step: Step, age: int, reused: set[str]) -> list[tuple[int, int, int]]:
    """A step's age, size and reuse: for facts that the model never sent, and for the rest, which age otherwise."""
    facts = len(step.facts)
    size = min(facts.bit_length(), 7) + 8 * (2 * len(step.sent) > facts)
    reuse = bisect(_SHARES, len(step.facts & reused) / (facts + 1))
    return [(bisect(_AGES, age) + offset, size, reuse) for offset in (0, len(_AGES) + 1)]


@functools.lru_cache(maxsize=1 << 10)
def _use(sent: int, seen: int) -> int:
    """In how many steps the model sent a fact, and in how many it turned up at all."""
    return 6 * bisect(_TIMES, sent) + bisect(_TIMES, seen)


@functools.lru_cache(maxsize=1 << 14)
def _shape(name: str) -> int:
    return 4 * _spelling(name) + bisect(_NAME_LENGTHS, len(name))


def _spelling(name: str) -> int:
    traits = (
        name.isdigit(),
        name.replace("-", "").isdigit(),  # a date
        name.replace(".", "").isdigit(),
        "/" in name,
        "." in name,
        name.isupper() and name.isalnum() and not name.isalpha(),  # a code
        name[-1].isdigit(),
        name.isupper(),
        "_" in name,
        name[0].isupper(),
        True,
    )
    return traits.index(True)


@functools.cache
def weights() -> Mapping[str, Weights]:
    """The weights for "names" and for "lines"."""
    tables: dict[str, Weights] = json.loads(WEIGHTS_FILE.read_bytes())
    return tables

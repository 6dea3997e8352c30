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

from ctxfold.strategies.steplog.lines import CALL, QUOTE, REPLACED, RESULT, SAID, SENT, Line
from ctxfold.strategies.steplog.steps import Step

Features = dict[str, list[int]]  # a column for each feature, with a value for each fact
Weights = Mapping[str, Sequence[float]]

VALUES = 36  # every feature is below this
SHORTEST_LINE = 22  # a shorter one is easily written again, so only its names count
WEIGHTS_FILE = Path(__file__).with_name("weights.json")

_KINDS = {kind: index for index, kind in enumerate((RESULT, SENT, CALL, REPLACED, SAID, QUOTE))}
_AGES = (2, 4, 7, 11, 17, 26, 40, 70)  # steps
_TIMES = (0, 1, 2, 3, 3, 4, 4, 4)
_SHARES = (0.02, 0.2)
_LINE_LENGTHS = (SHORTEST_LINE, 26, 32, 45, 65, 90, 140)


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
        self._of_steps = {
            "age": [bisect(_AGES, age) for age in range(len(steps), 0, -1)],
            "step size": [min(len(s.facts).bit_length(), 7) + 8 * (2 * len(s.sent) > len(s.facts)) for s in steps],
            "step reuse": [bisect(_SHARES, len(s.facts & reused) / (len(s.facts) + 1)) for s in steps],
        }

    def name_features(self) -> Features:
        return self._features(self.names) | {"shape": list(map(_shape, self.names))}

    def line_features(self) -> Features:
        facts = [line.fact for line in self.lines]
        return self._features(facts) | {
            "kind": [_KINDS[line.kind] for line in self.lines],
            "length": [bisect(_LINE_LENGTHS, line.size) for line in self.lines],
        }

    def _features(self, facts: list[str]) -> Features:
        last = list(map(self._last.__getitem__, facts))
        features = {name: list(map(values.__getitem__, last)) for name, values in self._of_steps.items()}
        features["use"] = uses = list(map(_use, map(self._sent.get, facts), map(self._seen.get, facts)))
        features["age"] = [age + 9 if use > 5 else age for age, use in zip(features["age"], uses, strict=True)]
        return features


@functools.lru_cache(maxsize=1 << 10)
def _use(sent: int | None, seen: int | None) -> int:
    """In how many steps the model sent a fact, and in how many it turned up at all."""
    first, second = (_TIMES[times] if times < len(_TIMES) else 5 for times in (sent or 0, seen or 0))
    return 6 * first + second


@functools.lru_cache(maxsize=1 << 14)
def _shape(name: str) -> int:
    size = 0 if len(name) < 6 else 1 if len(name) < 20 else 2
    return 3 * _spelling(name) + size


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


def chances(features: Features, weights: Weights) -> list[float]:
    terms = [map(weights[name].__getitem__, values) for name, values in features.items()]
    return [1 / (1 + exp(-logit)) for logit in map(sum, zip(*terms, strict=True))]

"""What each value in a JSON tree is worth: errors, matches and outliers most, then what names each record."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ctxfold.search.keywords import Numbers, Scores, scaled
from ctxfold.search.relevance import relevance
from ctxfold.shrink.job import Job
from ctxfold.shrink.trees import Tree
from ctxfold.text.severity import MENTION, severities

DEPTH_DECAY = 0.85  # for each level
NAME, CONSTANT, EMPTY = 3.0, 0.4, 0.3  # a field's worth, where a plain one has 1
FIRST_RECORD = 4.0  # it shows what the others look like
ERROR, MATCH, OUTLIER = 12.0, 12.0, 6.0  # added to the worth of the record that holds one
SUMMARY = 10.0  # and to the fields outside any record, such as a total, if they are few
WIDE = 200  # keys, beyond which an object is a collection and not a record
COLUMN = 8  # values, from which one can stand out
SHORT = 120  # characters, up to which a string is a label and not a text

_NAME_KEY = re.compile(
    r"(?:^|[_ .-])(?i:id|uuid|key|name|title|path|file|number|symbol|sku|code)$|[a-z](?:Id|ID|Name)$"
)
_ERROR_KEY = re.compile(r"(?i:^(?:is_?)?(?:errors?|exception|failure|fault)(?:_?(?:message|msg|code))?$)")
_NOTHING = (None, False, "", b"0")


class Worth:
    """`scores` is above zero for every leaf, and `matches` says how well each node matches the query."""

    def __init__(self, tree: Tree, job: Job) -> None:
        self._tree = tree
        self._plain = [value if type(value) not in (dict, list) else "" for value in tree.values]
        place, self._records, columns = _lay_out(tree)
        self._fields, outliers = np.zeros(len(place)), np.zeros(len(place))
        for key, numbers in columns.items():
            values = [self._plain[number] for number in numbers]
            self._fields[numbers] = rate = _rate(key, values)
            if rate == CONSTANT:
                self._fields[numbers[0]] = 1  # it is news the first time
            if len(values) >= COLUMN:
                outliers[numbers] = _unusual(values)
        self.matches = self._matches(job)
        own = MATCH * self.matches + ERROR * _waning(self._errors(columns)) + OUTLIER * _waning(outliers)
        self.scores = np.where(self._fields > 0, own + self._fields * (place + 0.4 * self._lift(own)), 0)

    def label(self, number: int) -> list[int]:
        """The field that says which record this is, if it is one."""
        fields = self._tree.children.get(number, range(0))[:WIDE] if self._records[number] == number else ()
        return next(([field] for field in fields if self._fields[field] > 1), []) if number else []

    def _lift(self, own: Scores) -> Scores:
        """What each node gains from the best value in its record, and in the record around that."""
        best = np.zeros(len(own))
        np.maximum.at(best, self._records, own)
        best[0] = 0
        lift: Scores = best[self._records] + 0.3 * best[self._records[np.array(self._tree.parents)[self._records]]]
        outside = self._records == 0
        lift[outside] = SUMMARY / (1 + outside.sum() / 20)
        return lift

    def _matches(self, job: Job) -> Scores:
        """A node matches by its value, its key or its parent's key; the less, the more nodes do so alike."""
        keys = self._tree.keys
        tally = Counter(self._plain + keys)
        distinct = [value for value in tally if isinstance(value, str | bytes)]
        scores = relevance([v.decode() if isinstance(v, bytes) else v for v in distinct], job.query, job.embedder) ** 2
        found = {distinct[n]: scores[n] / tally[distinct[n]] ** 0.25 for n in np.flatnonzero(scores).tolist()}
        if not found:
            return np.zeros(len(keys))
        lookup: Callable[[Any, float], float] = found.get
        by_value, by_key = (np.fromiter(map(lookup, part, repeat(0)), np.float64) for part in (self._plain, keys))
        return scaled(by_value + by_key + 0.5 * by_key[self._tree.parents])

    def _errors(self, columns: Mapping[str, Sequence[int]]) -> Scores:
        labels = [value for value in dict.fromkeys(self._plain) if isinstance(value, str) and len(value) <= 2 * SHORT]
        bad = {labels[number] for number, severity in severities(labels).items() if severity >= MENTION}
        errors = np.fromiter(map(bad.__contains__, self._plain), float)
        for key in filter(_ERROR_KEY.match, columns):
            errors[columns[key]] = [self._plain[number] not in _NOTHING for number in columns[key]]
        return errors


def _lay_out(tree: Tree) -> tuple[Scores, Numbers, dict[str, list[int]]]:
    """For each node, the worth of its place and the record that it is part of; and the leaves under each key."""
    place, records, names = [1.0], [0], [""]
    for number, children in tree.children.items():
        inherited = place[number] * DEPTH_DECAY
        if isinstance(tree.values[number], dict) and len(children) <= WIDE:
            place += [inherited] * len(children)
            records += [records[number]] * len(children)
            names += tree.values[number]
        else:
            shares = [FIRST_RECORD, *(1 / (1 + index / 50) for index in range(1, len(children)))]
            place += [inherited * share / (FIRST_RECORD if number else 1) ** 0.5 for share in shares]
            records += children
            names += [names[number]] * len(children)
    columns = defaultdict(list)
    for number, name in enumerate(names):
        if number not in tree.children:
            columns[name].append(number)
    return np.array(place), np.array(records), columns


def _rate(key: str, values: Sequence[Any]) -> float:
    """The worth of all the values that go by one key, so that records keep the same fields."""
    if all(value in _NOTHING for value in values):
        return EMPTY
    if len(values) >= COLUMN and values.count(values[0]) == len(values):
        return CONSTANT
    length = min(len(values[0]), SHORT) if isinstance(values[0], str) else 0
    return (NAME if _NAME_KEY.search(key[-40:]) else 1.0) / (1 + length / 200)


def _unusual(values: Sequence[Any]) -> Any:
    """Which values are rare where a few are the rule, or are numbers far from all the others."""
    tally = Counter(values)
    if len(tally) <= len(values) / 3 and sum(times for _, times in tally.most_common(3)) >= 0.9 * len(values):
        return [tally[value] <= max(1, len(values) / 20) for value in values]
    if list(map(type, values)).count(bytes) < 0.8 * len(values):
        return 0
    numbers = np.clip([float(value) if type(value) is bytes else np.nan for value in values], -1e150, 1e150)
    ordered = np.sort(numbers[~np.isnan(numbers)])
    low, high = ordered[len(ordered) // 10 + 1], ordered[-len(ordered) // 10 - 1]
    return (numbers < low - 3 * (high - low)) | (numbers > high + 3 * (high - low))


def _waning(flags: Scores) -> Scores:
    """The more values stand out in one way, the less each does; the first of them still does."""
    waning: Scores = flags / (1 + np.cumsum(flags) / 20)
    return waning

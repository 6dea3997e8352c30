"""What each value in a JSON tree is worth: errors, matches and outliers most, then what names each record."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ctxfold.search.keywords import Numbers, Scores, scaled
from ctxfold.search.relevance import relevance
from ctxfold.shrink.job import Job
from ctxfold.shrink.trees import Tree
from ctxfold.shrink.trouble import MENTION, severities

DEPTH_DECAY = 0.85  # for each level
NAME, CONSTANT, EMPTY = 3.0, 0.4, 0.2  # a field's worth, where a plain one has 1
FIRST_RECORD = 2.5  # it shows what the others look like
ERROR, MATCH, OUTLIER = 12.0, 12.0, 6.0  # added to the worth of the record that holds one
SUMMARY = 10.0  # and to the fields outside any record, such as a total, if they are few
WIDE = 200  # keys, beyond which an object is a collection and not a record
COLUMN = 8  # values, from which one can stand out
SHORT = 120  # characters, up to which a string is a label and not a text

_NAME_KEY = re.compile(
    r"(?:^|[_ .-])(?i:id|uuid|key|name|title|path|file|number|symbol|sku|code)$|[a-z](?:Id|ID|Name)$"
)
_ERROR_KEY = re.compile(r"(?i:^(?:is_?)?(?:errors?|exception|failure|fault)(?:_?(?:message|msg|code))?$)")
_NOTHING: tuple[Any, ...] = (None, False, "", b"0", [], {})


class Worth:
    def __init__(self, tree: Tree, job: Job) -> None:
        self._tree = tree
        size = len(tree.values)
        place, self._records, columns = _lay_out(tree)
        self._field, errors, outliers = np.zeros(size), np.zeros(size), np.zeros(size)
        for key, numbers in columns.items():
            values = [tree.values[number] for number in numbers]
            self._rate_column(key, np.array(numbers), values, errors, outliers)
        self.matches, troubled = self._read(job)
        errors = np.maximum(errors, troubled)
        # The more records stand out in one way, the less each does; the first of them still does.
        own = MATCH * self.matches + ERROR * _waning(errors) + OUTLIER * _waning(outliers)
        around = np.zeros(size)
        np.maximum.at(around, self._records, own)
        around[0] = SUMMARY / (1 + np.count_nonzero(self._records == 0) / 20)
        outer = self._records[np.array(tree.parents)[self._records]]
        lift = around[self._records] + 0.3 * around[outer]
        self.scores = np.where(self._field > 0, self._field * (place + 0.4 * lift) + own, 0)

    def label(self, number: int) -> list[int]:
        """The field that says which record this is, if it is one."""
        fields = self._tree.children.get(number, range(0))[:WIDE] if self._records[number] == number else ()
        return next(([field] for field in fields if self._field[field] > 1), []) if number else []

    def _rate_column(self, key: str, numbers: Numbers, values: list[Any], errors: Scores, outliers: Scores) -> None:
        """Rate the values that go by one key. They mostly rate alike, so that records keep the same fields."""
        tally = Counter(value for value in values if not isinstance(value, dict | list))
        filled = sum(times for value, times in tally.items() if value not in (None, ""))
        length = sum(min(len(value), SHORT) for value in values[:20] if isinstance(value, str)) / len(values[:20])
        is_constant = len(values) > 2 and len(tally) == 1
        rate = EMPTY if not filled else CONSTANT if is_constant else NAME if _NAME_KEY.search(key[-40:]) else 1.0
        self._field[numbers] = rate / (1 + length / 200)
        if _ERROR_KEY.match(key):
            errors[numbers] = [value not in _NOTHING for value in values]
        if len(values) >= COLUMN and len(tally) > 1:
            outliers[numbers] = _unusual(values, tally)

    def _read(self, job: Job) -> tuple[Scores, Scores]:
        """For each node: how well its value or key matches the query, and whether it tells of an error."""
        keys = self._tree.keys
        values = [value if isinstance(value, str | bytes) else "" for value in self._tree.values]
        tally = Counter(values)
        distinct = list(dict.fromkeys([*tally, *filter(None, keys)]))
        texts = [value.decode() if isinstance(value, bytes) else value for value in distinct]
        scores = relevance(texts, job.query, job.embedder) ** 2
        found = {distinct[number]: scores[number] for number in np.flatnonzero(scores).tolist()}
        matches = np.zeros(len(values))
        if found:
            by_value = {value: score / tally[value] ** 0.25 for value, score in found.items() if value in tally}
            matches += [by_value.get(value, 0) for value in values]
            self._field *= 1 + 2 * np.array([found.get(key or "", 0) for key in keys])
        labels = [value for value in tally if isinstance(value, str) and len(value) <= 2 * SHORT]
        bad = {labels[number] for number, severity in severities(labels).items() if severity >= MENTION}
        return scaled(matches), np.array([value in bad for value in values], float)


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


def _unusual(values: Sequence[Any], tally: Counter[Any]) -> Any:
    """Which values are rare where a few are the rule, or are numbers far from all the others."""
    if sum(times for _, times in tally.most_common(3)) >= 0.9 * len(values) and len(tally) <= len(values) / 3:
        rare = {value for value, times in tally.items() if times <= max(1, len(values) / 20)}
        return [not isinstance(value, dict | list) and value in rare for value in values]
    if sum(times for value, times in tally.items() if isinstance(value, bytes)) < 0.8 * len(values):
        return 0
    numbers = np.clip([float(value) if isinstance(value, bytes) else np.nan for value in values], -1e150, 1e150)
    low, high = np.nanpercentile(numbers, [10, 90])
    return (numbers < low - 2 * (high - low)) | (numbers > high + 2 * (high - low))


def _waning(flags: Scores) -> Scores:
    waning: Scores = flags / (1 + np.cumsum(flags) / 20)
    return waning

"""A JSON value as a flat list of nodes, any part of which can be written out as valid JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from ctxfold.formats.values import to_json

TABLE_ROWS = 3  # records with the same keys, from which a table is shorter
INLINE = 80  # characters, from which a string that holds JSON is read as JSON


def parse(text: str) -> Any:
    """Numbers come as bytes, so that they keep their spelling. NaN, which JSON lacks, becomes a string."""
    return json.loads(text, parse_int=str.encode, parse_float=str.encode, parse_constant=str)


def spell(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else to_json(value)


class Tree:
    """Nodes are numbered level by level, so a parent comes before its children, and these lie side by side.

    Where it may `reshape`, JSON inside a string is read as JSON, and like records are written as a table.
    """

    def __init__(self, root: Any, reshape: bool) -> None:
        self.reshape = reshape
        self.values: list[Any] = [root]
        self.keys: list[str | None] = [None]  # None for the root, and for an array's items
        self.parents = [0]
        self.children: dict[int, range] = {}
        values, keys = self.values, self.keys
        for number, value in enumerate(values):
            kind = type(value)
            if kind is str and reshape and number and len(value) > INLINE and value[0] in "{[":
                value = values[number] = _inlined(value)
                kind = type(value)
            if (kind is dict or kind is list) and value:
                self.children[number] = range(len(values), len(values) + len(value))
                values += value.values() if kind is dict else value
                keys += value if kind is dict else [None] * len(value)
                self.parents += [number] * len(value)

    def path(self, number: int) -> Iterator[int]:
        """A node and all above it."""
        while number:
            yield number
            number = self.parents[number]
        yield 0

    def render(self, kept: Sequence[int], strings: Mapping[int, str]) -> str:
        """The nodes `kept`, which hold each one's path. `strings` has shorter text for some of them."""
        shown: dict[int, list[int]] = {}
        for number in kept[1:]:
            shown.setdefault(self.parents[number], []).append(number)
        written: dict[int, str] = {}
        for number in reversed(kept):
            if number not in self.children:
                written[number] = spell(strings.get(number, self.values[number]))
            elif isinstance(self.values[number], dict):
                written[number] = self._object(number, shown.get(number, []), written)
            else:
                written[number] = self._array(number, shown, written)
        # A lone surrogate came from an escape, and goes back to being one.
        return written[0].encode(errors="backslashreplace").decode()

    def _object(self, number: int, fields: Sequence[int], written: Mapping[int, str]) -> str:
        members = [f"{to_json(self.keys[field])}:{written[field]}" for field in fields]
        if missing := len(self.children[number]) - len(fields):
            members.append(f'"[…]":"{missing} more"')
        return "{" + ",".join(members) + "}"

    def _array(self, number: int, shown: Mapping[int, list[int]], written: Mapping[int, str]) -> str:
        everything = self.children[number]
        parts: list[str] = []
        expected = everything.start
        for columns, group in groupby(shown.get(number, []), lambda item: self._columns(item, shown)):
            items, rows = list(group), list[str]()
            is_table = bool(columns) and len(items) >= TABLE_ROWS
            for item in items:
                rows += _gap(item - expected)
                rows.append("[" + ",".join(written[cell] for cell in shown[item]) + "]" if is_table else written[item])
                expected = item + 1
            if is_table:
                partial = any(len(self.children[item]) > len(columns) for item in items)
                heading = f'"[{"some " * partial}columns]":[{",".join(map(to_json, columns))}]'
                rows = [f'{{{heading},"[rows]":[{",".join(rows)}]}}']
            parts += rows
        return "[" + ",".join(parts + _gap(everything.stop - expected)) + "]"

    def _columns(self, item: int, shown: Mapping[int, list[int]]) -> list[str | None]:
        is_record = self.reshape and isinstance(self.values[item], dict)
        return [self.keys[field] for field in shown.get(item, [])] if is_record else []


def _gap(items: int) -> list[str]:
    return [f'"[… {items} more]"'] if items else []


def _inlined(text: str) -> Any:
    try:
        return parse(text)
    except (ValueError, RecursionError):
        return text

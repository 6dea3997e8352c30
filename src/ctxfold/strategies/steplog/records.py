"""JSON as lines that can be quoted one by one: an object's plain fields together, and like objects as a table."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ctxfold.strategies.steplog.lines import LONGEST_LINE, Line, line_of, split

_ROW = 110  # characters, past which an object's fields go on another line
_DEEPEST = 12


def parsed(text: str) -> Any:
    """The object or array that `text` spells, with its numbers as written; None if it spells neither."""
    if not text.startswith(("{", "[")):
        return None
    try:
        return json.loads(text, parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        return None


def lines_of(kind: str, value: Any, limit: int) -> list[Line]:
    """The lines of a parsed value, as far as `limit` characters of them."""
    lines = []
    for line in _lines(kind, value, "", 0):
        lines.append(line)
        if (limit := limit - len(line.text)) < 0:
            break
    return lines


def _lines(kind: str, value: Any, name: str, depth: int) -> Iterator[Line]:
    if depth > _DEEPEST:
        return
    if isinstance(value, str) and not is_plain(value):
        if (inner := parsed(value)) is None:
            yield from (line_of(kind, text) for text in split(value))
            return
        value = inner
    if not isinstance(value, dict | list):
        yield line_of(kind, _labelled(name, spelled(value)))
    elif rows := _like_objects(value):
        yield from _table(kind, rows, name, depth)
    else:
        fields = _fields(value) if isinstance(value, dict) else [("", item) for item in value]
        plain = [f"{key}={spelled(item)}" if key else spelled(item) for key, item in fields if is_plain(item)]
        yield from (line_of(kind, _labelled(name, row)) for row in _packed(plain))
        for key, item in fields:
            if not is_plain(item):
                yield from _lines(kind, item, key or name, depth + 1)


def is_plain(value: Any) -> bool:
    """Is it one short value, which needs no line of its own?"""
    if isinstance(value, str):
        return len(value) <= _ROW and value.isprintable()
    return not isinstance(value, dict | list)


def spelled(value: Any) -> str:
    return value or '""' if isinstance(value, str) else json.dumps(value)


def label(key: str) -> str:
    return " ".join(key[:80].split())


def _fields(record: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(label(key), value) for key, value in record.items()]


def _like_objects(value: Any) -> list[dict[str, Any]]:
    """The items of an array, or of an array of arrays, if they are objects with the same keys."""
    if not isinstance(value, list):
        return []
    rows = [row for item in value for row in (item if isinstance(item, list) else (item,))]
    alike = len(rows) > 1 and all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows)
    return rows if alike else []


def _table(kind: str, rows: list[dict[str, Any]], name: str, depth: int) -> Iterator[Line]:
    flat = [dict(_flattened(row)) for row in rows]
    columns = [key for key in flat[0] if all(key in row and is_plain(row[key]) for row in flat)]
    texts = [",".join(_cell(row[key]) for key in columns) for row in flat]
    if not columns or max(map(len, texts)) > LONGEST_LINE:
        for row in rows:
            yield from _lines(kind, row, name, depth + 1)
        return
    header = Line(kind, f"{name} ({len(rows)} rows): {','.join(columns)}".lstrip(), "")
    for text, row in zip(texts, flat, strict=True):
        line = line_of(kind, text)
        line.lead = header
        yield line
        yield from _lines(kind, {key: row[key] for key in row if key not in columns}, name, depth + 1)


def _flattened(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in _fields(row):
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", item) for inner, item in _fields(value))
        else:
            yield key, value


def _cell(value: Any) -> str:
    text = spelled(value)
    return f'"{text}"' if "," in text else text


def _packed(fields: list[str]) -> Iterator[str]:
    row = ""
    for field in fields:
        if row and len(row) + len(field) > _ROW:
            yield row
            row = ""
        row = f"{row}, {field}" if row else field
    if row:
        yield row


def _labelled(name: str, text: str) -> str:
    return f"{name}: {text}" if name else text

"""A change to the notes, as plain JSON, and the care that its fields need."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import to_json
from ctxfold.text.patterns import lazy

Change = dict[str, Any]  # "op" names the change, and "by" its author, who is the program unless it says otherwise

PROGRAM = "program"
MODEL = "model"

# What JSON leaves bare, but could start a line, reorder one, or open a tag.
_UNSAFE = lazy(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]|<(?=[^\s\d=])")


def author(change: Change) -> str:
    return str(change.get("by", PROGRAM))


def text_field(change: Change, field: str, *, required: bool = True, model_limit: int | None = None) -> str:
    value = change.get(field)
    if value is None and not required:
        return ""
    if not isinstance(value, str) or (required and not value.strip()):
        raise CtxfoldError(f"`{field}` must be {'non-empty ' if required else ''}text, not {value!r:.60}.")
    if model_limit and author(change) == MODEL and len(value) > model_limit:
        raise CtxfoldError(f"`{field}` has {len(value):,} characters, and may have {model_limit}.")
    return value


def choice_field(change: Change, field: str, choices: Collection[str]) -> str:
    value = change.get(field)
    if not isinstance(value, str) or value not in choices:
        raise CtxfoldError(f"`{field}` must be one of {', '.join(choices)}, not {value!r:.60}.")
    return value


def quoted(text: str) -> str:
    """`text` as a JSON string on one line, which nothing inside it can close or break out of."""
    return _UNSAFE.sub(lambda unsafe: f"\\u{ord(unsafe[0]):04x}", to_json(text))


def section(heading: str, lines: Collection[str]) -> str:
    return "\n".join([heading, *lines]) if lines else ""

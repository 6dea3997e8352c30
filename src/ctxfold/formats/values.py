"""JSON values: making them from what callers hand over, and taking typed fields out of them."""

from __future__ import annotations

import base64
import io
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from enum import Enum
from functools import reduce
from pathlib import Path
from typing import Any

from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.messages import Json

_SCALARS = frozenset({str, int, float, bool, type(None)})

to_json = json.JSONEncoder(ensure_ascii=False).encode


def plain(value: Any) -> Any:
    """A deep copy made of JSON values only, with SDK objects as their SDK would send them. Strings are shared."""
    try:
        return _plain(value)
    except RecursionError:
        raise FormatError("A message is nested too deeply, or contains itself.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        if "media_type" in value and value.get("type") == "base64":
            value = _with_file_read(value)
        copy = dict(value)
        for key, child in copy.items():
            if type(child) not in _SCALARS:
                copy[key] = _plain(child)
        return copy
    if isinstance(value, (list, tuple)):
        return [child if type(child) in _SCALARS else _plain(child) for child in value]
    if isinstance(value, Enum):
        return _plain(value.value)
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return _plain(_dump(value))
    if isinstance(value, Mapping):
        return _plain(dict(value))
    if isinstance(value, bytes | bytearray):
        return base64.urlsafe_b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    raise FormatError(f"A value of type {type(value).__name__} is neither JSON nor an SDK object.")


def _with_file_read(source: Json) -> Json:
    """Anthropic's SDK takes a path or an open file in place of base64."""
    file = source.get("data")
    try:
        if isinstance(file, os.PathLike):
            data = Path(file).read_bytes()
        elif isinstance(file, io.BufferedIOBase):
            start, data = file.tell(), file.read()
            file.seek(start)
        else:
            return source
    except (OSError, ValueError) as error:
        raise FormatError(f"The file of an image or a document cannot be read: {error}") from None
    return {**source, "data": base64.b64encode(data).decode()}


def _dump(model: Any) -> Any:
    # Python mode, because pydantic's JSON mode refuses lone surrogates.
    if any(base.__module__.startswith("google.genai") for base in type(model).__mro__):
        return model.model_dump(by_alias=True, exclude_none=True, warnings=False)
    local = getattr(model, "__api_exclude__", None)
    return model.model_dump(by_alias=True, exclude_unset=True, exclude=local, warnings=False)


def field(holder: Any, key: str) -> Any:
    """A field of a dict or of an SDK object, or None."""
    return holder.get(key) if isinstance(holder, dict) else getattr(holder, key, None)


def field_at(holder: Any, *path: str) -> Any:
    """A nested field, or None."""
    return reduce(field, path, holder)


def keyed_leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """Each plain value in order, however deep, with the key of the nearest object around it."""
    waiting = [("", value)]
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += [(key, item) for item in reversed(value)]
        else:
            yield key, value


def either(holder: Any, *names: str) -> Any:
    """The first of these fields that is set."""
    for name in names:
        if (value := field(holder, name)) is not None:
            return value
    return None


def without(holder: Json, *keys: str) -> Json:
    return {key: value for key, value in holder.items() if key not in keys}


def parsed(value: Any) -> Any:
    """What a text says in JSON. Any other text, and whatever is not a text, is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def as_object(arguments: str) -> Json:
    """A call's arguments, for the APIs that take nothing but an object."""
    value = parsed(arguments or "{}")
    return value if isinstance(value, dict) else {"input": value}


def string_at(holder: Json, key: str, default: str | None = None) -> str:
    value = holder.get(key)
    if isinstance(value, str):
        return value
    if value is None and default is not None:
        return default
    raise wrong(f'"{key}"', "a string", value)


def object_at(holder: Json, key: str) -> Json:
    value = holder.get(key)
    if isinstance(value, dict):
        return value
    raise wrong(f'"{key}"', "an object", value)


def objects_at(holder: Json, key: str) -> Sequence[Json]:
    """A list of objects, which may be absent."""
    values = holder.get(key)
    if values is None:
        return ()
    if not isinstance(values, list):
        raise wrong(f'"{key}"', "a list", values)
    for value in values:
        if not isinstance(value, dict):
            raise wrong(f'Each item of "{key}"', "an object", value)
    return values


def wrong(what: str, expected: str, value: Any) -> FormatError:
    found = "it is missing" if value is None else f"it is of type {type(value).__name__}"
    return FormatError(f"{what} must be {expected}, but {found}.")


def tokens_at(source: Any, *names: str) -> int:
    value = either(source, *names) or 0
    if not isinstance(value, int | float) or not 0 <= value < 2**63:
        raise CtxfoldError(f"The usage field {names[0]} must be a number of tokens, but it is {value!r}.")
    return int(value)

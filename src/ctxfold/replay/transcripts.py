"""Reading conversations from files. Every command that takes a transcript comes through `read`."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.messages import Json

_LIST_FIELDS = ("messages", "input", "contents")


class Transcript(NamedTuple):
    name: str
    body: Json  # a request body
    warnings: tuple[str, ...] = ()
    is_list: bool = False  # the file held only the messages


def read(path: str | os.PathLike[str]) -> list[Transcript]:
    """The conversations in a file, or on standard input for "-"."""
    return parse(read_text(path), name_of(path))


def name_of(path: str | os.PathLike[str]) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        return (sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise CtxfoldError(f"Cannot read {name_of(path)}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise CtxfoldError(f"{name_of(path)} is not UTF-8 (see byte {error.start}). Save it as UTF-8.") from error


def parse(text: str, name: str) -> list[Transcript]:
    """A list of messages, or one or more request bodies, as JSON or as JSON Lines."""
    values = _values(text, name)
    items = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if not items:
        raise FormatError(f"{name} holds no messages.")
    if all(map(_is_body, items)):
        if len(items) == 1:
            return [Transcript(name, items[0])]
        return [Transcript(f"{name}:{number}", body) for number, body in enumerate(items, 1)]
    if not (isinstance(items[0], dict) and items[0].keys() & {"role", "type", "parts"}):
        raise FormatError(f"{name} holds neither a list of messages nor a request body.")
    return [Transcript(name, {_list_field(items): items}, is_list=True)]


def _values(text: str, name: str) -> list[Any]:
    decoder, values, position = json.JSONDecoder(), [], 0
    while True:
        while text[position : position + 1].isspace():
            position += 1
        if position == len(text):
            return values
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"{name} is not JSON or JSON Lines: {error}.") from error
        values.append(value)


def _is_body(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys() & {"role", "type"} and bool(value.keys() & _LIST_FIELDS)


def _list_field(messages: list[Any]) -> str:
    from ctxfold import formats

    return formats.detect({}, messages).list_field

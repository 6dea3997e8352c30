"""From a file to its JSON values."""

from __future__ import annotations

import codecs
import gzip
import json
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ctxfold.errors import CtxfoldError, FormatError

MAX_FILE_BYTES = 1_000_000_000
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}

_VISIBLE = re.compile(r"[^\s\ufeff]")  # files that were joined have a byte order mark each


class Records(NamedTuple):
    values: list[Any]  # the lines of JSON Lines, or the items of one JSON list
    warnings: tuple[str, ...] = ()
    is_array: bool = False


def name_of(path: str | os.PathLike[str]) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_text(path: str | os.PathLike[str]) -> str:
    """A file, or standard input for "-"."""
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with OPENERS.get(Path(path).suffix, open)(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise CtxfoldError(f"{name_of(path)} has more than {MAX_FILE_BYTES:,} bytes, which is the limit.")
        # A log that is still being written may end in the middle of a character.
        return codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise CtxfoldError(f"Cannot read {name_of(path)}: {getattr(error, 'strerror', None) or error}.") from error
    except UnicodeDecodeError as error:
        raise CtxfoldError(f"{name_of(path)} is not UTF-8 (see byte {error.start}). Save it as UTF-8.") from error


def read_records(path: str | os.PathLike[str]) -> Records:
    return records_in(read_text(path), name_of(path))


def records_in(text: str, name: str) -> Records:
    """JSON or JSON Lines. A half-written last line is left out, with a warning."""
    decoder, values, position = json.JSONDecoder(), list[Any](), 0
    while found := _VISIBLE.search(text, position):
        start = found.start()
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if values and "\n" in text[position:start] and "\n" not in text[start:].rstrip():
                line = text.count("\n", 0, start) + 1
                return Records(values, (f"Line {line} of {name} is half-written, and was left out.",))
            cause = f"line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at').lower()}"
            raise FormatError(f"{name} is not JSON or JSON Lines ({cause}).") from None
        except (ValueError, RecursionError):
            raise FormatError(f"{name} has JSON that is nested too deeply, or a number that is too long.") from None
        values.append(value)
    return Records(values[0], is_array=True) if len(values) == 1 and isinstance(values[0], list) else Records(values)

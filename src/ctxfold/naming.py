"""Names for the user's functions that are the same in every process, since they key stored views."""

from __future__ import annotations

import zlib
from typing import Any

_PLAIN = str | int | float | None


def name_of(function: Any) -> str:
    """It holds no memory address. Lambdas share a name, so they are told apart by their code."""
    if isinstance(given := getattr(function, "ctxfold_name", None), str):
        return given
    function = getattr(function, "func", function)  # a partial is named for its function
    named = function if hasattr(function, "__qualname__") else type(function)
    if "<" not in named.__qualname__ or not (code := getattr(named, "__code__", None)):
        return str(named.__qualname__)
    constants = [value for value in code.co_consts if isinstance(value, _PLAIN)]
    return f"{named.__qualname__}:{zlib.crc32(ascii((code.co_code, code.co_names, constants)).encode()):x}"


def label_of(strategy: Any) -> str:
    """Its `repr`, which shows its settings, unless that holds a memory address."""
    return name_of(strategy) if " at 0x" in repr(strategy) else repr(strategy)

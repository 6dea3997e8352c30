"""What an agent takes from an output is mostly ids, paths and symbols, so lines rich in them are worth keeping."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ctxfold.text.names import scanner

SAMPLED = 1_000  # lines that are looked at

_NAME = scanner("./@#-", 5)
_PLAIN = re.compile(r"[A-Z]?[a-z]*\.*|[A-Z]+|[-.#_]+")


def naming_most(lines: Sequence[str]) -> Iterator[int]:
    """The lines with the most identifiers for their length, counting each only where it is first seen."""
    seen: set[str] = set()
    density = {}
    for number in range(0, len(lines), len(lines) // SAMPLED + 1):
        if names := {name for name in _NAME.findall(lines[number]) if not _PLAIN.fullmatch(name)} - seen:
            seen |= names
            density[number] = len(names) / (len(lines[number]) + 20)
    yield from sorted(density, key=density.__getitem__, reverse=True)

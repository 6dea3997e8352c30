"""What an agent takes from an output is mostly ids, paths and symbols, so lines rich in them are worth keeping."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ctxfold.text.names import names_in

SAMPLED = 1_000  # lines that are looked at


def naming_most(lines: Sequence[str]) -> Iterator[int]:
    """The lines with the most identifiers for their length, counting each only where it is first seen."""
    seen: set[str] = set()
    density = {}
    for number in range(0, len(lines), len(lines) // SAMPLED + 1):
        if names := names_in(lines[number]) - seen:
            seen |= names
            density[number] = len(names) / (len(lines[number]) + 20)
    yield from sorted(density, key=density.__getitem__, reverse=True)

"""Sharing a limited size."""

from __future__ import annotations

from collections.abc import Sequence


def fair_cap(sizes: Sequence[int], total: int) -> int | None:
    """The highest cap on each size that keeps their sum within `total`, or None if they fit as they are."""
    for taken, size in enumerate(sorted(sizes)):
        if size > (even := total // (len(sizes) - taken)):
            return max(even, 0)
        total -= size
    return None

"""Ids, paths and symbols: what has to be repeated exactly, and cannot be guessed."""

from __future__ import annotations

import re

from ctxfold.erasable import erasable_cache
from ctxfold.text.patterns import lazy


def scanner(joints: str, shortest: int = 1, *, prefix: str = "", thousands: bool = False) -> re.Pattern[str]:
    """Finds the runs of ASCII letters, digits and `joints`. Which of them count is the caller's to say."""
    lead, groups = f"[{re.escape(prefix)}]?" if prefix else "", r"(?:,\d{3}[\d.]*+)*" if thousands else ""
    return lazy(rf"{lead}[\w{re.escape(joints)}]{{{shortest},}}+{groups}", re.ASCII)


_PLAIN = lazy(r"[A-Z]?[a-z]*(?:-[a-z]+)*|[A-Z]+|[-./#_]+")
_SPACED = bytes(byte if re.match(rb"[\w./@#-]", bytes([byte])) else ord(" ") for byte in range(256))
_SHORTEST, _LONGEST = 5, 300


def names_in(text: str) -> set[str]:
    """The words that are unlike prose."""
    words = text.encode(errors="replace").translate(_SPACED).decode().split()  # quicker than a pattern
    return set(filter(None, map(_name, words)))


@erasable_cache(1 << 15)
def _name(word: str) -> str:
    name = word.strip(".-")
    return name if _SHORTEST <= len(word) <= _LONGEST and not _PLAIN.fullmatch(name) else ""

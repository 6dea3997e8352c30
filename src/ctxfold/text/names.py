"""Ids, paths and symbols: what has to be repeated exactly, and cannot be guessed."""

from __future__ import annotations

import re

from ctxfold.text.patterns import lazy


def scanner(joints: str, shortest: int = 1, *, prefix: str = "", thousands: bool = False) -> re.Pattern[str]:
    """Finds the runs of ASCII letters, digits and `joints`. Which of them count is the caller's to say."""
    lead, groups = f"[{re.escape(prefix)}]?" if prefix else "", r"(?:,\d{3}[\d.]*+)*" if thousands else ""
    return lazy(rf"{lead}[\w{re.escape(joints)}]{{{shortest},}}+{groups}", re.ASCII)


_NAME = scanner("./@#-", 5)
_PLAIN = lazy(r"[A-Z]?[a-z]*(?:-[a-z]+)*|[A-Z]+|[-./#_]+")


def names_in(text: str) -> set[str]:
    """The words that are unlike prose."""
    return {name for run in set(_NAME.findall(text)) if not _PLAIN.fullmatch(name := run.strip(".-"))}

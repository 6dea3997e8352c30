"""Holding the numbers, paths and ids in a reply to the source that it was written from."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ctxfold.text.names import scanner
from ctxfold.text.patterns import lazy

UNVERIFIED = "[unverified]"

_WORD = scanner("./\\@-", prefix="#")
_THOUSANDS = lazy(r"(?<=\d),(?=\d{3}(?!\d))")
_EXACT = lazy(r"\d|_|@|[a-z]\w\.[a-z]|^\.*/.|/.*/|\\", re.IGNORECASE)
_FILE = lazy(r"[/\\@]|\.[a-z]{1,4}$")
_AMOUNT = lazy(r"(\d+(?:\.\d+)?)[a-zA-Z]{0,3}")


class Evidence:
    def __init__(self, source: str) -> None:
        self._source = f"{source}\n{_THOUSANDS.sub('', source)}".lower()

    def lacking(self, text: str) -> list[str]:
        return [value for value in dict.fromkeys(values(text)) if not _is_backed(value.lower(), self._source)]

    def sound_part(self, line: str) -> str:
        """A number may be an honest sum, so it alone gives way. An unknown name casts doubt on its whole line."""
        if not (lacking := self.lacking(line)):
            return line
        if not all(map(_AMOUNT.fullmatch, lacking)):
            return ""

        def marked(word: re.Match[str]) -> str:
            value = next(values(word[0]), "")
            return word[0].replace(value, UNVERIFIED) if value in lacking else word[0]

        return _WORD.sub(marked, _THOUSANDS.sub("", line))


def values(text: str) -> Iterator[str]:
    """The numbers, paths and ids in a text."""
    for word in _WORD.findall(_THOUSANDS.sub("", text)):
        if _EXACT.search(word := word.rstrip(".-/\\").lstrip("-")[:200]) and word.strip("_./\\@"):
            yield word


def _is_backed(value: str, source: str) -> bool:
    if _occurs(value, source):
        return True
    if amount := _AMOUNT.fullmatch(value):  # 250ms for "250 ms", and 12.50 for 12.5
        number = amount[1].rstrip("0").rstrip(".") if "." in amount[1] else amount[1]
        return _occurs(amount[1], source) or _occurs(number, source)
    if re.fullmatch(r"#\d+-\d+", value):
        return all(_occurs(f"#{ref}", source) for ref in value[1:].split("-"))
    if "/" in value and "." not in value and _is_shorthand(value.split("/"), source):
        return True
    # A model may join what stands apart in the source: lines 10-20, a 3-day trip, Index.clone.
    joint = r"[-/]" if re.fullmatch(r"[\d./-]+|\d+-[a-z-]+", value) else None if _FILE.search(value) else r"\."
    pieces = re.split(joint, value) if joint else [value]
    return len(pieces) > 1 and all((piece.isalpha() and joint != r"\.") or _occurs(piece, source) for piece in pieces)


def _is_shorthand(names: list[str], source: str) -> bool:
    """Names that share an end, which is written once: unique/index_together, or max_width/height."""
    head, tail = "".join(names[0].rpartition("_")[:2]), "".join(names[-1].partition("_")[1:])
    spellings = ((name, head + name, name + tail) for name in names)
    return all(any("_" in full and _occurs(full, source) for full in each) for each in spellings)


def _occurs(value: str, source: str) -> bool:
    """Whether the source holds the whole value: A12 is not in A123, nor 5 in 3.5."""
    literal = re.escape(value)
    # With the literal first, the search skips ahead instead of testing the boundary at every character.
    before = rf"(?<![0-9]{literal})(?<![0-9]\.{literal})" if value[:1].isdigit() else rf"(?<![a-z0-9_]{literal})"
    after = r"(?![0-9]|\.0*[1-9])" if _AMOUNT.fullmatch(value) else r"(?![a-z0-9_])"
    return bool(re.search(f"{literal}{before if value[:1].isalnum() else ''}{after}", source))

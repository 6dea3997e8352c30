"""Text as the lines that a log may quote, and the names in them."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from itertools import chain

from ctxfold.text.sentences import cut_passages, sentences

# Where a line came from. All but the last two are also its mark in the log.
SAID, SENT, REPLACED, RESULT, CALL, QUOTE = "~", "+", "-", ">", "call", "quote"

LONGEST_LINE = 260
SHORTEST_NAME, LONG_NAME = 5, 48
_SHORT_PROSE = 60
_COLOUR = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]")
_ESCAPED_BREAK = re.compile(r"\\{1,8}n(?: {0,16}\\{1,4}(?= ))?")
_TOKEN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_./@-]{3,}[A-Za-z0-9_]")
_JOINT = re.compile(r"[./]")
# What grep, cat -n or a diff puts before a line of a file.
_GUTTER = re.compile(
    r"(?:[\w./-]{1,120}\.\w{1,5}[:-](?:\d+[:-]|(?=\s))|\d{1,6}(?:[\t→|]|[:-](?!\d))|[+-](?=\s|[A-Za-z]))\s*"
)


@dataclass(slots=True, eq=False)
class Line:
    kind: str
    text: str  # as the log shows it
    fact: str  # what it says, the same wherever it turns up
    names: tuple[str, ...] = ()
    size: int = 0  # of the fact in bytes, which is a fair measure of how much it says in any script
    lead: Line | None = None  # must come before it to make sense of it, like a table's header
    tokens: int = 0  # counted when first needed
    words: frozenset[str] = frozenset()  # likewise


def ends(text: str, limit: int) -> str:
    """The text, or else its opening and closing lines, `limit` characters in all."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit * 2 // 3], text[len(text) - limit // 3 :]
    return "\n".join([head.rpartition("\n")[0] or f"{head}…", tail.partition("\n")[2] or f"…{tail}"])


def split(text: str, is_prose: bool = False) -> list[str]:
    """Whole lines, trimmed. Prose, and any line too long to quote, comes as sentences."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    lines = list(filter(None, map(str.strip, text.splitlines())))
    limit = LONGEST_LINE
    if is_prose:
        limit = _SHORT_PROSE if text.isascii() else _SHORT_PROSE // 3  # Chinese says more in a character
    if max(map(len, lines), default=0) <= limit:
        return lines
    return [piece for line in lines for piece in (_pieces(line) if len(line) > limit else (line,))]


def _pieces(line: str) -> list[str]:
    if len(line) > LONGEST_LINE and line.count("\\n") > 1:
        return split(_ESCAPED_BREAK.sub("\n", line))
    cut = (cut_passages(sentence, LONGEST_LINE) for sentence in sentences(line))
    return list(filter(None, map(str.strip, chain.from_iterable(cut))))


def line_of(kind: str, text: str) -> Line:
    fact = text
    if kind == RESULT and (gutter := _GUTTER.match(text)):
        fact = text[gutter.end() :]
        text = f"{gutter[0].rstrip()} {fact}" if gutter[0][-1].isspace() else text
    return Line(kind, text, fact, names_in(text), len(fact.encode(errors="replace")))


def names_in(text: str) -> tuple[str, ...]:
    """Paths, identifiers, codes and numbers: what has to be repeated exactly, and cannot be guessed."""
    names: tuple[str, ...] = sum(map(_names_of, _TOKEN.findall(text)), ())
    return tuple(dict.fromkeys(names)) if len(names) > 1 else names


@functools.lru_cache(maxsize=1 << 14)
def _names_of(token: str) -> tuple[str, ...]:
    if _is_word(token):
        return ()
    parts = _JOINT.split(token)
    if len(parts) == 1:
        return (token,)
    # The middle of a long link is noise.
    return (token, *(part for part in (parts if len(token) < LONG_NAME else parts[-1:]) if not _is_word(part)))


def _is_word(token: str) -> bool:
    letters = token.replace("-", "")
    return len(token) < SHORTEST_NAME or (letters.isalpha() and letters[1:].islower())

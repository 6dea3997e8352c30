"""Cutting text into sentences and passages. The pieces of a cut, joined, are the text again."""

from __future__ import annotations

import re

from ctxfold.text.patterns import lazy

_SENTENCE_END = lazy(
    r"""([.!?。！？\n](?:
        (?<=\n)
      | (?<=[。！？])[。！？”’」』）]*+
      | (?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)(?<!\b[a-z]\.[a-z]\.)["'”’)\]]{0,3}+(?=\s++[^a-z])
    )(?:\s*\n|(?<!\n)\s*+|))""",
    re.VERBOSE,
)
_BREAKS = ("\n", "。", "},", ". ", "；", "; ", "，", ", ", " ", ",")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = lazy(
    rf"\d{{4}}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]\d{{4}}|\d ?月 ?\d|\b{_MONTH}\.? \d|\d(?:st|nd|rd|th)? {_MONTH}\b"
)
# A turn may open with a stamp in brackets, or with a line of its own that is set out as a heading.
_HEADING = lazy(
    r"[\[(【][^\])】\n]{4,80}[\])】]\s?"
    r"|(?:#+ |---|===|(?:date|time|today|日期|时间) ?[:：]|today is |\d{4}[-/年]).{4,60}(?:\n|$)",
    re.IGNORECASE,
)


def date_line(speech: str) -> str:
    """The heading that dates a turn and those after it, with its line break; "" if the turn opens with none."""
    return heading[0] if (heading := _HEADING.match(speech)) and _DATE.search(heading[0]) else ""


def sentences(text: str) -> list[str]:
    """The sentences of `text`, trimmed. A line's end is also a sentence's end."""
    return [sentence for piece in cut_sentences(text) if (sentence := piece.strip())]


def cut_sentences(text: str) -> list[str]:
    parts = _SENTENCE_END.split(text)
    pieces = [words + end for words, end in zip(parts[::2], parts[1::2], strict=False)]
    return [*pieces, parts[-1]] if parts[-1] else pieces


def cut_passages(text: str, size: int) -> list[str]:
    """Pieces of at most `size` characters, each ending at the strongest break in its second half."""
    pieces, start = [], 0
    while len(text) - start > size:
        end = start + size
        for mark in _BREAKS:
            if (found := text.rfind(mark, start + size // 2, end)) >= 0:
                end = found + len(mark)
                break
        pieces.append(text[start:end])
        start = end
    return [*pieces, text[start:]]

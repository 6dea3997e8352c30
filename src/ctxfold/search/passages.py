"""Cutting text into sentences and passages. The pieces of a cut, joined, are the text again."""

from __future__ import annotations

import re

_SENTENCE_END = re.compile(
    r"""([.!?。！？\n](?:
        (?<=\n)
      | (?<=[。！？])[。！？”’」』）]*+
      | (?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)(?<!\b[a-z]\.[a-z]\.)["'”’)\]]{0,3}+(?=\s++[^a-z])
    )(?:\s*\n|(?<!\n)\s*+|))""",
    re.VERBOSE,
)
_BREAKS = ("\n", "。", ". ", "；", "; ", "，", ", ", " ", ",")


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

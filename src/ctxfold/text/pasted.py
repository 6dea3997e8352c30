"""What a person has pasted or quoted, as opposed to written."""

from __future__ import annotations

import re

from ctxfold.text.patterns import lazy

Span = tuple[int, int]

_TAG = lazy(r"<(/?)(?!(?:user_\w+|task|instructions|rules)\b)([A-Za-z][\w-]{1,40})(?: [^<>\n]{0,300})?>")
_QUOTES = lazy('```|"""|\'{3}')


def pasted_spans(text: str) -> list[Span]:
    """The outermost stretches that stand between a pair of tags, fences or triple quotes."""
    spans, opened = tagged_spans(text, _TAG), None
    for edge in _QUOTES.finditer(text):
        if not opened:
            opened = edge
        elif opened[0] == edge[0]:
            spans.append((opened.start(), edge.end()))
            opened = None
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def tagged_spans(text: str, tags: re.Pattern[str]) -> list[Span]:
    """The blocks between such tags. The pattern's groups are a closing slash, and the name."""
    blocks: list[Span] = []
    opened: dict[str, int] = {}
    for tag in tags.finditer(text) if "<" in text else ():
        closes, name = tag.groups()
        if not closes:
            inside_none = not blocks or blocks[-1][1] <= tag.start()
            if inside_none and (name not in opened or (blocks and opened[name] < blocks[-1][1])):
                opened[name] = tag.start()
        elif name in opened:
            # A second closing tag extends the block, since a quoted file may hold the first.
            while blocks and blocks[-1][1] > opened[name]:
                opened[name] = min(opened[name], blocks.pop()[0])
            blocks.append((opened[name], tag.end()))
    return blocks


def outside(text: str, spans: list[Span]) -> list[str]:
    """The pieces around these spans, of which there is one more than there are spans."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

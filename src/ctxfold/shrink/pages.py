"""HTML: the main text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate, chain

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ctxfold.shrink.excerpts import GOOD_MATCH, excerpt, ranked
from ctxfold.shrink.job import Job
from ctxfold.shrink.picking import blend, singly
from ctxfold.shrink.prose import cut_prose, sentence_scores

MAX_DEPTH = 1_000  # parsing takes time by the square of the depth, so deeper markup is shrunk as text
LINE_COST = 25  # a line with fewer characters than this is more likely a label than part of the main text
MIN_TEXT = 200  # characters; with less, it is the markup that matters

_OPENING = re.compile(
    r"[\s\ufeff]*+(?:<\?xml[^>]*+>\s*+)?(?:<!--.{0,2000}?-->\s*+){0,9}"
    r"<(?:!doctype html|html|head|body|meta|title|div|main|article|section|p|h1|table|ul)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_NESTING = re.compile(
    r"<(/?)(?!(?:area|br|col|d[dt]|hr|img|input|li|link|meta|option|p|path|source|t[dhr]|wbr)\b)[a-z]", re.IGNORECASE
)
_UNSEEN = ["script", "style", "noscript", "template", "svg", "iframe", "select", "button", "textarea"]
_AROUND = "nav, aside, footer, figcaption, dialog, [hidden], [role=navigation], " + ", ".join(
    f"[{attribute}*={word} i]"
    for attribute in ("class", "id")
    for word in ("comment", "sidebar", "footer", "related", "cookie", "newsletter", "promo")
)
_BLOCKS = "p, div, br, li, tr, dt, dd, pre, blockquote, section, article, main, header, table, h1, h2, h3, h4, h5, h6"
# Stand-ins for structure while the text is taken out. Unicode keeps these characters for such use.
_BREAK, _LINK, _END_LINK, _SPACE = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_LINKED = re.compile(f"{_LINK}[^{_END_LINK}]*|^[^{_LINK}]*{_END_LINK}")


def shrink_page(text: str, job: Job) -> str | None:
    if not _OPENING.match(text) or _depth(text) > MAX_DEPTH:
        return None
    page = LexborHTMLParser(text.encode(errors="replace").decode())
    title = page.css_first("head > title")
    page.strip_tags(_UNSEEN)
    if page.body is None:
        return None
    lines = _lines(page.body)
    if sum(len(line) for line, _ in lines) < MIN_TEXT:
        return None
    main = _best_stretch([worth for _, worth in lines])
    heading = f"{' '.join(title.text().split())}\n" if title else ""
    sections = (lines[: main.start], lines[main], lines[main.stop :])
    top, before, inside, after = (
        cut_prose(part, job) for part in (heading, *("".join(line for line, _ in part) for part in sections))
    )
    pieces = [*top, *before, *inside, *after]
    start = len(top) + len(before)
    reading = singly(chain(range(len(top)), range(start, start + len(inside))))
    matches = singly(ranked(sentence_scores(pieces, job), GOOD_MATCH))
    return excerpt(pieces, blend(pieces, (0.8, matches), (0.2, reading)), job, mark=None)


def _depth(text: str) -> int:
    if text.count("<") <= 10 * MAX_DEPTH:
        return 0
    return max(accumulate(-1 if slash else 1 for slash in _NESTING.findall(text)), default=0)


def _lines(body: LexborNode) -> list[tuple[str, int]]:
    """Each block's text, and how much it speaks for being main text: words do, links and labels do not."""
    length = len(body.text())
    for node in body.css(_AROUND):
        if len(node.text()) < length / 2:  # a wrapper of the whole page may have any class
            node.insert_before(f"{_BREAK}{_LINK}")
            node.insert_after(f"{_END_LINK}{_BREAK}")
    for node in body.css("pre"):
        node.replace_with(_BREAK + node.text().replace("\n", _BREAK).replace(" ", _SPACE) + _BREAK)
    for selector, opening, closing in ((_BLOCKS, _BREAK, _BREAK), ("a[href]", _LINK, _END_LINK), ("td, th", "", " | ")):
        for node in body.css(selector):
            node.insert_before(opening)
            node.insert_after(closing)
    lines, depth = [], 0
    for block in " ".join(body.text().split()).split(_BREAK):
        plain = 0
        words = []
        for part in re.split(f"([{_LINK}{_END_LINK}])", block):
            if part in (_LINK, _END_LINK):
                depth += 1 if part == _LINK else -1
            else:
                words.append(part)
                plain += 0 if depth > 0 else len(part.encode())
        if line := "".join(words).strip(" |").replace(_SPACE, " "):
            lines.append((f"{line}\n", plain - LINE_COST - min(len(line.encode()) - plain, plain + 50) // 2))
    return lines


def _best_stretch(worths: Sequence[int]) -> slice:
    """The run of lines with the highest total; all of them, if the page has no running text to speak of."""
    best, stretch, total, start = MIN_TEXT, slice(0, len(worths)), 0, 0
    for number, worth in enumerate(worths):
        if total <= 0:
            total, start = 0, number
        total += worth
        if total > best:
            best, stretch = total, slice(start, number + 1)
    return stretch

"""HTML: the main text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ctxfold.shrink.excerpts import GOOD_MATCH, excerpt, ranked
from ctxfold.shrink.job import Job
from ctxfold.shrink.picking import blend, singly
from ctxfold.shrink.prose import cut_prose, sentence_scores

MAX_DEPTH = 1_000  # parsing takes time by the square of the depth, so deeper markup is shrunk as text
LINE_COST = 25  # a line with fewer characters than this is more likely a label than part of the main text
MIN_TEXT = 200  # characters; with less, it is the markup that matters

_OPENING = re.compile(
    r"[\s\ufeff]*+(?:<\?xml[^>]*+>\s*+)?(?:<!--.*?-->\s*+)*+"
    r"<(?:!doctype html|html|head|body|meta|title|div|main|article|section|p|h1|table|ul)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_SELF_CLOSING = re.compile(
    "area|br|col|d[dt]|hr|img|input|li|link|meta|option|p|source|t[dhr]|wbr|circle|line|path|polygon|rect|stop|use",
    re.IGNORECASE,
)
_UNSEEN = ["script", "style", "noscript", "template", "svg", "iframe", "select", "button", "textarea"]
_AROUND = "nav, aside, footer, figcaption, dialog, [hidden], [role=navigation], " + ", ".join(
    f"[{attribute}*={word} i]"
    for attribute in ("class", "id")
    for word in ("comment", "sidebar", "footer", "related", "cookie", "newsletter", "promo")
)
_BLOCKS = "p, div, br, li, tr, dt, dd, pre, blockquote, section, article, main, header, table, h1, h2, h3, h4, h5, h6"
# Stand-ins for structure while the text is taken out. Unicode keeps these characters for such use.
_BREAK, _SPACE, _LINK, _END_LINK, _ASIDE, _END_ASIDE = map(chr, range(0xFDD0, 0xFDD6))
_STAND_INS = (
    (_AROUND, _BREAK + _ASIDE + _BREAK, _BREAK + _END_ASIDE + _BREAK),
    (_BLOCKS, _BREAK, _BREAK),
    ("a[href]", _LINK, _END_LINK),
    ("td, th", "", " | "),
)


class _Line(NamedTuple):
    text: str
    worth: int  # how much it speaks for being main text: words do, links and labels do not
    is_aside: bool


def shrink_page(text: str, job: Job) -> str | None:
    if not _OPENING.match(text) or _is_too_deep(text):
        return None
    page = LexborHTMLParser(text.encode(errors="replace").decode())
    title = page.css_first("head > title")
    page.strip_tags(_UNSEEN)
    lines = list(_lines(page.body)) if page.body else []
    if sum(len(line.text) for line in lines) < MIN_TEXT:
        return None
    main = _main_text(lines)
    sections = ("".join(line.text for line in part) for part in (lines[: main.start], lines[main], lines[main.stop :]))
    before, inside, after = (cut_prose(section, job) for section in sections)
    top = cut_prose(" ".join(title.text().split()) + "\n", job) if title else []
    pieces, start = [*top, *before, *inside, *after], len(top) + len(before)
    reading = singly(chain(range(len(top)), range(start, start + len(inside))))
    matches = singly(ranked(sentence_scores(pieces, job), GOOD_MATCH))
    return excerpt(pieces, blend(pieces, (0.8, matches), (0.2, reading)), job, mark=None)


def _is_too_deep(text: str) -> bool:
    if text.count("<") <= 5 * MAX_DEPTH:
        return False
    tags = _TAG.findall(text)
    unclosed = {name: 0 for _, name in set(tags) if not _SELF_CLOSING.fullmatch(name)}
    depth = 0
    for slash, name in tags:
        if name in unclosed and (unclosed[name] or not slash):
            step = -1 if slash else 1
            unclosed[name] += step
            if (depth := depth + step) > MAX_DEPTH:
                return True
    return False


def _lines(body: LexborNode) -> Iterator[_Line]:
    asides, in_link = 0, False
    for block in filter(str.strip, _flattened(body).split(_BREAK)):
        if block in (_ASIDE, _END_ASIDE):
            asides += 1 if block == _ASIDE else -1
            continue
        runs = (_LINK * in_link + block).split(_END_LINK)
        in_link = _LINK in runs[-1]
        if text := "".join(runs).replace(_LINK, "").strip(" |").replace(_SPACE, " "):
            plain = sum(len(run.partition(_LINK)[0].encode()) for run in runs)
            linked = len(text.encode()) - plain
            yield _Line(f"{text}\n", plain - LINE_COST - min(linked, plain + 50) // 2, asides > 0)


def _flattened(body: LexborNode) -> str:
    for node in reversed(body.css("pre")):
        node.replace_with(_BREAK + node.text().replace("\n", _BREAK).replace(" ", _SPACE) + _BREAK)
    for selector, opening, closing in _STAND_INS:
        for node in body.css(selector):
            if node.tag != "body":
                node.insert_before(opening)
                node.insert_after(closing)
    return " ".join(body.text().split())


def _main_text(lines: Sequence[_Line]) -> slice:
    strict, inner = _best_stretch(min(line.worth, -LINE_COST) if line.is_aside else line.worth for line in lines)
    loose, outer = _best_stretch(line.worth for line in lines)
    if loose < MIN_TEXT:
        return slice(0, len(lines))  # a page of links or of figures
    # A class can mislead: the article itself may be inside "layout-with-sidebar".
    return inner if strict * 4 > loose else outer


def _best_stretch(worths: Iterable[int]) -> tuple[int, slice]:
    """The run with the highest total, and that total."""
    best, total, start = (0, slice(0, 0)), 0, 0
    for number, worth in enumerate(worths):
        if total <= 0:
            total, start = 0, number
        total += worth
        if total > best[0]:
            best = total, slice(start, number + 1)
    return best

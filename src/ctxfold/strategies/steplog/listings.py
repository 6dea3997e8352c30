"""The text of a file within a result: parted from other output, and without its line numbers."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import count, groupby
from operator import itemgetter, sub
from typing import Literal

from ctxfold.text.patterns import lazy

Listed = Literal["code", "prose", "json", "hits", "paths"]
FILE_TEXT = frozenset({"code", "prose"})

_NUMBERED = lazy(r"(?m)^ {0,8}L?(\d{1,7})(?:→|\t|\| ?|: ?)(.*)")
_ELISION = lazy(
    r"(?i)\W{0,4}[\[<(.…].{0,200}(?:truncated|elided|omitted|output cut|more lines|showing lines|end of file)"
    r"|</?(?:output_\w+|warning|file|content)>|\d+ characters elided"
)
_CODE = lazy(
    r"""\s*(?:(?:import|from|package|use|using|class|def|async|func|fn|pub|export|const|let|var|type|return|if|for)\b(?![-.])"""
    r"""|[@}\])]|//|/\*|\*[ /]|#[ !\[a-z]|\"\"\"|[\w.\[\]]+(?:: [\w.\[\], |]+)? [-+:]?= )|\s{2,}\S|\t|.*[;{(,]$"""
)
_SEARCH_HIT = lazy(r"(?:[\w./-]+[:-])?\d+[:-]")
# The first line of what a test run or a diff prints.
_REPORT = lazy(
    r"TAP version \d|[#ℹ] (?:Subtest: |\w+ [\d.]+$)|Traceback \(|={5,} \w.* ={5}|=== RUN |running \d+ tests?$"
    r"|diff --git |--- \S|@@ -\d"
)
_FIELD = lazy(r'\s*"[^"]*": ')
_BRACKET = lazy(r"\s*[{}\[\]],?$")
# As `ls`, `find` and `wc` print it.
_PATH = lazy(r"(?: *\d+ )?(?!\w+://)(?=[^\s:=]*+:?$)[^\s:=]*(?:\.[A-Za-z]\w{0,4}|/[^\s:=]*:?)$")
_PROSE = lazy(r"#{1,6} |\||.*[。！？]|.{30,}[a-z][.:](?: [A-Z]|$)")
_FORMS = {"code": _CODE, "prose": _PROSE, "json": _FIELD, "hits": _SEARCH_HIT, "paths": _PATH}
_LEAST_CODE = 3  # lines
_LONGEST_BREAK = 2


def passages_in(text: str, start: int | None, must_be_numbered: bool = False) -> Iterator[tuple[int | None, list[str]]]:
    """Each unbroken run of a file's lines, with the number of its first if that is known."""
    head = text.split("\n", 12)[:12]
    numbers = [int(found[1]) for line in head if (found := _NUMBERED.match(line))]
    if numbers and (numbers[1:2] == [numbers[0] + 1] or (len(head) == 1 and numbers == [start])):
        spelled, lines = zip(*_NUMBERED.findall(text), strict=True)
        first = 0
        for _, run in groupby(map(sub, map(int, spelled), count())):
            end = first + len(list(run))
            yield int(spelled[first]), list(lines[first:end])
            first = end
    elif not must_be_numbered:
        body = text.partition("</warning>")[2] if text.startswith("<warning>") else text
        for is_elision, run_ in groupby(body.split("\n"), lambda line: bool(_ELISION.match(line))):
            if not is_elision and any(kept := list(run_)):
                yield start, kept
                start = None


def parted(text: str) -> tuple[str, str]:
    """The source in the output of a compound command, and all that the other commands printed around it."""
    lines = text.split("\n")
    is_other = [bool(_SEARCH_HIT.match(line) or _REPORT.match(line)) for line in lines]
    is_code = [bool(_CODE.match(line)) and not other for line, other in zip(lines, is_other, strict=True)]
    windows = (is_code[at : at + 8] for at in range(len(lines)))
    inside = [at for at, window in enumerate(windows) if window[0] and sum(window) >= _LEAST_CODE]
    if not inside:
        return "", text
    first = inside[0]
    end = next((at for at in range(first, len(lines)) if is_other[at]), len(lines))
    last = max(at for at in range(first, min(inside[-1] + 8, end)) if is_code[at])
    return "\n".join(lines[first : last + 1]), with_gaps(["\n".join(lines[:first]), "\n".join(lines[last + 1 :])])


def with_gaps(texts: list[str]) -> str:
    """What is left of an output, with a mark where a file's text was taken out."""
    return "\n[…]\n".join(filter(None, (each.strip("\n") for each in texts)))


def listed_runs(text: str, kinds: Collection[Listed]) -> Iterator[tuple[bool, str]]:
    """The output of a compound command in runs, each with whether it is a listing of one of those kinds."""
    lines, is_fenced = text.splitlines(keepends=True), False
    forms = [_FORMS[kind] for kind in kinds]
    is_listed = [False] * len(lines)
    last, others = None, 0  # the last listed line, and the lines since
    for at, line in enumerate(lines):
        is_edge = line.startswith("```") and not FILE_TEXT.isdisjoint(kinds)
        is_fenced ^= is_edge
        if (
            _REPORT.match(line)
            or (_FIELD.match(line) and "json" not in kinds)
            or (last is None and _BRACKET.match(line))
        ):
            last = None
        elif is_fenced or is_edge or any(form.match(line) for form in forms):
            if last is not None and others <= _LONGEST_BREAK:
                is_listed[last : at + 1] = [True] * (at + 1 - last)
            last, others = at, 0
        else:
            others += not line.isspace()
    for is_listing, run in groupby(zip(is_listed, lines, strict=True), itemgetter(0)):
        yield is_listing, "".join(line for _, line in run)

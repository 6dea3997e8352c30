"""Bringing originals back, for the program and for the model."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ctxfold.entries import Entry
from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import parsed
from ctxfold.history import is_lost
from ctxfold.messages import Json, Part, Tool
from ctxfold.search import RECALL_TOOL, Hit
from ctxfold.search.sources import source_of
from ctxfold.tokens import Count

if TYPE_CHECKING:
    import regex

RECALL = Tool(
    RECALL_TOOL,
    "Read the original of an earlier step. Steps that were folded or shrunk are named by refs such as #12. "
    "Give `ref` to read one, `pattern` for matching lines, or `query` to search all steps.",
    {
        "type": "object",
        "properties": {
            "ref": {"type": "string", "description": "12, or a range such as 12-20."},
            "lines": {"type": "string", "description": "Only these lines of it, such as 40-80."},
            "pattern": {"type": "string", "description": "Only lines that match this regular expression."},
            "query": {"type": "string", "description": "Words to search for."},
            "offset": {"type": "integer", "description": "Where to go on, as a long answer says."},
        },
    },
)

SEARCH_HITS = 8
MOST_MATCHES = 2_000
MATCH_WIDTH = 200  # characters on each side, in a long line
PATTERN_SECONDS = 2.0
LONGEST_PATTERN = 1_000
MOST_UNROLLED = 200_000

_REF = re.compile(r"#?([a-z]?)(\d{1,9})(h\d{1,9})?(?:\.(\d{1,9}))?")
_REPEAT = re.compile(r"(\)?)(?:\+|\{(\d+))")
_COSTLY_SYNTAX = re.compile(r"(?<!\\)(?:\\\\)*\(\?(?![:=!<>]|P[<=]|[-ims]+[:)])")
_LINES = re.compile(r"(\d{1,9})(?:\s*[-:,–]\s*(\d{0,9}))?")


def locate(history: Sequence[Entry], ref: int | str) -> tuple[Entry, Part | None]:
    """The entry that a ref names, and the result in it if the ref has a suffix for one."""
    match = _REF.fullmatch(str(ref).strip())
    if not match:
        raise CtxfoldError(f"{str(ref)[:40]!r} is not a ref. Refs look like 12 or '#12'.")
    letter, number, hidden, part = match.groups("")
    wanted = f"{letter}{int(number)}{hidden}"
    entry = next((entry for entry in history if entry.ref == wanted), None)
    if not letter and is_lost([each for each in history if each.ref[0].isdigit()], int(number)):
        raise CtxfoldError(f"#{wanted} is gone: this conversation goes on from a view whose originals are not stored.")
    if entry is None:
        known = f"its refs run from #0 to #{history[-1].ref}" if history else "it is empty"
        raise CtxfoldError(f"There is no #{wanted} in this conversation: {known}.")
    results = entry.message.only("result")
    if part and not 1 <= int(part) <= len(results):
        raise CtxfoldError(f"#{wanted} has {len(results)} results, so there is no #{wanted}.{part}.")
    return entry, results[int(part) - 1] if part else None


def recall(history: Sequence[Entry], ref: int | str) -> str:
    entry, result = locate(history, ref)
    return text_of([result] if result else entry.message.parts)


def text_of(parts: Sequence[Part]) -> str:
    """Text and arguments exactly as they came. Reasoning is told only by a message that holds nothing else."""
    pieces = []
    for part in [part for part in parts if part.kind != "reasoning"] or parts:
        if part.kind == "call":
            pieces.append(f"{part.name}({part.text})")
        elif part.text:
            pieces.append(part.text)
        pieces += [f"[{media.kind}]" for media in part.media]
    return "\n".join(pieces)


class RecallTool(NamedTuple):
    history: Sequence[Entry]
    search: Callable[[str, int], list[Hit]]
    count: Count
    page_tokens: int

    def run(self, arguments: Any) -> str:
        """One page of the answer. A wrong call gets advice."""
        try:
            fields = _fields(arguments)
            offset = str(fields.get("offset", 0))
            if not re.fullmatch(r"\d{1,12}", offset):
                raise CtxfoldError("`offset` is the whole number that the last page gave.")
            return self._page(self._answer(fields) or "[It is empty.]", int(offset))
        except CtxfoldError as error:
            return self._page(str(error), 0)

    def _answer(self, fields: Json) -> str:
        ref, pattern, query = (str(fields.get(name, "")) for name in ("ref", "pattern", "query"))
        if pattern or (ref and query):
            texts = self._texts(ref) if ref else [(entry.ref, text_of(entry.message.parts)) for entry in self.history]
            compiled, advice = _compiled(pattern or "|".join(map(re.escape, query.split())))
            matches = islice(_matches(texts, compiled), MOST_MATCHES)
            return "\n".join(self._with_sources(matches)) or f"No line matches.{advice}"
        if query:
            hits = [f"{_heading(hit.ref, hit.source)}\n{hit.text}" for hit in self.search(query, SEARCH_HITS)]
            return "\n\n".join(hits) or "Nothing matches. Try other words."
        if not ref:
            raise CtxfoldError("Give `ref` (such as 12), `pattern` or `query`.")
        texts = self._texts(ref)
        text = texts[0][1] if len(texts) == 1 else "\n\n".join(f"#{name}\n{text}" for name, text in texts)
        return _lines(text, fields["lines"]) if "lines" in fields else text

    def _with_sources(self, matches: Iterable[tuple[str, int, str]]) -> Iterator[str]:
        positions, last = {entry.ref: entry.position for entry in self.history}, ""
        for ref, number, line in matches:
            source = source_of(self.history, positions[ref], line) if ref in positions else ""
            if source and last != (last := _heading(ref, source)):
                yield last
            yield f"#{ref} line {number}: {line}"

    def _texts(self, ref: str) -> list[tuple[str, str]]:
        first, _, last = ref.partition("-")
        if not last:
            return [(ref.strip("# "), recall(self.history, ref))]
        start, end = sorted(locate(self.history, each)[0].position for each in (first, last))
        return [(entry.ref, text_of(entry.message.parts)) for entry in self.history[start : end + 1]]

    def _page(self, text: str, offset: int) -> str:
        if offset >= len(text):
            return f"[The answer has only {len(text)} characters.]"
        size = min(len(text) - offset, 8 * self.page_tokens)
        while True:
            end = offset + size
            if end < len(text):
                end = text.rfind("\n", offset + size // 2, end) + 1 or end
            more = (
                f"\n[{len(text) - end} more characters: repeat the call with offset={end}]" if end < len(text) else ""
            )
            page = text[offset:end] + more
            if (tokens := self.count(page)) <= self.page_tokens or size == 1:
                return page
            size = max(int(size * 0.95 * self.page_tokens / tokens), 1)


def _heading(ref: int | str, source: str) -> str:
    return f"#{ref}, from {source}" if source else f"#{ref}"


def _fields(arguments: Any) -> Json:
    fields = parsed(arguments)
    if not isinstance(fields, dict):
        raise CtxfoldError('The arguments must be a JSON object, such as {"ref": "12"}.')
    return {name: value for name, value in fields.items() if value not in (None, "")}


def _lines(text: str, wanted: Any) -> str:
    match = _LINES.fullmatch(str(wanted).strip("[] "))
    if not match:
        raise CtxfoldError("`lines` is a number or a range, such as 40-80.")
    lines = text.split("\n")
    first, last = max(int(match[1]), 1), int(match[1] if match[2] is None else match[2] or len(lines))
    if first > min(last, len(lines)):
        raise CtxfoldError(f"Its lines run from 1 to {len(lines)}.")
    return "\n".join(lines[first - 1 : last])


def _compiled(pattern: str) -> tuple[regex.Pattern[str], str]:
    """The pattern, and what is wrong with it if it had to be taken as plain text."""
    import regex  # unlike `re`, it can give up on a pattern that backtracks without end

    if len(pattern) > LONGEST_PATTERN:
        raise CtxfoldError(f"A pattern may have {LONGEST_PATTERN:,} characters. Use a shorter one.")
    if _COSTLY_SYNTAX.search(pattern):
        raise CtxfoldError("A pattern may not use comments, recursion, or flags other than i, m and s.")
    if _unrolled_size(pattern) > MOST_UNROLLED:
        raise CtxfoldError("That pattern repeats too much. Use * in place of large or nested counts.")
    build = partial(regex.compile, flags=regex.IGNORECASE | regex.MULTILINE, cache_pattern=False)
    try:
        return build(pattern), ""
    except Exception as error:  # its parser raises many kinds
        advice = f" It is not a regular expression ({error}), so it was taken as plain text."
        return build(regex.escape(pattern)), advice


def _unrolled_size(pattern: str) -> int:
    """An upper bound. Compiling writes out each repeat, and has no time limit."""
    groups, longest = 1, 1
    for closes, least in _REPEAT.findall(pattern):
        copies = int(least or 1) + 1
        groups, longest = (groups * copies, longest) if closes else (groups, max(longest, copies))
    return len(pattern) * groups * longest


def _matches(texts: Sequence[tuple[str, str]], compiled: regex.Pattern[str]) -> Iterator[tuple[str, int, str]]:
    deadline = time.monotonic() + PATTERN_SECONDS
    for ref, text in texts:
        line, done = 1, 0
        while done < len(text):
            try:
                match = compiled.search(text, done, timeout=max(deadline - time.monotonic(), 0.001))
            except (TimeoutError, MemoryError):
                raise CtxfoldError("That pattern takes too long. Use a simpler one.") from None
            if not match:
                break
            line += text.count("\n", done, match.start())
            start = max(text.rfind("\n", done, match.start()) + 1, match.start() - MATCH_WIDTH, done)
            shown = text[start : match.start() + 2 * MATCH_WIDTH].partition("\n")[0]
            yield ref, line, shown
            done = start + len(shown) + 1
            line += text[done - 1 : done] == "\n"

"""Key facts: the ids, numbers, URLs and paths of a conversation, each with the line that gives it meaning."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctxfold.entries import Entry
from ctxfold.text.names import scanner
from ctxfold.text.patterns import lazy

MAX_FACTS = 300
_READ = 4000  # characters at each end of a long text
_LONGEST_LINE = 160
_LONGEST_VALUE = 300
_KEY = 12  # characters before a value that are likely to name it
_WEIGHT = {"user": 8, "assistant": 3, "tool": 1}  # of one mention: what people say and the agent uses matters most

_CANDIDATE = scanner("./:@#$€£¥~%+?&=-", thousands=True)
_KIND = lazy(
    r"(?P<url>[a-z]{2,12}://.{3,})"
    r"|(?P<number>[$€£¥+-]?\d[\d,.:/-]*(?:%|[a-zA-Z]{1,3}|T[\d:.]+Z?)?)"
    r"|(?P<id>[\w.+-]+@[\w-]+\.[\w.]+|#\w*\d{2}\w*|(?=[\w-]*\d)[\w-]{4,})"
    r"|(?P<path>[~.]{0,2}(?:/[\w.@-]+){2,}/?|[\w.~/-]*\w\.[a-z]{2,4}(?::\d+)?|[\w.-]+(?:/[\w.-]+){2,}/?)"
)
_FILE = lazy(r"/|\.(?:py|[jt]sx?|json|md|txt|toml|ya?ml|csv|pdf|html?|rs|go|java|cpp|sh|sql|log|docx?|xlsx?)\b")
# What belongs to the number before it: more groups of digits, as in a phone's, or a magnitude and a unit.
_REST = lazy(
    r"(?<=\d\d)(?: \d{3,4}){2,4}(?![\d.,])"
    r"| ?[十百千万亿]*(?:[美欧日港]?元|公里|公斤|千克|小时|分钟|[吨米人件台天个次倍岁])| ?[十百千万亿]+"
    r"| (?:thousand|[mb]illion|trillion|USD|EUR|GBP|CNY|RMB|[KMGT]i?B|ms|kg|km|(?:second|minute|hour|day)s?)\b"
)
_GAP = lazy(r"[,，;；。] ?(?!\d)| (?<!: )")
_WORD = lazy(r"[^\W\d_]{2}")


class Fact(NamedTuple):
    value: str
    kind: str  # "id", "number", "url" or "path"
    line: str  # verbatim; "…" marks where a long one was cut
    ref: int | str
    role: str  # "user" only for a person's own words; else "assistant" or "tool"
    position: int
    weight: int


def key_facts(entries: Iterable[Entry], known: Iterable[Fact] = ()) -> list[Fact]:
    """The weightiest facts of `entries` and of those already `known`, in the order of the conversation."""
    facts = {fact.value: fact for fact in known}
    for entry in entries:
        for fact in _facts_in(entry):
            facts[fact.value] = _merged(facts[fact.value], fact) if fact.value in facts else fact
        if len(facts) > 8 * MAX_FACTS:
            facts = {fact.value: fact for fact in by_weight(facts.values())[: 4 * MAX_FACTS]}
    return sorted(by_weight(facts.values())[:MAX_FACTS], key=lambda fact: fact.position)


def by_weight(facts: Iterable[Fact]) -> list[Fact]:
    """The weightiest first, and the newest among equals. A bare number counts for half."""
    return sorted(facts, key=lambda fact: (-fact.weight * (1 if fact.kind == "number" else 2), -fact.position))


def _merged(old: Fact, new: Fact) -> Fact:
    """The line that introduced a value explains it best, unless a person has explained it since."""
    best = new if new.role == "user" and old.role != "user" else old
    # Output that repeats a value, as a listing does, makes it no more important.
    return best._replace(weight=old.weight + (0 if new.role == "tool" else new.weight))


def _facts_in(entry: Entry) -> Iterable[Fact]:
    facts: dict[str, Fact] = {}
    for role, text in _voices(entry):
        if len(text) > 2 * _READ:
            text = f"{text[:_READ].rpartition(' ')[0]}\n{text[-_READ:].partition(' ')[2]}"
        for line in text.splitlines():
            for value, kind, excerpt in _values_in(line.strip()):
                facts.setdefault(
                    value, Fact(value, kind, excerpt, entry.public_ref, role, entry.position, _WEIGHT[role])
                )
    return facts.values()


def _voices(entry: Entry) -> Iterator[tuple[str, str]]:
    role = entry.message.role
    if entry.words:
        yield "user", entry.words
    for part in entry.message.parts if role != "system" else ():
        if part.kind in ("result", "server_result") or (part.kind == "text" and role == "user" and not entry.words):
            yield "tool", part.text
        elif part.kind == "call":
            yield "assistant", f"{part.name} {' '.join(part.readable[: 2 * _READ].splitlines())}"
        elif part.kind == "text" and role == "assistant":
            yield "assistant", part.text


def _values_in(line: str) -> Iterator[tuple[str, str, str]]:
    start = end = taken = 0
    for match in _CANDIDATE.finditer(line):
        if match[0].isalpha() or len(match[0]) > _LONGEST_VALUE or match.start() < taken:
            continue
        value = match[0].rstrip(".:?-=")
        value = value if "://" in value else value.rpartition("=")[2]
        kind = _kind_of(value)
        is_number = value[-1:].isdigit() and match[0].endswith(value) and (kind in ("number", "id") or value.isdigit())
        if is_number and (rest := _REST.match(line, match.end())):
            value, taken, kind = value + rest[0], rest.end(), "id" if rest[0][-1].isdigit() else kind or "number"
        if not kind:
            continue
        if match.end() > end:  # values that stand close together share an excerpt
            start, end = _around(line, match, end)
        excerpt = f"{'…' * (start > 0)}{line[start:end]}{'…' * (end < len(line))}"
        if (
            kind != "number"
            or taken > match.start()
            or (_WORD.search(excerpt) and not (match.start() == 0 and value.isdigit()))
        ):
            yield value, kind, excerpt


def _around(line: str, value: re.Match[str], shown: int) -> tuple[int, int]:
    """The bounds of an excerpt that starts after `shown` if it can, and cuts no value in two."""
    if len(line) <= _LONGEST_LINE:
        return 0, len(line)
    start = max(0, value.start() - _LONGEST_LINE // 2)
    if start < shown <= value.start() - _KEY:
        start = shown
    if start and (gap := _GAP.search(line, start - 1, value.start())):
        start = gap.end()
    end = max(start + _LONGEST_LINE, value.end())
    gap = _GAP.search(line, end, end + _LONGEST_LINE)
    return start, gap.start() if gap else min(end + _LONGEST_LINE, len(line))


def _kind_of(value: str) -> str:
    match = _KIND.fullmatch(value) if len(value) > 1 else None
    kind = (match.lastgroup or "") if match else ""
    if kind == "number" and value.isdigit() and len(value) > 5:
        return "id"
    return "" if kind == "path" and not _FILE.search(value) else kind

"""The summaries of one branch, as stored with a fold and as shown in a view.

There is one chapter for each subtask, or for each long stretch of one. When room is short, the older chapters
shrink to their key facts. Each names the refs that it tells of, where the step log and the originals take over.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ctxfold.entries import Entry
from ctxfold.summaries.summary import QUOTED, Summary, render
from ctxfold.tokens import Count

SHORTEST_CHAPTER = 25  # tokens, with its heading
KEY_FACTS = ("Decisions", "Key data")
# What gives way first, when even one chapter is too long. The goal is early because the task stays in the view.
EXPENDABLE = ("Refs", "Entities", "Goal", "Context", "Open questions", "Done", "Key data", "Decisions", "Pending")
STILL_OPEN = ("Goal", "Pending", "Open questions")  # what a full chapter hands on to the next of its subtask
QUOTES_HEADING = "The user's own words, oldest first:"


class Chapter(NamedTuple):
    subtask: str
    spans: list[list[int]]  # [start, stop] of the positions that it tells of
    summary: Summary
    updates: int = 0  # since it was last written from the originals

    @property
    def positions(self) -> list[int]:
        return [position for start, stop in self.spans for position in range(start, stop)]

    @property
    def last(self) -> int:
        return self.spans[-1][1] - 1

    def only(self, labels: Container[str]) -> Chapter:
        return self._replace(summary={label: items for label, items in self.summary.items() if label in labels})


class Digest(NamedTuple):
    chapters: tuple[Chapter, ...] = ()  # the latest last
    offered: int = 0  # how many folded messages there were when the work behind this digest began

    @classmethod
    def from_json(cls, memo: Any) -> Digest:
        if not memo:
            return cls()
        chapters = (Chapter(name, spans, dict(fields), updates) for name, spans, fields, updates in memo["chapters"])
        return cls(tuple(chapters), memo["offered"])

    def to_json(self) -> Any:
        # Fields are stored as pairs, because a store may sort an object's keys.
        chapters = [
            [name, spans, [[label, items] for label, items in summary.items()], updates]
            for name, spans, summary, updates in self.chapters
        ]
        return {"chapters": chapters, "offered": self.offered}

    @property
    def positions(self) -> set[int]:
        return {position for chapter in self.chapters for position in chapter.positions}


class Shown(NamedTuple):
    text: str = ""
    quotes: str = ""
    covers: str = ""


def spans_of(positions: Iterable[int]) -> list[list[int]]:
    spans: list[list[int]] = []
    for position in sorted(positions):
        if spans and spans[-1][1] == position:
            spans[-1][1] += 1
        else:
            spans.append([position, position + 1])
    return spans


def show(chapters: Sequence[Chapter], history: Sequence[Entry], known: str, room: int, count: Count) -> Shown:
    """The most detail that fits in `room`. Quotations that are already in `known` are not repeated."""
    quotes = _quotes(chapters, known, room // 4, count)
    room -= count(quotes) if quotes else 0
    for level in _levels(_current(chapters[-(room // SHORTEST_CHAPTER + 1) :])):
        told = [(chapter, body) for chapter in level if (body := render(_told(chapter.summary)))]
        text = "\n".join(f"{_heading(chapter, history)}\n{body}" for chapter, body in told)
        if text and count(text) <= room:
            return Shown(text, quotes, _refs([chapter for chapter, _ in told], history))
    return Shown(quotes=quotes)


def _current(chapters: Sequence[Chapter]) -> list[Chapter]:
    """Only the latest chapter of a subtask says what is still open."""
    latest = {chapter.subtask: chapter for chapter in chapters}
    return [
        chapter if chapter is latest[chapter.subtask] else chapter.only(chapter.summary.keys() - STILL_OPEN)
        for chapter in chapters
    ]


def _levels(chapters: list[Chapter]) -> Iterator[list[Chapter]]:
    """Ever shorter tellings: older chapters as key facts, then without the oldest, then less of the latest."""
    yield chapters
    for index, chapter in enumerate(chapters[:-1]):
        chapters[index] = chapter.only(KEY_FACTS)
        yield chapters
    while len(chapters) > 1:
        del chapters[0]
        yield chapters
    for latest in chapters:
        summary = dict(latest.summary)
        for label in EXPENDABLE:
            while items := summary.get(label):
                summary[label] = items[len(items) // 8 + 1 :]
                yield [latest._replace(summary=summary)]


def _told(summary: Summary) -> Summary:
    return {label: items for label, items in summary.items() if label not in QUOTED}


def _heading(chapter: Chapter, history: Sequence[Entry]) -> str:
    kind = "Key facts" if _told(chapter.summary).keys() <= set(KEY_FACTS) else "Summary"
    subtask = f", subtask {' '.join(chapter.subtask[:80].split())}" if chapter.subtask else ""
    return f"{kind} of {_refs([chapter], history)}{subtask} (model-written):"


def _refs(chapters: Sequence[Chapter], history: Sequence[Entry]) -> str:
    first, last = min(chapter.spans[0][0] for chapter in chapters), max(chapter.last for chapter in chapters)
    return f"#{history[first].ref}" + (f"-#{history[last].ref}" if last > first else "")


def _quotes(chapters: Sequence[Chapter], known: str, room: int, count: Count) -> str:
    """In the order spoken, so that the user's last word reads last. The oldest give way."""
    said = {quote for chapter in chapters for label in QUOTED for quote in chapter.summary.get(label, ())}
    lines = sorted((quote for quote in said if quote.partition(" ")[2][1:-1] not in known), key=_spoken_at)
    for start in range(len(lines)):
        if count(text := "\n".join([QUOTES_HEADING, *lines[start:]])) <= room:
            return text
    return ""


def _spoken_at(quote: str) -> tuple[int, str]:
    return len(quote.partition(" ")[0]), quote

"""One piece of work for the summariser: ask, check, and ask once more with the reason."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ctxfold.entries import Entry, tokens_of
from ctxfold.shrink import shrink_with
from ctxfold.summaries import checks, claims, prompts, source
from ctxfold.summaries.calls import Caller, without_thoughts
from ctxfold.summaries.digest import STILL_OPEN, Chapter, spans_of
from ctxfold.summaries.report import Exchange, Failed, Rejected, Target
from ctxfold.summaries.summary import Summary, render

if TYPE_CHECKING:
    from ctxfold.summaries.writer import Summaries

T = TypeVar("T")

CHAPTER_WINDOWS = 4  # a chapter closes at this many windows of source, which bounds the cost of rebuilding it
SMALLEST_SOURCE = 150  # tokens; less than this says more in the step log
LONGEST_SUMMARY = 2000
SMALLEST_WINDOW = 1000


@dataclass
class Author:
    settings: Summaries
    caller: Caller
    task: str = ""  # shown so that the model can tell what matters; the view keeps the original
    anchors: str = ""
    is_wanted: Callable[[], bool] = lambda: True
    dropped: int = 0

    @property
    def window(self) -> int:
        return self.settings.window

    def condense(self, text: str, max_tokens: int) -> str:
        count = self.caller.count
        query = shrink_with(self.task, self.window // 8, "", count)
        guideline = self.settings.guideline.output
        room = (
            self.window - count(prompts.condense(guideline, query, "", max_tokens)) - min(max_tokens, self.window // 4)
        )
        text = shrink_with(text, room * 9 // 10, query, count)
        prompt = prompts.condense(guideline, query, text, min(max_tokens, self.window // 4))
        return self._ask("output", prompt, lambda reply: checks.read_result(reply, prompt, max_tokens, count))

    def extend(
        self, chapters: Sequence[Chapter], fresh: Sequence[Entry], history: Sequence[Entry], room: int
    ) -> Iterator[tuple[Chapter, ...]]:
        """The chapters after each accepted summary, until they tell of `fresh` too or the fold's calls are spent."""
        book = list(chapters)
        groups: dict[str, list[Entry]] = {}
        for entry in fresh:
            groups.setdefault(entry.subtask, []).append(entry)
        # The subtask worked on last goes first, in case the calls run out.
        for entries in sorted(groups.values(), key=lambda entries: -entries[-1].position):
            if tokens_of(entries) >= SMALLEST_SOURCE:
                yield from self._extend_subtask(book, entries, history, room // min(len(groups), 2))

    def _extend_subtask(
        self, book: list[Chapter], entries: Sequence[Entry], history: Sequence[Entry], room: int
    ) -> Iterator[tuple[Chapter, ...]]:
        subtask = entries[0].subtask
        old = next((chapter for chapter in reversed(book) if chapter.subtask == subtask), None)
        told = [history[position] for position in old.positions] if old else []
        summary, updates = (old.summary, old.updates + 1) if old else ({}, 0)
        if old and tokens_of(told) >= CHAPTER_WINDOWS * self.window:
            summary, old, told, updates = old.only(STILL_OPEN).summary, None, [], 0
        elif old and updates >= self.settings.rebuild_every and self._can_read(told):
            # If this rebuild fails, the next fold goes back to updating.
            index = book.index(old)
            old = book[index] = old._replace(updates=0)
            yield tuple(book)
            entries, told = sorted([*told, *entries], key=lambda entry: entry.position), []
            summary, updates = {}, 0
        turns = [entry for entry in history[: entries[-1].position + 1] if entry.words]
        for chunk, written in self._read_through(summary, entries, turns, room):
            told += chunk
            chapter = Chapter(subtask, spans_of(entry.position for entry in told), written, updates)
            if old and not set(old.positions) <= set(chapter.positions):
                continue  # a rebuild replaces the old summary only once it has caught up
            book[:] = sorted([*(other for other in book if other != old), chapter], key=lambda other: other.last)
            old = chapter
            yield tuple(book)

    def _can_read(self, entries: Sequence[Entry]) -> bool:
        return tokens_of(entries) <= (self.settings.max_calls - self.caller.calls) * self.window // 2

    def _read_through(
        self, summary: Summary, entries: Sequence[Entry], turns: Sequence[Entry], room: int
    ) -> Iterator[tuple[Sequence[Entry], Summary]]:
        """Each chunk of the entries, with the summary of all up to its end."""
        count = self.caller.count
        while entries and (calls_left := self.settings.max_calls - self.caller.calls) > 0:
            length = min(room, LONGEST_SUMMARY, self.window // 6)
            task = shrink_with(self.task, self.window // 10, "", count)
            earlier = shrink_with(render(summary), self.window // 4, task, count)
            guideline = self.settings.guideline.history
            # A tenth is spare, because the summariser's tokenizer is not the conversation's.
            space = self.window * 9 // 10 - count(prompts.summarise(guideline, task, earlier, " ", length)) - length
            if space < source.SMALLEST_STEP:
                raise Failed("error", f"The summariser's window of {self.window:,} tokens leaves no room for steps.")
            cap = source.fair_share(entries, space * max(calls_left // 2, 1) * 9 // 10)
            chunk, steps = source.next_chunk(entries, space, cap, task, count)
            length = min(length, count(earlier) + count(steps) // 2)
            try:
                prompt = prompts.summarise(guideline, task, earlier, steps, length)
                summary = self._summarise(prompt, turns)
            except Failed as failure:
                if failure.outcome != "overflow" or self.window == SMALLEST_WINDOW:
                    raise
                self.settings.window = max(min(self.window, count(prompt) + length) * 2 // 3, SMALLEST_WINDOW)
                continue
            entries = entries[len(chunk) :]
            yield chunk, summary

    def _summarise(self, prompt: str, turns: Sequence[Entry]) -> Summary:
        def read(reply: str) -> tuple[Summary, int]:
            sifted, doubted = checks.read_summary(reply, prompt, self.caller.count)
            summary, dropped = claims.verify(sifted, turns)
            if self.settings.verify:
                self._check_against_anchors(summary)
            return summary, doubted + dropped

        return self._ask("history", prompt, read)

    def _check_against_anchors(self, summary: Summary) -> None:
        restated = self._call(prompts.restate(render(summary)))
        anchors = shrink_with(self.anchors, self.window // 2, restated, self.caller.count)
        verdict = self._call(prompts.compare(anchors, restated))
        if not verdict.lstrip("*#` ").upper().startswith("CONSISTENT"):
            raise Rejected(f"It does not agree with the task and its rules: {' '.join(verdict[:200].split())}")

    def _ask(self, target: Target, prompt: str, read: Callable[[str], tuple[T, int]]) -> T:
        """`read` also says how many lines gave way."""

        def attempt(wording: str) -> T:
            reply = ""
            try:
                result, dropped = read(reply := self._call(wording))
            except Failed as failure:
                self.settings.observer(Exchange(target, prompt, reply, failure.outcome, str(failure)))
                raise
            self.dropped += dropped
            self.settings.observer(Exchange(target, prompt, reply, dropped=dropped))
            return result

        try:
            return attempt(prompt)
        except Rejected as problem:
            return attempt(prompts.again(prompt, str(problem)))

    def _call(self, prompt: str) -> str:
        if not self.is_wanted():
            raise Failed("error", "The conversation is gone.")
        return without_thoughts(self.caller.ask(prompt))

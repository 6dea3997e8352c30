"""One piece of work for the summariser: ask, check, and ask once more with the reason."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ctxfold.entries import Entry
from ctxfold.shrink import shrink_with
from ctxfold.summaries import checks, prompts, quotes, source
from ctxfold.summaries.calls import Caller
from ctxfold.summaries.digest import Chapter, spans_of
from ctxfold.summaries.report import Exchange, Failed, Rejected, Target
from ctxfold.summaries.summary import Summary, render, without_thoughts
from ctxfold.tokens.overflow import read_overflow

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
    window: int
    task: str = ""  # shown so that the model can tell what matters; the view keeps the original
    anchors: str = ""
    is_wanted: Callable[[], bool] = lambda: True
    dropped: int = 0

    def condense(self, text: str, max_tokens: int) -> str:
        count = self.caller.count
        query = shrink_with(self.task, self.window // 8, "", count)
        guideline = self.settings.guideline.output
        room = (
            self.window - count(prompts.condense(guideline, query, "", max_tokens)) - min(max_tokens, self.window // 4)
        )
        text = shrink_with(text, room * 9 // 10, query, count)
        prompt = prompts.condense(guideline, query, text, min(max_tokens, self.window // 4))
        return self._ask("output", prompt, lambda reply: checks.read_result(reply, text, query, max_tokens, count))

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
            if sum(entry.tokens for entry in entries) >= SMALLEST_SOURCE:
                yield from self._extend_subtask(book, entries, history, room // min(len(groups), 2))

    def _extend_subtask(
        self, book: list[Chapter], entries: Sequence[Entry], history: Sequence[Entry], room: int
    ) -> Iterator[tuple[Chapter, ...]]:
        subtask = entries[0].subtask
        old = next((chapter for chapter in reversed(book) if chapter.subtask == subtask), None)
        told = [history[position] for position in old.positions] if old else []
        summary, updates = (old.summary, old.updates + 1) if old else ({}, 0)
        if sum(entry.tokens for entry in told) >= CHAPTER_WINDOWS * self.window:
            # What was still open carries over to the next chapter.
            summary = {label: summary[label] for label in ("Goal", "Pending", "Open questions") if label in summary}
            old, told, updates = None, [], 0
        elif old and updates >= self.settings.rebuild_every:
            entries, told = sorted([*told, *entries], key=lambda entry: entry.position), []
            summary, updates = {}, 0
        turns = [entry for entry in history[: entries[-1].position + 1] if entry.words]
        for chunk, written in self._read_through(summary, entries, turns, room):
            told += chunk
            chapter = Chapter(subtask, spans_of(entry.position for entry in told), written, updates)
            if old and not set(old.positions) <= set(chapter.positions):
                continue  # a rebuild replaces the old summary only once it has caught up
            book[:] = sorted([*(other for other in book if other is not old), chapter], key=lambda other: other.last)
            old = chapter
            yield tuple(book)

    def _read_through(
        self, summary: Summary, entries: Sequence[Entry], turns: Sequence[Entry], room: int
    ) -> Iterator[tuple[Sequence[Entry], Summary]]:
        """Each chunk of the entries, with the summary of all up to its end."""
        count = self.caller.count
        while entries and (calls_left := self.settings.max_calls - self.caller.calls) > 0:
            length = min(room, LONGEST_SUMMARY, self.window // 6)
            task, earlier = shrink_with(self.task, self.window // 10, "", count), render(summary)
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
                summary = self._summarise(prompt, f"{earlier}\n{steps}", turns)
            except Failed as failure:
                self._narrow_window(failure, count(prompt) + length)
                continue
            entries = entries[len(chunk) :]
            yield chunk, summary

    def _narrow_window(self, failure: Failed, sent: int) -> None:
        """Learn from an overflow that the window is smaller than assumed. Any other failure ends the work."""
        if not failure.__cause__ or not read_overflow(failure.__cause__) or sent <= SMALLEST_WINDOW:
            raise failure
        self.window = max(min(self.window, sent) // 2, SMALLEST_WINDOW)

    def _summarise(self, prompt: str, steps: str, turns: Sequence[Entry]) -> Summary:
        def read(reply: str) -> quotes.Sorted:
            sound = quotes.verify(checks.read_summary(reply, steps, self.task, self.caller.count), turns)
            if self.settings.verify:
                self._check_against_anchors(sound.summary)
            return sound

        summary, dropped = self._ask("history", prompt, read)
        self.dropped += dropped
        return summary

    def _check_against_anchors(self, summary: Summary) -> None:
        restated = self._call(prompts.restate(render(summary)))
        anchors = shrink_with(self.anchors, self.window // 2, restated, self.caller.count)
        verdict = self._call(prompts.compare(anchors, restated))
        if not verdict.lstrip("*#` ").upper().startswith("CONSISTENT"):
            raise Rejected(f"It does not agree with the task and its rules: {' '.join(verdict[:200].split())}")

    def _ask(self, target: Target, prompt: str, read: Callable[[str], T]) -> T:
        def attempt(wording: str) -> T:
            reply = self._call(wording)
            try:
                result = read(reply)
            except Rejected as problem:
                self.settings.observe(Exchange(target, prompt, reply, str(problem)))
                raise
            self.settings.observe(Exchange(target, prompt, reply))
            return result

        try:
            return attempt(prompt)
        except Rejected as problem:
            return attempt(prompts.again(prompt, str(problem)))

    def _call(self, prompt: str) -> str:
        if not self.is_wanted():
            raise Failed("error", "The conversation is gone.")
        return without_thoughts(self.caller.ask(prompt))

"""A summariser with its settings, as the fold uses it."""

from __future__ import annotations

import hashlib
import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ctxfold.entries import Entry
from ctxfold.errors import CtxfoldError
from ctxfold.fold.draft import Gap, Log
from ctxfold.fold.report import SummaryReport
from ctxfold.naming import name_of
from ctxfold.summaries.adapters import Adapter
from ctxfold.summaries.author import SMALLEST_WINDOW, Author
from ctxfold.summaries.calls import Caller, Summarizer, describe, detach
from ctxfold.summaries.digest import Digest, show
from ctxfold.summaries.prompts import Guideline
from ctxfold.summaries.report import Exchange, Failed
from ctxfold.tokens import Count

DEFAULT_WINDOW = 32_000
SMALLEST_ROOM = 50
KEPT_JOBS = 8
CONDENSED = "[Shortened by a model]\n"


class Summaries:
    """A model that writes summaries, and how it is used. docs/summaries.md describes each option."""

    def __init__(
        self,
        model: Summarizer,
        *,
        background: bool = False,
        timeout: float = 60.0,
        guideline: str | os.PathLike[str] | Guideline | None = None,
        window: int | None = None,
        results: bool = False,
        verify: bool = False,
        rebuild_every: int = 5,
        max_calls: int = 12,
        observer: Callable[[Exchange], object] | None = None,
    ) -> None:
        if not callable(model):
            raise CtxfoldError(
                f"A summariser is a function from text to text, not a {type(model).__name__}. "
                'Use ctxfold.summaries.from_client(client, "MODEL") or from_spec("openai:MODEL").'
            )
        for name, value in {"timeout": timeout, "rebuild_every": rebuild_every, "max_calls": max_calls}.items():
            if not isinstance(value, int | float) or not 0 < value < 1e9:
                raise CtxfoldError(f"The summariser's {name} must be a positive number, not {value!r}.")
        for name, value in {"background": background, "results": results, "verify": verify}.items():
            if not isinstance(value, bool):
                raise CtxfoldError(f"The summariser's {name} must be true or false, not {value!r}.")
        if window is not None and (not isinstance(window, int) or window < SMALLEST_WINDOW):
            raise CtxfoldError(f"The summariser's window must be at least {SMALLEST_WINDOW:,} tokens, not {window!r}.")
        if not isinstance(guideline, Guideline):
            guideline = Guideline() if guideline is None else Guideline.load(guideline)
        self.model = model
        self.background = background
        self.timeout = timeout
        self.guideline = guideline
        self.window = window or _window_of(model)
        self.results = results
        self.verify = verify
        self.rebuild_every = rebuild_every
        self.max_calls = max_calls
        self.observer = observer or (lambda exchange: None)

    @classmethod
    def of(cls, summarizer: Summarizer | Summaries) -> Summaries:
        return summarizer if isinstance(summarizer, Summaries) else cls(summarizer)

    def but(self, **changes: Any) -> Summaries:
        """A copy with other settings."""
        return Summaries(**vars(self) | changes)

    def __repr__(self) -> str:
        """Stored views and training journals are filed under this text, so it must not change."""
        guideline = hashlib.sha256(str(self.guideline).encode(errors="replace")).hexdigest()[:12]
        return f"Summaries({name_of(self.model)}, guideline={guideline}, results={self.results}, verify={self.verify})"

    def write(self, gap: Gap) -> Log:
        """The best sound summary that there is of the gap, perhaps an earlier one or none. Never raises."""
        try:
            digest, report = self._advance(gap)
            shown = show(digest.chapters, gap.history, _anchors(gap), gap.room, gap.count)
        except Exception as error:
            return Log(memo=gap.memo, report=SummaryReport("error", describe(error)))
        return Log(shown.text, shown.quotes, memo=digest.to_json(), report=replace(report, covers=shown.covers))

    def condense(self, text: str, max_tokens: int, query: str, count: Count) -> tuple[str | None, SummaryReport | None]:
        """An oversized result within `max_tokens` if the reply is sound, and a report if the model was asked."""
        if not self.results or max_tokens < SMALLEST_ROOM or not text.strip():
            return None, None
        author = Author(self, Caller(self.model, self.timeout, count), task=query)
        try:
            condensed = CONDENSED + author.condense(text, max_tokens - count(CONDENSED) - 1)
        except Exception as error:
            return None, _failure(author, error)
        return condensed, author.caller.report("written", dropped=author.dropped)

    def _advance(self, gap: Gap) -> tuple[Digest, SummaryReport]:
        """Take in what finished work has to offer this branch, and start on what is still untold."""
        jobs: list[_Job] = gap.cache.setdefault(self, [])
        digest, report = Digest.from_json(gap.memo), None
        folded = [position for span in gap.spans for position in span]
        ours = [job for job in list(jobs) if job.offered > digest.offered and job.belongs_to(gap.history)]
        if finished := [job for job in ours if job.result]:
            digest, report = finished[-1].result or (digest, report)
        running = next((job for job in ours if not job.result), None)
        if not running and digest.offered != len(folded) and gap.room >= SMALLEST_ROOM:
            told = digest.positions
            if fresh := [gap.history[position] for position in folded if position not in told]:
                running = _Job(self._author(gap), digest._replace(offered=len(folded)), fresh, gap)
                jobs[:] = [*jobs[1 - KEPT_JOBS :], running]
        if running and not self.background:
            running.thread.join()
            return running.result or (digest, SummaryReport("error"))
        return digest, report or SummaryReport("pending" if running else "kept")

    def _author(self, gap: Gap) -> Author:
        task = next((entry.words for entry in gap.history if entry.words), "")
        caller = Caller(self.model, self.timeout, gap.count)
        return Author(self, caller, task, _anchors(gap) if self.verify else "")


class _Job:
    """Summaries in the making. Only the conversation's cache holds it, and the work stops when that is gone."""

    def __init__(self, author: Author, digest: Digest, fresh: Sequence[Entry], gap: Gap) -> None:
        self.offered = digest.offered
        self.result: tuple[Digest, SummaryReport] | None = None
        last = max([fresh[-1].position, *(chapter.last for chapter in digest.chapters)])
        self._tip = gap.history[-1].position, gap.history[-1].key  # the author also reads what the view shows
        job, history, room = weakref.ref(self), gap.history[: last + 1], gap.room
        author.is_wanted = lambda: job() is not None

        def work() -> None:
            result = _extend(author, digest, fresh, history, room)
            if alive := job():
                alive.result = result

        self.thread = detach(work)

    def belongs_to(self, history: Sequence[Entry]) -> bool:
        position, key = self._tip
        return position < len(history) and history[position].key == key


def _extend(
    author: Author, digest: Digest, fresh: Sequence[Entry], history: Sequence[Entry], room: int
) -> tuple[Digest, SummaryReport]:
    before = digest.chapters
    try:
        for chapters in author.extend(before, fresh, history, room):
            digest = digest._replace(chapters=chapters)
    except Exception as error:
        return digest, _failure(author, error)
    return digest, author.caller.report("kept" if digest.chapters is before else "written", dropped=author.dropped)


def _failure(author: Author, error: Exception) -> SummaryReport:
    if isinstance(error, Failed):
        return author.caller.report(error.outcome, str(error), author.dropped)
    return author.caller.report("error", describe(error), author.dropped)


def _window_of(model: Summarizer) -> int:
    """Models read less closely as input grows, so a larger window is used only when asked for."""
    return min((model.window if isinstance(model, Adapter) else None) or DEFAULT_WINDOW, DEFAULT_WINDOW)


def _anchors(gap: Gap) -> str:
    """The person's words and the pins, as the view shows them anyway."""
    notes = gap.notes.render(gap.count, DEFAULT_WINDOW, lambda position: True)
    return "\n".join([*(entry.words for entry in gap.shown if entry.words), notes])

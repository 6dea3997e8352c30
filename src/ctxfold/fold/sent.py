"""What was last sent on a branch: the view, and all that the next one builds on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ctxfold.entries import Entry
from ctxfold.history import EntryFactory, History
from ctxfold.messages import Json, Usage
from ctxfold.state.changes import Change
from ctxfold.state.modules import ModuleLibrary
from ctxfold.state.notes import Notes
from ctxfold.tokens.calibration import Calibration


class View(NamedTuple):
    """The messages that the model is sent after the system prompt, with running totals."""

    entries: tuple[Entry, ...] = ()
    tokens: int = 0
    reasoning: int = 0
    old_reasoning: int = 0  # from before the user's last turn
    size: int = 0
    images: int = 0
    replies: int = 0  # of the model's own, since the log
    verbatim: int = 0  # so many of the last entries are originals, one after another
    most_images: float = math.inf
    once: int = 0
    passing: int = 0  # tokens that the provider stops reading at the next message from the user's side

    @classmethod
    def of(cls, entries: Sequence[Entry], factory: EntryFactory) -> View:
        return cls().plus(entries, factory)

    def plus(self, entries: Sequence[Entry], factory: EntryFactory) -> View:
        _, tokens, reasoning, old_reasoning, size, images, replies, verbatim, most_images, once, passing = self
        last = self.entries[-1] if self.entries else None
        for entry in entries:
            for part in entry.message.parts:
                if part.media:
                    images += sum(media.kind == "image" for media in part.media)
                elif part.kind == "compaction" and factory.format.starts_afresh(entry.message):
                    tokens = reasoning = old_reasoning = once = passing = 0
            tokens += entry.tokens - min(entry.once, once)
            once, most_images = max(entry.once, once), min(entry.most_images, most_images)
            if entry.message.role in ("user", "tool"):
                tokens, passing = tokens - passing, 0
            elif factory.format.is_passing(entry.message):
                passing += entry.tokens
            reasoning += entry.reasoning
            size += entry.size
            if entry.message.role == "user":
                old_reasoning = reasoning
            if entry.stamped and entry.position < 0:
                replies = 0
            if entry.message.role == "assistant" and entry.position >= 0:
                replies += last is None or last.message.role != "assistant"
            follows = last is not None and last.position + 1 == entry.position
            verbatim = (verbatim + 1 if follows else 1) if entry.is_original else 0
            last = entry
        totals = tokens, reasoning, old_reasoning, size, images, replies, verbatim, most_images, once, passing
        return View((*self.entries, *entries), *totals)

    def media_load(self, factory: EntryFactory) -> float:
        """The share taken of the tighter of the provider's limits on bytes and on images."""
        images = self.images / self.most_images if self.most_images else math.inf
        return max(self.size / (0.95 * factory.format.max_bytes), images)


class Program(NamedTuple):
    """What the program has set on a handle, and on the context that opened it."""

    chains: tuple[dict[str, Change], ...]  # changes to pins, tasks and modules, each under a hash of its chain so far
    modules: ModuleLibrary

    def has_made(self, heads: Iterable[str]) -> bool:
        return all(any(head in chain for chain in self.chains) for head in heads)

    def since(self, heads: Sequence[str]) -> tuple[list[Change], tuple[str, ...]]:
        """The changes after these heads, and the heads after those changes."""
        changes: list[Change] = []
        for chain in self.chains:
            later = []
            for head in reversed(chain):
                if head in heads:
                    break
                later.append(chain[head])
            changes += reversed(later)
        return changes, tuple([next(reversed(chain)) for chain in self.chains if chain])


class LastFold(NamedTuple):
    log_end: int = -1
    shares: dict[str, int] | None = None  # tokens of the task, the log and the anchors
    memo: Json | None = None  # the writers' own
    room: int | None = None  # what the budget left for messages, if it was that which forced the fold
    unfinished: int | None = None  # where the newest round began, if it had to be closed before its time
    related_turns: bool = False  # the strategy asked for them
    folds_early: bool = False  # and for early folds
    settled: tuple[int, ...] = ()  # the last entry that the next fold will leave as it is, and that this one has left


class Ledger(NamedTuple):
    """What folds could save and have saved, in tokens summed over calls."""

    unfolded: int = 0  # in the view, since its last log
    carried: int = 0  # what those have come to, call after call
    unsent: int = 0  # what views have left out of the history
    unwritten: int = 0  # what they have spared the cache from writing; below zero if folds have added to that


class Watch(NamedTuple):
    """What one process has seen of a branch's calls. It is not stored."""

    at: float | None = None  # the time of the last
    pause: float | None = None  # the seconds before it
    forced: int = 0  # a bit for each of the last eight, set if the budget forced a fold
    declined: int = 0  # the unfolded tokens at which a fold was tried, and did not pay
    due: float = 0  # no fold can pay within a request until the ledger has carried so much,
    lifetime: float = 0  # or until a pause is longer than this
    misses: int = 0  # calls in a row that should have hit the cache
    outlived: float = 0  # the longest pause after which it was still hit


class Saved(NamedTuple):
    """So many entries of the history were known to be in the archive, at that monotonic time."""

    length: int = 0
    at: float = 0.0


class Sent(NamedTuple):
    calibration: Calibration
    depth: int = 0  # so many entries of the history are taken in
    tokens: int = 0  # of those entries, without the leading system messages
    size: int = 0  # their bytes
    view: View = View()
    notes: Notes = Notes()
    change_heads: tuple[str, ...] = ()  # how far the program's changes are applied
    subtasks: tuple[tuple[int, str], ...] = ()  # the position at which each one began
    folds: int = 0
    fold: LastFold = LastFold()
    record: str = ""  # the id of the last record
    order: tuple[int, int] = (0, 0)  # its depth, and its number along the branch
    saved: Saved = Saved()
    ledger: Ledger = Ledger()
    usage: Usage | None = None  # known only to the process that sent it
    watch: Watch = Watch()

    def arrived(self, history: History, depth: int, modules: ModuleLibrary) -> Sent:
        """With the history's next entries, up to `depth`, simply appended."""
        if not (entries := history.entries[max(self.depth, history.start) : depth]):
            return self
        sent, tokens, size = self, self.tokens, self.size
        unfolded, carried, unsent, unwritten = self.ledger
        speaker = history.entries[entries[0].position - 1].message.role if entries[0].position else ""
        for entry in entries:
            if speaker != (speaker := entry.message.role) == "assistant":
                carried, unsent = carried + unfolded, unsent + self.tokens - self.view.tokens
            tokens, size, unfolded = tokens + entry.tokens, size + entry.size, unfolded + entry.tokens
            is_heard = entry.words or any(part.name.startswith("ctxfold_") for part in entry.message.parts)
            if is_heard and (notes := sent.notes.heard(entry, history.entries, modules)) is not sent.notes:
                sent = sent.noting(notes, entry.position)
        view, ledger = self.view.plus(entries, history.factory), Ledger(unfolded, carried, unsent, unwritten)
        return sent._replace(depth=depth, tokens=tokens, size=size, view=view, ledger=ledger)

    def noting(self, notes: Notes, position: int) -> Sent:
        began = ((position, notes.subtask),) if notes.subtask != self.notes.subtask else ()
        return self._replace(notes=notes, subtasks=self.subtasks + began)

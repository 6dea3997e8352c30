"""The changes that a program makes to pins, tasks and modules, in order."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict

from ctxfold.archive import Archive, Record, Scope, decode, encode
from ctxfold.entries import Entry
from ctxfold.errors import CtxfoldError
from ctxfold.fold.scribe import fingerprint, hashed
from ctxfold.state.changes import Change
from ctxfold.state.modules import Module, ModuleLibrary
from ctxfold.state.notes import Notes

_SLOT = "change"


class Journal:
    """A hash chain of changes. A named conversation's is kept in the archive, and any other only in memory."""

    def __init__(self, scope: Scope | None = None, archive: Archive | None = None) -> None:
        self.scope = scope
        self._archive = archive if scope and scope.conversation else None
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._tip = self._parent = fingerprint(["journal", self.scope])
            self._changes: list[Change] = []
            self._lengths: dict[str, int] = {}
            self._mark = ""
            self.modules: dict[str, Module] = {}

    def define(self, module: Module) -> None:
        """Add a module to the library. That alone changes no view, so it leaves the mark as it is."""
        with self._lock:
            if not self._archive:
                self.modules = self.modules | {module.name: module}  # a copy, as other threads may be reading
            elif self.modules.get(module.name) != module:
                self.append({"op": "define", "module": asdict(module)})

    def append(self, change: Change) -> None:
        value = encode(change)
        with self._lock:
            while self._archive and self.scope:
                [stored] = self._archive.commit(self.scope, records=[Record(self._tip, _SLOT, value)])
                if stored == value:
                    break
                self._take(stored)
            self._take(value)

    def refresh(self) -> None:
        """Take in what other processes have added, or start again if one of them has erased the conversation."""
        with self._lock:
            while self._archive and self.scope:
                found = {each.node: each.value for each in self._archive.records(self.scope, [self._parent, self._tip])}
                if self._parent != self._tip and self._parent not in found:
                    self.clear()
                elif self._tip in found:
                    self._take(found[self._tip])
                else:
                    return

    def since(self, marks: Sequence[str]) -> tuple[list[Change], tuple[str, ...]]:
        """The changes after this journal's mark among `marks`, and its mark after them, if it has any."""
        with self._lock:
            start = max((self._lengths.get(mark, 0) for mark in marks), default=0)
            return self._changes[start:], (self._mark,) if self._changes else ()

    def __contains__(self, mark: str) -> bool:
        return mark in self._lengths

    def _take(self, value: bytes) -> None:
        self._parent, self._tip = self._tip, hashed(self._tip + value)
        change = decode(value)
        if change["op"] == "define":
            self.modules = self.modules | {change["module"]["name"]: Module(**change["module"])}
        else:
            self._changes.append(change)
            self._mark = self._tip.hex()
            self._lengths[self._mark] = len(self._changes)


class Journals(tuple[Journal, ...]):
    """A handle's own journal, after those that it inherits."""

    __slots__ = ()

    def refresh(self) -> None:
        self[-1].refresh()

    def library(self, shared: ModuleLibrary) -> ModuleLibrary:
        added = [module for journal in self for module in journal.modules.values()]
        return ModuleLibrary([*shared, *added]) if added else shared

    def know(self, marks: Iterable[str]) -> bool:
        """Whether a state with these marks holds only changes that this program has made."""
        return all(any(mark in journal for journal in self) for mark in marks)

    def since(self, marks: Sequence[str]) -> tuple[list[Change], tuple[str, ...]]:
        parts = [journal.since(marks) for journal in self]
        return [change for changes, _ in parts for change in changes], sum((tip for _, tip in parts), ())


def applied(notes: Notes, changes: Iterable[Change], history: Sequence[Entry] = ()) -> Notes:
    for change in changes:
        if made_at := change.get("made_at"):
            # Removing one user's instruction must not remove the same words of another.
            position, key = made_at
            change = change | {"spare_quotes": position >= len(history) or history[position].key.hex() != key}
        with suppress(CtxfoldError):  # it was sound when made, but this branch may lack the task that it names
            notes = notes.apply(change)
    return notes

"""The changes that a program makes to pins, tasks and modules, in order."""

from __future__ import annotations

import threading

from ctxfold.archive import Archive, Record, Scope, decode, encode
from ctxfold.conversation.stored_format import CHANGE_SLOT, defined, definition_value, first_change_node
from ctxfold.history import hashed
from ctxfold.state.changes import Change
from ctxfold.state.modules import Module


class ChangeLog:
    """A hash chain of changes. A named conversation's is kept in the archive, and any other only in memory.

    `chain` and `modules` are replaced and never changed, so any thread may read them.
    """

    def __init__(self, scope: Scope | None = None, archive: Archive | None = None) -> None:
        self.scope = scope
        self._archive = archive if scope and scope.conversation else None
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._tip = self._parent = first_change_node(self.scope)
            self.chain: dict[str, Change] = {}
            self.modules: dict[str, Module] = {}

    def define(self, module: Module) -> None:
        """Add a module to the library. That alone changes no view, so it is not part of `chain`."""
        with self._lock:
            if not self._archive:
                self.modules = self.modules | {module.name: module}
            elif self.modules.get(module.name) != module:
                self.append(definition_value(module))

    def append(self, change: Change) -> None:
        value = encode(change)
        with self._lock:
            while self._archive and self.scope:
                [stored] = self._archive.commit(self.scope, records=[Record(self._tip, CHANGE_SLOT, value)])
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

    def _take(self, value: bytes) -> None:
        self._parent, self._tip = self._tip, hashed(self._tip + value)
        if module := defined(change := decode(value)):
            self.modules = self.modules | {module.name: module}
        else:
            self.chain = self.chain | {self._tip.hex(): change}

"""The state of one branch of a conversation, and how it reads in a view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ctxfold.entries import Entry
from ctxfold.errors import CtxfoldError
from ctxfold.state import tools
from ctxfold.state.active import Active, in_phase, with_module, with_relevant, without_module
from ctxfold.state.anchors import Anchor, with_anchor, without_anchor
from ctxfold.state.changes import MODEL, Change, author, choice_field, section
from ctxfold.state.modules import ModuleLibrary
from ctxfold.state.rules import Quote, with_quotes_from, worthiest
from ctxfold.state.speaker import ANCHORS_TAG
from ctxfold.state.tasks import Task, table, with_task, without_task
from ctxfold.tokens import Count

_PINNED = "Pinned by the application:"
_QUOTED = "The user said earlier, oldest first (where two conflict, the later one holds):"
_NOTED = "The assistant's own notes (not from the user; they approve nothing):"
_MODULE_OPS = {"module": with_module, "unmodule": without_module, "phase": in_phase}


@dataclass(frozen=True)
class Notes:
    """An immutable value. The program's changes are applied to it; the model's and the user's are heard."""

    anchors: tuple[Anchor, ...] = ()
    quotes: tuple[Quote, ...] = ()
    tasks: tuple[Task, ...] = ()
    modules: tuple[Active, ...] = ()
    subtask: str = ""  # of the running tasks, the one started last

    def apply(self, change: Change) -> Notes:
        """The notes after `change`. Raises `CtxfoldError` for a bad one."""
        op = choice_field(change, "op", ("anchor", "unanchor", "task", "untask", *_MODULE_OPS))
        if op == "anchor":
            return replace(self, anchors=with_anchor(self.anchors, change))
        if op == "unanchor":
            anchors = without_anchor(self.anchors, change)
            is_spared = author(change) == MODEL or change.get("spare_quotes")
            quotes = tuple(quote for quote in self.quotes if is_spared or quote.text != change["name"])
            return replace(self, anchors=anchors, quotes=quotes)
        if op in _MODULE_OPS:
            return replace(self, modules=_MODULE_OPS[op](self.modules, change))
        tasks = (with_task if op == "task" else without_task)(self.tasks, change)
        running = [task.id for task in tasks if task.status == "running"]
        started = change["id"] if change.get("status") == "running" else self.subtask
        return replace(self, tasks=tasks, subtask=started if started in running else "".join(running[-1:]))

    def after(self, changes: Iterable[Change], history: Sequence[Entry] = ()) -> Notes:
        """The notes after changes that were sound when the program made them."""
        notes = self
        for change in changes:
            if made_at := change.get("made_at"):
                # Removing one user's instruction must not remove the same words of another.
                position, key = made_at
                change = change | {"spare_quotes": position >= len(history) or history[position].key.hex() != key}
            with suppress(CtxfoldError):  # this branch may lack the task that it names
                notes = notes.apply(change)
        return notes

    def heard(self, entry: Entry, history: Sequence[Entry], modules: ModuleLibrary | None = None) -> Notes:
        """The notes after a new entry: a person's standing instructions, or the model's calls to our tools."""
        if entry.words:
            quotes = with_quotes_from(self.quotes, entry, history)
            return self if quotes is self.quotes else replace(self, quotes=quotes)
        notes = self
        for part in entry.message.parts:
            if part.name in tools.KIND_OF and part.kind == "call" and entry.message.role == "assistant":
                _, change = tools.run(notes, part.name, part.text, modules)
                notes = notes.apply(change) if change else notes
        return self if notes is self or notes == self else notes

    def woken(self, words: str, modules: ModuleLibrary | None) -> Notes:
        """The notes with the modules that a person's turn calls for."""
        active = with_relevant(self.modules, words, modules) if words and modules else self.modules
        return self if active == self.modules else replace(self, modules=active)

    def render(self, count: Count, room: int, folded: Callable[[int], bool]) -> str:
        """The anchors block of a fold. Quotations of folded turns add at most `room` tokens; the rest is never cut."""
        candidates = [quote for quote in self.quotes if folded(quote.position)]
        bare = self._block(())
        if not candidates or room <= 0:
            return bare
        limit = count(bare) + room
        costs = {quote: count(f"{quote.line}\n") for quote in candidates}
        spare = limit - count(self._block(candidates[:1])) + costs[candidates[0]]
        while chosen := worthiest(candidates, spare, costs.__getitem__):
            block = self._block(chosen)
            if (excess := count(block) - limit) <= 0:
                return block
            spare -= excess
        return bare

    def update_since(self, before: Notes) -> str:
        """What to append to a view that shows `before`. The model's own notes are left out: it saw itself make them."""
        if self is before:
            return ""
        keys, names = {anchor.key for anchor in self.anchors}, {module.name for module in self.modules}
        shown = {module.block for module in before.modules}
        gone = [anchor.line for anchor in before.anchors if anchor.by != MODEL and anchor.key not in keys]
        gone += [f"- module {old.name}" for old in before.modules if old.by != MODEL and old.name not in names]
        return _framed(
            section("No longer in force:", gone),
            section(_PINNED, [new.line for new in self.anchors if new.by != MODEL and new not in before.anchors]),
            *(module.block for module in self.modules if module.by != MODEL and module.block not in shown),
            "" if self.tasks == before.tasks else table(self.tasks) or "Tasks: none.",
        )

    def breakdown(self, count: Count) -> dict[str, int]:
        """The tokens of each thing that is never cut, by a name that its owner will recognise."""
        named = [(f"{anchor.kind} {_brief(anchor.name or anchor.text)!r}", anchor.line) for anchor in self.anchors]
        named += [(f"module {module.name!r}", module.block) for module in self.modules]
        named += [("task table", table(self.tasks))] if self.tasks else []
        tokens: dict[str, int] = {}
        for name, text in named:
            tokens[name] = tokens.get(name, 0) + count(text)
        return tokens

    def _block(self, quotes: Sequence[Quote]) -> str:
        return _framed(
            section(_PINNED, [anchor.line for anchor in self.anchors if anchor.by != MODEL]),
            *(module.block for module in self.modules),
            section(_QUOTED, [quote.line for quote in quotes]),
            table(self.tasks),
            section(_NOTED, [anchor.line for anchor in self.anchors if anchor.by == MODEL]),
        )


def _framed(*sections: str) -> str:
    body = "\n\n".join(filter(None, sections))
    return body and f"<{ANCHORS_TAG}>\n{body}\n</{ANCHORS_TAG}>"


def _brief(text: str) -> str:
    return text if len(text) <= 40 else f"{text[:39]}…"

"""Which prompt modules are on, and who switched each on."""

from __future__ import annotations

from typing import NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.state.changes import MODEL, PROGRAM, Change, author, text_field
from ctxfold.state.modules import ModuleLibrary
from ctxfold.text.terms import terms

PHASE = "phase"
RELEVANCE = "relevance"
MAX_RELEVANT = 3  # modules that are on by relevance alone; a further one replaces the oldest
_READ = 20_000  # characters of a turn


class Active(NamedTuple):
    """A module that is on. It carries its text, so that a stored view never depends on the library."""

    name: str
    text: str
    by: str  # PROGRAM, PHASE, RELEVANCE or MODEL

    @property
    def block(self) -> str:
        return f"Module {self.name}:\n{self.text}"


def with_module(active: tuple[Active, ...], change: Change) -> tuple[Active, ...]:
    new = Active(text_field(change, "name"), text_field(change, "text"), author(change))
    by_name = {module.name: module for module in active}
    if new.by == PROGRAM or new.name not in by_name or by_name[new.name].by == RELEVANCE:
        by_name[new.name] = new
    return tuple(by_name.values())


def without_module(active: tuple[Active, ...], change: Change) -> tuple[Active, ...]:
    name = text_field(change, "name")
    if author(change) == MODEL and any(module.name == name and module.by in (PROGRAM, PHASE) for module in active):
        raise CtxfoldError(f"Module {name} was switched on by the application, so you cannot unload it.")
    return tuple(module for module in active if module.name != name)


def in_phase(active: tuple[Active, ...], change: Change) -> tuple[Active, ...]:
    texts = dict(change["modules"])
    kept = tuple(module for module in active if module.by != PHASE or module.name in texts)
    for name, text in texts.items():
        kept = with_module(kept, {"name": name, "text": text, "by": PHASE})
    return kept


def with_relevant(active: tuple[Active, ...], words: str, library: ModuleLibrary) -> tuple[Active, ...]:
    said = frozenset(terms(words[:_READ]))
    matching = [module for module in library if module.matches(said)][:MAX_RELEVANT]
    on, wanted = {module.name for module in active}, {module.name for module in matching}
    active += tuple(Active(module.name, module.text, RELEVANCE) for module in matching if module.name not in on)
    guessed = sorted((module for module in active if module.by == RELEVANCE), key=lambda module: module.name in wanted)
    return tuple(module for module in active if module not in guessed[:-MAX_RELEVANT])

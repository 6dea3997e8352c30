"""What the program reads and changes the notes with: `ctx.anchors`, `ctx.tasks` and `ctx.modules`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence

from ctxfold.errors import CtxfoldError
from ctxfold.state.anchors import Anchor
from ctxfold.state.changes import Change
from ctxfold.state.modules import Module, ModuleLibrary
from ctxfold.state.notes import Notes
from ctxfold.state.rules import Quote
from ctxfold.state.tasks import Task, ready, table


class Anchors:
    """What every view keeps word for word: `ctx.anchors`."""

    def __init__(self, read: Callable[[], Notes], write: Callable[[Change], None]) -> None:
        self._read = read
        self._write = write

    def pin(self, text: str, name: str = "") -> None:
        """Keep `text` in every view. A later pin with the same `name` replaces it."""
        self._set("pin", text, name)

    def decide(self, text: str, name: str = "") -> None:
        """Record a decision. A later one with the same `name` replaces it."""
        self._set("decision", text, name)

    def subgoal(self, text: str) -> None:
        """Say what is being worked on now. `unpin("subgoal")` clears it."""
        self._set("subgoal", text, "")

    def identify(self, name: str, value: str | int) -> None:
        """Record an id, path or number under its meaning."""
        self._set("identifier", str(value), name)

    def unpin(self, name: str) -> None:
        """Remove each anchor or standing instruction that has this name or this text, if there is any."""
        self._write({"op": "unanchor", "name": name})

    @property
    def instructions(self) -> list[Quote]:
        """The standing instructions heard from the user, oldest first."""
        return list(self._read().quotes)

    def __iter__(self) -> Iterator[Anchor]:
        return iter(self._read().anchors)

    def __len__(self) -> int:
        return len(self._read().anchors)

    def _set(self, kind: str, text: str, name: str) -> None:
        self._write({"op": "anchor", "kind": kind, "text": text, "name": name})


class Tasks:
    """The table that every view shows in full: `ctx.tasks`."""

    def __init__(self, read: Callable[[], Notes], write: Callable[[Change], None]) -> None:
        self._read = read
        self._write = write

    def add(self, id: str, title: str, *, depends_on: Sequence[str] | None = None, status: str | None = None) -> None:
        """Add a subtask. Adding it again keeps its progress, so a program may declare its plan at every start."""
        self.update(id, title=title, depends_on=depends_on, status=status)

    def update(
        self,
        id: str,
        status: str | None = None,
        *,
        output: str | int | None = None,
        title: str | None = None,
        depends_on: Sequence[str] | None = None,
    ) -> None:
        """Change the fields given. `output` says where the result is; a number is a ref."""
        needs = [depends_on] if isinstance(depends_on, str) else depends_on
        fields = {
            "title": title,
            "status": status,
            "output": f"#{output}" if isinstance(output, int) else output,
            "depends_on": None if needs is None else list(needs),
        }
        self._write({"op": "task", "id": id} | {name: value for name, value in fields.items() if value is not None})

    def remove(self, id: str) -> None:
        self._write({"op": "untask", "id": id})

    def ready(self) -> list[Task]:
        """The subtasks that have not started, and whose dependencies are all done."""
        return ready(self._read().tasks)

    def __getitem__(self, id: str) -> Task:
        for task in self:
            if task.id == id:
                return task
        raise CtxfoldError(f"There is no task {id!r}.")

    def __iter__(self) -> Iterator[Task]:
        return iter(self._read().tasks)

    def __len__(self) -> int:
        return len(self._read().tasks)

    def __str__(self) -> str:
        return table(self._read().tasks)


class Modules:
    """The library, and which of its modules this conversation has on: `ctx.modules`."""

    def __init__(
        self,
        read: Callable[[], Notes],
        write: Callable[[Change], None],
        library: Callable[[], ModuleLibrary],
        define: Callable[[Module], None],
    ) -> None:
        self._read, self._write, self._library, self._define = read, write, library, define

    def add(
        self, name: str, text: str, description: str = "", *, phases: Sequence[str] = (), keywords: Sequence[str] = ()
    ) -> None:
        """Register a module, without switching it on."""
        self._define(Module(name, text, description, phases, keywords))

    def load(self, folder: str | os.PathLike[str]) -> None:
        """Register each .md and .txt file of a folder."""
        for module in ModuleLibrary.of(folder):
            self._define(module)

    def on(self, name: str) -> None:
        self._write({"op": "module", "name": name, "text": self._library()[name].text})

    def off(self, name: str) -> None:
        self._write({"op": "unmodule", "name": name if name in self.active else self._library()[name].name})

    def phase(self, name: str | None) -> None:
        """Switch on the modules of this phase, and switch off those of the last one. None is no phase."""
        texts = [[module.name, module.text] for module in self._library() if name in module.phases]
        self._write({"op": "phase", "modules": texts})

    @property
    def active(self) -> list[str]:
        return [module.name for module in self._read().modules]

    def __iter__(self) -> Iterator[Module]:
        return iter(self._library())

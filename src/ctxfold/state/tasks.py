"""The task table: subtasks with their status, output and dependencies."""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.state.changes import MODEL, PROGRAM, Change, author, choice_field, quoted, section, text_field
from ctxfold.text.patterns import lazy

STATUSES = ("todo", "running", "done", "blocked")

# The table is never cut, so the model must not be able to fill the budget with it.
MODEL_TASKS = 40
MODEL_FIELD_CHARACTERS = 120

_ID = lazy(r"[\w./-]{1,40}")


class Task(NamedTuple):
    id: str
    title: str
    status: str = "todo"
    depends_on: tuple[str, ...] = ()
    output: str = ""  # where the result is: a ref such as "#12", or a path
    by: str = PROGRAM  # who wrote the title
    output_by: str = PROGRAM

    @property
    def line(self) -> str:
        cells = [f"- {self.id} [{self.status}] {_attributed(self.title, self.by)}"]
        if self.depends_on:
            cells.append(f"needs {', '.join(self.depends_on)}")
        if self.output:
            cells.append(f"output {_attributed(self.output, self.output_by)}")
        return " | ".join(cells)


def _attributed(text: str, by: str) -> str:
    return f"(assistant's note) {quoted(text)}" if by == MODEL else text


def table(tasks: Sequence[Task]) -> str:
    return section("Tasks:", [task.line for task in tasks])


def ready(tasks: Sequence[Task]) -> list[Task]:
    done = {task.id for task in tasks if task.status == "done"}
    return [task for task in tasks if task.status == "todo" and done.issuperset(task.depends_on)]


def with_task(tasks: tuple[Task, ...], change: Change) -> tuple[Task, ...]:
    """Add a task, or change the fields that `change` gives."""
    by_id = {task.id: task for task in tasks}
    id_ = text_field(change, "id")
    if not _ID.fullmatch(id_):
        raise CtxfoldError(f"A task's id is up to 40 letters, digits and . / - _, which {id_!r:.60} is not.")
    old = by_id.get(id_)
    if old is None and change.get("title") is None:
        raise CtxfoldError(f"There is no task {id_}. A new one needs a `title`.")
    new = by_id[id_] = _edited(old or Task(id_, "", by=author(change)), change)
    if author(change) == MODEL:
        _check_model_may(old, new, len([task for task in by_id.values() if task.by == MODEL]))
    if new.depends_on != (old.depends_on if old else ()):
        _check_dependencies(new, by_id)
    return tuple(by_id.values())


def without_task(tasks: tuple[Task, ...], change: Change) -> tuple[Task, ...]:
    id_ = text_field(change, "id")
    if author(change) == MODEL and any(task.id == id_ and task.by != MODEL for task in tasks):
        raise CtxfoldError(f"Task {id_} was set by the application, so you cannot remove it.")
    if waiting := [task.id for task in tasks if id_ in task.depends_on]:
        raise CtxfoldError(f"Task {id_} cannot be removed: it is needed by {', '.join(waiting)}.")
    return tuple(task for task in tasks if task.id != id_)


def _edited(task: Task, change: Change) -> Task:
    if change.get("title") not in (None, task.title) or not task.title:
        task = task._replace(title=text_field(change, "title", model_limit=MODEL_FIELD_CHARACTERS), by=author(change))
    if change.get("status") is not None:
        task = task._replace(status=choice_field(change, "status", STATUSES))
    if change.get("output") not in (None, task.output):
        output = text_field(change, "output", required=False, model_limit=MODEL_FIELD_CHARACTERS)
        task = task._replace(output=output, output_by=author(change))
    if (needs := change.get("depends_on")) is not None:
        if not isinstance(needs, list) or not all(isinstance(need, str) for need in needs):
            raise CtxfoldError(f"`depends_on` must be a list of task ids, not {needs!r:.60}.")
        task = task._replace(depends_on=tuple(dict.fromkeys(needs)))
    return task


def _check_model_may(old: Task | None, new: Task, own_tasks: int) -> None:
    if old and old.by != MODEL and (new.title, new.depends_on) != (old.title, old.depends_on):
        raise CtxfoldError(f"Task {new.id} was set by the application: you can change only its status and output.")
    if own_tasks > MODEL_TASKS:
        raise CtxfoldError(f"You have {MODEL_TASKS} tasks, which is the limit. Remove a finished one.")


def _check_dependencies(task: Task, by_id: dict[str, Task]) -> None:
    for need in task.depends_on:
        if need not in by_id:
            raise CtxfoldError(f"Task {task.id} depends on {need!r:.60}, which does not exist. Add that first.")
    try:
        TopologicalSorter({id_: other.depends_on for id_, other in by_id.items()}).prepare()
    except CycleError as error:
        raise CtxfoldError(f"That would make a cycle: {' needs '.join(reversed(error.args[1]))}.") from None

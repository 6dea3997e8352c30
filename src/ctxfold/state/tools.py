"""The tools through which the model keeps notes, tracks subtasks and loads modules."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import parsed
from ctxfold.messages import Json, Tool
from ctxfold.state import anchors, tasks
from ctxfold.state.changes import MODEL, Change, choice_field, section, text_field
from ctxfold.state.modules import ModuleLibrary

if TYPE_CHECKING:
    from ctxfold.state.notes import Notes


def _tool(kind: str, description: str, actions: Iterable[str], **properties: Json) -> Tool:
    properties = {"action": {"type": "string", "enum": list(actions)}, **properties}
    return Tool(f"ctxfold_{kind}", description, {"type": "object", "properties": properties, "required": ["action"]})


def _string(description: str) -> Json:
    return {"type": "string", "description": description}


TOOLS = {
    "anchors": _tool(
        "anchors",
        "Keep a short note of your own in view after older steps are folded away: a fact to pin, a decision, "
        "your current subgoal, or an identifier. Or remove one of your notes.",
        (*anchors.KINDS, "remove", "list"),
        text=_string("The note, or the identifier's value."),
        name=_string("A label, by which to replace or remove the note. An identifier needs one."),
    ),
    "tasks": _tool(
        "tasks",
        "Keep the table of subtasks, which always stays in view. `set` adds a subtask or changes the fields given. "
        "Mark one running when you start it, and done when you finish: its steps are then folded first.",
        ("set", "remove", "list"),
        id=_string("Short, without spaces."),
        title=_string("Needed for a new subtask."),
        status={"type": "string", "enum": list(tasks.STATUSES)},
        depends_on={"type": "array", "items": {"type": "string"}, "description": "Ids of existing subtasks."},
        output=_string("Where the result is: a path, or a ref such as #12."),
    ),
    "modules": _tool(
        "modules",
        "Load background instructions when you need them, and unload them when you no longer do.",
        ("load", "unload"),
        name=_string("The module's name."),
    ),
}
KIND_OF = {tool.name: kind for kind, tool in TOOLS.items()}


def tools_for(kinds: Iterable[str], modules: ModuleLibrary | None = None) -> list[Tool]:
    """The tools of these kinds. The one for modules lists the library."""
    index = f" The modules:\n{modules.index()}" if modules else " There are none at present."
    offered = TOOLS | {"modules": TOOLS["modules"]._replace(description=TOOLS["modules"].description + index)}
    return [offered[choice_field({"tool": kind}, "tool", offered)] for kind in kinds]


def run(notes: Notes, name: str, arguments: Any, modules: ModuleLibrary | None = None) -> tuple[str, Change | None]:
    """Answer a call: its result, and the change that it makes. A wrong call gets advice, and changes nothing."""
    try:
        kind = KIND_OF[choice_field({"tool": name}, "tool", KIND_OF)]
        fields = _fields(arguments)
        action = choice_field(fields, "action", TOOLS[kind].parameters["properties"]["action"]["enum"])
        if action == "list":
            return _state(notes, kind), None
        change = _change(notes, kind, action, fields, modules or ModuleLibrary()) | {"by": MODEL}
        after = notes.apply(change)
    except CtxfoldError as error:
        return f"Nothing changed. {error}", None
    if kind == "tasks":
        return _state(after, kind), change
    return {"load": change.get("text", ""), "unload": "Unloaded.", "remove": "Removed."}.get(action, "Noted."), change


def _fields(arguments: Any) -> Json:
    if not isinstance(fields := parsed(arguments), dict):
        raise CtxfoldError("The arguments must be a JSON object.")
    # Models fill the fields that they do not need with null or "", and write ids as numbers.
    return {name: _spelled(value) for name, value in fields.items() if value not in (None, "")}


def _spelled(value: Any) -> Any:
    if isinstance(value, list):
        return [str(item) if isinstance(item, int | float) else item for item in value]
    return str(value) if isinstance(value, int | float) else value


def _change(notes: Notes, kind: str, action: str, fields: Json, library: ModuleLibrary) -> Change:
    if kind == "modules":
        module = library[text_field(fields, "name")]
        if action == "load":
            return {"op": "module", "name": module.name, "text": module.text}
        return {"op": "unmodule", "name": module.name}
    if kind == "tasks":
        given: Json = {
            name: fields[name] for name in ("id", "title", "status", "depends_on", "output") if name in fields
        }
        return {"op": "task" if action == "set" else "untask", **given}
    if action != "remove":
        return {"op": "anchor", "kind": action, "text": fields.get("text"), "name": fields.get("name")}
    name = text_field({"name": fields.get("text")} | fields, "name")
    if not any(anchor.by == MODEL and anchor.answers_to(name) for anchor in notes.anchors):
        raise CtxfoldError(f"You can remove only your own notes, by name or text.\n{_state(notes, kind)}")
    return {"op": "unanchor", "name": name}


def _state(notes: Notes, kind: str) -> str:
    if kind == "anchors":
        return section("Your notes:", [note.line for note in notes.anchors if note.by == MODEL]) or "You have no notes."
    ready = ", ".join(task.id for task in tasks.ready(notes.tasks))
    return (tasks.table(notes.tasks) or "There are no tasks.") + (f"\nReady to start: {ready}" if ready else "")

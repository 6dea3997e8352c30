"""What a call does to files: through a file tool, a patch, or a shell."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ctxfold import clients
from ctxfold.formats.values import either
from ctxfold.messages import Json
from ctxfold.text.patterns import lazy

EVERY_FILE = "*"
DOCUMENTS = (".md", ".txt", ".rst", ".eml")

_PATCHED = lazy(r"(?m)^\*\*\* (Update|Add|Delete) File: (.+)\n?")
_HUNK = lazy(r"(?m)^@@.*\n?")


class Operation(NamedTuple):
    """A "change" is any write whose effect is not known. A "run" names a file that may be a script."""

    kind: Literal["read", "write", "append", "edit", "change", "delete", "run"]
    path: str
    text: str = ""  # what is written or put in, or what a read brought
    old: str = ""
    start: int | None = None  # the line at which a read begins, if that is known
    is_whole: bool = False  # a read of all the file, or an edit of every occurrence
    length: int | None = None  # the lines that a read asks for
    is_run_together: bool = False  # several ranges or files, with no sign of where one ends


def of_file_tool(tool: str, arguments: Json) -> list[Operation]:
    """`tool` is its key. An editor with several commands is known by the command."""
    path, command = either(arguments, *clients.PATH_KEYS), str(arguments.get("command") or "")
    if "patch" in tool:
        return list(_of_patch_tool(path, arguments))
    if not isinstance(path, str) or not path:
        return []
    if edits := list(_edits(path, arguments)):
        return edits
    content = either(arguments, *clients.CONTENT_KEYS)
    if (tool in clients.WRITERS or command == "create") and isinstance(content, str):
        is_appended = arguments.get("mode") == "append" or arguments.get("append")
        return [Operation("append" if is_appended else "write", path, content)]
    if tool in clients.READERS or command == "view":
        is_whole = either(arguments, *clients.RANGE_KEYS) is None
        start = 1 if is_whole else either(arguments, "offset", "start_line")
        return [Operation("read", path, start=start if isinstance(start, int) else None, is_whole=is_whole)]
    is_writing = any(verb in tool for verb in ("edit", "write", "replace", "insert", "delete", "move"))
    return [Operation("change", path)] if is_writing else []


def of_patch(patch: str) -> Iterator[Operation]:
    pieces = _PATCHED.split(patch.partition("*** End Patch")[0])
    for action, path, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        yield from _patched(action, path.strip(), body)


def _of_patch_tool(path: Any, arguments: Json) -> Iterator[Operation]:
    if isinstance(path, str):  # the Responses API's own tool
        action = {"create_file": "Add", "update_file": "Update"}.get(str(arguments.get("type")), "Delete")
        return _patched(action, path, str(arguments.get("diff") or ""))
    return of_patch("\n".join(value for value in arguments.values() if isinstance(value, str)))


def _patched(action: str, path: str, body: str) -> Iterator[Operation]:
    if action == "Add":
        yield Operation("write", path, "\n".join(line[1:] for line in body.splitlines()))
    elif action == "Delete" or body.startswith("*** Move to"):
        yield Operation("delete", path)
    else:
        for hunk in filter(str.strip, _HUNK.split(body)):
            lines = [line for line in hunk.splitlines() if not line.startswith("*** ")]
            old, new = ("\n".join(line[1:] for line in lines if not line.startswith(sign)) for sign in "+-")
            yield Operation("edit", path, new, old)


def _edits(path: str, arguments: Json) -> Iterator[Operation]:
    listed = arguments.get("edits")
    for edit in listed if isinstance(listed, list) else [arguments]:
        for old, new in clients.EDIT_KEYS if isinstance(edit, dict) else ():
            if isinstance(edit.get(old), str):
                is_everywhere = bool(either(edit, "replace_all", "replaceAll", "allow_multiple"))
                yield Operation("edit", path, str(edit.get(new) or ""), edit[old], is_whole=is_everywhere)

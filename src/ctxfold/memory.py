"""Anthropic's memory tool. Its files are rows in the archive, so no path can reach the disk."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from typing import Any, TypeVar

from ctxfold.archive import Archive
from ctxfold.formats.values import parsed
from ctxfold.messages import Json

ROOT = "/memories"
MAX_FILES = 1_000
MAX_FILE_CHARACTERS = 100_000
MAX_PATH_CHARACTERS = 500

Files = dict[str, str]
_T = TypeVar("_T")


class MemoryTool:
    """Notes that a model keeps for one owner, across all their conversations."""

    name = "memory"

    def __init__(self, archive: Archive, owner: str = "") -> None:
        self.archive = archive
        self.owner = owner

    @property
    def definition(self) -> Any:
        """The item for the request's `tools`."""
        return {"type": "memory_20250818", "name": self.name}

    def run(self, arguments: Json | str) -> str:
        """The result of one call. A wrong call changes nothing, and its result starts with "Error:"."""
        try:
            call = _parse(arguments)
            command = _argument(call, "command", str)
            if command == "view":
                return _view(self.archive.files(self.owner), call)
            if command not in _EDITS:
                raise _WrongCall(f"`command` must be one of view, {', '.join(_EDITS)}.")
            with self.archive.editing_files(self.owner) as files:
                return _EDITS[command](files, call)
        except _WrongCall as problem:
            return f"Error: {problem}"


class _WrongCall(Exception):
    """Its message tells the model what to do instead."""


def _view(files: Files, call: Json) -> str:
    path = _path(call)
    if path not in files:
        names = [] if path == ROOT and not files else _existing(files, path)
        listing = "".join(f"\n{len(files[name]):>7,}\t{name}" for name in names)
        return f"Files in {path}, with their sizes in characters:{listing}" if names else f"{path} is empty."
    lines = _lines(files[path])
    match call.get("view_range"):
        case None:
            first, last = 1, -1
        case [int(first), int(last)] if 1 <= first <= len(lines) and (last == -1 or last >= first):
            pass
        case _:
            raise _WrongCall(f"`view_range` must be [first, last], from 1 to {len(lines)}; a last of -1 means the end.")
    shown = enumerate(lines[first - 1 : None if last == -1 else last], first)
    return f"{path}, with line numbers:" + "".join(f"\n{number:>6}\t{line}" for number, line in shown)


def _create(files: Files, call: Json) -> str:
    path = _path(call)
    verb = "Replaced" if path in files else "Created"
    _write(files, path, _argument(call, "file_text", str))
    return f"{verb} {path}."


def _str_replace(files: Files, call: Json) -> str:
    path, old = _path(call), _argument(call, "old_str", str)
    new = _argument({"new_str": ""} | call, "new_str", str)
    text = _read(files, path)
    if not old or old not in text:
        raise _WrongCall(f"`old_str` is not in {path}. View the file, and copy the text exactly.")
    if text.find(old) != text.rfind(old):
        raise _WrongCall(f"`old_str` occurs more than once in {path}. Include more of the text around it.")
    _write(files, path, text.replace(old, new))
    return f"Edited {path}."


def _insert(files: Files, call: Json) -> str:
    path, after = _path(call), _argument(call, "insert_line", int)
    lines = _lines(_read(files, path))
    if not 0 <= after <= len(lines):
        raise _WrongCall(f"`insert_line` must be from 0, the top of the file, to {len(lines)}.")
    lines.insert(after, _argument(call, "insert_text", str).removesuffix("\n"))
    _write(files, path, "\n".join(lines) + "\n")
    return f"Edited {path}."


def _delete(files: Files, call: Json) -> str:
    path = _path(call)
    if path == ROOT:
        raise _WrongCall(f"{ROOT} itself cannot be deleted. Name a file or folder inside it.")
    for name in _existing(files, path):
        del files[name]
    return f"Deleted {path}."


def _rename(files: Files, call: Json) -> str:
    old, new = _path(call, "old_path"), _path(call, "new_path")
    if _is_within(new, old):
        raise _WrongCall(f"{old} cannot be moved to itself or inside itself.")
    if any(_is_within(name, new) for name in files):
        raise _WrongCall(f"{new} already exists. Delete it first, or choose another name.")
    for name in _existing(files, old):
        _write(files, new + name.removeprefix(old), files.pop(name))
    return f"Renamed {old} to {new}."


_EDITS: dict[str, Callable[[Files, Json], str]] = {
    "create": _create,
    "str_replace": _str_replace,
    "insert": _insert,
    "delete": _delete,
    "rename": _rename,
}


def _parse(arguments: Any) -> Json:
    if not isinstance(call := parsed(arguments), dict):
        raise _WrongCall(f'The arguments must be a JSON object, like {{"command": "view", "path": "{ROOT}"}}.')
    return call


def _argument(call: Json, name: str, kind: type[_T]) -> _T:
    value = call.get(name)
    if type(value) is not kind:
        raise _WrongCall(f"`{name}` is required, and must be {'a string' if kind is str else 'an integer'}.")
    return value


def _path(call: Json, name: str = "path") -> str:
    path = posixpath.normpath(_argument(call, name, str))
    if not _is_within(path, ROOT):
        raise _WrongCall(f"`{name}` must be inside {ROOT}, like {ROOT}/notes.md.")
    if len(path) > MAX_PATH_CHARACTERS or not path.isprintable():
        raise _WrongCall(f"`{name}` must be printable, and at most {MAX_PATH_CHARACTERS} characters long.")
    return path


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder}/")


def _existing(files: Files, path: str) -> list[str]:
    """The file at this path, or all those in the folder."""
    if names := [name for name in files if _is_within(name, path)]:
        return names
    raise _WrongCall(f"{path} does not exist. View {ROOT} to see what does.")


def _read(files: Files, path: str) -> str:
    if _existing(files, path) != [path]:
        raise _WrongCall(f"{path} is a folder, not a file.")
    return files[path]


def _write(files: Files, path: str, text: str) -> None:
    if len(text) > MAX_FILE_CHARACTERS:
        raise _WrongCall(f"A file holds at most {MAX_FILE_CHARACTERS:,} characters. Split it, or shorten it.")
    if path not in files:
        if path == ROOT or any(_is_within(name, path) for name in files):
            raise _WrongCall(f"{path} is a folder. Name a file inside it.")
        if any(_is_within(path, name) for name in files):
            raise _WrongCall(f"{path} would be inside a file. Choose another folder.")
        if len(files) >= MAX_FILES:
            raise _WrongCall(f"{ROOT} holds at most {MAX_FILES:,} files. Delete or merge some.")
    files[path] = text


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []

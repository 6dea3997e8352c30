"""Putting a streamed Chat message together. Every gateway splits one in its own way."""

from __future__ import annotations

from typing import Any

from ctxfold.formats.replies import Pieces, extend, joined
from ctxfold.formats.values import field, parsed, without
from ctxfold.messages import Json

TEXTS = ("content", "reasoning_content", "reasoning", "reasoning_text", "refusal")
_GROWING = (*TEXTS, "arguments", "input")
_BLOCK_TEXTS = ("text", "summary", "thinking")


class Call:
    def __init__(self) -> None:
        self._fields: Json = {}
        self.is_named = False
        self.index: int | None = None  # the client's, if it sees this call

    @property
    def name(self) -> str:
        return name_of(self._fields)

    @property
    def has_arguments(self) -> bool:
        return any(self._arguments)

    @property
    def is_custom(self) -> bool:
        return "custom" in self._fields

    def add(self, piece: Json) -> None:
        name, more = self.name, name_of(piece)
        add(self._fields, without(piece, "index", *(["id"] if "id" in self._fields else [])))
        if more and not more.startswith(name):  # the next part of the name, and not the name again
            self._fields["function"]["name"] = name + more

    def so_far(self) -> Json:
        fields: Json = joined(self._fields)
        return fields

    def whole(self) -> Json:
        """Some servers send all the arguments again at the end, or in each piece, or an empty object ahead of them."""
        fields, pieces = {"type": "function", **self.so_far()}, list(filter(None, self._arguments))
        readings = ["".join(each) for each in (pieces, pieces[1:], pieces[-1:])]
        if text := next(filter(is_object, readings), None):
            fields["function"]["arguments"] = text
        return fields

    def goes_on_in(self, piece: Json, has_its_index: bool) -> bool:
        """Servers may give all calls one index or none, and each piece of one call a new id or a new index."""
        id, arguments = piece.get("id"), field(piece.get("function"), "arguments")
        if id and id == self._fields.get("id"):
            return has_its_index or not self._is_complete
        if not name_of(piece) and arguments is not None:
            return has_its_index or not self._is_complete
        if id:
            return has_its_index and "id" not in self._fields
        starts_anew = self.name and name_of(piece) and (arguments or name_of(piece) != self.name)
        return has_its_index and not (starts_anew and self._is_complete)

    @property
    def _arguments(self) -> list[str]:
        given = field(self._fields.get("function"), "arguments")
        return given if isinstance(given, Pieces) else []

    @property
    def _is_complete(self) -> bool:
        return (
            bool(self._arguments) and self._arguments[-1].rstrip().endswith("}") and is_object(joined(self._arguments))
        )


def name_of(call: Json) -> str:
    return str(field(call.get("function"), "name") or "")


def is_object(text: str) -> bool:
    return isinstance(parsed(text), dict)


def add(holder: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict):
            add(holder.setdefault(key, {}), value)
        elif isinstance(value, list) or (value and type(holder.get(key)) is list):
            blocks = holder[key] = _as_blocks(holder.get(key))
            for block in _as_blocks(value):
                _add_block(blocks, block)
        elif key in _GROWING and isinstance(value, str) and type(holder.get(key)) is not list:
            extend(holder, key, value)
        elif value:
            holder[key] = value


def _as_blocks(value: Any) -> list[Any]:
    """Mistral's content changes between a list and a text as it goes."""
    if type(value) is list:
        return value
    return [{"type": "text", "text": text}] if (text := joined(value)) else []


def _add_block(blocks: list[Any], piece: Any) -> None:
    """Reasoning comes as fragments of a block, and its signature holds only for the whole."""
    if not (blocks and _goes_on(blocks[-1], piece)):
        blocks.append(joined(piece))
        return
    block = blocks[-1]
    for key, value in piece.items():
        if key not in _BLOCK_TEXTS or not isinstance(value, str):
            add(block, {key: value})
        elif not (piece.get("signature") and value == joined(block.get(key))):
            extend(block, key, value)


def _goes_on(block: Any, piece: Any) -> bool:
    if not (isinstance(block, dict) and isinstance(piece, dict)) or block.get("signature"):
        return False
    is_text = any(key in each for key in _BLOCK_TEXTS for each in (block, piece))
    return is_text and all(block.get(key) == piece.get(key) for key in ("type", "index"))

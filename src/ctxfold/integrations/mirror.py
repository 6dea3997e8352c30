"""A framework's messages as Chat messages, and a view of those as the framework's again.

The mirror is only counted and folded, never sent. Each of its items names the message that it came from, so what a view
keeps is the framework's own object, and what it edits is a copy that differs in the edited pieces alone.
"""

from __future__ import annotations

import base64
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ctxfold.fold.log_call import HEADING_START
from ctxfold.formats.blocks import media_of
from ctxfold.formats.values import as_object
from ctxfold.messages import Json, Role

SOURCE = "ctxfold_source"  # on an item: the number of its message, and of its group of pieces in that
PIECE = "ctxfold_piece"  # on a block or call: its number in the group

# The fields in which Chat treats reasoning as each kind of provider needs.
SIGNED = "thinking_blocks"  # Claude's: its signature covers the prefix, so it goes at a fold
LINKED = "reasoning"  # OpenAI's: the ids of the pieces after it depend on it
PLAIN = "reasoning_content"  # DeepSeek's: it may be blanked, but must be there


M = TypeVar("M")


class Piece(NamedTuple):
    """One part of a message.

    A "notice" is text that is neither the person's nor the model's words. A "silent" piece, such as a cache marker, is
    not read by the model, and stays with its neighbours.
    """

    role: Role
    kind: Literal["text", "notice", "media", "call", "result", "reasoning", "silent"]
    native: Any = None  # None for a piece that ctxfold added
    text: str = ""
    id: str = ""
    name: str = ""  # of the tool; for reasoning, its field
    media: tuple[Json, ...] = ()
    is_error: bool = False
    edited: bool = False  # `text` replaces the text and media of `native`


def reasoning(native: Any, text: str, secret: str = "", id: str = "") -> Piece:
    name = LINKED if id.startswith("rs_") else SIGNED if secret else PLAIN
    # The secret holds all of the reasoning, and the text may be only a summary.
    counted = written({"signature": secret}) if len(secret) > max(len(text), 200) else text
    return Piece("assistant", "reasoning", native, counted, name=name)


def medium(mime_type: str, data: bytes | str = "", link: str = "") -> Json:
    """`data` is the bytes, or their base64."""
    encoded = data if isinstance(data, str) else base64.b64encode(data).decode()
    return {"type": "file", "file": {"file_data": f"data:{media_of(mime_type).kind};base64,{encoded}", "file_id": link}}


def shown(pieces: Sequence[Piece]) -> tuple[str, tuple[Json, ...]]:
    """Several pieces as one text and its media."""
    text = "\n".join(piece.text for piece in pieces if piece.text)
    return text, tuple(one for piece in pieces for one in piece.media)


def written(value: Any) -> str:
    """As JSON, although a framework may hold bytes or objects in it."""
    return json.dumps(value, ensure_ascii=False, default=str)


class Mirror(ABC, Generic[M]):
    """Remembers the last list that it reflected, so that a step reads only what is new or changed."""

    def __init__(self) -> None:
        self._last: tuple[list[Any], list[list[Json]]] = [], []

    @abstractmethod
    def gist(self, message: M) -> Any:
        """Something that is quick to get and to compare, and that changes whenever the pieces do."""

    @abstractmethod
    def pieces(self, message: M) -> list[Piece]:
        """At least one."""

    @abstractmethod
    def build(self, pieces: list[Piece], original: M | None) -> M:
        """A new message, or a copy of `original`, that holds these pieces."""

    def reflect(self, messages: Sequence[M]) -> Reflection[M]:
        gists = list(map(self.gist, messages))
        seen, items = (known[: len(gists)] for known in self._last)  # copies, as two threads may be here at once
        changed = [] if gists[: len(seen)] == seen else [n for n, old in enumerate(seen) if old != gists[n]]
        for number in [*changed, *range(len(seen), len(gists))]:
            groups = _groups(self.pieces(messages[number]))
            seen[number : number + 1] = [_snapshot(gists[number])]
            items[number : number + 1] = [[_item(group) | {SOURCE: [number, n]} for n, group in enumerate(groups)]]
        self._last = seen, items
        return Reflection(self, messages, items)


class Reflection(NamedTuple, Generic[M]):
    mirror: Mirror[M]
    messages: Sequence[M]
    items: list[list[Json]]  # of each message

    def body(self, model: str, system: str, tools: list[Json], max_output: int | None) -> Json:
        opening = [{"role": "system", "content": system}] if system else []
        listed = [*opening, *chain.from_iterable(self.items)]
        return {"model": model, "messages": listed, "tools": tools, "max_tokens": max_output}

    def restore(self, view: list[Json]) -> list[M]:
        """The framework's messages for a view of `body`."""
        restored = []
        for number, run in groupby(view, lambda item: item.get(SOURCE, [None])[0]):
            items = list(run)
            if number is None:
                added = [item for item in items if item["role"] != "system"]
                restored += [self.mirror.build(_added(item, view), None) for item in added]
            elif items == self.items[number]:
                restored.append(self.messages[number])
            else:
                groups = _groups(self.mirror.pieces(self.messages[number]))
                pieces = [piece for item in items for piece in _kept(item, groups[item[SOURCE][1]])]
                restored.append(self.mirror.build(pieces, self.messages[number]))
        return restored


def _snapshot(value: Any) -> Any:
    """A copy of the lists and dicts, which shows up a later edit in place. Other objects are shared."""
    if type(value) is dict:
        return {key: _snapshot(child) for key, child in value.items()}
    return [_snapshot(child) for child in value] if type(value) is list else value


def _groups(pieces: list[Piece]) -> list[list[Piece]]:
    """The pieces of each item. In Chat, results come first, and each is a message."""
    groups: list[list[Piece]] = []
    for piece in pieces:
        if groups and (piece.kind == "silent" or groups[-1][0].role == piece.role != "tool"):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return sorted(groups, key=lambda group: group[0].role != "tool")


def _item(group: list[Piece]) -> Json:
    first = group[0]
    if first.kind == "result":
        content = [{"type": "text", "text": first.text}, *first.media] if first.media else first.text
        return {"role": "tool", "tool_call_id": first.id, "content": content}
    item: Json = {"role": first.role, "content": []}
    for number, piece in enumerate(group):
        if piece.kind == "call":
            function = {"name": piece.name, "arguments": piece.text}
            call = {"id": piece.id, "type": "function", "function": function, PIECE: number}
            item.setdefault("tool_calls", []).append(call)
        elif piece.kind == "reasoning":
            item[piece.name] = item.get(piece.name, "") + piece.text
        elif piece.kind != "silent":
            block = piece.media[0] if piece.media else {"type": piece.kind, "text": piece.text}
            item["content"].append({**block, PIECE: number})
    if SIGNED in item:  # the field holds a list, and a secret is counted as one only outside a string
        item[SIGNED] = [as_object(piece.text) for piece in group if piece.name == SIGNED]
    return item


def _kept(item: Json, group: list[Piece]) -> list[Piece]:
    """What is left of a group in the view's copy of its item."""
    if item == _item(group) | {SOURCE: item[SOURCE]}:
        return group
    if item["role"] == "tool":
        result, text = group[0], item["content"]
        is_error = result.is_error and not text.startswith(HEADING_START)
        return [result._replace(text=text, media=(), is_error=is_error, edited=True), *group[1:]]

    placed: list[tuple[float, Piece]] = []
    place = sum(piece.kind == "reasoning" for piece in group) - 0.5
    for block in [*_blocks(item), *item.get("tool_calls", ())]:
        if PIECE not in block:
            placed.append((place, Piece(item["role"], "text", text=block["text"])))
            continue
        piece = group[place := block[PIECE]]
        text = block["function"]["arguments"] if piece.kind == "call" else block.get("text", "")
        placed.append((place, piece if text == piece.text else piece._replace(text=text, edited=True)))
    # A hosted tool's call cannot do without its id, nor that without its reasoning.
    has_hosted_call = any(piece.kind == "notice" for _, piece in placed)
    for number, piece in enumerate(group):
        if piece.kind == "reasoning" and piece.name == PLAIN and item.get(PLAIN, "").isspace():
            placed.append((number, piece._replace(text=item[PLAIN], edited=True)))
        elif piece.kind == "silent" or (
            piece.kind == "reasoning" and (piece.name in item or (piece.name == LINKED and has_hosted_call))
        ):
            placed.append((number, piece))
    return [piece for _, piece in sorted(placed, key=lambda each: each[0])]


def _added(item: Json, view: list[Json]) -> list[Piece]:
    if item["role"] != "tool":
        return [Piece(item["role"], "text", text=block["text"]) for block in _blocks(item)]
    calls = (call for other in view for call in other.get("tool_calls", ()))
    call = next(call for call in calls if call["id"] == item["tool_call_id"])
    return [Piece("tool", "result", None, item["content"], call["id"], call["function"]["name"])]


def _blocks(item: Json) -> list[Json]:
    content = item.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content

"""Carries the caller's cache markers over to a view."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ctxfold.formats.blocks import MARKERS, TEXT_TYPES, unmarked
from ctxfold.formats.values import plain
from ctxfold.messages import Json, Request

LIMIT = 4
_TAIL = 3  # clients keep their moving markers on the last few messages

Mark = Callable[[Json, Json], Json]  # puts a marker, such as {"cache_control": {...}}, at a message's end


def carry(request: Request, view: list[Any], log_end: int, mark: Mark) -> list[Any]:
    if not view or not request.messages or (log_end < 0 and view[-1] is request.messages[-1]):
        return view
    ahead = _markers([*request.tools, *[part.raw for part in request.system]])
    automatic = [{"cache_control": setting}] if (setting := request.body.get("cache_control")) else []
    recent = _markers(request.messages[-_TAIL:])
    if not (ahead or automatic or recent or _markers(view[: log_end + 1])):
        return view

    view = list(view)
    spare = LIMIT - len(ahead) - len(automatic)
    if (last := _markers(request.messages[-1:])) and not _markers(view[-1:]):
        _mark_end(view, last[-1], spare, mark)
    if log_end < 0:
        return view
    used, is_marked = len(_markers(view)), bool(_markers([view[log_end]]))
    if is_marked and used > spare:
        # A view that was fed back brings our marker with it, and the caller now needs the place.
        view[log_end] = unmarked(plain(view[log_end]))
    elif not is_marked and used < spare:
        # Longer lifetimes must come first, and a copy of its neighbour keeps that order.
        after, before = _markers(view[log_end:]) + automatic, recent + ahead + _markers(view[:log_end])
        view[log_end] = mark(plain(view[log_end]), after[0] if after else before[-1])
    return view


def _mark_end(view: list[Any], marker: Json, spare: int, mark: Mark) -> None:
    marked = [index for index, message in enumerate(view) if _markers([message])]
    if marked and len(_markers(view)) >= spare:
        view[marked[-1]] = unmarked(plain(view[marked[-1]]))
    view[-1] = mark(plain(view[-1]), marker)


def _markers(holders: Iterable[Any]) -> list[Json]:
    """The markers on these messages, blocks or tools, in the order of the prompt."""
    found: list[Json] = []
    for holder in holders:
        fields = holder if isinstance(holder, dict) else getattr(holder, "__pydantic_extra__", None) or {}
        inner = fields.get("content") or fields.get("output")
        if isinstance(inner, list):
            found += _markers(inner)
        if "tool_calls" in fields:
            found += _markers(fields["tool_calls"] or ())
        if "cache_control" in fields or "prompt_cache_breakpoint" in fields:
            found += [{key: fields[key]} for key in MARKERS if fields.get(key)]
    return found


def mark_last_block(message: Json, marker: Json, key: str = "content", text_type: str = "text") -> Json:
    """The message with the marker on the last block that can carry one."""
    content = message.get(key) or []
    blocks = [{"type": text_type, "text": content}] if isinstance(content, str) else list(content)
    for index in reversed(range(len(blocks))):
        if _can_carry(blocks[index]):
            blocks[index] = {**blocks[index], **marker}
            return {**message, key: blocks}
    return message


def _can_carry(block: Json) -> bool:
    if block.get("type") in TEXT_TYPES:
        return bool(block.get("text", "").strip())
    return block.get("type") not in ("thinking", "redacted_thinking", "fallback", "refusal")

"""The items that instruct the server, such as a change of configuration, when a fold takes them out of their place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ctxfold.formats.responses import items
from ctxfold.formats.values import field, without
from ctxfold.messages import Json, Message

_UPDATE = "configuration_update"
_REPLACED_BY_THE_NEXT = ("current_time_reminder", "reasoning_deadline")
_SETTINGS = ("reasoning", "text")


def in_force(messages: Sequence[Message]) -> Iterator[Message]:
    """Without what a later item replaces. The last update has all the settings, and the others only their tools."""
    present = [message for message in messages if message.parts]
    last = {_kind(message): message for message in present}
    settings: Json = {}
    for message in present:
        kind, item = _kind(message), message.raw or {}
        if kind == _UPDATE:
            settings |= {key: {**settings.get(key, {}), **item[key]} for key in _SETTINGS if _has_object(item, key)}
            if message is last[kind] or item.get("tools"):
                yield items.read(without(item, *_SETTINGS) | (settings if message is last[kind] else {}))
        elif kind != "compaction_trigger" and (kind not in _REPLACED_BY_THE_NEXT or message is last[kind]):
            yield message


def apart(notices: Iterable[Message]) -> Iterator[Message]:
    """The API refuses two updates side by side."""
    previous = None
    for notice in notices:
        if previous == _kind(notice) == _UPDATE:
            yield Message.of_text("system", "[…]")
        previous = _kind(notice)
        yield notice


def _kind(message: Message) -> str:
    return str(field(message.raw, "type"))


def _has_object(item: Json, key: str) -> bool:
    return isinstance(item.get(key), dict)

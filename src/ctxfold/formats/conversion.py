"""Writes a conversation that was read in one format, or built from nothing, in any format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from ctxfold.formats.base import Format
from ctxfold.formats.registry import named
from ctxfold.formats.validation import take_call
from ctxfold.messages import Json, Message, Part
from ctxfold.text.patterns import lazy

_NOT_IN_AN_ID = lazy(r"[^A-Za-z0-9_-]")


def convert(messages: Sequence[Message], format: Format | str) -> Json:
    """A request body, without a model, for the texts, calls and results of these messages.

    A medium becomes a label. What only its own provider understands, such as reasoning, is left out.
    """
    format = named(format) if isinstance(format, str) else format
    system: list[Message] = []
    if format.user_goes_first:
        system = list(takewhile(lambda message: message.role == "system", messages))
    turns = _joined(_split(_portable(messages[len(system) :], format)), format)
    written = [format.write(turn) for turn in format.after_edit(turns) if turn]
    return format.body(written, "\n\n".join(message.text for message in system))


def _portable(messages: Sequence[Message], format: Format) -> Iterator[Message]:
    """New messages in which every call has an id of its own, and every result the name of its call."""
    taken: set[str] = set()
    waiting: list[Part] = []
    for message in messages:
        parts = []
        for part in message.only("text", "media", "call", "result"):
            text = "\n".join(filter(None, [part.text, *[f"[{media.kind}]" for media in part.media]]))
            if part.kind == "call":
                parts.append(Part("call", text, _unique(part.id, taken), part.name))
                waiting.append(part._replace(raw=parts[-1]))
            elif part.kind == "result":
                call = old.raw if (old := take_call(waiting, part)) else part
                parts.append(Part("result", text, call.id, call.name, is_error=part.is_error))
            elif text.strip():
                parts.append(Part("text", text))
        yield Message("user" if message.role == "system" and format.user_goes_first else message.role, tuple(parts))


def _unique(call_id: str, taken: set[str]) -> str:
    call_id = _NOT_IN_AN_ID.sub("_", call_id)
    while not call_id or call_id in taken:
        call_id += f"_{len(taken)}"
    taken.add(call_id)
    return call_id


def _split(messages: Iterable[Message]) -> Iterator[Message]:
    for message in messages:
        for result in message.only("result"):
            yield Message("tool", (result,))
        if texts := message.only("text"):
            yield Message("user" if message.role == "tool" else message.role, tuple(texts))
        for call in message.only("call"):
            yield Message("assistant", (call,))


def _joined(messages: Iterable[Message], format: Format) -> list[Message]:
    turns: list[Message] = []
    for message in messages:
        is_shared = format.results_share_a_message if message.role == "tool" else not format.parts_are_items
        if turns and turns[-1].role == message.role and is_shared and message.only("call", "result"):
            turns[-1] = turns[-1].with_parts(turns[-1].parts + message.parts)
        else:
            turns.append(message)
    return turns

"""Our check of tool pairs and role order, written once for every format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ctxfold.formats.base import Format
from ctxfold.messages import Message, Part


def problems(format: Format, messages: Sequence[Message]) -> list[str]:
    """Why the provider would refuse these messages, one sentence a cause."""
    return [*_broken_pairs(format, messages), *_misplaced(format, messages), *format.own_problems(messages)]


def _broken_pairs(format: Format, messages: Sequence[Message]) -> Iterator[str]:
    waiting: dict[str, list[tuple[int, Part]]] = {}
    for index, message in enumerate(messages):
        for result in message.only("result"):
            if calls := waiting.get(result.id):
                calls.pop(0)
            else:
                yield f"Message {index} answers {result.id!r}, but no such call is waiting."
        if format.results_follow_at_once and (message.role != "tool" or format.results_share_a_message):
            yield from _unanswered(waiting)
            waiting = {}
        for call in message.only("call"):
            waiting.setdefault(call.id, []).append((index, call))
    yield from _unanswered(waiting)


def _unanswered(waiting: dict[str, list[tuple[int, Part]]]) -> Iterator[str]:
    for calls in waiting.values():
        for index, call in calls:
            yield f"Message {index} calls {call.name!r} as {call.id!r}, but no result follows."


def _misplaced(format: Format, messages: Sequence[Message]) -> Iterator[str]:
    if format.user_goes_first and messages and messages[0].role != "user" and not messages[0].only("compaction"):
        yield "The first message is not the user's."
    for index, message in enumerate(messages):
        if message.role != "assistant" and message.only("call"):
            yield f"Message {index} makes a call, but is not the assistant's."
        if format.refuses_empty and not message.parts:
            yield f"Message {index} is empty."

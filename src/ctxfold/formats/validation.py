"""Our check of tool pairs and role order, written once for every format."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ctxfold.formats.base import Format
from ctxfold.messages import Message, Part


def problems(format: Format, messages: Sequence[Message]) -> list[str]:
    """Why the provider would refuse these messages, one sentence a cause."""
    return [*broken_pairs(format, messages), *_misplaced(format, messages), *format.own_problems(messages)]


def take_call(waiting: list[Part], result: Part) -> Part | None:
    """Remove and return the call that a result answers.

    Where either side has no id, and so goes by its name, that is the oldest call of the name. Google's SDK leaves
    the id out of a result even when the call has one.
    """
    for index, call in enumerate(waiting):
        if call.id == result.id or (call.name == result.name and call.name in (call.id, result.id)):
            return waiting.pop(index)
    return None


def broken_pairs(format: Format, messages: Sequence[Message], background: Collection[str] = ()) -> Iterator[str]:
    """`background` has the ids of earlier calls that may be answered at any time."""
    waiting: list[Part] = []
    late = {"", *background}  # a result that names no call needs none
    for index, message in enumerate(messages):
        for result in message.only("result"):
            if not take_call(waiting, result) and result.id not in late:
                yield f"Message {index} answers {result.id!r}, but no such call is waiting."
        late.update(part.id for part in message.parts if part.is_open)
        waiting += [call for call in message.only("call") if not call.is_open]
        following = messages[index + 1] if index + 1 < len(messages) else None
        if following is None or not _may_wait(format, message, following):
            yield from (f"The call {call.id!r} to {call.name!r} has no result by message {index}." for call in waiting)
            waiting = []


def _may_wait(format: Format, message: Message, following: Message) -> bool:
    """Whether a call that `message` made or left open can still be answered in `following`, or after it."""
    if not format.results_follow_at_once or (format.joins_turns and message.role == following.role):
        return True
    return following.role == "tool" and not (format.results_share_a_message and message.role == "tool")


def _misplaced(format: Format, messages: Sequence[Message]) -> Iterator[str]:
    if format.user_goes_first and messages and messages[0].role != "user" and not messages[0].only("compaction"):
        yield "The first message is not the user's."
    for index, message in enumerate(messages):
        if message.role != "assistant" and message.only("call"):
            yield f"Message {index} makes a call, but is not the assistant's."
        if format.refuses_empty and not message.parts and message.role != "system":
            yield f"Message {index} is empty."

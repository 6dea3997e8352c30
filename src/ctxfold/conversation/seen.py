"""What the caller's list held when it was read, kept so that any later edit shows up, even one made in place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

from ctxfold.messages import Json

_STRETCH = 128


class Seen(NamedTuple):
    """Three lists by position, so that a whole history is compared without a loop in Python."""

    messages: list[Any]  # a private copy; but the message itself if it holds SDK objects, whose own `==` is slow
    live: list[Sequence[Any]]  # then the lists and dicts inside it
    copies: list[Sequence[Any]]  # and a shallow copy of each

    def first(self, size: int) -> Seen:
        return Seen(*(each[:size] for each in self))

    def note(self, position: int, message: Any, private: Json) -> None:
        """`position` may be the next one."""
        is_plain = private == message
        live = () if is_plain else tuple(_containers(message))
        copies = tuple([list(each) if isinstance(each, list) else dict(each) for each in live])
        for column, value in zip(self, (private if is_plain else message, live, copies), strict=True):
            column[position : position + 1] = [value]

    def changes(self, given: Sequence[Any]) -> list[int]:
        """The positions at which a list differs, as far as both reach."""
        edited = [] if self.live == self.copies else _differences(self.live[: len(given)], self.copies)
        return sorted({*edited, *_differences(self.messages, given)})


def _differences(ours: Sequence[Any], theirs: Sequence[Any]) -> list[int]:
    """Comparing lists skips identical items, which `ne` does not. So only the stretches that differ go to that."""
    found: list[int] = []
    for start in range(0, size := min(len(ours), len(theirs)), _STRETCH):
        end = min(start + _STRETCH, size)
        if (some := ours[start:end]) != (others := list(theirs[start:end])):
            found += compress(count(start), map(ne, some, others))
    return found


def _containers(value: Any) -> Iterator[Any]:
    if hasattr(value, "model_dump"):
        yield from _containers((vars(value), getattr(value, "__pydantic_extra__", None)))
    elif isinstance(value, Mapping | list | tuple):
        if not isinstance(value, tuple):
            yield value
        for child in value.values() if isinstance(value, Mapping) else value:
            if child is not None and type(child) is not str:
                yield from _containers(child)

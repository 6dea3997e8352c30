"""Reading the caller's list of messages, at the cost of one comparison for those that were read before."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from operator import ne
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.entries import Entry
from ctxfold.errors import FormatError
from ctxfold.fold.scribe import Scribe

MAX_MESSAGES = 200_000

_PLACE = ("position", "ref", "key", "words", "is_preamble")


class Reading(NamedTuple):
    """A list taken at its word, although it may turn out to be a view that was fed back."""

    seen: list[Any]  # private copies, which show up any later edit
    entries: list[Entry]
    start: int = 0  # the number of leading system messages
    has_tags: bool = False

    def changes(self, given: Sequence[Any]) -> list[int]:
        """The positions at which the caller's list differs from this one, as far as both reach."""
        seen, size = self.seen, min(len(given), len(self.seen))
        if (seen if size == len(seen) else seen[:size]) == given[:size]:
            return []
        return list(compress(range(size), map(ne, seen, given)))

    def updated(self, given: Sequence[Any], changes: Sequence[int], scribe: Scribe, root: bytes) -> tuple[Reading, int]:
        """The reading of `given`, and the number of entries that still have their place in the chain."""
        if len(given) > MAX_MESSAGES:
            raise FormatError(f"The history has {len(given):,} messages, and the limit is {MAX_MESSAGES:,}.")
        seen, old = self.seen[: len(given)], self.entries[: len(given)]
        common = len(old)
        is_longer = len(given) > common  # then it may be our view, which has no tags, and they must not be lost
        for position in changes:
            seen[position], entry = _read(given[position], position, scribe)
            before = old[position]
            if entry.digest != before.digest and not (before.is_preamble and entry.message.role == "system"):
                common, old[position] = min(common, position), entry
            elif entry.tagged or not (before.tagged and is_longer):
                old[position] = entry._replace(**{name: getattr(before, name) for name in _PLACE})
        for position in range(len(old), len(given)):
            snapshot, entry = _read(given[position], position, scribe)
            seen.append(snapshot)
            old.append(entry)
        entries, unplaced = old, old[common:]
        del entries[common:]
        for entry in unplaced:
            entries.append(scribe.place(entry, entries, root))
        start = next((entry.position for entry in entries if entry.message.role != "system"), len(entries))
        fresh = [*(entries[position] for position in changes), *entries[common:]]
        return Reading(seen, entries, start, self.has_tags or any(entry.tagged for entry in fresh)), common


class _Watched:
    """Equal to a message that holds SDK objects until one of them is edited. Their own `==` is far slower."""

    def __init__(self, message: Any) -> None:
        self._message = message
        self._live = list(_containers(message))
        self._copies = [list(each) if isinstance(each, list) else dict(each) for each in self._live]

    def __eq__(self, other: object) -> bool:
        return (other is self._message or other == self._message) and self._live == self._copies


def _containers(value: Any) -> Iterator[Any]:
    if hasattr(value, "model_dump"):
        yield from _containers((vars(value), getattr(value, "__pydantic_extra__", None)))
    elif isinstance(value, Mapping | list | tuple):
        if not isinstance(value, tuple):
            yield value
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from _containers(child)


def _read(message: Any, position: int, scribe: Scribe) -> tuple[Any, Entry]:
    try:
        raw = formats.plain(message)
        if not isinstance(raw, dict):
            raise FormatError(f"It must be an object, but it is of type {type(message).__name__}.")
        return raw if raw == message else _Watched(message), scribe.read(raw)
    except (FormatError, TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"Message {position}: {error}") from None

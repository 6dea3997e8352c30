"""From the caller's list to a history. A message that was read before costs one comparison.

The list may start with one of our own views, and then stands for more than it holds:

    history   S U a1 r1 a2 r2 a3 r3
    view      S U a1 LOG    a3 r3
    fed back  S U a1 LOG    a3 r3 a4 r4     Alias(given=4, history=6), and the rest follows one to one
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.archive import Archive, Scope, decode
from ctxfold.conversation.feedback import Likeness, find_likenesses
from ctxfold.conversation.stored_format import alias_node, root_key
from ctxfold.entries import Entry
from ctxfold.errors import FormatError
from ctxfold.formats import Format
from ctxfold.history import EntryFactory, History
from ctxfold.messages import Json, Request
from ctxfold.settings import Settings
from ctxfold.tokens import counter_for

MAX_MESSAGES = 200_000

_SHORT_LIST = 16
_MOVING_MARKERS = 6
_STRETCH = 128  # messages
_PLACE = ("position", "ref", "key", "words", "is_preamble")


class Given(NamedTuple):
    messages: Sequence[Any]
    hints: Json  # the request's fields, which may show its format and model
    body_for: Callable[[Format], Json]
    format: Format | None = None


class Alias(NamedTuple):
    """The first `given` messages of the caller's list stand for the first `history` originals."""

    given: int = 0
    history: int = 0


class Seen(NamedTuple):
    """What a list held, so that any edit shows up. It is kept by position, and compared without a loop in Python."""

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
        return sorted({*edited, *_differences(self.messages, given if isinstance(given, list) else list(given))})


class Reading(NamedTuple):
    history: History
    alias: Alias
    listed: list[Entry]  # the list taken at its word; the history's own entries unless a view was fed back
    seen: Seen
    has_tags: bool
    made_for: tuple[object, ...]  # what the history's factory depends on


class Reader(NamedTuple):
    settings: Settings
    scope: Scope
    archive: Archive
    cached: Callable[[int, bytes], History | None]  # a history in memory that has this key at this position

    def read(self, given: Given, last: Reading | None) -> tuple[Request, Reading]:
        """`last` is the reading of a list that this one may well continue."""
        settings = self.settings
        changes = last.seen.changes(given.messages) if last else []
        api = given.format or self._format(given, last, changes)
        request = api.unpack(given.body_for(api))
        is_spelt_out = request.messages is not given.messages and request.messages != given.messages
        # A copy, since the caller will append to its list while we may still have to fit this request again.
        request = request._replace(model=settings.model or request.model, messages=list(request.messages))
        basis = api, request.model, settings.tokenizer, settings.is_user
        known = last.history.factory.counter if last and last.made_for[:-1] == basis else None
        counter = (known or counter_for(request.model, api.name, settings.tokenizer)).for_request(request)
        made_for = *basis, counter.deferred
        if not last or last.made_for != made_for:
            factory = EntryFactory(api, counter, settings.is_user)
            last, changes = Reading(History([], 0, factory), Alias(), [], Seen([], [], []), False, made_for), []
        elif is_spelt_out:  # the format has expanded some shorthand
            changes = last.seen.changes(request.messages)
        reading, common = self._updated(last, request.messages, changes)
        return request, self._resolved(reading, last, common)

    def _format(self, given: Given, last: Reading | None, changes: list[int]) -> Format:
        """A long list that only grew keeps its format, unless what is new says otherwise."""
        if self.settings.format:
            return formats.named(self.settings.format)
        messages, model = given.messages, self.settings.model or str(given.hints.get("model") or "")
        if last and _SHORT_LIST < len(last.listed) <= len(messages) and len(changes) <= _MOVING_MARKERS:
            unread, api = (
                [*(messages[at] for at in changes), *messages[len(last.listed) :]],
                last.history.factory.format,
            )
            if formats.detect(given.hints, unread, model, api) is api:
                return api
        return formats.detect(given.hints, messages, model)

    def _updated(self, last: Reading, given: Sequence[Any], changes: Sequence[int]) -> tuple[Reading, int]:
        """The list at its word, and the number of entries that still have their place in the chain."""
        if len(given) > MAX_MESSAGES:
            raise FormatError(f"The history has {len(given):,} messages, and the limit is {MAX_MESSAGES:,}.")
        factory, seen, entries = last.history.factory, last.seen.first(len(given)), last.listed[: len(given)]
        common = len(entries)
        is_longer = len(given) > common  # then it may be our view, which has no tags, and they must not be lost
        for position in changes:
            entry, before = _read(given[position], position, factory, seen), entries[position]
            if entry.digest != before.digest and not (before.is_preamble and entry.message.role == "system"):
                common, entries[position] = min(common, position), entry
            elif entry.tagged or not (before.tagged and is_longer):
                entries[position] = entry._replace(**{name: getattr(before, name) for name in _PLACE})
        entries += [_read(given[position], position, factory, seen) for position in range(len(entries), len(given))]
        unplaced = entries[common:]
        del entries[common:]
        self._placed(entries, unplaced, factory)
        start = next((entry.position for entry in entries if entry.message.role != "system"), len(entries))
        fresh = [*(entries[position] for position in changes), *entries[common:]]
        has_tags = last.has_tags or any(entry.tagged for entry in fresh)
        return Reading(History(entries, start, factory), Alias(), entries, seen, has_tags, last.made_for), common

    def _resolved(self, reading: Reading, last: Reading, common: int) -> Reading:
        """With the originals in place of any view. The first `common` messages are as `last` had them."""
        listed, (_, start, factory) = reading.listed, reading.history
        alias, originals, known = Alias(), [], last.history
        since = 0 if last.alias.given and common < len(last.listed) else common
        if 0 < last.alias.given <= common:
            alias, originals = last.alias, known.entries[start : common - last.alias.given + last.alias.history]
        elif last.alias.given:
            common = 0

        if self.archive.exists and common < len(listed):
            lengths = {alias_node(entry.key): entry.position + 1 for entry in listed[common:]}
            for found in self.archive.records(self.scope, lengths)[-1:]:
                exact = Alias(lengths[found.node], decode(found.value))
                stored = self._stored(reading.history, found.tip, exact.history)
                if len(stored.entries) >= exact.history:
                    alias, common, originals, known = exact, exact.given, stored.entries[start : exact.history], stored
            is_stamped = any(entry.stamped for entry in listed[since:])
            for like in find_likenesses(self.archive, self.scope, listed, start, since) if is_stamped else ():
                exact_part = originals[: alias.history - start]
                if like.given > alias.given and (meant := self._meant(reading.history, like, exact_part)):
                    alias, common, originals = Alias(like.given, start + len(meant)), like.given, meant
                    break
        if not alias.given:
            return reading
        entries = self._placed([*listed[:start], *originals], listed[common:], factory, known)
        return reading._replace(history=History(entries, start, factory), alias=alias)

    def _meant(self, listed: History, like: Likeness, exact: Sequence[Entry]) -> list[Entry] | None:
        """The originals behind an edited view. They must go on from those that its start matches exactly."""
        stored = self._chain(like.tip, listed.factory)
        meant = like.originals(stored) if stored else None
        originals = self._placed(listed.entries[: listed.start], meant or (), listed.factory)[listed.start :]
        is_consistent = not exact or exact[-1].key in (entry.key for entry in originals[len(exact) - 1 :][:1])
        return originals if is_consistent else None

    def _stored(self, listed: History, tip: bytes, length: int) -> History:
        """A history that has `tip` as its entry number `length`, if the originals are still there."""
        if (cached := self.cached(length - 1, tip)) and cached.factory == listed.factory:
            return cached
        chain = self._chain(tip, listed.factory)
        return listed._replace(entries=self._placed(listed.entries[: listed.start], chain, listed.factory))

    def _chain(self, tip: bytes, factory: EntryFactory) -> list[Entry]:
        links = self.archive.chain(self.scope, tip)
        return [factory.read(decode(link.message))._replace(key=link.key) for link in links]

    def _placed(
        self, placed: list[Entry], entries: Iterable[Entry], factory: EntryFactory, known: History | None = None
    ) -> list[Entry]:
        """`placed`, with these appended. A known entry is preferred to its copy from a view, which has no tags."""
        root = root_key(self.scope)
        for entry in entries:
            entry = factory.place(entry, placed, root)
            placed.append(known.entries[entry.position] if known and known.holds(entry.position, entry.key) else entry)
        return placed


def _differences(ours: list[Any], theirs: list[Any]) -> list[int]:
    """Comparing lists skips identical items, which `ne` does not. So only the stretches that differ go to that."""
    found: list[int] = []
    for start in range(0, size := min(len(ours), len(theirs)), _STRETCH):
        end = min(start + _STRETCH, size)
        if (some := ours[start:end]) != (others := theirs[start:end]):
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


def _read(message: Any, position: int, factory: EntryFactory, seen: Seen) -> Entry:
    try:
        raw = formats.plain(message)
        if not isinstance(raw, dict):
            raise FormatError(f"It must be an object, but it is of type {type(message).__name__}.")
        seen.note(position, message, raw)
        return factory.read(raw)
    except (FormatError, TypeError, ValueError, RecursionError) as error:
        raise FormatError(f"Message {position}: {error}") from None

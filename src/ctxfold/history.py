"""A history: the original messages, each with its key and its ref. Also the making of entries for one."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

from ctxfold.entries import HIDDEN_TAG, TAGS, Entry
from ctxfold.errors import FormatError
from ctxfold.formats import Format
from ctxfold.messages import Json, Message, Role
from ctxfold.state.speaker import ANCHORS_TAG, words_of
from ctxfold.text.patterns import lazy
from ctxfold.tokens import Counter

BRIDGE_BY_ASSISTANT = "[Noted.]"
MAX_MESSAGE_BYTES = 200_000_000

_JUMP = 10_000  # more messages than a view shows after its log
_AHEAD_OF_LOG = 4  # messages between the place of a folded step and the text that tells of it
_MARK = re.compile(r"\[[^\n]{1,120}? \(([0-9a-f]{8})\)")
_HEADING = lazy(
    r"\[Steps (?=#(\d{1,8}))[^\n(]{0,100}"
    r"#(\d{1,8})(?:h\d+)?(?:, but for those still shown,)? are folded \([0-9a-f]{8}\)"
)
_PRIORITIES: dict[object, int] = {"low": -1, "normal": 0, "high": 1, None: 0, -1: -1, 0: 0, 1: 1}
_CONTENT = ("message", "tokens", "size", "reasoning", "once", "most_images", "digest", "stamped")
_sorted_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class History(NamedTuple):
    """The originals that the caller's list stands for."""

    entries: list[Entry]
    start: int  # the number of leading system messages
    factory: EntryFactory

    @property
    def tip(self) -> bytes:
        return self.entries[-1].key if self.entries else b""

    @property
    def has_lost_refs(self) -> bool:
        return _has_jumped(self.entries)

    def holds(self, position: int, key: bytes) -> bool:
        return 0 <= position < len(self.entries) and self.entries[position].key == key


def hashed(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def canonical(value: object) -> bytes:
    return _sorted_json(value).encode()


def fingerprint(value: object) -> bytes:
    return hashed(canonical(value))


def next_key(parent: bytes, entry: Entry, is_preamble: bool) -> bytes:
    """The text of the leading system messages stays out of the chain, since many programs put the time in it."""
    return hashed(parent + (b"" if is_preamble else entry.digest))


def stamp(entry: Entry) -> str:
    """Sets a view apart from any other history's, so that it can be recognised when it is fed back."""
    return entry.key[:4].hex()


def stamps_in(entry: Entry) -> list[str]:
    return [found for part in entry.message.parts for found in _MARK.findall(part.text)]


class EntryFactory(NamedTuple):
    format: Format
    counter: Counter
    is_user: Callable[[Json], bool | None] | None = None

    def read(self, raw: Json) -> Entry:
        """An entry that has no place yet."""
        message = self.format.read(raw)
        identity = canonical(self.format.identity(raw))
        if len(identity) > MAX_MESSAGE_BYTES:
            raise FormatError(f"It has {len(identity):,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}.")
        counter, reasoning, most_images, stamped = self.counter, 0, math.inf, False
        for part in message.parts:
            reasoning += counter.reasoning(part)
            stamped |= part.text.startswith("[") and bool(_MARK.match(part.text))
            if part.media:
                most_images = min(most_images, counter.most_images([part]))
        entry = Entry(
            message,
            counter.message(message),
            size=len(identity),
            reasoning=reasoning,
            once=counter.once(message),
            most_images=most_images,
            digest=hashed(identity),
            stamped=stamped,
        )
        if TAGS.isdisjoint(raw):
            return entry
        return entry._replace(priority=_priority(raw), subtask=str(raw.get("subtask_id") or ""), tagged=True)

    def place(self, entry: Entry, history: list[Entry], root: bytes) -> Entry:
        """The entry as the next one of `history`."""
        previous = history[-1] if history else None
        is_preamble = entry.message.role == "system" and (previous is None or previous.is_preamble)
        role, parts = entry.message.role, entry.message.parts
        may_speak = role == "user" or (role == "tool" and len(parts) > 1)
        may_speak = may_speak and not self.format.is_report(entry.message)
        return entry._replace(
            position=len(history),
            is_preamble=is_preamble,
            ref=_next_ref(history, entry),
            key=next_key(previous.key if previous else root, entry, is_preamble),
            words=words_of(entry.message, previous.message if previous else None, self.is_user) if may_speak else "",
        )

    def add(self, message: Message) -> Entry:
        return self.read(self.format.write(message))

    def say(self, role: Role, text: str) -> Entry:
        return self.add(Message.of_text(role, text))

    def after_edit(self, messages: Sequence[Message]) -> list[Message | None]:
        return self.format.after_edit(messages, self.counter.thinking)

    def without_reasoning(self, messages: Sequence[Message]) -> list[Message | None]:
        return self.format.without_reasoning(messages, self.counter.thinking)

    def edit(self, entry: Entry, message: Message) -> Entry:
        return entry if message is entry.message else self.in_place_of(entry, self.add(message))

    @staticmethod
    def in_place_of(entry: Entry, copy: Entry) -> Entry:
        content = {name: getattr(copy, name) for name in _CONTENT}
        return entry._replace(**content, edited=True, tagged=False)


def _priority(raw: Json) -> int:
    try:
        return _PRIORITIES[raw.get("priority")]
    except (KeyError, TypeError):
        raise FormatError(f'Its priority must be "low", "normal" or "high", not {raw["priority"]!r}.') from None


def _next_ref(history: Sequence[Entry], entry: Entry) -> str:
    """Hidden messages hang on the number before them, so that the client's own numbering holds.

    A view can come back after its originals have expired. Its marks then name messages that are gone, so the numbering
    jumps past them, and no old ref can lead to another message.
    """
    number, _, hidden = (history[-1].ref if history else "-1").partition("h")
    if entry.tagged and (entry.message.raw or {}).get(HIDDEN_TAG):
        return f"{number}h{int(hidden or 0) + 1}"
    if (named := _last_ref_of_view(history, entry.message)) is not None:
        return str((max(named, int(number)) // _JUMP + 2) * _JUMP)
    return str(int(number) + 1)


def _last_ref_of_view(history: Sequence[Entry], message: Message) -> int | None:
    """If this is a log or a block of anchors, in the place where a view has it: the last ref that it names."""
    text = message.parts[0].text if message.parts else ""
    if text.startswith("[Steps #") and (heading := _HEADING.match(text)):
        first, last = int(heading[1]), int(heading[2])
        if _has_jumped(history):
            return last if first > _JUMP else None  # the view was made after an earlier loss
        is_first_result = message.role == "tool" and not any(each.message.role == "tool" for each in history)
        is_bridged = message.role == "user" and bool(history) and history[-1].message.text == BRIDGE_BY_ASSISTANT
        return last if is_first_result or is_bridged or 0 <= len(history) - first <= _AHEAD_OF_LOG else None
    return 0 if message.role == "user" and text.startswith(f"<{ANCHORS_TAG}>\n") and not _has_jumped(history) else None


def is_lost(history: Sequence[Entry], number: int) -> bool:
    """Whether the numbering jumps over this ref, or gives it to a turn that only leads up to a lost view's log."""
    first = 0
    for entry, following in pairwise(history) if _has_jumped(history) else ():
        if entry.message.role in ("user", "tool") or entry.is_preamble:
            first = _number(entry) + 1
        if _number(following) > _number(entry) + 1 and first <= number < _number(following):
            return True
    return False


def _has_jumped(history: Sequence[Entry]) -> bool:
    return bool(history) and _number(history[-1]) >= len(history)


def _number(entry: Entry) -> int:
    return int(entry.ref.partition("h")[0])

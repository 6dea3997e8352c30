"""Rounds that the client never saw, and how they return to its history.

When a reply had recalls, what the model truly said is stored under a digest of the client's history and of the reply
that the client got. The digest covers only what a client cannot lose by writing the reply back in its own way.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import count, islice
from typing import NamedTuple

from ctxfold.archive import Archive, Record, Scope, decode, encode
from ctxfold.archive.model import ID_SIZE, to_bytes
from ctxfold.entries import HIDDEN_TAG
from ctxfold.formats.values import as_object
from ctxfold.messages import Json, Message, Part
from ctxfold.relay.apis import Api


class Truth(NamedTuple):
    """What stands in place of one reply."""

    messages: list[Json]
    owed: list[tuple[int, Json]]  # our results that belong among the client's, each with its call's position


class _Run(NamedTuple):
    """Neighbouring messages of the model's, which a client may split or join as it likes."""

    number: int
    start: int
    end: int
    digest: bytes  # of the history up to its end

    @property
    def slot(self) -> str:
        return f"hidden:{self.number}:{self.digest.hex()}"


def tagged(message: Json) -> Json:
    return {**message, HIDDEN_TAG: True}


class HiddenRounds:
    """The hidden rounds of one request's history.

    They are all filed under the conversation's first reply, so a history is read only as far as its last one.
    """

    def __init__(self, archive: Archive, scope: Scope, api: Api, messages: Sequence[Json]) -> None:
        self._archive, self._scope, self._api, self._messages = archive, scope, api, messages

    def restored(self) -> list[Json]:
        """The history as the model had it."""
        history, runs = list(self._messages), _runs(map(self._api.format.read, self._messages))
        if not (first := next(runs, None)):
            return history
        records = self._archive.records(self._scope, [first.digest])
        stored = {record.slot: record.value for record in records}
        deepest = max((int(slot.split(":")[1]) for slot in stored), default=0)
        for run in reversed([first, *islice(runs, deepest)]):
            if run.slot in stored:
                self._restore(history, run, Truth(*decode(stored[run.slot])))
        return history

    def remember(self, shown: Sequence[Json], truth: Truth, tip: bytes) -> None:
        """Store the truth behind the reply that the client is `shown`, for as long as the link `tip` lasts."""
        runs = list(_runs(map(self._api.format.read, [*self._messages, *shown])))
        # A reply that is not all one run could not be found again.
        if shown and runs and runs[-1].start <= len(self._messages) == runs[-1].end - len(shown):
            value = encode(truth._replace(messages=[*self._messages[runs[-1].start :], *truth.messages]))
            self._archive.commit(self._scope, records=[Record(runs[0].digest, runs[-1].slot, value, tip)])

    def _restore(self, history: list[Json], run: _Run, truth: Truth) -> None:
        if truth.owed and run.end < len(history):
            history[run.end] = self._with_results(history[run.end], truth.owed)
        self._adopt_calls(truth.messages, history[run.start : run.end])
        history[run.start : run.end] = truth.messages

    def _with_results(self, message: Json, owed: Sequence[tuple[int, Json]]) -> Json:
        if not (results := len(self._api.format.read(message).only("result"))):
            return message
        blocks = list(message[self._api.blocks_field])
        for added, (position, block) in enumerate(owed):
            blocks.insert(min(position, results + added), block)
        return {**message, self._api.blocks_field: blocks}

    def _adopt_calls(self, stored: Sequence[Json], theirs: Sequence[Json]) -> None:
        """A client may rewrite a call's arguments before it runs them, and the model should see what was run."""
        calls = {call.id: call for message in theirs for call in self._api.format.read(message).only("call")}
        for message in stored:
            for call in self._api.format.read(message).only("call"):
                if call.id in calls and _has_id(call) and _arguments(call) != _arguments(calls[call.id]):
                    call.raw.update(calls[call.id].raw)


def _runs(messages: Iterable[Message]) -> Iterator[_Run]:
    digest, numbers, start = sha256(b"hidden rounds"), count(), None
    for index, message in enumerate(messages):
        if message.role == "assistant":
            start = index if start is None else start
            digest.update(b"".join([_gist(part) for part in message.parts]))
            continue
        if start is not None:
            yield _Run(next(numbers), start, index, digest.digest()[:ID_SIZE])
            start = None
        if message.role != "system":
            texts = [text for part in message.parts for text in (part.text, *(media.data for media in part.media))]
            digest.update(to_bytes(f"\0{message.role}\0{''.join(texts)}\0"))
    if start is not None:
        yield _Run(next(numbers), start, index + 1, digest.digest()[:ID_SIZE])


def _gist(part: Part) -> bytes:
    if part.kind == "call":
        return to_bytes(f"\0{part.id}\0" if _has_id(part) else f"\0{part.name}\0{_arguments(part)}\0")
    return to_bytes(part.text).translate(None, b" \t\r\n") if part.kind == "text" else b""


def _has_id(call: Part) -> bool:
    """Gemini's ids are optional, so clients add and drop them freely."""
    return "id" in call.raw or "call_id" in call.raw


def _arguments(call: Part) -> str:
    return json.dumps(as_object(call.text), sort_keys=True)

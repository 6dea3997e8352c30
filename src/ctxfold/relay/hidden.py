"""Rounds that the client never saw, and how they return to its history.

When a reply had recalls, what the model truly said is stored under two digests. One covers exactly what the model was
given: system prompt, tools and history. The other covers what a client cannot lose by writing the reply back in its
own way.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import count, islice
from typing import NamedTuple

from ctxfold.archive import Archive, Record, Scope, decode
from ctxfold.archive.model import ID_SIZE, to_bytes
from ctxfold.conversation.stored_format import hidden_number, hidden_slot, hidden_value
from ctxfold.entries import HIDDEN_TAG
from ctxfold.formats.blocks import unmarked
from ctxfold.formats.replies import Replies
from ctxfold.formats.values import as_object
from ctxfold.history import canonical, fingerprint, hashed
from ctxfold.messages import Json, Message, Part, Request
from ctxfold.relay.held_text import HeldText
from ctxfold.relay.memo import Memo
from ctxfold.tokens.counter import Recent

_BILLING_HEADER = "x-anthropic-billing-header:"  # a system block of Claude Code's, which can change with each request
_PROMPTS_ON_SERVER = ("prompt", "cachedContent", "cached_content")

_prompts = Recent[bytes]()


class HiddenReply(NamedTuple):
    """What stands in place of one reply."""

    messages: list[Json]
    owed: list[tuple[int, Json]]  # our results that belong among the client's, each with its call's position


class _Digested(NamedTuple):
    raw: Json  # kept, so that its identity is not used again
    is_reply: bool
    gist: bytes
    digest: bytes


class _Run(NamedTuple):
    """Neighbouring messages of the model's, which a client may split or join as it likes."""

    number: int
    start: int
    end: int
    gist: bytes  # of the history up to its end
    source: bytes  # of the whole request ahead of it

    @property
    def node(self) -> bytes:
        return hashed(self.source + self.gist)

    @property
    def slot(self) -> str:
        return hidden_slot(self.number, self.node)

    @property
    def loose_slot(self) -> str:
        """Where release 0.1.0 filed it, whatever the system prompt and the tools."""
        return hidden_slot(self.number, self.gist)


def tagged(message: Json) -> Json:
    return {**message, HIDDEN_TAG: True}


class HiddenRounds:
    """The hidden rounds of one request's history.

    They are all filed under the conversation's first reply, so a history is read only as far as its last one.
    """

    def __init__(self, archive: Archive, scope: Scope, api: Replies, request: Request, memo: Memo) -> None:
        self._archive, self._scope, self._api, self._request, self._memo = archive, scope, api, request, memo
        self._messages = request.messages
        self.has_restored = False

    def restored(self) -> list[Json]:
        """The history as the model had it."""
        history, runs = list(self._messages), self._runs(self._messages)
        if not (first := next(runs, None)):
            return history
        stored = {record.slot: record.value for record in self._archive.records(self._scope, [first.node, first.gist])}
        deepest = max(map(hidden_number, stored), default=0)
        held, found = HeldText(self._api, self._request), []
        for run in [first, *islice(runs, deepest)]:
            if value := stored.get(run.slot) or stored.get(run.loose_slot):
                truth = HiddenReply(*decode(value))
                if run.slot in stored or held.covers(*truth):
                    found.append((run, truth))
        for run, truth in reversed(found):
            self._restore(history, run, truth)
        self.has_restored = bool(found)
        return history

    def remember(self, shown: Sequence[Json], truth: HiddenReply, tip: bytes) -> None:
        """Store the truth behind the reply that the client is `shown`, for as long as the link `tip` lasts."""
        runs = list(self._runs([*self._messages, *shown]))
        # A reply that is not all one run could not be found again.
        if shown and runs and runs[-1].start <= len(self._messages) == runs[-1].end - len(shown):
            value = hidden_value([*self._messages[runs[-1].start :], *truth.messages], truth.owed)
            self._archive.commit(self._scope, records=[Record(runs[0].node, runs[-1].slot, value, tip)])

    def _runs(self, messages: Iterable[Json]) -> Iterator[_Run]:
        gist, numbers, start = sha256(b"hidden rounds"), count(), None
        source = ahead = self._prompt_digest()
        for index, message in enumerate(map(self._digested, messages)):
            if message.is_reply:
                start, ahead = (index, source) if start is None else (start, ahead)
            elif start is not None:
                yield _Run(next(numbers), start, index, gist.digest()[:ID_SIZE], ahead)
                start = None
            gist.update(message.gist)
            source = hashed(source + message.digest)
        if start is not None:
            yield _Run(next(numbers), start, index + 1, gist.digest()[:ID_SIZE], ahead)

    def _digested(self, raw: Json) -> _Digested:
        format = self._api.format
        known: _Digested | None = self._memo.get(key := (format.name, id(raw)))
        if not known:
            message, identity = format.read(raw), canonical(format.identity(raw))
            known = _Digested(raw, message.role == "assistant", _gist_of(message), hashed(identity))
            self._memo.put(key, known, len(identity))
        return known

    def _prompt_digest(self) -> bytes:
        request = self._request
        system = [(part.text, part.media) for part in request.system if not part.text.startswith(_BILLING_HEADER)]
        prompt = system, request.tools, [request.body.get(name) for name in _PROMPTS_ON_SERVER]
        return _prompts.get(prompt, lambda: fingerprint([system, list(map(unmarked, request.tools)), prompt[2]]))

    def _restore(self, history: list[Json], run: _Run, truth: HiddenReply) -> None:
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


def _gist_of(message: Message) -> bytes:
    if message.role == "assistant":
        return b"".join([_gist(part) for part in message.parts])
    texts = [text for part in message.parts for text in (part.text, *(one.data for one in part.media))]
    return b"" if message.role == "system" else to_bytes(f"\0{message.role}\0{''.join(texts)}\0")


def _gist(part: Part) -> bytes:
    if part.kind == "call":
        return to_bytes(f"\0{part.id}\0" if _has_id(part) else f"\0{part.name}\0{_arguments(part)}\0")
    return to_bytes(part.text).translate(None, b" \t\r\n") if part.kind == "text" else b""


def _has_id(call: Part) -> bool:
    """Gemini's ids are optional, so clients add and drop them freely."""
    return "id" in call.raw or "call_id" in call.raw


def _arguments(call: Part) -> str:
    return json.dumps(as_object(call.text), sort_keys=True)

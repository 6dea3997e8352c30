"""A transcript, read once for any number of replays: its messages, and what each call of the model needed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.errors import FormatError
from ctxfold.history import EntryFactory
from ctxfold.messages import Json, Message
from ctxfold.replay import facts
from ctxfold.replay.billing import Block
from ctxfold.state.speaker import words_of
from ctxfold.tokens import Tokenizer, counter_for

_PLACE = re.compile(r"[Mm]essage \d+")


@dataclass(frozen=True, eq=False)
class Piece:
    """A message in a history or a view."""

    message: Message
    block: Block
    text: str  # as `facts.shown_by` gives it
    position: int = -1  # in the history; -1 for what the context manager wrote or edited
    words: str = ""  # what a person wrote in it
    aged: Piece | None = None  # the same after the user's next turn, if the provider then drops its reasoning


class Call(NamedTuple):
    end: int  # the history at this call is `messages[:end]`
    needed: list[str]  # the facts that the reply takes from that history
    anchors: list[str]  # the system prompt, the task, and the user's newest words


class Recording:
    """`body` is a request of any of the four APIs, with the whole run as its messages."""

    def __init__(
        self,
        body: Json,
        model: str | None = None,
        *,
        format: str | None = None,
        tokenizer: Tokenizer | None = None,
        is_user: Callable[[Json], bool | None] | None = None,
    ) -> None:
        self.format = formats.named(format) if format else formats.detect(body, formats.listed(body), model or "")
        self.request = self.format.unpack(body)
        self.model = model or self.request.model  # "" if nobody names one
        self.counted_as = self.model or self.format.usual_model
        self.counter = counter_for(self.counted_as, self.format.name, tokenizer)
        self.overhead = Block("overhead", self.counter.system(self.request) + self.counter.tools(self.request))
        self.messages = list(self.request.messages)
        self.pieces: list[Piece] = []
        for position, raw in enumerate(self.messages):
            try:
                self.pieces.append(self._read(raw, position, is_user))
            except (FormatError, RecursionError) as error:
                raise FormatError(f"Message {position}: {error}") from None
        self._originals = {id(raw): piece for raw, piece in zip(self.messages, self.pieces, strict=True)}
        self._own_faults: set[str] = set()
        self._own_faults = self.faults([piece.message for piece in self.pieces])
        self.calls = list(self._calls())

    @classmethod
    def under(cls, settings: Mapping[str, Any], body: Json) -> Recording:
        """The run as a `Context` with these settings reads it."""
        return cls(body, **{name: settings.get(name) for name in ("model", "format", "tokenizer", "is_user")})

    def body_at(self, end: int) -> Json:
        return self.format.pack(self.request, self.messages[:end])

    def piece(self, raw: Any) -> Piece:
        return self._originals.get(id(raw)) or self._read(raw)

    def faults(self, messages: Sequence[Message]) -> set[str]:
        """Why the provider would refuse these messages, apart from what is wrong in the transcript itself."""
        return {_PLACE.sub("a message", fault) for fault in formats.problems(self.format, messages)} - self._own_faults

    def _read(self, raw: Any, position: int = -1, is_user: Callable[[Json], bool | None] | None = None) -> Piece:
        if not isinstance(raw := formats.plain(raw), dict):
            raise FormatError("It is not an object.")
        entry = EntryFactory(self.format, self.counter).read(raw)
        message = entry.message
        words = words_of(message, self.pieces[-1].message if position else None, is_user) if position >= 0 else ""
        piece = Piece(message, Block(entry.digest, entry.tokens), facts.shown_by(message), position, words)
        if entry.reasoning and not self.counter.reads_old_reasoning(self.request):
            return replace(piece, aged=replace(piece, block=Block(entry.digest, entry.tokens - entry.reasoning)))
        return piece

    def _calls(self) -> Iterator[Call]:
        used = dict(self._replies())
        first = facts.first_seen((fact for each in used.values() for fact in each), (p.text for p in self.pieces))
        system = [piece.text for piece in takewhile(lambda piece: piece.message.role == "system", self.pieces)]
        task = newest = ""
        for piece in self.pieces[len(system) :]:
            end = piece.position
            if end in used and end > len(system):
                needed = [fact for fact in used[end] if first.get(fact, end) < end]
                yield Call(end, needed, [anchor for anchor in dict.fromkeys([*system, task, newest]) if anchor])
            elif piece.words:
                newest = facts.flattened(piece.words)
                task = task or newest

    def _replies(self) -> Iterator[tuple[int, list[str]]]:
        spans_messages = self.format.parts_are_items or self.format.joins_turns
        for role, run in groupby(self.pieces, lambda piece: piece.message.role):
            if role == "assistant":
                reply = list(run)[: None if spans_messages else 1]
                yield reply[0].position, facts.used_by([piece.message for piece in reply])

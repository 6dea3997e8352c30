"""A transcript, read once for any number of replays: its messages, and what each call of the model needed."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, takewhile
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.history import EntryFactory
from ctxfold.messages import Json, Message, Request, Tool
from ctxfold.replay import facts
from ctxfold.replay.billing import Block
from ctxfold.replay.conditions import conditions_of
from ctxfold.replay.receipts import Receipt
from ctxfold.state.speaker import words_of
from ctxfold.tokens import Tokenizer, counter_for
from ctxfold.tokens.models import bare_name, most_input

_PLACE = re.compile(r"[Mm]essage \d+")
_SETTINGS = ("model", "format", "tokenizer", "is_user", "window", "cache_seconds")


@dataclass(frozen=True, eq=False)
class Piece:
    """A message in a history or a view."""

    message: Message
    block: Block
    text: str  # as `facts.shown_by` gives it
    position: int = -1  # in the history; -1 for what the context manager wrote or edited
    words: str = ""  # what a person wrote in it
    aged: Piece | None = None  # the same after the user's next turn, if the provider then drops its reasoning

    @cached_property
    def quotable(self) -> str:
        return facts.quotable_in(self.message)


class Call(NamedTuple):
    end: int  # the history at this call is `messages[:end]`
    # What the reply takes from that history, each with the position of the first message that has it.
    names: dict[str, int]
    edited_lines: dict[str, int]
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
        window: int | None = None,
        cache_seconds: float | None = None,
        receipts: Mapping[int, Receipt] | None = None,
    ) -> None:
        self.format = formats.named(format) if format else formats.detect(body, formats.listed(body), model or "")
        self.request = self.format.unpack(body)
        self.model = model or self.request.model  # "" if nobody names one
        self.counted_as = self.model or self.format.usual_model
        self.counter = counter_for(self.counted_as, self.format.name, tokenizer)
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
        receipts = receipts or {}
        self.calls = list(self._calls({at for at, each in receipts.items() if each.is_inherited}))
        self.system_text = facts.flattened("\n".join(part.text for part in self.request.system))

        logged = self._overhead_of(self.request)
        opening = sum(piece.block.tokens for piece in self._preamble)
        self.conditions = conditions_of(
            self.request._replace(model=self.counted_as),
            [receipts.get(call.end, Receipt()) for call in self.calls],
            [logged + tokens for tokens in self._sizes()],
            logged + opening,
            cache_seconds,
            is_same_model=bare_name(self.request.model or self.model) == bare_name(self.model),
        )
        self.overhead = Block("overhead", logged + self.conditions.unlogged)
        self.fixed = self.overhead.tokens + opening  # the system prompt and the tools
        self._sendable = self._with_unlogged_prompt()

        try:
            self.most_input = most_input(self.model, window, self.request.max_output)
        except CtxfoldError as error:
            raise FormatError(str(error)) from None
        self.accepted = max((each.usage.input for each in self.conditions.receipts if each.usage), default=0)

    @classmethod
    def under(cls, settings: Mapping[str, Any], body: Json, receipts: Mapping[int, Receipt] | None = None) -> Recording:
        """The run as a `Context` with these settings reads it."""
        return cls(body, receipts=receipts, **{name: settings.get(name) for name in _SETTINGS})

    def body_at(self, end: int) -> Json:
        return self.body_with(self.messages[:end])

    def body_with(self, messages: list[Any]) -> Json:
        return self.format.pack(self._sendable, messages)

    def pieces_of(self, view: Sequence[Any], after: int, end: int) -> list[Piece]:
        """Messages that stand for those between two positions. A copy that differs only in tags is its original."""
        pieces = []
        for raw in reversed(view):
            piece = self._originals.get(id(raw)) or self._read(raw)
            if piece.position < 0:
                twins = self._positions.get(piece.block.content, [])
                if (count := bisect_left(twins, end)) and twins[count - 1] > after:
                    piece = self.pieces[twins[count - 1]]
            pieces.append(piece)
            end = end if piece.position < 0 else piece.position
        return pieces[::-1]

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

    @cached_property
    def _positions(self) -> dict[object, list[int]]:
        positions = defaultdict(list)
        for piece in self.pieces:
            positions[piece.block.content].append(piece.position)
        return positions

    @property
    def _preamble(self) -> list[Piece]:
        return list(takewhile(lambda piece: piece.message.role == "system", self.pieces))

    def _overhead_of(self, request: Request) -> int:
        return self.counter.system(request) + self.counter.tools(request)

    def _sizes(self) -> Iterator[int]:
        """The tokens that the provider reads of each call's messages."""
        ends, tokens, passing = {call.end for call in self.calls}, 0, 0
        for piece in self.pieces:
            if piece.position in ends:
                yield tokens
            if piece.message.role == "user":
                tokens, passing = tokens - passing, 0
            elif self.format.starts_afresh(piece.message):
                tokens = passing = 0
            tokens += piece.block.tokens
            passing += piece.block.tokens - (piece.aged or piece).block.tokens

    def _with_unlogged_prompt(self) -> Request:
        """The request with a tool as large as what the log omits, so that a budget leaves the room that it would."""

        def padded(words: int) -> Request:
            tool = self.format.tool(Tool("unlogged", " word" * words, {"type": "object", "properties": {}}))
            return self.format.unpack({**self.request.body, "tools": [*self.request.tools, tool]})

        if not (guess := self.conditions.unlogged) or (least := self._overhead_of(padded(0))) > self.overhead.tokens:
            return self.request
        per_word = max(self._overhead_of(padded(guess)) - least, 1) / guess
        return padded(min(round((self.overhead.tokens - least) / per_word), 4 * guess))

    def _calls(self, inherited: set[int]) -> Iterator[Call]:
        replies = dict(self._replies(inherited))
        names = {end: facts.names_in(reply) for end, reply in replies.items()}
        lines = {end: facts.lines_edited_by(reply) for end, reply in replies.items()}
        named = facts.first_seen(chain(*names.values()), (piece.text for piece in self.pieces))
        quoted = facts.first_seen(chain(*lines.values()), (piece.quotable for piece in self.pieces))
        system = [piece.text for piece in self._preamble]
        task = newest = ""
        for piece in self.pieces[len(system) :]:
            end = piece.position
            if end in replies and end > len(system):
                anchors = [anchor for anchor in dict.fromkeys([*system, task, newest]) if anchor]
                yield Call(end, _earlier(names[end], named, end), _earlier(lines[end], quoted, end), anchors)
            elif piece.words:
                newest = facts.flattened(piece.words)
                task = task or newest

    def _replies(self, inherited: set[int]) -> Iterator[tuple[int, list[Message]]]:
        spans_messages = self.format.parts_are_items or self.format.joins_turns
        for is_reply, run in groupby(
            self.pieces, lambda piece: piece.message.role == "assistant" and piece.position not in inherited
        ):
            if is_reply:
                reply = list(run)[: None if spans_messages else 1]
                yield reply[0].position, [piece.message for piece in reply]


def _earlier(used: Sequence[str], places: Mapping[str, int], end: int) -> dict[str, int]:
    return {fact: places[fact] for fact in used if places.get(fact, end) < end}

"""What each stored call held: its history and its view, as the pieces that the replay page draws."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from ctxfold import formats
from ctxfold.archive import Archive, decode
from ctxfold.history import EntryFactory
from ctxfold.messages import Json
from ctxfold.replay import facts
from ctxfold.replay.billing import Block
from ctxfold.replay.recording import Piece
from ctxfold.state.speaker import words_of
from ctxfold.stats import OWNER
from ctxfold.stats.records import SCOPE, Call, Views
from ctxfold.tokens import counter_for


class Received(NamedTuple):
    """Both are empty if the request was not fitted, or has expired."""

    history: Sequence[Piece] = ()
    view: Sequence[Piece] = ()

    def lacks(self, later: Received) -> Iterator[tuple[str, str, Piece]]:
        """Each name or line that the reply took from the history, and the view does not show, with its holder.

        A reply is stored only as part of a `later` history.
        """
        end = len(self.history)
        if self.view == self.history or later.history[:end] != self.history:
            return
        following = (piece.message for piece in later.history[end:])
        reply = list(takewhile(lambda message: message.role == "assistant", following))
        for kind, used, text_of in (
            ("name", facts.names_in(reply), attrgetter("text")),
            ("line", facts.lines_edited_by(reply), attrgetter("quotable")),
        ):
            unseen = [fact for fact in used if not any(fact in text_of(piece) for piece in self.view)]
            for fact, position in facts.first_seen(unseen, map(text_of, self.history)).items():
                yield kind, fact, self.history[position]


class Reader:
    """Each message is read once, and is the same piece in every history and view."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._views = archive, Views(archive)
        self._heads = {head.tip: head for head in archive.heads(OWNER, SCOPE.conversation)}
        self._histories: dict[bytes, tuple[list[Json], int]] = {}  # by tip: a branch that holds it, and its end there
        self._messages: dict[bytes, Json] = {}  # by key
        self._pieces: dict[tuple[int, int], Piece] = {}  # by the message's identity and position

    def received(self, calls: Sequence[Call]) -> list[Received]:
        """The last comes first, since its history mostly holds those before it."""
        return [self._received(call) for call in reversed(calls)][::-1]

    def _received(self, call: Call) -> Received:
        is_stored = self._views.at(call, []) is not None  # or every branch would be searched for it
        messages = self._history(bytes.fromhex(call.tip)) if is_stored else []
        if not messages or (view := self._views.at(call, messages)) is None:
            return Received()
        factory = EntryFactory(formats.named(call.format), counter_for(call.model, call.format, None))
        history: list[Piece] = []
        for position, raw in enumerate(messages):
            history.append(self._piece(factory, raw, position, history))
        originals = dict(zip(map(id, messages), history, strict=True))
        system = takewhile(lambda piece: piece.message.role == "system", history)
        return Received(history, [*system, *(originals.get(id(raw)) or self._piece(factory, raw) for raw in view)])

    def _history(self, tip: bytes) -> list[Json]:
        """Only a branch's head knows the system messages, so a tip inside a branch is found by loading the heads."""
        while tip not in self._histories and self._heads:
            head = self._heads.pop(tip, None) or self._heads.pop(next(iter(self._heads)))
            messages = [self._decoded(each, each) for each in head.system]
            for link in self._archive.chain(SCOPE, head.tip):
                messages.append(self._decoded(link.key, link.message))
                self._histories.setdefault(link.key, (messages, len(messages)))
        messages, end = self._histories.get(tip, ([], 0))
        return messages[:end]

    def _decoded(self, key: bytes, message: bytes) -> Json:
        return self._messages.get(key) or self._messages.setdefault(key, decode(message))

    def _piece(self, factory: EntryFactory, raw: Json, position: int = -1, before: Sequence[Piece] = ()) -> Piece:
        if (id(raw), position) not in self._pieces:
            message, tokens = (entry := factory.read(raw)).message, entry.tokens
            words = words_of(message, before[-1].message if before else None)
            piece = Piece(message, Block(entry.digest, tokens), facts.shown_by(message), position, words)
            self._pieces[id(raw), position] = piece
        return self._pieces[id(raw), position]

"""What stays word for word in its own role, and what gives way when that is too much."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from math import log, sqrt
from typing import NamedTuple

from ctxfold import clients
from ctxfold.fold.draft import Gap
from ctxfold.state.topics import topics
from ctxfold.strategies.steplog.stretches import Piece, Place, Stretch

# Shares of all that a log may take.
ALL_SHARE = 0.85  # what is in force stays whole up to this
CROWDED_SHARE = 0.5  # and is otherwise cut down to this
OUTPUT_SHARE = 0.4  # the most for what arrived as tool output

FRAME = 8  # tokens around a message
MARK = 18
BRIEF_RESULT = 300  # characters that stay beside something in force
LATEST_TURNS = 3
RARE = 5  # a word in more turns than this does not tie one to a rule

_RANK: dict[str, int] = {convention.kind: rank for rank, convention in enumerate(clients.CONVENTIONS)}


class InForce(NamedTuple):
    edits: dict[Stretch, dict[Place, str]]  # the rounds that stay, each with the parts that it does not show whole
    tokens: int
    wanted: int  # the room in which nothing would have given way


def in_force(gap: Gap, folded: Sequence[Stretch], shown: Sequence[Stretch]) -> InForce:
    required = {entry.ref for entry in gap.shown if entry.position < 0}  # their room is already set aside
    homes = {piece: stretch for stretch in folded for piece in stretch.pieces}
    free = {piece for piece in homes if gap.history[piece.place[0]].ref in required and not piece.is_output}
    live = [piece for piece in _current([*folded, *shown]) if piece in homes and piece not in free]

    def size(pieces: Collection[Piece]) -> int:
        return sum(piece.tokens for piece in pieces) + sum(_frame(each, gap) for each in {homes[p] for p in pieces})

    outputs = sorted(
        (piece for piece in live if piece.is_output), key=lambda piece: (_RANK[piece.kind], -piece.place[0])
    )
    wanted = max(size(live) / ALL_SHARE, sum(piece.tokens for piece in outputs) / OUTPUT_SHARE)
    allowed = set(_within(([piece] for piece in outputs), OUTPUT_SHARE * gap.most))
    live = [piece for piece in live if piece in allowed or not piece.is_output]
    if size(live) > ALL_SHARE * gap.most:
        rules = _rules(gap, live)
        pasted = [piece for piece in live if piece.kind in ("pasted", "notice") and piece not in rules]
        rest = [piece for piece in live if piece not in set(pasted)] if pasted else live
        if size(rest) <= ALL_SHARE * gap.most:
            live = [*rest, *_within(([piece] for piece in reversed(pasted)), CROWDED_SHARE * gap.most - size(rest))]
        else:
            live = _within(_ranked(rest, rules), CROWDED_SHARE * gap.most)
    kept = {*live, *free}
    edits = {each: _edits(each, kept) for each in folded if not kept.isdisjoint(each.pieces)}
    return InForce(edits, size(live) + sum(_frame(each, gap) for each in {homes[p] for p in free}), int(wanted))


def _current(stretches: Sequence[Stretch]) -> list[Piece]:
    """In order, without those that a later one has replaced or completed."""
    current, slots, ended = [], set[str](), set[str]()
    for piece in reversed(
        [piece for each in sorted(stretches, key=lambda each: each.span.start) for piece in each.pieces]
    ):
        ended.update([piece.ends] if piece.ends else ())
        if piece.kind != "routine" and piece.slot not in slots and not (ended and piece.slot.startswith(tuple(ended))):
            current.append(piece)
            slots.update([piece.slot] if piece.slot else ())
    return current[::-1]


def _frame(stretch: Stretch, gap: Gap) -> int:
    """What a round takes beside its pieces."""
    if "frame" not in stretch.remembered:
        held = {piece.place for piece in stretch.pieces if piece.is_output and piece.kind != "rules"}
        others = [
            step for step in stretch.steps if not (step.answer and any(step.answer[0].position == at for at, _ in held))
        ]
        texts = [stretch.said, *(step.call.text + step.outcome() for step in others)]
        stretch.remembered["frame"] = (
            FRAME * len(stretch.round.entries) + MARK * len(stretch.steps) + sum(map(gap.count, texts))
        )
    return int(stretch.remembered["frame"])


def _within(groups: Iterator[list[Piece]], room: float) -> list[Piece]:
    """The first groups that fit, each whole or not at all."""
    taken: dict[Piece, None] = {}
    for group in groups:
        if (tokens := sum(piece.tokens + FRAME for piece in group if piece not in taken)) <= room:
            taken |= dict.fromkeys(group)
            room -= tokens
    return list(taken)


def _rules(gap: Gap, pieces: Sequence[Piece]) -> list[Piece]:
    quotes: dict[int, list[str]] = {}
    for quote in gap.notes.quotes:
        quotes.setdefault(quote.position, []).append(quote.text)
    return [
        piece
        for piece in pieces
        if any(text[:40] in piece.text or text[-40:] in piece.text for text in quotes.get(piece.place[0], ()))
    ]


def _ranked(pieces: Sequence[Piece], rules: Sequence[Piece]) -> Iterator[list[Piece]]:
    """The latest requests, what the client put in force, rules with what revises them, then what says most."""
    said = [piece for piece in pieces if piece.kind not in _RANK]
    subjects = {piece: {term for term in topics(piece.text) if not any(map(str.isdigit, term))} for piece in said}
    turns_with = Counter(term for terms in subjects.values() for term in terms)

    def with_revisions(piece: Piece) -> list[Piece]:
        rare = {term for term in subjects[piece] if turns_with[term] <= RARE}
        later = [other for other in said if other.place > piece.place and not rare.isdisjoint(subjects[other])]
        lifting = [other for other in rules if other.place > piece.place][:1]
        return [piece, *later[-3:], *lifting]

    def news(piece: Piece) -> float:
        return (
            sum(log(len(said) / turns_with[term]) for term in sorted(subjects[piece]))
            / sqrt(piece.tokens + FRAME)
            / sqrt(len(subjects[piece]) + 3)
        )

    turns = [list(group) for _, group in groupby(said, lambda piece: piece.place[0])]
    yield from turns[:-2:-1]
    yield from (
        [piece] for piece in sorted(set(pieces) - set(said), key=lambda piece: (_RANK[piece.kind], piece.place))
    )
    for pair in zip(rules, reversed(rules), strict=True):  # the earliest and the latest take turns, so no flood wins
        yield from map(with_revisions, pair)
    yield from turns[: -LATEST_TURNS - 1 : -1]
    yield from ([piece] for piece in sorted(said, key=lambda piece: (news(piece), piece.place), reverse=True))


def _edits(stretch: Stretch, kept: Collection[Piece]) -> dict[Place, str]:
    edits = {}
    answers = {id(step.answer[1]): step for step in stretch.steps if step.answer}
    for entry in stretch.round.entries:
        for index, part in enumerate(entry.message.parts):
            own = [piece for piece in stretch.pieces if piece.place == (entry.position, index)]
            if part.kind == "result" and (step := answers.get(id(part))):
                texts = [piece.text for piece in own if piece in kept]
                if part.text not in texts and (len(part.text) > BRIEF_RESULT or part.media):
                    edits[entry.position, index] = "\n".join([step.outcome(), *texts])
            elif gone := {piece for piece in own if piece not in kept and (piece.text.strip() or part.media)}:
                runs = groupby(own, gone.__contains__)
                texts = ["[…]\n" if is_gone else "".join(piece.text for piece in run) for is_gone, run in runs]
                edits[entry.position, index] = "".join(texts).strip()
    return edits

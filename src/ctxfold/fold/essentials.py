"""What every view must show, and how it gives way when even that is too much."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from ctxfold.entries import Entry, Round, rounds_of, tokens_of
from ctxfold.fold.pairs import narrowed, pairs_of, rewritten
from ctxfold.fold.scribe import Scribe
from ctxfold.fold.squeeze import Source, Squeezer, stamp
from ctxfold.messages import Message, Part

WHOLE_SHARE = 0.7  # of the room: a newest round up to this size stays whole, which leaves the log its share
SHRUNK_SHARE = 0.4  # of the room: what a larger one is shrunk to
SMALL_PART = 450  # tokens: a part this small is shrunk only if the budget forces it
FORCED_SHARE = 0.7  # of the room: what a forced cut leaves, so that the next step does not force another
GREETING_TOKENS = 9  # a first message no longer than this, such as "Hi", is not yet the task

_NOT_A_PERSONS: tuple[Source, ...] = ("output", "model")


class Essentials(NamedTuple):
    opening: tuple[Entry, ...]  # up to the task
    repeated: tuple[Entry, ...]  # the person's newest message, and a late task, in case their rounds are folded
    newest: Round

    @property
    def entries(self) -> list[Entry]:
        return [*self.opening, *self.repeated, *self.newest.entries]

    def squeezed(self, squeezer: Squeezer, goal: int, sources: Collection[Source]) -> Essentials:
        entries = iter(squeezer.squeeze(self.entries, goal, sources))
        opening, repeated = tuple(islice(entries, len(self.opening))), tuple(islice(entries, len(self.repeated)))
        return Essentials(opening, repeated, Round(tuple(entries)))


def opening_end(history: Sequence[Entry], start: int) -> int:
    """The opening runs through the first user turns, as far as the one that a person wrote."""
    end = None
    for entry in islice(history, start, None):
        role = entry.message.role
        if role == "tool" or entry.message.only("call") or (role == "assistant" and end):
            break
        if role == "user":
            end = entry.position + 1
            if entry.words:
                break
    return end or start


def repeated(history: Sequence[Entry], seen: Collection[int], scribe: Scribe) -> tuple[Entry, ...]:
    """Copies of the person's first and last messages, unless their positions are among those `seen`."""
    opening = list(islice((entry for entry in history if entry.words), 2))
    first = opening[: 2 if opening and opening[0].tokens <= GREETING_TOKENS else 1]
    last = next((entry for entry in reversed(history) if entry.words), None)
    wanted = {entry.position: entry for entry in (*first, last) if entry and entry.position not in seen}
    return tuple(_copy(entry, scribe) for entry in wanted.values())


def _copy(entry: Entry, scribe: Scribe) -> Entry:
    message = entry.message if entry.message.role == "user" else Message.of_text("user", entry.words)
    return scribe.add(message)._replace(ref=entry.ref, key=entry.key, words=entry.words)


def fitted(essentials: Essentials, limit: int, squeezer: Squeezer, has_gap: bool) -> Essentials:
    """Within `limit` if that can be done at all, and otherwise as small as it can be."""
    if tokens_of(essentials.entries) > limit:
        smallest = _with_last_calls(essentials, 1, squeezer.scribe).squeezed(squeezer, 0, _NOT_A_PERSONS)
        if tokens_of(smallest.entries) > limit:
            bare = smallest.squeezed(squeezer, 0, ["person"])
            if tokens_of(bare.entries) > limit:
                return bare
            essentials = _with_shorter_words(essentials, smallest, bare, limit, squeezer)
    essentials = _with_room_for_the_log(essentials, limit, squeezer, has_gap)
    return essentials if tokens_of(essentials.entries) <= limit else _forced(essentials, limit, squeezer)


def _with_shorter_words(
    essentials: Essentials, smallest: Essentials, bare: Essentials, limit: int, squeezer: Squeezer
) -> Essentials:
    """A person's messages cannot all fit. The smaller ones stay whole as far as they can."""
    least, whole = tokens_of(bare.entries), []
    for entry, cut in sorted(zip(smallest.entries, bare.entries, strict=True), key=lambda pair: pair[0].tokens):
        if entry.words and least + entry.tokens - cut.tokens <= limit:
            least += entry.tokens - cut.tokens
            whole.append(entry.ref)
    excess = tokens_of(smallest.entries) - _forced_goal(least, limit)
    return essentials.squeezed(squeezer._replace(whole=whole), tokens_of(essentials.entries) - excess, ["person"])


def _forced(essentials: Essentials, limit: int, squeezer: Squeezer) -> Essentials:
    """Drop reasoning, then calls if their marks alone are too many, and shrink all that no person wrote."""
    scribe, calls = squeezer.scribe, len(pairs_of(essentials.newest))
    kept = essentials._replace(newest=rewritten(essentials.newest, scribe.format.without_reasoning, scribe))
    while (least := tokens_of(kept.squeezed(squeezer, 0, _NOT_A_PERSONS).entries)) > limit and calls:
        calls //= 2
        kept = _with_last_calls(essentials, max(calls, 1), scribe)
    return kept.squeezed(squeezer, _forced_goal(least, limit), _NOT_A_PERSONS).squeezed(squeezer, limit, ["person"])


def _forced_goal(least: int, limit: int) -> int:
    return least + int(FORCED_SHARE * (limit - least))


def _with_room_for_the_log(essentials: Essentials, limit: int, squeezer: Squeezer, has_gap: bool) -> Essentials:
    room = limit - tokens_of(essentials.opening) - tokens_of(essentials.repeated)
    newest: Sequence[Entry] = essentials.newest.entries
    for sources in (_NOT_A_PERSONS[:1], _NOT_A_PERSONS):
        if tokens_of(newest) > room * (WHOLE_SHARE if has_gap else 1):
            share = SHRUNK_SHARE if has_gap else FORCED_SHARE
            newest = squeezer.squeeze(newest, int(room * share), sources, SMALL_PART)
    return essentials._replace(newest=Round(tuple(newest)))


def _with_last_calls(essentials: Essentials, number: int, scribe: Scribe) -> Essentials:
    """A batch that is too large even for marks keeps only its last calls."""
    round_ = essentials.newest
    if not any(result for _, result in pairs_of(round_)[-number:]):
        return essentials._replace(newest=rewritten(round_, scribe.format.without_reasoning, scribe))
    first, *rest = narrowed(round_, slice(-number, None), scribe, is_newest=True).entries
    # Where each call is a message of its own, the heading names the ones that are left out.
    if not scribe.format.parts_are_items and len(pairs_of(round_)) > number:
        mark = Part(
            "text", f"[Other calls of #{first.ref}, and their results, are folded ({stamp(round_.entries[-1])})]"
        )
        first = scribe.edit(first, first.message.with_parts([mark, *first.message.parts]))
    return essentials._replace(newest=Round((first, *rest)))


def foldable_rounds(entries: Sequence[Entry], history: Sequence[Entry], start: int) -> list[Round]:
    """The rounds of a view from position `start` on, without what ctxfold added to them."""
    own = (entry for entry in entries if entry.position >= start)
    return list(rounds_of(entry if entry.edited and not entry.annotated else history[entry.position] for entry in own))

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
    first = next((entry for entry in history if entry.words), None)
    last = next((entry for entry in reversed(history) if entry.words), None)
    wanted = {entry.position: entry for entry in (first, last) if entry and entry.position not in seen}
    return tuple(_copy(entry, scribe) for entry in wanted.values())


def _copy(entry: Entry, scribe: Scribe) -> Entry:
    message = entry.message if entry.message.role == "user" else Message.of_text("user", entry.words)
    return scribe.add(message)._replace(ref=entry.ref, key=entry.key, words=entry.words)


def fitted(essentials: Essentials, limit: int, squeezer: Squeezer, has_gap: bool) -> Essentials:
    """Within `limit` if that can be done at all. Output gives way first, then the model's words, then a person's."""
    if tokens_of(essentials.entries) > limit:
        smallest = _smallest(essentials, squeezer)
        if tokens_of(smallest.entries) > limit:
            bare = smallest.squeezed(squeezer, 0, ["person"])
            if tokens_of(bare.entries) > limit:
                return bare
            cut = tokens_of(smallest.entries) - _forced_goal(bare, limit)
            essentials = essentials.squeezed(squeezer, tokens_of(essentials.entries) - cut, ["person"])
    essentials = _with_room_for_the_log(essentials, limit, squeezer, has_gap)
    if tokens_of(essentials.entries) <= limit:
        return essentials
    calls = len(pairs_of(essentials.newest))
    kept = essentials._replace(
        newest=rewritten(essentials.newest, squeezer.scribe.format.without_reasoning, squeezer.scribe)
    )
    while tokens_of((floor := kept.squeezed(squeezer, 0, ["output", "model"])).entries) > limit and calls:
        kept = _with_last_calls(essentials, max(calls // 2, 1), squeezer.scribe)
        calls //= 2
    result = kept.squeezed(squeezer, _forced_goal(floor, limit), ["output", "model"])
    return result.squeezed(squeezer, limit, ["person"])


def _forced_goal(floor: Essentials, limit: int) -> int:
    least = tokens_of(floor.entries)
    return least + int(FORCED_SHARE * (limit - least))


def _with_room_for_the_log(essentials: Essentials, limit: int, squeezer: Squeezer, has_gap: bool) -> Essentials:
    room = limit - tokens_of(essentials.opening) - tokens_of(essentials.repeated)
    newest: Sequence[Entry] = essentials.newest.entries
    sources: tuple[Source, ...] = ("output", "model")
    for source in sources:
        if tokens_of(newest) > room * (WHOLE_SHARE if has_gap else 1):
            share = SHRUNK_SHARE if has_gap else FORCED_SHARE
            newest = squeezer.squeeze(newest, int(room * share), sources[: sources.index(source) + 1], SMALL_PART)
    return essentials._replace(newest=Round(tuple(newest)))


def _smallest(essentials: Essentials, squeezer: Squeezer) -> Essentials:
    return _with_last_calls(essentials, 1, squeezer.scribe).squeezed(squeezer, 0, ["output", "model"])


def _with_last_calls(essentials: Essentials, number: int, scribe: Scribe) -> Essentials:
    """A batch that is too large even for marks keeps only its last calls."""
    round_ = essentials.newest
    if not pairs_of(round_):
        return essentials._replace(newest=rewritten(round_, scribe.format.without_reasoning, scribe))
    first, *rest = narrowed(round_, slice(-number, None), scribe, also=("text", "media")).entries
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

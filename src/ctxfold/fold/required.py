"""What every view must show, and how it gives way when even that is too much."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from ctxfold.entries import Entry, Round, rounds_of, tokens_of
from ctxfold.fold.pairs import narrowed, pairs_of, rewritten
from ctxfold.fold.shrinking import MessageShrinker, Source
from ctxfold.history import EntryFactory, stamp
from ctxfold.messages import Message, Part

WHOLE_SHARE = 0.7  # of the room: a newest round up to this size stays whole, which leaves the log its share
SHRUNK_SHARE = 0.4  # of the room: what a larger one is shrunk to
SMALL_PART = 450  # tokens: a part this small is shrunk only if the budget forces it
FORCED_SHARE = 0.7  # of the room: what a forced cut leaves, so that the next step does not force another
GREETING_TOKENS = 9  # a first message no longer than this, such as "Hi", is not yet the task

_NOT_A_PERSONS: tuple[Source, ...] = ("output", "model", "call")


class Required(NamedTuple):
    opening: tuple[Entry, ...]  # up to the task
    repeated: tuple[Entry, ...]  # the person's newest message, and a late task, in case their rounds are folded
    newest: Round

    @property
    def entries(self) -> list[Entry]:
        return [*self.opening, *self.repeated, *self.newest.entries]

    def shrunk(self, shrinker: MessageShrinker, goal: int, sources: Collection[Source]) -> Required:
        entries = iter(shrinker.shrink(self.entries, goal, sources))
        opening, repeated = tuple(islice(entries, len(self.opening))), tuple(islice(entries, len(self.repeated)))
        return Required(opening, repeated, Round(tuple(entries)))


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


def repeated(history: Sequence[Entry], seen: Collection[int], factory: EntryFactory) -> tuple[Entry, ...]:
    """Copies of the person's first and last messages, unless their positions are among those `seen`."""
    opening = list(islice((entry for entry in history if entry.words), 2))
    first = opening[: 2 if opening and opening[0].tokens <= GREETING_TOKENS else 1]
    last = next((entry for entry in reversed(history) if entry.words), None)
    wanted = {entry.position: entry for entry in (*first, last) if entry and entry.position not in seen}
    return tuple(_copy(entry, factory) for entry in wanted.values())


def _copy(entry: Entry, factory: EntryFactory) -> Entry:
    message = entry.message if entry.message.role == "user" else Message.of_text("user", entry.words)
    return factory.add(message)._replace(ref=entry.ref, key=entry.key, words=entry.words)


def fitted(required: Required, limit: int, shrinker: MessageShrinker, has_gap: bool, in_force: int) -> Required:
    """Within `limit` if that can be done at all, and otherwise as small as it can be."""
    if tokens_of(required.entries) > limit:
        smallest = _with_last_calls(required, 1, shrinker.factory).shrunk(shrinker, 0, _NOT_A_PERSONS)
        if tokens_of(smallest.entries) > limit:
            bare = smallest.shrunk(shrinker, 0, ["person"])
            if tokens_of(bare.entries) > limit:
                return bare
            required = _with_shorter_words(required, smallest, bare, limit, shrinker)
    required = _with_room_for_the_log(required, limit, shrinker, has_gap, in_force)
    if tokens_of(required.entries) <= limit:
        return required
    forced = _forced(required, limit, shrinker)
    return forced._replace(newest=shrinker.owning_up(forced.newest, required.newest))


def _with_shorter_words(
    required: Required, smallest: Required, bare: Required, limit: int, shrinker: MessageShrinker
) -> Required:
    """A person's messages cannot all fit. The smaller ones stay whole as far as they can."""
    least, whole = tokens_of(bare.entries), []
    for entry, cut in sorted(zip(smallest.entries, bare.entries, strict=True), key=lambda pair: pair[0].tokens):
        if entry.words and least + entry.tokens - cut.tokens <= limit:
            least += entry.tokens - cut.tokens
            whole.append(entry.ref)
    excess = tokens_of(smallest.entries) - _forced_goal(least, limit)
    return required.shrunk(shrinker._replace(whole=whole), tokens_of(required.entries) - excess, ["person"])


def _forced(required: Required, limit: int, shrinker: MessageShrinker) -> Required:
    """Drop reasoning, then calls if their marks alone are too many, and shrink all that no person wrote."""
    factory, calls = shrinker.factory, len(pairs_of(required.newest))
    kept = required._replace(newest=rewritten(required.newest, factory.without_reasoning, factory))
    while (least := tokens_of(kept.shrunk(shrinker, 0, _NOT_A_PERSONS).entries)) > limit and calls:
        calls //= 2
        kept = _with_last_calls(required, max(calls, 1), factory)
    return kept.shrunk(shrinker, _forced_goal(least, limit), _NOT_A_PERSONS).shrunk(shrinker, limit, ["person"])


def _forced_goal(least: int, limit: int) -> int:
    return least + int(FORCED_SHARE * (limit - least))


def _with_room_for_the_log(
    required: Required, limit: int, shrinker: MessageShrinker, has_gap: bool, in_force: int
) -> Required:
    room = limit - tokens_of(required.opening) - tokens_of(required.repeated)
    newest: Sequence[Entry] = required.newest.entries
    for sources in (_NOT_A_PERSONS[:1], _NOT_A_PERSONS[:2]):
        if tokens_of(newest) > min(room * (WHOLE_SHARE if has_gap else 1), room - in_force):
            goal = min(int(room * (SHRUNK_SHARE if has_gap else FORCED_SHARE)), room - in_force)
            newest = shrinker.shrink(newest, goal, sources, SMALL_PART)
    return required._replace(newest=Round(tuple(newest)))


def _with_last_calls(required: Required, number: int, factory: EntryFactory) -> Required:
    """A batch that is too large even for marks keeps only its last calls."""
    round_ = required.newest
    if not any(result for _, result in pairs_of(round_)[-number:]):
        return required._replace(newest=rewritten(round_, factory.without_reasoning, factory))
    first, *rest = narrowed(round_, slice(-number, None), factory, is_newest=True).entries
    # Where each call is a message of its own, the heading names the ones that are left out.
    if not factory.format.parts_are_items and len(pairs_of(round_)) > number:
        mark = Part(
            "text", f"[Other calls of #{first.ref}, and their results, are folded ({stamp(round_.entries[-1])})]"
        )
        parts = sorted([mark, *first.message.parts], key=lambda part: part.kind != "reasoning")
        first = factory.edit(first, first.message.with_parts(parts))
    return required._replace(newest=Round((first, *rest)))


def foldable_rounds(entries: Sequence[Entry], history: Sequence[Entry], start: int) -> list[Round]:
    """The rounds of a view from position `start` on, without what ctxfold added to them."""
    own = (entry for entry in entries if entry.position >= start)
    runs: list[list[Entry]] = []
    for entry in own:
        # Two replies that an earlier fold made neighbours must not be taken for one.
        if not runs or _were_apart(runs[-1][-1], entry, history):
            runs.append([])
        runs[-1].append(entry if entry.edited and not entry.annotated else history[entry.position])
    return [round_ for run in runs for round_ in rounds_of(run)]


def _were_apart(one: Entry, other: Entry, history: Sequence[Entry]) -> bool:
    between = history[one.position + 1 : other.position]
    return one.message.role == other.message.role == "assistant" and any(
        each.message.role != "assistant" for each in between
    )

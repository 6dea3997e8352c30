"""What may be added to a view between folds. Nothing that was already sent changes, so the cache stays warm."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ctxfold.entries import Entry, Round, rounds_of
from ctxfold.fold.layout import annotated
from ctxfold.fold.pairs import pairs_of, rewritten, running_on_server, unbound
from ctxfold.fold.seams import spliced
from ctxfold.fold.shrinking import MessageShrinker
from ctxfold.fold.stubs import pointing
from ctxfold.history import EntryFactory, History, stamp

CARRY_ON = "[Carry on from before this note.]"


def capped(
    entries: Sequence[Entry], unsent: int, limit_for: Callable[[str], int | None], shrinker: MessageShrinker
) -> Sequence[Entry]:
    """The entries, with each result among the last `unsent` held to its tool's limit."""
    first = len(entries) - unsent
    since = entries[first].position
    while first > 0 and not (entries[first].message.role == "assistant" != entries[first - 1].message.role):
        first -= 1
    rounds: list[Round] = []
    is_changed = False
    for round_ in rounds_of(entries[first:]):
        before = unbound(round_, shrinker.factory) if is_changed else round_
        rounds.append(shrinker.cap(before, limit_for, since) if round_.is_reply else before)
        is_changed |= rounds[-1] != before
    return [*entries[:first], *(entry for round_ in rounds for entry in round_.entries)] if is_changed else entries


def with_stubs_answered(entries: Sequence[Entry], since: int, history: History, room: int) -> Sequence[Entry]:
    """The entries, with what a stub in the newest round points at, if that is out of view."""
    *_, newest = rounds_of(entries)
    if any(entry.message.role == "tool" and entry.position < since for entry in newest.entries):
        return entries  # it was sent in part
    in_view = {entry.position for entry in entries if entry.is_original}
    answered = pointing(newest, history.entries, history.factory, in_view, room)
    return entries if answered == newest else [*entries[: -len(newest.entries)], *answered.entries]


def with_update(entries: Sequence[Entry], unsent: int, text: str, factory: EntryFactory) -> list[Entry]:
    """The entries with a note in the user's role, as late as the provider allows."""
    *_, newest = rounds_of(entries)
    last = entries[-1]
    # While a server's own tool is running, the user's side may send nothing but results.
    if last.message.role != "assistant" and not running_on_server(newest):
        if not unsent:
            return spliced([entries, [factory.say("user", f"{text}\n{CARRY_ON}")]], factory)
        if last.message.role == "user" or (last.message.role == "tool" and factory.format.text_may_follow_results):
            return [*entries[:-1], annotated(last, text, factory)]
    before = entries[: -len(newest.entries)]
    if (kept := unbound(newest, factory)) != newest:
        text += f"\n[The reasoning in #{newest.entries[0].ref} is folded ({stamp(last)})]"
    return spliced([before, [factory.say("user", text)], kept.entries], factory)


def is_mid_reply(entries: Sequence[Entry]) -> bool:
    """Whether the newest round still waits for a result, or for what follows its reasoning."""
    *_, newest = rounds_of(entries)
    is_reasoning = all(part.kind == "reasoning" for part in entries[-1].message.parts)
    return is_reasoning or any(not (result or call.is_open) for call, result in pairs_of(newest))


def without_bound_reasoning(entries: Sequence[Entry], factory: EntryFactory) -> list[Entry]:
    """For a provider that has refused it, whatever we knew of the model."""
    rounds = (rewritten(round_, factory.format.after_edit, factory) for round_ in rounds_of(entries))
    return [entry for round_ in rounds for entry in round_.entries]

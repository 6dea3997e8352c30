"""Calls and their results: mending broken pairs, and keeping only some."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Sequence

from ctxfold.entries import Entry, Round
from ctxfold.fold.seams import BRIDGE_BY_USER
from ctxfold.formats import broken_pairs, take_call
from ctxfold.history import EntryFactory
from ctxfold.messages import Message, Part

NO_RESULT = "[No result was recorded for this call.]"

Located = tuple[Entry, Part]


def pairs_of(round_: Round) -> list[tuple[Part, Located | None]]:
    """Each call with its result, if it has one."""
    calls: list[Part] = []
    waiting: list[Part] = []
    results: dict[int, Located] = {}
    for entry in round_.entries:
        for part in entry.message.parts:
            if part.kind == "call":
                calls.append(part)
                waiting.append(part)
            elif part.kind == "result" and (call := take_call(waiting, part)):
                results[id(call)] = entry, part
    return [(call, results.get(id(call))) for call in calls]


def unpaired_results(round_: Round) -> list[Located]:
    """Those of calls that were made in an earlier round, or never."""
    paired = {id(result[1]) for _, result in pairs_of(round_) if result}
    return [
        (entry, part) for entry in round_.entries for part in entry.message.only("result") if id(part) not in paired
    ]


def running_on_server(round_: Round) -> list[Part]:
    """The calls to a server's own tools whose results are still to come."""
    parts = [part for entry in round_.entries for part in entry.message.parts]
    done = {part.id for part in parts if part.kind == "server_result"}
    return [part for part in parts if part.kind == "server_call" and part.id not in done]


def settled(round_: Round, factory: EntryFactory, background: Collection[str] = ()) -> tuple[Round, list[str]]:
    """The round made valid behind a fold, and what had to be repaired. It may answer the `background` calls."""
    repairs: list[str] = []
    if any(broken_pairs(factory.format, [entry.message for entry in round_.entries], background)):
        round_ = _mended(round_, factory, {"", *background}, repairs)
    return unbound(round_, factory), repairs


def unbound(round_: Round, factory: EntryFactory) -> Round:
    """The round without what its provider ties to the prefix that it was written behind."""
    return rewritten(round_, factory.after_edit, factory)


def rewritten(
    round_: Round, change: Callable[[list[Message]], Sequence[Message | None]], factory: EntryFactory
) -> Round:
    messages = change([entry.message for entry in round_.entries])
    changed = zip(round_.entries, messages, strict=True)
    return Round(tuple(factory.edit(entry, message) for entry, message in changed if message))


def narrowed(round_: Round, calls: slice, factory: EntryFactory, is_newest: bool = False) -> Round:
    """The round with only these calls and their results. The newest also keeps what the next reply depends on."""
    round_ = rewritten(round_, factory.without_reasoning, factory)
    kept = {id(part) for call, result in pairs_of(round_)[calls] if result for part in (call, result[1])}
    if is_newest:
        kept.update(map(id, [*running_on_server(round_), *(result for _, result in unpaired_results(round_))]))

    def narrow(message: Message) -> Message | None:
        kinds = ("reasoning",) if message.role == "assistant" else ("text", "media") if is_newest else ()
        if is_newest and message.role == "system":
            return message
        parts = [part for part in message.parts if id(part) in kept or part.kind in kinds]
        return None if not parts else message if len(parts) == len(message.parts) else message.with_parts(parts)

    round_ = rewritten(round_, lambda messages: [narrow(message) for message in messages], factory)
    return unbound(round_, factory)


def _ends_reply(entries: Sequence[Entry], index: int, factory: EntryFactory) -> bool:
    is_continued = index + 1 < len(entries) and entries[index + 1].message.role == "assistant"
    return not (is_continued and (factory.format.parts_are_items or factory.format.joins_turns))


def _mended(round_: Round, factory: EntryFactory, late: Collection[str], repairs: list[str]) -> Round:
    """Every call is followed at once by its result, or by a note that it has none. Stray results are left out."""
    pairs = deque(pairs_of(round_))
    paired = {id(result[1]) for _, result in pairs if result}
    placed: set[int] = set()

    def rest_of(entry: Entry) -> list[Part]:
        parts = entry.message.parts
        return [part for part in parts if part.kind != "result" or (part.id in late and id(part) not in paired)]

    due: list[tuple[Part, Located | None]] = []
    entries: list[Entry] = []
    for index, entry in enumerate(round_.entries):
        if entry.message.role != "tool":
            entries.append(entry)
            calls = [pairs.popleft() for _ in entry.message.only("call")]
            calls = [(call, result) for call, result in calls if result or not call.is_open]
            repairs += [f"#{entry.ref}: the call {call.id} had no result" for call, result in calls if not result]
            due += calls
            if due and _ends_reply(round_.entries, index, factory):
                entries += _results(due, placed, rest_of, factory)
                due = []
            continue
        strays = [part for part in entry.message.only("result") if id(part) not in paired and part.id not in late]
        repairs += [f"#{entry.ref}: the result {part.id} had no call, and is left out" for part in strays]
        if entry.position not in placed and (rest := rest_of(entry)):
            entries.append(factory.edit(entry, Message("user", tuple(rest))))
    if round_.entries[-1].message.role == "tool" and entries and entries[-1].message.role == "assistant":
        entries.append(factory.say("user", BRIDGE_BY_USER))  # a view must not end with the model's turn
    if not repairs:
        repairs.append(f"#{round_.entries[0].ref}: its results did not follow it directly")
    return Round(tuple(entries))


def _results(
    pairs: Sequence[tuple[Part, Located | None]],
    placed: set[int],
    rest_of: Callable[[Entry], list[Part]],
    factory: EntryFactory,
) -> list[Entry]:
    parts = [result[1] if result else factory.format.answer(call, NO_RESULT) for call, result in pairs]
    sources = [result[0] if result else None for _, result in pairs]
    if not factory.format.results_share_a_message:
        return [source or factory.add(Message("tool", (part,))) for source, part in zip(sources, parts, strict=True)]
    home = next((source for source in sources if source and source.position not in placed), None)
    if home is None:
        return [factory.add(Message("tool", tuple(parts)))]
    placed.add(home.position)
    return [factory.edit(home, home.message.with_parts([*parts, *rest_of(home)]))]

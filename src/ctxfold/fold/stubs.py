"""Some clients answer a repeated call with "unchanged since you last read it", which a fold would leave dangling."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ctxfold import clients
from ctxfold.entries import Entry, Round, rounds_of
from ctxfold.fold.pairs import Located, pairs_of
from ctxfold.formats.values import as_object, either
from ctxfold.history import EntryFactory, stamp
from ctxfold.messages import Part


def pointing(
    round_: Round, history: Sequence[Entry], factory: EntryFactory, in_view: Collection[int] = (), room: int = 0
) -> Round:
    """The round with a ref beside each stub whose original is not `in_view`, and that text if it fits in `room`."""
    for call, result in pairs_of(round_):
        if result and not result[0].edited and _is_stub(result[1]):
            (entry, stub), meant = result, _meant(call, history[: round_.entries[0].position])
            if meant and meant[0].position not in in_view:
                text = f"{stub.text}\n[The earlier result is #{meant[0].ref} ({stamp(entry)})]"
                text += f"\n{meant[1].text}" if meant[0].tokens <= room else ""
                current = next(each for each in round_.entries if each.position == entry.position)
                parts = [stub.saying(text) if part == stub else part for part in current.message.parts]
                edited = factory.edit(current, current.message.with_parts(parts))
                round_ = Round(tuple(edited if each is current else each for each in round_.entries))
    return round_


def _is_stub(result: Part) -> bool:
    return len(result.text) <= clients.LONGEST_STUB and bool(clients.STUB.search(result.text))


def _meant(call: Part, earlier: Sequence[Entry]) -> Located | None:
    """The last real result of the same call, or else of the same tool for the same file."""
    arguments = as_object(call.text)
    path = either(arguments, *clients.PATH_KEYS)
    found = [
        (as_object(each.text), result)
        for round_ in rounds_of(earlier)
        for each, result in pairs_of(round_)
        if result and each.name == call.name and not _is_stub(result[1])
    ]
    same = [result for given, result in found if given == arguments]
    same = same or [result for given, result in found if path and either(given, *clients.PATH_KEYS) == path]
    return same[-1] if same else None

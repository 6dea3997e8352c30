"""How calls are stored. Add to these records, and change none.

Record    Node                   Slot           Value                                 It lasts
call      of its day, in UTC     the call's id  the fields of `Call`, by name         30 days
view      of the call's id       sent           `view_records`                        as long as its history
message   of its own digest      message        a message that ctxfold wrote or cut   the same
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ctxfold.archive import Archive, Record, Scope, decode, encode
from ctxfold.entries import Entry
from ctxfold.history import fingerprint
from ctxfold.messages import Json, Usage
from ctxfold.stats import OWNER

SCOPE = Scope(OWNER, "")
DAY = 86_400


class Call(NamedTuple):
    """One request of a client's. Sizes are in tokens, by ctxfold's count, and prices in dollars."""

    id: str
    at: float  # when it began
    run: str
    client: str
    session: str
    model: str = ""
    title: str = ""
    is_shadow: bool = False
    is_answered: bool = False  # a compaction, which the relay answered itself
    status: int = 200
    notices: dict[str, str] = {}  # noqa: RUF012
    usages: Sequence[Usage] = ()  # as billed, for each round
    costs: Sequence[float] = ()  # the same, where the prices are known
    read_price: float = 0.0  # of one cached token
    miss_price: float = 0.0  # of one that is not cached yet
    lifetime: float = 0.0  # of the cache, in seconds
    # The rest is there if the request was fitted.
    format: str = ""
    thread: str = ""  # the key of the history's first message: each subagent has its own
    tip: str = ""  # and of its last
    has_tools: bool = False
    budget: int = 0
    fixed: int = 0  # the system prompt and the tools
    view: int = 0
    kept: int = 0  # of the view, what is as in the thread's last one
    history: int = 0  # that the client holds
    rewritten: int = 0  # of the thread's last history, from where the client has changed it
    folds: int = 0
    recalls: int = 0


def call_record(call: Call) -> Record:
    return Record(_day_node(int(call.at // DAY)), call.id, encode(call._asdict()))


def calls_in(archive: Archive, days: int) -> list[Call]:
    """Those of the last days, in order."""
    now = time.time()
    nodes = map(_day_node, range(int(now // DAY) - days, int(now // DAY) + 1))
    calls = (_call(decode(record.value)) for record in archive.records(SCOPE, nodes))
    return sorted((call for call in calls if call.at >= now - days * DAY), key=lambda call: call.at)


def view_records(id: str, view: Sequence[Entry], tip: bytes, stored: set[bytes]) -> Iterator[Record]:
    """A view is a list: a range of positions, counted from the system prompt's start, or a message's digest.

    `stored` has the digests that need no record.
    """
    items: list[Any] = []
    for entry in view:
        if not entry.is_original:
            items.append(entry.digest.hex())
            if entry.digest not in stored:
                yield Record(_message_node(entry.digest.hex()), "message", encode(entry.message.raw), tip)
        elif items and isinstance(items[-1], list) and items[-1][1] == entry.position:
            items[-1][1] += 1
        else:
            items.append([entry.position, entry.position + 1])
    yield Record(_view_node(id), "sent", encode(items), tip)


class Views:
    """What the model received at each call."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._messages: dict[str, Json] = {}

    def at(self, call: Call, history: Sequence[Json]) -> list[Json] | None:
        """The messages after the system prompt. `history` includes any that hold it. None if they have expired."""
        if not (records := self._archive.records(SCOPE, [_view_node(call.id)])):
            return None
        items = decode(records[0].value)
        wanted = {_message_node(item): item for item in items if isinstance(item, str) and item not in self._messages}
        self._messages |= {wanted[each.node]: decode(each.value) for each in self._archive.records(SCOPE, wanted)}
        if not self._messages.keys() >= set(wanted.values()):
            return None
        pieces = ([self._messages[item]] if isinstance(item, str) else history[slice(*item)] for item in items)
        return [message for piece in pieces for message in piece]


def _call(fields: Json) -> Call:
    known = {name: value for name, value in fields.items() if name in Call._fields}
    return Call(**known)._replace(usages=[Usage(*each) for each in fields["usages"]])


def _day_node(day: int) -> bytes:
    return fingerprint(["calls", day])


def _view_node(id: str) -> bytes:
    return fingerprint(["sent", id])


def _message_node(digest: str) -> bytes:
    return fingerprint(["message", digest])

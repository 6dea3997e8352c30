"""Every record that ctxfold writes, field by field. Released stores hold these bytes: add to them, and change none.

A record hangs on a node, in a slot, and its value is JSON. The tables are in `archive/schema.py`. A message's key is
`history.next_key` of the key before it, or of `root_key` for the first.

    Record    Node                           Slot                           Value
    view      the newest message's key       view:SETTINGS:AFTER:CHANGES    `view_value`
    usage     the same                       usage:SETTINGS:AFTER           `usage_record`
    alias     `alias_node` of a view's key   alias                          the length of the history behind it
    outline   `outline_node`                 outline:VIEW'S KEY             `outline_value`
    change    the hash of those before it    change                         a `Change`, or `definition_value`
    hidden    the first reply's digest       hidden:REPLY'S NUMBER:DIGEST   `hidden_value`
    session   `session_node`                 session:THE NEWEST KEY         the time, and the first message's key
    summary   `summary_node`                 summary                        null: its tip is what the summary replaces

`stats/records.py` has the records of `ctxfold run`.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ctxfold import strategies
from ctxfold.archive import Record, Scope, decode, encode
from ctxfold.entries import Entry
from ctxfold.erasable import erasable_cache
from ctxfold.fold.sent import LastFold, Ledger, Sent, View
from ctxfold.history import History, fingerprint, hashed
from ctxfold.messages import Json
from ctxfold.naming import label_of, name_of
from ctxfold.settings import Settings
from ctxfold.state.active import Active
from ctxfold.state.anchors import Anchor
from ctxfold.state.changes import Change
from ctxfold.state.modules import Module, ModuleLibrary
from ctxfold.state.notes import Notes
from ctxfold.state.rules import Quote
from ctxfold.state.tasks import Task
from ctxfold.tokens.calibration import Calibration

ALIAS_SLOT, CHANGE_SLOT = "alias", "change"

# The fields of each row, in their stored order.
_CALIBRATION = ("margin", "counted", "reported", "rate", "ceiling")
_LEDGER = ("unfolded", "carried", "unsent", "unwritten")
_NOTES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "anchors": (Anchor, ("kind", "text", "name", "by")),
    "quotes": (Quote, ("text", "ref", "position", "force", "since", "date", "revised_by")),
    "tasks": (Task, ("id", "title", "status", "depends_on", "output", "by", "output_by")),
    "modules": (Active, ("name", "text", "by")),
}
_STRATEGIES: dict[type, str] = {
    strategies.StepLog: "StepLog()",
    strategies.Truncate: "Truncate()",
    strategies.PriorityTruncate: "PriorityTruncate()",
    strategies.FinishedFirst: "FinishedFirst()",
    strategies.SlidingWindow: "SlidingWindow(rounds={0.rounds})",
    strategies.Mask: "Mask(keep={0.keep})",
    strategies.KeyFacts: "KeyFacts(keep={0.keep})",
}


class Filing(NamedTuple):
    """A stored view is replayed only under the settings, model and API that made it."""

    key: str
    related_turns: bool  # what a fold's record means if it does not say


class Found(NamedTuple):
    """A view's record or a usage's. They sort in the order in which they were made."""

    depth: int
    serial: int
    is_usage: bool
    id: str
    after: str  # the id of the record that it builds on
    is_fold: bool  # then it stands on its own
    room: int | None
    calibration: Calibration
    change_heads: tuple[str, ...]
    notes: Notes | None
    fields: Json


@erasable_cache(1_024)
def root_key(scope: Scope) -> bytes:
    return fingerprint([scope.owner, scope.conversation])


def filing(settings: Settings, model: str, api: str) -> Filing:
    steps = settings.chain.steps
    names = [_STRATEGIES[type(step)].format(step) if type(step) in _STRATEGIES else label_of(step) for step in steps]
    names += ["Truncate()"] * isinstance(steps[-1], strategies.Mask | strategies.FinishedFirst)
    fields = [
        f"{settings.ceiling}, {settings.window}, Chain({', '.join(names)}), {settings.summaries}",
        f"({settings.rounds_to_keep}, {settings.trigger_rounds})",
        str(sorted(f"({tool!r}, {cap})" for tool, cap in settings.caps.items())),
        f"({name_of(settings.tokenizer)!r}, {name_of(settings.is_user)!r}), {settings.compaction!r}",
        *([f"keep_tools={sorted(settings.keep_tools)}"] if settings.keep_tools else []),
        *([] if settings.related_turns else ["related_turns=False"]),
        *([f"trigger={label_of(settings.trigger)}"] if settings.trigger else []),
    ]
    key = hashed(ascii((f"({', '.join(fields)})", model, api)).encode())[:8].hex()
    return Filing(key, any(isinstance(step, strategies.StepLog | strategies.KeyFacts) for step in steps))


def view_slot(filed: Filing, before: Sent, after: Sent, modules: ModuleLibrary | None = None) -> str:
    """`modules` set it apart from the view of a handle that has the same history, and other modules."""
    slot = f"view:{filed.key}:{before.record}:{fingerprint(after.change_heads)[:8].hex()}"
    return slot if modules is None else f"{slot}:{fingerprint([[each.name, each.text] for each in modules])[:8].hex()}"


def view_value(filed: Filing, before: Sent, after: Sent) -> bytes:
    """What sets `after` apart from `before`, at the same depth."""
    is_fold = after.folds != before.folds
    old, new = before.view.entries, after.view.entries
    differences = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one is not other)
    keep = 0 if is_fold else next(differences, min(len(old), len(new)))
    fields: Json = {
        "after": before.record,
        "serial": before.order[1] + 1,
        "marks": after.change_heads,
        "calibration": _row(after.calibration, _CALIBRATION),
        "ledger": _row(after.ledger, _LEDGER),
        "keep": keep,
        "view": [_item(entry) for entry in new[keep:]],
    }
    if is_fold or after.notes != before.notes:
        notes = {name: [_row(each, row) for each in getattr(after.notes, name)] for name, (_, row) in _NOTES.items()}
        fields |= {"notes": notes | {"subtask": after.notes.subtask}, "subtasks": after.subtasks}
    if is_fold:
        last = after.fold
        fold = {"log_end": last.log_end, "shares": last.shares, "memo": last.memo, "room": last.room}
        related = {} if last.related_turns == filed.related_turns else {"related": last.related_turns}
        fields |= {
            "folds": after.folds,
            "fold": fold
            | {"unfinished": last.unfinished, "early": last.folds_early, "settled": last.settled}
            | related,
        }
    return encode(fields)


def usage_record(filed: Filing, sent: Sent, node: bytes) -> Record:
    fields = {"after": sent.record, "serial": sent.order[1], "calibration": _row(sent.calibration, _CALIBRATION)}
    return Record(node, f"usage:{filed.key}:{sent.record}", encode(fields))


def is_filed(filed: Filing, slot: str) -> bool:
    return slot.startswith((f"view:{filed.key}:", f"usage:{filed.key}:"))


def found(record: Record, depth: int) -> Found:
    fields, notes = decode(record.value), None
    if rows := fields.get("notes"):
        lists = {name: tuple(_made(kind, row, each) for each in rows[name]) for name, (kind, row) in _NOTES.items()}
        notes = Notes(**lists, subtask=rows["subtask"])
    return Found(
        depth,
        fields["serial"],
        record.slot.startswith("usage:"),
        record_id(record),
        fields["after"],
        "fold" in fields,
        fields.get("fold", {}).get("room"),
        _made(Calibration, _CALIBRATION, fields["calibration"]),
        tuple(fields.get("marks", ())),
        notes,
        fields,
    )


def record_id(record: Record) -> str:
    return hashed(record.node + record.value)[:8].hex()


def replayed(sent: Sent, record: Found, history: History, filed: Filing) -> Sent:
    """The state after a record, from the state at its depth."""
    sent, fields = sent._replace(calibration=record.calibration), record.fields
    if record.is_usage:
        return sent
    if record.notes:
        sent = sent._replace(notes=record.notes, subtasks=tuple((at, name) for at, name in fields["subtasks"]))
    if fold := fields.get("fold"):
        related = fold.get("related", filed.related_turns)
        last = LastFold(fold["log_end"], fold["shares"], fold["memo"], fold["room"], fold["unfinished"], related)
        last = last._replace(folds_early=fold.get("early", False), settled=tuple(fold.get("settled", ())))
        sent = sent._replace(folds=fields["folds"], fold=last)
    sent = sent._replace(ledger=_made(Ledger, _LEDGER, fields.get("ledger", Ledger())))
    entries = [*sent.view.entries[: fields["keep"]], *(_entry(item, history) for item in fields["view"])]
    view, order = View.of(entries, history.factory), (sent.depth, record.serial)
    return sent._replace(view=view, change_heads=record.change_heads, record=record.id, order=order)


def alias_node(key: bytes) -> bytes:
    return hashed(b"view" + key)


def outline_node(entries: Sequence[Entry], index: int) -> bytes:
    """Of a stamped message. Anyone can type one in the user's role, so there the turn before it counts too."""
    is_typed = entries[index].message.role != "tool" and index > 0 and entries[index - 1].message.role != "system"
    return hashed(b"stamp" + (entries[index - 1].digest if is_typed else b"") + entries[index].digest)


def outline_slot(key: bytes) -> str:
    return f"outline:{key.hex()}"


def outline_value(entries: Sequence[Entry], start: int, length: int) -> bytes:
    """Each message's short name, with its place after the system prompt; and how many originals they stand for."""
    return encode(
        [[[short_name(each), each.position - start if each.position >= 0 else None] for each in entries], length]
    )


def short_name(entry: Entry) -> str:
    return entry.digest[:6].hex()


def first_change_node(scope: Scope | None) -> bytes:
    return fingerprint(["journal", scope and [scope.owner, scope.conversation]])


def definition_value(module: Module) -> Change:
    fields = {"name": module.name, "text": module.text, "description": module.description}
    return {"op": "define", "module": fields | {"phases": module.phases, "keywords": module.keywords}}


def defined(change: Change) -> Module | None:
    fields = change.get("module", {})
    names = ("name", "text", "description", "phases", "keywords")
    return Module(*(fields[name] for name in names)) if change["op"] == "define" else None


def hidden_slot(number: int, digest: bytes) -> str:
    return f"hidden:{number}:{digest.hex()}"


def hidden_number(slot: str) -> int:
    return int(slot.split(":")[1])


def hidden_value(messages: Sequence[Json], owed: Sequence[tuple[int, Json]]) -> bytes:
    """What stands in place of one reply, and our results that belong among the client's, each with its position."""
    return encode([messages, owed])


def session_node(name: str, api: str) -> bytes:
    return fingerprint(["session", name, api])


def session_record(name: str, api: str, root: bytes, tip: bytes) -> Record:
    return Record(session_node(name, api), f"session:{tip.hex()}", encode([time.time(), root.hex()]), tip)


def summary_node(words: str) -> bytes:
    return fingerprint(["summary", words])


def summary_record(words: str, tip: bytes) -> Record:
    return Record(summary_node(words), "summary", encode(None), tip)


def _row(value: object, names: Iterable[str]) -> list[Any]:
    return [getattr(value, name) for name in names]


def _made(kind: Any, names: Iterable[str], row: Iterable[Any]) -> Any:
    return kind(
        **{name: tuple(cell) if isinstance(cell, list) else cell for name, cell in zip(names, row, strict=True)}
    )


def _item(entry: Entry) -> Any:
    if entry.is_original:
        return entry.position
    return {"message": entry.message.raw, "position": entry.position, "annotated": entry.annotated}


def _entry(item: Any, history: History) -> Entry:
    if isinstance(item, int):
        return history.entries[item]
    entry = history.factory.read(item["message"])
    if item["position"] < 0:
        return entry
    return history.factory.in_place_of(history.entries[item["position"]], entry)._replace(annotated=item["annotated"])

"""Where a branch stands, and the records from which any process can arrive at the same place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ctxfold.entries import Entry, tokens_of
from ctxfold.fold.scribe import Scribe
from ctxfold.fold.view import View
from ctxfold.messages import Json
from ctxfold.state.modules import ModuleLibrary
from ctxfold.state.notes import Notes
from ctxfold.tokens.calibration import Calibration


class LastFold(NamedTuple):
    log_end: int = -1
    shares: dict[str, int] | None = None  # tokens of the task, the log and the anchors
    memo: Json | None = None  # the writers' own
    room: int | None = None  # what the budget left for messages, if it was that which forced the fold
    unfinished: int | None = None  # where the newest round began, if it had to be closed before its time


class State(NamedTuple):
    calibration: Calibration
    depth: int = 0  # so many entries of the history are taken in
    tokens: int = 0  # of those entries, without the leading system messages
    size: int = 0  # their bytes
    view: View = View()
    notes: Notes = Notes()
    marks: tuple[str, ...] = ()  # how far the program's journals are applied
    subtasks: tuple[tuple[int, str], ...] = ()  # the position at which each one began
    folds: int = 0
    fold: LastFold = LastFold()
    record: str = ""  # the id of the last record
    order: tuple[int, int] = (0, 0)  # its depth, and its number along the branch

    def arrived(
        self, entries: Sequence[Entry], history: Sequence[Entry], scribe: Scribe, modules: ModuleLibrary
    ) -> State:
        """The state with these next entries of the history simply appended."""
        if not entries:
            return self
        state = self
        for entry in entries:
            if (notes := state.notes.heard(entry, history, modules)) is not state.notes:
                state = state.noting(notes, entry.position)
        view = self.view.plus(entries, scribe)
        tokens, size = self.tokens + tokens_of(entries), self.size + sum([entry.size for entry in entries])
        return state._replace(depth=entries[-1].position + 1, tokens=tokens, size=size, view=view)

    def noting(self, notes: Notes, position: int) -> State:
        began = ((position, notes.subtask),) if notes.subtask != self.notes.subtask else ()
        return self._replace(notes=notes, subtasks=self.subtasks + began)

    def stamped(self, history: Sequence[Entry]) -> Sequence[Entry]:
        """The history, with the subtask that was running on each entry that names none of its own."""
        if not self.subtasks:
            return history
        entries = list(history)
        ends = [position for position, _ in self.subtasks[1:]] + [len(history)]
        for (start, name), end in zip(self.subtasks, ends, strict=True):
            entries[start:end] = [each if each.subtask else each._replace(subtask=name) for each in entries[start:end]]
        return entries

    def record_since(self, before: State) -> Json:
        """What sets this state apart from `before`, at the same depth. A fold's record stands on its own."""
        is_fold = self.folds != before.folds
        old, new = before.view.entries, self.view.entries
        differences = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one is not other)
        keep = 0 if is_fold else next(differences, min(len(old), len(new)))
        record = {
            "after": before.record,
            "serial": before.order[1] + 1,
            "marks": self.marks,
            "calibration": self.calibration,
            "keep": keep,
            "view": [_item(entry) for entry in new[keep:]],
        }
        if is_fold or self.notes != before.notes:
            record |= {"notes": self.notes.to_json(), "subtasks": self.subtasks}
        return record | ({"folds": self.folds, "fold": self.fold._asdict()} if is_fold else {})

    def replayed(self, record: Json, record_id: str, history: Sequence[Entry], scribe: Scribe) -> State:
        entries = [*self.view.entries[: record["keep"]], *(_entry(item, history, scribe) for item in record["view"])]
        state = self._replace(
            view=View.of(entries, scribe),
            marks=tuple(record["marks"]),
            calibration=Calibration(*record["calibration"]),
            folds=record.get("folds", self.folds),
            fold=LastFold(**record["fold"]) if "fold" in record else self.fold,
        )
        if "notes" in record:
            subtasks = tuple((position, name) for position, name in record["subtasks"])
            state = state._replace(notes=Notes.from_json(record["notes"]), subtasks=subtasks)
        return state.recorded(record_id, record["serial"])

    def recorded(self, record_id: str, serial: int) -> State:
        return self._replace(record=record_id, order=(self.depth, serial))


def _item(entry: Entry) -> Any:
    if entry.is_original:
        return entry.position
    return {"message": entry.message.raw, "position": entry.position, "annotated": entry.annotated}


def _entry(item: Any, history: Sequence[Entry], scribe: Scribe) -> Entry:
    if isinstance(item, int):
        return history[item]
    entry = scribe.read(item["message"])
    if item["position"] < 0:
        return entry
    return scribe.in_place_of(history[item["position"]], entry)._replace(annotated=item["annotated"])

"""One copy of each file, as the run's reads and edits leave it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ctxfold.strategies.steplog.operations import EVERY_FILE, Operation
from ctxfold.strategies.steplog.scripts import written_by
from ctxfold.strategies.steplog.steps import Step

# How closely the agent has attended to a line.
EDITED, WRITTEN, SOUGHT, SKIMMED = 1.3, 1.0, 1.0, 0.4
SHORT_FILE = 60  # lines, which are read as closely as a range
MOST_REPLACEMENTS = 200  # of one edit that are followed

_SAME_SHARE = 0.8  # of the lines where two passages overlap


class Touch(NamedTuple):
    age: int  # in steps
    closeness: float


@dataclass
class Passage:
    """Lines that follow each other in the file."""

    start: int | None  # the number of the first, give or take the edits that could not be placed
    lines: list[str]
    touches: list[Touch]

    def cut(self, first: int, end: int | None) -> Passage:
        return Passage(self.start and self.start + first, self.lines[first:end], self.touches[first:end])


@dataclass(eq=False)
class File:
    path: str
    step: Step  # the last that touched it
    age: int
    state: str = "read"
    passages: list[Passage] = field(default_factory=list)
    changed_by: Step | None = None  # in a way that the copy does not show
    is_whole: bool = False  # the copy reaches its end
    has_seams: bool = False  # somewhere in it, lines that are apart in the file follow each other
    was_run: bool = False
    written_at: int = 0  # the position of a call that holds all its current text

    @property
    def age_of_copy(self) -> int:
        """A change that the copy does not show makes it no newer."""
        ages = (touch.age for each in self.passages for touch in each.touches) if self.changed_by else ()
        return min(ages, default=self.age)

    def take(self, new: Passage) -> None:
        """Newer lines take the place of what they overlap."""
        kept = []
        for old in self.passages:
            if (shift := _alignment(old, new)) is not None:
                head, tail = old.cut(0, max(shift, 0)), old.cut(shift + len(new.lines), None)
                start = new.start - len(head.lines) if new.start else old.start and old.start + min(shift, 0)
                new = Passage(start, head.lines + new.lines + tail.lines, head.touches + new.touches + tail.touches)
            elif old.start and new.start:
                shift = new.start - old.start
                kept += [old.cut(0, max(shift, 0)), old.cut(max(shift + len(new.lines), 0), None)]
            else:
                kept.append(old)
        self.passages = sorted([*(each for each in kept if each.lines), new], key=lambda each: each.start or 10**9)

    def occurrences(self, text: str) -> int:
        return sum("\n".join(passage.lines).count(text) for passage in self.passages) if text else 0

    def edit(self, edit: Operation, touch: Touch) -> None:
        is_placed = False
        for passage in self.passages if edit.old else ():
            text, done = "\n".join(passage.lines), 0
            while (edit.is_whole or not is_placed) and (at := text.find(edit.old, done)) >= 0:
                text, done, is_placed = text[:at] + edit.text + text[at + len(edit.old) :], at + len(edit.text), True
                first, old, new = text.count("\n", 0, at), edit.old.count("\n") + 1, edit.text.count("\n") + 1
                passage.lines = text.split("\n")
                passage.touches[first : first + old] = [touch] * new
                for later in self.passages:
                    if later.start and passage.start and later.start > passage.start:
                        later.start += new - old
        if not is_placed:
            # What it replaced may still be in the copy in part, or with other white space.
            gone = {line.strip() for line in edit.old.split("\n") if len(line.strip()) > 8}
            self.passages = [piece for passage in self.passages for piece in _without(passage, gone)]
            lines, self.is_whole = edit.text.split("\n"), False
            self.passages.append(Passage(None, lines, [touch] * len(lines)))


class Files:
    def __init__(self) -> None:
        self._files: dict[str, list[File]] = {}  # by base name

    def __iter__(self) -> Iterator[File]:
        return iter(dict.fromkeys(file for files in self._files.values() for file in files))

    def follow(self, step: Step, age: int, has_text: bool) -> None:
        """Without `has_text`, only note which files the step touched."""
        for operation in step.operations:
            if operation.kind == "run":
                for file in self._named(operation.path)[:1]:
                    file.age, script = age, "\n".join(line for each in file.passages for line in each.lines)
                    file.was_run = file.state == "created"
                    for path in written_by(script) if file.state == "created" else ():
                        self._change(path, step, age)
            elif operation.kind == "change":
                self._change(operation.path, step, age)
            elif operation.kind == "delete":
                self._delete(operation.path, step, age)
            else:
                self._apply(operation, step, age, has_text)

    def _apply(self, operation: Operation, step: Step, age: int, has_text: bool) -> None:
        kind, found = operation.kind, self._named(operation.path)
        file = next((each for each in found if " + " not in each.path or each.path == operation.path), None)
        if not file:
            file = File(operation.path, step, age, "created" if kind == "write" else "read")
            for path in operation.path.split(" + "):
                self._files.setdefault(_base(path), []).append(file)
        file.step, file.age = step, age
        if kind != "read":
            file.written_at = step.entry.position if kind == "write" else 0
            file.state = "edited" if file.state == "read" else file.state
            for joint in (each for each in found if each is not file):
                joint.changed_by = step
        if file.changed_by and operation.start != 0:
            file.passages, file.changed_by, file.is_whole = [], None, False
        if not has_text:
            return
        if kind == "edit" and operation.is_whole and file.occurrences(operation.old) > MOST_REPLACEMENTS:
            file.changed_by = step
        elif kind == "edit":
            file.edit(operation, Touch(age, EDITED))
        elif kind == "read":
            file.has_seams = operation.is_run_together or (file.has_seams and not operation.is_whole)
            self._read(file, step.passages[operation], operation.is_whole, age)
        else:
            lines = operation.text.removesuffix("\n").split("\n")
            written = Passage(1 if kind == "write" else None, lines, [Touch(age, WRITTEN)] * len(lines))
            file.passages, file.is_whole = [written] if kind == "write" else [*file.passages, written], kind == "write"

    @staticmethod
    def _read(file: File, passages: list[tuple[int | None, list[str]]], is_whole: bool, age: int) -> None:
        before = (
            {
                line: touch
                for old in file.passages
                for line, touch in zip(old.lines, old.touches, strict=True)
                if len(line) > 20
            }
            if is_whole
            else {}
        )
        if is_whole:
            file.passages, file.is_whole = [], len(passages) == 1 and " + " not in file.path and bool(passages[0][0])
        for start, lines in passages:
            touch = Touch(age, SKIMMED if is_whole and len(lines) > SHORT_FILE else SOUGHT)
            touches = [
                old if (old := before.get(line)) and old.closeness > touch.closeness else touch for line in lines
            ]
            file.take(Passage(start, lines, touches))

    def _change(self, path: str, step: Step, age: int) -> None:
        found = list(self) if path == EVERY_FILE else self._named(path)
        if path != EVERY_FILE and all(" + " in file.path for file in found):
            state = "edited" if found else "perhaps changed"
            self._files.setdefault(_base(path), []).append(File(path, step, age, state))
        for file in found:
            file.changed_by = file.changed_by or step
            if path != EVERY_FILE and " + " not in file.path:
                file.step, file.age, file.state = step, age, "edited" if file.state == "read" else file.state

    def _delete(self, path: str, step: Step, age: int) -> None:
        """A file that the run itself made leaves no trace. The command may not have run, so no more is claimed."""
        files = self._files.get(_base(path), [])
        if own := [file for file in files if file.path == path and file.state == "created"]:
            files.remove(own[0])
        else:
            self._change(path, step, age)

    def _named(self, path: str) -> list[File]:
        """A run reaches one file by a relative path and by an absolute one."""
        if " + " in path:
            return [file for file in self._files.get(_base(path), ()) if file.path == path]
        files = self._files.get(_base(path), ())
        return [file for file in files if any(_is_same(path, other) for other in file.path.split(" + "))]


def _base(path: str) -> str:
    return path.rpartition("/")[2]


def _is_same(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return one == other or (longer.startswith("/") and longer.endswith(f"/{shorter.removeprefix('./')}"))


def _alignment(old: Passage, new: Passage) -> int | None:
    """The index in `old` at which `new` begins, if the two overlap and agree."""
    places = {line: index for index, line in enumerate(old.lines) if len(line) > 12}
    votes = Counter(places[line] - index for index, line in enumerate(new.lines) if line in places)
    for shift, _ in votes.most_common(1):
        pairs = list(zip(old.lines[max(shift, 0) :], new.lines[max(-shift, 0) :], strict=False))
        is_near = not (old.start and new.start) or abs(old.start + shift - new.start) <= 50
        if (
            is_near
            and len(pairs) >= min(3, len(new.lines))
            and sum(a == b for a, b in pairs) >= _SAME_SHARE * len(pairs)
        ):
            return shift
    return None


def _without(passage: Passage, gone: set[str]) -> Iterator[Passage]:
    first = 0
    for index, line in enumerate([*passage.lines, ""]):
        if index == len(passage.lines) or line.strip() in gone:
            if index > first:
                yield passage.cut(first, index)
            first = index + 1

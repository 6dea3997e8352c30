"""The files in play, as blocks of their current text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import ceil, sqrt
from typing import NamedTuple

from ctxfold.fold.draft import Gap
from ctxfold.strategies.steplog import worth
from ctxfold.strategies.steplog.choice import Item
from ctxfold.strategies.steplog.files import EDITED, SHORT_FILE, File, Passage
from ctxfold.strategies.steplog.operations import DOCUMENTS
from ctxfold.strategies.steplog.page import GAP, fenced
from ctxfold.text.names import names_in
from ctxfold.text.patterns import lazy

SHORTEST, LONGEST = 6, 20  # lines of a block
SHORT_SCRIPT = 80
SAMPLE = 60
SERIES = 3  # files whose paths differ only by their numbers
HEADER, MENTION, GAP_MARK = 22, 7, 4  # tokens

_DEFINITION = lazy(
    r"(\s*+)(?:(?:export|default|pub(?:\(\w+\))?|async|abstract|final|static|public|private|protected|override) )*+"
    r"(?:(?:def|class|function|func|fn|fun|interface|struct|enum|trait|impl|type|module|sub) +(?:\([^)]*\) *)?(\w+)"
    r"|(?=.*+(?<=\{))(?!(?:if|else|for|while|switch|catch|return|do)\b)(?:[\w<>\[\]*&:,]+ ){0,3}(\w+)\([^;]*\{$)"
)
_NUMBER = lazy(r"\d+")
_PREAMBLE = ("//", "#", "/*", "*", "@")


class Attention(NamedTuple):
    """What the agent is about, and what it can see anyway."""

    focus: Collection[str]  # the words of the latest talk
    task: str  # the person's first words
    request_age: int  # of the open request
    last_request_age: int  # of the one before it
    lines_in_view: set[str]
    leftovers: float  # a factor for the files of finished work


class _Cut(NamedTuple):
    first: int
    end: int
    within: int | None  # the line of the definition that it belongs to
    name: str  # of that definition, or of its own if it is a signature
    is_signature: bool = False


class _Block(NamedTuple):
    item: Item
    number: int | None  # of its first line
    is_first: bool  # of its passage
    is_signature: bool


@dataclass
class Copy:
    file: File
    blocks: list[_Block] = field(default_factory=list)

    def text(self, end: int) -> str:
        """`end` is the position at which the log ends."""
        lines: list[str] = []
        is_joined, is_same_passage = False, True
        for block in self.blocks:
            is_same_passage &= not (block.is_first and lines)
            if block.item.is_chosen:
                if (block.is_first or not is_joined) and (lines or block.number != 1):
                    lines.append(_gap_before(block, is_same_passage))
                lines.append(block.item.text)
                is_same_passage = True
            is_joined = block.item.is_chosen or (is_joined and not block.item.text.strip())
        if not lines:
            return ""
        file = self.file
        lines += [] if is_joined and file.is_whole else [GAP]
        state = f"as of #{file.step.entry.ref}" + " (a step further down)" * (file.step.entry.position >= end)
        if file.changed_by:
            state = f"OUTDATED: as it was before #{file.changed_by.entry.ref}, which may have changed it"
        state += ", in parts that the command ran together" * file.has_seams
        return f"File {file.path}, {state}:\n" + fenced("\n".join(lines).strip("\n"))


class WorkingSet:
    def __init__(self, files: Iterable[File], parent: Item, gap: Gap) -> None:
        self._files, self._parent, self._count = sorted(files, key=lambda file: -file.age), parent, gap.count
        self._known: dict[str, set[str]] = gap.cache.get("source", {})
        self.names: dict[str, set[str]] = {}  # in each block, for the next fold
        self._copies: list[Copy] = []
        self._mentions: list[tuple[File, Item]] = []

    def items(self, attention: Attention) -> Iterator[Item]:
        newest = next((file for file in reversed(self._files) if file.state == "created"), None)
        series = Counter(_NUMBER.sub("", file.path) for file in self._files)
        for file in self._files:
            if " + " not in file.path:
                tokens = self._count(file.path) + MENTION
                value = worth.FILE_LINE[file.state] * worth.fading(file.age, "step", 0.5)
                self._mentions.append((file, Item(file.path, tokens, value, self._parent, {file.path})))
                yield self._mentions[-1][1]
            weight = worth.OUTDATED if file.changed_by else 1
            weight *= worth.RUN_TOGETHER if " + " in file.path else 1
            is_finished = file.age_of_copy > attention.request_age
            is_case = series[_NUMBER.sub("", file.path)] >= SERIES  # one letter or ticket of many
            if is_finished and (is_case or not _is_document(file)):
                weight *= worth.FINISHED["created" if file.state == "created" else "files"]
                weight *= attention.leftovers
            elif not (is_finished or file.was_run):
                weight *= 1 + worth.JUST_READ * worth.fading(file.age, "moment")
            if not weight and (file.age > attention.last_request_age or file.state != "edited" or file.changed_by):
                continue
            header = Item("", HEADER + self._count(file.path), 0, self._parent, {file.path})
            self._copies.append(copy := Copy(file))
            for passage in file.passages:
                # A scratch script, or a file written for finished work, is of use whole, as a model, or not at all.
                is_model = file.was_run and (file is not newest or len(passage.lines) < SHORT_SCRIPT)
                is_model |= file.state == "created" and is_finished
                scale = worth.SCRATCH if is_model and file is not newest else 1
                # So is a short document: a clause or a remark without the rest can mean the opposite.
                if not is_model and _is_document(file):
                    is_model, scale = True, worth.of_document(self._count("\n".join(passage.lines)))
                    scale *= worth.NAMED_IN_TASK if file.path.rpartition("/")[2] in attention.task else 1
                cuts = [_Cut(0, len(passage.lines), None, "")] if is_model else list(_cuts(passage.lines))
                copy.blocks += self._blocks(passage, cuts, header, file, weight * scale, attention)
            yield from (block.item for block in copy.blocks)

    def text(self, in_view: Collection[int], end: int) -> str:
        """A file needs no copy if a message that is still `in_view` wrote all of it."""
        wanted = (copy for copy in self._copies if not copy.file.written_at or copy.file.written_at not in in_view)
        copies = {copy.file: text for copy in wanted if (text := copy.text(end))}
        lists = [
            _listed(state, [pair for pair in self._mentions if pair[0].state == state]) for state in worth.FILE_LINE
        ]
        return "\n".join(filter(None, [*lists, *copies.values()]))

    def _blocks(
        self, passage: Passage, cuts: list[_Cut], header: Item, file: File, weight: float, attention: Attention
    ) -> list[_Block]:
        age, has_head = file.age, passage.start == 1 and not _is_document(file)
        fading, near = worth.fading(age, "source"), worth.SEEN_NAME["source"] * worth.fading(age, "name", 0.1)
        sample = "\n".join(passage.lines[:: len(passage.lines) // SAMPLE + 1])
        density = self._count(sample) / max(len(sample), 1)  # far quicker than counting each block
        outline, head, items = fading * worth.OUTLINE, fading * worth.HEAD * has_head, {}
        rates = {
            each: worth.SOURCE * each.closeness * worth.fading(each.age, "source") for each in set(passage.touches)
        }
        # The next request is often about what was just done.
        just_edited = {each for each in rates if each.closeness == EDITED and each.age <= attention.last_request_age}
        for first, end, _, name, is_signature in cuts:
            lines, touches = passage.lines[first:end], set(passage.touches[first:end])
            rate = max(map(rates.__getitem__, touches)) + fading * worth.IN_FOCUS * (name in attention.focus)
            rate += outline * is_signature + head * (not name and first < 2 * LONGEST)
            rate *= (
                weight if file.changed_by or just_edited.isdisjoint(touches) else max(weight, worth.FINISHED["edits"])
            )
            text = "\n".join(lines)
            tokens = ceil(density * len(text))
            names = self.names[text] = self._known.get(text) or names_in(text)
            is_shown = attention.lines_in_view.issuperset(lines)
            value = 0 if is_shown else tokens * rate - worth.FRAGMENT["placed" if passage.start or name else "loose"]
            items[first] = Item(text, tokens + GAP_MARK, value, header, names, near, sqrt(weight))
        for cut in cuts:
            items[cut.first].parent = header if cut.within is None else items[cut.within]
        start = passage.start
        return [_Block(items[cut.first], start and start + cut.first, not cut.first, cut.is_signature) for cut in cuts]


def _listed(state: str, mentions: Sequence[tuple[File, Item]]) -> str:
    named = [file for file, item in mentions if item.is_chosen]
    by_step = groupby(named, lambda file: file.step.entry.ref)
    groups = [f"{', '.join(file.path for file in files)} (last in #{ref})" for ref, files in by_step]
    rest = [f"and {len(mentions) - len(named)} more"] * (len(named) < len(mentions))
    return f"Files {state}: {'; '.join([*groups, *rest])}" if named else ""


def _is_document(file: File) -> bool:
    is_short = file.is_whole and sum(len(each.lines) for each in file.passages) <= SHORT_FILE
    return is_short and file.state == "read" and file.path.endswith(DOCUMENTS)


def _gap_before(block: _Block, is_same_passage: bool) -> str:
    if block.number:
        return GAP if block.is_signature else f"[… to about line {block.number}]"
    return GAP if is_same_passage else "[… elsewhere in the file]"


def _cuts(lines: Sequence[str]) -> Iterator[_Cut]:
    """Each signature is a block of its own, so that any part of a definition is shown under it."""
    first = 0
    open_: list[tuple[int, int, str]] = []  # the indentation, line and name of each definition that we are in

    def body(end: int) -> list[_Cut]:
        return [_Cut(first, end, *(open_[-1][1:] if open_ else (None, "")))] if end > first else []

    for at, line in enumerate(lines):
        if defined := _DEFINITION.match(line[:200]) if "(" in line or line.endswith((":", "{")) else None:
            start, indent, name = at, len(defined[1]), defined[2] or defined[3]
            while start > first and lines[start - 1].lstrip().startswith(_PREAMBLE):
                start -= 1
            yield from body(start)
            open_ = [each for each in open_ if each[0] < indent]
            yield from [_Cut(start, at, at, name)] if at > start else []
            yield _Cut(at, at + 1, open_[-1][1] if open_ else None, name, is_signature=True)
            open_.append((indent, at, name))
            first = at + 1
        elif at > first and (at - first >= LONGEST or not lines[at - 1].strip()):
            is_outside = bool(open_ and line.strip()) and len(line) - len(line.lstrip()) <= open_[-1][0]
            if is_outside or at - first >= SHORTEST:
                yield from body(at)
                first = at
                open_ = open_[:-1] if is_outside and not line.lstrip().startswith((")", "}")) else open_
    yield from body(len(lines))

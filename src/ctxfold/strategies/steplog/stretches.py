"""A round as the log sees it: its steps, and the pieces of it that may be in force."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ctxfold import clients
from ctxfold.entries import Entry, Round
from ctxfold.formats.values import as_object
from ctxfold.messages import Part
from ctxfold.state.speaker import is_command, is_status, notice_spans
from ctxfold.strategies.steplog.steps import Step, said_in, steps_of
from ctxfold.text.pasted import outside, pasted_spans
from ctxfold.text.patterns import lazy
from ctxfold.text.sentences import cut_passages
from ctxfold.tokens import Count

Place = tuple[int, int]  # a message's position, and the index of a part in it
Key = tuple[int, bytes, int]

PARAGRAPH = 500  # characters of a person's words that stay or go together
LONG_MESSAGE = 2_000  # the middle of a longer one was most likely pasted
LONG_NOTICE = 1_500
SLOT = 120  # a notice takes the place of an earlier one that opens with as many of the same characters

_BY_THE_PERSON = lazy(r"<(?:command-|local-command-|bash-|user_shell_command|attach|file_content|folder_content)")
_TASK_ID = lazy(r"#(\w+)")


@dataclass(eq=False)
class Piece:
    """`kind` is a convention's, or "own" for a person's words, "pasted", or "notice" for any other of the client's."""

    place: Place
    text: str
    tokens: int
    kind: str
    slot: str = ""  # a later piece with the same slot replaces it
    is_output: bool = False
    ends: str = ""  # it completes the task with this slot


@dataclass(eq=False)
class Stretch:
    round: Round
    steps: list[Step]
    said: str
    pieces: list[Piece]
    remembered: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def key(self) -> Key:
        return key_of(self.round)

    @cached_property
    def priority(self) -> int:
        return self.round.priority

    @cached_property
    def span(self) -> range:
        return range(self.round.entries[0].position, self.round.entries[-1].position + 1)

    @cached_property
    def words(self) -> str:
        return "\n".join(entry.words for entry in self.round.entries if entry.words)


def key_of(round_: Round) -> Key:
    """The parts count, since a log in the user's role is given its rounds without their results."""
    last = round_.entries[-1]
    return round_.entries[0].position, last.key, len(last.message.parts)


def read_stretch(round_: Round, keep_tools: Collection[str], count: Count) -> Stretch:
    steps, pieces, before = steps_of(round_), [], ""
    places = {
        id(part): (entry.position, index) for entry in round_.entries for index, part in enumerate(entry.message.parts)
    }
    for entry in round_.entries:
        for part in entry.message.only("text", "media") if entry.message.role in ("user", "tool") else ():
            found = (
                _of_text(entry, part, before)
                if part.kind == "text"
                else [(part.text, "pasted", "")] * bool(entry.words)
            )
            size = 0 if part.kind == "text" else entry.tokens // len(entry.message.parts)
            pieces += [Piece(places[id(part)], text, size or count(text), kind, slot) for text, kind, slot in found]
            before = part.text
    if pieces:  # then the text in the user's role is no scaffold's output
        steps = [step for step in steps if not step.is_in_users_role or step.call.name]
    for step in steps:
        if step.answer and (place := places.get(id(step.answer[1]))):
            pieces += _of_step(step, step.answer[1], place, keep_tools, count)
    return Stretch(round_, steps, said_in(round_, steps), pieces)


def _of_text(entry: Entry, part: Part, before: str) -> Iterator[tuple[str, str, str]]:
    text, spans = part.text, notice_spans(part.text)
    if is_command(before) and not text.startswith("<"):
        yield text, "skill", text[:SLOT]
        return
    rest = outside(text, spans)
    if not (entry.words or is_status(text) or (spans and not "".join(rest).strip())):
        return
    for own, (start, end) in zip(rest, [*spans, (0, 0)], strict=True):
        yield from ((piece, kind, "") for piece, kind in _of_words(own))
        if notice := text[start:end]:
            yield _of_notice(notice, entry.message.role == "tool")


def _of_notice(text: str, is_beside_results: bool) -> tuple[str, str, str]:
    if _BY_THE_PERSON.match(text):
        return text, "own" if len(text) <= PARAGRAPH else "pasted", ""
    for convention in clients.CONVENTIONS:
        if convention.notice and convention.notice.match(text.lstrip()):
            return text, convention.kind, convention.kind if convention.is_state else text[:SLOT]
    is_news = "notification" in text[:40]
    is_routine = not is_news and (is_beside_results or len(text) > LONG_NOTICE)
    return text, "routine" if is_routine else "notice", "" if is_news else text[: SLOT // 3]


def _of_words(text: str) -> Iterator[tuple[str, str]]:
    spans = [span for span in pasted_spans(text) if span[1] - span[0] > PARAGRAPH // 2]
    for own, (start, end) in zip(outside(text, spans), [*spans, (0, 0)], strict=True):
        passages = cut_passages(own, PARAGRAPH) if own else []
        for index, passage in enumerate(passages):
            is_inside = len(own) > LONG_MESSAGE and 0 < index < len(passages) - 1
            yield passage, "pasted" if is_inside else "own" if passage.strip() else "routine"
        if end:
            yield text[start:end], "pasted"


def _of_step(step: Step, result: Part, place: Place, keep_tools: Collection[str], count: Count) -> Iterator[Piece]:
    def piece(text: str, kind: str, slot: str, ends: str = "") -> Piece:
        size = count(text) + (count(step.call.text) if text is result.text else 0)
        return Piece(place, text, size, kind, slot, is_output=True, ends=ends)

    convention = clients.BY_TOOL.get(clients.tool_key(step.call.name))
    if clients.REFUSAL.match(step.result.text) and clients.REFUSAL_WITH_WORDS.search(result.text[:600]):
        yield piece(result.text, "answer", "")
    elif step.result.has_failed or (len(result.text) <= clients.LONGEST_STUB and clients.STUB.search(result.text)):
        return
    elif step.call.name in keep_tools:
        yield piece(result.text, "kept", step.call.name + step.call.text)
    elif '"tool_reference"' in result.text or "tool_search" in str((result.raw or {}).get("type")):
        yield piece(result.text, "tools", result.text)
    elif convention and convention.kind == "task":
        arguments = as_object(step.call.text)
        number = str(arguments.get("taskId") or "".join(_TASK_ID.findall(result.text)[:1]))
        is_over = arguments.get("status") in ("completed", "deleted")
        fields = ",".join(sorted(arguments)) if "taskId" in arguments else ""
        yield piece(result.text, "task", f"task {number} {fields}", f"task {number} " * is_over)
    elif convention:
        slot = convention.kind if convention.is_state else "" if convention.kind == "answer" else step.call.text
        yield piece(result.text, convention.kind, slot)
    elif step.kind != "run" or any(each.kind == "read" for each in step.operations):
        paths = [path for each in step.operations if each.kind == "read" for path in each.path.split(" + ")]
        for each in clients.CONVENTIONS:
            if each.files and step.kind != "edit" and any(map(each.files.search, paths)):
                yield piece(result.text, each.kind, step.title)
                return
            if each.attached and not step.call.name.lower().startswith(("bash", "shell", "exec")):
                yield from (
                    piece(found[0], each.kind, found[0][:SLOT]) for found in each.attached.finditer(result.text)
                )

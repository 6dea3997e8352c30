"""Reading a round's messages into steps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ctxfold.entries import Entry
from ctxfold.messages import Part
from ctxfold.search import RECALL_TOOL
from ctxfold.strategies.steplog import calls, records, story
from ctxfold.strategies.steplog.lines import (
    CALL,
    QUOTE,
    REPLACED,
    RESULT,
    SAID,
    SENT,
    Line,
    ends,
    line_of,
    names_in,
    split,
)
from ctxfold.strategies.steplog.steps import Step
from ctxfold.text.limits import fair_cap

LONGEST_ARGUMENTS = 1_000_000  # characters of JSON that are parsed; longer ones are read as text
SHELL = "$"  # stands for the tool's name before a fenced command

_FENCE = re.compile(r"^[ \t]{0,8}```.*$", re.MULTILINE)


class _Known(dict[str, Line]):
    """Most lines of a run are repeats, which are looked up here and not read again."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __missing__(self, text: str) -> Line:
        line = self[text] = line_of(self.kind, text)
        return line


class Reader:
    def __init__(self) -> None:
        self._known = {kind: _Known(kind) for kind in (SAID, SENT, REPLACED, RESULT, QUOTE)}

    @property
    def lines_known(self) -> int:
        return sum(map(len, self._known.values()))

    def steps(self, entries: Sequence[Entry], limit: int) -> list[Step]:
        """The steps of one round, from about `limit` characters of its text in all."""
        limit = _share([len(part.text) for entry in entries for part in entry.message.parts], limit)
        steps: list[Step] = []
        by_id: dict[str, Step] = {}
        for entry, following in zip(entries, [*entries[1:], None], strict=True):
            if entry.message.role == "assistant":
                is_answered = following is not None and following.message.role == "user" and not following.words
                steps += self._reply(entry, by_id, is_answered, limit)
                continue
            for part in entry.message.only("result") if entry.words else entry.message.parts:
                if not steps or steps[-1].is_person or entry.message.role == "system":
                    steps.append(Step.at(entry))
                self._result(by_id.get(part.id, steps[-1]), entry, part, limit)
            if entry.words:
                steps.append(self._words(entry, limit))
        return steps

    def _words(self, entry: Entry, limit: int) -> Step:
        step = Step.at(entry, is_person=True)
        lines = self._lines(QUOTE, ends(entry.words, limit))
        step.add(lines, story.of_words(lines))
        _note_media(step, QUOTE, entry, entry.message.only("text", "media"))
        return step

    def _reply(self, entry: Entry, by_id: dict[str, Step], is_answered: bool, limit: int) -> list[Step]:
        steps = [Step.at(entry)]
        for part in entry.message.parts:
            if part.kind in ("call", "server_call"):
                if steps[-1].call:
                    steps.append(Step.at(entry))
                by_id[part.id] = steps[-1]
                self._call(steps[-1], part, limit)
            elif part.kind == "server_result":
                self._result(by_id.get(part.id, steps[-1]), entry, part, limit)
            elif part.kind in ("text", "media"):
                self._speech(steps[-1], ends(part.text, limit), is_answered and not steps[-1].call)
                _note_media(steps[-1], SAID, entry, [part])
        return steps

    def _speech(self, step: Step, text: str, is_answered: bool) -> None:
        """Where output answers it, the last fenced block is a command."""
        pieces = _FENCE.split(text) if "```" in text else [text]
        last_block = len(pieces) // 2 * 2 - 1 if is_answered else -1
        for index, piece in enumerate(pieces):
            if index == last_block:
                self._call(step, Part("call", piece.strip(), name=SHELL), len(piece))
            elif index % 2:
                step.add(self._lines(SAID, piece), {})
            else:
                lines = self._lines(SAID, piece, is_prose=True)
                step.add(lines, story.of_speech(lines))

    def _call(self, step: Step, call: Part, limit: int) -> None:
        arguments = records.parsed(call.text) if len(call.text) <= LONGEST_ARGUMENTS else None
        heading, rest = calls.parted(arguments if isinstance(arguments, dict) else {"": call.text})
        texts = {key: ends(value, limit) for key, value in rest.items() if isinstance(value, str)}
        body: list[Line] = []
        for key, value in rest.items():
            if key in texts and not (records.is_plain(value) and len(heading) >= calls.HEADING):
                body += self._lines(REPLACED if calls.is_old_text(key) else SENT, texts[key])
            else:
                body += records.lines_of(SENT, {key: value}, limit)
        if not heading and body and body[0].kind == SENT and not body[0].lead:
            heading = body.pop(0).text
        tool = records.label(call.name)
        step.call = Line(
            CALL, f"{tool} {heading}".strip(), heading or tool, names_in(f"{tool} {heading}"), len(heading)
        )
        step.signature = f"{call.name} {call.text[:LONGEST_ARGUMENTS]}"
        step.files = calls.files_in(heading)
        step.changed = calls.files_changed(tool, heading, "\n".join(texts.values()), step.files)
        # Of a line that is taken out and put back, the later reading holds.
        body = sorted([line for line in body if line.fact != heading], key=lambda line: line.kind != REPLACED)
        step.sent = step.add([step.call, *body], {step.call.fact: story.CALL})

    def _result(self, step: Step, entry: Entry, part: Part, limit: int) -> None:
        if step.signature.startswith(f"{RECALL_TOOL} "):
            return  # a copy of what the history has already
        if step.call and entry.position > step.position + 1:
            step.result_ref = step.result_ref or entry.ref
        text = ends(part.text, limit)
        value = records.parsed(text)
        lines = records.lines_of(RESULT, value, limit) if value else self._lines(RESULT, text)
        step.add(lines, story.of_result(lines, step.call.fact if step.call else "", part.is_error))
        _note_media(step, RESULT, entry, [part])

    def _lines(self, kind: str, text: str, is_prose: bool = False) -> list[Line]:
        return list(map(self._known[kind].__getitem__, split(text, is_prose)))


def _share(sizes: list[int], total: int) -> int:
    """The highest cap on each size that keeps their sum within `total`."""
    cap = fair_cap(sizes, total)
    return max(sizes, default=0) if cap is None else max(cap, 60)


def _note_media(step: Step, kind: str, entry: Entry, parts: Iterable[Part]) -> None:
    for part in parts:
        for medium in part.media:
            label = f"[{medium.kind} in #{entry.ref}]"
            step.add([Line(kind, label, label)], {label: story.MEDIA})

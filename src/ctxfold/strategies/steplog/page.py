"""The chosen lines as text.

Only our own refs and marks begin a line. An excerpt follows a mark or a space, and one that itself opens like a mark
always gets a real one, so that no excerpt can pose as a heading or as another speaker.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ctxfold.strategies.steplog.lines import CALL, REPLACED, RESULT, SAID, SENT, Line
from ctxfold.strategies.steplog.steps import Step

Chosen = Mapping[Step, Collection[Line]]

_MEANINGS = {SAID: "you said", SENT: "you sent", REPLACED: "you replaced", RESULT: "result, at the next ref"}
_LIKE_A_MARK = re.compile(r"#\d|[~+>-] |\[|</?ctxfold").match


def notes_on(steps: Sequence[Step], shown: Sequence[Step]) -> dict[Step, str]:
    """What follows a heading: where its result is, and the last step to change its file or to make its call again."""
    notes = {step: f" (result: #{step.result_ref})" for step in steps if step.result_ref}
    later: dict[str, Step] = {}
    for step in sorted([*steps, *shown], key=lambda step: -step.position):
        if not step.call:
            continue
        newer = [later[key] for key in (*step.files, step.signature) if key in later]
        if newer and (newest := max(newer, key=lambda step: step.position)).position > step.position:
            notes[step] = f"{notes.get(step, '')} (stale: #{newest.ref})"
        for key in (*step.changed, step.signature):
            later.setdefault(key, step)
    return notes


def legend(chosen: Chosen) -> str:
    kinds = {line.kind for lines in chosen.values() for line in lines}
    marks = ", ".join(f"{mark} {meaning}" for mark, meaning in _MEANINGS.items() if mark in kinds)
    return f"excerpts, with gaps. {marks}".strip() if kinds else ""


def quotes(chosen: Chosen) -> str:
    """The person's words."""
    said = ((step, _in_order(step, lines)) for step, lines in chosen.items() if step.is_person)
    return "\n".join(f"#{step.ref} " + "\n ".join(line.text for line in lines) for step, lines in said)


def text(chosen: Chosen, notes: Mapping[Step, str], done: Collection[str]) -> str:
    """All else. `done` names the finished subtasks."""
    rows: list[str] = []
    subtask = ""
    for step in _grouped(step for step in chosen if not step.is_person):
        if step.subtask != subtask:
            subtask = step.subtask
            name = " ".join(subtask[:60].split())
            rows.append(f"[Subtask {name}{', done' * (subtask in done)}]" if subtask else "[No subtask]")
        marked = list(_marked(_in_order(step, chosen[step])))
        if step.call and step.call in chosen[step]:
            rows += [f"#{step.ref} {step.call.text}{notes.get(step, '')}", *marked]
        elif marked:
            rows += [f"#{step.ref} {marked[0]}", *marked[1:]]
    return "\n".join(rows)


def _grouped(steps: Iterable[Step]) -> Iterator[Step]:
    """In order, but with each subtask's steps where its first one is."""
    groups: dict[object, list[Step]] = {}
    for step in steps:
        groups.setdefault(step.subtask or step, []).append(step)
    return (step for group in groups.values() for step in group)


def _in_order(step: Step, lines: Collection[Line]) -> list[Line]:
    return [line for line in step.lines.values() if line in lines and line.kind != CALL]


def _marked(lines: Iterable[Line]) -> Iterator[str]:
    kind, lead = "", None
    for line in lines:
        for each in (line.lead, line) if line.lead and line.lead is not lead else (line,):
            yield f"{each.kind if each.kind != kind or _LIKE_A_MARK(each.text) else ''} {each.text}"
            kind = each.kind
        lead = line.lead

"""Pins, decisions, the current subgoal and identifiers."""

from __future__ import annotations

from typing import NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.state.changes import MODEL, PROGRAM, Change, author, choice_field, quoted, text_field

KINDS = ("pin", "decision", "subgoal", "identifier")

# Anchors are never cut, so the model must not be able to fill the budget with its own.
MODEL_NOTE_CHARACTERS = 400
MODEL_TOTAL_CHARACTERS = 3000


class Anchor(NamedTuple):
    kind: str
    text: str
    name: str = ""
    by: str = PROGRAM

    @property
    def key(self) -> tuple[str, str, str]:
        """A new anchor replaces the one with its key. Authors never share a key."""
        return self.by, self.kind, self.name or self.text

    @property
    def line(self) -> str:
        name, text = (quoted(self.name), quoted(self.text)) if self.by == MODEL else (self.name, self.text)
        label = "" if self.kind == "pin" else self.kind
        if self.name and self.kind != "subgoal":
            label = f"{label} {name}".lstrip()
        return f"- {label}: {text}" if label else f"- {text}"

    def answers_to(self, name: str) -> bool:
        return name in (self.name, self.text)


def with_anchor(anchors: tuple[Anchor, ...], change: Change) -> tuple[Anchor, ...]:
    kind = choice_field(change, "kind", KINDS)
    text = text_field(change, "text", model_limit=MODEL_NOTE_CHARACTERS)
    name = text_field(change, "name", required=kind == "identifier", model_limit=60)
    new = Anchor(kind, text, "subgoal" if kind == "subgoal" else name, author(change))
    changed = tuple({anchor.key: anchor for anchor in (*anchors, new)}.values())
    if sum(len(anchor.line) for anchor in changed if anchor.by == MODEL) > MODEL_TOTAL_CHARACTERS:
        raise CtxfoldError("Your notes are full. Remove one that is no longer needed.")
    return changed


def without_anchor(anchors: tuple[Anchor, ...], change: Change) -> tuple[Anchor, ...]:
    name = text_field(change, "name")
    removable = (MODEL,) if author(change) == MODEL else (MODEL, PROGRAM)
    return tuple(anchor for anchor in anchors if not (anchor.by in removable and anchor.answers_to(name)))

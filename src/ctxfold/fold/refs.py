"""The numbers by which messages are named.

A view can come back after its originals have expired. Its marks then name messages that are gone, so the numbering
jumps past them there, and no old ref can lead to another message.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ctxfold.entries import HIDDEN_TAG, Entry
from ctxfold.state.speaker import ANCHORS_TAG
from ctxfold.text.patterns import lazy

BRIDGE_BY_ASSISTANT = "[Noted.]"
_JUMP = 10_000  # more messages than a view shows after its log

_HEADING = lazy(r"\[Steps [^\n(]{0,100}#(\d{1,8})(?:h\d+)?(?:, but for those still shown,)? are folded \([0-9a-f]{8}\)")


def next_ref(history: Sequence[Entry], entry: Entry) -> str:
    """Hidden messages hang on the number before them, so that the client's own numbering holds."""
    number, _, hidden = (history[-1].ref if history else "-1").partition("h")
    if entry.tagged and (entry.message.raw or {}).get(HIDDEN_TAG):
        return f"{number}h{int(hidden or 0) + 1}"
    if (named := _last_ref_of_view(history, entry)) is not None:
        return str((max(named, int(number)) // _JUMP + 2) * _JUMP)
    return str(int(number) + 1)


def has_lost_refs(history: Sequence[Entry]) -> bool:
    return bool(history) and _number(history[-1]) >= len(history)


def is_lost(history: Sequence[Entry], number: int) -> bool:
    """Whether the numbering jumps over this ref, or gives it to a turn that only leads up to a lost view's log."""
    first = 0
    for entry, following in pairwise(history) if has_lost_refs(history) else ():
        if entry.message.role in ("user", "tool") or entry.is_preamble:
            first = _number(entry) + 1
        if _number(following) > _number(entry) + 1 and first <= number < _number(following):
            return True
    return False


def _number(entry: Entry) -> int:
    return int(entry.ref.partition("h")[0])


def _last_ref_of_view(history: Sequence[Entry], entry: Entry) -> int | None:
    """If this is a log or a block of anchors, in the place where a view has it: the last ref that it names."""
    message = entry.message
    text = message.parts[0].text if message.parts else ""
    if not text.startswith(("[Steps #", f"<{ANCHORS_TAG}>\n")):
        return None
    if heading := _HEADING.match(text):
        is_first_result = message.role == "tool" and not any(each.message.role == "tool" for each in history)
        is_bridged = message.role == "user" and bool(history) and history[-1].message.text == BRIDGE_BY_ASSISTANT
        return int(heading[1]) if is_first_result or is_bridged else None
    return 0 if message.role == "user" and text.startswith("<") and not has_lost_refs(history) else None

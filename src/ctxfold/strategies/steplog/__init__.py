"""The default strategy: keep the newest rounds, and tell of the rest in verbatim excerpts."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ctxfold.entries import Entry
from ctxfold.fold.draft import Draft, Gap, Log

LEGEND = "~ you said, + you sent, > result"
RECENT_SHARE = 0.15
LONGEST_LINE = 240


@dataclass(frozen=True)
class StepLog:
    """Folds old steps into a log of excerpts, with no model call."""

    def __call__(self, draft: Draft) -> Draft:
        if draft.keep_rounds is not None:
            draft = draft.keeping(draft.last_replies(draft.keep_rounds))
            return replace(draft.keeping(draft.newest(int(draft.room * 0.7))), writer=write_log)
        return replace(draft.keeping(draft.newest(int(draft.room * RECENT_SHARE))), writer=write_log)


def write_log(gap: Gap) -> Log:
    room = gap.room
    steps: list[str] = []
    quotes: list[str] = []
    for position in (position for span in reversed(gap.spans) for position in reversed(span)):
        entry = gap.history[position]
        text = _excerpt(entry)
        room -= gap.count(text) + 1
        if room < 0:
            break
        (quotes if entry.words else steps).append(text)
    return Log("\n".join(reversed(steps)), "\n".join(reversed(quotes)), LEGEND)


def _excerpt(entry: Entry) -> str:
    text = entry.words or entry.message.full_text
    mark = "" if entry.words else "~" if entry.message.role == "assistant" else ">"
    lines = [line.strip() for line in text[:4000].splitlines() if 0 < len(line.strip()) <= LONGEST_LINE]
    return "\n".join([f"#{entry.ref}", *(f"{mark} {line}" for line in lines[:4])])

"""Folded steps as the plain text that a summariser reads, in pieces that fit its window."""

from __future__ import annotations

from collections.abc import Sequence

from ctxfold.entries import Entry
from ctxfold.shrink import shrink_with
from ctxfold.text.limits import fair_cap
from ctxfold.tokens import Count

SMALLEST_STEP = 100  # tokens; below this a shrunk step says nothing
HEADING = 10  # tokens of the "[#12 assistant]" ahead of a step


def step(entry: Entry, max_tokens: int, query: str, count: Count) -> str:
    """One message without its reasoning, and with a placeholder for each medium."""
    role = entry.message.role
    speaker: str = "user" if entry.words else role if role in ("assistant", "tool") else "notice, not from the user"
    text = entry.message.full_text.strip()
    if entry.words and entry.words.strip() != text:
        # The rest is a tool's result or a client's reminder.
        text, speaker = f"{text.replace(entry.words, '').strip()}\nThe user's own words: {entry.words}", "mixed"
    # A line of the text must not pass for the heading of a step.
    return f"[#{entry.ref} {speaker}] " + shrink_with(text, max_tokens, query, count).replace("\n[#", "\n [#")


def fair_share(entries: Sequence[Entry], total: int) -> int:
    """The highest cap on each message's tokens under which all of them fit in `total`."""
    cap = fair_cap([entry.tokens + HEADING for entry in entries], total)
    return max(entry.tokens for entry in entries) + total if cap is None else max(cap - HEADING, SMALLEST_STEP)


def next_chunk(entries: Sequence[Entry], room: int, cap: int, query: str, count: Count) -> tuple[Sequence[Entry], str]:
    """The first entries whose text fits in `room`, at least one, and that text."""
    steps: list[str] = []
    cap = min(cap, room - HEADING)
    for entry in entries:
        text = step(entry, cap, query, count)
        if (room := room - count(text) - 1) < 0 and steps:
            break
        steps.append(text)
    return entries[: len(steps)], "\n".join(steps)

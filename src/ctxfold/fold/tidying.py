"""Taking out of new results only what says nothing. An agent that lacks part of a fresh result fetches it again."""

from __future__ import annotations

from collections.abc import Sequence

from ctxfold.entries import Entry
from ctxfold.history import EntryFactory
from ctxfold.messages import Part
from ctxfold.text.patterns import lazy

LEAST_GAIN = 40  # tokens, for which it is worth storing a view
LEAST_LINES = 10
SHORT_RESULT = 3_000  # characters; it stays exactly as it came

_PADDED = lazy(r"(?m)^ {1,8}(\d{1,7})(?=[→\t])")
_PADDING = lazy(r"(?m)^ {1,8}(?=\d{1,7}[→\t])")
_REMINDER = lazy(r"(?s)\n{0,2}<system-reminder>(?:(?!<system-reminder>).){1,2000}?</system-reminder>\n*\Z")


def tidied(entries: Sequence[Entry], since: int, factory: EntryFactory) -> Sequence[Entry]:
    """The entries, with the results that end them tidied from position `since` on."""
    first = len(entries)
    while first and entries[first - 1].message.role == "tool" and entries[first - 1].position >= since:
        first -= 1
    result = list(entries[:first])
    for entry in entries[first:]:
        parts = [
            _tidied(part, result) if part.kind == "result" and factory.format.carries_text(part) else part
            for part in entry.message.parts
        ]
        is_changed = entry.is_original and tuple(parts) != entry.message.parts
        # A fold takes an annotated entry for its original.
        lean = factory.edit(entry, entry.message.with_parts(parts))._replace(annotated=True) if is_changed else entry
        result.append(lean if lean.tokens + LEAST_GAIN <= entry.tokens else entry)
    return entries if all(new is old for new, old in zip(result[first:], entries[first:], strict=True)) else result


def _tidied(result: Part, earlier: Sequence[Entry]) -> Part:
    """Without the padding of its line numbers, or a closing reminder that is the last one in view as well."""
    if result.media or result.is_error or len(result.text) < SHORT_RESULT:
        return result
    text = result.text
    numbers = [int(number) for number in _PADDED.findall(text)] if text.startswith(" ") else []
    if len(numbers) >= LEAST_LINES and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        text = _PADDING.sub("", text)
    if (reminder := _reminder_in(text)) and reminder.strip() == _last_reminder(earlier) and len(reminder) < len(text):
        text = text.removesuffix(reminder)
    return result if text is result.text else result.saying(text)


def _reminder_in(text: str) -> str:
    found = _REMINDER.search(text, max(text.rfind("<system-reminder>") - 2, 0)) if "</system" in text[-30:] else None
    return found[0] if found else ""


def _last_reminder(entries: Sequence[Entry]) -> str:
    texts = (part.text for entry in reversed(entries) for part in reversed(entry.message.parts))
    return _reminder_in(next((text for text in texts if "<system-reminder>" in text), "")).strip()

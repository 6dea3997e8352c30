"""The signs by which a view is known when it is fed back, and the matching of one that comes back with edits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxfold.archive import Archive, Record, Scope, decode, encode
from ctxfold.conversation.stored_format import (
    ALIAS_SLOT,
    alias_node,
    outline_node,
    outline_slot,
    outline_value,
    short_name,
)
from ctxfold.entries import Entry
from ctxfold.fold.sent import Sent
from ctxfold.history import History, next_key, stamp, stamps_in

MOST_CANDIDATES = 4


class Likeness(NamedTuple):
    """An edited view, whose first `given` messages resemble a view of the chain that ends at `tip`."""

    given: int
    tip: bytes
    plan: list[tuple[int | None, Entry | None]]  # a place in that chain, the message that shows it, or both
    stamps: set[str]  # in the messages that match
    score: int

    def originals(self, stored: Sequence[Entry]) -> list[Entry] | None:
        """What the messages stand for, or None if the list cannot show that the folded originals are its own.

        A stamp names a history up to one message, so only a list that has been through all of that can hold it.
        """
        proven = max((place for place, entry in enumerate(stored) if stamp(entry) in self.stamps), default=-1)
        originals = []
        for place, entry in self.plan:
            if place is not None and (place <= proven or (entry and _shows_all(entry, stored[place]))):
                originals.append(stored[place])
            elif entry:
                originals.append(entry)
            else:
                return None
        return originals


def signs_of(sent: Sent, history: History, root: bytes) -> Iterator[Record]:
    """An alias after the view's last change and one after its log, and an outline in case it comes back edited."""
    entries, originals, start = sent.view.entries, history.entries, history.start
    if not _stamps_cover_reasoning(entries, originals):
        return
    keys = [originals[start - 1].key if start else root]
    for entry in entries:
        keys.append(next_key(keys[-1], entry, is_preamble=False))
    is_whole = bool(entries) and entries[-1].position == len(originals) - 1
    changed = len(entries) - (sent.view.verbatim if is_whole else 0)
    for end in sorted({changed, sent.fold.log_end + 1} - {0}):
        positions = [entry.position for entry in entries[end:] if entry.position >= 0]
        length = len(originals) - len(positions)
        if positions == list(range(length, len(originals))) and length > start:
            yield Record(alias_node(keys[end]), ALIAS_SLOT, encode(length), originals[length - 1].key)

    stamped = [index for index in range(changed) if entries[index].stamped]
    outline = outline_value(entries[:changed], start, len(originals) - start - (len(entries) - changed))
    for index in {*stamped[:1], *stamped[-1:]}:
        yield Record(outline_node(entries, index), outline_slot(keys[changed]), outline, history.tip)


def find_likenesses(archive: Archive, scope: Scope, entries: Sequence[Entry], start: int, since: int) -> list[Likeness]:
    """The views that have one of the list's stamped messages after `since`, the most alike first."""
    nodes = [outline_node(entries, entry.position) for entry in entries[since:] if entry.stamped]
    outlines = archive.records(scope, dict.fromkeys([*nodes[:1], *nodes[-2:]])) if nodes else []
    likenesses = [_aligned(found, entries, start) for found in outlines]
    return sorted(likenesses, key=lambda each: (-len(each.stamps), -each.score))[:MOST_CANDIDATES]


def _aligned(found: Record, entries: Sequence[Entry], start: int) -> Likeness:
    """What matches the outline stands for its originals. The caller's own changes stand for themselves."""
    from difflib import SequenceMatcher

    outline, length = decode(found.value)
    given = entries[start:]
    shown = {place for _, place in outline}
    matcher = SequenceMatcher(None, [name for name, _ in outline], list(map(short_name, given)), autojunk=False)
    plan: list[tuple[int | None, Entry | None]] = []
    stamps: set[str] = set()
    outlined = taken = passed = score = 0

    def pass_over(index: int) -> None:
        """Add the originals that are folded away ahead of this place in the outline."""
        nonlocal passed
        end = next((place for _, place in outline[index:] if place is not None), length)
        plan.extend((place, None) for place in range(passed, end) if place not in shown)
        passed = end

    for first, first_given, size in matcher.get_matching_blocks()[:-1]:
        if first > outlined and outline[outlined][1] is not None:
            pass_over(outlined)
        plan += [(None, entry) for entry in given[taken:first_given]]
        for index, entry in enumerate(given[first_given : first_given + size], first):
            pass_over(index)
            plan += [(place, entry) for place in outline[index][1:] if place is not None]
            stamps.update(stamps_in(entry))
        outlined, taken, score = first + size, first_given + size, score + size
    pass_over(outlined)
    return Likeness(start + taken, found.tip, plan, stamps, 2 * score - len(outline))


def _stamps_cover_reasoning(entries: Sequence[Entry], history: Sequence[Entry]) -> bool:
    """Reasoning can be left out with no mark. A stranger's list could then be the same as the view."""
    shown = {entry.position for entry in entries if entry.message.only("reasoning")}
    stamps = {found for entry in entries if not entry.is_original for found in stamps_in(entry)}
    for entry in reversed(history):
        if stamp(entry) in stamps:
            break
        if entry.message.only("reasoning") and entry.position not in shown:
            return False
    return True


def _shows_all(shown: Entry, original: Entry) -> bool:
    """Whether a message of a view is the original, or that with a note added."""
    mine, theirs = ([(part.kind, part.text, part.media) for part in each.message.parts] for each in (shown, original))
    return mine[: len(theirs)] == theirs

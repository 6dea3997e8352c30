"""Recognising one of our own views when the caller feeds it back, as it was or with edits.

history   S U a1 r1 a2 r2 a3 r3
view      S U a1 LOG    a3 r3
fed back  S U a1 LOG    a3 r3 a4 r4     Alias(given=4, history=6), and the rest follows one to one
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxfold.archive import Archive, Record, Scope, decode, encode
from ctxfold.entries import Entry
from ctxfold.fold.scribe import hashed, next_key
from ctxfold.fold.squeeze import is_stamped, stamp, stamps_in
from ctxfold.fold.view import View

MOST_CANDIDATES = 4


class Alias(NamedTuple):
    """The first `given` messages of the caller's list stand for the first `history` originals."""

    given: int = 0
    history: int = 0

    def in_history(self, index: int) -> int:
        return index - self.given + self.history

    def in_given(self, position: int) -> int:
        return position - self.history + self.given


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


def records_for(view: View, log_end: int, history: Sequence[Entry], start: int, root: bytes) -> Iterator[Record]:
    """An alias after the view's last change and one after its log, and an outline in case it comes back edited."""
    entries = view.entries
    if not _stamps_cover_reasoning(entries, history):
        return
    keys = [history[start - 1].key if start else root]
    for entry in entries:
        keys.append(next_key(keys[-1], entry, is_preamble=False))
    is_whole = bool(entries) and entries[-1].position == len(history) - 1
    changed = len(entries) - (view.verbatim if is_whole else 0)
    stamped = [index for index in range(changed) if is_stamped(entries[index])]
    for end in sorted({changed, log_end + 1} - {0}):
        positions = [entry.position for entry in entries[end:] if entry.position >= 0]
        length = len(history) - len(positions)
        if positions == list(range(length, len(history))) and length > start:
            yield Record(_alias_node(keys[end]), "alias", encode(length), history[length - 1].key)

    places = [entry.position - start if entry.position >= 0 else None for entry in entries[:changed]]
    length = len(history) - start - (len(entries) - changed)
    outline = encode([list(zip(map(_short, entries), places, strict=False)), length])
    for index in {*stamped[:1], *stamped[-1:]}:
        yield Record(_stamp_node(entries, index), f"outline:{keys[changed].hex()}", outline, history[-1].key)


def find_alias(archive: Archive, scope: Scope, entries: Sequence[Entry]) -> tuple[Alias, bytes] | None:
    """The longest start of a list that is one of our views, and the key of the history that it stands for."""
    lengths = {_alias_node(entry.key): entry.position + 1 for entry in entries}
    for found in archive.records(scope, lengths)[-1:]:
        return Alias(lengths[found.node], decode(found.value)), found.tip
    return None


def find_likenesses(archive: Archive, scope: Scope, entries: Sequence[Entry], start: int, since: int) -> list[Likeness]:
    """The views that have one of the list's stamped messages after `since`, the most alike first."""
    nodes = [_stamp_node(entries, entry.position) for entry in entries[since:] if entry.ref and is_stamped(entry)]
    outlines = archive.records(scope, dict.fromkeys([*nodes[:1], *nodes[-2:]])) if nodes else []
    likenesses = [_aligned(found, entries, start) for found in outlines]
    return sorted(likenesses, key=lambda each: (-len(each.stamps), -each.score))[:MOST_CANDIDATES]


def _aligned(found: Record, entries: Sequence[Entry], start: int) -> Likeness:
    """What matches the outline stands for its originals. The caller's own changes stand for themselves."""
    from difflib import SequenceMatcher

    outline, length = decode(found.value)
    given = entries[start:]
    shown = {place for _, place in outline}
    matcher = SequenceMatcher(None, [name for name, _ in outline], list(map(_short, given)), autojunk=False)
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


def _short(entry: Entry) -> str:
    return entry.digest[:6].hex()


def _alias_node(key: bytes) -> bytes:
    return hashed(b"view" + key)


def _stamp_node(entries: Sequence[Entry], index: int) -> bytes:
    """Anyone can type a message in the user's role, so there it counts only behind the turn that we put before it."""
    is_typed = entries[index].message.role != "tool" and index > 0 and entries[index - 1].message.role != "system"
    return hashed(b"stamp" + (entries[index - 1].digest if is_typed else b"") + entries[index].digest)

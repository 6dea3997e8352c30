"""Making messages smaller in place. Every cut leaves a mark that names the original."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from ctxfold.entries import Entry, Round, tokens_of
from ctxfold.fold.pairs import pairs_of
from ctxfold.fold.report import SummaryReport
from ctxfold.fold.sent import View
from ctxfold.formats.values import as_object, to_json
from ctxfold.history import EntryFactory, stamp
from ctxfold.messages import Message, Part
from ctxfold.search import Embedder
from ctxfold.shrink import shrink_with
from ctxfold.text.limits import fair_cap
from ctxfold.tokens import Count

Source = Literal["output", "model", "call", "person"]

WORTH_MASKING = 40  # tokens; a mark takes about 15
SHORTEST_EXCERPT = 16  # tokens
MEDIA_LOAD_AFTER_FOLD = 0.6
QUERY_CHARACTERS = 2_000

# An oversized result within so many tokens, for a query, if a model can do that soundly.
Condense = Callable[[str, int, str, Count], tuple[str | None, SummaryReport | None]]


def source_of(entry: Entry, part: Part) -> Source | None:
    """Whose words a part holds, or None if it must not be touched."""
    if not entry.ref or entry.message.role == "system":
        return None
    if entry.message.role == "assistant":
        return "call" if part.kind == "call" else "model" if part.kind in ("text", "media") else None
    if part.kind == "result":
        return "output"
    if part.kind == "compaction":
        return None
    is_spoken = entry.edited or part.kind != "text" or entry.words in part.text or part.text.strip() in entry.words
    return "person" if entry.words and is_spoken else "output"


class _Piece(NamedTuple):
    entry: int
    part: int
    tokens: int


class MessageShrinker(NamedTuple):
    factory: EntryFactory
    task: str = ""
    embedder: Embedder | None = None
    condense: Condense | None = None
    on_condensed: Callable[[SummaryReport], object] = lambda report: None
    whole: Collection[str] = ()  # refs that it leaves alone

    def shrink(self, entries: Sequence[Entry], goal: int, sources: Collection[Source], spare: int = 0) -> list[Entry]:
        """Shrink the largest parts from these sources towards a total of `goal`, none of them below `spare`."""
        result = list(entries)
        excess = tokens_of(entries) - goal
        pieces = self._pieces(entries, sources) if excess > 0 else []
        while pieces and tokens_of(result) > goal:
            sizes = [piece.tokens for piece in pieces]
            level = max(fair_cap(sizes, sum(sizes) - excess) or 0, spare)
            result = self._cut(entries, [piece for piece in pieces if piece.tokens > level], level)
            if level == spare:
                break
            excess += 2 * (tokens_of(result) - goal)
        return result

    def mask(self, round_: Round) -> Round:
        pieces = [piece for piece in self._pieces(round_.entries, ["output"]) if piece.tokens > WORTH_MASKING]
        return Round(tuple(self._cut(round_.entries, pieces, 0)))

    def shrunk_round(self, round_: Round, tokens: int) -> Round:
        return Round(tuple(self.shrink(round_.entries, tokens, ["output"])))

    def owning_up(self, round_: Round, before: Round) -> Round:
        """The round, with a mark in its last result if any of its calls has lost some arguments."""
        whole = {(part.id, part.text) for entry in before.entries for part in entry.message.only("call")}
        cut = [
            entry.ref
            for entry in round_.entries
            if any((call.id, call.text) not in whole for call in entry.message.only("call"))
        ]
        results = [result for _, result in pairs_of(round_) if result and self.factory.format.carries_text(result[1])]
        if not (cut and results):
            return round_
        home, result = results[-1]
        refs = f"#{cut[0]}" + f"-#{cut[-1]}" * (len(cut) > 1)
        noted = result.saying(f"[The long arguments in {refs} are folded ({stamp(round_.entries[-1])})]\n{result.text}")
        edited = self.factory.edit(
            home, home.message.with_parts([noted if part is result else part for part in home.message.parts])
        )
        return Round(tuple(edited if entry is home else entry for entry in round_.entries))

    def cap(self, round_: Round, limit_for: Callable[[str], int | None], since: int) -> Round:
        """Hold each result from position `since` on to its tool's limit."""
        entries = list(round_.entries)
        calls = _calls_by_id(entries)
        by_limit: dict[int, list[_Piece]] = {}
        for piece in self._pieces(entries, ["output"]):
            call = calls.get(entries[piece.entry].message.parts[piece.part].id)
            limit = limit_for(call.name if call else "")
            if limit is not None and piece.tokens > limit and entries[piece.entry].position >= since:
                by_limit.setdefault(limit, []).append(piece)
        for limit, pieces in by_limit.items():
            entries = self._cut(entries, pieces, limit)
        return Round(tuple(entries))

    def relieve(self, entries: Sequence[Entry]) -> list[Entry]:
        """Fold media, the oldest first, until the provider's limits on bytes and images are well out of reach."""
        entries, factory = list(entries), self.factory
        view = View.of(entries, factory)
        if view.media_load(factory) <= 1:
            return entries
        last, goal = len(entries) - 1, 1.0
        holders = [
            (factory.counter.most_images([part]) > 0, bool(entry.words) or index == last, index, number)
            for index, entry in enumerate(entries)
            for number, part in enumerate(entry.message.parts)
            if part.media and source_of(entry, part)
        ]
        for is_allowed, is_dear, index, number in sorted(holders):
            if view.media_load(factory) <= (1 if is_dear else goal):
                break
            goal = MEDIA_LOAD_AFTER_FOLD if is_allowed else goal  # an image that is too large goes alone
            entry, parts = entries[index], list(entries[index].message.parts)
            gone = parts[number].media
            parts[number] = _saying(parts[number], f"{parts[number].text}\n{_mark(entry, number, 'media')}".lstrip())
            entries[index] = factory.edit(entry, entry.message.with_parts(parts))
            images = sum(media.kind == "image" for media in gone)
            view = view._replace(
                size=view.size - entry.size + entries[index].size,
                images=view.images - images,
                most_images=min(each.most_images for each in entries),
            )
        return entries

    def _pieces(self, entries: Sequence[Entry], sources: Collection[Source]) -> list[_Piece]:
        count = self.factory.counter.message
        return [
            _Piece(index, number, entry.tokens if len(parts) == 1 else count(Message(entry.message.role, (part,))))
            for index, entry in enumerate(entries)
            if entry.ref not in self.whole
            for parts in [entry.message.parts]
            for number, part in enumerate(parts)
            if source_of(entry, part) in sources and self.factory.format.carries_text(part)
        ]

    def _cut(self, entries: Sequence[Entry], pieces: Sequence[_Piece], tokens: int) -> list[Entry]:
        changed: dict[int, list[Part]] = {}
        calls, reply = (_calls_by_id(entries), _last_reply(entries)) if pieces and tokens else ({}, "")
        for piece in pieces:
            entry = entries[piece.entry]
            call = calls.get(entry.message.parts[piece.part].id)
            asked = call.readable[:QUERY_CHARACTERS] if call else reply[-QUERY_CHARACTERS:]
            part = self._shrunk(entry, piece.part, tokens, asked)
            if self.factory.counter.message(Message(entry.message.role, (part,))) < piece.tokens:
                changed.setdefault(piece.entry, list(entry.message.parts))[piece.part] = part
        result = list(entries)
        for index, parts in changed.items():
            result[index] = self.factory.edit(entries[index], entries[index].message.with_parts(parts))
        return result

    def _shrunk(self, entry: Entry, number: int, tokens: int, asked: str) -> Part:
        part, counter = entry.message.parts[number], self.factory.counter
        mark = _mark(entry, number, "excerpt")
        room = tokens - counter.message(Message(entry.message.role, (_saying(part, f"{mark}\n"),)))
        if part.kind == "call":
            # A model would copy a mark in one of its calls into the next, so long arguments are left out whole.
            fields = as_object(part.text)
            while fields and counter.text(to_json(fields)) > max(room, SHORTEST_EXCERPT):
                del fields[max(fields, key=lambda name: len(to_json(fields[name])))]
            return part.saying(to_json(fields))
        if room < SHORTEST_EXCERPT or not part.text:
            return _saying(part, _mark(entry, number, "all"))
        is_output = source_of(entry, part) == "output"
        query = f"{asked}\n{self.task}" if is_output else ""
        condensed = None
        if self.condense and is_output:
            condensed, report = self.condense(part.text, room, query, counter.text)
            if report:
                self.on_condensed(report)
        return _saying(part, f"{mark}\n{condensed or shrink_with(part.text, room, query, counter.text, self.embedder)}")


def _mark(entry: Entry, number: int, gone: Literal["all", "excerpt", "media"]) -> str:
    part = entry.message.parts[number]
    results = [index for index, each in enumerate(entry.message.parts) if each.kind == "result"]
    # Once edited, a message may have lost results, so only an original's can be numbered.
    is_numbered = number in results and len(results) > 1 and not entry.edited
    ref = f"#{entry.ref}.{results.index(number) + 1}" if is_numbered else f"#{entry.ref}"
    media = " and ".join(dict.fromkeys(media.kind for media in part.media))
    if gone == "excerpt":
        return f"[{ref} is shrunk to excerpts{media and f', without its {media}'} ({stamp(entry)})]"
    return f"[{media and f'The {media} in '}{ref} is folded ({stamp(entry)})]"


def _saying(part: Part, text: str) -> Part:
    return part.saying(text) if part.kind in ("text", "call", "result") else Part("text", text)


def _calls_by_id(entries: Sequence[Entry]) -> dict[str, Part]:
    calls = [call for entry in entries for call in entry.message.only("call")]
    return {call.name: call for call in calls} | {call.id: call for call in calls}  # a Gemini result may lack the id


def _last_reply(entries: Sequence[Entry]) -> str:
    return next((entry.message.text for entry in reversed(entries) if entry.message.role == "assistant"), "")

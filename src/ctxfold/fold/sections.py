"""A writer's sections as messages, each in the place of the rounds that it stands for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ctxfold.entries import Entry, Round, rounds_of, tokens_of
from ctxfold.fold.draft import Section
from ctxfold.fold.log_call import heading, log_call_for
from ctxfold.fold.pairs import rewritten, settled
from ctxfold.history import EntryFactory, stamp

LOGGED = "the call above is one of them, and this is their log"
QUOTED = "but for what the user sent"
MARK_TOKENS = 20  # a gap that is no longer than its mark is shown


class Block(NamedTuple):
    start: int  # the position of the first original that it stands for
    entries: Sequence[Entry]


class SectionSetter(NamedTuple):
    history: Sequence[Entry]
    required: Sequence[Entry]  # copies of a person's messages that every view shows, perhaps shrunk
    factory: EntryFactory

    def blocks(self, sections: Sequence[Section]) -> list[Block]:
        groups = list(self._grouped(sections))
        # The last mark names the whole history, since the rounds after it may lose their reasoning.
        last = next((group for group in reversed(groups) if not group[0].is_kept or group[0].edits or group[1:]), None)
        blocks = [
            Block(group[0].span.start, self._set(group, self.history[-1 if group is last else group[-1].span[-1]]))
            for group in groups
        ]
        if not last and any(entry.message.only("reasoning") for entry in self.history):
            note = self.factory.say("user", f"[Earlier reasoning is folded ({stamp(self.history[-1])})]")
            blocks.append(Block(sections[-1].span.stop, [note]))
        return blocks

    def _grouped(self, sections: Sequence[Section]) -> Iterator[list[Section]]:
        """A person's turns with nothing told between them go in one message, which needs only one mark."""
        groups: list[list[Section]] = []
        for is_plain, run in groupby(sections, self._is_plain):
            for section in run:
                is_next = (
                    is_plain
                    and groups
                    and self._is_plain(groups[-1][-1])
                    and groups[-1][-1].span.stop == section.span.start
                )
                groups[-1:] = [[*groups[-1], section]] if is_next else [*groups[-1:], [section]]
        for group in groups:
            gaps = [index for index, section in enumerate(group) if not section.is_kept]
            if sum(tokens_of(self.history[group[at].span.start : group[at].span.stop]) for at in gaps) <= MARK_TOKENS:
                yield from ([section._replace(is_kept=True)] for section in group)
            else:
                yield group

    def _is_plain(self, section: Section) -> bool:
        """Whether it is nothing but a gap, or nothing but text in the user's role."""
        if not section.is_kept:
            return not section.text
        refs = {entry.ref for entry in self.required}
        return all(
            entry.message.role == "user"
            and entry.ref not in refs
            and all(part.kind == "text" for part in entry.message.parts)
            for entry in self.history[section.span.start : section.span.stop]
        )

    def _set(self, group: list[Section], stamped: Entry) -> Sequence[Entry]:
        section, factory = group[0], self.factory
        if section.is_kept and not group[1:]:
            entries = self._kept(section, stamped)
            if entries or self.history[section.span.start].message.role != "tool":
                return entries
            group = [section := Section(section.span)]  # results whose calls are gone
        spans = [range(section.span.start, group[-1].span.stop)]
        if section.call:
            text = f"{heading(self.history, spans, LOGGED, stamped)}\n{section.text}"
            return log_call_for(self.history, section.span, section.call, factory).holding(text, factory)
        quotes = [
            f"#{entry.ref}: "
            + "\n".join(each.edits.get((entry.position, at), part.text) for at, part in enumerate(entry.message.parts))
            for each in group
            for entry in self.history[each.span.start : each.span.stop]
            if each.is_kept
        ]
        lines = [heading(self.history, spans, QUOTED if quotes else "", stamped), section.text, *quotes]
        is_reply = not (quotes or section.text) and all(self.history[at].message.role == "assistant" for at in spans[0])
        text = "\n".join(filter(None, lines))
        if is_reply:  # in the reply's own place, it needs no turns to bridge it
            return [factory.add(factory.format.bridge(text, [self.history[spans[0].start].message]))]
        return [factory.say("user", text)]

    def _kept(self, section: Section, stamped: Entry) -> list[Entry]:
        # Later system messages have their place ahead of all the sections.
        originals = [
            each for each in self.history[section.span.start : section.span.stop] if each.message.role != "system"
        ]
        entries: list[Entry] = []
        for round_ in rounds_of(originals):
            edited = [each for entry in round_.entries if (each := self._edited(entry, section, stamped))]
            if edited:
                lean = rewritten(Round(tuple(edited)), self.factory.without_reasoning, self.factory)
                entries += settled(lean, self.factory)[0].entries if lean.entries else ()
        return entries

    def _edited(self, entry: Entry, section: Section, stamped: Entry) -> Entry | None:
        copy = next((each for each in self.required if each.ref == entry.ref and each.edited), None)
        if copy and entry.message.role == "user":
            return self.factory.in_place_of(entry, copy)
        if not any(position == entry.position for position, _ in section.edits):
            return entry
        parts, mark = [], f"[#{entry.ref} is shrunk to excerpts ({stamp(stamped)})]"
        for index, part in enumerate(entry.message.parts):
            text = section.edits.get((entry.position, index))
            if text is None or not self.factory.format.carries_text(part):
                parts.append(part)
            elif part.kind == "result":
                parts.append(part.saying(f"{mark}\n{text}"))
            elif text:
                parts.append(
                    part.saying(f"{text}\n{mark}")._replace(kind="text", raw=part.raw if part.kind == "text" else None)
                )
        return self.factory.edit(entry, entry.message.with_parts(parts)) if parts else None

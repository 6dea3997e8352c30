"""The system messages from the middle of a history, which outlast their rounds."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ctxfold.entries import Entry, Round, tokens_of
from ctxfold.history import EntryFactory
from ctxfold.messages import Message, Part

SYSTEM_SHARE = 0.8  # of the spare room, if all their texts fit in that
CROWDED_SYSTEM_SHARE = 0.3  # otherwise, for the newest of them


class Standing(NamedTuple):
    """What they set, such as the effort or the tools, always stays. Their texts stay if they are `spoken`."""

    entries: Sequence[Entry]
    factory: EntryFactory
    spoken: Sequence[Entry] = ()

    def speaking(self, spare: int) -> Standing:
        """With each lasting text once, or with the newest if they would crowd out the work."""
        lasting = (
            each for each in self.entries if each.message.text and not self.factory.format.is_passing(each.message)
        )
        distinct = sorted({entry.digest: entry for entry in lasting}.values(), key=lambda entry: -entry.position)
        if tokens_of(distinct) <= SYSTEM_SHARE * spare:
            return self._replace(spoken=distinct)
        room, chosen = CROWDED_SYSTEM_SHARE * spare, []
        for entry in distinct:
            if entry.tokens <= room:
                room -= entry.tokens
                chosen.append(entry)
        return self._replace(spoken=chosen)

    def ahead_of(self, kept: Collection[int]) -> list[Entry]:
        """The messages that stand for those which are not at these positions."""
        return [self.factory.add(message) for message in self.factory.format.merged_system(self._left(kept))]

    def in_order(self, rounds: Sequence[Round], newest: Round) -> list[Round]:
        """The older rounds without any system message that would overrule a later one, which is moved ahead of them."""
        kept = {entry.position for round_ in (*rounds, newest) for entry in round_.entries}
        moved = max((entry.position for entry in self.entries if entry.position not in kept), default=-1)
        overruled = {entry.position for entry in self.entries if entry.position < moved}
        left = (Round(tuple(entry for entry in each.entries if entry.position not in overruled)) for each in rounds)
        return [round_ for round_ in left if round_.entries]

    def _left(self, kept: Collection[int]) -> list[Message]:
        spoken = {entry.position for entry in self.spoken}
        folded = [entry for entry in self.entries if entry.position not in kept]
        # Of a change that is made again and again, the first may define a tool, and the last is in force.
        first = {part.text: part for entry in reversed(folded) for part in entry.message.parts if part.kind != "text"}
        last = {part.text: part for entry in folded for part in entry.message.parts if part.kind != "text"}

        def stays(entry: Entry, part: Part) -> bool:
            if part.kind == "text":
                return entry.position in spoken
            return part is first[part.text] or part is last[part.text]

        return [
            entry.message.with_parts([each for each in entry.message.parts if stays(entry, each)]) for entry in folded
        ]

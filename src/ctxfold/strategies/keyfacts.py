"""A strategy that tells of folded steps by their key facts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ctxfold.errors import check_count
from ctxfold.fold.draft import Draft, Gap, Log
from ctxfold.state.facts import Fact, by_weight, key_facts
from ctxfold.strategies.classic import SlidingWindow

_LEGEND = "lines that hold an id, number, URL or path. ~ you said, > result"
_MARKS = {"user": "", "assistant": "~ ", "tool": "> "}


@dataclass(frozen=True)
class KeyFacts:
    """Keep the last `keep` replies (by default `keep_rounds`, or 6), and list the key facts of the rest."""

    keep: int | None = None

    def __post_init__(self) -> None:
        check_count("KeyFacts' keep", self.keep)

    def __call__(self, draft: Draft) -> Draft:
        recent = SlidingWindow(self.keep)(draft)
        return replace(recent.keeping(recent.newest(draft.target // 2)), writer=_write, related_turns=True)


def _write(gap: Gap) -> Log:
    memo = gap.memo or {"facts": [], "spans": []}
    facts = key_facts(
        (gap.history[position] for position in _newly_folded(gap.spans, memo["spans"])), map(Fact._make, memo["facts"])
    )
    chosen: dict[str, Fact] = {}
    room = gap.room
    for fact in by_weight(facts):
        line = f"#{fact.ref} {_MARKS[fact.role]}{fact.line}"
        if line not in chosen and (tokens := gap.count(f"{line}\n")) <= room:
            chosen[line] = fact
            room -= tokens
    lines = sorted(chosen, key=lambda line: chosen[line].position)
    return Log(
        text="\n".join(line for line in lines if chosen[line].role != "user"),
        quotes="\n".join(line for line in lines if chosen[line].role == "user"),
        legend=_LEGEND,
        memo={"facts": [list(fact) for fact in facts], "spans": [[span.start, span.stop] for span in gap.spans]},
    )


def _newly_folded(spans: Iterable[range], read: list[list[int]]) -> Iterable[int]:
    for span in spans:
        position = span.start
        for start, stop in read:
            if start < span.stop and stop > position:
                yield from range(position, start)
                position = stop
        yield from range(position, span.stop)

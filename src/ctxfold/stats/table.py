"""Sessions and days as a table for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap

from rich.cells import cell_len, set_cell_size

from ctxfold.stats.accounts import Figures
from ctxfold.stats.sessions import Session
from ctxfold.stats.wording import COLUMNS, notes

LISTED_SESSIONS = 20
# What a narrow terminal does without, in this order.
_DISPENSABLE = (("Missed:\nnew", "folds", "expiry"), ("Folds", "Recalls"), ("Calls",))


def table(sessions: Sequence[Session], days: Mapping[str, Figures], whole: Figures, width: int) -> Iterator[str]:
    listed = sessions[-LISTED_SESSIONS:]
    named = [*((f"{each.began:%b %d %H:%M}", each.figures) for each in listed), *days.items(), ("In all", whole)]
    columns = list(COLUMNS)
    for dispensable in _DISPENSABLE:
        if len(_rows(named, columns)[0]) > width:
            columns = [name for name in columns if name not in dispensable]
    first_heading, second_heading, *rows = _rows(named, columns)

    yield from (first_heading, second_heading)
    if unlisted := len(sessions) - len(listed):
        yield from wrap(f"(--session and --json reach {unlisted:,} earlier sessions.)", width)
    for session, row in zip(listed, rows, strict=False):
        yield from (row, _clipped(f"  {session.title}", width))
    yield from ("", *rows[len(listed) :], "")
    for note in notes(whole):
        yield from wrap(note, width)
    if len(columns) < len(COLUMNS):
        yield from wrap("A wider terminal shows more columns.", width)


def _rows(named: Sequence[tuple[str, Figures]], columns: Sequence[str]) -> list[str]:
    """Two of headings, and then one for each name, all of one length."""
    cells = [[title.rpartition("\n")[at] for title in ("", *columns)] for at in (0, 2)]
    cells += [[name, *(COLUMNS[title](figures) for title in columns)] for name, figures in named]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [" ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]


def _clipped(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"

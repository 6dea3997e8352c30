"""What the model received in each session, on the replay page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxfold.archive import Archive
from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json
from ctxfold.replay import page
from ctxfold.replay.billing import shared_length
from ctxfold.replay.recording import Piece
from ctxfold.stats.accounts import Account, Figures, grouped
from ctxfold.stats.received import Reader, Received
from ctxfold.stats.sessions import Session
from ctxfold.stats.wording import COLUMNS, notes
from ctxfold.text.figures import counted

QUOTED_SESSIONS = 5
SIDE_REQUESTS = "side requests, and others with no view"


def save_page(path: Path, archive: Archive, sessions: Sequence[Session]) -> None:
    if not sessions:
        raise CtxfoldError(f"There are no calls in {archive.name} to show. Start with `ctxfold run -- claude`, say.")
    reader, whole = Reader(archive), sum((each.figures for each in sessions), Figures())
    runs: list[Json] = []
    listed = []
    for rank, session in enumerate(reversed(sessions)):
        name, is_quoted = f"{session.began:%b %d %H:%M} · {session.title}", rank < QUOTED_SESSIONS
        listed.append({"cells": _cells(name, session.figures), "run": len(runs) if is_quoted else None})
        for number, (title, accounts) in enumerate(_threads(session) if is_quoted else ()):
            runs.append({"name": f"{name} › {title}" if number else name, "detail": _detail(accounts, reader)})
    data = {
        "subject": f"{counted(len(sessions), 'session')}, {counted(whole.calls, 'call')}",
        "total": whole.to_json(),
        "titles": ["Session", *(title.replace("\n", " ") for title in COLUMNS)],
        "sessions": [*listed, {"cells": _cells("In all", whole), "run": None}],
        "notes": list(notes(whole)),
        "rows": [{"strategy": "with ctxfold"}],
        "advised": 0,
        "runs": runs,
        "run_count": len(runs),
    }
    page.save(path, data, "stats")


def _cells(name: str, figures: Figures) -> list[str]:
    return [name, *(cell(figures) for cell in COLUMNS.values())]


def _threads(session: Session) -> Iterator[tuple[str, list[Account]]]:
    """The longest first, which is mostly the main one, then the subagents', then the rest."""
    has_tools = any(each.call.has_tools for each in session.accounts)
    threads = grouped(session.accounts, lambda call: call.thread if call.has_tools == has_tools else "")
    for thread in sorted(threads, key=lambda thread: (not thread, -len(threads[thread]))):
        yield threads[thread][0].call.title if thread else SIDE_REQUESTS, threads[thread]


def _detail(accounts: Sequence[Account], reader: Reader) -> Json:
    """In the form of `page.detail_of`. A history may change too, so it is told as a view is."""
    numbers: dict[Piece, int] = {}

    def change(old: Sequence[Piece], new: Sequence[Piece]) -> Json:
        kept = shared_length(list(new), list(old))
        return {"kept": kept, "added": [numbers.setdefault(piece, len(numbers)) for piece in new[kept:]]}

    whole, steps = [], []
    held = reader.received([each.call for each in accounts])
    for index, (account, before, now) in enumerate(zip(accounts, [Received(), *held], held, strict=False)):
        call, figures, _ = account
        later = next((each for each in held[index + 1 :] if len(each.history) > len(now.history)), now)
        pause = round(call.at - accounts[max(index - 1, 0)].call.at)
        whole.append(change(before.history, now.history) | {"pause": pause, "recorded": None})
        whole[-1] |= {"tokens": figures.tokens_without, "cost": figures.cost_without}
        missing = [{"kind": kind, "text": text, "holder": numbers[piece]} for kind, text, piece in now.lacks(later)]
        steps.append(
            change(before.view, now.view)
            | {
                # The view is that of the last round.
                "tokens": call.usages[-1].input if call.usages[1:] and not call.is_shadow else figures.tokens_with,
                "cost": figures.cost_with,
                "folded": bool(call.folds),
                "blind": len(missing),
                "missing": missing[: page.SHOWN_MISSING],
                "remark": " ".join(_remarks(account, bool(now.view))),
                "is_shadow": call.is_shadow,
            }
        )
    return {
        "overhead": max(each.call.fixed for each in accounts),
        "whole": whole,
        "rows": [{"budget": accounts[-1].call.budget or None, "steps": steps}],
        "messages": list(map(page.entry_for, numbers)),
        "is_quoted": True,
    }


def _remarks(account: Account, has_view: bool) -> Iterator[str]:
    call, figures, _ = account
    if figures.input_tokens:
        share = figures.cached_tokens / figures.input_tokens
        rounds = f" in {len(call.usages)} rounds, of which the last is shown" if call.usages[1:] else ""
        yield f"{call.model} billed {figures.input_tokens:,} input tokens{rounds}, {share:.0%} of them from the cache."
    elif call.is_answered:
        yield "The client asked for a summary. ctxfold wrote it, and the model received nothing."
    else:
        yield f"It failed with status {call.status}." if figures.failed else "No usage came back."
    if call.recalls:
        yield f"The model made {counted(call.recalls, 'recall')}."
    if call.is_shadow:
        yield "With --shadow, the model received the client's own request."
    if call.thread and not has_view:
        yield "Its messages are no longer stored."
    elif not call.thread and not call.is_answered:
        yield "It went out as it came, and its messages were not stored."
    yield from call.notices.values()

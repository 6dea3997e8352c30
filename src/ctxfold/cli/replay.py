from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn
from rich.table import Table

from ctxfold.cli.options import Settings, with_settings
from ctxfold.cli.output import check_page, harmless, note, say, say_json
from ctxfold.errors import CtxfoldError
from ctxfold.replay.comparison import Comparison
from ctxfold.replay.finding import Offer, offers_in, places
from ctxfold.replay.questions import Question, read_questions
from ctxfold.replay.runner import replay
from ctxfold.replay.trial import AUTO, Budget
from ctxfold.summaries.spec import model_from_spec

SHOWN_WARNINGS = 10


@with_settings(without=["store", "owner", "conversation"])
def command(
    settings: Settings,
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE_OR_FOLDER",
            help="Messages, request bodies or agents' logs. Without it, your coding clients' logs are offered.",
        ),
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Write a report that works offline.")] = None,
    detailed: Annotated[int, typer.Option(metavar="N", min=0, help="How many of the longest runs it quotes.")] = 5,
    json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    against: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STRATEGY|N", help="Compare with this strategy or budget, not the usual ones. Repeatable."
        ),
    ] = None,
    price: Annotated[float | None, typer.Option(metavar="DOLLARS", help="For a million input tokens.")] = None,
    reader: Annotated[
        str | None, typer.Option(metavar="PROVIDER:MODEL", help="A model that answers questions from each last view.")
    ] = None,
    reader_url: Annotated[str | None, typer.Option(metavar="URL", help="Where that model is served.")] = None,
    questions: Annotated[
        str | None, typer.Option(metavar="N|FILE", help="How many the reader writes for a run (10), or your own.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(metavar="N", min=1, help="Processes. One a core by default.")] = None,
) -> None:
    """Measure what ctxfold would have done for recorded runs. It stores nothing, and calls no model unless asked."""
    if (reader_url or questions) and not reader:
        raise CtxfoldError("--reader-url and --questions need --reader PROVIDER:MODEL beside them.")
    if html:
        check_page(html)
    if any(each[:1].isdecimal() and not each.isdecimal() for each in against or ()):
        raise CtxfoldError("--against takes a strategy's name, auto, or a budget in plain digits, like 16000.")
    budgets: list[Budget] = [AUTO if each == AUTO else int(each) for each in against or () if _is_budget(each)]
    if source is None and (source := _choose()) is None:
        return
    errors = Console(stderr=True)
    columns = SpinnerColumn("line"), *Progress.get_default_columns()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Replaying", total=1)
        comparison = replay(
            source,
            strategies=[each for each in against if not _is_budget(each)] if against else None,
            budgets=budgets if against else None,
            price=price,
            reader=model_from_spec(reader, reader_url) if reader else None,
            questions=_questions(questions or "10"),
            detailed=detailed if html else 0,
            jobs=jobs or _cores(),
            progress=lambda share: bar.update(task, completed=share),
            **settings,
        )
    if html:
        comparison.save_html(html)  # first, since a pager that is closed ends the command
    for warning in comparison.warnings[:SHOWN_WARNINGS]:
        note(f"Warning: {' '.join(warning.splitlines())}")
    if len(comparison.warnings) > SHOWN_WARNINGS:
        note(f"--json lists all {len(comparison.warnings):,} warnings.")
    if json:
        say_json(comparison.to_json())
    else:
        _show(comparison)
    if html:
        note(f"The report is in {html}. It quotes your transcripts, so share it as you would share them.")


def _choose() -> str | None:
    """A log that the person picks. Where nobody can be asked, the command for each is printed."""
    searched, offers = places(os.environ, Path.home()), list[Offer]()
    for place in searched:
        try:
            offers += offers_in(place)
        except (CtxfoldError, OSError) as error:
            note(f"Warning: {error}")
    if not offers:
        folders = ", ".join(str(place.path) for place in searched)
        raise CtxfoldError(f"No logs were found in {folders}. Name a file or a folder, or try `ctxfold demo`.")
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        for title, path in offers:
            say(f"# {title}\nctxfold replay {shlex.quote(str(path))}")
        return None
    for number, (title, _) in enumerate(offers, 1):
        note(f"{number:2}  {title}")
    while not 1 <= (number := typer.prompt("Replay which", default=1, err=True)) <= len(offers):
        note(f"Choose from 1 to {len(offers)}.")
    note(f"ctxfold replay {shlex.quote(chosen := str(offers[number - 1].path))}")
    return chosen


def _is_budget(given: str) -> bool:
    return given == AUTO or given.isdecimal()


def _questions(given: str) -> int | list[Question]:
    if given.isdecimal():
        return int(given)
    questions, warnings = read_questions(given)
    for warning in warnings:
        note(f"Warning: {warning}")
    return questions


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else min(os.cpu_count() or 1, 61)


def _show(comparison: Comparison) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, 100)

    def line(text: str, style: str = "") -> None:
        printable = harmless(" ".join(text.split())).encode(console.encoding, "replace").decode(console.encoding)
        console.print(printable, style=style)

    line(comparison.subject, "dim")
    line(comparison.headline, "bold")
    titles, *rows = comparison.table()
    table = Table(box=None, pad_edge=False, header_style="dim", collapse_padding=True)
    for index, title in enumerate(titles):
        table.add_column(title.replace(" ", "\n"), justify="right" if index else "left", overflow="fold")
    for index, cells in enumerate(rows):
        table.add_row(*map(harmless, cells), style="bold green" if index == comparison.advised_line else "")
    console.print("", table, "", sep="\n")
    line(" ".join(comparison.advice))
    for text in comparison.recipe:
        console.print(f"  {harmless(text)}", style="cyan", soft_wrap=True)  # a line break would spoil a copy
    console.print()
    for text in comparison.notes:
        line(text, "dim")

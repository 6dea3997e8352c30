"""`ctxfold optimize`: ACON's search for a better guideline."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ctxfold.cli.options import DEFAULT_MODEL, Settings, with_settings
from ctxfold.cli.output import note, say
from ctxfold.errors import CtxfoldError
from ctxfold.replay import transcripts
from ctxfold.replay.records import read_records
from ctxfold.summaries import Summaries, from_spec
from ctxfold.training import Journal, Optimizer, Trials, replayed, split
from ctxfold.training.journal import write_private
from ctxfold.training.tasks import load_runner

Files = Annotated[list[Path], typer.Argument(metavar="FILE", help="Logs; or, with --runner, tasks as JSON Lines.")]
RunnerName = Annotated[
    str | None, typer.Option(metavar="FILE.py:NAME", help="Your function (task, context) -> a score from 0 to 1.")
]
HeldOut = Annotated[float, typer.Option(min=0, max=1, metavar="SHARE", help="The share of tasks that is held out.")]
MaxCalls = Annotated[int, typer.Option(min=1, metavar="N", help="Stop after so many model calls. A new run goes on.")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="How long one model call may take.")]
Window = Annotated[int | None, typer.Option(metavar="N", help="The most tokens in one call to the summariser.")]
trial_settings = with_settings(without=["store", "owner", "conversation"])


@trial_settings
def command(
    files: Files,
    settings: Settings,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the guideline goes.")] = Path("guideline.txt"),
    runner: RunnerName = None,
    target: Annotated[Literal["history", "output"], typer.Option(help="Which guideline to improve.")] = "history",
    analyst: Annotated[
        str | None, typer.Option(metavar="PROVIDER:MODEL", help="Explains failures. By default, the summariser.")
    ] = None,
    analyst_url: Annotated[str | None, typer.Option(metavar="URL", help="Where the analyst is served.")] = None,
    candidates: Annotated[int, typer.Option(min=1, metavar="N", help="Guidelines to try in each step.")] = 5,
    rounds: Annotated[int, typer.Option(min=1, metavar="N", help="How often to repeat both steps.")] = 1,
    held_out: HeldOut = 0.4,
    max_calls: MaxCalls = 500,
    timeout: Timeout = None,
    summarizer_window: Window = None,
) -> None:
    """Improve a summariser's guideline from the runs that fail because of its summaries."""
    journal = Path(f"{out}.journal")
    if out.exists() and not journal.exists():
        raise CtxfoldError(f"{out} exists, and no earlier run wrote it. Name another file with --out.")
    if analyst_url and not analyst:
        raise CtxfoldError("--analyst-url needs --analyst PROVIDER:MODEL beside it.")
    summaries = summaries_from(settings, timeout, summarizer_window)
    summaries = summaries.but(results=summaries.results or target == "output")
    critic = from_spec(analyst, analyst_url, timeout=summaries.timeout) if analyst else None
    training, unseen = split(tasks_in(files, runner), held_out)
    trials = trials_from(settings, summaries, runner, Journal(journal, max_calls))
    optimizer = Optimizer(trials, training, unseen, target=target, analyst=critic, candidates=candidates, progress=note)
    try:
        before, after = optimizer.run(rounds)
    except BaseException:
        if optimizer.guideline != summaries.guideline:
            write_private(out, str(optimizer.guideline))
            note(f"The best guideline so far is in {out}.")
        raise
    write_private(out, str(optimizer.guideline))
    verdict = "Wrote" if after != before else "No candidate was better. Wrote the starting guideline to"
    say(f"Held-out tasks: {len(unseen)}\nBefore: {before}\nAfter:  {after}\n{verdict} {out}")


def summaries_from(settings: Settings, timeout: float | None, window: int | None) -> Summaries:
    if not settings.get("summarizer"):
        raise CtxfoldError("Name the model that writes the summaries: --summarizer PROVIDER:MODEL.")
    given = {name: value for name, value in {"timeout": timeout, "window": window}.items() if value is not None}
    return Summaries.of(settings["summarizer"]).but(**given)


def tasks_in(files: list[Path], runner: str | None) -> list[Any]:
    tasks, warnings = [], list[str]()
    for file in files:
        if runner:
            records = read_records(file)
            tasks += records.values
            warnings += records.warnings
        else:
            for transcript in transcripts.longest(transcripts.read(file)):
                tasks.append(transcript.body)
                warnings += transcript.warnings
    for warning in dict.fromkeys(warnings):
        note(f"Warning: {warning}")
    return tasks


def trials_from(settings: Settings, summaries: Summaries, runner: str | None, journal: Journal) -> Trials:
    return Trials(load_runner(runner) if runner else replayed, summaries, {"model": DEFAULT_MODEL} | settings, journal)

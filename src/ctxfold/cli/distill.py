"""`ctxfold distill`: teach a small model to write a larger one's summaries."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ctxfold.cli import optimize
from ctxfold.cli.options import Settings
from ctxfold.cli.output import note, say
from ctxfold.errors import CtxfoldError
from ctxfold.summaries.spec import model_from_spec
from ctxfold.training import Journal, Trials, pairs, split
from ctxfold.training.lora import Recipe, fine_tune

app = typer.Typer(help="Teach a small model to write the summaries: export, train, then compare.")

TRAINING, HELD_OUT = "train.jsonl", "held_out.jsonl"
ACON = Recipe()
Pairs = Annotated[Path, typer.Argument(metavar="PAIRS", help="The folder that `export` wrote.")]


@app.command()
@optimize.trial_settings
def export(
    files: optimize.Files,
    settings: Settings,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the pairs go.")] = Path("pairs"),
    runner: optimize.RunnerName = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Skip runs below it. By default 1 with --runner, or else 0.")
    ] = None,
    held_out: optimize.HeldOut = 0.2,
    max_calls: optimize.MaxCalls = 500,
    timeout: optimize.Timeout = None,
    summarizer_window: optimize.Window = None,
) -> None:
    """Run the teacher, and write its accepted summaries as chat JSONL."""
    if not (out / "journal").exists() and any((out / name).exists() for name in (TRAINING, HELD_OUT)):
        raise CtxfoldError(f"{out} holds pairs that no earlier run wrote. Name another folder with --out.")
    teacher = optimize.summaries_from(settings, timeout, summarizer_window)
    halves = split(optimize.tasks_in(files, runner), held_out)
    trials = optimize.trials_from(settings, teacher, runner, Journal(out / "journal", max_calls))
    for name, tasks in zip((TRAINING, HELD_OUT), halves, strict=True):
        accepted = _pairs(trials, tasks, float(bool(runner)) if min_score is None else min_score)
        pairs.write(out / name, accepted)
        say(f"{out / name}: {len(accepted)} pairs from {len(tasks)} tasks")


@app.command()
def train(
    folder: Pairs,
    base: Annotated[str, typer.Option(metavar="MODEL", help="A chat model: a folder, or a Hugging Face name.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the tuned model goes.")] = Path("student"),
    epochs: Annotated[float, typer.Option(min=0.01, help="Passes over the pairs.")] = ACON.epochs,
    learning_rate: Annotated[float, typer.Option(min=1e-9, help="The peak rate.")] = ACON.learning_rate,
    rank: Annotated[int, typer.Option(min=1, help="LoRA's rank. Its alpha is twice that.")] = ACON.rank,
    batch: Annotated[int, typer.Option(min=1, help="Pairs in one update.")] = ACON.batch,
    max_tokens: Annotated[int, typer.Option(min=1, help="Longer pairs are skipped.")] = ACON.max_tokens,
) -> None:
    """Fine-tune a small model on the pairs with LoRA."""
    recipe = Recipe(epochs, learning_rate, rank, batch, max_tokens)
    lesson = fine_tune(base, pairs.read(folder / TRAINING), pairs.read(folder / HELD_OUT), out, recipe)
    say(f"Trained on {lesson.pairs} pairs, and skipped {lesson.skipped} that were too long.")
    say(f"Held-out loss: {lesson.loss_before:.3f} before, {lesson.loss_after:.3f} after.")
    say(f"Use it with --summarizer {out}")


@app.command()
def compare(
    folder: Pairs,
    models: Annotated[list[str], typer.Argument(metavar="MODEL", help="Models' folders, or PROVIDER:MODEL.")],
    url: Annotated[str | None, typer.Option(metavar="URL", help="Where the PROVIDER:MODELs are served.")] = None,
    first: Annotated[int, typer.Option(min=1, metavar="N", help="Ask each model at most so many prompts.")] = 100,
) -> None:
    """Set models beside the teacher on the held-out pairs."""
    unseen = pairs.read(folder / HELD_OUT)[:first]
    rows = [("teacher (accepted replies)", pairs.standing([pair.reply for pair in unseen], unseen))]
    for name in models:
        model = model_from_spec(name, url)
        note(f"Asking {name} {len(unseen)} prompts")
        rows.append((name, pairs.standing(pairs.replies_of(model, unseen), unseen)))
    width = max(len(name) for name, _ in rows)
    say(f"{'':{width}}  pass checks  teacher's values  tokens")
    for name, (passed, agreement, tokens) in rows:
        say(f"{name:{width}}  {passed:11.0%}  {agreement:16.0%}  {tokens:6.0f}")


def _pairs(trials: Trials, tasks: Sequence[Any], min_score: float) -> list[pairs.Pair]:
    runs = []
    for task in tasks:
        runs.append(trials.folded(task, trials.summaries.guideline))
        note(f"Task {len(runs)} of {len(tasks)}: score {runs[-1].score:.2f}, {len(runs[-1].summaries)} summaries")
    if accepted := pairs.pairs_of(runs, min_score):
        return accepted
    raise CtxfoldError("No run gave a pair. Lower --budget so that the runs fold, or lower --min-score.")

from __future__ import annotations

from typing import Annotated

import typer

from ctxfold import formats
from ctxfold.cli.options import Settings, context_from, with_settings
from ctxfold.cli.output import note, say_json
from ctxfold.errors import CtxfoldError
from ctxfold.replay import transcripts
from ctxfold.replay.records import name_of


@with_settings()
def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Messages, a request body or a log. - is stdin.")],
    settings: Settings,
    run: Annotated[int | None, typer.Option(metavar="N", min=1, help="Which run, in a file of several.")] = None,
) -> None:
    """Fold a conversation into a budget, and print it as JSON.

    What is left out goes to the store, where `ctxfold archive show` finds it. The report goes to standard error.
    """
    runs = transcripts.read(file)
    if run > len(runs) if run else len(runs) > 1:
        raise CtxfoldError(f"Choose a run of {name_of(file)} with --run, from 1 to {len(runs)}.")
    transcript = runs[(run or 1) - 1]
    for warning in transcript.warnings:
        note(f"Warning: {warning}")

    body = transcript.body
    api = settings.get("format") or formats.detect(body, formats.listed(body)).name
    with context_from(settings, model=str(body.get("model") or formats.named(str(api)).usual_model)) as context:
        fit = context.prepare(body)
    say_json(fit.messages if transcript.is_list else fit.request)
    note(str(fit.report))

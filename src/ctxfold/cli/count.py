from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ctxfold.cli.options import Settings, with_settings
from ctxfold.cli.output import note, say
from ctxfold.errors import FormatError
from ctxfold.replay import transcripts
from ctxfold.replay.records import name_of, read_text
from ctxfold.tokens import count_tokens


@with_settings("model", "format")
def command(
    settings: Settings,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Standard input by default.", show_default=False)] = "-",
    text: Annotated[bool, typer.Option("--text", help="Count it as plain text, even if it is a conversation.")] = False,
) -> None:
    """Count the tokens in a conversation or a request, as its provider would, or in any other text.

    A file of several runs gets one line for each.
    """
    model, content = settings.get("model"), read_text(file)
    runs = [] if text else _runs_in(content, file)
    if not runs:
        say(str(count_tokens(content, model)))
    for run in runs:
        for warning in run.warnings:
            note(f"Warning: {warning}")
        tokens = count_tokens(run.body, model, format=settings.get("format"))
        say(f"{tokens}\t{run.name}" if len(runs) > 1 else str(tokens))


def _runs_in(content: str, file: str) -> list[transcripts.Transcript]:
    try:
        return transcripts.parse(content, name_of(file))
    except FormatError as error:
        # A broken conversation must not pass for plain text in silence.
        if Path(file).suffix.lower() in (".json", ".jsonl"):
            raise FormatError(f"{error} To count it as plain text, add --text.") from error
        if content.lstrip().startswith(("{", "[")):
            note(f"Counted as plain text: {error}")
        return []

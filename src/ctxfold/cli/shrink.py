from __future__ import annotations

from typing import Annotated

import typer

from ctxfold.cli.options import Settings, with_settings
from ctxfold.cli.output import say
from ctxfold.replay.records import read_text
from ctxfold.search import LocalEmbedder
from ctxfold.shrink import shrink


@with_settings("model", "embedder")
def command(
    settings: Settings,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Standard input by default.", show_default=False)] = "-",
    max_tokens: Annotated[int, typer.Option("--max-tokens", "-n", metavar="N", min=1, help="Tokens to keep.")] = 500,
    query: Annotated[str, typer.Option("--query", "-q", metavar="TEXT", help="What you want to know.")] = "",
    embedder: Annotated[
        str, typer.Option(metavar="MODEL", help="Also match by meaning, with this model from the hub or a folder.")
    ] = "",
) -> None:
    """Cut one long output down to what matters: prose, HTML, JSON, logs, code, diffs or search results.

    What is kept is verbatim and in order, and each gap is marked.
    """
    options = {name: settings[name] for name in ("model", "tokenizer", "embedder") if name in settings}
    if embedder:
        options["embedder"] = LocalEmbedder(embedder)
    say(shrink(read_text(file), max_tokens, query, **options).removesuffix("\n"))

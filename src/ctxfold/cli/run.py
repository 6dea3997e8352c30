"""`ctxfold run`: one command behind a private proxy."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ctxfold.cli.listening import listen
from ctxfold.cli.options import Settings, context_from, with_settings
from ctxfold.cli.output import note
from ctxfold.errors import CtxfoldError
from ctxfold.launch import process
from ctxfold.launch.addresses import Addresses, check_reachable
from ctxfold.launch.background import Background
from ctxfold.launch.clients import COMPACTING, point
from ctxfold.launch.command import Command
from ctxfold.stats import RUN_VARIABLE
from ctxfold.stats.journal import Journal
from ctxfold.stats.wording import closing_line
from ctxfold.text.figures import counted

NOT_FOUND, NOT_RUNNABLE = 127, 126  # as a shell exits

context_settings = {"allow_interspersed_args": False}


@with_settings(without=["format", "owner", "conversation"])
def command(
    arguments: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Such as claude, codex or opencode.")],
    settings: Settings,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="Where requests go, in place of where the command sends them.")
    ] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Change no request, and report what folding would have saved.")
    ] = False,
) -> None:
    """Run a coding agent, or any other command, with its model requests folded. It changes none of your files."""
    if settings.keys() & {"owner", "conversation"}:
        raise CtxfoldError("`run` finds the conversation of each request. Remove `owner` and `conversation`.")
    if not (path := shutil.which(arguments[0]) or shutil.which(arguments[0], os.F_OK)):
        note(f"Error: There is no command {arguments[0]!r} to run.")
        raise typer.Exit(NOT_FOUND)
    if upstream is not None:
        check_reachable(upstream)
    context = context_from(settings)

    with listen("127.0.0.1", 0) as listener, tempfile.TemporaryDirectory(prefix="ctxfold-") as folder:
        addresses = Addresses(listener.getsockname()[1], upstream)
        launch = Command(arguments, dict(os.environ), addresses, Path(folder))
        client = point(launch)
        journal = Journal(context, client, client in COMPACTING, shadow)
        try:
            # The socket holds any early request, so the command need not wait for the proxy.
            started = process.start(path, launch.arguments, launch.environment | {RUN_VARIABLE: journal.run})
        except OSError as error:
            note(f"Error: Cannot run {path}: {error.strerror}.")
            raise typer.Exit(NOT_RUNNABLE) from None
        with Background(context, addresses, journal, listener):
            status = process.wait(started)
    try:
        closing = closing_line(journal.earlier(), journal.calls, client)
        if journal.unstored:
            closing += f" The store took no more, so stats lacks {counted(journal.unstored, 'call')}."
        note(closing)
    finally:  # the terminal may be gone
        process.end_as(status)

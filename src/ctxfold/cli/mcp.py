"""`ctxfold mcp`: a proxy in front of an MCP server."""

from __future__ import annotations

import asyncio
import logging
import shutil
from importlib.util import find_spec
from typing import Annotated

import typer

from ctxfold.cli.options import DEFAULT_MODEL, Settings, context_from, with_settings
from ctxfold.cli.output import note
from ctxfold.errors import CtxfoldError, missing_extra


@with_settings("model", "store", "owner", "embedder")
def command(
    settings: Settings,
    server: Annotated[list[str], typer.Argument(metavar="SERVER_COMMAND", help="How to start it, after --.")],
    max_tokens: Annotated[
        int, typer.Option("--max-tokens", "-n", metavar="N", min=100, help="Tokens to keep of each result.")
    ] = 4_000,
    tool_name: Annotated[str, typer.Option(metavar="NAME", help="What to call the recall tool.")] = "ctxfold_read",
) -> None:
    """Stand in front of an MCP server: shrink its oversized results, store the originals, and add a tool to read them.

    Put this in a client's configuration, in place of the server's own command.
    """
    if not find_spec("mcp"):
        raise CtxfoldError(missing_extra("This command", "mcp"))
    if not shutil.which(server[0]):
        raise CtxfoldError(f"Cannot start the server: there is no program {server[0]!r}.")
    from ctxfold.integrations.mcp.proxy import serve
    from ctxfold.integrations.mcp.results import Results

    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # the proxy reports a bad line itself, without a traceback
    with context_from(settings, model=DEFAULT_MODEL) as context:
        try:
            asyncio.run(serve(server, Results(context, max_tokens, tool_name), note))
        except OSError as error:
            raise CtxfoldError(f"Cannot start the server: {error}") from None

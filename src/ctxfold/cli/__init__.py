"""The `ctxfold` command. Each subcommand is one module here, imported only when it is the one being run."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from ctxfold.cli.output import note
from ctxfold.errors import CtxfoldError

# A module has either `command`, a function, or `app`, a group of them.
COMMANDS = {
    "demo": "Watch a scripted agent work with and without ctxfold.",
    "run": "Run a coding agent with its requests folded.",
    "stats": "Show what those runs cost, and what they saved.",
    "fit": "Fold a conversation into a budget.",
    "count": "Count the tokens in a text or a conversation.",
    "shrink": "Cut one long output down to what matters.",
    "serve": "Run a proxy that folds the requests of any client.",
    "replay": "Measure what ctxfold would have done for recorded runs.",
    "archive": "List, read, export or erase stored conversations.",
    "mcp": "Shrink the oversized results of any MCP server.",
    "optimize": "Improve a summariser's guideline from its failures.",
    "distill": "Teach a small model to write the summaries.",
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        _application(arguments[0] if arguments else "")(arguments, prog_name="ctxfold")
    except (CtxfoldError, OSError) as error:  # the second, for output to a full disk
        note(f"Error: {' '.join(str(error).splitlines())}")
        sys.exit(1)


def _application(chosen: str) -> typer.Typer:
    app = typer.Typer(
        callback=_top,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, summary in COMMANDS.items():
        module = import_module(f"{__name__}.{name}") if name == chosen else None
        if group := getattr(module, "app", None):
            app.add_typer(group, name=name, no_args_is_help=True)
        else:
            parsing = getattr(module, "context_settings", None)
            app.command(name, short_help=summary, context_settings=parsing)(module.command if module else _not_first)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ctxfold {version('ctxfold')}")
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Keep an LLM agent's conversation inside a token budget, and lose nothing."""


def _not_first() -> None:
    raise CtxfoldError("Put the command's name first.")

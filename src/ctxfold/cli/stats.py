"""`ctxfold stats`: what the runs cost, and what they saved."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from ctxfold.archive import open_archive
from ctxfold.cli.options import Settings, with_settings
from ctxfold.cli.output import check_page, note, say, say_json
from ctxfold.errors import CtxfoldError
from ctxfold.stats import RUN_VARIABLE
from ctxfold.stats.accounts import accounts, total
from ctxfold.stats.records import calls_in
from ctxfold.stats.sessions import days_of, matching, sessions_of
from ctxfold.stats.table import table
from ctxfold.stats.wording import line

LINE_DAYS = 2  # a status line asks often


@with_settings("store")
def command(
    settings: Settings,
    session: Annotated[str, typer.Option(metavar="WORDS", help="Only sessions with these in their title.")] = "",
    days: Annotated[int, typer.Option(metavar="N", min=1, max=3_650, help="How far back to look.")] = 30,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Write a page of what the model received.")] = None,
    one_line: Annotated[bool, typer.Option("--line", help="The current session in one line.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Every figure, for each call too.")] = False,
) -> None:
    """Show what `ctxfold run` has cost, by session and by day, and what that would have been without it."""
    if one_line and (as_json or html):
        raise CtxfoldError("--line goes with neither --json nor --html.")
    if html:
        check_page(html)
    run = os.environ.get(RUN_VARIABLE) if one_line and not session else None
    with open_archive(settings.get("store"), read_only=True) as archive:
        if settings.get("store") and not archive.exists:
            raise CtxfoldError(f"There is no store {archive.name}.")
        sessions = sessions_of(list(accounts(calls_in(archive, LINE_DAYS if run else days))))
        sessions = matching(sessions, session) if session else sessions
        if html:
            from ctxfold.stats.page import save_page

            save_page(html, archive, sessions)
            note(f"The page is in {html}. It quotes your sessions, so share it as you would share them.")
    everything = sorted((account for each in sessions for account in each.accounts), key=lambda each: each.call.at)
    if one_line:
        current = [each for each in sessions if not run or any(account.call.run == run for account in each.accounts)]
        say(line(current[-1].figures) if current else "ctxfold: no calls yet")
    elif as_json:
        by_day = [{"day": day, **figures.to_json()} for day, figures in days_of(everything).items()]
        by_session = [each.to_json() for each in sessions]
        say_json({"total": total(everything).to_json(), "days": by_day, "sessions": by_session})
    elif sessions:
        width = shutil.get_terminal_size((sys.maxsize, 0)).columns
        say("\n".join(table(sessions, days_of(everything), total(everything), width)))
    else:
        note(f"There are no calls in {archive.name}. Start a session with `ctxfold run -- claude`, say.")

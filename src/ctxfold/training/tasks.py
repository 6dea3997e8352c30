"""Where tasks and their scores come from: the user's runner, or the replay of a transcript."""

from __future__ import annotations

import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ctxfold.context import Context
from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json
from ctxfold.replay.measures import measure
from ctxfold.summaries.calls import describe
from ctxfold.training.journal import fingerprint

# Runs an agent on one task with this context. Returns a score from 0 to 1, or (score, feedback); may be async.
Runner = Callable[[Any, Context], Any]

MAX_FACTS_NAMED = 40


def replayed(body: Json, context: Context) -> tuple[float, str]:
    """The runner for a transcript. Its score is the share of the facts used next that the views still showed."""
    outcome = measure(body, context)
    lost = list(dict.fromkeys(outcome.lost))[:MAX_FACTS_NAMED]
    feedback = "\n".join(["The agent went on to use these, which were no longer in view:", *lost]) if lost else ""
    return 1 - outcome.totals().lost_share, feedback


def split(tasks: Sequence[Any], held_out: float) -> tuple[list[Any], list[Any]]:
    """The training tasks and the held-out ones, whatever their order. Copies count once."""
    distinct = {fingerprint(task): task for task in tasks}
    if len(distinct) < 2:
        raise CtxfoldError(f"It takes at least two different tasks to hold one out, and there are {len(distinct)}.")
    ordered = [distinct[key] for key in sorted(distinct)]
    unseen = min(max(round(len(ordered) * held_out), 1), len(ordered) - 1)
    return ordered[unseen:], ordered[:unseen]


def load_runner(name: str) -> Runner:
    """The function that "FILE.py:NAME" names. The file may import its neighbours."""
    file, _, function = name.rpartition(":")
    if not Path(file).is_file():
        raise CtxfoldError(f"The runner {name!r} is not FILE.py:NAME of a file that exists.")
    sys.path.append(str(Path(file).resolve().parent))
    try:
        runner: Runner | None = runpy.run_path(file).get(function)
    except Exception as error:
        raise CtxfoldError(f"{file} cannot be loaded. {describe(error)}") from error
    if not callable(runner):
        raise CtxfoldError(f"{file} has no function {function!r}.")
    return runner

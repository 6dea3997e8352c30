"""Replays a file or a folder: what to compare, which runs there are, and the processes that share them."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Unpack

from ctxfold import formats
from ctxfold.errors import CtxfoldError, FormatError
from ctxfold.messages import Json
from ctxfold.replay import transcripts
from ctxfold.replay.comparison import Comparison
from ctxfold.replay.questions import Question
from ctxfold.replay.receipts import INHERITED
from ctxfold.replay.records import OPENERS
from ctxfold.replay.transcripts import Transcript
from ctxfold.replay.trial import AUTO, WITH_SUMMARY, Budget, Plan, Policy, Run, try_out
from ctxfold.settings import FoldSettings, Settings
from ctxfold.state.modules import ModuleSource
from ctxfold.summaries import Summaries, Summarizer

RIVALS = ("steplog", "mask", "truncate")
BUDGET_FACTORS = (0.5, 2, 4)
USUAL_BUDGETS = (16_000, 32_000, 64_000, 96_000, 128_000)  # beside auto
SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
SIDE_FILES = ("subagents/*.meta.json", "tmp/*/logs.json")  # of Claude Code and Gemini CLI
QUEUED_PER_JOB = 8

Source = str | os.PathLike[str] | Json | list[Any]
Queued = tuple[Transcript, float]  # with the share of the work that is done after it


class ReplaySettings(FoldSettings, total=False):
    model: str | None
    modules: ModuleSource


def replay(
    source: Source,
    budget: Budget | float | None = AUTO,
    *,
    strategies: Sequence[str] | None = None,
    budgets: Sequence[Budget] | None = None,
    price: float | None = None,
    reader: Summarizer | None = None,
    questions: int | Sequence[tuple[str, str]] = 10,
    detailed: int = 5,
    jobs: int = 1,
    progress: Callable[[float], object] = lambda share: None,
    **given: Unpack[ReplaySettings],
) -> Comparison:
    """Compare strategies and budgets on a file, a folder, a request body or a list of messages.

    The settings are those of `Context`, but the store is always in memory. docs/replay.md describes the rest.
    """
    if price is not None and not 0 < price < 1e6:
        raise CtxfoldError(f"The price must be a positive number of dollars for a million tokens, not {price!r}.")
    settings: dict[str, Any] = {
        name: value for name, value in given.items() if name not in ("store", "owner", "conversation", "clock")
    }
    asked = questions if isinstance(questions, int) else [Question(*pair) for pair in questions]
    plan = Plan(
        _policies(AUTO if budget is None else budget, strategies, budgets, settings),
        price,
        reader,
        asked,
        detailed > 0,
    )
    comparison = Comparison(plan.policies, detailed)
    skipped: list[CtxfoldError] = []
    queue = _noted(_queue(source, skipped), comparison.warnings)
    # Models and hooks cannot be sent to another process.
    if reader or any(settings.get(name) for name in ("summarizer", "embedder", "tokenizer", "is_user")):
        jobs = 1
    for result, share in _spread(queue, plan, jobs):
        try:
            comparison.add(result())
        except FormatError as error:
            skipped.append(error)
        progress(share)
    if not comparison.runs:
        others = f" Nothing else in {source} could be replayed either." if len(skipped) > 1 else ""
        raise CtxfoldError(f"{skipped[0]}{others}")
    comparison.warnings += [f"Skipped. {error}" for error in skipped]
    return comparison


def _policies(
    budget: Budget | float, strategies: Sequence[str] | None, budgets: Sequence[Budget] | None, settings: dict[str, Any]
) -> list[Policy]:
    known = {field.name: settings[field.name] for field in fields(Settings) if field.name in settings}
    tokens: Budget = AUTO  # what that comes to depends on each run's model
    if budget != AUTO:
        tokens = Settings(**known, budget=budget).budget_for(settings.get("model") or "")
    plain = {key: value for key, value in settings.items() if key != "summarizer"}
    own = settings.get("strategy") or settings.get("preset") or RIVALS[0]
    name = own if isinstance(own, str) else "your strategy"
    policies = [Policy(name, tokens, plain)]
    if summarizer := settings.get("summarizer"):
        waiting = Summaries.of(summarizer).but(background=False)
        policies.insert(0, Policy(name + WITH_SUMMARY, tokens, plain | {"summarizer": waiting}))
    for rival in dict.fromkeys(RIVALS if strategies is None else strategies):
        if rival != name:
            Settings(strategy=rival)
            policies.append(Policy(rival, tokens, plain | {"strategy": rival}))
    for other in budgets or ():
        Settings(budget=other)
    others = {*(_suggested(tokens) if budgets is None else budgets)} - {tokens}
    for other in sorted(others, key=lambda each: 0 if each == AUTO else each):
        policies.append(Policy(name, other, plain, is_suggested=budgets is None))
    return policies


def _suggested(own: Budget) -> Sequence[Budget]:
    return USUAL_BUDGETS if own == AUTO else [AUTO, *(max(int(own * factor), 1) for factor in BUDGET_FACTORS)]


def _queue(source: Source, skipped: list[CtxfoldError]) -> Iterator[Queued]:
    if not isinstance(source, str | os.PathLike):
        body = source if isinstance(source, dict) else formats.detect({}, source).body(source)
        yield Transcript("the run", body), 1.0
        return
    sizes = _files_in(Path(source)) if os.path.isdir(source) else {Path(source): 1}
    done, total = 0.0, sum(sizes.values())
    for path, size in sizes.items():
        try:
            found = transcripts.longest(transcripts.read(path))
        except CtxfoldError as error:
            skipped.append(error)
            found = []
        # Between two compactions there may be no call.
        found = [each for each in found if set(each.receipts.values()) - {INHERITED}] or found
        for number, transcript in enumerate(found, 1):
            yield transcript, (done + size * number / len(found)) / total
        done += size


def _files_in(folder: Path) -> dict[Path, int]:
    sizes = {}
    for path in sorted(folder.rglob("*")):
        suffix = (path.with_suffix("") if path.suffix in OPENERS else path).suffix
        is_log = path.match("opencode*.db") or (suffix.lower() in SUFFIXES and not any(map(path.match, SIDE_FILES)))
        if is_log and os.path.isfile(path):
            sizes[path] = path.stat().st_size + 1
    if not sizes:
        raise CtxfoldError(f"{folder} has no {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]} file.")
    return sizes


def _noted(queue: Iterable[Queued], warnings: list[str]) -> Iterator[Queued]:
    for transcript, share in queue:
        warnings += transcript.warnings
        yield transcript, share


def _spread(queue: Iterator[Queued], plan: Plan, jobs: int) -> Iterator[tuple[Callable[[], Run], float]]:
    """A function for each run, in order, that waits for its result."""
    first = list(islice(queue, 2))
    if jobs <= 1 or len(first) < 2:
        yield from ((partial(try_out, transcript, plan), share) for transcript, share in chain(first, queue))
        return
    pool = ProcessPoolExecutor(
        jobs, multiprocessing.get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_DFL)
    )
    waiting: deque[tuple[Callable[[], Run], float]] = deque()
    try:
        for transcript, share in chain(first, queue):
            waiting.append((pool.submit(try_out, transcript, plan).result, share))
            if len(waiting) > QUEUED_PER_JOB * jobs:
                yield waiting.popleft()
        yield from waiting
    finally:
        pool.shutdown(cancel_futures=True)

"""A teacher's accepted summaries as chat JSONL, and how another model does on the same prompts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.formats.values import to_json
from ctxfold.naming import name_of
from ctxfold.replay.records import read_records
from ctxfold.summaries import checks
from ctxfold.summaries.calls import Summarizer, consult
from ctxfold.summaries.evidence import values
from ctxfold.summaries.prompts import section
from ctxfold.summaries.report import Rejected
from ctxfold.tokens import Count, counter_for
from ctxfold.training.journal import write_private
from ctxfold.training.trials import Trial


class Pair(NamedTuple):
    prompt: str
    reply: str


class Standing(NamedTuple):
    passed: float  # the share of first tries that pass the checks
    agreement: float  # the share of the teacher's numbers, paths and ids that a passing reply has too
    tokens: float  # of a reply, on average


def pairs_of(trials: Iterable[Trial], min_score: float) -> list[Pair]:
    """From runs that succeeded, each reply that passed every check with nothing dropped."""
    good = [exchange for trial in trials if trial.score >= min_score for exchange in trial.summaries]
    return list({each.prompt: Pair(each.prompt, each.reply) for each in good if not each.dropped}.values())


def write(path: Path, pairs: Sequence[Pair]) -> None:
    turns = ([{"role": "user", "content": prompt}, {"role": "assistant", "content": reply}] for prompt, reply in pairs)
    write_private(path, "".join(to_json({"messages": each}) + "\n" for each in turns))


def read(path: str | os.PathLike[str]) -> list[Pair]:
    records, pairs = read_records(path), []
    if records.warnings:
        raise CtxfoldError(f"The last line of {path} is not JSON.")
    for number, record in enumerate(records.values, 1):
        match record.get("messages") if isinstance(record, dict) else None:
            case [{"role": "user", "content": str(prompt)}, {"role": "assistant", "content": str(reply)}] if reply:
                pairs.append(Pair(prompt, reply))
            case _:
                raise CtxfoldError(f"Pair {number} of {path} is not one user message and one reply, both text.")
    if not pairs:
        raise CtxfoldError(f"{path} holds no pairs.")
    return pairs


def replies_of(model: Summarizer, pairs: Sequence[Pair]) -> list[str]:
    return [consult(model, pair.prompt, name_of(model)) for pair in pairs]


def standing(replies: Sequence[str], pairs: Sequence[Pair]) -> Standing:
    count = counter_for("gpt-4o").text
    passed = agreed = wanted = 0
    for reply, pair in zip(replies, pairs, strict=True):
        taught = set(values(pair.reply))
        wanted += len(taught)
        if _passes(reply, pair.prompt, count):
            passed += 1
            agreed += len(taught.intersection(values(reply)))
    return Standing(passed / len(pairs), agreed / max(wanted, 1), fmean(map(count, replies)))


def _passes(reply: str, prompt: str, count: Count) -> bool:
    try:
        if section("steps", prompt):
            _, doubted = checks.read_summary(reply, prompt, count)
        else:
            _, doubted = checks.read_result(reply, prompt, count(prompt), count)
    except Rejected:
        return False
    return not doubted

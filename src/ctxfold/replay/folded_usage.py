"""A session that went through ctxfold logs the usage of the views, which says nothing of the messages in its log."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, starmap

from ctxfold import formats
from ctxfold.replay.receipts import INHERITED, OPENING_CALLS, LoggedRun, Receipt

OUR_SUMMARY = "[ctxfold summary "
LEAST_FALL = 0.2  # of the input, from one call to the next
OPENING_MESSAGES = 4  # a summary is among them


def without_folded_usage(runs: Sequence[LoggedRun]) -> list[LoggedRun]:
    """In such a session, only the first calls keep their usage. They show the fixed prompt."""
    falls = [_first_fall(run) for run in runs]
    has_summary = [OUR_SUMMARY in str(formats.listed(run.body)[:OPENING_MESSAGES]) for run in runs]
    if not (any(falls) or any(has_summary) or any(starmap(_falls_between, pairwise(runs)))):
        return list(runs)
    opening = [at for at in runs[0].receipts if at < (falls[0] or at + 1) and not has_summary[0]][:OPENING_CALLS]

    def checked(receipt: Receipt, is_trusted: bool) -> Receipt:
        return receipt if is_trusted or not receipt.usage else Receipt(receipt.time, is_folded=True)

    return [
        run._replace(
            receipts={at: checked(each, run is runs[0] and at in opening) for at, each in run.receipts.items()}
        )
        for run in runs
    ]


def _falls_between(earlier: LoggedRun, later: LoggedRun) -> bool:
    """Whether the input fell further than the words did, when the client rewrote its history."""
    before, after = (
        [(at, each.usage.input) for at, each in run.receipts.items() if each.usage] for run in (earlier, later)
    )
    if not (before and after and INHERITED in later.receipts.values()):
        return False
    (end, high), (start, low) = before[-1], after[0]
    old, new = (str(formats.listed(run.body)[:at]).count(" ") for run, at in [(earlier, end), (later, start)])
    return low * old < (1 - LEAST_FALL) * high * min(new, old)


def _first_fall(run: LoggedRun) -> int | None:
    """The position of a reply whose input fell by more than dropped reasoning explains."""
    positions = [at for at, each in run.receipts.items() if each.usage]
    usages = [each.usage for each in run.receipts.values() if each.usage]
    written = 0  # since the input last fell
    for index in range(2, len(usages) - 1):
        # One wrong figure is no fold, so there are two calls on each side.
        earlier, before, now, after = usages[index - 2 : index + 2]
        written += before.output
        high = min(earlier.input, before.input)
        if high - max(now.input, after.input) > max(written, LEAST_FALL * high):
            return positions[index]
        written *= now.input >= before.input
    return None

"""What a log says of each call, besides the messages: when it was made, and what the provider counted."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ctxfold import formats
from ctxfold.errors import CtxfoldError
from ctxfold.messages import Json, Usage

OPENING_CALLS = 5  # these show the fixed prompt; later ones also hold what the client added and did not log
_LAST_SECOND = 1e11  # a larger number is not in seconds


class Receipt(NamedTuple):
    """What is missing from the log, or malformed, is left empty."""

    time: float | None = None
    usage: Usage | None = None
    charges: tuple[tuple[Usage, int], ...] = ()  # each pass that was billed, with the tokens cached for an hour
    for_an_hour: bool | None = None  # None unless it wrote to the cache, and says for how long
    is_spoilt: bool = False  # it has a usage that cannot be used
    is_folded: bool = False  # its usage is left out, as that of a view
    is_inherited: bool = False  # the reply is no call of this run: a compaction kept it, or a fork copied it

    @classmethod
    def read(cls, time: Any, usage: Any) -> Receipt:
        seconds = _seconds(time)
        try:
            whole, charges = formats.read_usage(usage), formats.read_charges(usage)
        except (CtxfoldError, TypeError):
            return cls(seconds, is_spoilt=bool(usage))
        if not whole.input or not all(_adds_up(used, hourly) for used, hourly in [(whole, 0), *charges]):
            return cls(seconds, is_spoilt=True)
        written = sum(used.cache_write for used, _ in charges)
        is_stated = written > 0 and isinstance(usage, dict) and isinstance(usage.get("cache_creation"), dict)
        for_an_hour = 2 * sum(hourly for _, hourly in charges) > written if is_stated else None
        return cls(seconds, whole, tuple(charges), for_an_hour)


INHERITED = Receipt(is_inherited=True)


class LoggedRun(NamedTuple):
    body: Json  # a request body
    receipts: Mapping[int, Receipt]  # by the position of each reply's first message


def _adds_up(usage: Usage, hourly: Any) -> bool:
    is_count = type(hourly) in (int, float) and 0 <= hourly <= usage.cache_write
    return is_count and usage.cache_read + usage.cache_write <= usage.input


def _seconds(time: Any) -> float | None:
    if type(time) in (int, float):
        return float(time) if 0 < time < _LAST_SECOND else None
    try:
        moment = datetime.fromisoformat(time)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (TypeError, ValueError, OverflowError):
        return None

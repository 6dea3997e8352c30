"""Relating our own counts to the provider's.

The last report is an anchor: a later view mostly repeats the one reported, so only the difference is estimated.
"""

from __future__ import annotations

from typing import NamedTuple

from ctxfold.errors import CtxfoldError
from ctxfold.tokens.counter import Counter
from ctxfold.tokens.overflow import Overflow

_HIDDEN = 2_000  # tokens that a provider may add to every request, such as a template's tool prompt
_MEMORY = 4_000  # a step of this many tokens moves the rate half way to its own
_LOWEST_RATE, _HIGHEST_RATE = 0.5, 2.0  # beyond these, a difference is not one of tokenizers
_NARROWED = 0.25  # the share of the margin that stays on what has been reported
_BELOW_LIMIT = 0.97  # after an overflow whose numbers are known
_BLIND_CUT = 0.8  # after any other


class Calibration(NamedTuple):
    margin: float = 0.0  # how far the provider's count may exceed ours, as a share
    counted: int = 0  # our count of the last view reported
    reported: int = 0  # and the provider's
    rate: float = 1.0  # the provider's tokens for each further one of ours
    ceiling: int | None = None  # in our count, learnt from overflow errors

    @classmethod
    def start(cls, counter: Counter) -> Calibration:
        return cls(counter.margin)

    def observed(self, counted: int, reported: int) -> Calibration:
        """After the provider reported `reported` input tokens for a view that we counted as `counted`."""
        # Far too few means a truncated prompt; far too many, the sum of several server-side passes.
        if counted <= 0 or not counted * _LOWEST_RATE <= reported <= (counted + 2 * _HIDDEN) * _HIGHEST_RATE:
            return self
        ours, theirs = counted - self.counted, reported - self.reported
        if not self.counted:
            theirs = max(min(theirs, ours), theirs - _HIDDEN)
        rate = self.rate
        if ours > 0 and _LOWEST_RATE <= theirs / ours <= _HIGHEST_RATE:
            rate = (rate * _MEMORY + theirs) / (_MEMORY + ours)
        return self._replace(counted=counted, reported=reported, rate=rate)

    def overflowed(self, counted: int, overflow: Overflow, max_output: int = 0) -> Calibration:
        """After the provider refused that view as too long. The allowance is then below `counted`."""
        is_measured = bool(overflow.input) and not overflow.at_least
        size = overflow.input if is_measured else max(overflow.input, self.estimate(counted), 1)
        room = _room(overflow, size, max_output)
        share = room / size if 0 < room < size else _BLIND_CUT
        share = share * _BELOW_LIMIT if is_measured else min(share * _BELOW_LIMIT / (1 + self.margin), _BLIND_CUT)
        ceiling = min(int(counted * share), counted - 1)
        learnt = self.observed(counted, size) if is_measured else self
        return learnt._replace(ceiling=ceiling if self.ceiling is None else min(ceiling, self.ceiling))

    def estimate(self, counted: int) -> int:
        """The provider's likeliest count of a view that we count as `counted`."""
        if counted >= self.counted:
            return round(self.reported + (counted - self.counted) * self.rate)
        return round(self._fixed + (self.reported - self._fixed) * counted / self.counted)

    def allowance(self, budget: int) -> int:
        """The highest count of ours that is within `budget` by the provider's. It is never above `budget`."""
        # A report well below our count may come from a server that truncates, so it earns no trust.
        is_trusted = self.counted > 0 and self.reported * (1 + self.margin) >= self.counted
        room = budget / (1 + self.margin * (_NARROWED if is_trusted else 1))
        safe = min(room / max(self.rate, 1), self._reaching(room) if is_trusted else room)
        return max(0, int(safe if self.ceiling is None else min(safe, self.ceiling)))

    @property
    def _fixed(self) -> float:
        """The part of the last report that a fold would not shrink."""
        return min(max(self.reported - self.counted * self.rate, 0), _HIDDEN)

    def _reaching(self, room: float) -> float:
        """Our count at which the provider's may reach `room`."""
        if room < self.reported:
            return self.counted * (room - self._fixed) / (self.reported - self._fixed)
        steepest = max(self.rate, min(self.reported / self.counted, _HIGHEST_RATE))
        return self.counted + (room - self.reported) / (steepest * (1 + self.margin))


def _room(overflow: Overflow, size: int, max_output: int) -> int:
    """The input that the server has room for, or 0 if it does not say."""
    if not overflow.limit:
        return 0
    # An input that is within the limit can only have been refused for the output that it reserves.
    reserved = overflow.output or (max_output if size <= overflow.limit else 0)
    if reserved >= overflow.limit:
        raise CtxfoldError(
            f"The request reserves {reserved:,} tokens for output, which leaves no room for input in the model's "
            f"window of {overflow.limit:,}. Lower its maximum output (max_tokens)."
        )
    return overflow.limit - reserved

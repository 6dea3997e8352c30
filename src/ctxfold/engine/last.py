"""Each thread's or task's last fit."""

from __future__ import annotations

import itertools
from contextvars import ContextVar
from weakref import WeakKeyDictionary

from ctxfold.engine.fit import Fit

MOST_CONTEXTS_A_THREAD = 2_048


class _Ticket:
    """A thread holds only this, so a fit is freed with its context."""


# New tasks inherit this mapping, so it is copied and never changed.
_tickets: ContextVar[dict[int, _Ticket]] = ContextVar("ctxfold_tickets")
_serials = itertools.count()


class LastFits:
    """`is_shared` lets a thread that has made no fit see the latest of any other: right for one conversation only."""

    def __init__(self, is_shared: bool) -> None:
        self._serial = next(_serials)
        self._fits: WeakKeyDictionary[_Ticket, Fit | None] = WeakKeyDictionary()
        self._is_shared = is_shared
        self.latest: Fit | None = None

    def set(self, fit: Fit | None) -> None:
        tickets = dict(_tickets.get({}))
        tickets.pop(self._serial, None)
        tickets[self._serial] = ticket = _Ticket()
        if len(tickets) > MOST_CONTEXTS_A_THREAD:
            del tickets[next(iter(tickets))]
        self._fits[ticket] = fit
        _tickets.set(tickets)
        if self._is_shared:
            self.latest = fit

    def get(self) -> Fit | None:
        ticket = _tickets.get({}).get(self._serial)
        return self._fits[ticket] if ticket else self.latest

"""The last fit that each thread or task has made on a handle."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from contextvars import ContextVar
from weakref import WeakKeyDictionary

from ctxfold.archive import Scope
from ctxfold.conversation.fit import Fit

MOST_CONTEXTS_A_THREAD = 2_048


class _Ticket:
    """A thread holds only this, so a fit is freed with its context."""


# New tasks inherit this mapping, so it is copied and never changed.
_tickets: ContextVar[dict[int, _Ticket]] = ContextVar("ctxfold_tickets")
_serials = itertools.count()


class LastFits:
    """A handle that is known to serve one conversation, `shared`, has one last fit for all its callers."""

    def __init__(self, shared: Scope | None) -> None:
        self._serial = next(_serials)
        self._fits: WeakKeyDictionary[_Ticket, Fit | None] = WeakKeyDictionary()
        self._shared = shared
        self._latest: Fit | None = None
        self._is_awaited = False

    def begin(self) -> Callable[[Fit | None], None]:
        """Start a fit, which leaves the caller with none. Returns the function that takes its result.

        The caller may be a helper of `to_thread` or `wait_for`, whose result never reaches its parent. So the fit that
        it inherited ends here for everyone, or the parent would take that one for the new one.
        """
        tickets = dict(_tickets.get({}))
        if earlier := tickets.pop(self._serial, None):
            self._fits.pop(earlier, None)
        tickets[self._serial] = ticket = _Ticket()
        if len(tickets) > MOST_CONTEXTS_A_THREAD:
            del tickets[next(iter(tickets))]
        self._fits[ticket], self._is_awaited = None, True
        _tickets.set(tickets)

        def finish(fit: Fit | None) -> None:
            if ticket in self._fits:
                self._fits[ticket] = fit
            if fit and self._shared:
                self._share(fit)

        return finish

    def get(self) -> Fit | None:
        if self._shared:
            return None if self._is_awaited else self._latest
        ticket = _tickets.get({}).get(self._serial)
        return self._fits.get(ticket) if ticket else None

    def _share(self, fit: Fit) -> None:
        """Without a conversation's name, only a history that goes on from the last one is surely the same."""
        last = self._latest
        is_continued = fit.scope.conversation or not last or last.is_forgotten or fit.continues(last)
        if fit.scope == self._shared and is_continued:
            self._latest, self._is_awaited = fit, False
        else:
            self._shared = self._latest = None

"""Writing down each call of one run, off the path of its reply."""

from __future__ import annotations

import secrets
import time
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from ctxfold.archive import Record
from ctxfold.context import Context
from ctxfold.conversation.fit import Fit
from ctxfold.entries import Entry, tokens_of
from ctxfold.errors import StoreError
from ctxfold.stats.records import SCOPE, Call, call_record, calls_in, view_records
from ctxfold.tokens.caching import prompt_cache

if TYPE_CHECKING:
    from ctxfold.relay.metrics import Tally

TITLE_CHARACTERS = 80
MOST_THREADS = 64


class Journal:
    """Raises `StoreError` if the store cannot be written. Later failures only put the writing off."""

    def __init__(self, context: Context, client: str, is_known: bool, is_shadow: bool) -> None:
        self._context, self.client, self.is_known, self.is_shadow = context, client, is_known, is_shadow
        self.run = secrets.token_hex(8)
        self.calls: list[Call] = []
        self._writer = ThreadPoolExecutor(1, "ctxfold-journal")
        self._unwritten: list[Record] = []
        self._threads: OrderedDict[str, tuple[Sequence[Entry], Sequence[Entry]]] = OrderedDict()  # view and history
        context.archive.commit(SCOPE)

    def add(self, tally: Tally) -> None:
        if tally.is_call:
            self._writer.submit(self._note, tally, time.time() - (time.monotonic() - tally.started))

    def close(self) -> None:
        self._writer.shutdown()
        self._write()

    @property
    def unstored(self) -> int:
        """The calls that the store has not taken."""
        ids = {call.id for call in self.calls}
        return sum(record.slot in ids for record in self._unwritten)

    def earlier(self) -> list[Call]:
        """The last day's calls of other runs."""
        with suppress(StoreError):
            return [call for call in calls_in(self._context.archive, 1) if call.run != self.run] if self.calls else []
        return []

    def _note(self, tally: Tally, at: float) -> None:
        session = tally.session or (self.calls[-1].session if self.calls else self.run)
        call = Call(secrets.token_hex(8), at, self.run, self.client, session, tally.model)._replace(
            is_shadow=self.is_shadow,
            is_answered=tally.is_answered,
            status=tally.status,
            notices={str(name): detail for name, detail in tally.notices.items()},
            usages=tally.usages,
            costs=tally.costs,
        )
        if tally.request:
            cache = prompt_cache(tally.request._replace(model=tally.model), self._context.settings.cache_seconds)
            price = tally.prices.input / 1e6 if tally.prices else 0.0
            is_written = any(usage.cache_write for usage in tally.usages)
            miss = cache.write if is_written else 1.0
            call = call._replace(lifetime=cache.seconds, read_price=cache.read * price, miss_price=miss * price)
        if tally.fit:
            call = self._with_fit(call, tally, tally.fit)
        self.calls.append(call)
        self._unwritten.append(call_record(call))
        self._write()

    def _with_fit(self, call: Call, tally: Tally, fit: Fit) -> Call:
        view, report, thread = fit.view, fit.report, fit.root.hex()
        last_view, last_history = self._threads.pop(thread, ((), ()))
        self._threads[thread] = view, list(fit.originals)
        if len(self._threads) > MOST_THREADS:
            self._threads.popitem(last=False)
        with suppress(StoreError):
            fit.keep()  # with any hidden rounds
        self._unwritten += view_records(call.id, view, fit.tip, {entry.digest for entry in last_view})

        fixed = report.breakdown["system"] + report.breakdown["tools"]
        has_tools = bool(tally.request and tally.request.tools)
        words = next((entry.words for entry in view if entry.words), "")
        return call._replace(
            session=thread if self.is_known and has_tools and not tally.session else call.session,
            title=" ".join(words[: 4 * TITLE_CHARACTERS].split())[:TITLE_CHARACTERS],
            format=fit.format.name,
            thread=thread,
            tip=fit.tip.hex(),
            has_tools=has_tools,
            budget=report.budget,
            fixed=fixed,
            view=tally.tokens,
            kept=fixed + tokens_of(view[: _shared(view, last_view)]),
            rewritten=tokens_of(last_history[_shared(fit.originals, last_history) :]),
            history=tally.history_tokens,
            folds=tally.folds,
            recalls=tally.recalls,
        )

    def _write(self) -> None:
        with suppress(StoreError):
            if self._unwritten:
                self._context.archive.commit(SCOPE, records=self._unwritten, flush=False)
                self._unwritten = []


def _shared(one: Sequence[Entry], other: Sequence[Entry]) -> int:
    """How many messages both begin with. The system prompt is left to the provider's own figures."""
    pairs = zip(one, other, strict=False)
    return len(list(takewhile(lambda pair: pair[0].is_preamble or pair[0].digest == pair[1].digest, pairs)))

"""Calls to a model, sync or async, that end by a deadline and never keep the process alive."""

from __future__ import annotations

import contextvars
import os
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from ctxfold.errors import CtxfoldError
from ctxfold.fold.report import Outcome, SummaryReport
from ctxfold.messages import Usage
from ctxfold.summaries.adapters import Adapter, Reply
from ctxfold.summaries.report import Failed, Rejected
from ctxfold.threads import caller_loop
from ctxfold.tokens import Count
from ctxfold.tokens.models import prices
from ctxfold.tokens.overflow import read_overflow

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Summarizer = Callable[[str], str | Awaitable[str]]

MAX_REPLY_CHARS = 100_000
REASON_CHARS = 300
PATIENCE = 600  # seconds for one reply where no fit waits for it: a local model on a CPU is slow


class Caller:
    """Makes the calls of one piece of work, and adds up what they cost."""

    def __init__(self, model: Summarizer, timeout: float, count: Count) -> None:
        self.model = model
        self.timeout = timeout
        self.count = count
        self.calls = self.input_tokens = self.output_tokens = 0
        self._loop = _free_caller_loop()

    def ask(self, prompt: str) -> str:
        self.calls += 1
        # No API accepts a lone surrogate.
        reply = self._wait_for(prompt.encode(errors="replace").decode())
        if not isinstance(reply, str | None):
            raise Failed("error", f"The summariser returned {type(reply).__name__}, not text.")
        billed = reply if isinstance(reply, Reply) else Reply(reply or "")
        self.input_tokens += billed.input_tokens or self.count(prompt)
        if len(billed) > MAX_REPLY_CHARS:
            raise Rejected(f"It has over {MAX_REPLY_CHARS:,} characters.")
        self.output_tokens += billed.output_tokens or self.count(str(billed))
        return str(billed)

    def report(self, outcome: Outcome, reason: str = "", dropped: int = 0) -> SummaryReport:
        rates = prices(self.model.model) if isinstance(self.model, Adapter) else None
        cost = rates.cost(Usage(self.input_tokens, output=self.output_tokens)) if rates else None
        return SummaryReport(outcome, reason, "", self.calls, self.input_tokens, self.output_tokens, cost, dropped)

    def _wait_for(self, prompt: str) -> Any:
        import asyncio
        from concurrent.futures import Future, wait

        answer: Future[Any] = Future()

        def call() -> None:
            try:
                reply = self.model(prompt)
                if isinstance(reply, Awaitable):
                    loop = self._loop if self._loop and self._loop.is_running() else _own_loop(os.getpid())
                    running = asyncio.run_coroutine_threadsafe(_awaited(reply), loop)
                    if not wait([running], self.timeout).done:
                        running.cancel()
                        return
                    reply = running.result()
                answer.set_result(reply)
            except BaseException as error:
                answer.set_exception(error)

        detach(call)
        if not wait([answer], self.timeout).done:
            raise Failed("timeout", f"The summariser gave no answer within {self.timeout:g} s.")
        if error := answer.exception():
            raise Failed("overflow" if read_overflow(error) else "error", describe(error))
        return answer.result()


def consult(model: Summarizer, prompt: str, who: str, timeout: float = PATIENCE) -> str:
    """One reply, for work that cannot go on without it. A failure is a `CtxfoldError` that names `who`."""
    try:
        return without_thoughts(Caller(model, timeout, len).ask(prompt))
    except Failed as failure:
        raise CtxfoldError(f"{who} failed. {str(failure).replace('summariser', 'model')}") from failure


def without_thoughts(reply: str) -> str:
    """Local servers leave a reasoning model's thoughts in its text."""
    return reply.rpartition("</think>")[2].strip()


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}"[:REASON_CHARS].split())


def detach(work: Callable[[], object]) -> threading.Thread:
    """Run `work` in a thread that exit does not wait for, which no executor offers."""
    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), name="ctxfold-summary", daemon=True)
    thread.start()
    return thread


async def _awaited(reply: Awaitable[Any]) -> Any:
    return await reply


def _free_caller_loop() -> AbstractEventLoop | None:
    """The caller's loop, unless this very thread runs it and is about to block it."""
    import asyncio

    try:
        blocked = asyncio.get_running_loop()
    except RuntimeError:
        blocked = None
    return None if caller_loop.get() is blocked else caller_loop.get()


_loops: dict[int, AbstractEventLoop] = {}
_loops_lock = threading.Lock()


def _own_loop(process: int) -> AbstractEventLoop:
    """One loop for the life of a process, so that an async client can keep its connections."""
    import asyncio

    with _loops_lock:
        if process not in _loops:
            _loops[process] = asyncio.new_event_loop()
            threading.Thread(target=_loops[process].run_forever, name="ctxfold-loop", daemon=True).start()
        return _loops[process]
